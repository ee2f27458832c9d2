"""A step that gets each of the pod's volume claims bound to a volume that the node can reach."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict

from binder.model import Pod
from binder.settings import VOLUMES
from binder.state import ClusterState
from binder.steps import volume_rules as rules
from binder.steps.base import Attempt, BindFailed, Deadlines, Pass, Step, TryLater, Wake, require_filled
from binder.steps.locks import Locks
from binder.steps.volume_rules import name_of
from kubeio.cache import Cache
from kubeio.errors import ApiError, Conflict
from kubeio.resources import Gvk, Json, Key, Resource, key_of
from kubeio.tasks import together

CLAIMS = Resource(Gvk("", "v1", "PersistentVolumeClaim"), "persistentvolumeclaims")
PERSISTENT_VOLUMES = Resource(Gvk("", "v1", "PersistentVolume"), "persistentvolumes", namespaced=False)
CLASSES = Resource(Gvk("storage.k8s.io", "v1", "StorageClass"), "storageclasses", namespaced=False)
DRIVERS = Resource(Gvk("storage.k8s.io", "v1", "CSIDriver"), "csidrivers", namespaced=False)
CAPACITIES = Resource(Gvk("storage.k8s.io", "v1", "CSIStorageCapacity"), "csistoragecapacities")


class Volumes(Step):
    """It has no `undo`. The PV controller or a provisioner may have acted on its writes, and a volume may hold data."""

    name = VOLUMES

    def __init__(self, cluster: ClusterState, wake: Wake) -> None:
        self._cluster = cluster
        self._wake = wake
        self._deadlines = Deadlines(cluster.settings.steps.volume_timeout)
        self._matched: defaultdict[Attempt, dict[str, str | None]] = defaultdict(dict)
        """For each claim that an attempt has started to bind: the volume that it offered, or None for provisioning."""
        self._caches = self._claims, self._volumes, self._classes, self._drivers, self._capacities = tuple(
            Cache(cluster.client, resource, _trimmed)
            for resource in (CLAIMS, PERSISTENT_VOLUMES, CLASSES, DRIVERS, CAPACITIES)
        )
        self._volumes_by_class = self._volumes.index(lambda volume: [rules.class_of(volume)])
        self._capacities_by_class = self._capacities.index(lambda capacity: [capacity["storageClassName"]])
        self._is_needed = asyncio.Event()
        self._claim_locks: Locks[Key] = Locks(cluster.timings.lock_patience)  # so that no claim is offered two volumes
        self._being_offered: set[str] = set()  # so that no volume is offered to two claims

    async def run(self) -> None:
        """Runs the caches of storage objects, from the first bind of a pod that has a volume claim."""
        await self._is_needed.wait()
        unbound = self._cluster.pods.index(lambda pod: () if pod.node else _claim_keys(pod))

        def wake(claim: Key) -> None:
            for pod in unbound[claim]:
                self._wake(pod.key)

        def on_volume(_: Key, *versions: Json | None) -> None:
            for reference in (each["spec"].get("claimRef", {}) for each in versions if each):
                wake((reference.get("namespace", ""), reference.get("name", "")))

        self._claims.on_change(lambda key, *_: wake(key))
        self._volumes.on_change(on_volume)
        await together(*(cache.run() for cache in self._caches))

    async def apply(self, run: Pass) -> None:
        if not run.pod.volume_claims:
            return
        self._is_needed.set()
        for cache in self._caches:
            await require_filled(cache, self._cluster.timings)
        try:
            await self._advance(run)
        except (BindFailed, Conflict):
            await self._read_live(run)  # the cache may be stale, so read again before failing the bind
            await self._advance(run)

    def release(self, attempt: Attempt) -> None:
        self._deadlines.clear(attempt)
        self._matched.pop(attempt, None)

    async def _advance(self, run: Pass) -> None:
        async with contextlib.AsyncExitStack() as locks:
            for key in sorted(_claim_keys(run.pod)):
                await locks.enter_async_context(self._claim_locks.hold_or_try_later(key, f"the volume claim {key[1]}"))
            await self._advance_claims(run)

    async def _advance_claims(self, run: Pass) -> None:
        pod, attempt = run.pod, run.attempt
        claims = [
            rules.usable_claim(name, self._claims.get((pod.namespace, name)), pod, ephemeral=ephemeral)
            for name, ephemeral in pod.volume_claims
        ]
        pending = [claim for claim in claims if not self._is_ready(run, claim)]
        if new := [claim for claim in pending if name_of(claim) not in self._matched[attempt]]:
            await self._start_binding(run, new)
        if pending:
            if (left := self._deadlines.left(attempt)) <= 0:
                name, timeout = name_of(pending[0]), self._deadlines.seconds
                raise BindFailed(f"the volume claim {name} was not bound in {timeout:g} s; see its events")
            raise TryLater(min(left, self._cluster.timings.volume_resync))

    def _is_ready(self, run: Pass, claim: Json) -> bool:
        """Whether the claim is bound to a reachable volume. Raises BindFailed if it never will be."""
        name, awaited = name_of(claim), self._matched[run.attempt]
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
        """Offers each claim a volume, or asks for one to be provisioned. All are checked before the first write."""
        offers: dict[str, Json] = {}
        to_provision = []
        for claim in sorted(claims, key=rules.requested):
            if volume := self._choose(run, claim, {*self._being_offered, *map(name_of, offers.values())}):
                offers[name_of(claim)] = volume
            else:
                to_provision.append(claim)
        # No await between the choice and this, so concurrent binds cannot both choose one volume.
        self._being_offered |= (chosen := set(map(name_of, offers.values())))
        try:
            for claim in claims:
                if volume := offers.get(name_of(claim)):
                    await self._offer(run, volume, claim)
        finally:
            self._being_offered -= chosen
        for claim in to_provision:
            if rules.annotation(claim, rules.SELECTED_NODE) is None:
                await self._patch(run, self._claims, claim, {"annotations": {rules.SELECTED_NODE: run.node.name}}, {})
            self._matched[run.attempt][name_of(claim)] = None

    def _choose(self, run: Pass, claim: Json, taken: set[str]) -> Json | None:
        """Picks a volume for the claim. Returns None if one is to be provisioned, and raises if neither is possible."""
        name, selected = name_of(claim), rules.annotation(claim, rules.SELECTED_NODE)
        storage_class = rules.first_consumer_class(claim, self._classes.get(("", rules.class_of(claim))))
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
        driver = self._drivers.get(("", storage_class["provisioner"]))
        if driver and driver["spec"].get("storageCapacity"):
            rules.check_provisionable(claim, storage_class, run.node, self._capacities_by_class[name_of(storage_class)])
        return None

    async def _offer(self, run: Pass, volume: Json, claim: Json) -> None:
        """Points the volume's `claimRef` at the claim. The PV controller then completes the binding."""
        is_named = rules.names_claim(volume, claim)
        if not (is_named and volume["spec"]["claimRef"].get("uid")):
            identity = {field: claim["metadata"][field] for field in ("namespace", "name", "uid", "resourceVersion")}
            reference = {"apiVersion": "v1", "kind": CLAIMS.gvk.kind, **identity}
            metadata = {} if is_named else {"annotations": {rules.BOUND_BY_CONTROLLER: "yes"}}
            await self._patch(run, self._volumes, volume, metadata, {"claimRef": reference})
        self._matched[run.attempt][name_of(claim)] = name_of(volume)

    @staticmethod
    async def _patch(run: Pass, cache: Cache[Json], obj: Json, metadata: Json, spec: Json) -> None:
        patch = {"metadata": metadata | {"resourceVersion": obj["metadata"]["resourceVersion"]}, "spec": spec}
        try:
            cache.absorb(await run.client.patch(cache.resource, key_of(obj), patch))
        except ApiError:
            await cache.refresh(key_of(obj))  # someone else has changed it, or our write landed and its reply was lost
            raise

    async def _read_live(self, run: Pass) -> None:
        """Refreshes the pod's claims, and their volumes and classes.

        It reads by name, so it misses a free volume that is new. The bind then fails, and the scheduler asks again.
        """
        for key in _claim_keys(run.pod):
            if (claim := await self._claims.refresh(key)) is None:
                continue
            if volume := claim["spec"].get("volumeName") or self._matched[run.attempt].get(key[1]):
                await self._volumes.refresh(("", volume))
            if not rules.is_bound(claim):
                await self._classes.refresh(("", rules.class_of(claim)))


def _claim_keys(pod: Pod) -> list[Key]:
    return [(pod.namespace, name) for name, _ in pod.volume_claims]


def _trimmed(raw: Json) -> Json:
    """The object without its managedFields, and with only the annotations that the rules read."""
    annotations = raw["metadata"].get("annotations", {})
    kept = {
        key: annotations[key]
        for key in (rules.SELECTED_NODE, rules.BIND_COMPLETED, rules.CLASS_ANNOTATION)
        if key in annotations
    }
    return raw | {"metadata": raw["metadata"] | {"managedFields": None, "annotations": kept}}
