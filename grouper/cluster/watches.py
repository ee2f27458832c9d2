"""The grouper's informer caches. Pods and groups are watched from the start, and any other kind from its first use."""

from __future__ import annotations

import asyncio
import operator
from collections.abc import Callable

from grouper.api import POD, Object
from grouper.api.objects import in_phase_of
from grouper.cluster.kind_cache import KindCache, OnChange
from grouper.decision.decide import Decider
from grouper.hub import DEFAULTS, GROUP_CRD, whole
from grouper.model.groups import VariesByRelease
from grouper.model.reads import Detail, Get, Read
from grouper.model.target import Target
from grouper.model.traits import QuotaSystem
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.decoding import WHOLE, shape
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import CONFIG_MAPS, CRDS, PODS, Gvk, Json, Resource
from kubeio.tasks import running

Slot = tuple[Gvk, Detail]
"""The key of a KindCache."""


class Watches:
    def __init__(self, client: Client, decider: Decider, changed: OnChange) -> None:
        self._client = client
        self._decider = decider
        self._changed = changed
        self._task_group: asyncio.TaskGroup | None = None
        self._tasks: dict[Slot, list[asyncio.Task[None]]] = {}
        self.pods = {target: self._pod_cache(target) for target in decider.reconciled}
        self.groups = {each: self._group_cache(each.groups.resource) for each in decider.reconciled if each.groups}
        self.rationed = {each: self._rationed_cache(each) for each in decider.enabled if isinstance(each, QuotaSystem)}
        """The pods of the groups that podmuster made for each quota system, under any scheduler."""
        standing = {POD.gvk: list(self.pods.values())} | {each.resource.gvk: [each] for each in self.groups.values()}
        if defaults := decider.settings.defaults_config_map:
            standing[DEFAULTS.gvk] = [self._cache_of_one(CONFIG_MAPS, *defaults)]
        self.kinds = {(gvk, Detail.DECLARED): KindCache(gvk, caches, changed) for gvk, caches in standing.items()}
        self.standing = {gvk: each.resource for gvk, caches in standing.items() for each in caches} | {POD.gvk: PODS}
        """The resources that need no discovery."""

    @property
    def ready(self) -> bool:
        """Whether all pods are listed, and the groups of every target that can be served.

        A target whose CRD is missing, or may not be read, must not keep the others' pods from being grouped. Its own
        pods wait, and the cache logs the cause. But with no target at all to serve, the grouper is not ready.
        """
        filled = [cache.filled.is_set() for cache in self.groups.values()]
        unavailable = [isinstance(cache.problem, NotServed | Forbidden) for cache in self.groups.values()]
        has_groups = all(map(operator.or_, filled, unavailable)) and (any(filled) or not filled)
        return has_groups and all(cache.filled.is_set() for cache in (*self.pods.values(), *self.rationed.values()))

    @property
    def are_running(self) -> bool:
        """Whether `run` is under way. A command that only looks once never calls it, and reads live."""
        return self._task_group is not None

    async def run(self) -> None:
        """Run the watches, as tasks of one group, so that none can end unnoticed."""
        caches = (*(each for kind in self.kinds.values() for each in kind.caches), *self.rationed.values())
        async with running(*(each.run() for each in caches)) as group:
            try:
                self._task_group = group
                await asyncio.Event().wait()
            finally:
                self._task_group = None

    def start(self, read: Read, resource: Resource) -> None:
        """Watch the kind that `read` asks about, if it should have a watch and has none yet."""
        slot = gvk, detail = slot_of(read)
        watched = self.kinds.get(slot)
        if not self._task_group or (watched and all(each.resource == resource for each in watched.caches)):
            return
        if gvk == GROUP_CRD.gvk:  # each is watched by name, which is all that the role allows
            groups = (target.groups for target in self._decider.reconciled)
            names = (each.crd_name for each in groups if isinstance(each, VariesByRelease))
            caches = [self._cache_of_one(CRDS, "", name) for name in names]
        elif detail or self._decider.hub.declares(gvk):
            caches = [self._workload_cache(resource, detail)]
        else:
            return
        for task in self._tasks.get(slot, ()):  # the kind has moved to another version
            task.cancel()
        self.kinds[slot] = KindCache(gvk, caches, self._changed, detail)
        self._tasks[slot] = [self._task_group.create_task(cache.run()) for cache in caches]
        if watched:
            watched.announce_all()

    def projection(self, detail: Detail) -> Callable[[Json], Object]:
        return {Detail.DECLARED: self._decider.hub.project, Detail.WHOLE: whole}.get(detail, _without_status)

    def scheduler_of(self, pod: Json) -> str | None:
        """The pod's scheduler, if the pod is one that we watch."""
        scheduler: str = pod["spec"].get("schedulerName", "")
        selected = self._decider.settings.pod_selector.items() <= (pod["metadata"].get("labels") or {}).items()
        return scheduler if selected and self._decider.by_scheduler.get(scheduler) in self.pods else None

    def _workload_cache(self, resource: Resource, detail: Detail) -> Cache[Object]:
        """A cache that may lose its CRD, as when an operator is uninstalled. Pods that still need it are warned."""
        kept = WHOLE if detail else self._decider.hub.shape(resource.gvk)
        return Cache(self._client, resource, self.projection(detail), same=Object.same_as, shape=kept, optional=True)

    def _cache_of_one(self, resource: Resource, namespace: str, name: str) -> Cache[Object]:
        def project(raw: Json) -> Object | None:
            return self._decider.hub.project(raw) if raw["metadata"]["name"] == name else None

        query = {"fieldSelector": f"metadata.name={name}"}
        return Cache(self._client, resource, project, namespace=namespace, query=query, same=Object.same_as)

    def _group_cache(self, resource: Resource) -> Cache[Object]:
        hub = self._decider.hub

        def project(raw: Json) -> Object:
            # Other groupers copy a Deployment's whole manifest into the group of each of its pods.
            (raw["metadata"].get("annotations") or {}).pop(LAST_APPLIED, None)
            return hub.project(raw)

        return Cache(self._client, resource, project, same=Object.same_as, shape=hub.shape(resource.gvk))

    def _rationed_cache(self, target: QuotaSystem) -> Cache[Object]:
        def project(raw: Json) -> Object | None:
            # Without its status and its version, a pod is the same until it is ungated, ends or is deleted.
            pod = in_phase_of(raw, whole(raw).data | {"status": {}})
            return pod if target.is_marked(pod) else None

        deletion = "finalizers", "deletionGracePeriodSeconds"
        fields = shape(metadata=deletion, spec=["schedulerName", "schedulingGates"], status=["phase"])
        query = {"labelSelector": target.group_key}
        return Cache(self._client, PODS, project, query=query, same=Object.same_as, shape=fields)

    def _pod_cache(self, target: Target) -> Cache[Object]:
        hub, scheduler = self._decider.hub, target.scheduler_name

        def project(raw: Json) -> Object | None:
            annotations = raw["metadata"].get("annotations") or {}
            for key in [key for key in annotations if key.startswith(OF_THE_NETWORK)]:
                del annotations[key]
            return hub.project(raw) if self.scheduler_of(raw) == scheduler else None

        query = {"fieldSelector": f"spec.schedulerName={scheduler}"}
        if selector := self._decider.settings.pod_selector:
            query["labelSelector"] = ",".join(f"{key}={value}" for key, value in selector.items())
        return Cache(self._client, PODS, project, query=query, same=Object.same_as, shape=hub.shape(POD.gvk))


LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
OF_THE_NETWORK = ("cni.projectcalico.org/", "k8s.ovn.org/", "k8s.v1.cni.cncf.io/network-status")
"""Network plugins write these on each pod as it starts. They differ for every pod, and would have it decided again."""


def slot_of(read: Read) -> Slot:
    return read.gvk, read.detail if isinstance(read, Get) else Detail.DECLARED


def _without_status(raw: Json) -> Object:
    """The object without its status and its generation, which counts status updates if there is no subresource."""
    return whole(raw | {"status": None, "metadata": raw["metadata"] | {"generation": None}})
