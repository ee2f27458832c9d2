"""One copy of a small value that thousands of cached objects have in common."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

MAX_VALUES = 512
MAX_REPR_LENGTH = 2000
"""The values hold users' text, so a bound on their number alone would bound nothing."""


class Interner(Generic[T]):
    def __init__(self) -> None:
        self._kept: dict[T, T] = {}

    def shared(self, value: T) -> T:
        """An equal value that was seen lately, or else this one."""
        if (kept := self._kept.get(value)) is not None:
            return kept
        if len(repr(value)) <= MAX_REPR_LENGTH:
            if len(self._kept) == MAX_VALUES:
                self._kept.clear()
            self._kept[value] = value
        return value
