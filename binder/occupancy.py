"""Describes each shared GPU for `podmuster gpus` and `doctor`: who holds which share, and what is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from binder.keys import malformed_labels
from binder.model import Health, Pod, device_of, health
from binder.shares import capacity, holds_share, share
from binder.state import ClusterState
from kubeio.resources import Json


@dataclass
class SharedGpu:
    node: str
    group: str
    device: str
    capacity: int
    holders: list[tuple[Pod, int]]
    problems: list[str]

    @property
    def free(self) -> int:
        return self.capacity - sum(amount for pod, amount in self.holders if holds_share(pod))

    def as_json(self) -> Json:
        holders = [
            {
                "namespace": pod.namespace,
                "pod": pod.name,
                "memoryMiB": amount,
                "share": round(amount / self.capacity, 4),
                "state": holder_state(pod),
            }
            for pod, amount in self.holders
        ]
        return {
            "node": self.node,
            "group": self.group,
            "device": self.device or None,
            "capacityMiB": self.capacity,
            "freeMiB": max(self.free, 0),
            "holders": holders,
            "problems": self.problems,
        }


def shared_gpus(cluster: ClusterState) -> list[SharedGpu]:
    found = []
    for group in cluster.all_groups():
        reservations, consumers = cluster.reservations(group), cluster.consumers(group)
        for node in {pod.node for pod in (*reservations, *consumers) if pod.node}:
            here = [each for each in reservations if each.node == node]
            whole = capacity(cluster.nodes.get(("", node)))
            holders = [(pod, share(pod, whole)) for pod in sorted(consumers, key=str) if pod.node in (node, "")]
            gpu = SharedGpu(node, group, next(filter(None, map(device_of, here)), ""), whole, holders, [])
            gpu.problems += _problems(gpu, here, cluster)
            found.append(gpu)
    return sorted(found, key=lambda gpu: (gpu.node, gpu.device, gpu.group))


def _problems(gpu: SharedGpu, reservations: list[Pod], cluster: ClusterState) -> Iterator[str]:
    if not gpu.group or any(malformed_labels(pod.gpu_group_labels) for pod, _ in gpu.holders):
        yield "its group label is empty or malformed"
    if not reservations:
        yield "it has no reservation, so it can be given away"
    if len(reservations) > 1:
        yield f"it has {len(reservations)} reservations"
    for each in reservations:
        if health(each) is not Health.WORKING:
            yield f"its reservation {each.name} is {health(each)}" + (f" ({each.trouble})" if each.trouble else "")
    if reservations and not cluster.is_wanted(gpu.group):
        yield "it is reserved, and no pod wants it"
    if gpu.free < 0:
        yield f"it is overcommitted by {-gpu.free} MiB"


def holder_state(pod: Pod) -> str:
    return "Terminating" if pod.terminating else pod.phase if pod.node else "Binding"
