"""jq workers for a daemon. One runaway expression costs its own pods their time, and nobody else's."""

from __future__ import annotations

import asyncio
from typing import Any

from cachetools import TTLCache

from grouper.karta.worker import JqOverrun, Worker
from grouper.model.reads import Evaluate
from kubeio.tasks import KeyedLock

ADMISSION_SECONDS = 0.5
BACKGROUND_SECONDS = 3.0
BAN_SECONDS = 30.0


class Pool:
    """An expression uses one worker at a time, and after an overrun it fails at once for a while."""

    def __init__(self, seconds: float, size: int) -> None:
        self._seconds = seconds
        self._workers = [Worker() for _ in range(size)]
        self._idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()
        for worker in self._workers:
            self._idle.put_nowait(worker)
        self._turns: KeyedLock[str] = KeyedLock()
        self._banned: TTLCache[str, bool] = TTLCache(1024, BAN_SECONDS)

    async def evaluate(self, read: Evaluate) -> list[Any]:
        """Do not cancel this: the thread would go on using the worker."""
        async with self._turns.hold(read.expression):
            if read.expression in self._banned:
                raise JqOverrun(f"was cut off after {self._seconds:g} s")
            worker = await self._idle.get()
            try:
                subject = read.subject.data if read.subject else None
                return await asyncio.to_thread(worker.evaluate, read.expression, subject, self._seconds)
            except JqOverrun:
                self._banned[read.expression] = True
                raise
            finally:
                self._idle.put_nowait(worker)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
