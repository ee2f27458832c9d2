"""Lets a decision wait for a slow read without holding one of the reconciler's workers.

The decision is postponed, and starts again from the top when the read ends. It then gets the answers that it
has waited for at once, so it always comes one read further.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from typing import Any

from kubeio.resources import Key
from kubeio.tasks import SingleFlight
from kubeio.workqueue import Postponed


@dataclass(slots=True)
class SlowReads:
    """The reads that one pod or group has waited for, from its first try to its last."""

    began: float = field(default_factory=time.monotonic)
    flights: dict[Hashable, asyncio.Task[Any]] = field(default_factory=dict)

    async def share(
        self,
        flights: SingleFlight[Hashable, Any],
        key: Hashable,
        call: Callable[[], Coroutine[Any, Any, Any]],
        patience: float,
    ) -> Any:
        """Join or start a call, and return its result. Raises Postponed once the call is `patience` seconds old.

        Until then it keeps its worker, or a restart would begin the reads of all pods at once.
        """
        if (flight := self.flights.get(key)) is None:
            flight, began = flights.start(key, call)
            self.flights[key] = flight
            if (left := began + patience - time.monotonic()) > 0:
                await asyncio.wait([flight], timeout=left)
        if not flight.done():
            raise Postponed(flight)
        return flight.result()


class Postponements:
    """Keeps the SlowReads of a work queue's keys while they are postponed."""

    def __init__(self) -> None:
        self._kept: dict[Key, tuple[object, SlowReads]] = {}

    async def run(
        self, reconcile: Callable[[Key, SlowReads], Awaitable[None]], key: Key, subject: object = None
    ) -> None:
        """Reconcile a key with the reads of its last try, unless `subject` is another than it was then."""
        kept = self._kept.pop(key, None)
        reads = kept[1] if kept and kept[0] is subject else SlowReads()
        try:
            await reconcile(key, reads)
        except Postponed:
            self._kept[key] = subject, reads
            raise
