"""Answers BindRequests. Work is keyed by the pod's name, so a request and its successor never run at once."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence

import structlog

from binder import keys, metrics
from binder.binding import Binding, malformed_groups
from binder.evictions import Evictions
from binder.model import SUCCEEDED, Pod, Request, device_of
from binder.outcome import Outcomes, report_malformed
from binder.reservations import Reservations
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Step, Waiting, Withdrawn
from binder.steps.locks import Locks
from kubeio.errors import ApiError, Conflict
from kubeio.events import Recorder
from kubeio.resources import Key
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

TRIES = 4
"""How many passes of one attempt may end in a passing API error before the attempt has failed."""
REPORTERS = 4

log = structlog.get_logger()


class Controller:
    def __init__(
        self,
        cluster: ClusterState,
        reservations: Reservations,
        evictions: Evictions,
        events: Recorder,
        plugins: Sequence[Step],
    ) -> None:
        self._cluster = cluster
        self._events = events
        self._outcomes = Outcomes(cluster, events)
        self._binding = Binding(cluster, reservations, evictions, self._outcomes, plugins)
        self._attempts: dict[Key, dict[str, Attempt]] = {}  # by pod, then by the request's uid
        self._retry_at: dict[str, float] = {}
        self._unswept: set[Key] = set()
        delays = cluster.settings.base_delay, cluster.settings.max_delay
        self._binds: WorkQueue[Key] = WorkQueue(
            "binds", self._reconcile, cluster.settings.workers, *delays, flow_of=lambda key: (key[0], "")
        )
        self._report_in_burst: Locks[None] = Locks()
        self._reports: WorkQueue[Attempt] = WorkQueue(
            "reports", self._report, REPORTERS, *delays, flow_of=lambda attempt: (attempt.request.namespace, "")
        )

    @property
    def at_rest(self) -> bool:
        return self._binds.at_rest and self._reports.at_rest and not self._attempts and not self._retry_at

    async def run(self) -> None:
        cluster = self._cluster
        cluster.wake = self._wake
        cluster.requests.on_change(self._on_request)
        cluster.pods.on_change(self._on_pod)
        for request in cluster.requests.values():
            self._binds.add(request.pod_key)
        for key, pod in cluster.pods.items():
            if not pod.node and (pod.resource_claims or pod.extended_claim):
                self._unswept.add(key)  # a crash may have left claims reserved, and the pod does not show that
            if not pod.node and (pod.labels or key in self._unswept):
                self._binds.add(key)
        await together(self._binds.run(), self._reports.run())

    def _wake(self, key: Key) -> None:
        if key in self._attempts:
            self._binds.add(key)

    def _on_request(self, _: Key, old: Request | None, new: Request | None) -> None:
        if old and not (new and new.is_open):
            self._retry_at.pop(old.uid, None)
        if (request := new or old) and not (
            old and new and new.phase == SUCCEEDED and request.pod_key not in self._attempts
        ):
            self._binds.add(request.pod_key)

    def _on_pod(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and self._cluster.is_reservation(pod):
            for group in pod.groups:
                for request in self._cluster.open_requests(group):
                    self._binds.add(request.pod_key)
        elif key in self._attempts:
            if new is None or new.terminating or new.node:
                self._binds.add(key)
        elif new and not new.node and new.labels:
            self._binds.add(key)

    async def _reconcile(self, key: Key) -> None:
        try:
            await self._settle(key)
        except Waiting as waiting:  # a clean-up can wait too, and the pod's next request must not overtake it
            self._binds.add_after(key, waiting.seconds)

    async def _settle(self, key: Key) -> None:
        requests = self._cluster.requests_for(key)
        open_requests = {request.uid: request for request in requests if request.is_open}
        for attempt in list(self._attempts.get(key, {}).values()):
            current = open_requests.get(attempt.request.uid)
            if not attempt.bound and (current is None or current.failed_attempts != attempt.request.failed_attempts):
                await self._abandon(attempt)
        for request in open_requests.values():
            await self._advance(request)
        if not open_requests and key not in self._attempts and (pod := self._cluster.pods.get(key)):
            await self._finish_interrupted_work(pod, requests)

    async def _advance(self, request: Request) -> None:
        if (wait := self._retry_at.get(request.uid, 0) - time.monotonic()) > 0:
            self._binds.add_after(request.pod_key, wait)
            return
        attempt = self._attempts.get(request.pod_key, {}).get(request.uid) or self._begin(request)
        if attempt.bound:
            return
        try:
            if attempt.failure is None:
                attempt.failure = await self._try(attempt)
            if attempt.failure and await self._binding.roll_back(attempt, attempt.failure):
                await self._fail(attempt, attempt.failure)
            else:
                self._succeed(attempt)
        except Waiting as waiting:
            if waiting.cause not in ("", attempt.waiting_for):
                log.info("bind.waiting", **_fields(attempt), step=attempt.step, cause=waiting.cause)
            attempt.waiting_for = waiting.cause
            self._binds.add_after(request.pod_key, waiting.seconds)
        except Withdrawn:
            self._binds.add(request.pod_key)

    async def _try(self, attempt: Attempt) -> BindFailed | None:
        try:
            await self._binding.bind(attempt)
        except BindFailed as failure:
            return failure
        except ApiError as error:
            attempt.errors += 1
            if (error.transient or isinstance(error, Conflict)) and attempt.errors < TRIES:
                raise
            return BindFailed(f"the API server refused the step {attempt.step}: {error}")
        except (Waiting, Withdrawn):
            raise
        except Exception as error:  # an unanswered request would hold its capacity for ever
            log.exception("bind.crashed", **_fields(attempt))
            return BindFailed(f"the binder failed in the step {attempt.step} with {error!r}; see its log")
        return None

    def _begin(self, request: Request) -> Attempt:
        if malformed := malformed_groups(request):
            report_malformed(self._events, request.subject, f"its list of groups holds {malformed[0]!r}")
        attempt = self._attempts.setdefault(request.pod_key, {})[request.uid] = Attempt(request)
        return attempt

    def _succeed(self, attempt: Attempt) -> None:
        attempt.bound = True
        metrics.BINDS.labels("binding", "bound").inc()
        devices = [device_of(reservation) for reservation in attempt.reservations.values()]
        log.info("pod.bound", **_fields(attempt), **({"devices": devices} if devices else {}))
        self._reports.add(attempt)

    async def _report(self, attempt: Attempt) -> None:
        # A report is three writes that no pod waits for. While binds queue up, the API server's time goes to those.
        async with contextlib.AsyncExitStack() as turn:
            if self._binds.has_backlog:
                with contextlib.suppress(Waiting):  # a report that hangs must not hold up the others
                    await turn.enter_async_context(self._report_in_burst.hold_or_wait(None, "a report"))
            await self._outcomes.succeeded(attempt.request)
        self._end(attempt)

    async def _fail(self, attempt: Attempt, failure: BindFailed) -> None:
        request = attempt.request
        self._binding.release(attempt)
        await self._outcomes.failed(request, failure)
        metrics.BINDS.labels(attempt.step, "failed").inc()
        log.warning("bind.failed", **_fields(attempt), step=attempt.step, reason=str(failure))
        self._end(attempt)
        if (current := self._cluster.requests.get(request.key)) and current.uid == request.uid and current.is_open:
            settings = self._cluster.settings
            delay = min(settings.base_delay * 2 ** min(request.failed_attempts, 30), settings.max_delay)
            self._retry_at[request.uid] = time.monotonic() + delay

    async def _abandon(self, attempt: Attempt) -> None:
        request = attempt.request
        pod = self._cluster.pods.get(request.pod_key) or await self._cluster.live_pod(request.pod_key)
        if pod and pod.uid == request.pod_uid and not pod.node and attempt.needs_undo:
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
        """For a pod with no open request: finish what a crash, or another binder, left half done."""
        if pod.node:
            for request in requests:
                is_its_own = (request.phase, request.pod_uid, request.node) == (SUCCEEDED, pod.uid, pod.node)
                if (
                    is_its_own
                    and pod.is_active
                    and (pod.bound_status != "True" or keys.RECEIVED_TYPE not in pod.annotations)
                ):
                    await self._outcomes.succeeded(request)
        elif self._cluster.has_stray_labels(pod) or pod.key in self._unswept:
            await self._binding.clean_up(pod, None)
        self._unswept.discard(pod.key)


def _fields(attempt: Attempt) -> dict[str, object]:
    request = attempt.request
    fields: dict[str, object] = {
        "namespace": request.namespace,
        "pod": request.pod_name,
        "node": request.node,
        "type": request.type,
    }
    return fields | ({"gpu_groups": request.groups, "portion": request.portion} if request.is_fraction else {})
