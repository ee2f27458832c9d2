"""What the sandbox has no real one of: nodes with their kubelets and GPUs, and the scheduler's choice of a node."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections import Counter
from collections.abc import Iterable

from binder import keys
from binder.containers import annotations_of, is_fractional, slots
from binder.model import BIND_REQUESTS, Pod, Request
from binder.quantities import parse_count
from binder.settings import BinderSettings, ReservationSettings
from binder.shares import share
from grouper.api import POD_GROUP, Gang, Subgroup
from grouper.api import keys as group_keys
from grouper.plan.waiting import has_quorum
from kubeio.cache import Cache
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.quantities import parse_quantity
from kubeio.resources import NODES, PODS, Json, Key, Resource, key_of
from kubeio.tasks import running, together
from kubeio.workqueue import WorkQueue

POD_GROUPS = Resource(POD_GROUP.gvk, "podgroups")
GPUS_A_NODE = 8
GPU_MEMORY = 80_000
CYCLE_SECONDS = 0.2


def node(name: str, gpus: int = GPUS_A_NODE) -> Json:
    room = {"cpu": "64", "memory": "512Gi", "pods": "110", keys.DEFAULT_GPU_RESOURCE: str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": NODES.gvk.kind,
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, keys.NODE_GPU_MEMORY: str(GPU_MEMORY)}},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def bind_request(pod: Json, node_name: str, groups: Iterable[str] = (), **spec: object) -> Json:
    """As KAI's scheduler writes it."""
    model, groups = Pod.of(pod), list(groups)
    portion = share(model, GPU_MEMORY) / GPU_MEMORY if groups else min(_whole_gpus(pod), 1)
    return {
        "apiVersion": BIND_REQUESTS.gvk.api_version,
        "kind": BIND_REQUESTS.gvk.kind,
        "metadata": {
            "name": model.name,
            "namespace": model.namespace,
            "labels": {"selected-node": node_name},
            "ownerReferences": [model.as_owner],
        },
        "spec": {
            "podName": model.name,
            "selectedNode": node_name,
            "receivedResourceType": "Fraction" if groups else "Regular",
            "receivedGPU": {"count": len(groups) or _whole_gpus(pod), "portion": f"{portion:.2f}"},
            "selectedGPUGroups": groups,
            **spec,
        },
    }


def _whole_gpus(pod: Json) -> int:
    limits = (each.get("resources", {}).get("limits", {}) for _, each in slots(pod))
    return int(sum(parse_quantity(each.get(keys.DEFAULT_GPU_RESOURCE, 0)) for each in limits))


class Kubelets:
    """Starts bound pods, names a GPU for each reservation as its agent would, and finishes deletions."""

    def __init__(self, client: Client, namespace: str = "", agent_delay: float = 0) -> None:
        self._client = client
        self._agent_delay = agent_delay
        self._pods: Cache[Pod] = Cache(client, PODS, Pod.of, namespace=namespace)
        self._queue: WorkQueue[Key] = WorkQueue("kubelets", self._tend, workers=16)

    async def run(self) -> None:
        self._pods.on_change(self._on_change)
        await together(self._pods.run(), self._queue.run())

    def _on_change(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        if new and new.node:
            self._queue.add_after(
                key, self._agent_delay if old is None and new.namespace == ReservationSettings.namespace else 0
            )

    async def _tend(self, key: Key) -> None:
        if (pod := self._pods.get(key)) is None:
            return
        with contextlib.suppress(NotFound, Conflict):
            if pod.terminating:
                await self._client.delete(PODS, key, pod.uid, grace=0)
            elif pod.phase == "Pending":
                device = (
                    {keys.DEVICE_ID: f"GPU-{uuid.uuid4()}"} if pod.namespace == ReservationSettings.namespace else {}
                )
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                patch = {"metadata": {"uid": pod.uid, "annotations": device}, "status": status}
                self._pods.absorb(await self._client.patch(PODS, key, patch, "status", STRATEGIC_PATCH))


class Placement:
    """First fit by `nodeSelector`, a whole gang or none of it. It knows nothing of queues, priorities or topology."""

    def __init__(self, client: Client, nodes: Iterable[str]) -> None:
        self._client = client
        self._node_names = list(nodes)
        self._pods: Cache[Json] = Cache(
            client, PODS, _as_is, query={"fieldSelector": f"spec.schedulerName={BinderSettings.scheduler_name}"}
        )
        self._nodes: Cache[Json] = Cache(client, NODES, _as_is)
        self._groups: Cache[Json] = Cache(client, POD_GROUPS, _as_is)
        self._requests: Cache[Request] = Cache(client, BIND_REQUESTS, Request.of)

    async def run(self) -> None:
        async with running(self._pods.run(), self._nodes.run(), self._groups.run(), self._requests.run()):
            while True:
                await asyncio.sleep(CYCLE_SECONDS)
                with contextlib.suppress(ApiError):  # the next cycle tries again
                    await self._cycle()

    async def _cycle(self) -> None:
        for key, request in list(self._requests.items()):
            if request.phase == "Failed":
                await self._client.delete(BIND_REQUESTS, key, request.uid)
        gangs: dict[Key, list[Json]] = {}
        for (namespace, _), pod in self._pods.items():
            if (model := Pod.of(pod)).is_active and not model.terminating and not pod["spec"].get("schedulingGates"):
                gangs.setdefault((namespace, annotations_of(pod).get(group_keys.GROUP_NAME, "")), []).append(pod)
        for key, members in gangs.items():
            if (group := self._groups.get(key)) is None:
                continue
            gang = _gang_of(group["spec"])
            # Like KAI, it sets aside a pod whose subgroup is not listed.
            listed = [pod for pod in members if not gang.subgroups or _leaf_of(pod) in gang.leaves]
            waiting = [pod for pod in listed if not pod["spec"].get("nodeName") and not self._requests.get(key_of(pod))]
            if waiting and has_quorum(gang, Counter(map(_leaf_of, listed))):
                for wanted in self._place(waiting):
                    self._requests.absorb(await self._client.create(BIND_REQUESTS, wanted))

    def _place(self, pods: list[Json]) -> list[Json]:
        placed = [
            (pod, request.node, request.groups)
            for key, request in self._requests.items()
            if (pod := self._pods.get(key)) and Pod.of(pod).is_active
        ]
        requests = []
        for pod in pods:
            fits = (
                (name, groups)
                for name in self._node_names
                if _admits(self._nodes.get(("", name)), pod)
                and (groups := _fit(pod, [each for each in placed if each[1] == name])) is not None
            )
            if (choice := next(fits, None)) is None:
                return []
            placed.append((pod, *choice))
            requests.append(bind_request(pod, *choice))
        return requests


def _as_is(raw: Json) -> Json:
    return raw


def _admits(candidate: Json | None, pod: Json) -> bool:
    if candidate is None or candidate["spec"].get("unschedulable"):
        return False
    labels = candidate["metadata"].get("labels", {})
    return all(labels.get(key) == value for key, value in pod["spec"].get("nodeSelector", {}).items())


def _fit(pod: Json, neighbours: list[tuple[Json, str, tuple[str, ...]]]) -> tuple[str, ...] | None:
    """The GPU groups that the pod gets on a node, or None if it does not fit there."""
    used: Counter[str] = Counter()
    for other, _, groups in neighbours:
        used.update(dict.fromkeys(groups, share(Pod.of(other), GPU_MEMORY)))
    idle = GPUS_A_NODE - len(used) - sum(_whole_gpus(other) for other, _, _ in neighbours)
    if not is_fractional(pod):
        return () if _whole_gpus(pod) <= idle else None
    wanted, devices = share(Pod.of(pod), GPU_MEMORY), parse_count(annotations_of(pod).get(keys.DEVICES, "")) or 1
    roomy = [group for group, amount in used.items() if amount + wanted <= GPU_MEMORY]
    offered = [*roomy, *(str(uuid.uuid4()) for _ in range(idle))]
    return tuple(offered[:devices]) if len(offered) >= devices and wanted <= GPU_MEMORY else None


def _leaf_of(pod: Json) -> str | None:
    leaf: str | None = pod["metadata"].get("labels", {}).get(group_keys.SUBGROUP_NAME)
    return leaf


def _gang_of(spec: Json) -> Gang:
    subgroups = [
        Subgroup(each["name"], each.get("minMember"), each.get("minSubGroup"), each.get("parent"))
        for each in spec.get("subGroups", ())
    ]
    return Gang(spec.get("minMember"), spec.get("minSubGroup"), subgroups)
