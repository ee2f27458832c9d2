"""The queue of a workload that names none. A scheduler's default is seldom granted, so a namespace may name its own."""

from __future__ import annotations

from grouper.hub import NAMESPACE
from grouper.model.decision import Decision, Problem
from grouper.model.origins import ValueWithOrigin
from grouper.model.reads import Get, Reader
from kubeio.errors import Forbidden
from kubeio.names import is_dns_subdomain

ANNOTATION = "podmuster.io/default-queue"


def default_of_namespace(decision: Decision, reader: Reader) -> ValueWithOrigin | None:
    try:
        namespace = reader.get(Get(NAMESPACE.gvk, "", decision.pod.namespace))
    except Forbidden:
        # The roles of older releases lack this right, and their pods must still be grouped.
        decision.notes.append(
            f"any {ANNOTATION} of the namespace is ignored, as that may not be read; grant what `podmuster rbac` prints"
        )
        return None
    if not (namespace and (name := namespace.annotations.get(ANNOTATION))):
        return None
    origin = f"annotation {ANNOTATION} on {namespace}"
    if is_dns_subdomain(name):
        return name, origin
    message = f"the {origin} is ignored: it is {name[:40]!r}; set it to the name of a queue"
    decision.problems.append(Problem("GangSettingIgnored", message))
    return None
