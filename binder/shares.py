"""How much of a GPU each pod takes. This counts as the scheduler does, in MiB: portions are rounded, and overshoot."""

from __future__ import annotations

from collections.abc import Iterable

from binder import keys
from binder.model import Node, Pod
from binder.quantities import parse_count, parse_fraction

UNKNOWN_CAPACITY = 100


def capacity(node: Node | None) -> int:
    memory = parse_count(node.labels.get(keys.NODE_GPU_MEMORY, "")) if node else None
    if memory and memory >= 1 << 20:
        memory >>= 20  # the label is in bytes
    return (memory or 0) // 100 * 100 or UNKNOWN_CAPACITY


def share(pod: Pod, whole: int) -> int:
    """What the pod takes of each of its GPUs, which hold `whole` each."""
    if memory := parse_count(pod.annotations.get(keys.MEMORY, "")):
        return memory
    return int((parse_fraction(pod.annotations.get(keys.FRACTION, "")) or 0) * whole)


def overfill(pod: Pod, others: Iterable[Pod], whole: int) -> str | None:
    """The sum, in words, if the pod does not fit beside the others."""
    taken = [(other, share(other, whole)) for other in others]
    total = share(pod, whole) + sum(amount for _, amount in taken)
    if total <= whole:
        return None
    holders = ", ".join(f"{other} has {amount}" for other, amount in taken[:8]) or "nobody else has any"
    return f"{total} MiB would be given out of {whole}: this pod asks for {share(pod, whole)}, and {holders}"


def holds_share(pod: Pod) -> bool:
    return pod.is_active and not pod.terminating
