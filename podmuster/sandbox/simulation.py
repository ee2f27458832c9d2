"""What the sandbox has no real one of: nodes with their kubelets and GPUs, and the requests to bind pods to them."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterable

from binder import keys
from binder.containers import slots
from binder.model import BIND_REQUESTS, Pod
from binder.settings import ReservationSettings
from binder.shares import share
from grouper.api import POD_GROUP
from kubeio.cache import Cache
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import Conflict, NotFound
from kubeio.quantities import parse_quantity
from kubeio.resources import NODES, PODS, Json, Key, Resource
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

POD_GROUPS = Resource(POD_GROUP.gvk, "podgroups")
GPUS_A_NODE = 8
GPU_MEMORY = 80_000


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
    portion = share(model, GPU_MEMORY) / GPU_MEMORY if groups else min(whole_gpus(pod), 1)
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
            "receivedGPU": {"count": len(groups) or whole_gpus(pod), "portion": f"{portion:.2f}"},
            "selectedGPUGroups": groups,
            **spec,
        },
    }


def whole_gpus(pod: Json) -> int:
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
        # An API server that stops halfway through deleting an unbound pod leaves it. In a cluster, PodGC removes it.
        if new and (new.node or new.terminating):
            self._queue.add_after(
                key, self._agent_delay if old is None and new.namespace == ReservationSettings.namespace else 0
            )

    async def _tend(self, key: Key) -> None:
        pod = self._pods.get(key)
        if pod is None or not (pod.node or pod.terminating):  # another pod may have taken its name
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
