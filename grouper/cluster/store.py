"""The grouper's view of a live cluster: informer caches, and reads from the API server where they cannot answer.

Every change that it learns of, by a watch or by a read, is announced to its listeners as the reads whose answer may
have changed. That is how the reconciler knows which pods and groups to look at again.
"""

from __future__ import annotations

import asyncio
import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from cachetools import LRUCache

from grouper import marks
from grouper.api import POD, Object
from grouper.cluster.grants import Grants
from grouper.cluster.kind_cache import KindCache
from grouper.cluster.unwatched import Answer, Lookup, UnwatchedReads
from grouper.decision.decide import Decider
from grouper.hub import DEFAULTS, GROUP_CRD, whole
from grouper.karta.pool import ADMISSION_SECONDS, BACKGROUND_SECONDS, Pool
from grouper.model.reads import Evaluate, Get, Read, Search
from grouper.model.target import Target
from kubeio.cache import Cache
from kubeio.client import Client, Query
from kubeio.discovery import Discovery
from kubeio.errors import ApiError, Forbidden, NotServed
from kubeio.names import is_label_key, is_label_value
from kubeio.resources import ANY_VERSION, CONFIG_MAPS, CRDS, PODS, Gvk, Json, Resource
from kubeio.tasks import SingleFlight, running, together, wait_briefly

FILL_SECONDS = 30.0

Slot = tuple[Gvk, bool]
"""The key of a KindCache: its kind, and whether it keeps objects whole."""


class Listener(Protocol):
    def changed(self, read: Read, *, only_progress: bool) -> None:
        """With `only_progress`, nothing changed but `Kind.progress_fields`."""

    def depends_on(self, read: Read) -> bool: ...


class Store:
    """Pods and groups are watched from the start. Any other declared kind is watched from its first use."""

    def __init__(self, client: Client, decider: Decider, *, watch: bool = True) -> None:
        """With `watch` false nothing is listed, and every read is live."""
        self.decider = decider
        self.unwatched = UnwatchedReads()
        self.confirmed: LRUCache[tuple[Read, str], bool] = LRUCache(20_000)
        """Misses that the server has confirmed, each for one workload."""
        self.jq = {True: Pool(ADMISSION_SECONDS, size=4), False: Pool(BACKGROUND_SECONDS, size=2)}
        """By whether the caller is urgent."""
        self.flights: SingleFlight[tuple[Read, bool], object] = SingleFlight()
        self._client = client
        self._urgent = client.urgent()
        self.grants = Grants(self._urgent, is_enforced=decider.settings.queue_access == "enforce")
        self._watch = watch
        self._discovery = Discovery(self._urgent)
        self._cluster_scoped = {(GROUP_CRD.group, GROUP_CRD.kind)}
        self._listeners: list[Listener] = []
        self._watches: dict[Slot, asyncio.Task[None]] = {}
        self._pods = {target: self._pod_cache(target) for target in decider.reconciled}
        self._groups = {target: self._cache(target.groups.resource) for target in decider.reconciled if target.groups}
        self._kind_caches = {(POD.gvk, False): KindCache(POD.gvk, list(self._pods.values()), self._announce)}
        for cache in self._groups.values():
            self._kind_caches[cache.resource.gvk, False] = KindCache(cache.resource.gvk, [cache], self._announce)
        if defaults := decider.settings.defaults_config_map:
            only = {"fieldSelector": f"metadata.name={defaults[1]}"}
            cache = Cache(
                client, CONFIG_MAPS, decider.hub.project, namespace=defaults[0], query=only, same=Object.same_as
            )
            self._kind_caches[DEFAULTS.gvk, False] = KindCache(DEFAULTS.gvk, [cache], self._announce)
        self._standing_resources = {POD.gvk: PODS} | {
            gvk: cache.resource for (gvk, _), watched in self._kind_caches.items() for cache in watched.caches
        }
        self._group_kinds = {cache.resource.gvk for cache in self._groups.values()}
        self._standing = [cache for watched in self._kind_caches.values() for cache in watched.caches]
        self._members = {target: cache.index(_named_group(target)) for target, cache in self._pods.items()}

    @property
    def ready(self) -> bool:
        """A target whose CRD is missing, or may not be read, must not keep the others' pods from being grouped.

        Its own pods wait, and the cache logs the cause. But with no target at all to serve, the grouper is not ready.
        """
        filled = [cache.filled.is_set() for cache in self._groups.values()]
        unavailable = [isinstance(cache.problem, NotServed | Forbidden) for cache in self._groups.values()]
        has_groups = all(map(operator.or_, filled, unavailable)) and (any(filled) or not filled)
        return has_groups and all(cache.filled.is_set() for cache in self._pods.values())

    def pods(self, target: Target) -> Cache[Object]:
        return self._pods[target]

    def groups(self, target: Target) -> Cache[Object]:
        return self._groups[target]

    def pods_naming(self, target: Target, namespace: str, group: str) -> list[Object]:
        """The pods that name a group, finished ones too."""
        return self._members[target][namespace, group]

    def take_pods(self, pods: Iterable[Json]) -> None:
        """For a store that does not watch: answer from these, which must be all the pods of one namespace."""
        for raw in pods:
            self._kind_caches[POD.gvk, False].absorb(raw)
        for cache in self._pods.values():
            cache.filled.set()

    def is_group(self, gvk: Gvk) -> bool:
        return gvk in self._group_kinds

    def kind_cache(self, read: Lookup) -> KindCache | None:
        watched = self._kind_caches.get(_slot(read))
        return watched if watched and watched.usable else None

    def scoped(self, read: Lookup) -> Lookup:
        """The read without a namespace, if its kind is known to have none."""
        is_global = read.namespace and (read.gvk.group, read.gvk.kind) in self._cluster_scoped
        return read._replace(namespace="") if is_global else read

    @contextlib.contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def run(self) -> None:
        try:
            async with running(*(cache.run() for cache in self._standing)):
                while True:
                    await asyncio.sleep(1)
                    await asyncio.gather(*map(self._revisit, self.unwatched.due()))
        finally:
            self.close()

    def close(self) -> None:
        self.flights.cancel()
        self.grants.close()
        for task in self._watches.values():
            task.cancel()
        for pool in self.jq.values():
            pool.close()

    async def await_fill(self, read: Lookup) -> bool:
        """Start the watch that would answer `read`, and say whether it now does. A list is cheaper than many GETs."""
        with contextlib.suppress(ApiError):
            await self._resolve(read)
            if watched := self._kind_caches.get(_slot(read)):
                for cache in watched.caches if self._watch else ():
                    await wait_briefly(cache.tried, FILL_SECONDS)
        return self.kind_cache(read) is not None

    async def read_live(self, read: Lookup, *, urgent: bool) -> Answer:
        """Ask the server, and put the answer where the next decision finds it."""
        answer: Answer
        slot = _, is_whole = _slot(read)
        try:
            found = await self._fetch(read, self._urgent if urgent else self._client)
            answer = tuple(map(whole if is_whole else self.decider.hub.project, found))
        except ApiError as error:
            answer, found = error, []
        read = self.scoped(read)
        if read.gvk == POD.gvk and is_whole:
            return answer  # too large to keep
        if watched := self._kind_caches.get(slot):
            for raw in found:
                watched.absorb(raw)
        out_of_scope = (
            read.gvk == POD.gvk and isinstance(read, Get) and any(not self._scheduler_of(raw) for raw in found)
        )
        if isinstance(answer, ApiError) or out_of_scope or not (watched and watched.usable):
            changed = self.unwatched.keep(read, answer)
        else:
            changed = self.unwatched.drop(read)
        if changed:
            self._announce([read])
        return answer

    async def _revisit(self, read: Lookup) -> None:
        if not any(listener.depends_on(read) for listener in self._listeners):
            self.unwatched.drop(read)
        elif self.scoped(read) != read or (self.kind_cache(read) and read.gvk != POD.gvk):
            self.unwatched.drop(read)
            self._announce([read])  # a watch has taken over
        else:
            await self.read_live(read, urgent=False)

    async def _fetch(self, read: Lookup, client: Client) -> list[Json]:
        resource = await self._resolve(read)
        try:
            if isinstance(read, Get):
                raw = await client.get(resource, (read.namespace, read.name))
                return [raw] if raw else []
            if (query := self._selector(read)) is None:
                return []
            listed = await client.list(resource, read.namespace, query)
        except NotServed:
            self._discovery.forget()
            raise
        in_scope = filter(self._scheduler_of, listed) if resource == PODS else listed
        return [raw for raw in in_scope if read.finds(Object(raw))]

    def _selector(self, read: Lookup) -> Query | None:
        """None for labels that no object can have."""
        terms = []
        for path, value in zip(read.paths, read.values, strict=True) if isinstance(read, Search) else ():
            if path[:2] == ("metadata", "labels"):
                if not is_label_key(path[2]) or (value and not is_label_value(value)):
                    return None
                terms.append(f"{path[2]}={value}")
        if self.is_group(read.gvk) and self.kind_cache(read):
            # A list from etcd decodes every group in the namespace, and this runs for each new workload. It only looks
            # for groups that an old release left, so the API server's own cache is recent enough.
            return {"labelSelector": ",".join([*terms, f"!{marks.MANAGED}"]), "resourceVersion": "0"}
        return {"labelSelector": ",".join(terms)} if terms else {}

    async def _resolve(self, read: Lookup) -> Resource:
        """Also starts the kind's watch, if it should have one."""
        if read.gvk in self._standing_resources:
            return self._standing_resources[read.gvk]
        if read.gvk == GROUP_CRD.gvk:
            self._watch_group_crds()
            return CRDS
        resource = await self._discovery.resolve(read.gvk)
        if not resource.namespaced:
            self._cluster_scoped.add((read.gvk.group, read.gvk.kind))
        if read.gvk.version not in (resource.gvk.version, ANY_VERSION):
            return resource  # anyone can make up versions in an owner reference, and each must not cost a watch
        slot = _, is_whole = _slot(read)
        watched = self._kind_caches.get(slot)
        wanted = is_whole or self.decider.hub.declares(read.gvk)
        if self._watch and wanted and not (watched and watched.caches[0].resource == resource):
            if slot in self._watches:
                self._watches[slot].cancel()
            cache = Cache(self._client, resource, whole, same=Object.same_as) if is_whole else self._cache(resource)
            self._kind_caches[slot] = KindCache(read.gvk, [cache], self._announce, whole=is_whole)
            self._watches[slot] = asyncio.create_task(cache.run())
        return resource

    def _watch_group_crds(self) -> None:
        """Each is watched by name, which is all that the role allows."""
        slot = GROUP_CRD.gvk, False
        if self._watch and slot not in self._watches:
            groups = (target.groups for target in self.decider.reconciled)
            caches = [self._crd_cache(each.crd_name) for each in groups if each and each.semi_preemptible_field]
            self._kind_caches[slot] = KindCache(GROUP_CRD.gvk, caches, self._announce)
            self._watches[slot] = asyncio.create_task(together(*(cache.run() for cache in caches)))

    def _crd_cache(self, name: str) -> Cache[Object]:
        def project(raw: Json) -> Object | None:
            return self.decider.hub.project(raw) if raw["metadata"]["name"] == name else None

        return Cache(self._client, CRDS, project, query={"fieldSelector": f"metadata.name={name}"}, same=Object.same_as)

    def _cache(self, resource: Resource) -> Cache[Object]:
        hub = self.decider.hub
        return Cache(self._client, resource, hub.project, same=Object.same_as, shape=hub.shape(resource.gvk))

    def _pod_cache(self, target: Target) -> Cache[Object]:
        scheduler = target.scheduler_name

        def project(raw: Json) -> Object | None:
            return self.decider.hub.project(raw) if self._scheduler_of(raw) == scheduler else None

        query = {"fieldSelector": f"spec.schedulerName={scheduler}"}
        if selector := self.decider.settings.pod_selector:
            query["labelSelector"] = ",".join(f"{key}={value}" for key, value in selector.items())
        return Cache(
            self._client, PODS, project, query=query, same=Object.same_as, shape=self.decider.hub.shape(POD.gvk)
        )

    def _scheduler_of(self, pod: Json) -> str | None:
        """The pod's scheduler, if the pod is one that we watch."""
        scheduler: str = pod["spec"].get("schedulerName", "")
        selected = self.decider.settings.pod_selector.items() <= (pod["metadata"].get("labels") or {}).items()
        return scheduler if selected and self.decider.by_scheduler.get(scheduler) in self._pods else None

    def _announce(self, reads: Iterable[Read], old: Object | None = None, new: Object | None = None) -> None:
        only_progress = old is not None and new is not None and self.decider.hub.only_progressed(old, new)
        for read in reads:
            if (old or new) and not isinstance(read, Evaluate):
                # An answer from before the watch began would stand in for the object once that is deleted.
                self.unwatched.drop(read)
            # A Karta's expressions may read any field of a whole object.
            is_whole = isinstance(read, Get) and read.whole
            for listener in self._listeners:
                listener.changed(read, only_progress=only_progress and not is_whole)


def _named_group(target: Target) -> Callable[[Object], list[tuple[str, str]]]:
    return lambda pod: [(pod.namespace, name)] if (name := target.group_of(pod)) else []


def _slot(read: Lookup) -> Slot:
    return read.gvk, isinstance(read, Get) and read.whole
