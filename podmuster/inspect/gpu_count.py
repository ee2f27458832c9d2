"""Counts the GPUs of pods, whether they are asked for whole, by claim or by share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypedDict

import msgspec

from binder.containers import annotations_of, is_fractional
from grouper.api import Object
from grouper.contention.devices import Devices
from grouper.contention.pods import Translator, gpus_of
from grouper.contention.room import ONE, Node
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.errors import NotServed
from kubeio.resources import NODES, RESOURCE_CLAIMS, RESOURCE_SLICES, Json, Resource
from podmuster.counted_shares import counted_shares


class _Container(TypedDict, total=False):
    name: str
    resources: Any
    restartPolicy: str


SPEC_FIELDS = {
    "containers": list[_Container],
    "initContainers": list[_Container],
    "nodeName": Any,
    "resourceClaims": Any,
}
"""What a count reads of a pod's spec. It leaves out the containers' env, which is most of a pod."""


class GpuCounter:
    def __init__(self, client: Client, namespace: str, gpu_resource: str, notes: dict[str, None]) -> None:
        """What cannot be read, and what that costs, is added to `notes`."""
        self._client, self._namespace, self._notes = client, namespace, notes
        self._gpu_resource, self._sharing = gpu_resource, counted_shares(gpu_resource)
        self._counts: dict[bytes, int] = {}
        self._special: set[int] = set()
        self._translator = Translator([], Devices(), self._sharing)
        self._largest: Node | None = None

    async def prepare(self, pods: Iterable[Object]) -> None:
        """Read the nodes and the claims, if any of these pods' counts depends on them."""
        special = [pod.data for pod in pods if not _is_plain(pod.data)]
        self._special, self._counts = set(map(id, special)), {}
        unlike = {_likeness(raw): raw for raw in special}.values()
        nodes, devices = [], Devices()
        if any(share and not share.fraction for share in map(self._sharing.share_of, unlike)):
            nodes = await self._list(NODES, "", "shares that are asked for in MiB")
        if any(raw["spec"].get("resourceClaims") for raw in special):
            claims = await self._list(RESOURCE_CLAIMS, self._namespace, "GPUs that are claimed")
            devices = Devices(await self._list(RESOURCE_SLICES, "", "GPUs that are claimed"), claims)
        self._translator = Translator(nodes, devices, self._sharing)
        self._largest = max(self._translator.nodes.values(), key=lambda node: node.gpu_memory, default=None)

    def total(self, pods: Iterable[Object]) -> float:
        """A share in MiB that has no node yet counts as a part of the largest GPU."""
        thousandths = sum(self._thousandths(pod.data) for pod in pods)
        return thousandths / ONE if thousandths % ONE else thousandths // ONE

    def _thousandths(self, raw: Json) -> int:
        spec = raw["spec"]
        if id(raw) not in self._special:
            key = msgspec.json.encode((spec["containers"], spec.get("initContainers")))
        elif spec.get("resourceClaims"):
            return self._counted(raw)
        else:  # a share in MiB depends on its node
            key = _likeness(raw) + (spec.get("nodeName", "").encode() if self._largest else b"")
        if key not in self._counts:  # the pods of a workload are alike
            self._counts[key] = self._counted(raw)
        return self._counts[key]

    def _counted(self, raw: Json) -> int:
        pod = self._translator.pod(raw)
        return gpus_of(pod, self._translator.nodes.get(pod.node, self._largest), self._gpu_resource)

    async def _list(self, resource: Resource, namespace: str, what: str) -> list[Json]:
        cache: Cache[Json] = Cache(
            self._client, resource, dict, namespace=namespace, shape=shape(spec=None, status=None)
        )
        await cache.fill()
        if cache.problem and not isinstance(cache.problem, NotServed):
            self._notes[f"{what} are not counted, as {resource} cannot be read ({cache.problem})"] = None
        return list(cache.values())


def _likeness(pod: Json) -> bytes:
    """Equal for pods that ask for the same share."""
    asked = {key: value for key, value in annotations_of(pod).items() if key.startswith(("gpu-", "nvidia.com/"))}
    return msgspec.json.encode((asked, pod["spec"]["containers"], pod["spec"].get("initContainers")))


def _is_plain(pod: Json) -> bool:
    return not (pod["spec"].get("resourceClaims") or is_fractional(pod))
