"""The leader's control loop for one target. docs/concepts.md explains the words that it uses.

The webhook marks each new pod and may create its group, but never updates or deletes one. This loop does everything
after that. It has two work queues, and they meet in the `MembershipIndex`:

- `_reconcile_pod` decides which group and subgroup a pod belongs in, and records that in the index.
- `_reconcile_group` plans a group from all its recorded members, and writes it if the stored one differs.

When a JobSet's second stage appears, this is what happens:

1. The webhook finds that the stored group does not ask for the new pod's stage. It gives the pod a scheduling gate.
2. The pod's watch event reaches `changed`, which queues the pod. `_reconcile_pod` records it, which queues its group.
   The group has not been planned with this pod yet, so the pod is put on the group's waiting list, and stays gated.
3. `_reconcile_group` builds a `GroupPlan`. The stage now has a live pod, so the plan lists all of the stage's subgroups
   at full size. `GroupWriter` writes that in one patch, and the waiting pods are queued again.
4. `_reconcile_pod` now finds the pod planned for, and `_mark_and_ungate` lifts its gate. Pods of the stage that are
   created after the write need no gate. The scheduler places them all together, or none.
5. Each bind is a watch event too. After the last one, the plan drops the setting that had kept the scheduler from
   evicting the first stage while the second one waited. (If the workload has its own setting, that stands throughout.)
"""

from __future__ import annotations

import time

from grouper import marks, report
from grouper.api import POD, Object
from grouper.cluster import oversized
from grouper.cluster.planner import Planner, reassign_leaf_for_winner
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.cluster.waits import PostponedWaits, Waits
from grouper.decision import access
from grouper.decision.checks import queue_checks
from grouper.decision.queues import CHECK_FAILED
from grouper.karta.pool import BAN_SECONDS
from grouper.karta.worker import JqOverrun
from grouper.model.decision import CANNOT_GROUP, Decision, Outcome, Problem, Variant
from grouper.model.queues import QueueUse
from grouper.model.reads import Get, Read
from grouper.model.target import Joining, PodPatch, Target, is_gated
from grouper.plan.group_plan import GroupPlan
from grouper.plan.idle import is_annotated
from grouper.plan.members import MemberSet
from grouper.reconcile.dependencies import Dependencies
from grouper.reconcile.groups import GroupWriter, may_be_deleted
from grouper.reconcile.membership import GroupState, MembershipIndex
from grouper.reconcile.monitor import GangMonitor
from grouper.reconcile.refused import RefusedGroups
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import ApiError, Conflict, NotFound, TooLarge
from kubeio.events import Recorder
from kubeio.fair_queue import Flow
from kubeio.resources import PODS, Json, Key
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

PATIENCE_SECONDS = 5.0
"""How long something may be missing before its author is warned. Until then it is most likely a harmless race."""
REPEAT_SECONDS = 900.0
"""A pod that stays stuck is warned of this often. Otherwise the cause would expire with its event."""


class Reconciler:
    def __init__(self, client: Client, store: Store, target: Target, events: Recorder) -> None:
        self._client = client
        self._store = store
        self._target = target
        self._events = events
        self._pods = store.pods(target)
        self._groups = store.groups(target)
        self._group_writer = GroupWriter(client, store, target, events)
        self._index = MembershipIndex(target)
        self._pod_reads = Dependencies()
        self._group_reads = Dependencies()
        self._stuck: dict[Key, tuple[str, float]] = {}  # why an ungrouped pod is so, and since when
        self._pod_waits, self._group_waits = PostponedWaits(), PostponedWaits()
        name, workers = target.key(), target.settings.workers
        self._pod_queue: WorkQueue[Key] = WorkQueue(f"{name}-pods", self._run_pod, workers, flow_of=self._flow_of_pod)
        self._group_queue: WorkQueue[Key] = WorkQueue(
            f"{name}-groups", self._run_group, workers, flow_of=self._flow_of_group
        )
        self._refused = RefusedGroups(store.grants, self._group_queue.add)

    @property
    def busy(self) -> bool:
        return self._pod_queue.busy or self._group_queue.busy

    async def run(self) -> None:
        await self._pods.filled.wait()
        await self._groups.filled.wait()
        with self._store.listening(self):
            for key in self._pods.keys():
                self._invalidate_pod(key)
            for key, group in self._groups.items():
                if may_be_deleted(group) or is_annotated(group):
                    self._group_queue.add(key)
            monitor = GangMonitor(self._store, self._target, self._index, self._refused, self._events)
            await together(self._pod_queue.run(), self._group_queue.run(), self._refused.run(), monitor.run())

    def changed(self, read: Read, *, only_progress: bool) -> None:
        """The store calls this for each watch event, with each lookup (`read`) whose answer may have changed.

        only_progress: just a count of ended pods changed. That can alter a plan, but no pod's decision.
        """
        for group in self._group_reads.readers(read):
            if state := self._index.groups.get(group):
                state.invalidate()
            self._group_queue.add(group)
        if only_progress:
            return
        for pod in self._pod_reads.readers(read):
            self._invalidate_pod(pod)
        if isinstance(read, Get) and not read.detail:  # with more detail, it is Karta's second copy of the object
            key = read.namespace, read.name
            if read.gvk == POD.gvk:
                self._invalidate_pod(key)
            elif read.gvk == self._groups.resource.gvk:
                self._group_queue.add(key)

    def depends_on(self, read: Read) -> bool:
        return bool(self._pod_reads.readers(read) or self._group_reads.readers(read))

    def _invalidate_pod(self, key: Key) -> None:
        self._index.invalidate(key, self._pods.get(key))
        self._pod_queue.add(key)

    def _flow_of_pod(self, key: Key) -> Flow:
        """Before its first decision, only a pod's direct owner is known."""
        if (membership := self._index.pods.get(key)) and (variant := membership.set.variant):
            return key[0], variant.workload.uid
        references = pod.owner_references if (pod := self._pods.get(key)) else ()
        return key[0], references[0]["uid"] if references else ""

    def _flow_of_group(self, key: Key) -> Flow:
        variant = state.sets[0].variant if (state := self._index.groups.get(key)) else None
        return key[0], variant.workload.uid if variant else ""

    async def _run_pod(self, key: Key) -> None:
        with self._pod_waits.of(key, self._pods.get(key)) as waits:
            await self._reconcile_pod(key, waits)

    async def _run_group(self, key: Key) -> None:
        with self._group_waits.of(key) as waits:
            await self._reconcile_group(key, Planner(self._store, self._target, waits))

    async def _reconcile_group(self, key: Key, planner: Planner) -> None:
        if not self._index.is_complete(key):
            return  # the last of its pods to be decided queues it again
        state = self._index.groups.get(key)
        if state is None or not state.is_wanted:
            await self._tend_unwanted(key, planner, has_members=state is not None)
        elif not state.is_applied(self._groups.get(key)):
            await self._plan_and_write(key, state, planner)

    async def _tend_unwanted(self, key: Key, planner: Planner, *, has_members: bool) -> None:
        """No pod asks for this group. It may still have members, which are bound in it by an earlier decision."""
        stored = self._groups.get(key)
        if stored and is_annotated(stored) and not self._pods.problem:
            patch = await planner.idle_patch(stored)
            # Live pods that are no members have an owner which cannot be read just now, so nothing is known of them.
            live = (not (pod.finished or pod.terminating) for pod in self._store.pods_naming(self._target, *key))
            if patch and (has_members or not any(live)):
                await self._group_writer.patch_idle(key, stored, patch)
        self._group_reads.replace(key, planner.reads)
        if (seconds := await self._group_writer.delete_if_unused(key)) is not None:
            self._group_queue.add_after(key, seconds)

    async def _plan_and_write(self, key: Key, state: GroupState, planner: Planner) -> None:
        # Until the new plan says otherwise, any change to a member must count, or it could be lost during a wait.
        state.replan_on_member_change = True
        revision = state.revision
        plan = await planner.plan(state.snapshot(), state.baseline)
        self._group_reads.replace(key, planner.reads)
        would_create = plan.stored is None and not (plan.parts and not plan.parts.sets)
        if would_create and state.existed and await planner.has_lost_its_owner(plan):
            return
        if state.revision != revision or not self._index.is_complete(key):
            return  # it changed during a live read, and is queued again
        for workload, problem in plan.warnings:
            report.warn(self._events, workload, [problem])
        state.existed |= plan.stored is not None
        if plan.stored is None and (lacking := self._refused.lacking(key)) and lacking.name == plan.queue.name:
            return  # or each new member would cost another refusal
        if too_large := self._store.oversized.problem_of(plan):
            self._await_smaller_group(key, state, plan, too_large)
            return
        try:
            if not await self._group_writer.apply(key, plan):
                return
        except TooLarge as error:
            self._await_smaller_group(key, state, plan, self._store.oversized.add(plan, error))
            return
        except ApiError as error:
            if plan.stored is None and not (error.transient or isinstance(error, Conflict)):
                # A scheduler's own webhook may refuse a group for its queue. Tell the author so in the usual words,
                # and try again as soon as that queue changes.
                report.warn(self._events, plan.winner.workload, await planner.check_queue(plan))
                self._group_reads.replace(key, planner.reads)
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
            self._group_queue.add(key)
        if affects_all:
            waiting |= {(pod.namespace, pod.name) for pod in self._store.pods_naming(self._target, *key)}
        for pod in waiting:
            self._pod_queue.add(pod)

    def _await_grant(self, key: Key, state: GroupState, plan: GroupPlan, lacking: QueueUse) -> None:
        self._refused.add(key, lacking)
        is_uncharged = plan.stored is None and bool(plan.counts.bound)
        problem = access.forbidden(lacking, is_enforced=True, has_bound_pods=is_uncharged)
        self._warn_of_refusal(key, state, plan, problem)

    def _await_smaller_group(self, key: Key, state: GroupState, plan: GroupPlan, problem: Problem) -> None:
        self._warn_of_refusal(key, state, plan, problem)
        self._group_queue.add_after(key, oversized.RETRY_SECONDS)

    def _warn_of_refusal(self, key: Key, state: GroupState, plan: GroupPlan, problem: Problem) -> None:
        """One pod is warned too. With no group stored, nothing else leads `gangs` from the pods to the cause."""
        pods = (*self._store.pods_naming(self._target, *key), *map(self._pods.get, state.waiting_pods or ()))
        pending = (pod for pod in pods if pod and not (pod.finished or pod.terminating or pod.text("spec.nodeName")))
        for about in filter(None, (plan.winner.workload, min(pending, key=lambda pod: pod.name, default=None))):
            report.warn(self._events, about, [problem])

    async def _reconcile_pod(self, key: Key, waits: Waits) -> None:
        pod = self._pods.get(key)
        if pod is None or pod.finished or pod.terminating:
            self._stuck.pop(key, None)
            self._pod_reads.replace(key, ())
            self._record(key, pod, None)
            return
        reader = CachedReader(self._store, pod, waits=waits)
        try:
            decision = await reader.decide(self._target)
        except ApiError as error:
            if not self._is_in_place(pod) and self._note_stuck_and_check_overdue(key, "unreadable"):
                report.warn(self._events, pod, [Problem(CANNOT_GROUP, f"the pod cannot be grouped yet: {error}")])
            raise
        if self._pods.get(key) is not pod:
            return  # it changed during a live read, and is queued again
        if self._is_too_late(decision):
            reason = f"it was created without a group, and {self._target.name} lets a pod join one only then"
            decision = Decision(pod, Outcome.INVALID, f"{reason}; create the pod again", decision.chain)
        self._pod_reads.replace(key, reader.reads)
        self._record(key, pod, decision)
        if decision.desired is None:
            await self._leave_ungrouped(key, decision)
            return
        self._stuck.pop(key, None)
        membership = self._index.pods[key]
        state = self._index.groups[membership.group]
        is_planned_for = membership.since <= state.applied
        if state.winner and is_planned_for and not state.keeps_gated(decision.desired):
            await self._mark_and_ungate(key, decision, self._stored_plan(membership.group, state.winner), reader)
        elif plan := self._stored_plan_if_already_marked(decision, membership.group, state):
            await self._mark_and_ungate(key, decision, plan, reader)
        else:
            state.add_waiting_pod(key)
            if decision.desired.part and is_planned_for:
                report.warn(self._events, decision.workload, filter(None, [state.refusal_of(decision.desired)]))
                self._pod_queue.add_after(key, REPEAT_SECONDS)

    def _is_in_place(self, pod: Object) -> bool:
        """Whether the pod needs nothing of us just now, so that a failed read is no news for its author."""
        has_group = self._groups.get((pod.namespace, self._target.group_of(pod) or "")) is not None
        return bool(pod.text("spec.nodeName")) or (has_group and not is_gated(pod))

    def _is_too_late(self, decision: Decision) -> bool:
        is_fixed = self._target.joining is Joining.AT_CREATION
        return is_fixed and decision.desired is not None and self._target.group_of(decision.pod) is None

    def _stored_plan(self, group: Key, variant: Variant) -> GroupPlan:
        """Never written. It answers questions about one pod, from the winning variant and the stored group."""
        return GroupPlan(self._target, [MemberSet(variant)], self._groups.get(group))

    def _stored_plan_if_already_marked(self, decision: Decision, group: Key, state: GroupState) -> GroupPlan | None:
        """None unless the pod's marks and queue match. Most do, and need not wait for a plan and be decided twice."""
        if len(state.sets) > 1 or is_gated(decision.pod):
            return None
        plan = self._stored_plan(group, decision.variant)
        return plan if plan.stored_queue in plan.desired_queues and not plan.needs_patch(decision) else None

    def _record(self, key: Key, pod: Object | None, decision: Decision | None) -> None:
        for group in self._index.record(key, pod, decision):
            state = self._index.groups.get(group)
            if self._index.is_complete(group) and not (state and state.is_applied(self._groups.get(group))):
                self._group_queue.add(group)

    async def _mark_and_ungate(self, key: Key, decision: Decision, plan: GroupPlan, reader: CachedReader) -> None:
        """Patch the pod if it needs that. Then warn of problems with its queue, and of settings that are dropped."""
        assert decision.desired
        target, reads = self._target, reader.reads
        await reassign_leaf_for_winner(decision, plan, reader)
        if is_gated(decision.pod) or plan.needs_patch(decision):
            await self._patch(key, decision.pod, plan.pod_patch(decision))
            report.log_decision(decision, target, "reconcile")
        conflicts, uses = queue_checks(decision, target, plan.stored_queue)
        problems = [*decision.problems, *conflicts, *target.loss_problems(decision.desired)]
        for use in uses:
            problems += filter(None, [await reader.check_queue(use)])
            reads |= reader.reads
        self._pod_reads.replace(key, reads)
        if target.settings.queue_access == "warn":  # under enforce, a refused write tells of a missing grant
            problems += await self._check_grant(decision.pod, plan)
        if decision.pod.text("spec.nodeName"):  # a check that fails says nothing against a pod that runs
            problems = [problem for problem in problems if problem.reason != CHECK_FAILED]
        elif problems:
            self._pod_queue.add_after(key, REPEAT_SECONDS)
        report.warn(self._events, decision.workload, problems)

    async def _check_grant(self, pod: Object, plan: GroupPlan) -> list[Problem]:
        use = access.grant_needed(self._target, pod.namespace, plan.queue.name)
        problem = await self._store.grants.check(use) if use else None
        return [problem] if problem else []

    async def _leave_ungrouped(self, key: Key, decision: Decision) -> None:
        if decision.outcome is Outcome.SKIPPED:
            self._stuck.pop(key, None)
            if is_gated(decision.pod):
                await self._patch(key, decision.pod, PodPatch())
            return
        if self._stuck.get(key, ("",))[0] != decision.reason:
            report.log_decision(decision, self._target, "reconcile")
        if not self._note_stuck_and_check_overdue(key, decision.reason) and decision.outcome is Outcome.WAITING:
            self._pod_queue.add_after(key, PATIENCE_SECONDS)
        elif not decision.owner_is_terminating:
            problem = Problem(CANNOT_GROUP, decision.reason)
            report.warn(self._events, decision.workload, [problem, *decision.problems])
            report.warn(self._events, decision.pod, [problem])
            self._pod_queue.add_after(key, REPEAT_SECONDS)
        if decision.error and isinstance(decision.error.__cause__, JqOverrun):
            self._pod_queue.add_after(key, BAN_SECONDS)

    def _note_stuck_and_check_overdue(self, key: Key, reason: str) -> bool:
        """Starts the clock if `reason` is new. The margin lets a retry after `PATIENCE_SECONDS` count."""
        now = time.monotonic()
        if self._stuck.get(key, ("",))[0] != reason:
            self._stuck[key] = reason, now
        return now - self._stuck[key][1] > PATIENCE_SECONDS * 0.9

    async def _patch(self, key: Key, pod: Object, wanted: PodPatch) -> None:
        if self._pods.get(key) is not pod:
            raise Conflict(409, "the pod has changed")
        # The version makes sure that a pod is not moved just as it is being bound.
        patch: Json = {"metadata": {"resourceVersion": self._pods.version(key), **wanted.metadata}}
        patch["metadata"]["labels"] = dict.fromkeys(wanted.stale_labels) | wanted.labels
        if is_gated(pod):
            patch["spec"] = {"schedulingGates": [{"$patch": "delete", "name": marks.GATE}]}
        try:
            self._pods.absorb(await self._client.patch(PODS, key, patch, style=STRATEGIC_PATCH))
        except (Conflict, NotFound) as race:
            await self._pods.refresh(key)
            raise Conflict(409, str(race)) from race
        except ApiError as error:
            if not error.transient:
                report.warn(self._events, pod, [Problem(CANNOT_GROUP, f"the pod cannot be marked: {error}")])
            raise
