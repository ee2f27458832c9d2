"""The leader's loop for one scheduler: decide each pod, settle each group, then mark the pods that lack it."""

from __future__ import annotations

import time

from grouper import marks, report
from grouper.api import POD, Object
from grouper.cluster.inquiry import Inquiry
from grouper.cluster.store import Store
from grouper.decision.checks import queue_checks
from grouper.decision.reads import Get, Read
from grouper.decision.result import Blueprint, Decision, Outcome, Problem
from grouper.karta.pool import BAN_SECONDS
from grouper.karta.worker import JqOverrun
from grouper.reconcile.groups import GroupKeeper
from grouper.reconcile.roster import Circle, Dependencies, Roster
from grouper.targets.base import Marks, Writer
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.events import Recorder
from kubeio.resources import PODS, Json, Key
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

DEFAULT_WORKERS = 32
PATIENCE_SECONDS = 5.0
"""How long something may be missing before its author is warned. Until then it is most likely a harmless race."""


class Reconciler:
    def __init__(
        self, client: Client, store: Store, writer: Writer, events: Recorder, workers: int = DEFAULT_WORKERS
    ) -> None:
        self._client = client
        self._store = store
        self._writer = writer
        self._events = events
        self._pods = store.pods(writer)
        self._groups = store.groups(writer)
        self._keeper = GroupKeeper(client, store, writer, events)
        self._roster = Roster()
        self._dependencies = Dependencies()
        self._stuck: dict[Key, tuple[str, float]] = {}  # why an ungrouped pod is so, and since when
        name = writer.name.lower()
        self._pod_queue: WorkQueue[Key] = WorkQueue(f"{name}-pods", self._reconcile_pod, workers)
        self._group_queue: WorkQueue[Key] = WorkQueue(f"{name}-groups", self._reconcile_group, workers)

    @property
    def busy(self) -> bool:
        return self._pod_queue.busy or self._group_queue.busy

    async def run(self) -> None:
        await self._pods.filled.wait()
        await self._groups.filled.wait()
        with self._store.listening(self):
            for key in self._pods.keys():
                self._doubt(key)
            for key, group in self._groups.items():
                if marks.PROVISIONAL in group.annotations:
                    self._group_queue.add(key)
            await together(self._pod_queue.run(), self._group_queue.run())

    def changed(self, read: Read) -> None:
        for pod in self._dependencies.readers(read):
            self._doubt(pod)
        if isinstance(read, Get) and not read.whole:
            key = read.namespace, read.name
            if read.gvk == POD.gvk:
                self._doubt(key)
            elif read.gvk == self._writer.kind.gvk:
                if circle := self._roster.circles.get(key):
                    circle.settled_at = -1
                self._group_queue.add(key)

    def depends_on(self, read: Read) -> bool:
        return bool(self._dependencies.readers(read))

    def _doubt(self, key: Key) -> None:
        pod = self._pods.get(key)
        named = pod and self._writer.group_of(pod)
        self._roster.doubt(key, (key[0], named) if named else None)
        self._pod_queue.add(key)

    async def _reconcile_group(self, key: Key) -> None:
        if not self._roster.is_complete(key):
            return  # the last of its pods to be decided queues it again
        if (circle := self._roster.circles.get(key)) is None:
            if (seconds := await self._keeper.tidy(key)) is not None:
                self._group_queue.add_after(key, seconds)
        elif not circle.settled:
            revision, winner = circle.revision, circle.winner
            if await self._keeper.settle(key, circle):
                circle.settled_at = revision
                was_contested, circle.contested = circle.contested, len(circle.wishes) > 1
                self._release(key, circle, everyone=(was_contested or circle.contested) and winner is not circle.winner)

    def _release(self, key: Key, circle: Circle, *, everyone: bool) -> None:
        """Another winner means other leaves for the members that it outvotes."""
        waiting, circle.waiting = circle.waiting, []
        if everyone:
            waiting += [(pod.namespace, pod.name) for pod in self._store.members(self._writer, *key)]
        for pod in waiting:
            self._pod_queue.add(pod)

    async def _reconcile_pod(self, key: Key) -> None:
        pod = self._pods.get(key)
        if pod is None or pod.finished or pod.terminating:
            self._stuck.pop(key, None)
            self._dependencies.replace(key, ())
            self._seat(key, None)
            return
        inquiry = Inquiry(self._store, pod)
        try:
            decision = await inquiry.decide(self._writer)
        except ApiError as error:
            if self._has_waited(key, "unreadable"):
                report.warn(
                    self._events, pod, [Problem(report.CANNOT_GROUP, f"the pod cannot be grouped yet: {error}")]
                )
            raise
        if self._pods.get(key) is not pod:
            return  # it changed during a live read, and is queued again
        self._dependencies.replace(key, inquiry.reads)
        self._seat(key, decision)
        if decision.blueprint is None:
            await self._leave_ungrouped(key, decision)
            return
        self._stuck.pop(key, None)
        circle = self._roster.circles[decision.blueprint.namespace, decision.blueprint.name]
        if circle.settled or (circle.winner is None and self._is_in_place(decision, decision.blueprint)):
            await self._finish(key, decision, decision.blueprint, circle, inquiry)
        else:
            circle.waiting.append(key)

    def _is_in_place(self, decision: Decision, blueprint: Blueprint) -> bool:
        """Whether the pod needs nothing of its group's first settling, as is usual after admission or a restart."""
        stored = self._groups.get((blueprint.namespace, blueprint.name))
        if stored is None or stored.text("spec.queue") != blueprint.terms.queue:
            return False
        return not self._needs_patch(decision, blueprint)

    def _needs_patch(self, decision: Decision, blueprint: Blueprint) -> bool:
        membership = self._writer.membership(blueprint.name, decision.leaf)
        return membership.missing_from(decision.pod) or _is_gated(decision.pod)

    def _seat(self, key: Key, decision: Decision | None) -> None:
        for group in self._roster.seat(key, decision):
            circle = self._roster.circles.get(group)
            if circle and circle.baseline is not None and decision is None:
                circle.settled_at = -1  # the hold on a group of KAI's ends with its last running member
            if self._roster.is_complete(group) and not (circle and circle.settled):
                self._group_queue.add(group)

    async def _finish(
        self, key: Key, decision: Decision, blueprint: Blueprint, circle: Circle, inquiry: Inquiry
    ) -> None:
        """Mark the pod, now that its group is there, and then look at what could still keep it waiting."""
        writer, pod, reads = self._writer, decision.pod, inquiry.reads
        stored = self._groups.get((blueprint.namespace, blueprint.name))
        if circle.winner and circle.winner.blueprint.gang != blueprint.gang:
            decision.leaf = (await inquiry.decide(writer, as_in=circle.winner.group)).leaf
        decision.leaf = writer.valid_leaf(decision.leaf, stored)
        if self._needs_patch(decision, blueprint):
            await self._patch(key, pod, writer.marks(blueprint, pod, decision.leaf))
            report.log_decision(decision, writer, "reconcile")
        conflicts, uses = queue_checks(decision, writer, stored.text("spec.queue") if stored else None)
        problems = [*decision.problems, *conflicts, *writer.loss_problems(blueprint)]
        for use in uses:
            problems += filter(None, [await inquiry.check_queue(use)])
            reads |= inquiry.reads
        self._dependencies.replace(key, reads)
        report.warn(self._events, decision.workload, problems)

    async def _leave_ungrouped(self, key: Key, decision: Decision) -> None:
        if decision.outcome is Outcome.SKIPPED:
            self._stuck.pop(key, None)
            if _is_gated(decision.pod):
                await self._patch(key, decision.pod, Marks({}, {}))
            return
        if self._stuck.get(key, ("",))[0] != decision.reason:
            report.log_decision(decision, self._writer, "reconcile")
        if not self._has_waited(key, decision.reason) and decision.outcome is Outcome.WAITING:
            self._pod_queue.add_after(key, PATIENCE_SECONDS)
        elif not decision.ending:
            problem = Problem(report.CANNOT_GROUP, decision.reason)
            report.warn(self._events, decision.workload, [problem, *decision.problems])
            report.warn(self._events, decision.pod, [problem])
        if decision.error and isinstance(decision.error.__cause__, JqOverrun):
            self._pod_queue.add_after(key, BAN_SECONDS)

    def _has_waited(self, key: Key, reason: str) -> bool:
        now = time.monotonic()
        if self._stuck.get(key, ("",))[0] != reason:
            self._stuck[key] = reason, now
        return now - self._stuck[key][1] > PATIENCE_SECONDS * 0.9

    async def _patch(self, key: Key, pod: Object, wanted: Marks) -> None:
        if self._pods.get(key) is not pod:
            raise Conflict(409, "the pod has changed")
        # The version makes sure that a pod is not moved just as it is being bound.
        patch: Json = {"metadata": {"resourceVersion": self._pods.version(key), **wanted._asdict()}}
        if _is_gated(pod):
            patch["spec"] = {"schedulingGates": [{"$patch": "delete", "name": marks.GATE}]}
        try:
            self._pods.absorb(await self._client.patch(PODS, key, patch, style=STRATEGIC_PATCH))
        except (Conflict, NotFound) as race:
            await self._pods.refresh(key)
            raise Conflict(409, str(race)) from race
        except ApiError as error:
            if not error.transient:
                report.warn(self._events, pod, [Problem(report.CANNOT_GROUP, f"the pod cannot be marked: {error}")])
            raise


def _is_gated(pod: Object) -> bool:
    return {"name": marks.GATE} in (pod.data["spec"].get("schedulingGates") or ())
