"""Works out how much of a GPU each pod takes.

It counts in MiB, as the scheduler does. The portions in requests are rounded, and can add up to more than one GPU.
"""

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
    return memory // MIB if memory >= MIB else memory  # a label this large must be in bytes


def capacity(node: Node | None) -> int:
    """The MiB that the scheduler counts for each of the node's GPUs."""
    return gpu_memory(node) // CAPACITY_STEP * CAPACITY_STEP or UNKNOWN_CAPACITY


def fraction_asked(pod: Pod) -> float:
    """The pod's `gpu-fraction`, or 0 if it has none."""
    return parse_fraction(pod.annotations.get(keys.FRACTION, "")) or 0


def memory_asked(pod: Pod) -> int:
    """The MiB that the pod asks for, or 0 if it asks for a fraction. A per-container annotation wins over the rest."""
    given = pod.annotations
    if named := memory_keys(given):
        return mebibytes(given[named[0]])
    return 0 if keys.FRACTION in given else parse_count(given.get(keys.MEMORY, "")) or 0


def share(pod: Pod, whole: int) -> int:
    """The MiB that the pod takes of each of its GPUs, where a GPU has `whole` MiB."""
    memory, fraction = memory_asked(pod), int(fraction_asked(pod) * whole)
    # In the mode NvFractions, a bind annotates the pod with its fraction in MiB, rounded. By those figures, four
    # quarters might not fit on one GPU. The scheduler counted the fraction, so that wins where the two nearly agree.
    is_the_fraction_rounded = fraction and abs(memory - fraction) <= whole * PORTION_ERROR + CAPACITY_STEP
    return fraction if is_the_fraction_rounded or not memory else memory


def overfill(pod: Pod, others: Iterable[Pod], whole: int) -> str | None:
    """Explains, with the figures, why the pod does not fit beside the others. None if it fits."""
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
    """Whether the scheduler still counts the pod's share."""
    return pod.is_active and not pod.terminating
