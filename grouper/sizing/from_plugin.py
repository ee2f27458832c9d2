"""A gang that the workload's plugin gives, with its stages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from grouper.api import InvalidWorkload, NotYet, Object
from grouper.model.decision import Decision, DesiredGroup, Variant
from grouper.model.groups import Minimums
from grouper.model.members import Counts, MemberSet
from grouper.model.problems import PluginFault, Problem, Reason
from grouper.model.sizing import Progress, Sizing, Surroundings, Survey
from grouper.sizing import life
from kubeio.errors import Forbidden, NotServed

COUNTING_ERRORS = InvalidWorkload, NotYet, PluginFault, Forbidden, NotServed


@dataclass(frozen=True)
class FromPlugin(Sizing):
    remaining: Mapping[str | None, int] = field(default_factory=dict, compare=False)
    """The plugin's answer to how many pods can still exist, by leaf."""

    precedence = 0
    operator_knows_gang = True

    def survey(
        self, variant: Variant, sets: Sequence[MemberSet], stored: Object | None, around: Surroundings
    ) -> Survey:
        try:
            return Survey(FromPlugin(around.remaining(variant)), sets)
        except COUNTING_ERRORS as error:
            return uncounted(variant, sets, error)

    def progress(self, desired: DesiredGroup, counts: Counts, stored: Minimums | None) -> Progress:
        return life.progress(desired.gang, counts, self.remaining, stored)

    def gates(self, decision: Decision, stored: Minimums | None) -> bool:
        """Gate a pod whose stage the stored group does not ask for in full.

        The reconciler may be lowering a minimum just now, unseen by the webhook's cache. So the pods that can follow
        such a write are gated whatever is stored: those of a restart, and those of a leaf with up-front pods.
        """
        variant = decision.variant
        gang = variant.desired.gang
        node = gang.by_name.get(decision.leaf) or gang
        several_follow = node.upfront is not None and (node.min_member or 0) - node.upfront > 1
        if variant.group.attempt or several_follow:
            return True
        return stored is not None and gang.stage_of(decision.leaf) in life.understated_stages(gang, stored)


FROM_PLUGIN = FromPlugin()


def uncounted(variant: Variant, sets: Sequence[MemberSet], error: Exception) -> Survey:
    """The survey of a group whose workload cannot be read. The plan goes on with what the decision knew."""
    message = f"the pods that can still exist cannot be counted, so the others may wait for too many: {error}"
    return Survey(variant.desired.sizing, sets, [(variant.workload, Problem(Reason.CANNOT_GROUP, message))])
