"""What the scheduler and the kubelet have written in a pod's status."""

from __future__ import annotations

from kubeio.resources import Json

_REJECTION_REASONS = ("OutOf", "UnexpectedAdmissionError", "TopologyAffinityError", "NodeAffinity", "NodePorts")


def failed_condition(pod: Json, kind: str) -> str:
    """The condition's message on one line, if it is False for another cause than a scheduling gate."""
    for condition in pod.get("status", {}).get("conditions") or ():
        if (condition["type"], condition["status"]) == (kind, "False") and condition.get("reason") != "SchedulingGated":
            return " ".join(condition.get("message", "").split())
    return ""


def scheduler_message(pod: Json) -> str:
    return failed_condition(pod, "PodScheduled")


def rejection(pod: Json) -> str:
    """Why the kubelet refused to run a pod that was bound to its node, if it did."""
    status = pod.get("status", {})
    reason, message = status.get("reason", ""), " ".join(status.get("message", "").split())
    is_rejected = reason.startswith(_REJECTION_REASONS) or message.startswith("Pod was rejected")
    return ": ".join(filter(None, (reason, message))) if status.get("phase") == "Failed" and is_rejected else ""
