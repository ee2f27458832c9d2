"""A keyed work queue: equal keys merge, a key never runs twice at once, and a failure is retried with back-off."""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar

import structlog

from kubeio import metrics
from kubeio.errors import AlreadyExists, ApiError, Conflict
from kubeio.fair_queue import FairQueue, Flow
from kubeio.tasks import backoff, together

K = TypeVar("K", bound=Hashable)

log = structlog.get_logger()


class Postponed(Exception):
    """Raised by a handler to give up its worker. The key runs again when `until` is done. This is not a failure."""

    def __init__(self, until: asyncio.Future[Any]) -> None:
        self.until = until


class WorkQueue(Generic[K]):
    """Calls `handle` for each key that is added, on a pool of workers.

    With `flow_of`, namespaces and their workloads take turns. Without it, keys run in the order in which they were
    added.
    """

    def __init__(
        self,
        name: str,
        handle: Callable[[K], Awaitable[None]],
        workers: int,
        base_delay: float = 0.25,
        max_delay: float = 60.0,
        *,
        flow_of: Callable[[K], Flow] = lambda _: ("", ""),
    ) -> None:
        self._name = name
        self._handle = handle
        self._workers = workers
        self._delays = base_delay, max_delay
        self._flow_of = flow_of
        self._ready: FairQueue[K] = FairQueue()
        self._wanted: set[K] = set()
        self._active: set[K] = set()
        self._active_in: Counter[str] = Counter()  # by namespace
        self._idle: deque[asyncio.Future[None]] = deque()
        self._postponed: dict[asyncio.Future[Any], dict[K, None]] = {}
        self._timers: dict[K, tuple[float, asyncio.TimerHandle]] = {}
        self._failures: dict[K, int] = {}
        self._held_back: dict[K, asyncio.TimerHandle] = {}

    @property
    def busy(self) -> bool:
        """Whether any key is running, is postponed or waits for a worker."""
        return bool(self._wanted or self._active or self._postponed)

    @property
    def has_backlog(self) -> bool:
        """Whether any key waits for a worker."""
        return bool(self._ready)

    @property
    def at_rest(self) -> bool:
        """Whether there is no work now, and no failure to retry."""
        return not (self.busy or self._failures or self._held_back)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._active:
                self._ready.put(key, self._flow_of(key))
                self._wake_a_worker()

    def add_after(self, key: K, seconds: float) -> None:
        """Runs `key` after at most `seconds`. If it runs sooner for any other cause, the timer is cancelled."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds
        if key not in self._timers or due < self._timers[key][0]:
            self._cancel_timer(key)
            self._timers[key] = due, loop.call_later(seconds, self.add, key)

    def hold_back(self, key: K, failures: int) -> None:
        """Backs `key` off as after that many failures in a row. Until then it does not run, even if it is added.

        This is for a handler that records its failure in an object, and would otherwise be woken by its own write.
        """
        if timer := self._held_back.get(key):
            timer.cancel()
        self._held_back[key] = asyncio.get_running_loop().call_later(backoff(failures, *self._delays), self.let_go, key)

    def let_go(self, key: K) -> None:
        """Ends a `hold_back` now, and adds the key. It does nothing for a key that is not held back."""
        if timer := self._held_back.pop(key, None):
            timer.cancel()
            self.add(key)

    async def run(self) -> None:
        depth = metrics.QUEUE_DEPTH.labels(self._name)
        depth.set_function(self._ready.__len__)
        try:
            # One namespace can occupy every worker, as when its own webhook hangs. So the others get 25% spare workers.
            await together(*(self._work() for _ in range(self._workers + self._workers // 4)))
        finally:
            depth.set_function(int)
            self._idle.clear()
            for key in list(self._timers):
                self._cancel_timer(key)
            while self._held_back:
                self._held_back.popitem()[1].cancel()
            for until in self._postponed:
                until.remove_done_callback(self._resume)

    def _next_namespace(self) -> str | None:
        """Whose key to run next. The spare workers take only namespaces that have no key running."""
        return self._ready.next_namespace(self._active_in if len(self._active) >= self._workers else ())

    def _wake_a_worker(self) -> None:
        if self._idle and self._next_namespace() is not None and not (waiter := self._idle.pop()).done():
            waiter.set_result(None)

    async def _work(self) -> None:
        while True:
            while (namespace := self._next_namespace()) is None:
                self._idle.append(waiter := asyncio.get_running_loop().create_future())
                await waiter
            key = self._ready.pop(namespace)
            self._wanted.remove(key)
            self._active.add(key)
            self._active_in[namespace] += 1
            self._wake_a_worker()
            await self._run_once(key)
            self._active.remove(key)
            self._active_in[namespace] -= 1
            if not self._active_in[namespace]:
                self._active_in.pop(namespace)
            if key in self._wanted:
                self._ready.put(key, self._flow_of(key))
            del key  # a key can be a large object, and an idle worker must not keep it alive
            if self._ready:
                # A handler that needs only caches never yields, and would stall admission on the same loop.
                await asyncio.sleep(0)

    async def _run_once(self, key: K) -> None:
        self._cancel_timer(key)
        if key in self._held_back:
            return
        try:
            await self._handle(key)
            self._failures.pop(key, None)
        except Postponed as postponed:
            if postponed.until not in self._postponed:
                postponed.until.add_done_callback(self._resume)
            self._postponed.setdefault(postponed.until, {})[key] = None
        except Exception as error:  # noqa: BLE001 - one bad object must not stop the others
            self._retry(key, error)

    def _resume(self, until: asyncio.Future[Any]) -> None:
        for key in self._postponed.pop(until):
            self.add(key)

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
