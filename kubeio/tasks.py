"""Small asyncio tools that the daemons share."""

from __future__ import annotations

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterable
from typing import Any, Generic, TypeVar, cast

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

ITEMS_PER_TURN = 200


def backoff(failures: int, base: float, longest: float) -> float:
    """The delay after the given number of failures in a row: doubling, capped, with jitter."""
    return min(base * 2.0 ** min(failures - 1, 30), longest) * random.uniform(0.8, 1)


@contextlib.asynccontextmanager
async def running(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[asyncio.TaskGroup]:
    """Runs `jobs` during the block, and cancels them when it ends. The first failure ends all, and is raised alone."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            yield group
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__


async def together(*jobs: Coroutine[Any, Any, object]) -> None:
    """Runs `jobs` until it is cancelled, or until one fails."""
    async with running(*jobs):
        await asyncio.Event().wait()


async def gathered(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs `jobs` side by side. If one fails, the others still end before that is raised."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return cast(list[T], results)


async def wait_briefly(event: asyncio.Event, seconds: float) -> None:
    """Waits until the event is set or `seconds` have passed, whichever is first."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Yields a snapshot of the items, and lets other tasks run after every few.

    A loop over every pod of a large cluster takes seconds, and would stall admission and the Lease, which share the
    event loop.
    """
    for number, item in enumerate(list(items), 1):
        yield item
        if number % ITEMS_PER_TURN == 0:
            await asyncio.sleep(0)


class SingleFlight(Generic[K, T]):
    """Lets callers that ask for the same key at the same time share one call. Cancelling a caller does not stop it."""

    def __init__(self) -> None:
        self._flights: dict[K, tuple[asyncio.Task[T], float]] = {}

    async def share(self, key: K, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return await asyncio.shield(self.start(key, call)[0])

    def start(self, key: K, call: Callable[[], Coroutine[Any, Any, T]]) -> tuple[asyncio.Task[T], float]:
        """Starts the call unless one is under way. Returns its task, and when it began on the monotonic clock."""
        if key not in self._flights:
            self._flights[key] = asyncio.create_task(call()), time.monotonic()
            self._flights[key][0].add_done_callback(lambda done: self._landed(key, done))
        return self._flights[key]

    def _landed(self, key: K, flight: asyncio.Task[T]) -> None:
        del self._flights[key]
        if not flight.cancelled():
            flight.exception()  # if every caller was cancelled, asyncio would log this as never retrieved

    def cancel(self) -> None:
        for flight, _ in self._flights.values():
            flight.cancel()


class KeyedLock(Generic[K]):
    """A lock for each key, which takes no memory while nobody wants it."""

    def __init__(self) -> None:
        self._locks: dict[K, tuple[asyncio.Lock, int]] = {}

    @contextlib.asynccontextmanager
    async def hold(self, key: K) -> AsyncIterator[None]:
        lock, users = self._locks.get(key) or (asyncio.Lock(), 0)
        self._locks[key] = lock, users + 1
        try:
            async with lock:
                yield
        finally:
            if (users := self._locks.pop(key)[1]) > 1:
                self._locks[key] = lock, users - 1
