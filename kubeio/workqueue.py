"""A keyed work queue: equal keys merge, a key never runs twice at once, and a failure is retried with back-off."""

from __future__ import annotations

import asyncio
from collections import Counter, OrderedDict, deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar

import structlog

from kubeio import metrics
from kubeio.errors import AlreadyExists, ApiError, Conflict
from kubeio.fair_queue import FairQueue, Flow
from kubeio.tasks import backoff, together

K = TypeVar("K", bound=Hashable)

BACKLOG_PER_TURN = 8
"""How many keys leave the backlog in one turn of the event loop. Each reply and watch event waits for a turn."""
MAX_ROUTINE = 2000
"""How many of them may be under way. All of a backlog could otherwise be postponed, for one list that it needs."""

log = structlog.get_logger()


class Postponed(Exception):
    """Raised by a handler to give up its worker. The key runs again when `until` is done. This is not a failure."""

    def __init__(self, until: asyncio.Future[Any]) -> None:
        self.until = until


class WorkQueue(Generic[K]):
    """Calls `handle` for each key that is added, on a pool of workers.

    With `flow_of`, namespaces and their workloads take turns. Without it, keys run in the order in which they were
    added. Keys in the backlog run only while no other is ready.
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
        self._backlog: OrderedDict[K, None] = OrderedDict()
        self._routine: set[K] = set()  # the keys that have left the backlog, and have not ended or been added since
        self._feeding: asyncio.Handle | None = None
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
        return bool(self._wanted or self._active or self._postponed or self._backlog)

    @property
    def is_behind(self) -> bool:
        """Whether any key waits for a worker."""
        return bool(self._ready)

    @property
    def at_rest(self) -> bool:
        """Whether there is no work now, and no failure to retry."""
        return not (self.busy or self._failures or self._held_back)

    def add(self, key: K) -> None:
        self._backlog.pop(key, None)
        self._routine.discard(key)
        self._make_ready(key)

    def add_to_backlog(self, key: K) -> None:
        """Runs `key` once nothing else is ready. This is for a pass over objects that have most likely not changed."""
        if key not in self._wanted:
            self._backlog[key] = None
            self._feed_soon()

    def hurry(self, key: K) -> None:
        """Has a key from the backlog run as if it had been added. It does nothing for any other."""
        if key in self._backlog or key in self._routine:
            self.add(key)

    def is_routine(self, key: K) -> bool:
        """Whether a running key has come from the backlog."""
        return key in self._routine

    @property
    def has_routine_work(self) -> bool:
        return bool(self._backlog or self._routine)

    def _feed_soon(self) -> None:
        if self._backlog and not (self._feeding or self._ready) and len(self._routine) < MAX_ROUTINE:
            self._feeding = asyncio.get_running_loop().call_soon(self._feed)

    def _feed(self) -> None:
        self._feeding = None
        for _ in range(0 if self._ready else min(BACKLOG_PER_TURN, len(self._backlog))):
            self._routine.add(key := self._backlog.popitem(last=False)[0])
            self._make_ready(key)
        self._feed_soon()

    def _make_ready(self, key: K) -> None:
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
        depth.set_function(lambda: len(self._ready) + len(self._backlog))
        try:
            # One namespace can occupy every worker, as when its own webhook hangs. So the others get 25% spare workers.
            await together(*(self._work() for _ in range(self._workers + self._workers // 4)))
        finally:
            depth.set_function(int)
            self._idle.clear()
            self._backlog.clear()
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
            self._feed_soon()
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
        try:
            if key not in self._held_back:
                await self._handle(key)
                self._failures.pop(key, None)
        except Postponed as postponed:
            if postponed.until not in self._postponed:
                postponed.until.add_done_callback(self._resume)
            self._postponed.setdefault(postponed.until, {})[key] = None
            return
        except Exception as error:  # noqa: BLE001 - one bad object must not stop the others
            self._retry(key, error)
        if key not in self._wanted:
            self._routine.discard(key)
            self._feed_soon()

    def _resume(self, until: asyncio.Future[Any]) -> None:
        for key in self._postponed.pop(until):
            self._make_ready(key)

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
