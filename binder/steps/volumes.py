"""Step: each of the pod's volume claims bound, to a volume that the node can reach."""

from __future__ import annotations

import asyncio
import time

from binder.model import Pod, Request
from binder.settings import VOLUMES
from binder.state import ClusterState
from binder.steps import volume_rules as rules
from binder.steps.base import RECHECK_SECONDS, BindFailed, Pass, Waiting
from binder.steps.volume_rules import name_of
from kubeio.cache import Cache
from kubeio.errors import Conflict
from kubeio.resources import Gvk, Json, Resource, key_of
from kubeio.tasks import together

CLAIMS = Resource(Gvk("", "v1", "PersistentVolumeClaim"), "persistentvolumeclaims")
PERSISTENT_VOLUMES = Resource(Gvk("", "v1", "PersistentVolume"), "persistentvolumes", namespaced=False)
CLASSES = Resource(Gvk("storage.k8s.io", "v1", "StorageClass"), "storageclasses", namespaced=False)
DRIVERS = Resource(Gvk("storage.k8s.io", "v1", "CSIDriver"), "csidrivers", namespaced=False)
CAPACITIES = Resource(Gvk("storage.k8s.io", "v1", "CSIStorageCapacity"), "csistoragecapacities")


class Volumes:
    name = VOLUMES

    def __init__(self, cluster: ClusterState) -> None:
        self._client = cluster.client
        self._timeout = cluster.settings.steps.volume_timeout
        self._caches = self._claims, self._volumes, self._classes = tuple(
            Cache(cluster.client, resource, _trimmed) for resource in (CLAIMS, PERSISTENT_VOLUMES, CLASSES)
        )
        self._volumes_by_class = self._volumes.index(lambda volume: [rules.class_of(volume)])
        self._wanted = asyncio.Event()
        self._matching = asyncio.Lock()  # so that no volume is offered to two claims

    async def run(self) -> None:
        """Nothing is watched until a pod has a claim."""
        await self._wanted.wait()
        await together(*(cache.run() for cache in self._caches))

    async def apply(self, run: Pass) -> None:
        if not run.pod.volume_claims:
            return
        self._wanted.set()
        for cache in self._caches:
            await cache.first_fill()
        try:
            await self._advance(run)
        except (BindFailed, Conflict):
            await self._read_live(run.pod)  # the cache may be stale, so read again before failing the bind
            await self._advance(run)

    async def undo(self, pod: Pod, request: Request | None) -> None:
        """Nothing: the PV controller or a provisioner may have acted on our writes, and data may be there."""

    async def _advance(self, run: Pass) -> None:
        pod, attempt = run.pod, run.attempt
        claims = [
            rules.usable_claim(name, self._claims.get((pod.namespace, name)), pod, ephemeral=ephemeral)
            for name, ephemeral in pod.volume_claims
        ]
        pending = [claim for claim in claims if not self._is_ready(run, claim)]
        if new := [claim for claim in pending if name_of(claim) not in attempt.matched_volumes]:
            await self._start_binding(run, new)
        if pending:
            attempt.volumes_since = attempt.volumes_since or time.monotonic()
            if time.monotonic() - attempt.volumes_since > self._timeout:
                raise BindFailed(
                    f"the volume claim {name_of(pending[0])} was not bound in {self._timeout:g} s; see its events"
                )
            raise Waiting(RECHECK_SECONDS)

    def _is_ready(self, run: Pass, claim: Json) -> bool:
        name, awaited = name_of(claim), run.attempt.matched_volumes
        if rules.is_bound(claim):
            if volume := self._volumes.get(("", claim["spec"]["volumeName"])):
                rules.check_reachable(volume, run.node)
                return True
            if name not in awaited or awaited[name]:  # one that was provisioned just now may not show yet
                raise BindFailed(f"the volume {claim['spec']['volumeName']} of the claim {name} does not exist")
        elif name not in awaited:
            return False
        elif offered := awaited[name]:
            volume = self._volumes.get(("", offered))
            if not (volume and rules.names_claim(volume, claim) and volume["spec"]["claimRef"].get("uid")):
                raise BindFailed(f"the volume {offered} is no longer held for the claim {name}")
        elif rules.annotation(claim, rules.SELECTED_NODE) != run.node.name:
            raise BindFailed(f"the provisioner of the claim {name} has turned down the node {run.node.name}")
        return False

    async def _start_binding(self, run: Pass, claims: list[Json]) -> None:
        """All checks come before the first write."""
        async with self._matching:
            offers: dict[str, Json] = {}
            to_provision = []
            for claim in sorted(claims, key=rules.requested):
                taken = set(map(name_of, offers.values()))
                if volume := await self._choose(run, claim, taken):
                    offers[name_of(claim)] = volume
                else:
                    to_provision.append(claim)
            for claim in claims:
                if volume := offers.get(name_of(claim)):
                    await self._offer(run, volume, claim)
        for claim in to_provision:
            if rules.annotation(claim, rules.SELECTED_NODE) is None:
                await self._patch(run, self._claims, claim, {"annotations": {rules.SELECTED_NODE: run.node.name}}, {})
            run.attempt.matched_volumes[name_of(claim)] = None

    async def _choose(self, run: Pass, claim: Json, taken: set[str]) -> Json | None:
        """A volume for the claim, or None if one can be provisioned."""
        name, selected = name_of(claim), rules.annotation(claim, rules.SELECTED_NODE)
        storage_class = rules.waiting_class(claim, self._classes.get(("", rules.class_of(claim))))
        if claim["spec"].get("volumeName"):
            raise BindFailed(
                f"the volume claim {name} names the volume {claim['spec']['volumeName']} and is not bound to it yet"
            )
        if selected not in (None, run.node.name):
            raise BindFailed(f"the volume claim {name} is being provisioned for the node {selected}")
        candidates = (each for each in self._volumes_by_class[rules.class_of(claim)] if name_of(each) not in taken)
        if selected is None and (volume := rules.static_match(claim, candidates, run.node)):
            return volume
        rules.check_provisionable(claim, storage_class, run.node, None)
        driver = await self._client.get(DRIVERS, ("", storage_class["provisioner"]))
        if driver and driver["spec"].get("storageCapacity"):
            rules.check_provisionable(claim, storage_class, run.node, await self._client.list(CAPACITIES))
        return None

    async def _offer(self, run: Pass, volume: Json, claim: Json) -> None:
        is_named = rules.names_claim(volume, claim)
        if not (is_named and volume["spec"]["claimRef"].get("uid")):
            identity = {field: claim["metadata"][field] for field in ("namespace", "name", "uid", "resourceVersion")}
            reference = {"apiVersion": "v1", "kind": CLAIMS.gvk.kind, **identity}
            metadata = {} if is_named else {"annotations": {rules.BOUND_BY_CONTROLLER: "yes"}}
            await self._patch(run, self._volumes, volume, metadata, {"claimRef": reference})
        run.attempt.matched_volumes[name_of(claim)] = name_of(volume)

    @staticmethod
    async def _patch(run: Pass, cache: Cache[Json], obj: Json, metadata: Json, spec: Json) -> None:
        patch = {"metadata": metadata | {"resourceVersion": obj["metadata"]["resourceVersion"]}, "spec": spec}
        cache.absorb(await run.client.patch(cache.resource, key_of(obj), patch))

    async def _read_live(self, pod: Pod) -> None:
        claims = [
            claim for name, _ in pod.volume_claims if (claim := await self._claims.refresh((pod.namespace, name)))
        ]
        for claim in claims:
            if rules.is_bound(claim):
                await self._volumes.refresh(("", claim["spec"]["volumeName"]))
            else:
                await self._classes.refresh(("", rules.class_of(claim)))
        if not all(map(rules.is_bound, claims)):
            async for _, volumes in self._client.pages(PERSISTENT_VOLUMES):
                for volume in volumes:
                    self._volumes.absorb(volume)


def _trimmed(raw: Json) -> Json:
    annotations = raw["metadata"].get("annotations", {})
    kept = {
        key: annotations[key]
        for key in (rules.SELECTED_NODE, rules.BIND_COMPLETED, rules.CLASS_ANNOTATION)
        if key in annotations
    }
    return raw | {"metadata": raw["metadata"] | {"managedFields": None, "annotations": kept}}
