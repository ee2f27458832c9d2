"""Plans each group from its recorded members, has it written, and lets the pods that waited for that go on."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from grouper import report
from grouper.cluster import oversized
from grouper.cluster.planner import Planner
from grouper.cluster.store import Store
from grouper.cluster.waits import PostponedWaits, Waits
from grouper.decision import access
from grouper.model.decision import Problem
from grouper.model.queues import QueueUse
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.idle import is_annotated
from grouper.reconcile.dependencies import Dependencies
from grouper.reconcile.groups import GroupWriter
from grouper.reconcile.membership import GroupState, MembershipIndex
from grouper.reconcile.refused import RefusedGroups
from kubeio.client import Client
from kubeio.errors import ApiError, Conflict, TooLarge
from kubeio.events import Recorder
from kubeio.fair_queue import Flow
from kubeio.resources import Key
from kubeio.workqueue import Postponed, WorkQueue

REST_SECONDS_PER_SUBGROUP = 0.0001
MIN_REST_SECONDS = 0.05
"""A plan takes time in proportion to its subgroups, on the loop that serves everyone's admission. So a gang of hundreds
rests after each plan, and what happens to its pods meanwhile is planned in one go."""


class GroupReconciler:
    def __init__(
        self,
        client: Client,
        store: Store,
        target: Target,
        events: Recorder,
        index: MembershipIndex,
        queue_pod: Callable[[Key], None],
    ) -> None:
        self.queue = WorkQueue(f"{target.key()}-groups", self._run, target.settings.workers, flow_of=self._flow_of)
        self.reads = Dependencies()
        self.refused = RefusedGroups(store.grants, self.queue.add)
        self._store = store
        self._target = target
        self._events = events
        self._index = index
        self._queue_pod = queue_pod
        self._pods = store.pods(target)
        self._groups = store.groups(target)
        self._writer = GroupWriter(client, store, target, events)
        self._waits = PostponedWaits()
        self._rests: dict[Key, asyncio.Future[None]] = {}

    def invalidate(self, key: Key) -> None:
        if state := self._index.groups.get(key):
            state.invalidate()
        self.queue.add(key)

    def _flow_of(self, key: Key) -> Flow:
        variant = state.sets[0].variant if (state := self._index.groups.get(key)) else None
        return key[0], variant.workload.uid if variant else ""

    async def _run(self, key: Key) -> None:
        if key in self._rests:
            raise Postponed(self._rests[key])
        await self._waits.run(self._reconcile, key)

    def _rest_after_plan(self, key: Key, state: GroupState) -> None:
        subgroups = sum(len(each.variant.desired.gang.subgroups) for each in state.sets if each.variant)
        if (seconds := subgroups * REST_SECONDS_PER_SUBGROUP) >= MIN_REST_SECONDS:
            loop = asyncio.get_running_loop()
            self._rests[key] = loop.create_future()
            loop.call_later(seconds, lambda: self._rests.pop(key).set_result(None))

    async def _reconcile(self, key: Key, waits: Waits) -> None:
        if not self._index.is_complete(key):
            return  # the last of its pods to be decided queues it again
        state = self._index.groups.get(key)
        if state is None or not state.is_wanted:
            await self._tend_unwanted(key, Planner(self._store, self._target, waits), has_members=state is not None)
        elif not state.is_applied(self._groups.get(key)):
            await self._plan_and_write(key, state, Planner(self._store, self._target, waits))
            self._rest_after_plan(key, state)

    async def _tend_unwanted(self, key: Key, planner: Planner, *, has_members: bool) -> None:
        """No pod asks for this group. It may still have members, which are bound in it by an earlier decision."""
        stored = self._groups.get(key)
        if stored and is_annotated(stored) and not self._pods.problem:
            patch = await planner.idle_patch(stored)
            # Live pods that are no members have an owner which cannot be read just now, so nothing is known of them.
            live = (not (pod.finished or pod.terminating) for pod in self._store.pods_naming(self._target, *key))
            if patch and (has_members or not any(live)):
                await self._writer.patch_idle(key, stored, patch)
        self.reads.replace(key, planner.reads)
        if (seconds := await self._writer.delete_if_unused(key)) is not None:
            self.queue.add_after(key, seconds)

    async def _plan_and_write(self, key: Key, state: GroupState, planner: Planner) -> None:
        # Until the new plan says otherwise, any change to a member must count, or it could be lost during a wait.
        state.replan_on_member_change = True
        revision = state.revision
        plan = await planner.plan(state.snapshot(), state.baseline)
        self.reads.replace(key, planner.reads)
        would_create = plan.stored is None and not (plan.parts and not plan.parts.sets)
        if would_create and state.existed and await planner.has_lost_its_owner(plan):
            return
        if state.revision != revision or not self._index.is_complete(key):
            return  # it changed during a live read, and is queued again
        for workload, problem in plan.warnings:
            report.warn(self._events, workload, [problem])
        state.existed |= plan.stored is not None
        if plan.stored is None and (lacking := self.refused.lacking(key)) and lacking.name == plan.queue.name:
            return  # or each new member would cost another refusal
        if too_large := self._store.oversized.problem_of(plan):
            self._await_smaller_group(key, state, plan, too_large)
            return
        try:
            if not await self._writer.apply(key, plan):
                return
        except TooLarge as error:
            self._await_smaller_group(key, state, plan, self._store.oversized.add(plan, error))
            return
        except ApiError as error:
            if plan.stored is None and not (error.transient or isinstance(error, Conflict)):
                # A scheduler's own webhook may refuse a group for its queue. Tell the author so in the usual words,
                # and try again as soon as that queue changes.
                report.warn(self._events, plan.winner.workload, await planner.check_queue(plan))
                self.reads.replace(key, planner.reads)
            if lacking := access.refused_grant(error, self._target, key[0], plan.queue.name):
                self._await_grant(key, state, plan, lacking)
                return
            raise
        written = self._groups.get(key) if plan.stored is None or plan.update.patch else plan.stored
        affects_all = state.record_applied(plan, revision, written)
        state.logged = report.log_progress(plan, state.logged)
        waiting = state.take_waiting_pods()
        if affects_all and plan.parts:  # parts that were refused may agree with what has just been written
            state.invalidate()
            self.queue.add(key)
        if affects_all:
            waiting |= {(pod.namespace, pod.name) for pod in self._store.pods_naming(self._target, *key)}
        for pod in waiting:
            self._queue_pod(pod)

    def _await_grant(self, key: Key, state: GroupState, plan: GroupPlan, lacking: QueueUse) -> None:
        self.refused.add(key, lacking)
        is_uncharged = plan.stored is None and bool(plan.counts.bound)
        problem = access.forbidden(lacking, is_enforced=True, has_bound_pods=is_uncharged)
        self._warn_of_refusal(key, state, plan, problem)

    def _await_smaller_group(self, key: Key, state: GroupState, plan: GroupPlan, problem: Problem) -> None:
        self._warn_of_refusal(key, state, plan, problem)
        self.queue.add_after(key, oversized.RETRY_SECONDS)

    def _warn_of_refusal(self, key: Key, state: GroupState, plan: GroupPlan, problem: Problem) -> None:
        """One pod is warned too. With no group stored, nothing else leads `gangs` from the pods to the cause."""
        pods = (*self._store.pods_naming(self._target, *key), *map(self._pods.get, state.waiting_pods or ()))
        pending = (pod for pod in pods if pod and not (pod.finished or pod.terminating or pod.text("spec.nodeName")))
        for about in filter(None, (plan.winner.workload, min(pending, key=lambda pod: pod.name, default=None))):
            report.warn(self._events, about, [problem])
