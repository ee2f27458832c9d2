"""What the scheduler and the kubelet have written in a pod's status."""

from __future__ import annotations

from collections.abc import Collection

from kubeio.resources import Json

_REJECTION_REASONS = ("OutOf", "UnexpectedAdmissionError", "TopologyAffinityError", "NodeAffinity", "NodePorts")
_NO_CAUSE = ("SchedulingGated", "Schedulable")
"""Volcano gives the second to the pods that fit, in a gang with one that does not."""


def one_line(message: object) -> str:
    return " ".join(str(message or "").split())


def failed_condition(pod: Json, kind: str) -> str:
    """The condition's message on one line, if it is False for a cause of the pod's own."""
    for condition in pod.get("status", {}).get("conditions") or ():
        if (condition["type"], condition["status"]) == (kind, "False") and condition.get("reason") not in _NO_CAUSE:
            return one_line(condition.get("message"))
    return ""


def scheduler_message(pod: Json) -> str:
    return failed_condition(pod, "PodScheduled")


def rejection(pod: Json) -> str:
    """Why the kubelet refused to run a pod that was bound to its node, if it did."""
    status = pod.get("status", {})
    reason, message = status.get("reason", ""), one_line(status.get("message"))
    is_rejected = reason.startswith(_REJECTION_REASONS) or message.startswith("Pod was rejected")
    return ": ".join(filter(None, (reason, message))) if status.get("phase") == "Failed" and is_rejected else ""


def container_trouble(pod: Json, besides: Collection[str]) -> str:
    """Why the pod has failed, or one of its containers does not run. `besides` are the reasons that are no trouble."""
    status = pod.get("status", {})
    for each in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        waiting, name = each.get("state", {}).get("waiting") or {}, f"its container {each['name']}"
        ended = each.get("state", {}).get("terminated") or each.get("lastState", {}).get("terminated") or {}
        ending = (
            f"exited with {ended['exitCode']} ({ended.get('reason', 'no reason')})" if ended.get("exitCode") else ""
        )
        if (reason := waiting.get("reason")) and reason not in besides:
            return f"{name} is in {reason}: {f'it {ending}' if ending else one_line(waiting.get('message'))}"
        if ending and status.get("phase") == "Failed":
            return f"{name} {ending}"
    said = ": ".join(filter(None, (status.get("reason"), one_line(status.get("message")))))
    return f"it has failed: {said}" if said and status.get("phase") == "Failed" else ""
