"""How much background work may reach the API server at once."""

from __future__ import annotations

import asyncio
import time

DEFAULT_IN_FLIGHT = 48


class Throttle:
    """A bound on requests in flight, a pause that all share after a 429, and an optional rate."""

    def __init__(self, in_flight: int = DEFAULT_IN_FLIGHT, qps: float | None = None, burst: int | None = None) -> None:
        self._slots = asyncio.Semaphore(in_flight)
        self._qps = qps
        self._burst = float(burst or max(qps or 1, 1))
        self._tokens = self._burst
        self._refilled = time.monotonic()
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def __aenter__(self) -> None:
        now = time.monotonic()
        delay = self._paused_until - now
        if self._qps:
            self._tokens = min(self._burst, self._tokens + (now - self._refilled) * self._qps) - 1
            self._refilled = now
            delay = max(delay, -self._tokens / self._qps)
        if delay > 0:
            await asyncio.sleep(delay)
        await self._slots.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._slots.release()
