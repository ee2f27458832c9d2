"""Reservation pods: what one looks like, what state it is in, and its creation and deletion."""

from __future__ import annotations

from enum import StrEnum

import structlog
from cachetools import LRUCache

from binder import keys, metrics
from binder.model import Pod
from binder.settings import ReservationSettings
from binder.state import ClusterState
from kubeio.client import Client
from kubeio.errors import AlreadyExists, Conflict
from kubeio.names import digest
from kubeio.resources import PODS, Json
from kubeio.tasks import KeyedLock

log = structlog.get_logger()


class Health(StrEnum):
    WORKING = "working"
    STARTING = "starting"
    FAILED = "failed"
    TERMINATING = "terminating"


def device_of(reservation: Pod) -> str:
    return reservation.annotations.get(keys.DEVICE_ID, "")


def health(reservation: Pod) -> Health:
    if reservation.terminating:
        return Health.TERMINATING
    if not reservation.is_active or device_of(reservation) == "-1":
        return Health.FAILED
    return Health.WORKING if device_of(reservation) else Health.STARTING


def manifest(node: str, group: str, tolerations: tuple[Json, ...], settings: ReservationSettings) -> Json:
    one_gpu = {settings.gpu_resource: "1"}
    container = {
        "name": "resource-reservation",
        "image": "ubuntu" if settings.fake_gpus else settings.image,
        "args": ["sleep", "infinity"] if settings.fake_gpus else list(settings.args),
        "imagePullPolicy": "IfNotPresent",
        "env": [
            {"name": f"POD_{field.upper()}", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.{field}"}}}
            for field in ("name", "namespace")
        ],
        "resources": {part: (settings.resources.get(part) or {}) | one_gpu for part in ("requests", "limits")},
        "securityContext": settings.container_security_context or None,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"gpu-reservation-{digest(f'{node}/{group}', 16)}",  # so that two binders cannot make two
            "namespace": settings.namespace,
            "labels": {"app": settings.app_label, keys.GROUP: group},
            "annotations": {"karpenter.sh/do-not-disrupt": "true"},
        },
        "spec": {
            "nodeName": node,
            "serviceAccountName": settings.service_account,
            "tolerations": tolerations,
            "runtimeClassName": settings.runtime_class or None,
            "securityContext": settings.pod_security_context or None,
            "containers": [container],
        },
    }


class Reservations:
    def __init__(self, cluster: ClusterState) -> None:
        self.locks: KeyedLock[str] = KeyedLock()
        """By group. Held while one of its reservations is made or deleted, and never while waiting for one."""
        self.last_trouble: LRUCache[str, str] = LRUCache(1024)
        """By uid: why a reservation that we have deleted had failed, for the binds that were waiting for it."""
        self._cluster = cluster

    async def create(self, client: Client, node: str, group: str, opener: Pod) -> Pod:
        body = manifest(node, group, opener.tolerations, self._cluster.settings.reservations)
        try:
            made = self._cluster.absorb_pod(await client.create(PODS, body))
        except AlreadyExists as error:
            if found := await self._cluster.live_pod((body["metadata"]["namespace"], body["metadata"]["name"])):
                return found
            raise Conflict(409, str(error)) from error
        log.info("reservation.created", reservation=made.name, node=node, gpu_group=group, pod=str(opener))
        return made

    async def delete(self, reservation: Pod, cause: str, *, unless_changed: bool = False) -> None:
        """With `unless_changed`, a reservation that has changed meanwhile, as by reporting its GPU, is kept."""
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
