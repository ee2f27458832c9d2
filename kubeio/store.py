"""The objects that a cache holds, and the rules for which version of an object wins. There is no I/O here.

An ordinary informer can lag behind the controller's own writes, which then get repeated. So this store takes in the
replies to our reads and writes, as well as lists and watch events. Invariants:

- An object is never replaced by an older version of itself, whether that comes from the watch, a list or a reply.
- An object that we know to be deleted does not come back through an event that was already on its way.

To tell which is newer, resourceVersions are compared as numbers, within this one resource only.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import (
    AsyncIterable,
    Callable,
    Hashable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    ValuesView,
)
from dataclasses import dataclass, field
from typing import Generic, TypeGuard, TypeVar

import structlog

from kubeio.multimap import MultiMap
from kubeio.resources import Json, Key, Resource, key_of

T = TypeVar("T")
Handler = Callable[[Key, T | None, T | None], None]
"""Called with the key, the old value and the new one. None means absent. A new uid is a deletion, then an addition."""

_Stamp = tuple[str, int]
"""An object's uid and resourceVersion."""

log = structlog.get_logger()


class Index(Generic[T]):
    """Looks up the objects in `values` by the terms that `terms` gives for each."""

    def __init__(self, terms: Callable[[T], Iterable[Hashable]], values: Mapping[Key, T]) -> None:
        self._terms = terms
        self._entries: MultiMap[Hashable, Key, T] = MultiMap(values.__getitem__)

    def __getitem__(self, term: Hashable) -> list[T]:
        return self._entries.values(term)

    def known_terms(self) -> list[Hashable]:
        return list(self._entries.keys())

    def update(self, key: Key, old: T | None, new: T | None) -> None:
        """Follows a change that has just been made to `values`."""
        terms = () if new is None else tuple(self._terms(new))
        if old is not None:
            for term in set(self._terms(old)).difference(terms):
                self._entries.remove(term, key)
        for term in terms:
            self._entries.add(term, key)


@dataclass
class _Listing(Generic[T]):
    """What is known of a list whose pages are still arriving."""

    unseen: set[Key]
    """The objects that were stored when it began, and that no page has shown yet."""
    deleted_before: set[str]
    """The uids that were known to be deleted when it began."""
    version: str = ""
    changed: dict[Key, tuple[_Stamp, T]] = field(default_factory=dict)
    """The changes that are held back until its last page."""
    absorbed: dict[Key, bool] = field(default_factory=dict)
    """The objects that replies have brought meanwhile. True for those that nothing but a reply has shown."""


class Store(Generic[T]):
    """Holds a projection of each object of one resource.

    `project` picks what to keep of an object, or returns None to keep nothing. Handlers are called only when the
    projection changes, as judged by `same`.
    """

    def __init__(self, resource: Resource, project: Callable[[Json], T | None], same: Callable[[T, T], bool]) -> None:
        self.resource = resource
        self.project = project
        self._same = same
        self._values: dict[Key, T] = {}
        self._stamps: dict[Key, _Stamp] = {}
        self._position = ""  # the resourceVersion up to which the list and the watch have been applied
        self._listing: _Listing[T] | None = None
        self._deleted: set[str] = set()  # uids that we know to be gone, and the watch does not yet
        self._indexes: list[Index[T]] = []
        self._handlers: list[Handler[T]] = []

    def get(self, key: Key) -> T | None:
        return self._values.get(key)

    def items(self) -> ItemsView[Key, T]:
        return self._values.items()

    def keys(self) -> KeysView[Key]:
        return self._values.keys()

    def values(self) -> ValuesView[T]:
        return self._values.values()

    def version(self, key: Key) -> str:
        """The resourceVersion of a stored object, for a precondition."""
        return str(self._stamps[key][1])

    def has_reached(self, version: str) -> bool:
        """Whether the watch has delivered every change up to this resourceVersion."""
        return _number(self._position) >= _number(version)

    def _is_past(self, version: str) -> bool:
        return 0 < _number(version) < _number(self._position)

    def index(self, terms: Callable[[T], Iterable[Hashable]]) -> Index[T]:
        """Makes an index, which is kept up to date from now on."""
        index = Index(terms, self._values)
        for key, value in self._values.items():
            index.update(key, None, value)
        self._indexes.append(index)
        return index

    def on_change(self, handler: Handler[T]) -> None:
        self._handlers.append(handler)

    @contextlib.contextmanager
    def observed_by(self, handler: Handler[T]) -> Iterator[None]:
        """Calls the handler for each change, until the block ends."""
        self._handlers.append(handler)
        try:
            yield
        finally:
            self._handlers.remove(handler)

    def absorb(self, raw: Json) -> None:
        """Takes in a reply, unless the watch is past it. The object must be one that the watch will report."""
        if _version(raw) > _number(self._position):
            if self._listing:
                self._listing.absorbed.setdefault(key := _key(raw), key not in self._values)
            self._store(raw)

    def forget(self, key: Key, uid: str) -> None:
        """Drops an object that we know to be deleted, ahead of the watch."""
        if key in self._stamps and self._stamps[key][0] == uid:
            self._deleted.add(uid)
            self._set(key, None)

    def _apply_event(self, change: str, raw: Json) -> None:
        self._position = raw["metadata"]["resourceVersion"]
        if change == "DELETED":
            self._remove(raw)
        elif change != "BOOKMARK":
            self._store(raw)

    async def _apply_list(self, pages: AsyncIterable[tuple[str, Iterable[Json]]], *, at_once: bool) -> None:
        """Replaces the contents with a list, keeping whatever a reply has shown to be newer.

        With `at_once`, nothing changes until the last page, so readers never see objects of different moments side by
        side. Only what has changed is held back, so this takes neither a second copy of the store nor a long pause.
        """
        listing = self._listing = _Listing(set(self._values), set(self._deleted))
        try:
            async for listing.version, items in pages:
                for raw in items:
                    self._take_item(listing, raw, at_once=at_once)
        finally:
            self._listing = None
        self._position = listing.version
        self._deleted -= listing.deleted_before
        only_in_replies = {key for key, is_unseen in listing.absorbed.items() if is_unseen}
        for key in listing.unseen | (only_in_replies - listing.changed.keys()):
            if key in self._values and not self._has_newer_reply(listing, key):
                self._set(key, None)
        for key, (stamp, value) in listing.changed.items():
            self._put_listed(listing, key, stamp, value)

    def _take_item(self, listing: _Listing[T], raw: Json, *, at_once: bool) -> None:
        key, stamp = _key(raw), _stamp(raw)
        if not (stamp[1] and stamp == self._stamps.get(key)):
            if (value := self._projected(raw)) is None:
                return
            if at_once and not self._holds(key, stamp[0], value):
                listing.changed[key] = stamp, value
            else:
                self._put_listed(listing, key, stamp, value)
        listing.unseen.discard(key)
        if key in listing.absorbed:
            listing.absorbed[key] = False

    def _put_listed(self, listing: _Listing[T], key: Key, stamp: _Stamp, value: T) -> None:
        was_deleted_meanwhile = stamp[0] in self._deleted and stamp[0] not in listing.deleted_before
        if not (was_deleted_meanwhile or self._has_newer_reply(listing, key)):
            self._put(key, stamp, value)

    def _has_newer_reply(self, listing: _Listing[T], key: Key) -> bool:
        return key in listing.absorbed and key in self._stamps and self._stamps[key][1] > _number(listing.version)

    def _holds(self, key: Key, uid: str, value: T) -> bool:
        return self._is_same(self._values.get(key), value) and self._stamps[key][0] == uid

    def _clear(self) -> None:
        for key in list(self._values):
            self._set(key, None)

    def _store(self, raw: Json) -> None:
        key, stamp = _key(raw), _stamp(raw)
        held = self._stamps.get(key)
        if stamp[0] in self._deleted or (held and 0 < stamp[1] <= held[1]):
            return
        if (value := self._projected(raw)) is not None:
            self._put(key, stamp, value)
        elif held:
            self._set(key, None)

    def _remove(self, raw: Json) -> None:
        key, (uid, version) = key_of(raw), _stamp(raw)
        self._deleted.discard(uid)
        if (held := self._stamps.get(key)) and held[1] <= version:
            self._set(key, None)

    def _put(self, key: Key, stamp: _Stamp, value: T) -> None:
        if key in self._stamps and self._stamps[key][0] != stamp[0]:
            self._set(key, None)
        self._stamps[key] = stamp
        if not self._is_same(self._values.get(key), value):
            self._set(key, value)

    def _is_same(self, old: T | None, new: T) -> TypeGuard[T]:
        try:
            return old is not None and self._same(old, new)
        except RecursionError:
            return False

    def _set(self, key: Key, new: T | None) -> None:
        old = self._values.get(key)
        if new is None:
            del self._values[key], self._stamps[key]
        else:
            self._values[key] = new
        for index in self._indexes:
            index.update(key, old, new)
        for handler in self._handlers:
            try:
                handler(key, old, new)
            except Exception:
                log.exception("cache.handler_failed", resource=str(self.resource), object="/".join(key))

    def _projected(self, raw: Json) -> T | None:
        try:
            return self.project(raw)
        except RecursionError:
            log.warning("cache.object_too_deep", resource=str(self.resource), object="/".join(key_of(raw)))
            return None
        except Exception:
            log.exception("cache.object_unreadable", resource=str(self.resource), object="/".join(key_of(raw)))
            return None


def _number(version: str) -> int:
    return int(version) if version.isdecimal() else 0


def _version(raw: Json) -> int:
    return _number(raw["metadata"].get("resourceVersion", ""))


def _key(raw: Json) -> Key:
    namespace, name = key_of(raw)
    return sys.intern(namespace), sys.intern(name)  # the projection interns them too, so they are held once


def _stamp(raw: Json) -> _Stamp:
    return sys.intern(raw["metadata"].get("uid", "")), _version(raw)
