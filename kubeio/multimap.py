"""A map from each key to several members, which stays small when most keys have just one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
M = TypeVar("M", bound=Hashable)
V = TypeVar("V")


class _Many(dict[M, V], Generic[K, M, V]):
    """The members of a key that has had more than one, each with its value."""

    __slots__ = ("key",)
    key: K


class MultiMap(Generic[K, M, V]):
    """Members by key, in the order in which they were added. `value_of` gives the value that a member stands for.

    Many keys have a single member, such as a PodGroup with one pod. A dict or a set for each of those would be a tenth
    of the grouper's memory, so a single member is stored bare.
    """

    def __init__(self, value_of: Callable[[M], V]) -> None:
        self._value_of = value_of
        self._entries: dict[K, M | _Many[K, M, V]] = {}

    def keys(self) -> Collection[K]:
        return self._entries.keys()

    def members(self, key: K) -> Collection[M]:
        if (entry := self._entries.get(key)) is None:
            return ()
        return entry.keys() if isinstance(entry, _Many) else (entry,)

    def values(self, key: K) -> list[V]:
        if (entry := self._entries.get(key)) is None:
            return []
        return list(entry.values()) if isinstance(entry, _Many) else [self._value_of(entry)]

    def add(self, key: K, member: M) -> K:
        """Adds the member, or takes note of its new value.

        Returns a key equal to `key`. A caller that stores the key should store that one, which all members share.
        """
        entry = self._entries.setdefault(key, member)
        if not isinstance(entry, _Many):
            if entry == member:
                return key
            entry = self._entries[key] = _Many({entry: self._value_of(entry)})
            entry.key = key
        entry[member] = self._value_of(member)
        return entry.key

    def remove(self, key: K, member: M) -> None:
        """Removes a member that the key has. The key goes with its last member."""
        if isinstance(entry := self._entries[key], _Many) and len(entry) > 1:
            del entry[member]
        else:
            del self._entries[key]
