"""Sets the gauges of shared GPUs, from the binder's caches."""

from __future__ import annotations

import asyncio
import sys
from collections import Counter, defaultdict

from binder import keys, metrics
from binder.model import Health, Pod, device_of, health
from binder.shares import capacity, holds_share, share
from binder.state import ClusterState
from kubeio.cache import Cache
from kubeio.decoding import shape
from kubeio.metrics import publish
from kubeio.resources import Gvk, Json, Resource
from kubeio.tasks import running

POD_GROUPS = Resource(Gvk("scheduling.run.ai", "v2alpha2", "PodGroup"), "podgroups")

Series = dict[tuple[str, ...], float]


class Gauges:
    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._queues: Cache[str] = Cache(cluster.client, POD_GROUPS, _queue_of, shape=shape(spec=["queue"]))

    async def run(self) -> None:
        watches = [self._queues.run()] if self._cluster.settings.share_metrics else []
        try:
            async with running(*watches):
                if watches:
                    await self._queues.tried.wait()
                while True:
                    self._measure()
                    await asyncio.sleep(self._cluster.settings.sweep_seconds)
        finally:  # or each GPU would be counted here and by the next leader
            for gauge in (metrics.RESERVED_GPUS, metrics.ALLOCATED_GPUS, metrics.SHARES):
                publish(gauge, {})

    def _measure(self) -> None:
        cluster = self._cluster
        reserved: Counter[tuple[str, ...]] = Counter()
        allocated: Series = defaultdict(float)
        shares: Series = {}
        for pod in cluster.pods.values():
            if cluster.is_reservation(pod):
                reserved[pod.node,] += health(pod) is Health.WORKING
            elif pod.gpu_group_labels and pod.node and holds_share(pod):
                whole = capacity(cluster.nodes.get(("", pod.node)))
                portion = share(pod, whole) / whole
                allocated[pod.node,] += len(pod.gpu_group_labels) * portion
                for group in pod.groups if cluster.settings.share_metrics else ():
                    shares[self._labels(pod, group)] = portion
        publish(metrics.RESERVED_GPUS, reserved)
        publish(metrics.ALLOCATED_GPUS, allocated)
        publish(metrics.SHARES, shares)

    def _labels(self, pod: Pod, group: str) -> tuple[str, ...]:
        queue = self._queues.get((pod.namespace, pod.annotations.get(keys.POD_GROUP, ""))) or ""
        device = next(filter(None, map(device_of, self._cluster.reservations(group))), "")
        return pod.namespace, pod.name, queue, pod.node, device


def _queue_of(group: Json) -> str:
    return sys.intern((group.get("spec") or {}).get("queue") or "")
