"""Answers BindRequests. Work is keyed by the pod's name, so a request and its successor never run at once."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Sequence

import structlog

from binder import keys, metrics
from binder.binding import Binding, malformed_groups
from binder.model import SUCCEEDED, Pod, Request, device_of
from binder.outcome import Outcomes, report_malformed
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Phase, Step, TryLater, Withdrawn
from binder.steps.locks import Locks
from kubeio.errors import ApiError, Conflict
from kubeio.events import Recorder
from kubeio.resources import Key
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

TRIES = 4
"""How many passes of one attempt may end in a transient API error before the attempt fails."""
REPORTERS = 4

log = structlog.get_logger()


class Controller:
    """Keeps an `Attempt` for each open request, and moves it on until its outcome is written."""

    def __init__(self, cluster: ClusterState, events: Recorder, steps: Sequence[Step]) -> None:
        self._cluster = cluster
        self._events = events
        self._outcomes = Outcomes(cluster, events)
        self._binding = Binding(cluster, self._outcomes, steps)
        self._attempts: dict[Key, dict[str, Attempt]] = {}  # by pod, then by the request's uid
        self._may_hold_claims: set[Key] = set()
        """Unbound pods that had resource claims at start-up. A crash may have left those reserved for them."""
        delays = cluster.settings.base_delay, cluster.settings.max_delay
        self._binds: WorkQueue[Key] = WorkQueue(
            "binds", self._reconcile, cluster.settings.workers, *delays, flow_of=lambda key: (key[0], "")
        )
        self._last_bound = 0.0
        self._one_report: Locks[None] = Locks(cluster.timings.lock_patience)
        self._reports: WorkQueue[Attempt] = WorkQueue(
            "reports", self._report, REPORTERS, *delays, flow_of=lambda attempt: (attempt.request.namespace, "")
        )

    @property
    def at_rest(self) -> bool:
        return self._binds.at_rest and self._reports.at_rest and not self._attempts

    async def run(self) -> None:
        cluster = self._cluster
        cluster.requests.on_change(self._on_request)
        cluster.pods.on_change(self._on_pod)
        for request in cluster.requests.values():
            self._binds.add(request.pod_key)
        for key, pod in cluster.pods.items():
            if not pod.node and (pod.resource_claims or pod.extended_claim):
                self._may_hold_claims.add(key)
            if not pod.node and (pod.gpu_group_labels or key in self._may_hold_claims):
                self._binds.add(key)
        await together(self._binds.run(), self._reports.run())

    def wake(self, pod: Key) -> None:
        """Starts the next pass for this pod now, if an attempt for it is under way."""
        if pod in self._attempts:
            self._binds.add(pod)

    def _on_request(self, _: Key, old: Request | None, new: Request | None) -> None:
        request = new or old
        assert request
        if not (old and new and new.is_open):
            self._binds.let_go(request.pod_key)  # a back-off is for one request, and must not delay the next
        is_finished = old and new and new.phase == SUCCEEDED and request.pod_key not in self._attempts
        if not is_finished:
            self._binds.add(request.pod_key)

    def _on_pod(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and self._cluster.is_reservation(pod):
            for group in pod.groups:
                for request in self._cluster.open_requests(group):
                    self._binds.add(request.pod_key)
        elif key in self._attempts:
            if new is None or new.terminating or new.node:
                self._binds.add(key)
        elif new and not new.node and new.gpu_group_labels:
            self._binds.add(key)

    async def _reconcile(self, key: Key) -> None:
        try:
            await self._reconcile_pod(key)
        except TryLater as delay:  # a clean-up is not finished, and the pod's next request must not overtake it
            self._binds.add_after(key, delay.seconds)

    async def _reconcile_pod(self, key: Key) -> None:
        """Abandons the attempts whose requests were withdrawn, and then moves on those of the open requests."""
        requests = self._cluster.requests_for(key)
        open_requests = {request.uid: request for request in requests if request.is_open}
        for attempt in list(self._attempts.get(key, {}).values()):
            current = open_requests.get(attempt.request.uid)
            is_withdrawn = current is None or current.failed_attempts != attempt.request.failed_attempts
            if is_withdrawn and attempt.phase is not Phase.BOUND:
                await self._abandon(attempt)
        for request in open_requests.values():
            await self._advance(self._attempts.get(key, {}).get(request.uid) or self._begin(request))
        if not open_requests and key not in self._attempts and (pod := self._cluster.pods.get(key)):
            await self._finish_interrupted_work(pod, requests)

    async def _advance(self, attempt: Attempt) -> None:
        """Takes the attempt through as many phases as it can go now."""
        try:
            if attempt.phase in (Phase.PREPARING, Phase.WRITING, Phase.REPAIRING):
                await self._bind(attempt)
            if attempt.phase is Phase.ROLLING_BACK and not await self._binding.roll_back(attempt):
                self._succeed(attempt)  # a Binding took effect before the fence could
            if attempt.phase in (Phase.ROLLING_BACK, Phase.REPAIR_FAILED):
                await self._report_failure(attempt)
        except TryLater as delay:
            if delay.cause not in ("", attempt.logged_delay):
                log.info("bind.waiting", **_fields(attempt), step=attempt.step, cause=delay.cause)
            attempt.logged_delay = delay.cause
            self._binds.add_after(attempt.request.pod_key, delay.seconds)
        except Withdrawn:
            self._binds.add(attempt.request.pod_key)

    async def _bind(self, attempt: Attempt) -> None:
        """Runs the steps, and notes success or failure in the attempt. An error that may pass is raised for a retry."""
        try:
            await self._binding.bind(attempt)
        except BindFailed as failure:
            attempt.fail(failure)
        except ApiError as error:
            attempt.errors += 1
            if (error.transient or isinstance(error, Conflict)) and attempt.errors < TRIES:
                raise
            attempt.fail(BindFailed(f"the API server refused the step {attempt.step}: {error}"))
        except (TryLater, Withdrawn):
            raise
        except Exception as error:  # the scheduler holds capacity for a request until it is answered
            log.exception("bind.crashed", **_fields(attempt))
            attempt.fail(BindFailed(f"the binder failed in the step {attempt.step} with {error!r}; see its log"))
        else:
            self._succeed(attempt)

    def _begin(self, request: Request) -> Attempt:
        if malformed := malformed_groups(request):
            report_malformed(self._events, request.subject, f"its list of groups holds {malformed[0]!r}")
        attempt = self._attempts.setdefault(request.pod_key, {})[request.uid] = Attempt(request)
        return attempt

    def _succeed(self, attempt: Attempt) -> None:
        attempt.phase = Phase.BOUND
        attempt.bound_at = self._last_bound = time.monotonic()
        metrics.BINDS.labels("binding", "bound").inc()
        devices = [device_of(reservation) for reservation in attempt.reservations.values()]
        log.info("pod.bound", **_fields(attempt), **({"devices": devices} if devices else {}))
        self._reports.add(attempt)

    async def _report(self, attempt: Attempt) -> None:
        """Writes a success to the pod, to an event and to the request.

        No pod waits for these writes, and they are three of a bind's four. So they leave the API server to the binds:
        they wait for a burst to end, and run one at a time for as long as binds queue up.
        """
        timings = self._cluster.timings
        if len(self._attempts) > REPORTERS:  # with fewer, it is no burst
            due = attempt.bound_at + timings.report_delay
            while (seconds := min(self._last_bound + timings.report_lull, due) - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(seconds)
        async with contextlib.AsyncExitStack() as lock:
            if self._binds.is_behind:
                with contextlib.suppress(TryLater):  # a report that hangs must not hold up the others
                    await lock.enter_async_context(self._one_report.hold_or_try_later(None, "a report"))
            await self._outcomes.succeeded(attempt.request)
        self._end(attempt)

    async def _report_failure(self, attempt: Attempt) -> None:
        """Marks the request as failed, and backs off if its `backoffLimit` allows another attempt."""
        request = attempt.request
        assert attempt.failure
        # The scheduler may give the share to another pod as soon as it sees the failure, so it is freed first.
        self._binding.release(attempt)
        await self._outcomes.failed(request, attempt.failure)
        metrics.BINDS.labels(attempt.step, "failed").inc()
        log.warning("bind.failed", **_fields(attempt), step=attempt.step, reason=str(attempt.failure))
        self._end(attempt)
        if (current := self._cluster.requests.get(request.key)) and current.uid == request.uid and current.is_open:
            self._binds.hold_back(request.pod_key, failures=request.failed_attempts + 1)

    async def _abandon(self, attempt: Attempt) -> None:
        """Ends an attempt whose request was withdrawn, undoing what it may have written."""
        request = attempt.request
        pod = self._cluster.pods.get(request.pod_key) or await self._cluster.live_pod(request.pod_key)
        if pod and pod.uid == request.pod_uid and not pod.node and attempt.phase is not Phase.PREPARING:
            await self._binding.clean_up(pod, request)
        metrics.BINDS.labels(attempt.step, "withdrawn").inc()
        log.info("bind.withdrawn", **_fields(attempt), step=attempt.step)
        self._end(attempt)

    def _end(self, attempt: Attempt) -> None:
        self._binding.release(attempt)
        key = attempt.request.pod_key
        self._attempts.get(key, {}).pop(attempt.request.uid, None)
        if not self._attempts.get(key):
            self._attempts.pop(key, None)

    async def _finish_interrupted_work(self, pod: Pod, requests: list[Request]) -> None:
        """Finishes what a crash, or another binder, left half done for a pod that has no open request."""
        if pod.node:
            for request in requests:
                is_its_own = (request.phase, request.pod_uid, request.node) == (SUCCEEDED, pod.uid, pod.node)
                if (
                    is_its_own
                    and pod.is_active
                    and (pod.bound_status != "True" or keys.RECEIVED_TYPE not in pod.annotations)
                ):
                    await self._outcomes.succeeded(request)
        elif self._cluster.has_stray_labels(pod) or pod.key in self._may_hold_claims:
            await self._binding.clean_up(pod, None)
        self._may_hold_claims.discard(pod.key)


def _fields(attempt: Attempt) -> dict[str, object]:
    request = attempt.request
    fields: dict[str, object] = {
        "namespace": request.namespace,
        "pod": request.pod_name,
        "node": request.node,
        "type": request.type,
    }
    return fields | ({"gpu_groups": request.groups, "portion": request.portion} if request.is_fraction else {})
