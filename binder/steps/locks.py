"""Locks that a bind waits for only briefly.

The holder of a lock may be in an API call that hangs. If all the pods of a gang then waited for it, they would take
every worker, and nothing else would be bound.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Hashable
from typing import Generic, TypeVar

from binder.steps.base import TryLater
from kubeio.tasks import KeyedLock

K = TypeVar("K", bound=Hashable)


class Locks(Generic[K]):
    """A lock for each key. `patience` is the seconds after which a lock's holder counts as stuck."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._locks: KeyedLock[K] = KeyedLock()
        self._held_since: dict[K, float] = {}

    @contextlib.asynccontextmanager
    async def hold(self, key: K) -> AsyncIterator[None]:
        """Holds the lock, waiting for as long as it takes. A bind must not use this, as it would block its worker."""
        async with self._locks.hold(key):
            self._held_since[key] = time.monotonic()
            try:
                yield
            finally:
                del self._held_since[key]

    @contextlib.asynccontextmanager
    async def hold_or_try_later(self, key: K, what: str) -> AsyncIterator[None]:
        """Holds the lock, or raises TryLater if its holder is stuck. `what` names the locked object for the log.

        The time counts from when the holder got the lock, so binds that come later do not wait at all.
        """
        now = time.monotonic()
        async with contextlib.AsyncExitStack() as held:
            try:
                async with asyncio.timeout(self._held_since.get(key, now) + self._patience - now):
                    await held.enter_async_context(self.hold(key))
            except TimeoutError:
                raise TryLater(self._patience, f"an API call for {what} has not been answered yet") from None
            yield
