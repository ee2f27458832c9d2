"""Locks that a bind waits for only briefly.

The holder of a lock may be in a request that hangs. If all the pods of a gang then waited for it, they would take every
worker, and nothing else would be bound.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Hashable
from typing import Generic, TypeVar

from binder.steps.base import Waiting
from kubeio.tasks import KeyedLock

K = TypeVar("K", bound=Hashable)

PATIENCE_SECONDS = 1.0


class Locks(Generic[K]):
    def __init__(self) -> None:
        self._locks: KeyedLock[K] = KeyedLock()
        self._held_since: dict[K, float] = {}

    @contextlib.asynccontextmanager
    async def hold(self, key: K) -> AsyncIterator[None]:
        """Waits for as long as it takes, so it is not for a bind's worker."""
        async with self._locks.hold(key):
            self._held_since[key] = time.monotonic()
            try:
                yield
            finally:
                del self._held_since[key]

    @contextlib.asynccontextmanager
    async def hold_or_wait(self, key: K, what: str) -> AsyncIterator[None]:
        """Raises Waiting if the holder is slow. Its time counts, not ours, so later binds do not wait at all."""
        now = time.monotonic()
        async with contextlib.AsyncExitStack() as held:
            try:
                async with asyncio.timeout(self._held_since.get(key, now) + PATIENCE_SECONDS - now):
                    await held.enter_async_context(self.hold(key))
            except TimeoutError:
                raise Waiting(PATIENCE_SECONDS, f"another request for {what} has not been answered yet") from None
            yield
