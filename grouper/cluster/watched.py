"""A Reader that answers only from the watches that already run, for work that is not worth a request."""

from __future__ import annotations

from typing import Any

from grouper.api import Object
from grouper.cluster.store import Store
from grouper.model.reads import Evaluate, Get, Prefix, Search, Unresolved


class WatchedReader:
    """It raises `Unresolved` for a kind that is not watched."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, read: Get, *, uid: str | None = None, confirm: bool = True) -> Object | None:  # noqa: ARG002
        if watched := self._store.kind_cache(read):
            return watched.get((self._store.scoped(read).namespace, read.name))
        raise Unresolved(read)

    def find(self, read: Search | Prefix) -> tuple[Object, ...]:
        if watched := self._store.kind_cache(read):
            return watched.find(read._replace(namespace=self._store.scoped(read).namespace))
        raise Unresolved(read)

    def evaluate(self, read: Evaluate) -> list[Any]:
        raise Unresolved(read)
