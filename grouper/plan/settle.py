"""The one function from a group's pods and its stored state to what must be written.

The reconciler writes its answer. `explain`, `doctor --takeover` and the test kit show the same answer. Like a decision,
it never waits: a read that no cache can answer raises `Unresolved`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

from grouper import marks, sizing
from grouper.api import Object
from grouper.decision.decide import Decider
from grouper.model.members import current_variants
from grouper.model.reads import Reader
from grouper.model.sizing import Surroundings
from grouper.model.standing import standing_of
from grouper.model.target import Target, is_live
from grouper.plan.group_plan import GroupPlan, is_foreign
from grouper.plan.membership import GroupMembers
from grouper.queues.choice import Running, queue_of_group, stored_queue
from kubeio.resources import Json, changes, patched


class Deletion(StrEnum):
    """Why a group is deleted. Any other stays until the garbage collector takes it with its owner."""

    NEVER_USED = "no pod that it was made for was ever stored"
    EMPTY = "its last pod has gone"


@dataclass
class IdlePlan:
    """What becomes of a group that no pod asks for."""

    patch: Json = field(default_factory=dict)
    deletion: Deletion | None = None
    """The reconciler first waits a while, in case a pod comes after all."""
    goes_with_its_pods: bool = False
    """It is to be deleted once the pods that still name it are gone."""


def settle(
    decider: Decider, target: Target, members: GroupMembers, stored: Object | None, reader: Reader
) -> GroupPlan | IdlePlan:
    """Plan one group. Each of `members.decisions` gets its leaf in the shape that wins."""
    variants = current_variants(members.sets)
    if not variants:
        return _idle(target, members, stored, reader) if stored else IdlePlan()
    variant = max(variants, key=lambda each: each.desired.sizing.precedence)
    remaining = partial(decider.remaining, target=target, reader=reader)
    around = Surroundings(target, reader, decider.reconciled, remaining)
    survey = variant.desired.sizing.survey(variant, members.sets, stored, around)
    stored = None if survey.obsolete else stored
    if stored and is_foreign(stored, target):
        queue = stored_queue(target, stored)
    else:
        asking = [each.desired for each in current_variants(survey.sets)]
        queue = queue_of_group(target, stored, asking, partial(Running.of, survey.sets), reader)
    plan = GroupPlan(target, survey, stored, queue, members.earlier_pins)
    for decision in members.decisions:
        decision.leaf = decider.leaf_within(decision, plan.winner, target, reader)
    return plan


def needs_settling_while_idle(stored: Object) -> bool:
    """Whether `settle` may have something to do for this group, even if no pod asks for it."""
    may_be_deleted = marks.PROVISIONAL in stored.annotations or marks.DELETE_WHEN_EMPTY in stored.annotations
    return may_be_deleted or marks.RAISED_BY in stored.annotations or sizing.changes_while_idle(stored)


def _idle(target: Target, members: GroupMembers, stored: Object, reader: Reader) -> IdlePlan:
    if not needs_settling_while_idle(stored):
        return IdlePlan()
    if target.groups and (patch := target.groups.end_of_wake(stored)):  # pods that are no members are woken too
        return IdlePlan(patch)
    pods = members.pods()
    if marks.PROVISIONAL in stored.annotations:
        # If pods name it, they finished before we saw them. If none does, its first pods may still be on their way.
        confirmation = {"metadata": {"annotations": {marks.PROVISIONAL: None}}}
        return IdlePlan(confirmation) if pods else IdlePlan(deletion=Deletion.NEVER_USED)
    plan, live = IdlePlan(), [pod for pod in pods if is_live(pod)]
    # Live pods that are no members have an owner which cannot be read just now, so nothing is known of them.
    if not (stored.terminating or standing_of(stored).hold) and (members.sets or not live):
        plan.patch = sizing.idle_patch(stored, live, target, reader)
        if plan.patch.get("spec") and target.groups:
            spec = stored.part("spec").data
            plan.patch["spec"] = changes(spec, target.groups.next_step(spec, patched(spec, plan.patch["spec"])))
    if marks.DELETE_WHEN_EMPTY in stored.annotations:
        plan.deletion, plan.goes_with_its_pods = None if pods else Deletion.EMPTY, bool(pods)
    return plan
