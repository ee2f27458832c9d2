"""An informer: it lists and watches one resource, and keeps a `Store` of it up to date."""

from __future__ import annotations

import asyncio
import contextlib
import operator
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypeVar
from weakref import WeakSet

import structlog

from kubeio import metrics
from kubeio.client import Client, Query
from kubeio.decoding import WHOLE, Shape
from kubeio.errors import ApiError, Expired, NotServed
from kubeio.resources import Json, Key, Resource
from kubeio.store import Handler, Index, Store
from kubeio.tasks import backoff

__all__ = ["Cache", "Handler", "Index"]

T = TypeVar("T")

log = structlog.get_logger()
_failing: WeakSet[Cache[Any]] = WeakSet()


class _State(Enum):
    """What a running cache does next."""

    LISTING = auto()
    """It has no resourceVersion from which a watch could start."""
    WATCHING = auto()
    """It watches from the last resourceVersion that it saw, and opens a new watch there when one ends."""


class Cache(Store[T]):
    """A store that fills itself from the API server.

    With `optional`, it is no failure if the resource is not served. The cache is then empty, and not `filled`.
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
        super().__init__(resource, project, same)
        self.query = query
        self.filled = asyncio.Event()
        """Set once a list has worked."""
        self.tried = asyncio.Event()
        """Set once the first list has worked or failed."""
        self.problem: ApiError | None = None
        """Why the cache is not being kept up to date, if it is not."""
        self._client = client
        self._namespace = namespace
        self._shape = shape
        self._optional = optional
        self._failures = 0  # in a row
        self._is_position_doubted = False

    async def run(self) -> None:
        """Lists and watches until it is cancelled. No error ends it, or it would serve stale objects for ever."""
        state = _State.LISTING
        try:
            while True:
                state = await self._step(state)
        finally:
            self._report_failing(is_failing=False)

    async def fill(self) -> None:
        """Lists once, in place of `run`, for a caller that needs no updates. A failure is left in `problem`."""
        try:
            await self._list()
        except ApiError as error:
            self._set_problem(error)

    async def first_fill(self) -> None:
        """Waits for the first list, and raises its error if it failed. `filled.wait()` would wait for ever then."""
        await self.tried.wait()
        if self.problem and not self.filled.is_set():
            raise self.problem.with_traceback(None)

    async def refresh(self, key: Key, client: Client | None = None) -> Json | None:
        """Reads one object from the API server, updates the cache with it, and returns it whole."""
        before = self._stamps.get(key)
        raw = await (client or self._client).get(self.resource, key)
        if raw is not None:
            self.absorb(raw)
        elif before:
            self.forget(key, before[0])
        return raw

    async def _step(self, state: _State) -> _State:
        """Runs one list, or one watch to its end, and backs off if that failed. Returns the next state."""
        began, position, retry_after = time.monotonic(), self._position, 0.0
        try:
            if state is _State.LISTING:
                await self._list()
                return _State.WATCHING
            if self._is_position_doubted and await self._has_gone_back():
                log.warning("cache.restored", resource=str(self.resource), cause="resource versions have gone back")
                return _State.LISTING
            await self._watch()
            self._is_position_doubted = self._position == position
        except ApiError as error:
            self._is_position_doubted = error.transient and error.status != 429
            self._set_problem(error)
            retry_after = error.retry_after or 0
            if isinstance(error, Expired | NotServed):
                state = _State.LISTING
        except Exception as error:
            log.exception("cache.crashed", resource=str(self.resource))
            self._set_problem(ApiError(500, f"podmuster failed on what the API server sent: {error!r}"))
            await self._back_off(0)
            return _State.LISTING
        # The API server ends every watch sooner or later. That is a failure only if it ends early and with no event.
        if self._position != position or time.monotonic() - began > self._client.timings.watch_retry_max:
            self._failures = 0
        else:
            await self._back_off(retry_after)
        return state

    async def _back_off(self, at_least: float) -> None:
        self._failures += 1
        timings = self._client.timings
        await asyncio.sleep(max(at_least, backoff(self._failures, timings.watch_retry, timings.watch_retry_max)))

    async def _list(self) -> None:
        pages = self._client.pages(self.resource, self._namespace, self.query, self._shape)
        # Nobody relies on a cache that is not filled yet, so the first list can go in page by page.
        await self._apply_list(pages, at_once=self.filled.is_set())
        self._is_position_doubted = False
        self.filled.set()
        self.tried.set()

    async def _has_gone_back(self) -> bool:
        """Whether etcd was restored from a backup. A watch from a version that is yet to come would just be silent."""
        one = {**(self.query or {}), "limit": "1"}
        listed = await self._client.request("GET", self.resource.path(self._namespace), query=one)
        return self._is_past(listed["metadata"].get("resourceVersion", ""))

    async def _watch(self) -> None:
        events = self._client.watch(self.resource, self._position, self._namespace, self.query, self._shape)
        async with contextlib.aclosing(events):
            async for event in events:
                if event is None:  # the stream has opened
                    self._set_problem(None)
                else:
                    self._apply_event(*event)

    def _set_problem(self, problem: ApiError | None) -> None:
        """Records, logs and exports why the cache is failing, or with None that it works."""
        if self._optional and isinstance(problem, NotServed):
            problem = None
            self.filled.clear()
            self._clear()
        if problem and (isinstance(problem, Expired) or (problem.status == 429 and self.filled.is_set())):
            return  # both are routine, and neither means that the cache is wrong
        if problem and (not self.problem or self.problem.status != problem.status):
            log.warning("cache.failing", resource=str(self.resource), cause=str(problem))
        elif self.problem and not problem:
            log.info("cache.recovered", resource=str(self.resource))
        self.problem = problem
        self._report_failing(is_failing=problem is not None)
        self.tried.set()

    def _report_failing(self, *, is_failing: bool) -> None:
        """Sets the resource's gauge. Several caches may watch one resource, so it is 1 while any of them fails."""
        if is_failing:
            _failing.add(self)
        else:
            _failing.discard(self)
        name = str(self.resource)
        metrics.CACHE_FAILING.labels(name).set(any(str(each.resource) == name for each in _failing))
