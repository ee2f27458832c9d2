"""Reservation pods: what one looks like, and its creation, adoption and deletion."""

from __future__ import annotations

import time
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import msgspec
import structlog
from cachetools import LRUCache, TTLCache

from binder import keys, metrics
from binder.keys import COMPUTE_MODE_SUFFIX, TIME_SLICING, ContainerKey
from binder.model import Node, Pod, Toleration, Tolerations
from binder.settings import ReservationSettings
from binder.state import ClusterState
from binder.steps.locks import Locks
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.errors import AlreadyExists, ApiError, Conflict
from kubeio.names import digest
from kubeio.resources import NAMESPACES, PODS, Json
from kubeio.tasks import SingleFlight, backoff

CONTAINER = "resource-reservation"
NOBODY = 65534
NAMESPACE_TRUSTED_SECONDS = 4
"""Deleting a namespace takes longer, so no reservation names one that has been replaced."""
COMPUTE_MODE_KEY = str(ContainerKey(CONTAINER, COMPUTE_MODE_SUFFIX))
"""The scheduler reads a GPU's compute mode from its reservation pod."""

_VARIABLES = {
    "POD_NAME": "metadata.name",
    "POD_NAMESPACE": "metadata.namespace",
    keys.RESERVED_DEVICE: f"metadata.annotations['{keys.DEVICE_ID}']",
}

log = structlog.get_logger()


def compute_mode_of(reservation: Pod) -> str:
    return reservation.annotations.get(COMPUTE_MODE_KEY) or TIME_SLICING


def manifest(
    node: Node, group: str, tolerations: Tolerations, settings: ReservationSettings, compute_mode: str = TIME_SLICING
) -> Json:
    """The reservation pod for a group on a node."""
    as_user = {"runAsUser": NOBODY} if settings.fake_gpus else {}  # that image would run as root
    one_gpu = {settings.gpu_resource: "1"}
    container = {
        "name": CONTAINER,
        "image": "ubuntu" if settings.fake_gpus else settings.image,
        "args": ["sleep", "infinity"] if settings.fake_gpus else list(settings.args),
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in _VARIABLES.items()],
        "resources": {part: (settings.resources.get(part) or {}) | one_gpu for part in ("requests", "limits")},
        "securityContext": settings.container_security_context or None,
        "terminationMessagePolicy": "FallbackToLogsOnError",  # so that the agent's error reaches the bind's reason
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"gpu-reservation-{digest(f'{node.name}/{group}', 16)}",  # so that two binders cannot make two
            "namespace": settings.namespace,
            "labels": {"app": settings.app_label, keys.GROUP: group},
            "annotations": {"karpenter.sh/do-not-disrupt": "true", COMPUTE_MODE_KEY: compute_mode},
        },
        "spec": {
            "nodeName": node.name,
            "serviceAccountName": settings.service_account,
            "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
            "priorityClassName": settings.priority_class or None,
            "tolerations": msgspec.to_builtins(_without_time_limits(tolerations)),
            "runtimeClassName": settings.runtime_class or None,
            "securityContext": as_user | settings.pod_security_context or None,
            "containers": [container],
        },
    }


def _without_time_limits(tolerations: Iterable[Toleration]) -> Tolerations:
    """Each toleration once, in order, and with no `tolerationSeconds`.

    A taint that evicts a reservation before its pods would leave them on an unreserved GPU. So a reservation tolerates
    for ever all that its pods do, and the binder deletes it after them.
    """
    return tuple(dict.fromkeys(msgspec.structs.replace(each, toleration_seconds=None) for each in tolerations))


class _Failures(NamedTuple):
    in_a_row: int = 0
    retry_at: float = 0.0


class Reservations:
    """Creates, updates and deletes reservation pods, and backs off on nodes where they keep failing."""

    def __init__(self, cluster: ClusterState) -> None:
        self.locks: Locks[str] = Locks(cluster.timings.lock_patience)
        """A lock for each group. It is held to create or delete a reservation, and never while one starts."""
        self.last_trouble: LRUCache[str, str] = LRUCache(1024)
        """Why each deleted reservation had failed, by uid. The binds that needed it report this."""
        self._cluster = cluster
        self._namespace_uids: TTLCache[str, str] = TTLCache(1, NAMESPACE_TRUSTED_SECONDS)
        self._namespace_reads: SingleFlight[str, Json] = SingleFlight()
        # After a failed bind, the scheduler soon asks for a new group. So the back-off is by node, not by group.
        self._failures: LRUCache[str, _Failures] = LRUCache(8192)

    def seconds_to_back_off(self, node: str) -> float:
        """How long until another reservation may be created on the node."""
        return max(self._failures.get(node, _Failures()).retry_at - time.monotonic(), 0)

    def note_failure(self, node: str) -> None:
        """Starts or doubles the node's back-off. Failures during a back-off do not lengthen it."""
        if not self.seconds_to_back_off(node):
            settings, in_a_row = self._cluster.settings, self._failures.get(node, _Failures()).in_a_row + 1
            delay = backoff(in_a_row, settings.base_delay, settings.max_delay)
            self._failures[node] = _Failures(in_a_row, time.monotonic() + delay)
            log.warning("reservation.backing_off", node=node, failures=in_a_row, retry_in=round(delay, 2))

    def note_success(self, node: str) -> None:
        self._failures.pop(node, None)

    async def create(self, client: Client, node: Node, group: str, opener: Pod, compute_mode: str) -> Pod:
        """Creates the group's reservation, or returns the one that exists. `opener` is the group's first pod."""
        settings = self._cluster.settings.reservations
        body = manifest(node, group, opener.tolerations, settings, compute_mode)
        body["metadata"]["ownerReferences"] = [await self._controller()]
        try:
            made = self._cluster.absorb_pod(await client.create(PODS, body))
        except AlreadyExists as error:
            if found := await self._cluster.live_pod((body["metadata"]["namespace"], body["metadata"]["name"])):
                return found
            raise Conflict(409, str(error)) from error
        except ApiError as error:
            if not error.transient:
                self.note_failure(node.name)
            raise
        log.info("reservation.created", reservation=made.name, node=node.name, gpu_group=group, pod=str(opener))
        return made

    async def update(self, reservation: Pod, consumers: list[Pod]) -> None:
        """Adds the tolerations of pods that joined later, and makes the namespace its controller.

        A reservation of KAI's has no controller, and one that 0.1.0 made has its Node.
        """
        cluster, patch = self._cluster, dict[str, Json](metadata={}, spec={})
        # The API server lets a toleration's time limit change, but lets none be removed, not even a repeated one.
        kept = tuple(_without_time_limits([each])[0] for each in reservation.tolerations)
        added = (
            each for each in _without_time_limits(t for pod in consumers for t in pod.tolerations) if each not in kept
        )
        if (tolerations := (*kept, *added)) != reservation.tolerations:
            patch["spec"]["tolerations"] = msgspec.to_builtins(tolerations)
        if reservation.controller_kind in ("", "Node"):
            dropped = [{"$patch": "delete", "uid": uid} for uid in filter(None, [reservation.controller_uid])]
            patch["metadata"]["ownerReferences"] = [*dropped, await self._controller()]
        if changed := [field for part in patch.values() for field in part]:
            patch["metadata"]["uid"] = reservation.uid
            cluster.pods.absorb(await cluster.client.patch(PODS, reservation.key, patch, style=STRATEGIC_PATCH))
            log.info("reservation.updated", reservation=reservation.name, node=reservation.node, fields=changed)

    async def _controller(self) -> Json:
        """The owner reference of every reservation. Without a controller, `kubectl drain` would refuse its node.

        It is the namespace. A Node can be deleted and register again while its pods run on, and the garbage collector
        would then take the reservations from under them.
        """
        name = self._cluster.settings.reservations.namespace
        if (uid := self._namespace_uids.get(name)) is None:
            read = partial(self._cluster.client.request, "GET", NAMESPACES.path(name=name))
            found = await self._namespace_reads.share(name, read)
            uid = self._namespace_uids[name] = found["metadata"]["uid"]
        return {"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid, "controller": True}

    async def delete(self, reservation: Pod, cause: str, *, unless_changed: bool = False) -> None:
        """Deletes a reservation at once. With `unless_changed`, it is kept if it has changed, as by naming its GPU."""
        cluster, version = self._cluster, reservation.version if unless_changed else None
        self.last_trouble[reservation.uid] = reservation.trouble
        reply = await cluster.client.delete(PODS, reservation.key, reservation.uid, version=version, grace=0)
        if reply is None or reply.get("metadata", {}).get("finalizers"):
            await cluster.live_pod(reservation.key)
        else:
            cluster.pods.forget(reservation.key, reservation.uid)
        if reply is not None:
            metrics.RESERVATIONS_DELETED.labels(cause).inc()
            log.info(
                "reservation.deleted",
                reservation=reservation.name,
                node=reservation.node,
                gpu_group=",".join(reservation.groups),
                cause=cause,
            )
