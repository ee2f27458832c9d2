"""How much background work may reach the API server at once."""

from __future__ import annotations

import asyncio
import time

DEFAULT_IN_FLIGHT = 48
HUNG_SECONDS = 2.0
"""A request that takes longer stops counting. It most likely waits for a webhook, and must not stall others."""


class Throttle:
    """A bound on requests in flight, a pause that all share after a 429, and an optional rate."""

    def __init__(self, in_flight: int = DEFAULT_IN_FLIGHT, qps: float | None = None, burst: int | None = None) -> None:
        self._slots = asyncio.Semaphore(in_flight)
        self._holders: dict[object, asyncio.TimerHandle] = {}  # by task
        self._qps = qps
        self._burst = float(burst or max(qps or 1, 1))
        self._tokens = self._burst
        self._refilled = time.monotonic()
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def __aenter__(self) -> None:
        if self._qps:
            now = time.monotonic()
            self._tokens = min(self._burst, self._tokens + (now - self._refilled) * self._qps) - 1
            self._refilled = now
            if self._tokens < 0:
                await asyncio.sleep(-self._tokens / self._qps)
        await self._slots.acquire()
        try:
            # Last, as a pause may have begun while this request waited for its turn.
            while (left := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(left)
        except asyncio.CancelledError:
            self._slots.release()
            raise
        task = asyncio.current_task()
        self._holders[task] = asyncio.get_running_loop().call_later(HUNG_SECONDS, self._release, task)

    async def __aexit__(self, *_: object) -> None:
        self._release(asyncio.current_task())

    def _release(self, task: object) -> None:
        if timer := self._holders.pop(task, None):
            timer.cancel()
            self._slots.release()
