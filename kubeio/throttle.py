"""Limits how much background work reaches the API server at once."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

DEFAULT_IN_FLIGHT = 48


class Throttle:
    """Limits the requests in flight and, optionally, their rate. It can also pause them all."""

    def __init__(self, in_flight: int = DEFAULT_IN_FLIGHT, qps: float | None = None, burst: int | None = None) -> None:
        self._slots = asyncio.Semaphore(in_flight)
        self._qps = qps
        self._burst = float(burst or max(qps or 1, 1))
        self._tokens = self._burst
        self._refilled = time.monotonic()
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        """Lets no request start for that long, as after a 429."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    @contextlib.asynccontextmanager
    async def slot(self, hung_after: float) -> AsyncIterator[None]:
        """Waits for a free slot, and holds it until the block ends or `hung_after` seconds have passed."""
        await self._acquire()
        is_held = True

        def release() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._slots.release()

        timer = asyncio.get_running_loop().call_later(hung_after, release)
        try:
            yield
        finally:
            timer.cancel()
            release()

    async def _acquire(self) -> None:
        if self._qps:
            now = time.monotonic()
            self._tokens = min(self._burst, self._tokens + (now - self._refilled) * self._qps) - 1
            self._refilled = now
            if self._tokens < 0:
                await asyncio.sleep(-self._tokens / self._qps)
        await self._slots.acquire()
        try:
            # A pause may have begun while this request waited for its slot, so this check comes last.
            while (left := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(left)
        except asyncio.CancelledError:
            self._slots.release()
            raise
