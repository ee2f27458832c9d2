"""Keeps one copy of what thousands of cached objects have in common: a small value, or the keys of a dict."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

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


MAX_SHARED_KEYS = 29
"""CPython shares no more."""
_layouts: RecentValues[tuple[str, ...], dict[str, Any]] = RecentValues(512)


def compact(fields: dict[str, Any]) -> dict[str, Any]:
    """An equal dict. From the second with the same keys on, it shares them, and takes about half the memory."""
    layout = _layouts.get(keys := tuple(fields))
    if layout is None:
        if 0 < len(keys) <= MAX_SHARED_KEYS and all(type(key) is str and key[:1] != "_" for key in keys):
            _layouts.remember(keys, {}, sum(map(len, keys)))
        return fields
    if not layout:
        _layouts.remember(keys, layout := _new_layout(keys), 0)
    copy = layout.copy()
    copy.update(fields)
    return copy


def _new_layout(keys: tuple[str, ...]) -> dict[str, Any]:
    """A dict whose copies share its keys, as the attributes of a class's instances do (PEP 412)."""
    holder = type("Layout", (), {})
    first = holder()
    for key in keys:
        setattr(first, key, None)
    for _ in range(MAX_SHARED_KEYS):  # each further instance leaves the next less spare room
        holder()
    return dict.copy(vars(first))
