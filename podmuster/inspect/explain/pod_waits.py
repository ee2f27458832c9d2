"""What single pods of a group wait for, or ended of, summed up for the group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from binder.model import Request
from grouper import marks
from grouper.api import Object
from kubeio.resources import Json
from podmuster.inspect.pod_status import failed_condition, rejection, scheduler_message

MAX_REASONS = 5


def waits_of_pod(pod: Object, whole: Json, request: Request | None) -> Iterator[str]:
    for gate in pod.parts("spec.schedulingGates"):
        is_ours = gate.text("name") == marks.GATE
        who = "the grouper lifts once the group asks for the pod" if is_ours else "its owner must lift"
        yield f"the scheduling gate {gate.text('name')}, which {who}"
    if request and request.is_open and not request.reason:
        yield f"the binder, which has been asked to bind it to {request.node}; see its log"
    elif failure := request.reason if request else failed_condition(whole, "PodBound"):
        yield f"a new bind, as the last one failed: {failure}"
    if said := scheduler_message(whole):
        yield f"the scheduler, which says: {said}"


def most_common(reasons: Iterable[str]) -> list[str]:
    counted = Counter(reasons).most_common(MAX_REASONS)
    return [f"{reason} ({count} of its pods)" if count > 1 else reason for reason, count in counted]


def rejections(pods: Iterable[Json]) -> list[str]:
    """Such a pod had a node and never ran, so neither the scheduler nor its own log tells of it."""
    return most_common(
        f"the kubelet of {pod['spec'].get('nodeName', 'its node')} rejected the pod: {why}"
        for pod in pods
        if (why := rejection(pod))
    )
