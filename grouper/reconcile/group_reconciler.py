"""Plans each group from its recorded members, has it written, and lets the pods that waited for that go on."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial

from grouper import report, sizing
from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.refusals import Write
from grouper.cluster.slow_reads import Postponements, SlowReads
from grouper.cluster.store import Change, Store
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Read
from grouper.model.target import Target, is_live
from grouper.plan.group_plan import GroupPlan
from grouper.plan.membership import GroupMembers, GroupState, MembershipIndex
from grouper.plan.settle import IdlePlan, settle
from grouper.queues.checker import problem_of
from grouper.queues.checks import queue_use
from grouper.queues.choice import stored_queue
from grouper.reconcile.dependencies import Dependencies
from grouper.reconcile.group_writer import GroupWriter
from grouper.reconcile.pacing import Pacing
from kubeio.client import Client
from kubeio.errors import ApiError, Conflict, Forbidden, NotServed
from kubeio.events import Recorder
from kubeio.fair_queue import Flow
from kubeio.resources import Key
from kubeio.workqueue import Postponed, WorkQueue

LARGE_GANG = 500
"""A plan takes time in proportion to its subgroups, on the loop that serves everyone's admission. So a gang with this
many rests after each plan, and what happens to its pods meanwhile is planned in one go."""
SUBGROUPS_PER_PART = 5
"""How many subgroups take as long to plan as one workload of a gang of several."""


class GroupReconciler:
    def __init__(
        self,
        client: Client,
        store: Store,
        target: Target,
        events: Recorder,
        index: MembershipIndex,
        queue_pod: Callable[[Key], None],
        decide_members: Callable[[Key], bool],
        pacing: Pacing,
    ) -> None:
        self.queue = WorkQueue(f"{target.key()}-groups", self._run, target.settings.workers, flow_of=self._flow_of)
        self.reads = Dependencies()
        self._store = store
        self._target = target
        self._events = events
        self._index = index
        self._queue_pod = queue_pod
        self._decide_members = decide_members
        self._pacing = pacing
        self._pods = store.pods(target)
        self._groups = store.groups(target)
        self._writer = GroupWriter(client, store, target, events)
        self._postponements = Postponements()
        self._rests: dict[Key, asyncio.Future[None]] = {}

    def changed(self, read: Read, change: Change) -> None:
        """Have the groups planned again whose last plan made this read. Of a workload's blocks, few are concerned."""
        readers, groups = self.reads.readers(read), self._index.groups
        concerns = None
        if len(readers) > 1 and change.only_progress and change.old and change.new and isinstance(read, Get):
            concerns = sizing.blocks_concerned(change.old, change.new)
        for key in readers:
            state = groups.get(key)
            if not (concerns and state and state.block) or concerns(state.block, state.live):
                self.invalidate(key)

    def invalidate(self, key: Key) -> None:
        """Have the group planned again, as something that its last plan read has changed."""
        if state := self._index.groups.get(key):
            state.invalidate()
        self.queue.add(key)

    def _flow_of(self, key: Key) -> Flow:
        variant = state.sets[0].variant if (state := self._index.groups.get(key)) else None
        return key[0], variant.workload.uid if variant else ""

    async def _run(self, key: Key) -> None:
        if key in self._rests:
            raise Postponed(self._rests[key])
        await self._postponements.run(self._reconcile, key)

    async def _reconcile(self, key: Key, slow_reads: SlowReads) -> None:
        if not self._decide_members(key):
            return
        state, stored = self._index.groups.get(key) or GroupState(), self._groups.get(key)
        if state.is_wanted and state.is_applied(stored):
            return
        subject = next((each.variant.owner for each in state.sets if each.variant), stored)
        if subject is None:
            self.reads.replace(key, ())
            self._writer.forget(key)
            return
        # Until the new plan says otherwise, any change to a member must count, or it could be lost during a wait.
        state.replan_on_member_change = True
        revision, reader = (
            state.revision,
            CachedReader(self._store, subject, slow_reads=slow_reads, can_wait=self.queue.is_routine(key)),
        )
        pods = partial(self._store.pods_naming, self._target, *key)
        members = GroupMembers(state.snapshot(), pods, earlier_pins=state.pins)
        plan = await reader.answer(partial(settle, self._store.decider, self._target, members, stored, reader))
        self.reads.replace(key, reader.reads)
        if isinstance(plan, IdlePlan):
            await self._reconcile_empty(key, stored, plan)
            return
        # The garbage collector may have taken the group, for an owner whose end no cache shows yet.
        is_made_again = plan.creates and state.existed and plan.winner.desired.owner_uid
        for owner in (*plan.survey.counts_on, *([plan.winner.desired.owner] if is_made_again else ())):
            if await self._is_gone(owner, key[0], slow_reads):
                return  # the watch event queues it again
        if state.revision != revision or not self._index.is_complete(key):
            return  # it changed during a live read, and is queued again
        for workload, problem in plan.survey.warnings:
            report.warn(self._events, workload, [problem])
        self._warn_of_disagreement(key, plan)
        state.existed |= plan.stored is not None
        may_release = await self._write(key, state, plan, reader)
        written = self._groups.get(key) if plan.stored is None or plan.update.patch else plan.stored

        def release(*_: object) -> None:
            if may_release:
                self._release_pods(key, state, plan, revision, written)

        if plan.survey.has_strays and _has_risen(plan, written):
            # A scheduler watches pods and groups apart. While it still sees the lower minimums, the strays fill them,
            # and it would place each pod that loses its gate.
            self._rest(key, self._store.timings.group_settling).add_done_callback(release)
        else:
            release()
            self._rest_if_large(key, state)

    def _warn_of_disagreement(self, key: Key, plan: GroupPlan) -> None:
        """Pods whose decisions were put off only seem to disagree with newer ones."""
        conflicts = plan.update.conflicts
        if conflicts and not any(read.namespace == key[0] for read in self._pacing.put_off):
            message = (
                f"the pods of the group {key[1]} disagree on its {' and '.join(conflicts)}. The group keeps its "
                "present value until no pod requests it. Give all its pods the same labels and annotations"
            )
            report.warn(self._events, plan.winner.workload, [Problem(Reason.MEMBERS_DISAGREE, message)])

    async def _reconcile_empty(self, key: Key, stored: Object | None, plan: IdlePlan) -> None:
        """For a group that no pod asks for. It may still have members, which are bound in it by an earlier decision."""
        if stored and (seconds := await self._writer.apply_idle(key, stored, plan)) is not None:
            self.queue.add_after(key, seconds)

    async def _is_gone(self, owner: Object, namespace: str, slow_reads: SlowReads) -> bool:
        reader = CachedReader(self._store, owner, live=True, slow_reads=slow_reads)
        try:
            found = await reader.answer(partial(reader.get, Get(owner.gvk, namespace, owner.name)))
        except (Forbidden, NotServed):
            return False
        return found is None or found.uid != owner.uid or found.terminating

    async def _write(self, key: Key, state: GroupState, plan: GroupPlan, reader: CachedReader) -> bool:
        """Write the plan, unless the cluster is known to refuse it. Returns whether its pods may now be marked."""
        keeps_queue = plan.stored is not None and stored_queue(self._target, plan.stored).name == plan.queue.name
        is_uncharged = plan.stored is None and bool(plan.counts.bound)
        write = Write(self._target, plan.variants[0].desired, None if keeps_queue else plan.queue.name, is_uncharged)
        if not (refusal := self._store.refusals.expected(write)):
            try:
                return await self._writer.apply(key, plan)
            except ApiError as error:
                if plan.stored is None and not (error.transient or isinstance(error, Conflict)):
                    await self._warn_of_queue(key, plan, reader)
                if not (refusal := self._store.refusals.add(write, error)):
                    raise
        if refusal is not state.refusal_reported:
            state.refusal_reported = refusal
            self._warn_of_refusal(key, state, plan, refusal)
        return False

    async def _warn_of_queue(self, key: Key, plan: GroupPlan, reader: CachedReader) -> None:
        """Check and watch the queue of a group that was refused, as a scheduler's own webhook may do that for it."""
        if (use := queue_use(self._target, key[0], plan.queue)) and (problem := await problem_of(use, reader)):
            report.warn(self._events, plan.winner.workload, [problem])
        self.reads.replace(key, reader.reads)

    def _warn_of_refusal(self, key: Key, state: GroupState, plan: GroupPlan, problem: Problem) -> None:
        """Warn the workload, and one pod. With no group stored, nothing else leads `gangs` from pods to the cause."""
        pods = (*self._store.pods_naming(self._target, *key), *map(self._pods.get, state.waiting_pods or ()))
        pending = (pod for pod in pods if pod and is_live(pod) and not pod.text("spec.nodeName"))
        for about in filter(None, (plan.winner.workload, min(pending, key=lambda pod: pod.name, default=None))):
            report.warn(self._events, about, [problem])

    def _release_pods(
        self, key: Key, state: GroupState, plan: GroupPlan, revision: int, written: Object | None
    ) -> None:
        """Note that the plan is written, and queue the pods that waited for it or that it moves."""
        moves_pods = state.record_applied(plan, revision, written)
        queue_problems = partial(self._store.watched_queue_problems, self._target, key[0], plan.queue)
        state.logged = report.log_progress(plan, state.logged, queue_problems)
        waiting = state.take_waiting_pods()
        if moves_pods:
            waiting |= {(pod.namespace, pod.name) for pod in self._store.pods_naming(self._target, *key)}
            if plan.survey.refused:  # they may agree with what has just been written
                self.invalidate(key)
        for pod in waiting:
            self._queue_pod(pod)

    def _rest_if_large(self, key: Key, state: GroupState) -> None:
        subgroups = max((len(each.variant.desired.gang.subgroups) for each in state.sets if each.variant), default=0)
        subgroups += SUBGROUPS_PER_PART * len(state.sets)
        if subgroups >= LARGE_GANG:
            self._rest(key, subgroups * self._store.timings.rest_per_subgroup)

    def _rest(self, key: Key, seconds: float) -> asyncio.Future[None]:
        """Do not plan the group again for a while. The future is done when that ends."""
        loop = asyncio.get_running_loop()
        self._rests[key] = loop.create_future()
        loop.call_later(seconds, lambda: self._rests.pop(key).set_result(None))
        return self._rests[key]


def _has_risen(plan: GroupPlan, written: Object | None) -> bool:
    """Whether the write raised a minimum. A new group may have done so, as one of its name may just have gone."""
    if written is None:
        return False
    return plan.stored is None or plan.resource.minimums(written).exceed(plan.resource.minimums(plan.stored))
