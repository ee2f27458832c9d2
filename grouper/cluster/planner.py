"""`GroupPlan` does no I/O, so this reads what a plan needs from a live cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from grouper import report
from grouper.api import InvalidWorkload, NotYet
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.checks import queue_use
from grouper.decision.plugin_call import PluginFault
from grouper.decision.queues import UNUSABLE
from grouper.model.decision import Decision, Problem, Variant
from grouper.model.reads import Read
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan, current_variants
from grouper.plan.members import MemberSet
from kubeio.errors import Forbidden, NotServed


class Planner:
    """For one plan."""

    def __init__(self, store: Store, target: Target) -> None:
        self.reads: set[Read] = set()
        """What the plan rests on, besides its members and the stored group."""
        self.problems: list[Problem] = []
        self._store = store
        self._target = target

    async def plan(self, sets: Sequence[MemberSet], baseline: Mapping[str, str] | None = None) -> GroupPlan:
        variant = current_variants(sets)[0]
        key = variant.desired.namespace, variant.desired.name
        reader = CachedReader(self._store, variant.owner)
        plan = GroupPlan(self._target, sets, self._store.groups(self._target).get(key), earlier_baseline=baseline)
        if await is_queue_unusable(plan, reader):
            plan = replace(plan, queue_unusable=True)
        self.reads |= reader.reads
        if variant.plugin.remaining_of:
            plan = replace(plan, remaining=await self._remaining(variant, reader))
        return plan

    async def check_queue(self, plan: GroupPlan) -> list[Problem]:
        """What is wrong with the plan's queue. The queue is added to `reads`."""
        reader = CachedReader(self._store, plan.winner.owner)
        use = queue_use(self._target, plan.winner.desired.namespace, plan.queue)
        problem = use and await reader.check_queue(use)
        self.reads |= reader.reads
        return [problem] if problem else []

    async def _remaining(self, variant: Variant, reader: CachedReader) -> Mapping[str | None, int]:
        try:
            return await reader.answer(lambda: self._store.decider.remaining(variant, self._target, reader))
        except (InvalidWorkload, NotYet, PluginFault, Forbidden, NotServed) as error:
            message = f"the pods that have ended cannot be counted, so the last ones may wait for them: {error}"
            self.problems.append(Problem(report.CANNOT_GROUP, message))
            return {}
        finally:
            self.reads |= reader.reads


async def is_queue_unusable(plan: GroupPlan, reader: CachedReader) -> bool:
    """The stored group's queue is looked up only if its members now ask for another."""
    if plan.stored is None or plan.stored_queue is None or plan.stored_queue in plan.desired_queues:
        return False
    use = queue_use(plan.target, plan.stored.namespace, plan.stored_queue)
    problem = use and await reader.check_queue(use)
    return problem is not None and problem.reason in UNUSABLE


async def reassign_leaf_for_winner(decision: Decision, plan: GroupPlan, reader: CachedReader) -> None:
    """If the pod asked for other subgroups than the group has, set `decision.leaf` to one of those that it has."""
    if plan.has_other_shape(decision):
        decision.leaf = (await reader.decide(plan.target, group_params=plan.winner.group)).leaf
