"""A short-lived cache for reads that no watch keeps fresh: kinds that no plugin declares, and reads that were refused.

A pod must be decided again when such an object changes, so an entry does not simply expire. `due` hands it to the
store, which reads it again for as long as some pod depends on it.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

from grouper.api import Object
from grouper.model.reads import Get, Prefix, Search
from kubeio.errors import ApiError

FRESH_SECONDS = 5.0
FAILURE_SECONDS = 1.0
IDLE_SECONDS = 60.0

Lookup = Get | Search | Prefix
Answer = tuple[Object, ...] | ApiError


@dataclass(slots=True)
class _Entry:
    answer: Answer
    at: float
    used: bool = False

    @property
    def lifetime(self) -> float:
        return FAILURE_SECONDS if isinstance(self.answer, ApiError) and self.answer.transient else FRESH_SECONDS


class UnwatchedReads:
    def __init__(self) -> None:
        self._entries: dict[Lookup, _Entry] = {}

    def recall(self, read: Lookup, asked_at: float) -> tuple[Object, ...] | None:
        """The answer if it was fresh at `asked_at`. A remembered refusal is raised."""
        entry = self._entries.get(read)
        if entry is None or asked_at - entry.at > entry.lifetime:
            return None
        entry.used = True
        if isinstance(entry.answer, ApiError):
            raise entry.answer.with_traceback(None)
        return entry.answer

    def keep(self, read: Lookup, answer: Answer) -> bool:
        """Says whether it differs from an earlier answer. If not, the earlier objects stay, and so do memos of them."""
        old = self._entries.get(read)
        same = old is not None and _same(old.answer, answer)
        self._entries[read] = _Entry(old.answer if old and same else answer, time.monotonic())
        return old is not None and not same

    def drop(self, read: Lookup) -> bool:
        return self._entries.pop(read, None) is not None

    def due(self) -> list[Lookup]:
        """An answer is looked at again as it expires if a decision used it, and otherwise once a minute."""
        now = time.monotonic()
        return [
            read
            for read, entry in self._entries.items()
            if now - entry.at > (FRESH_SECONDS if entry.used else IDLE_SECONDS)
        ]


def _same(one: Answer, other: Answer) -> bool:
    if isinstance(one, ApiError) or isinstance(other, ApiError):
        return type(one) is type(other)
    return len(one) == len(other) and all(map(Object.same_as, one, other))
