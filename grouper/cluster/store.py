"""The grouper's view of a live cluster: informer caches, and reads from the API server where they cannot answer.

Every change that it learns of, by a watch or by a read, is announced to its listeners as the reads whose answer may
have changed. That is how the reconciler knows which pods and groups to look at again.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeGuard

import structlog
from cachetools import LRUCache

from grouper.api import POD, Object
from grouper.cluster.kind_cache import KindCache
from grouper.cluster.refusals import Refusals
from grouper.cluster.unwatched import Answer, UnwatchedReads
from grouper.cluster.watches import Watches, slot_of
from grouper.decision.decide import Decider
from grouper.hub import GROUP_CRD
from grouper.karta.pool import Pool
from grouper.model.problems import Problem
from grouper.model.reads import Detail, Evaluate, Get, Prefix, Read, Search, Unresolved
from grouper.model.target import Target
from grouper.model.traits import QuotaSystem
from grouper.queues.checker import QueueChecker
from grouper.queues.checks import QueueChoice, check_queue, queue_use
from grouper.queues.reviews import GrantReviews
from grouper.timings import GrouperTimings
from kubeio.cache import Cache
from kubeio.client import Client, Query
from kubeio.discovery import Discovery
from kubeio.errors import ApiError, NotServed
from kubeio.names import is_label_key, is_label_value
from kubeio.resources import ANY_VERSION, CRDS, PODS, Gvk, Json, Key, Resource
from kubeio.tasks import SingleFlight, running, wait_briefly

READS_PER_KIND = 16
"""How many background reads of one kind may be in flight, so that a kind whose reads hang leaves room for others."""

log = structlog.get_logger()


class Change(NamedTuple):
    """An object before and after, as far as a watch has told."""

    old: Object | None
    new: Object | None
    only_progress: bool
    """Only `Kind.progress_fields` differ."""


class Listener(Protocol):
    def changed(self, read: Read, change: Change) -> None:
        """Take in that a read may have another answer."""

    def depends_on(self, read: Read) -> bool: ...

    def retry(self, target: Target, group: Key) -> None:
        """Take in that a group which the cluster refused is worth another try."""


class Store:
    """Until it is `run`, nothing is listed and every read is live."""

    def __init__(self, client: Client, decider: Decider, timings: GrouperTimings | None = None) -> None:
        self.decider = decider
        self.timings = timings = timings or GrouperTimings()
        self.watches = Watches(client, decider, self._announce)
        self.unwatched = UnwatchedReads(timings)
        self.queues = QueueChecker(decider.targets)
        self.jq = Pool(timings)
        self.flights: SingleFlight[Hashable, Any] = SingleFlight()
        self._client = client
        self._urgent = client.urgent()
        self.grants = GrantReviews(self._urgent, timings, is_enforced=decider.settings.queue_access == "enforce")
        self.refusals = Refusals(self.grants, timings, self._retry)
        self._discovery = Discovery(self._urgent)
        self._confirmed: LRUCache[int, bool] = LRUCache(20_000)  # hashes, as an owner's name may be of any length
        self._read_slots: dict[Resource, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(READS_PER_KIND))
        self._cluster_scoped = {(GROUP_CRD.group, GROUP_CRD.kind)}
        self._listeners: list[Listener] = []
        self._group_kinds = {cache.resource.gvk for cache in self.watches.groups.values()}
        self._members = {target: cache.index(_named_group(target)) for target, cache in self.watches.pods.items()}
        self._gangs = {target: cache.index(_named_gang(target)) for target, cache in self.watches.rationed.items()}

    def rationed_pods(self, target: QuotaSystem, namespace: str, gang: str) -> list[Object]:
        """The pods that podmuster has put in a quota system's group for this gang."""
        return self._gangs[target][namespace, gang]

    def pods(self, target: Target) -> Cache[Object]:
        return self.watches.pods[target]

    def groups(self, target: Target) -> Cache[Object]:
        return self.watches.groups[target]

    def pods_naming(self, target: Target, namespace: str, group: str) -> list[Object]:
        """The pods that name a group, finished ones too."""
        return self._members[target][namespace, group]

    def take_pods(self, pods: Iterable[Json]) -> None:
        """Fill a store that does not watch with these pods, which must be all that its reads could find."""
        for raw in pods:
            self.watches.kinds[POD.gvk, Detail.DECLARED].absorb(raw)
        for cache in self.watches.pods.values():
            cache.filled.set()

    def watched_queue_problems(self, target: Target, namespace: str, queue: QueueChoice) -> list[Problem]:
        """What is wrong with a queue, as far as the watches that already run can tell."""
        with contextlib.suppress(Unresolved):
            if (use := queue_use(target, namespace, queue)) and (problem := check_queue(use, _WatchedReader(self))):
                return [problem]
        return []

    def is_group(self, gvk: Gvk) -> bool:
        return gvk in self._group_kinds

    def kind_cache(self, read: Read) -> KindCache | None:
        watched = self.watches.kinds.get(slot_of(read))
        return watched if watched and watched.usable else None

    def scoped(self, read: Read) -> Read:
        """The read without a namespace, if its kind is known to have none."""
        is_global = read.namespace and (read.gvk.group, read.gvk.kind) in self._cluster_scoped
        return read._replace(namespace="") if is_global else read

    def confirm_miss(self, read: Read, uid: str) -> None:
        """Note that the server has confirmed a miss, for the workload with this uid."""
        self._confirmed[hash((read, uid))] = True

    def is_confirmed(self, read: Read, uid: str) -> bool:
        return bool(self._confirmed.get(hash((read, uid))))

    @contextlib.contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def run(self) -> None:
        try:
            async with running(self.watches.run(), self.refusals.run()) as tasks:
                while True:
                    await asyncio.sleep(1)
                    self.decider.gangs.expire()
                    for read in self.unwatched.take_due():
                        tasks.create_task(self._revisit(read))
        finally:
            self.close()

    def close(self) -> None:
        self.flights.cancel()
        self.grants.close()
        self.jq.close()

    async def await_fill(self, read: Read) -> None:
        """Start the watch that would answer `read`, and wait for its list, which is cheaper than many GETs."""
        with contextlib.suppress(ApiError):  # the read that follows meets it too, and reports it
            await self._resolve(read)
            if self.watches.are_running and (watched := self.watches.kinds.get(slot_of(read))):
                for cache in watched.caches:
                    listed = -1
                    while not cache.tried.is_set() and listed < (listed := len(cache.keys())):
                        await wait_briefly(cache.tried, self.timings.first_list)

    async def read_live(self, read: Read, *, urgent: bool) -> Answer:
        """Ask the server, and put the answer where the next decision finds it."""
        try:
            return await self._read(read, urgent=urgent)
        except ApiError as error:
            return self._take_failure(read, error)

    async def _read(self, read: Read, *, urgent: bool) -> Answer:
        try:
            return self._take_answer(read, await self._fetch(read, urgent=urgent))
        except RecursionError as error:
            problem = f"its {read.gvk.kind} is nested hundreds of levels deep, which is too deep to read; flatten it"
            raise ApiError(422, problem) from error

    def _take_failure(self, read: Read, error: ApiError) -> ApiError:
        read = self.scoped(read)
        # A passing failure says nothing of the object, so the pods that rest on the last answer are left as they are.
        if not is_whole_pod(read) and self.unwatched.keep(read, error) and not error.transient:
            self._announce([read])
        return error

    def _take_answer(self, read: Read, found: list[Json]) -> Answer:
        read, slot = self.scoped(read), slot_of(read)
        answer = tuple(map(self.watches.projection(slot[1]), found))
        if is_whole_pod(read):
            return answer  # too large to keep
        if watched := self.watches.kinds.get(slot):
            for raw in found:
                watched.absorb(raw)
        out_of_scope = read.gvk == POD.gvk and not all(map(self.watches.scheduler_of, found))
        if watched and watched.usable and not out_of_scope:
            self._hand_over(read, watched)
        elif self.unwatched.keep(read, answer):
            self._announce([read])
        return answer

    def _hand_over(self, read: Read, watched: KindCache) -> None:
        """Let a watch answer from now on. That is news only if its answer differs, as every pod may rest on it."""
        if self.unwatched.give_up(read, watched.answer):
            self._announce([read])

    async def _revisit(self, read: Read) -> None:
        if not any(listener.depends_on(read) for listener in self._listeners):
            self.unwatched.drop(read)
        elif self.scoped(read) != read:
            self.unwatched.drop(read)
            self._announce([read])  # its kind has turned out to have no namespace
        elif (watched := self.kind_cache(read)) and read.gvk != POD.gvk:
            self._hand_over(read, watched)
        else:
            try:
                await self._read(read, urgent=False)
            except Exception as error:  # noqa: BLE001 - one bad object must not stop the others
                if isinstance(error, ApiError) and not error.transient:
                    self._take_failure(read, error)
                elif self.unwatched.note_failed_refresh(read):
                    log.warning("cache.failing", resource=str(read.gvk), cause=str(error))

    async def _fetch(self, read: Read, *, urgent: bool) -> list[Json]:
        resource, client = await self._resolve(read), self._urgent if urgent else self._client
        if (query := self._selector(read)) is None:
            return []
        try:
            async with contextlib.nullcontext() if urgent else self._read_slots[resource]:
                if isinstance(read, Get):
                    raw = await client.get(resource, (read.namespace, read.name))
                    return [raw] if raw else []
                listed = await client.list(resource, read.namespace, query)
        except NotServed:
            self._discovery.forget()
            raise
        in_scope = filter(self.watches.scheduler_of, listed) if resource == PODS else listed
        return [raw for raw in in_scope if read.finds(Object(raw))]

    def _selector(self, read: Read) -> Query | None:
        """The query that narrows a list to what `read` asks for. None for labels that no object can have."""
        terms = []
        for path, value in zip(read.paths, read.values, strict=True) if _is_exact_search(read) else ():
            if path[:2] == ("metadata", "labels"):
                if not is_label_key(path[2]) or (value and not is_label_value(value)):
                    return None
                terms.append(f"{path[2]}={value}")
        return {"labelSelector": ",".join(terms)} if terms else {}

    async def _resolve(self, read: Read) -> Resource:
        """Find the resource that `read` is about, and start its watch if it should have one."""
        if resource := self.watches.standing.get(read.gvk):
            return resource
        resource = CRDS if read.gvk == GROUP_CRD.gvk else await self._discovery.resolve(read.gvk)
        if not resource.namespaced:
            self._cluster_scoped.add((read.gvk.group, read.gvk.kind))
        # Anyone can make up versions in an owner reference, and each must not cost a watch.
        if read.gvk == GROUP_CRD.gvk or read.gvk.version in (resource.gvk.version, ANY_VERSION):
            self.watches.start(read, resource)
        return resource

    def _retry(self, target: Target, group: Key) -> None:
        for listener in self._listeners:
            listener.retry(target, group)

    def _announce(self, reads: Iterable[Read], old: Object | None = None, new: Object | None = None) -> None:
        only_progress = old is not None and new is not None and self.decider.hub.only_progressed(old, new)
        for read in reads:
            if old or new:
                # An answer from before the watch began would stand in for the object once that is deleted.
                self.unwatched.drop(read)
            # A Karta's expressions may read any field of a whole object.
            is_whole = isinstance(read, Get) and read.detail
            for listener in self._listeners:
                listener.changed(read, Change(old, new, only_progress and not is_whole))


class _WatchedReader:
    """A Reader for work that is not worth a request. It raises `Unresolved` for a kind that is not watched."""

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


def is_whole_pod(read: Read) -> bool:
    """Whether it asks for more of a pod than the cache keeps, as a Karta may."""
    return isinstance(read, Get) and bool(read.detail) and read.gvk == POD.gvk


def _is_exact_search(read: Read) -> TypeGuard[Search]:
    return isinstance(read, Search) and read.filter.bucket_width == 1


def _named_group(target: Target) -> Callable[[Object], list[tuple[str, str]]]:
    return lambda pod: [(pod.namespace, name)] if (name := target.group_of(pod)) else []


def _named_gang(target: QuotaSystem) -> Callable[[Object], list[tuple[str, str]]]:
    return lambda pod: [(pod.namespace, target.gang_of(pod))]
