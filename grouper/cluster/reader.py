"""Runs the decision function against a live cluster.

That function cannot wait. When a read is not in a cache it raises `Unresolved`, and `CachedReader` then fetches the
object and calls the function again. A cache can lag, so a miss may be wrong, and misses are confirmed as follows:

- A miss by name is confirmed with the API server once for each direct owner. After that the watch is trusted.
- An empty search, or a missing group, matters only for the name of a group that is about to be created. It is
  confirmed only then.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from grouper.api import Object
from grouper.cluster.store import Store, is_whole_pod
from grouper.cluster.unwatched import Answer
from grouper.cluster.waits import Waits
from grouper.cluster.watches import slot_of
from grouper.decision.queues import check_queue
from grouper.hub import whole
from grouper.karta.worker import JqError
from grouper.model.decision import Decision, Problem
from grouper.model.queues import QueueUse
from grouper.model.reads import Evaluate, Get, Prefix, Read, Search, Unresolved
from grouper.model.target import Target
from kubeio.errors import ApiError
from kubeio.resources import Json

T = TypeVar("T")

READ_PATIENCE_SECONDS = 0.25
FILL_PATIENCE_SECONDS = 2.0
"""How long the reconciler keeps a worker for a read, and for a kind's first list. At a restart all pods need that."""


@dataclass(slots=True)
class Admission:
    deadline: float
    """On the loop's clock. Past it, a wait raises TimeoutError."""
    whole_pod: Callable[[], Json]


class CachedReader:
    """The Reader for one pod, or for the owner of a group that is being planned."""

    def __init__(
        self,
        store: Store,
        pod: Object,
        admission: Admission | None = None,
        *,
        live: bool = False,
        waits: Waits | None = None,
    ) -> None:
        """With `live`, every read goes to the API server. With `waits`, a slow one raises Postponed."""
        self.reads: set[Read] = set()
        """What the last decision or queue check rested on."""
        self.admission = admission
        self._store = store
        self._pod = pod
        self._urgent = admission is not None
        self._live = live
        self._owner_uid = pod.owner_references[0]["uid"] if pod.owner_references else ""
        self._waits = waits
        self._began = waits.began if waits else time.monotonic()
        self._unconfirmed: list[Read] = []
        self._expected_uids: dict[Read, str] = {}
        self._fetched: dict[Read | Evaluate, Any] = {}

    async def decide(self, target: Target, **options: Any) -> Decision:
        while True:
            self._unconfirmed = []
            decision = await self.answer(lambda: self._store.decider.decide(self._pod, target, self, **options))
            desired = decision.desired
            if not (self._unconfirmed and desired and target.groups):
                return decision
            if self._store.groups(target).get((desired.namespace, desired.name)):
                return decision
            news = [await self._fetch(miss) for miss in self._unconfirmed]
            if self.admission and not any(news):
                # Only the webhook may stop here. The reconciler would miss what changed during the wait.
                return decision

    async def check_queue(self, use: QueueUse) -> Problem | None:
        """A queue that the watch shows to be sound is not checked again until some queue changes."""
        queue = Get(use.rules.kind.gvk, use.namespace, use.name)
        if not self._live and (watched := self._store.kind_cache(queue)) and (reads := watched.memos.get(use)):
            self.reads = set(reads)
            return None
        problem = await self.answer(lambda: check_queue(use, self))
        watched = None if problem or self._live else self._store.kind_cache(queue)
        if watched and all(watched.get((read.namespace, read.name)) for read in self.reads if isinstance(read, Get)):
            watched.memos[use] = frozenset(self.reads)
        return problem

    async def answer(self, question: Callable[[], T]) -> T:
        """Call a function that reads from this Reader, and call it again after fetching each read that it lacks."""
        while True:
            self.reads = set()
            try:
                return question()
            except Unresolved as unresolved:
                read = unresolved.read
            if isinstance(read, Evaluate):
                await self._evaluate(read)
            elif self._urgent or self._store.kind_cache(read) or not await self._await_fill(read):
                await self._fetch(read)

    async def _await_fill(self, read: Read) -> bool:
        """Whether a watch now answers the read."""
        await self._shared(slot_of(read), lambda: self._store.await_fill(read), FILL_PATIENCE_SECONDS)
        return self._store.kind_cache(read) is not None

    async def _fetch(self, read: Read) -> Answer:
        store, urgent = self._store, self._urgent
        answer: Answer = await self._shared(read, lambda: store.read_live(read, urgent=urgent))
        uid, read = self._expected_uids.get(read), store.scoped(read)
        self._fetched[read] = answer
        if not isinstance(answer, ApiError) and all(uid not in (None, found.uid) for found in answer):
            store.confirm_miss(read, uid or self._owner_uid)
        return answer

    def get(self, read: Get, *, uid: str | None = None, confirm: bool = True) -> Object | None:
        needs_whole_pod = read.detail and is_whole_pod(read)
        if needs_whole_pod and self.admission and read.name == self._pod.name and read not in self._fetched:
            self._fetched[read] = (whole(self.admission.whole_pod()),)
        if self._live or needs_whole_pod:
            return next(iter(self._own_answer(read)), None)
        scoped = self._store.scoped(read)
        self.reads.add(scoped)
        if watched := self._store.kind_cache(read):
            found = watched.get((scoped.namespace, read.name))
            if found is None or uid not in (None, found.uid):
                found = next(iter(self._recall(scoped) or ()), found)
        elif (recalled := self._recall(scoped)) is None:
            raise self._unresolved(scoped, uid)
        else:
            found = next(iter(recalled), None)
        if (found and uid in (None, found.uid)) or not confirm or self._is_confirmed(scoped, uid):
            return found
        if self._store.is_group(read.gvk):
            self._unconfirmed.append(scoped)
            return None
        raise self._unresolved(scoped, uid)

    def find(self, read: Search | Prefix) -> tuple[Object, ...]:
        if self._live:
            return self._own_answer(read)
        scoped: Any = self._store.scoped(read)
        self.reads.add(scoped)
        if watched := self._store.kind_cache(read):
            found = watched.find(scoped)
            if not found and not self._is_confirmed(scoped, None):
                self._unconfirmed.append(scoped)
            return found
        if (recalled := self._recall(scoped)) is None:
            raise Unresolved(scoped)
        return recalled

    def evaluate(self, read: Evaluate) -> list[Any]:
        result = self._fetched.get(read)
        if result is None:
            raise Unresolved(read)
        if isinstance(result, JqError):
            raise result
        return list(result)

    async def _shared(
        self, key: Hashable, call: Callable[[], Coroutine[Any, Any, object]], patience: float = READ_PATIENCE_SECONDS
    ) -> Any:
        if self._waits:
            return await self._waits.share(self._store.flights, (key, self._urgent), call, patience)
        async with asyncio.timeout_at(self.admission.deadline if self.admission else None):
            return await self._store.flights.share((key, self._urgent), call)

    def _recall(self, read: Read) -> tuple[Object, ...] | None:
        recalled = self._store.unwatched.recall(read, self._began)
        if recalled is None and read in self._fetched and not self._store.kind_cache(read):
            # The shared entry expired during this decision. Use our own answer, or `answer` would fetch in a loop.
            self._store.unwatched.restore(read, self._fetched[read], self._began)
            return self._own_answer(read)
        return recalled

    def _unresolved(self, read: Read, uid: str | None) -> Unresolved:
        if uid:
            self._expected_uids[read] = uid
        return Unresolved(read)

    def _is_confirmed(self, read: Read, uid: str | None) -> bool:
        if isinstance(failure := self._fetched.get(read), ApiError):
            raise failure  # a miss that is taken for true could give a group the wrong name, or the wrong gang
        return read in self._fetched or self._store.is_confirmed(read, uid or self._owner_uid)

    def _own_answer(self, read: Read) -> tuple[Object, ...]:
        if (answer := self._fetched.get(self._store.scoped(read))) is None:
            raise Unresolved(read)
        if isinstance(answer, ApiError):
            raise answer
        return tuple(answer)

    async def _evaluate(self, read: Evaluate) -> None:
        try:
            self._fetched[read] = await self._shared(read, lambda: self._store.jq.evaluate(read, urgent=self._urgent))
        except JqError as error:
            self._fetched[read] = error
