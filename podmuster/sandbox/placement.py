"""A stand-in for KAI's scheduler: it chooses a node and GPUs for each gang, and asks the binder for them."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections import Counter
from collections.abc import Iterable

from binder import keys
from binder.containers import annotations_of, is_fractional
from binder.keys import parse_count
from binder.model import BIND_REQUESTS, Pod, Request
from binder.settings import BinderSettings
from binder.shares import share
from grouper.api import Gang, Subgroup
from grouper.api import keys as group_keys
from grouper.model.flat import has_quorum
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.resources import NODES, PODS, Json, Key, key_of
from kubeio.tasks import running
from podmuster.sandbox.simulation import GPU_MEMORY, GPUS_A_NODE, POD_GROUPS, bind_request, whole_gpus

CYCLE_SECONDS = 0.2


class Placement:
    """First fit by `nodeSelector`, a whole gang or none of it. It knows nothing of queues, priorities or topology."""

    def __init__(self, client: Client, nodes: Iterable[str]) -> None:
        self._client = client
        self._node_names = list(nodes)
        self._pods: Cache[Json] = Cache(
            client, PODS, dict, query={"fieldSelector": f"spec.schedulerName={BinderSettings.scheduler_name}"}
        )
        self._nodes: Cache[Json] = Cache(client, NODES, dict)
        self._groups: Cache[Json] = Cache(client, POD_GROUPS, dict)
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
    idle = GPUS_A_NODE - len(used) - sum(whole_gpus(other) for other, _, _ in neighbours)
    if not is_fractional(pod):
        return () if whole_gpus(pod) <= idle else None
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
