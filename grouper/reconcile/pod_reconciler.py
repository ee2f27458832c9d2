"""Decides each stored pod, records that in the index, and marks and ungates the pod once its group is written."""

from __future__ import annotations

import time
from collections.abc import Callable

from grouper import marks, report
from grouper.api import Object
from grouper.cluster.planner import reassign_leaf_for_winner
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.cluster.waits import PostponedWaits, Waits
from grouper.decision import access
from grouper.decision.checks import queue_checks
from grouper.decision.queues import CHECK_FAILED
from grouper.karta.pool import BAN_SECONDS
from grouper.karta.worker import JqOverrun
from grouper.model.decision import CANNOT_GROUP, Decision, Outcome, Problem, Variant
from grouper.model.target import Joining, PodPatch, Target, is_gated
from grouper.plan.affinity import missed_at_admission
from grouper.plan.group_plan import GroupPlan
from grouper.plan.members import MemberSet
from grouper.reconcile.dependencies import Dependencies
from grouper.reconcile.membership import GroupState, MembershipIndex
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.events import Recorder
from kubeio.fair_queue import Flow
from kubeio.resources import PODS, Json, Key
from kubeio.workqueue import WorkQueue

PATIENCE_SECONDS = 5.0
"""How long something may be missing before its author is warned. Until then it is most likely a harmless race."""
REPEAT_SECONDS = 900.0
"""A pod that stays stuck is warned of this often. Otherwise the cause would expire with its event."""


class PodReconciler:
    def __init__(
        self,
        client: Client,
        store: Store,
        target: Target,
        events: Recorder,
        index: MembershipIndex,
        queue_group: Callable[[Key], None],
    ) -> None:
        self.queue = WorkQueue(f"{target.key()}-pods", self._run, target.settings.workers, flow_of=self._flow_of)
        self.reads = Dependencies()
        self._client = client
        self._store = store
        self._target = target
        self._events = events
        self._index = index
        self._queue_group = queue_group
        self._pods = store.pods(target)
        self._groups = store.groups(target)
        self._stuck: dict[Key, tuple[str, float]] = {}  # why an ungrouped pod is so, and since when
        self._waits = PostponedWaits()

    def invalidate(self, key: Key) -> None:
        self._index.invalidate(key, self._pods.get(key))
        self.queue.add(key)

    def _flow_of(self, key: Key) -> Flow:
        """Before its first decision, only a pod's direct owner is known."""
        if (membership := self._index.pods.get(key)) and (variant := membership.set.variant):
            return key[0], variant.workload.uid
        references = pod.owner_references if (pod := self._pods.get(key)) else ()
        return key[0], references[0]["uid"] if references else ""

    async def _run(self, key: Key) -> None:
        await self._waits.run(self._reconcile, key, self._pods.get(key))

    async def _reconcile(self, key: Key, waits: Waits) -> None:
        pod = self._pods.get(key)
        if pod is None or pod.finished or pod.terminating:
            self._stuck.pop(key, None)
            self.reads.replace(key, ())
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
        self.reads.replace(key, reader.reads)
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
                self.queue.add_after(key, REPEAT_SECONDS)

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
        # A group of the pod's own that does not exist yet will be created with the queue that the pod asks for.
        has_queue = plan.stored_queue in plan.desired_queues if plan.stored else decision.has_own_group
        return plan if has_queue and not plan.needs_patch(decision) else None

    def _record(self, key: Key, pod: Object | None, decision: Decision | None) -> None:
        for group in self._index.record(key, pod, decision):
            state = self._index.groups.get(group)
            if self._index.is_complete(group) and not (state and state.is_applied(self._groups.get(group))):
                self._queue_group(group)

    async def _mark_and_ungate(self, key: Key, decision: Decision, plan: GroupPlan, reader: CachedReader) -> None:
        """Patch the pod if it needs that. Then warn of problems with its queue, and of settings that are dropped."""
        assert decision.desired
        target, reads = self._target, reader.reads
        await reassign_leaf_for_winner(decision, plan, reader)
        if is_gated(decision.pod) or plan.needs_patch(decision):
            self._warn_if_not_tied(decision, plan)
            await self._patch(key, decision.pod, plan.pod_patch(decision))
            report.log_decision(decision, target, "reconcile")
        conflicts, uses = queue_checks(decision, target, plan.stored_queue)
        problems = [*decision.problems, *conflicts, *target.loss_problems(decision.desired)]
        for use in uses:
            problems += filter(None, [await reader.check_queue(use)])
            reads |= reader.reads
        self.reads.replace(key, reads)
        if target.settings.queue_access == "warn":  # under enforce, a refused write tells of a missing grant
            problems += await self._check_grant(decision.pod, plan)
        if decision.pod.text("spec.nodeName"):  # a check that fails says nothing against a pod that runs
            problems = [problem for problem in problems if problem.reason != CHECK_FAILED]
        elif problems:
            self.queue.add_after(key, REPEAT_SECONDS)
        report.warn(self._events, decision.workload, problems)

    def _warn_if_not_tied(self, decision: Decision, plan: GroupPlan) -> None:
        """The webhook adds a domain's label together with the affinity to it, so a pod without one lacks both."""
        pod, domains = decision.pod, plan.domains_for(decision.leaf)
        if any(domain.key not in pod.labels for domain in domains) and not pod.text("spec.nodeName"):
            report.warn(
                self._events, decision.workload, filter(None, [missed_at_admission(plan.winner.desired, decision.leaf)])
            )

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
        is_waiting = decision.outcome is Outcome.WAITING
        if not self._note_stuck_and_check_overdue(key, decision.reason) and is_waiting:
            self.queue.add_after(key, PATIENCE_SECONDS)
        # After an outage, the garbage collector can leave the running pods of a deleted workload for minutes.
        elif not (decision.owner_is_terminating or (is_waiting and decision.pod.text("spec.nodeName"))):
            problem = Problem(CANNOT_GROUP, decision.reason)
            report.warn(self._events, decision.workload, [problem, *decision.problems])
            report.warn(self._events, decision.pod, [problem])
            self.queue.add_after(key, REPEAT_SECONDS)
        if decision.error and isinstance(decision.error.__cause__, JqOverrun):
            self.queue.add_after(key, BAN_SECONDS)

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
