"""Writes how an attempt ended: on the pod, on the request and in an event."""

from __future__ import annotations

import contextlib

import structlog

from binder import metrics
from binder.model import BIND_REQUESTS, FAILED, POD_BOUND, SUCCEEDED, Pod, Request
from binder.state import ClusterState
from binder.steps.base import PermanentBindError
from kubeio.client import STRATEGIC_PATCH
from kubeio.clock import timestamp
from kubeio.errors import Conflict, NotFound
from kubeio.events import Recorder, Subject
from kubeio.resources import PODS, Json, Key

COMPONENT = "binder"
MAX_REASON_LENGTH = 1000

log = structlog.get_logger()


def rollback_prefix(request: Request) -> str:
    """How the fence's message begins. It tells any binder that this attempt may only be rolled back."""
    return f"Attempt {request.failed_attempts + 1} of BindRequest {request.uid} failed: "


def report_malformed(events: Recorder, about: Subject, what: str) -> None:
    """Logs, counts and warns of an empty or malformed GPU group."""
    metrics.MALFORMED_GROUPS.inc()
    message = f"{about.kind} {about.namespace}/{about.name} has an empty or malformed GPU group: {what}"
    log.error("gpu_group.malformed", namespace=about.namespace, object=f"{about.kind}/{about.name}", value=what)
    events.warning(about, "MalformedGPUGroup", message)


class Outcomes:
    def __init__(self, cluster: ClusterState, events: Recorder) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._events = events

    async def succeeded(self, request: Request) -> None:
        """Reports a success. Call it only when the pod is known to be bound to the request's node."""
        pod = self._cluster.pods.get(request.pod_key)
        pod = pod if pod and pod.uid == request.pod_uid else None
        with contextlib.suppress(NotFound, Conflict):  # the pod is gone again
            if pod is None or pod.bound_status != "True":
                message = f"Pod bound to node {request.node}"
                pod = await self._set_condition(request.pod_key, {"uid": request.pod_uid}, "True", "Bound", message)
                self._events.normal(request.pod_subject, "Bound", message)
            if not request.pod_annotations.keys() <= pod.annotations.keys():  # somebody else sent the Binding
                patch = {"metadata": {"uid": pod.uid, "annotations": request.pod_annotations}}
                self._cluster.pods.absorb(await self._client.patch(PODS, pod.key, patch))
        await self._set_status(request, {"phase": SUCCEEDED})

    async def fence(self, pod: Pod, message: str) -> Pod:
        """Sets PodBound=False. That changes the pod's version, so a Binding that is still in flight is refused."""
        if pod.bound_message == message:
            return pod
        return await self._set_condition(pod.key, {"resourceVersion": pod.version}, "False", "BindingError", message)

    async def failed(self, request: Request, failure: Exception) -> None:
        """Reports a failure. Call it only after the rollback, as the scheduler may then give the capacity away."""
        reason = str(failure)[:MAX_REASON_LENGTH]
        status: Json = {"phase": FAILED}
        if (limit := request.backoff_limit or 0) > request.failed_attempts:
            status["failedAttempts"] = limit if isinstance(failure, PermanentBindError) else request.failed_attempts + 1
        await self._set_status(request, status | {"reason": reason})
        self.warn(request, reason)

    def warn(self, request: Request, reason: str) -> None:
        message = f"Failed to bind pod {request.namespace}/{request.pod_name} to node {request.node}: {reason}"
        self._events.warning(request.pod_subject if request.pod_uid else request.subject, "BindingError", message)

    async def _set_condition(self, key: Key, precondition: Json, status: str, reason: str, message: str) -> Pod:
        condition = {
            "type": POD_BOUND,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": timestamp(),
        }
        patch = {"metadata": precondition, "status": {"conditions": [condition]}}
        return self._cluster.absorb_pod(await self._client.patch(PODS, key, patch, "status", STRATEGIC_PATCH))

    async def _set_status(self, started_from: Request, status: Json) -> None:
        """Patches the request's status, unless it has been replaced, or another binder has answered it."""
        current = self._cluster.requests.get(started_from.key)
        if current is None or current.uid != started_from.uid or not current.is_open:
            return
        if status["phase"] == FAILED and current.failed_attempts != started_from.failed_attempts:
            return  # this failure has been counted
        patch = {"metadata": {"resourceVersion": current.version}, "status": status}
        try:
            self._cluster.requests.absorb(await self._client.patch(BIND_REQUESTS, current.key, patch, "status"))
        except (Conflict, NotFound):
            await self._cluster.live_request(current.key)
            if self._cluster.requests.get(current.key) is current:
                raise
            await self._set_status(started_from, status)
