"""The decision function with every installed plugin, on objects that exist only in memory."""

import contextlib
import itertools
from functools import cache

from grouper import hub
from grouper.cluster.snapshot import Snapshot
from grouper.decision.decide import Decider
from grouper.plan.membership import GroupMembers
from grouper.plan.settle import settle
from grouper.preview import identified, reference_to
from grouper.settings import GrouperSettings
from grouper.targets import registry
from tests.support.objects import pod

installed = cache(hub.installed)


def decider_with(options=None, **settings):
    """`options` is the targets' own, by key."""
    return Decider(registry.configured(GrouperSettings(**settings), options), installed())


def target_of(decider, key):
    return next(each for each in decider.targets if each.key() == key)


def decide(*chain, member=None, cluster=(), target="kai", admitting=False, suffix="suffix", **settings):
    """`chain` is the pod's owners, nearest first."""
    linked = [identified(each, "default") for each in (member or pod(name="member"), *chain)]
    for owned, owner in itertools.pairwise(linked):
        owned["metadata"]["ownerReferences"] = [reference_to(owner)]
    if admitting:
        del linked[0]["metadata"]["uid"]
    decider = decider_with(**settings)
    others = (identified(each, "default") for each in cluster)
    with contextlib.closing(Snapshot(decider.hub, [*linked[1:], *others])) as reader:
        return decider.decide(
            decider.hub.project(linked[0]), target_of(decider, target), reader, new_suffix=lambda: suffix
        )


def plan_of(target, *sets, stored=None, cluster=()):
    """What `settle` gives for these members. Owners that `cluster` lacks are as the decisions saw them."""
    decider = decider_with()
    return settle(decider, target, GroupMembers(sets), stored, Snapshot(decider.hub, cluster))


def shape(decision):
    """The minimum of the group, under the key "", and of each subgroup. A count of subgroups is negative."""
    assert decision.desired, decision.reason
    gang = decision.desired.gang
    nodes = {"": gang} | {each.name: each for each in gang.subgroups}
    return {name: -node.min_subgroups if node.min_member is None else node.min_member for name, node in nodes.items()}
