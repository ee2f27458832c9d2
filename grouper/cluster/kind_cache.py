"""The watched objects of one kind, with the indexes that decisions have asked for."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence

from cachetools import LRUCache

from grouper.api import Object
from grouper.model.reads import Detail, Filter, Get, Path, Prefix, Read, Search, values_at
from kubeio.cache import Cache, Index
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import Gvk, Json, Key

OnChange = Callable[[Iterable[Read], Object | None, Object | None], None]
"""Told the reads whose answer may have changed, with the object before and after."""


class KindCache:
    """Pods take a cache for each scheduler, and every other kind takes one."""

    def __init__(
        self, gvk: Gvk, caches: Sequence[Cache[Object]], changed: OnChange, detail: Detail = Detail.DECLARED
    ) -> None:
        self.caches = caches
        self.passed: LRUCache[Hashable, frozenset[Read]] = LRUCache(4096)
        """The checks that these objects have passed, each with its reads. Any change empties it."""
        self._gvk = gvk
        self._detail = detail
        self._changed = changed
        self._indexes: dict[tuple[tuple[Path, ...], Filter], list[Index[Object]]] = {}
        self._prefix_lengths: set[int] = set()
        for cache in caches:
            cache.on_change(self._on_change)

    @property
    def usable(self) -> bool:
        """Whether it can answer reads. One that is only cut off still does. One that is refused could stay stale."""
        for cache in self.caches:
            if not cache.filled.is_set() or (cache.problem and isinstance(cache.problem, Forbidden | NotServed)):
                return False
        return True

    def get(self, key: Key) -> Object | None:
        for cache in self.caches:
            if (found := cache.get(key)) is not None:
                return found
        return None

    def find(self, read: Search | Prefix) -> tuple[Object, ...]:
        if isinstance(read, Prefix):
            self._prefix_lengths.add(len(read.prefix))
            everything = itertools.chain.from_iterable(cache.values() for cache in self.caches)
            return tuple(each for each in everything if each.namespace == read.namespace and read.finds(each))
        if (by := (read.paths, read.filter)) not in self._indexes:
            self._indexes[by] = [cache.index(lambda each: _terms(each, *by)) for cache in self.caches]
        return tuple(itertools.chain.from_iterable(index[read.namespace, read.values] for index in self._indexes[by]))

    def answer(self, read: Read) -> tuple[Object, ...]:
        if isinstance(read, Get):
            return (found,) if (found := self.get((read.namespace, read.name))) else ()
        return self.find(read)

    def absorb(self, raw: Json) -> None:
        for cache in self.caches:
            cache.absorb(raw)

    def announce_all(self) -> None:
        """Announce every object as changed, because this cache is being replaced and will announce no more."""
        for cache in self.caches:
            for key, each in cache.items():
                self._on_change(key, each, None)

    def _on_change(self, key: Key, old: Object | None, new: Object | None) -> None:
        namespace, name = key
        self.passed.clear()
        reads: list[Read] = [Get(self._gvk, namespace, name, self._detail)]
        reads += (Prefix(self._gvk, namespace, name[:length]) for length in self._prefix_lengths)
        for paths, how in self._indexes:
            for where, values in {term for each in (old, new) if each for term in _terms(each, paths, how)}:
                reads.append(Search(self._gvk, where, paths, values, how))
        self._changed(reads, old, new)


def _terms(candidate: Object, paths: tuple[Path, ...], how: Filter) -> list[tuple[str, tuple[str, ...]]]:
    values = values_at(candidate, paths, how)
    return [] if values is None else [("" if how.in_any_namespace else candidate.namespace, values)]
