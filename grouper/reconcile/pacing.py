"""Keeps an object that changes all the time, and that many pods rest on, from having them decided without end.

Their group is not planned while any of them is undecided, so it would never be planned at all.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from grouper.model.reads import Read
from grouper.timings import GrouperTimings

MANY_PODS = 500


class Pacing:
    def __init__(self, timings: GrouperTimings, decide_again: Callable[[Read], int]) -> None:
        """`decide_again` queues the pods that rest on a read, and returns how many they are."""
        self._timings, self._decide_again = timings, decide_again
        self._resting: set[Read] = set()
        self.put_off: set[Read] = set()
        """The reads that have changed during their rest. The decisions that rest on them are out of date."""

    def changed(self, read: Read, *, is_urgent: bool) -> None:
        """Have the read's pods decided again: now, or once the rest after the last time has ended."""
        if read in self._resting and not is_urgent:
            self.put_off.add(read)
        elif (pods := self._decide_again(read)) >= MANY_PODS and read not in self._resting:
            self._resting.add(read)
            seconds = min(pods * self._timings.rest_per_pod, self._timings.longest_rest)
            asyncio.get_running_loop().call_later(seconds, self._end_rest, read)

    def _end_rest(self, read: Read) -> None:
        self._resting.remove(read)
        if read in self.put_off:
            self.put_off.remove(read)
            self.changed(read, is_urgent=False)
