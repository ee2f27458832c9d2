"""What single pods of a group wait for, or ended of, summed up for the group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from binder.model import Request
from kubeio.resources import Json
from podmuster.inspect.pod_status import failed_condition, rejection, scheduler_message

MAX_REASONS = 5
SCHEDULER_SAYS = "the scheduler, which says"


def waits_of_pod(whole: Json, request: Request | None) -> Iterator[str]:
    """What the binder and the scheduler say of a pod that has no node."""
    if request and request.is_open and not request.reason:
        yield f"the binder, which has been asked to bind it to {request.node}; see its log"
    elif failure := request.reason if request else failed_condition(whole, "PodBound"):
        yield f"a new bind, as the last one failed: {failure}"
    if said := scheduler_message(whole):
        yield f"{SCHEDULER_SAYS}: {said}"


def most_common(reasons: Iterable[str]) -> list[str]:
    counted = Counter(reasons).most_common(MAX_REASONS)
    return [f"{reason} ({count} of its pods)" if count > 1 else reason for reason, count in counted]


def rejections(pods: Iterable[Json]) -> list[str]:
    """Why kubelets rejected pods. Such a pod never ran, so neither the scheduler nor its own log tells of it."""
    return most_common(
        f"the kubelet of {pod['spec'].get('nodeName', 'its node')} rejected the pod: {why}"
        for pod in pods
        if (why := rejection(pod))
    )
