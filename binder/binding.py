"""Carries out one attempt at one BindRequest: the checks, the steps and the Binding, or else the rollback.

Invariants, which hold across crashes and between replicas:

- A Binding and a rollback never both take effect. A rollback first sets `PodBound=False` on the pod, which is
  called the fence. Both that write and the Binding are conditional on the pod's resourceVersion.
- Every step can be repeated, and its undo judges by what the API server holds, not by what this process remembers.
- Nothing is written for a request once it is known to be withdrawn.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

import structlog

from binder import metrics
from binder.keys import memory_keys
from binder.model import Pod, Request
from binder.outcome import MAX_REASON_LENGTH, Outcomes, rollback_prefix
from binder.settings import BinderSettings
from binder.shares import wanted_labels
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Pass, PermanentBindError, Phase, Step, Withdrawn
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.names import is_label_value
from kubeio.resources import PODS

RACES = 4
"""How many passes run back to back when the pod keeps changing under them."""

log = structlog.get_logger()


class Binding:
    """Runs the steps in order, and undoes them in reverse."""

    def __init__(self, cluster: ClusterState, outcomes: Outcomes, steps: Sequence[Step]) -> None:
        self._cluster = cluster
        self._outcomes = outcomes
        self._steps = steps

    async def bind(self, attempt: Attempt) -> None:
        """Returns once the pod is bound. Raises TryLater, BindFailed, Withdrawn or an ApiError."""
        request = attempt.request
        # After an API error the cache may lack a write whose reply was lost, so the pod is read live.
        pod = None if attempt.errors else self._cluster.pods.get(request.pod_key)
        for _ in range(RACES):
            if pod is None or pod.uid != request.pod_uid:
                pod = await self._cluster.live_pod(request.pod_key)
            try:
                return await self._pass(attempt, pod)
            except (Conflict, NotFound) as error:
                race, pod = error, None
        raise race

    async def roll_back(self, attempt: Attempt) -> bool:
        """Undoes a failed attempt, so that its request may be marked as failed. False if the pod is bound after all."""
        request = attempt.request
        pod = await self._cluster.live_pod(request.pod_key)
        if pod is None or pod.uid != request.pod_uid:
            return True
        if pod.node:
            return not _is_served(pod, request)
        self._require_open(request)
        await self._undo(pod, request, rollback_prefix(request) + str(attempt.failure)[:MAX_REASON_LENGTH])
        return True

    async def clean_up(self, cached: Pod, request: Request | None) -> None:
        """Undoes what an attempt left on an unbound pod, after its request was withdrawn."""
        successor = await self._cluster.live_request(cached.key)
        pod = await self._cluster.live_pod(cached.key)
        if pod and pod.uid == cached.uid and not pod.node and not (successor and successor.is_open):
            needs_fence = request is not None or bool(pod.gpu_group_labels)
            await self._undo(pod, request, "Its BindRequest was withdrawn" if needs_fence else None)

    def release(self, attempt: Attempt) -> None:
        """Has every step drop what it keeps in memory for the attempt."""
        for step in self._steps:
            step.release(attempt)

    async def _pass(self, attempt: Attempt, pod: Pod | None) -> None:
        request, attempt.step = attempt.request, "checks"
        pod = _checked(pod, request)
        if pod.node:
            # A repair writes the group labels before its other steps, so there they do not show that it is done.
            if _is_served(pod, request) and attempt.phase is not Phase.REPAIRING:
                return
            attempt.phase = Phase.REPAIRING
        _require_understood(request, pod, self._cluster.settings)
        for step in self._steps:
            step.check(pod, request)
        node = self._cluster.nodes.get(("", request.node)) or await self._cluster.live_node(request.node)
        if node is None:
            raise BindFailed(f"the node {request.node!r} does not exist")
        require_open = partial(self._require_open, request)
        run = Pass(attempt, pod, node, require_open, self._cluster.client.guarded(require_open))
        for step in self._steps:
            attempt.step = step.name
            if step.needs_undo and attempt.phase is Phase.PREPARING:
                attempt.phase = Phase.WRITING
            await step.apply(run)
        attempt.step = "binding"
        if not pod.node:
            await self._send(run)
        elif run.annotations:  # it is being repaired, so no Binding can carry them
            await run.client.patch(PODS, pod.key, {"metadata": {"uid": pod.uid, "annotations": run.annotations}})

    async def _send(self, run: Pass) -> None:
        pod, request = run.pod, run.request
        # A Binding can arrive late: after the pod was replaced by another of its name, or after a rollback began.
        # The uid and the resourceVersion make the API server refuse it then.
        identity = {"name": pod.name, "uid": pod.uid, "resourceVersion": pod.version}
        body = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": identity | {"annotations": request.pod_annotations | run.annotations},
            "target": {"kind": "Node", "name": request.node},
        }
        client = run.client.guarded(partial(self._recheck, run.attempt))
        await client.request("POST", PODS.path(*pod.key, "binding"), body)
        metrics.BIND_SECONDS.observe(time.monotonic() - run.attempt.began)

    def _recheck(self, attempt: Attempt) -> None:
        for step in self._steps:
            step.recheck(attempt)

    async def _undo(self, pod: Pod, request: Request | None, fence_message: str | None) -> None:
        """Sets the fence, if there is a message for it, and then undoes every step."""
        try:
            pod = await self._outcomes.fence(pod, fence_message) if fence_message else pod
        except ApiError as error:
            _raise_if_worth_retrying(error, pod, "fence")
        for step in reversed(self._steps):
            try:
                await step.undo(pod, request)
            except ApiError as error:
                _raise_if_worth_retrying(error, pod, step.name)

    def _require_open(self, request: Request) -> None:
        """Raises Withdrawn unless the cache shows this request as open, and with no failure counted since."""
        current = self._cluster.requests.get(request.key)
        if not (
            current
            and current.is_open
            and (current.uid, current.failed_attempts) == (request.uid, request.failed_attempts)
        ):
            raise Withdrawn


def malformed_groups(request: Request) -> list[str]:
    """The request's GPU groups that are empty, invalid as a label value, or repeated."""
    return [group for group in request.groups if not is_label_value(group) or request.groups.count(group) > 1]


def _checked(pod: Pod | None, request: Request) -> Pod:
    """Returns the pod if the request is well formed and may be carried out for it. Otherwise raises BindFailed."""
    if malformed := malformed_groups(request):
        raise PermanentBindError(f"the request holds the empty, malformed or repeated GPU group {malformed[0]!r}")
    if request.is_fraction and not request.groups:
        raise PermanentBindError(
            "the request is for a fraction, and names no GPU group in any field that is known here"
        )
    if not request.pod_uid:
        raise PermanentBindError(
            "the request has no owner reference to its pod, so there is no telling which pod it is for"
        )
    if pod is None or pod.uid != request.pod_uid:
        raise PermanentBindError(
            f"the pod {request.pod_name!r} {'was replaced by another of that name' if pod else 'does not exist'}"
        )
    if pod.node:
        if pod.node != request.node:
            raise PermanentBindError(f"the pod is already on the node {pod.node}")
        if not _is_served(pod, request) and (pod.gpu_group_labels or pod.phase != "Pending"):
            raise PermanentBindError(f"the pod is already on this node, in the GPU groups {pod.groups}")
    elif pod.terminating or not pod.is_active:
        raise PermanentBindError("the pod is being deleted, or has ended")
    elif pod.bound_message.startswith(prefix := rollback_prefix(request)):
        raise BindFailed(pod.bound_message.removeprefix(prefix))  # a rollback has begun, here or in another binder
    return pod


def _require_understood(request: Request, pod: Pod, settings: BinderSettings) -> None:
    """Fails a bind that asks for something unknown to this binder, or to the scheduler.

    Ignoring it would not be safe: it may be a limit that protects other pods.
    """
    if values := request.unknown_values:
        raise PermanentBindError(f"the request has the {values[0]}, which is not known here; upgrade podmuster")
    if fields := [field for field in request.unknown_fields if field not in settings.ignored_fields]:
        raise PermanentBindError(
            f"the request sets spec.{fields[0]}, which is not known here; upgrade podmuster, or, if pods can do "
            f"without it, give the binder --ignore-request-fields={','.join(fields)}"
        )
    if not request.is_fraction and (asked := memory_keys(pod.annotations)):
        raise PermanentBindError(
            f"the pod asks for a share in {asked[0]}, and the scheduler gave it none; that annotation needs "
            "KAI Scheduler 0.18, so use gpu-memory or upgrade the scheduler"
        )


def _is_served(pod: Pod, request: Request) -> bool:
    """Whether a bound pod is where the request wants it."""
    return pod.node == request.node and (not request.is_fraction or pod.gpu_group_labels == wanted_labels(pod, request))


def _raise_if_worth_retrying(error: ApiError, pod: Pod, step: str) -> None:
    """Raises a transient error, so that the rollback is repeated. Any other is logged, and the rollback goes on."""
    if error.transient or isinstance(error, Conflict):
        raise error
    if not isinstance(error, NotFound):
        log.error("rollback.incomplete", namespace=pod.namespace, pod=pod.name, step=step, cause=str(error))
