"""An informer: it lists and watches one resource, and keeps a projection of each object.

An ordinary informer can lag behind the controller's own writes, which then get repeated. This one also takes in the
replies to our reads and writes. Invariants:

- An object is never replaced by an older version of itself, whether that comes from the watch, a list or a reply.
- An object that we know to be deleted does not come back through an event that was already on its way.
"""

from __future__ import annotations

import asyncio
import contextlib
import operator
import sys
import time
from collections.abc import Callable, Hashable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from typing import Any, Generic, TypeGuard, TypeVar
from weakref import WeakSet

import structlog

from kubeio import metrics
from kubeio.client import Client, Query
from kubeio.decoding import WHOLE, Shape
from kubeio.errors import ApiError, Expired, NotServed
from kubeio.resources import Json, Key, Resource, key_of
from kubeio.tasks import backoff

T = TypeVar("T")
Handler = Callable[[Key, T | None, T | None], None]
"""Told the key, the old value and the new one. None is absence, and a new uid is a deletion and then an addition."""

log = structlog.get_logger()
_failing: WeakSet[Cache[Any]] = WeakSet()


class Index(Generic[T]):
    """The cached objects, by whatever `terms` gives for each."""

    def __init__(self, terms: Callable[[T], Iterable[Hashable]]) -> None:
        self.terms = terms
        # Many terms have one object, such as a pod with a group of its own, and a dict takes four times a pair's room.
        self._entries: dict[Hashable, dict[Key, T] | tuple[Key, T]] = {}

    def __getitem__(self, term: Hashable) -> list[T]:
        if (entry := self._entries.get(term)) is None:
            return []
        return list(entry.values()) if isinstance(entry, dict) else [entry[1]]

    def known_terms(self) -> list[Hashable]:
        return list(self._entries)

    def update(self, key: Key, old: T | None, new: T | None) -> None:
        for term in set(self.terms(old)) if old is not None else ():
            if isinstance(entry := self._entries[term], dict) and len(entry) > 1:
                del entry[key]
            else:
                del self._entries[term]
        if new is not None:
            for term in self.terms(new):
                if (others := self._entries.get(term)) is None:
                    self._entries[term] = key, new
                elif isinstance(others, dict):
                    others[key] = new
                else:
                    self._entries[term] = {others[0]: others[1], key: new}


class Cache(Generic[T]):
    """`project` picks what to keep of an object, or None to keep nothing. Handlers hear only of changes to that.

    Versions are compared as numbers, within this one resource only, to tell whether a reply or the watch is newer.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        project: Callable[[Json], T | None],
        *,
        namespace: str = "",
        query: Query | None = None,
        same: Callable[[T, T], bool] = operator.eq,
        shape: Shape = WHOLE,
        optional: bool = False,
    ) -> None:
        """With `optional`, a resource that is not served is no problem. The cache is then empty, and not `filled`."""
        self.resource = resource
        self.filled = asyncio.Event()
        self.tried = asyncio.Event()
        """Set once the first list has worked or failed."""
        self.problem: ApiError | None = None
        """Why the cache is not being kept up to date, if it is not."""
        self._client = client
        self._project = project
        self._namespace = namespace
        self._query = query
        self._same = same
        self._shape = shape
        self._optional = optional
        self._values: dict[Key, T] = {}
        self._stamps: dict[Key, tuple[str, int]] = {}  # uid and version
        self._position = ""
        self._absorbed_while_listing: dict[Key, bool] | None = None  # whether only a reply has shown the object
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
        """The resourceVersion of a cached object, for a precondition."""
        return str(self._stamps[key][1])

    def index(self, terms: Callable[[T], Iterable[Hashable]]) -> Index[T]:
        index = Index(terms)
        for key, value in self._values.items():
            index.update(key, None, value)
        self._indexes.append(index)
        return index

    def on_change(self, handler: Handler[T]) -> None:
        self._handlers.append(handler)

    @contextlib.contextmanager
    def observed_by(self, handler: Handler[T]) -> Iterator[None]:
        """As `on_change`, for a handler that ends before the cache does."""
        self._handlers.append(handler)
        try:
            yield
        finally:
            self._handlers.remove(handler)

    def absorb(self, raw: Json) -> None:
        """Take in a reply, unless the watch is past it. The object must be one that the watch will report."""
        if _version(raw) > _number(self._position):
            if self._absorbed_while_listing is not None:
                self._absorbed_while_listing.setdefault(key := _key(raw), key not in self._values)
            self._store(raw)

    def forget(self, key: Key, uid: str) -> None:
        """Drop an object that we know to be deleted, ahead of the watch."""
        if key in self._stamps and self._stamps[key][0] == uid:
            self._deleted.add(uid)
            self._set(key, None)

    async def fill(self) -> None:
        """List once, in place of `run`, for a caller that needs no updates."""
        try:
            await self._list()
        except ApiError as error:
            self._note(error)

    async def first_fill(self) -> None:
        """For callers that cannot wait for ever: raises why the first list failed, if it did."""
        await self.tried.wait()
        if self.problem and not self.filled.is_set():
            raise self.problem.with_traceback(None)

    async def refresh(self, key: Key, client: Client | None = None) -> Json | None:
        """Read one object live, bring the cache up to date with it, and return it whole."""
        before = self._stamps.get(key)
        raw = await (client or self._client).get(self.resource, key)
        if raw is not None:
            self.absorb(raw)
        elif before:
            self.forget(key, before[0])
        return raw

    async def run(self) -> None:
        """Until it is cancelled. A cache that stopped for any other cause would serve stale objects for ever."""
        try:
            await self._list_and_watch()
        finally:
            self._report_failing(is_failing=False)

    async def _list_and_watch(self) -> None:
        failures, listed, timings = 0, False, self._client.timings
        while True:
            began, position = time.monotonic(), self._position
            try:
                if not listed:
                    await self._list()
                    listed, position = True, self._position
                await self._watch()
                retry_after = 0.0
            except ApiError as error:
                listed = listed and not isinstance(error, Expired | NotServed)
                retry_after = error.retry_after or 0
                self._note(error)
            except Exception as error:
                log.exception("cache.crashed", resource=str(self.resource))
                listed, retry_after, position = False, 0, self._position
                self._note(ApiError(500, f"podmuster failed on what the API server sent: {error!r}"))
            if self._position != position or time.monotonic() - began > timings.watch_retry_max:
                failures = 0  # a stream that got somewhere and was closed is routine
            else:
                failures += 1
                await asyncio.sleep(max(retry_after, backoff(failures, timings.watch_retry, timings.watch_retry_max)))

    async def _list(self) -> None:
        """A relist takes effect at once, as half of one would show objects of different moments side by side.

        So that this takes neither a second copy of the cache nor a long pause, only what has changed is set aside.
        Nobody relies on a cache that is not filled, so the first list goes in page by page.
        """
        changed: dict[Key, tuple[tuple[str, int], T]] = {}
        unlisted = set(self._values)
        absorbed = self._absorbed_while_listing = {}
        deleted_before = set(self._deleted)
        position = ""

        def is_superseded(key: Key) -> bool:
            return key in absorbed and key in self._stamps and self._stamps[key][1] > _number(position)

        def take(key: Key, stamp: tuple[str, int], value: T) -> None:
            if not is_superseded(key) and (stamp[0] not in self._deleted or stamp[0] in deleted_before):
                self._put(key, stamp, value)

        try:
            async for position, items in self._client.pages(self.resource, self._namespace, self._query, self._shape):  # noqa: B007
                for raw in items:
                    key, stamp = _key(raw), _stamp(raw)
                    if not (stamp[1] and stamp == self._stamps.get(key)):
                        if (value := self._projected(raw)) is None:
                            continue
                        if self.filled.is_set() and not self._is_held(key, stamp[0], value):
                            changed[key] = stamp, value
                        else:
                            take(key, stamp, value)
                    unlisted.discard(key)
                    if key in absorbed:
                        absorbed[key] = False
        finally:
            self._absorbed_while_listing = None
        self._position = position
        self._deleted -= deleted_before
        unlisted.update(key for key, is_unlisted in absorbed.items() if is_unlisted and key not in changed)
        for key in unlisted:
            if key in self._values and not is_superseded(key):
                self._set(key, None)
        for key, (stamp, value) in changed.items():
            take(key, stamp, value)
        self.filled.set()
        self.tried.set()

    def _is_held(self, key: Key, uid: str, value: T) -> bool:
        return self._is_same(self._values.get(key), value) and self._stamps[key][0] == uid

    async def _watch(self) -> None:
        events = self._client.watch(self.resource, self._position, self._namespace, self._query, self._shape)
        async with contextlib.aclosing(events):
            async for event in events:
                if event is None:
                    self._note(None)
                    continue
                change, raw = event
                self._position = raw["metadata"]["resourceVersion"]
                if change == "DELETED":
                    self._remove(raw)
                elif change != "BOOKMARK":
                    self._store(raw)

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

    def _put(self, key: Key, stamp: tuple[str, int], value: T) -> None:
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
            return self._project(raw)
        except RecursionError:
            log.warning("cache.object_too_deep", resource=str(self.resource), object="/".join(key_of(raw)))
            return None
        except Exception:
            log.exception("cache.object_unreadable", resource=str(self.resource), object="/".join(key_of(raw)))
            return None

    def _note(self, problem: ApiError | None) -> None:
        if self._optional and isinstance(problem, NotServed):
            problem = None
            self.filled.clear()
            for key in list(self._values):
                self._set(key, None)
        if problem and (isinstance(problem, Expired) or (problem.status == 429 and self.filled.is_set())):
            return  # both are routine, and neither says that the cache is wrong
        if problem and (not self.problem or self.problem.status != problem.status):
            log.warning("cache.failing", resource=str(self.resource), cause=str(problem))
        elif self.problem and not problem:
            log.info("cache.recovered", resource=str(self.resource))
        self.problem = problem
        self._report_failing(is_failing=problem is not None)
        self.tried.set()

    def _report_failing(self, *, is_failing: bool) -> None:
        """Several caches may watch one resource, and a sound one must not hide another's failure."""
        if is_failing:
            _failing.add(self)
        else:
            _failing.discard(self)
        name = str(self.resource)
        metrics.CACHE_FAILING.labels(name).set(any(str(each.resource) == name for each in _failing))


def _number(version: str) -> int:
    return int(version) if version.isdecimal() else 0


def _version(raw: Json) -> int:
    return _number(raw["metadata"].get("resourceVersion", ""))


def _key(raw: Json) -> Key:
    namespace, name = key_of(raw)
    return sys.intern(namespace), sys.intern(name)  # so that it holds the same strings as the projection


def _stamp(raw: Json) -> tuple[str, int]:
    return sys.intern(raw["metadata"].get("uid", "")), _version(raw)
