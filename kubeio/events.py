"""Writes Events in the background. They are best effort: no work ever fails or waits over one."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import structlog
from cachetools import TTLCache

from kubeio import metrics
from kubeio.client import Client
from kubeio.clock import timestamp
from kubeio.errors import AlreadyExists, ApiError
from kubeio.fair_queue import FairQueue
from kubeio.names import fit_subdomain
from kubeio.resources import EVENTS, Json
from kubeio.tasks import backoff, together

MAX_QUEUED = 50_000
MAX_MESSAGE_BYTES = 1024
MAX_WARNINGS_PER_OBJECT = 25  # within `Timings.event_fold`
TRIES = 4

log = structlog.get_logger()


class Subject(NamedTuple):
    """What an Event is about."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class _Event(NamedTuple):
    subject: Subject
    type: str
    reason: str
    message: str
    at: str
    annotations: Mapping[str, str] | None


def _event(
    subject: Subject, kind: str, reason: str, message: str, annotations: Mapping[str, str] | None = None
) -> _Event:
    cut = message.encode(errors="replace")[:MAX_MESSAGE_BYTES].decode(errors="ignore")
    return _Event(subject, kind, reason, cut, timestamp(), annotations)


class Recorder:
    """Queues Events, and writes them while `run` runs.

    Warnings go first, with namespaces taking turns, and a repeated warning is sent only once. When the queue is full,
    it drops Normal events first, and then the warnings of the namespace that has the most.
    """

    def __init__(self, client: Client, component: str, *, writers: int = 2, max_queued: int = MAX_QUEUED) -> None:
        self._client = client.best_effort()
        self._component = component
        self._writers = writers
        self._max_queued = max_queued
        self._warnings: FairQueue[_Event] = FairQueue()
        self._normal: deque[_Event] = deque()
        self._work = asyncio.Event()
        self._writing = 0
        self._sent: TTLCache[str, set[int]] = TTLCache(10_000, client.timings.event_fold)  # by the subject's uid

    @property
    def busy(self) -> bool:
        return bool(self._warnings or self._normal or self._writing)

    def normal(self, subject: Subject, reason: str, message: str) -> None:
        self._normal.append(_event(subject, "Normal", reason, message))
        self._note_new_event()

    def warning(
        self, subject: Subject, reason: str, message: str, annotations: Mapping[str, str] | None = None
    ) -> bool:
        """Queues a Warning. Returns False instead if the subject has had this one lately, or too many others."""
        sent, fingerprint = self._sent.setdefault(subject.uid, set()), hash((reason, message))
        if fingerprint in sent or len(sent) >= MAX_WARNINGS_PER_OBJECT:
            return False
        sent.add(fingerprint)
        self._warnings.put(_event(subject, "Warning", reason, message, annotations), (subject.namespace, ""))
        self._note_new_event()
        return True

    async def warn_now(self, subject: Subject, reason: str, message: str) -> None:
        """Writes a Warning before it returns. This is for a subject that is about to be deleted."""
        await self._write(_event(subject, "Warning", reason, message))

    async def run(self) -> None:
        await together(*(self._drain() for _ in range(self._writers)))

    async def flush(self, seconds: float) -> None:
        """Waits up to `seconds` for `run` to write what is queued."""
        deadline = time.monotonic() + seconds
        while self.busy and time.monotonic() < deadline:  # noqa: ASYNC110 - only at shutdown
            await asyncio.sleep(0.02)

    def _note_new_event(self) -> None:
        if len(self._warnings) + len(self._normal) > self._max_queued:
            self._drop(
                self._normal.popleft() if self._normal else self._warnings.pop(self._warnings.longest()),
                "the queue of events is full",
            )
        self._work.set()

    async def _drain(self) -> None:
        while True:
            await self._work.wait()
            if self._warnings or self._normal:
                self._writing += 1
                await self._write(self._warnings.pop() if self._warnings else self._normal.popleft())
                self._writing -= 1
            else:
                self._work.clear()

    async def _write(self, event: _Event) -> None:
        body, timings = self._body(event), self._client.timings
        for attempt in range(1, TRIES + 1):
            try:
                await self._client.create(EVENTS, body)
            except AlreadyExists:
                pass  # an earlier try worked, and its reply was lost
            except ApiError as error:
                # Waiting for a namespace that is over its limit of events would hold up those of all the others.
                if error.transient and attempt < TRIES and (error.status != 429 or event.type == "Warning"):
                    await asyncio.sleep(backoff(attempt, timings.event_retry, timings.event_retry_max))
                    continue
                if "NamespaceTerminating" not in error.causes:
                    self._drop(event, str(error))
            return

    def _body(self, event: _Event) -> Json:
        about = event.subject
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": f"{fit_subdomain(about.name, 230)}.{secrets.token_hex(8)}",
                "namespace": about.namespace or "default",
                **({"annotations": event.annotations} if event.annotations else {}),
            },
            "involvedObject": dict(zip(("apiVersion", "kind", "namespace", "name", "uid"), about, strict=True)),
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": event.at,
            "lastTimestamp": event.at,
            "count": 1,
        }

    def _drop(self, event: _Event, cause: str) -> None:
        metrics.EVENTS_DROPPED.labels(event.type).inc()
        log.warning("event.dropped", reason=event.reason, object=event.subject.name, cause=cause)
