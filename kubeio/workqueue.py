"""A keyed work queue: equal keys merge, a key never runs twice at once, and a failure is retried with back-off."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import structlog

from kubeio import metrics
from kubeio.errors import AlreadyExists, ApiError, Conflict
from kubeio.tasks import backoff, together

K = TypeVar("K", bound=Hashable)

log = structlog.get_logger()


class WorkQueue(Generic[K]):
    def __init__(
        self,
        name: str,
        handle: Callable[[K], Awaitable[None]],
        workers: int,
        base_delay: float = 0.25,
        max_delay: float = 60.0,
    ) -> None:
        self._name = name
        self._handle = handle
        self._workers = workers
        self._delays = base_delay, max_delay
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._active: set[K] = set()
        self._timers: dict[K, tuple[float, asyncio.TimerHandle]] = {}
        self._failures: dict[K, int] = {}
        metrics.QUEUE_DEPTH.labels(name).set_function(self._ready.qsize)

    @property
    def busy(self) -> bool:
        """Whether any key is running or waits for a worker."""
        return bool(self._wanted or self._active)

    @property
    def has_backlog(self) -> bool:
        """Whether any key waits for a worker."""
        return not self._ready.empty()

    @property
    def at_rest(self) -> bool:
        """Whether there is no work now, and no failure to retry."""
        return not (self.busy or self._failures)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._active:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Run `key` no later than that. Its next run, whatever brings it on, cancels the timer."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds
        if key not in self._timers or due < self._timers[key][0]:
            self._cancel_timer(key)
            self._timers[key] = due, loop.call_later(seconds, self.add, key)

    async def run(self) -> None:
        try:
            await together(*(self._work() for _ in range(self._workers)))
        finally:
            for key in list(self._timers):
                self._cancel_timer(key)

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._active.add(key)
            self._cancel_timer(key)
            try:
                await self._handle(key)
                self._failures.pop(key, None)
            except Exception as error:  # noqa: BLE001 - one bad object must not stop the others
                self._retry(key, error)
            self._active.remove(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            if not self._ready.empty():
                await asyncio.sleep(0)  # a handler served from caches never yields, and admission shares the loop

    def _retry(self, key: K, error: Exception) -> None:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        delay = backoff(failures, *self._delays)
        self.add_after(key, delay)
        fields = {"queue": self._name, "key": key, "failures": failures, "retry_in": round(delay, 2)}
        if not isinstance(error, ApiError):
            log.error("work.crashed", **fields, exc_info=error)
        elif failures > 3 or not isinstance(error, Conflict | AlreadyExists):
            log.warning("work.failed", **fields, cause=str(error))

    def _cancel_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer[1].cancel()
