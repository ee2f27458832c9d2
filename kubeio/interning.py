"""Keeps one copy of a small value that thousands of cached objects have in common."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MAX_SIZE = 2048
"""Values hold users' text, so a limit on their number alone would not limit memory."""


class RecentValues(Generic[K, V]):
    """The small values that were seen lately, by a key that is equal for equal values.

    Pods with equal parts arrive together, in a list as in a burst. So a full table simply starts again.
    """

    def __init__(self, max_values: int) -> None:
        self._max_values = max_values
        self._values: dict[K, V] = {}
        self.get = self._values.get

    def remember(self, key: K, value: V, size: int) -> None:
        """Keeps the value, unless `size`, which is roughly its bytes, is too large."""
        if size <= MAX_SIZE:
            if len(self._values) == self._max_values:
                self._values.clear()
            self._values[key] = value


class Interner(Generic[K]):
    """Shares hashable values, as `sys.intern` does strings."""

    def __init__(self) -> None:
        self._recent: RecentValues[K, K] = RecentValues(512)

    def shared(self, value: K) -> K:
        """Returns an equal value that was seen lately, or else this one."""
        if (kept := self._recent.get(value)) is not None:
            return kept
        self._recent.remember(value, value, len(repr(value)))
        return value
