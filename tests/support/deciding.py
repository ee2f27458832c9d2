"""The decision function with every installed plugin, on objects that exist only in memory."""

import contextlib
import itertools
from functools import cache

from grouper import hub
from grouper.cluster.snapshot import Snapshot
from grouper.decision.decide import Decider
from grouper.preview import identified, reference_to
from grouper.settings import GrouperSettings
from grouper.targets.kai import Kai
from tests.support.objects import pod

installed = cache(hub.installed)


def decide(*chain, member=None, cluster=(), target=Kai, admitting=False, coin="coin", **settings):
    """`chain` is the pod's owners, nearest first."""
    linked = [identified(each, "default") for each in (member or pod(name="member"), *chain)]
    for owned, owner in itertools.pairwise(linked):
        owned["metadata"]["ownerReferences"] = [reference_to(owner)]
    if admitting:
        del linked[0]["metadata"]["uid"]
    decider = Decider(GrouperSettings(**settings), installed())
    others = (identified(each, "default") for each in cluster)
    with contextlib.closing(Snapshot(decider.hub, [*linked[1:], *others])) as reader:
        return decider.decide(decider.hub.project(linked[0]), target(decider.settings), reader, coin=lambda: coin)


def shape(decision):
    """The minimum of the group, under the key "", and of each subgroup. A count of subgroups is negative."""
    assert decision.desired, decision.reason
    gang = decision.desired.gang
    nodes = {"": gang} | {each.name: each for each in gang.subgroups}
    return {name: -node.min_subgroups if node.min_member is None else node.min_member for name, node in nodes.items()}
