"""A short-lived cache for reads that no watch keeps fresh: kinds that no plugin declares, and reads that were refused.

A pod must be decided again when such an object changes, so an entry does not simply expire. `take_due` hands it to the
store, which reads it again for as long as some pod depends on it.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import TTLCache

from grouper.api import Object
from grouper.model.reads import Read
from grouper.timings import GrouperTimings
from kubeio.errors import ApiError
from kubeio.resources import Gvk

Answer = tuple[Object, ...] | ApiError


@dataclass(slots=True)
class _Entry:
    answer: Answer
    at: float
    used: bool = False
    is_taken: bool = False
    failed_at: float = -math.inf


class UnwatchedReads:
    def __init__(self, timings: GrouperTimings) -> None:
        self._timings = timings
        self._entries: dict[Read, _Entry] = {}
        self._failing_kinds: TTLCache[Gvk, bool] = TTLCache(256, 2 * timings.unwatched_idle)

    def recall(self, read: Read, asked_at: float) -> tuple[Object, ...] | None:
        """The answer if it was fresh at `asked_at`. A remembered refusal is raised."""
        entry = self._entries.get(read)
        if entry is None or asked_at - entry.at > self._lifetime(entry.answer):
            return None
        entry.used = True
        if isinstance(entry.answer, ApiError):
            raise entry.answer.with_traceback(None)
        return entry.answer

    def keep(self, read: Read, answer: Answer) -> bool:
        """Store an answer, and say whether it differs from the last. If not, the old objects stay, with their memos."""
        old = self._entries.get(read)
        same = old is not None and _same(old.answer, answer)
        self._entries[read] = _Entry(old.answer if old and same else answer, time.monotonic())
        return old is not None and not same

    def drop(self, read: Read) -> None:
        self._entries.pop(read, None)

    def give_up(self, read: Read, successor: Callable[[Read], Answer]) -> bool:
        """Drop an answer, and say whether there was one that differs from what its successor answers."""
        old = self._entries.pop(read, None)
        return old is not None and not _same(old.answer, successor(read))

    def restore(self, read: Read, answer: Answer, at: float) -> None:
        """Put back an answer that was dropped while a decision held it. Without an entry it would never be renewed."""
        self._entries.setdefault(read, _Entry(answer, at, used=True))

    def take_due(self) -> list[Read]:
        """The reads to repeat: each that a decision used, as it expires, and the others once a minute.

        The caller must `keep`, `drop` or `give_up` each, or note that it failed.
        """
        now, due = time.monotonic(), []
        for read, entry in self._entries.items():
            period = self._timings.unwatched_fresh if entry.used else self._timings.unwatched_idle
            if not entry.is_taken and now - max(entry.at, entry.failed_at) > period:
                entry.is_taken = True
                due.append(read)
        return due

    def note_failed_refresh(self, read: Read) -> bool:
        """Keep the last answer, and say whether this is the first failure for its kind in a while."""
        if entry := self._entries.get(read):
            entry.is_taken, entry.used, entry.failed_at = False, False, time.monotonic()
        is_news = read.gvk not in self._failing_kinds
        self._failing_kinds[read.gvk] = True
        return is_news

    def _lifetime(self, answer: Answer) -> float:
        is_passing = isinstance(answer, ApiError) and answer.transient
        return self._timings.unwatched_failure if is_passing else self._timings.unwatched_fresh


def _same(one: Answer, other: Answer) -> bool:
    if isinstance(one, ApiError) or isinstance(other, ApiError):
        return type(one) is type(other)
    return len(one) == len(other) and all(map(Object.same_as, one, other))
