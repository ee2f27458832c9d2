"""`GroupPlan` does no I/O, so this reads what a plan needs from a live cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.cluster.waits import Waits
from grouper.decision.checks import queue_use
from grouper.decision.queues import UNUSABLE
from grouper.model.decision import Decision, Problem
from grouper.model.reads import Get, Read
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan, current_variants
from grouper.plan.idle import idle_patch
from grouper.plan.inputs import plan_group
from grouper.plan.members import MemberSet
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import Json


class Planner:
    """For one plan."""

    def __init__(self, store: Store, target: Target, waits: Waits | None = None) -> None:
        self.reads: set[Read] = set()
        """What the plan rests on, besides its members and the stored group."""
        self._store = store
        self._target = target
        self._reader = partial(CachedReader, store, waits=waits)

    async def plan(self, sets: Sequence[MemberSet], baseline: Mapping[str, str] | None = None) -> GroupPlan:
        variant = current_variants(sets)[0]
        key = variant.desired.namespace, variant.desired.name
        reader, stored = self._reader(variant.owner), self._store.groups(self._target).get(key)
        plan = await reader.answer(lambda: plan_group(self._store.decider, self._target, sets, stored, reader))
        self.reads |= reader.reads
        is_unusable = await is_queue_unusable(plan, reader)
        self.reads |= reader.reads
        return replace(plan, queue_unusable=is_unusable, earlier_baseline=baseline) if is_unusable or baseline else plan

    async def idle_patch(self, stored: Object) -> Json:
        """For the group of an annotated gang that no pod asks for."""
        reader, pods = self._reader(stored), partial(self._store.pods_naming, self._target)
        patch = await reader.answer(
            lambda: idle_patch(stored, pods(stored.namespace, stored.name), self._target, reader)
        )
        self.reads |= reader.reads
        return patch

    async def has_lost_its_owner(self, plan: GroupPlan) -> bool:
        """The garbage collector may have taken the group for an owner whose end no cache shows yet."""
        desired = plan.winner.desired
        reader = self._reader(desired.owner, live=True)
        try:
            found = await reader.answer(
                lambda: reader.get(Get(desired.owner.gvk, desired.namespace, desired.owner.name))
            )
        except (Forbidden, NotServed):
            return False
        return found is None or found.uid != desired.owner.uid or found.terminating

    async def check_queue(self, plan: GroupPlan) -> list[Problem]:
        """What is wrong with the plan's queue. The queue is added to `reads`."""
        reader = self._reader(plan.winner.owner)
        use = queue_use(self._target, plan.winner.desired.namespace, plan.queue)
        problem = use and await reader.check_queue(use)
        self.reads |= reader.reads
        return [problem] if problem else []


async def is_queue_unusable(plan: GroupPlan, reader: CachedReader) -> bool:
    """The stored group's queue is looked up only if its members now ask for another."""
    if plan.stored is None or (queue := plan.stored_queue) is None or queue in plan.desired_queues:
        return False
    use = queue_use(plan.target, plan.stored.namespace, queue)
    problem = use and await reader.check_queue(use)
    return problem is not None and problem.reason in UNUSABLE


async def reassign_leaf_for_winner(decision: Decision, plan: GroupPlan, reader: CachedReader) -> None:
    """If the pod asked for other subgroups than the group has, set `decision.leaf` to one of those that it has."""
    if plan.has_other_shape(decision):
        decision.leaf = (await reader.decide(plan.target, group_params=plan.winner.group)).leaf
