"""Who holds which share of which GPU."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.text import Text

from binder.gpu_groups import malformed_labels
from binder.model import Pod
from binder.reservations import Health, device_of, health
from binder.settings import BinderSettings
from binder.shares import capacity, holds_share, share
from binder.state import ClusterState
from kubeio.client import Client
from kubeio.resources import Json
from kubeio.tasks import running

BAR_WIDTH = 40
COLOURS = ("cyan", "magenta", "green", "yellow", "blue")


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
                "state": _state(pod),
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


@contextlib.asynccontextmanager
async def read_state(client: Client, settings: BinderSettings) -> AsyncIterator[ClusterState]:
    """What a binder would see on starting. It only reads."""
    cluster = ClusterState(client, settings)
    async with running(cluster.run()):
        for cache in (cluster.pods, cluster.nodes, cluster.requests):
            await cache.first_fill()
        yield cluster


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
    if not gpu.group or any(malformed_labels(pod.labels) for pod, _ in gpu.holders):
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


def _state(pod: Pod) -> str:
    return "Terminating" if pod.terminating else pod.phase if pod.node else "Binding"


def draw(gpus: list[SharedGpu]) -> RenderableType:
    lines: list[Text] = []
    for position, gpu in enumerate(gpus):
        if position == 0 or gpus[position - 1].node != gpu.node:
            lines.append(Text(gpu.node, "bold"))
        free = f"{max(gpu.free, 0) / gpu.capacity:.0%} free"
        lines.append(
            Text.assemble(
                "  ", _bar(gpu), f"  {free:>9}  {gpu.device or 'no device'}", (f"  group {gpu.group!r}", "dim")
            )
        )
        for index, (pod, amount) in enumerate(gpu.holders):
            held = f" {amount / gpu.capacity:4.0%} {amount:>7} MiB  {pod}"
            lines.append(Text.assemble("    ", _swatch(index, 1), held, (f"  {_state(pod)}", "dim")))
        lines += [Text(f"    ! {problem}", "red") for problem in gpu.problems]
    return Stack(*lines) if lines else Text("No GPU is shared.")


def _swatch(index: int, cells: int) -> Text:
    return Text("█▓"[index % 2] * cells, COLOURS[index % len(COLOURS)])  # neighbours differ without colour too


def _bar(gpu: SharedGpu) -> Text:
    bar, taken = Text(), 0
    for index, (pod, amount) in enumerate(gpu.holders):
        taken += amount if holds_share(pod) else 0
        bar += _swatch(index, min(round(taken * BAR_WIDTH / gpu.capacity), BAR_WIDTH) - len(bar))
    return bar + Text("░" * (BAR_WIDTH - len(bar)), "dim")
