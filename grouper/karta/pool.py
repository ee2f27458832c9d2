"""jq workers for a daemon. A slow expression costs the workload that it is slow on its time, and nobody else's."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from cachetools import TTLCache

from grouper.karta.worker import JqOverrun, Worker
from grouper.model.reads import Evaluate
from grouper.timings import GrouperTimings
from kubeio.tasks import KeyedLock


class Pool:
    """Each expression is first given to a quick worker. One that is cut off there goes on to the slow worker.

    The three processes together stay within three times `jq_process.MAX_MEMORY`, which the chart's limit allows for.
    """

    def __init__(self, timings: GrouperTimings) -> None:
        self._timings = timings
        self._quick = _Workers(2, timings.jq_quick, timings.jq_demotion)
        self._slow = _Workers(1, timings.jq_slow, timings.jq_ban)

    async def evaluate(self, read: Evaluate, *, urgent: bool) -> list[Any]:
        """Run an expression. An urgent caller gets only a quick worker.

        Do not cancel this: the thread would go on using the worker.
        """
        try:
            return await self._quick.evaluate(read)
        except JqOverrun:
            if urgent:
                raise
        began = time.monotonic()
        results = await self._slow.evaluate(read)
        if time.monotonic() - began < self._timings.jq_quick:  # so the machine was only busy
            self._quick.pardon(read)
        return results

    def close(self) -> None:
        self._quick.close()
        self._slow.close()


class _Workers:
    """A namespace uses one of them at a time, so namespaces take turns."""

    def __init__(self, count: int, seconds: float, ban_seconds: float) -> None:
        self._seconds = seconds
        self._workers = [Worker() for _ in range(count)]
        self._idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()
        for worker in self._workers:
            self._idle.put_nowait(worker)
        self._turns: KeyedLock[str] = KeyedLock()
        self._banned: TTLCache[int, str] = TTLCache(10_000, ban_seconds)

    async def evaluate(self, read: Evaluate) -> list[Any]:
        self._check_ban(read)
        async with self._turns.hold(read.subject.namespace if read.subject else ""):
            self._check_ban(read)  # a sibling may have earned it meanwhile
            worker = await self._idle.get()
            try:
                subject = read.subject.data if read.subject else None
                return await asyncio.to_thread(worker.evaluate, read.expression, subject, self._seconds)
            except JqOverrun as overrun:
                self._banned[_offender(read)] = str(overrun)
                raise
            finally:
                self._idle.put_nowait(worker)

    def pardon(self, read: Evaluate) -> None:
        self._banned.pop(_offender(read), None)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _check_ban(self, read: Evaluate) -> None:
        if cause := self._banned.get(_offender(read)):
            raise JqOverrun(cause)


def _offender(read: Evaluate) -> int:
    return hash((read.workload, read.expression))
