"""Draws the shared GPUs on a terminal."""

from __future__ import annotations

from rich.console import Group as Stack
from rich.console import RenderableType

from binder import keys
from binder.occupancy import SharedGpu, holder_state
from binder.shares import holds_share
from podmuster.terminal import Text

BAR_WIDTH = 40
COLOURS = ("cyan", "magenta", "green", "yellow", "blue")


def draw(gpus: list[SharedGpu], *, wide: bool = False) -> RenderableType:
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
            more = f"  container {pod.sharing_container}  {pod.annotations.get(keys.POD_GROUP, '')}" if wide else ""
            lines.append(Text.assemble("    ", _swatch(index, 1), held, (f"  {holder_state(pod)}{more}", "dim")))
        lines += [Text(f"    ! {problem}", "red") for problem in gpu.problems]
    return Stack(*lines) if lines else Text("No GPU is shared.")


def _swatch(index: int, cells: int) -> Text:
    return Text("█▓"[index % 2] * cells, COLOURS[index % len(COLOURS)])  # neighbours differ without colour too


def _bar(gpu: SharedGpu) -> Text:
    bar, taken = Text(), 0
    for index, (pod, amount) in enumerate(gpu.holders):
        taken += amount if holds_share(pod) else 0
        bar.append(_swatch(index, min(round(taken * BAR_WIDTH / gpu.capacity), BAR_WIDTH) - len(bar)))
    return Text.assemble(bar, ("░" * (BAR_WIDTH - len(bar)), "dim"))
