"""Runs the decision function against a live cluster.

That function cannot wait. When a read is not in a cache it raises `Unresolved`, and `CachedReader` then fetches the
object and calls the function again. A cache can lag, so a miss may be wrong, and misses are confirmed as follows:

- A miss by name is confirmed with the API server once for each direct owner. After that the watch is trusted.
- An empty search, or a missing group, matters only for the name of a group that is about to be created. It is
  confirmed only then.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from grouper.api import Object
from grouper.cluster.slow_reads import SlowReads
from grouper.cluster.store import Store, is_whole_pod
from grouper.cluster.unwatched import Answer
from grouper.cluster.watches import slot_of
from grouper.hub import PRIORITY_CLASS, whole
from grouper.karta.worker import JqError
from grouper.model.decision import Decision
from grouper.model.reads import Evaluate, Get, Prefix, Read, Search, Unresolved
from grouper.model.target import Target
from kubeio.errors import ApiError
from kubeio.resources import Json
from kubeio.workqueue import Postponed

T = TypeVar("T")


@dataclass(slots=True)
class Admission:
    """What a reader knows of the review that it serves."""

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
        slow_reads: SlowReads | None = None,
        can_wait: bool = True,
    ) -> None:
        """With `live`, every read goes to the API server. With `slow_reads`, a slow one raises Postponed.

        can_wait: a kind's first list is waited for even if it is slow, as that saves a request for each object.
        """
        self.reads: set[Read] = set()
        """All that its answers have rested on."""
        self.admission = admission
        self._store = store
        self._pod = pod
        self._urgent = admission is not None
        self._live, self._can_wait = live, can_wait
        self._owner_uid = pod.owner_references[0]["uid"] if pod.owner_references else ""
        self._slow_reads = slow_reads
        self._began = slow_reads.began if slow_reads else time.monotonic()
        self._unconfirmed: list[Read] = []
        self._expected_uids: dict[Read, str] = {}
        self._fetched: dict[Read | Evaluate, Any] = {}

    async def decide(self, target: Target, **options: Any) -> Decision:
        """Decide the pod. If its group does not exist yet, confirm the misses that its name may rest on."""
        while True:
            self._unconfirmed = []
            decision = await self.answer(lambda: self._store.decider.decide(self._pod, target, self, **options))
            desired = decision.desired
            if not (self._unconfirmed and desired and target.groups):
                return decision
            if self._store.groups(target).get(desired.key):
                return decision
            news = [await self._fetch(miss) for miss in self._unconfirmed]
            if self.admission and not any(news):
                # Only the webhook may stop here. The reconciler would miss what changed during the wait.
                return decision

    async def answer(self, question: Callable[[], T]) -> T:
        """Call a function that reads from this Reader, and call it again after fetching each read that it lacks."""
        while True:
            try:
                return question()
            except Unresolved as unresolved:
                read = unresolved.read
            if isinstance(read, Evaluate):
                await self._evaluate(read)
            elif self._urgent or self._store.kind_cache(read) or not await self._await_fill(read):
                await self._fetch(read)

    async def check(self, key: Hashable, about: Get, question: Callable[[], T | None]) -> T | None:
        """As `answer`, for a check that reads only the kind of `about`, and gives None if it passes.

        It then is not run again until an object of that kind changes, which saves a burst a tenth of its CPU.
        """
        if not self._live and (watched := self._store.kind_cache(about)) and (reads := watched.passed.get(key)):
            self.reads |= reads
            return None
        earlier, self.reads = self.reads, set()
        try:
            fault = await self.answer(question)
            watched = None if fault or self._live else self._store.kind_cache(about)
            if watched and all(
                watched.get((read.namespace, read.name)) for read in self.reads if isinstance(read, Get)
            ):
                watched.passed[key] = frozenset(self.reads)
            return fault
        finally:
            self.reads |= earlier

    async def _await_fill(self, read: Read) -> bool:
        """Wait for the first list of the read's kind. Returns whether a watch now answers the read."""
        with contextlib.suppress(*() if self._can_wait else (Postponed,)):
            await self._shared(slot_of(read), lambda: self._store.await_fill(read))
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
        """Answer from the first source that applies:

        | If                                               | The answer is                              |
        |--------------------------------------------------|--------------------------------------------|
        | It asks for the whole of the pod under admission | The pod in the review                      |
        | It asks for another whole pod, or we are live    | What this reader has fetched itself        |
        | A watch has the object                           | The watched one                            |
        | It was fetched lately                            | That answer, which all readers share       |
        | A watch lacks the object                         | None, once the API server has confirmed it |

        Whatever must be fetched first raises `Unresolved`.
        """
        needs_whole_pod = read.detail and is_whole_pod(read)
        if needs_whole_pod and self.admission and read.name == self._pod.name and read not in self._fetched:
            self._fetched[read] = (whole(self.admission.whole_pod()),)
        if self._live or needs_whole_pod:
            return next(iter(self._own_answer(read)), None)
        scoped = self._store.scoped(read)
        self.reads.add(scoped)
        watched = self._store.kind_cache(read)
        found = watched.get((scoped.namespace, read.name)) if watched else None
        if found is None or uid not in (None, found.uid):
            if (recalled := self._recall(scoped)) is None and not watched:
                raise self._unresolved(scoped, uid)
            found = next(iter(recalled or ()), found)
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

    async def _shared(self, key: Hashable, call: Callable[[], Coroutine[Any, Any, object]]) -> Any:
        """Make a call, or join the one that another reader has in flight."""
        if self._slow_reads:
            patience = self._store.timings.read_patience
            return await self._slow_reads.share(self._store.flights, (key, self._urgent), call, patience)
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


async def priority_of(store: Store, group: Object) -> int | None:
    """The value of the group's PriorityClass, if it has one that exists."""
    if not (name := group.text("spec.priorityClassName")):
        return None
    reader = CachedReader(store, group)
    found = await reader.answer(lambda: reader.get(Get(PRIORITY_CLASS.gvk, "", name), confirm=False))
    return int(found.data.get("value", 0)) if found else None
