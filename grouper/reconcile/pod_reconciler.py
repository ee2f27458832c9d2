"""Decides each stored pod, records that in the index, and marks and ungates the pod once its group is written."""

from __future__ import annotations

import time
from functools import partial

import structlog

from grouper import report
from grouper.api import Object
from grouper.cluster import eviction
from grouper.cluster.reader import CachedReader
from grouper.cluster.slow_reads import Postponements, SlowReads
from grouper.cluster.store import Store
from grouper.karta.worker import JqOverrun
from grouper.model.decision import Decision, Outcome
from grouper.model.members import Counts
from grouper.model.problems import Problem, Reason
from grouper.model.sizing import applicant
from grouper.model.target import Joining, PodPatch, Target, is_gated, is_live
from grouper.plan.membership import GroupState, MembershipIndex
from grouper.plan.placement import Placement
from grouper.queues.choice import desired_queue, stored_queue
from grouper.queues.grants import grant_needed
from grouper.reconcile.dependencies import Dependencies
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import ApiError, Conflict, Forbidden, NotFound
from kubeio.events import Recorder
from kubeio.fair_queue import Flow
from kubeio.resources import PODS, Key
from kubeio.workqueue import WorkQueue

log = structlog.get_logger()


class PodReconciler:
    def __init__(
        self,
        client: Client,
        store: Store,
        target: Target,
        events: Recorder,
        index: MembershipIndex,
        groups: WorkQueue[Key],
    ) -> None:
        self.queue = WorkQueue(f"{target.key()}-pods", self._run, target.settings.workers, flow_of=self._flow_of)
        self.reads = Dependencies()
        self._client = client
        self._store = store
        self._target = target
        self._events = events
        self._index = index
        self._group_queue = groups
        self._pods = store.pods(target)
        self._groups = store.groups(target)
        self._stuck: dict[Key, tuple[str, float]] = {}  # why an ungrouped pod is so, and since when
        self._hurried: set[Key] = set()
        self._postponements = Postponements()
        self._timings = store.timings

    def invalidate(self, key: Key) -> None:
        self._index.invalidate(key, self._pods.get(key))
        self.queue.add(key)

    def invalidate_in_passing(self, key: Key) -> None:
        """As `invalidate`, for one of many pods. It waits behind any news, unless it cannot start without us."""
        pod = self._pods.get(key)
        self._index.invalidate(key, pod)
        self._hurried.clear()
        is_held_up = pod is not None and is_live(pod) and not self._is_in_place(pod)
        (self.queue.add if is_held_up else self.queue.add_to_backlog)(key)

    def hurry(self, group: Key) -> None:
        """Take a group's pods from the backlog, as its plan waits for them."""
        if self.queue.has_routine_work and group not in self._hurried:
            self._hurried.add(group)
            for pod in self._store.pods_naming(self._target, *group):
                self.queue.hurry((pod.namespace, pod.name))

    def _flow_of(self, key: Key) -> Flow:
        """The namespace and the workload that take turns. Before a pod's first decision, its direct owner stands in."""
        if (membership := self._index.pods.get(key)) and (variant := membership.set.variant):
            return key[0], variant.workload.uid
        references = pod.owner_references if (pod := self._pods.get(key)) else ()
        return key[0], references[0]["uid"] if references else ""

    async def _run(self, key: Key) -> None:
        await self._postponements.run(self._reconcile, key, self._pods.get(key))

    async def _reconcile(self, key: Key, slow_reads: SlowReads) -> None:
        pod = self._pods.get(key)
        if pod is None or not is_live(pod):
            self._stuck.pop(key, None)
            self.reads.replace(key, ())
            self._record(key, pod, None)
            return
        reader = CachedReader(self._store, pod, slow_reads=slow_reads, can_wait=self.queue.is_routine(key))
        try:
            decision = await reader.decide(self._target)
        except ApiError as error:
            self._warn_of_failed_read(key, pod, error)
            raise
        if self._pods.get(key) is not pod:
            return  # it changed during a live read, and is queued again
        if self._is_too_late(decision):
            reason = f"it was created without a group, and {self._target.name} lets a pod join one only then"
            decision = Decision(pod, Outcome.INVALID, f"{reason}; create the pod again", decision.chain)
        self.reads.replace(key, reader.reads)
        self._record(key, pod, decision)
        if decision.desired is None:
            await self._leave_ungrouped(key, decision)
            return
        if self._stuck.get(key, ("",))[0] != "affinity":
            self._stuck.pop(key, None)
        membership, desired = self._index.pods[key], decision.desired
        state, stored = self._index.groups[membership.group], self._groups.get(membership.group)
        is_planned_for = membership.since <= state.applied
        if state.winner and is_planned_for and not state.keeps_gated(desired):  # the stored group counts this pod
            await self._mark_and_ungate(key, decision, Placement(self._target, state.winner, stored), reader)
        elif self._is_marked_already(decision, state, placement := Placement(self._target, decision.variant, stored)):
            await self._mark_and_ungate(key, decision, placement, reader)  # it needs no patch, only its warnings
        else:  # it comes back here once the next plan is written
            state.add_waiting_pod(key)
            if is_planned_for and state.refused and state.is_refused(desired):
                report.warn(self._events, decision.workload, filter(None, [state.refused[applicant(desired)]]))
                self.queue.add_after(key, self._timings.warning_repeat)

    def _warn_of_failed_read(self, key: Key, pod: Object, error: ApiError) -> None:
        """Tell the author of a pod that failing reads have held up for a while.

        Time does not count while the whole API server is away. The caches then miss what other replicas last wrote,
        and the event could be stored only once its cause had passed.
        """
        if self._pods.problem and self._pods.problem.transient:
            self._stuck.pop(key, None)
        elif not self._is_in_place(pod) and self._note_stuck_and_check_overdue(key, "unreadable"):
            report.warn(self._events, pod, [Problem(Reason.CANNOT_GROUP, f"the pod cannot be grouped yet: {error}")])

    def _is_in_place(self, pod: Object) -> bool:
        """Whether the pod needs nothing of us just now, so that a failed read is no news for its author."""
        if pod.data["spec"].get("nodeName"):
            return True
        return self._groups.get((pod.namespace, self._target.group_of(pod) or "")) is not None and not is_gated(pod)

    def _is_too_late(self, decision: Decision) -> bool:
        """Whether the pod missed the webhook, under a scheduler whose pods cannot join a group later."""
        is_fixed = self._target.joining is Joining.AT_CREATION
        return is_fixed and decision.desired is not None and self._target.group_of(decision.pod) is None

    def _is_marked_already(self, decision: Decision, state: GroupState, placement: Placement) -> bool:
        """Whether the pod's marks and queue are right. Most are, and need not wait for a plan and be decided twice."""
        if len(state.sets) > 1 or is_gated(decision.pod):
            return False
        if placement.stored:
            has_queue = stored_queue(self._target, placement.stored) == desired_queue(
                self._target, placement.winner.desired
            )
        else:
            has_queue = decision.has_own_group  # it will be created with the queue that the pod asks for
        return has_queue and not placement.needs_patch(decision)

    def _record(self, key: Key, pod: Object | None, decision: Decision | None) -> None:
        for group in self._index.record(key, pod, decision):
            state = self._index.groups.get(group)
            if not self._index.is_complete(group):
                if not self.queue.is_routine(key):
                    self.hurry(group)
            elif not (state and state.is_applied(self._groups.get(group))):
                (self._group_queue.add_to_backlog if self.queue.is_routine(key) else self._group_queue.add)(group)

    async def _mark_and_ungate(self, key: Key, decision: Decision, placement: Placement, reader: CachedReader) -> None:
        """Patch the pod if it needs that, and warn its author of whatever is wrong."""
        target, problems = self._target, decision.problems.copy()
        decision.leaf = await reader.answer(
            partial(self._store.decider.leaf_within, decision, placement.winner, target, reader)
        )
        if _lacks_affinity(decision, placement) and Counts(self._index.groups[decision.variant.desired.key].sets).bound:
            await self._have_made_again(key, decision)
            return
        needs_patch = is_gated(decision.pod) or placement.needs_patch(decision)
        if needs_patch and not placement.awaits_other_gates(decision.pod):
            await self._patch(key, decision.pod, placement.pod_patch(decision))
            report.log_decision(decision, target, "reconcile")
        problems += await self._queue_problems(decision, placement, reader)
        problems += target.loss_problems(decision.variant.desired)
        self.reads.replace(key, reader.reads)
        if decision.pod.text("spec.nodeName"):  # a check that fails says nothing against a pod that runs
            problems = [problem for problem in problems if problem.reason is not Reason.QUEUE_CHECK_FAILED]
        elif problems:
            self.queue.add_after(key, self._timings.warning_repeat)
        report.warn(self._events, decision.workload, problems)

    async def _have_made_again(self, key: Key, decision: Decision) -> None:
        """Evict a waiting pod that could stray from its gang's rack. Affinity can be given only to a new pod.

        The webhook may still be out of reach, so each pod first waits a while.
        """
        pod, cause = decision.pod, "nothing would create it again"
        if any(each.get("controller") for each in pod.owner_references):
            if not self._note_stuck_and_check_overdue(key, "affinity"):
                self.queue.add_after(key, self._timings.warning_patience)
                return
            try:
                await eviction.replace_waiting(self._client, pod)
            except Forbidden as error:
                cause = str(error)
            else:
                log.info("pod.made_again", namespace=pod.namespace, pod=pod.name, cause="it missed the webhook")
                return
        waits = f"the pod {pod.name} missed the webhook, so it waits, as it could be placed apart from its gang"
        problem = Problem(Reason.TOPOLOGY_NOT_ENFORCED, f"{waits}; create it again yourself, as {cause}")
        report.warn(self._events, decision.workload, [problem])
        self.queue.add_after(key, self._timings.warning_repeat)

    async def _queue_problems(self, decision: Decision, placement: Placement, reader: CachedReader) -> list[Problem]:
        target, stored = self._target, placement.stored
        queue = stored_queue(target, stored) if stored else desired_queue(target, decision.variant.desired)
        problems = await self._store.queues.problems(decision, target, queue, reader)
        # Under enforce, a refused write tells of a missing grant.
        if target.settings.queue_access == "warn" and (use := grant_needed(target, decision.pod.namespace, queue.name)):
            problems += filter(None, [await self._store.grants.check(use)])
        return problems

    async def _leave_ungrouped(self, key: Key, decision: Decision) -> None:
        if decision.outcome is Outcome.SKIPPED:
            self._stuck.pop(key, None)
            if is_gated(decision.pod):
                await self._patch(key, decision.pod, PodPatch())
            return
        if self._stuck.get(key, ("",))[0] != decision.reason:
            report.log_decision(decision, self._target, "reconcile")
        is_waiting = decision.outcome is Outcome.WAITING
        if not self._note_stuck_and_check_overdue(key, decision.reason) and is_waiting:
            self.queue.add_after(key, self._timings.warning_patience)
        # After an outage, the garbage collector can leave the running pods of a deleted workload for minutes.
        elif not (decision.owner_is_terminating or (is_waiting and decision.pod.text("spec.nodeName"))):
            if is_waiting and not await self._is_current(key, decision.pod):
                return  # it is queued again
            problem = Problem(Reason.CANNOT_GROUP, decision.reason)
            report.warn(self._events, decision.workload, [problem, *decision.problems])
            report.warn(self._events, decision.pod, [problem])
            self.queue.add_after(key, self._timings.warning_repeat)
        if decision.error and isinstance(decision.error.__cause__, JqOverrun):
            self.queue.add_after(key, self._timings.jq_ban)

    async def _is_current(self, key: Key, pod: Object) -> bool:
        """Whether the API server has the pod as we do. Our watch may show an owner's end long before its pod's."""
        await self._pods.refresh(key)
        return self._pods.get(key) is pod

    def _note_stuck_and_check_overdue(self, key: Key, reason: str) -> bool:
        """Start the clock if `reason` is new. Returns whether the pod has been stuck long enough for a warning."""
        now = time.monotonic()
        if self._stuck.get(key, ("",))[0] != reason:
            self._stuck[key] = reason, now
        return now - self._stuck[key][1] > self._timings.warning_patience * 0.9  # a timer may fire a little early

    async def _patch(self, key: Key, pod: Object, wanted: PodPatch) -> None:
        if self._pods.get(key) is not pod:
            raise Conflict(409, "the pod has changed")
        # The version makes sure that a pod is not moved just as it is being bound.
        patch = wanted.ungating(pod, self._pods.version(key))
        try:
            self._pods.absorb(await self._client.patch(PODS, key, patch, style=STRATEGIC_PATCH))
        except (Conflict, NotFound) as race:
            await self._pods.refresh(key)
            raise Conflict(409, str(race)) from race
        except ApiError as error:
            if not error.transient:
                report.warn(self._events, pod, [Problem(Reason.CANNOT_GROUP, f"the pod cannot be marked: {error}")])
            raise


def _lacks_affinity(decision: Decision, placement: Placement) -> bool:
    """Whether a waiting pod of a later stage lacks a domain's label. The webhook adds that with the affinity to it."""
    pod, gang = decision.pod, placement.winner.desired.gang
    if pod.text("spec.nodeName") or all(domain.key in pod.labels for domain in placement.domains_for(decision.leaf)):
        return False
    return gang.stage_of(decision.leaf) != gang.stage_of(None)  # the scheduler keeps the first stage together
