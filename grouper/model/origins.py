"""Values that are read from a pod or its owners, each with the words that tell a user where it was found."""

from __future__ import annotations

from collections.abc import Iterable

from grouper.api import Gang, Object
from grouper.model.decision import Decision

ValueWithOrigin = tuple[str, str]

UNSET: ValueWithOrigin = "", "unset"


def label_origin(key: str, holder: Object, decision: Decision) -> str:
    """Name the object that really has the label, which may be a wrapper that handed it down to `holder`."""
    is_reached = False
    for stored in (decision.pod, *decision.chain):
        is_reached = is_reached or stored.uid == holder.uid
        if is_reached and stored.labels.get(key) == holder.labels[key]:
            return f"label {key} on {decision.named(stored)}"
    return "the defaults ConfigMap's entry for a wrapper" if is_reached else f"label {key} on {holder}"


def queue_from_label(key: str, decision: Decision, source: Object) -> ValueWithOrigin | None:
    """The queue that a label on the source, the pod or a wrapper names. An empty label names none."""
    # Wrappers hand their labels down to the top owner only. A group's source may be another object (a PodGang, a
    # Revision, a CronJob's Job), so the wrappers are asked as well.
    for holder in (source, decision.pod, *reversed(decision.wrappers)):
        if name := holder.labels.get(key):
            return name, label_origin(key, holder, decision)
    return None


def stated_queue(gang: Gang, source: Object) -> ValueWithOrigin | None:
    """The queue in the workload's own `schedulingPolicy`."""
    return (gang.stated.queue, f"the spec of {source}") if gang.stated.queue else None


def first_label(key: str, holders: Iterable[Object], decision: Decision) -> ValueWithOrigin | None:
    for holder in holders:
        if value := holder.labels.get(key):
            return value, f"label {key} on {decision.named(holder)}"
    return None


def first_annotation(key: str, holders: Iterable[Object], decision: Decision) -> ValueWithOrigin | None:
    for holder in holders:
        if value := holder.annotations.get(key):
            return value, f"annotation {key} on {decision.named(holder)}"
    return None
