"""How much of a GPU each pod takes. This counts as the scheduler does, in MiB: portions are rounded, and overshoot."""

from __future__ import annotations

from collections.abc import Iterable

from binder import keys
from binder.keys import MIB, mebibytes, memory_keys, parse_count, parse_fraction
from binder.model import Node, Pod, Request

UNKNOWN_CAPACITY = 100
CAPACITY_STEP = 100
PORTION_ERROR = 0.005
"""A BindRequest's portion has two decimals."""


def gpu_memory(node: Node | None) -> int:
    """The MiB of each of the node's GPUs, or 0 without a usable label."""
    memory = (parse_count(node.labels.get(keys.NODE_GPU_MEMORY, "")) if node else None) or 0
    return memory // MIB if memory >= MIB else memory  # so large a label is in bytes


def capacity(node: Node | None) -> int:
    return gpu_memory(node) // CAPACITY_STEP * CAPACITY_STEP or UNKNOWN_CAPACITY


def fraction_asked(pod: Pod) -> float:
    """0 if the pod names none."""
    return parse_fraction(pod.annotations.get(keys.FRACTION, "")) or 0


def memory_asked(pod: Pod) -> int:
    """The MiB that the pod asks for, or 0 if it asks for a fraction. A container's own request goes before both."""
    given = pod.annotations
    if named := memory_keys(given):
        return mebibytes(given[named[0]])
    return 0 if keys.FRACTION in given else parse_count(given.get(keys.MEMORY, "")) or 0


def share(pod: Pod, whole: int) -> int:
    """What the pod takes of each of its GPUs, which hold `whole` each."""
    memory, fraction = memory_asked(pod), int(fraction_asked(pod) * whole)
    # In the mode NvFractions, a bind adds a request that is the fraction after rounding. The scheduler booked the
    # fraction, and by the rounded figures the last quarter of a GPU would not fit beside the other three.
    is_the_fraction_rounded = fraction and abs(memory - fraction) <= whole * PORTION_ERROR + CAPACITY_STEP
    return fraction if is_the_fraction_rounded or not memory else memory


def overfill(pod: Pod, others: Iterable[Pod], whole: int) -> str | None:
    """The sum, in words, if the pod does not fit beside the others."""
    taken = [(other, share(other, whole)) for other in others]
    total = share(pod, whole) + sum(amount for _, amount in taken)
    if total <= whole:
        return None
    holders = ", ".join(f"{other} has {amount}" for other, amount in taken[:8]) or "nobody else has any"
    return f"{total} MiB would be given out of {whole}: this pod asks for {share(pod, whole)}, and {holders}"


def wanted_labels(pod: Pod, request: Request) -> dict[str, str]:
    """The group labels that the pod must have once the request is carried out."""
    return keys.labels_for(request.groups, several=(parse_count(pod.annotations.get(keys.DEVICES, "")) or 1) > 1)


def holds_share(pod: Pod) -> bool:
    return pod.is_active and not pod.terminating
