"""Deletes running pods whose reservation is gone or has failed, as the kubelet could give their GPU to another pod.

The pods are spared in two cases. Either way, no further GPU of their node is bound until they have stopped.

- Their node is cordoned. No new pod is placed there, and a drain must be left to evict in its own order.
- Many reservations have vanished at once, which is called a mass loss. That points to a wrong flag or a deleted
  namespace, and deleting all the pods would turn a mistake into an outage. Reservations that their kubelet has failed,
  as after a reboot, do not count toward it.
"""

from __future__ import annotations

import time
from collections import deque

import structlog

from binder import metrics
from binder.model import Pod
from binder.state import ClusterState
from kubeio.events import Recorder
from kubeio.resources import PODS

log = structlog.get_logger()


def has_vanished_reservation(cluster: ClusterState, group: str) -> bool:
    """Whether the group counts toward a mass loss: its pods run unreserved, and no kubelet or drain explains that."""
    return any(
        pod.scheduler == cluster.settings.scheduler_name
        and not (cluster.failed_reservation(group, pod.node) or cluster.is_cordoned(pod.node))
        for pod in cluster.unreserved_pods(group)
    )


class Evictions:
    """Tracks the groups that have lost their reservation, and evicts or warns their pods."""

    def __init__(self, cluster: ClusterState, events: Recorder) -> None:
        self._cluster = cluster
        self._events = events
        self._settings = cluster.settings
        self._unreserved_since: dict[str, float] = {}
        self._evicted_at: deque[float] = deque()
        self._is_mass_loss = False
        self._publish()

    async def handle(self, group: str) -> float | None:
        """Evicts or warns the group's unreserved pods. If it is too early, returns the seconds until it is time."""
        if not (pods := self._cluster.unreserved_pods(group)):
            self._clear(group)
            return None
        now = time.monotonic()
        since = self._unreserved_since.setdefault(group, now)
        self._publish()
        has_vanished = has_vanished_reservation(self._cluster, group)
        if has_vanished and (left := since + self._settings.eviction_delay - now) > 0:
            return left
        for node in {pod.node for pod in pods}:
            # Only the server itself can confirm that a reservation is missing, and that no drain has just begun.
            if await self._is_reserved(group, node):
                pods = [pod for pod in pods if pod.node != node]
            elif not all(self.why_spared(pod, group) for pod in pods if pod.node == node):
                await self._cluster.live_node(node)
        if pods:
            self._check_for_mass_loss()
        has_vanished = has_vanished_reservation(self._cluster, group)
        evicted = [await self._evict_or_warn(pod, group) for pod in pods]
        if any(evicted) and has_vanished:
            self._evicted_at.append(now)
        if not pods or not self._cluster.unreserved_pods(group):
            self._clear(group)
        return None

    def why_spared(self, pod: Pod, group: str) -> str | None:
        """Why a pod that runs on an unreserved GPU is not deleted, or None if it is to be deleted."""
        if pod.scheduler != self._settings.scheduler_name:
            return f"it belongs to the scheduler {pod.scheduler}"
        if not self._settings.evict_unreserved:
            return "--evict-unreserved is false"
        if self._cluster.is_cordoned(pod.node):
            return "its node is cordoned, so no pod is placed there; it will be deleted if the node is uncordoned"
        if self._is_part_of_mass_loss(group):
            return "many groups lost their reservations at once; find out why, then restart their pods"
        return None

    def stop(self) -> None:
        """Clears the gauges at the end of a term, so that a replica which no longer leads raises no alert."""
        self._unreserved_since.clear()
        self._is_mass_loss = False
        self._publish()

    async def _is_reserved(self, group: str, node: str) -> bool:
        listed = await self._cluster.live_pods_on(node, self._settings.reservations.namespace)
        return any(self._cluster.reserves(each, group) for each in listed)

    async def _evict_or_warn(self, pod: Pod, group: str) -> bool:
        """Deletes the pod, or only warns it if it is spared. Returns whether it was deleted."""
        if failed := self._cluster.failed_reservation(group, pod.node):
            cause = f"The reservation pod of GPU group {group!r} has failed on {pod.node} ({failed.trouble or 'ended'})"
        else:
            cause = f"GPU group {group!r} has no reservation pod on {pod.node}"
        loss = f"{cause}, so the GPU of this pod can be given away"
        if spared := self.why_spared(pod, group):
            reason = "ReservationsLost" if self._is_part_of_mass_loss(group) else "GPUUnreserved"
            if self._events.warning(pod.subject, reason, f"{loss}. It is not deleted, as {spared}"):
                log.warning("pod.unreserved", namespace=pod.namespace, pod=pod.name, gpu_group=group, spared=spared)
            return False
        live = await self._cluster.live_pod(pod.key)
        if not (live and live.uid == pod.uid and live.is_running and group in live.groups) or live.terminating:
            return False
        await self._events.warn_now(pod.subject, "ReservationLost", f"{loss}. The pod is deleted")
        if await self._cluster.client.delete(PODS, pod.key, pod.uid):
            metrics.EVICTIONS.inc()
            log.warning("pod.evicted", namespace=pod.namespace, pod=pod.name, node=pod.node, gpu_group=group)
        await self._cluster.live_pod(pod.key)
        return True

    def _is_part_of_mass_loss(self, group: str) -> bool:
        return self._is_mass_loss and has_vanished_reservation(self._cluster, group)

    def _vanished(self) -> int:
        return sum(has_vanished_reservation(self._cluster, group) for group in self._unreserved_since)

    def _check_for_mass_loss(self) -> None:
        while self._evicted_at and time.monotonic() - self._evicted_at[0] > self._cluster.timings.mass_loss_window:
            self._evicted_at.popleft()
        if not self._is_mass_loss and (lost := self._vanished() + len(self._evicted_at)) >= self._settings.mass_loss:
            self._is_mass_loss = True
            self._publish()
            remedy = f"check the namespace {self._settings.reservations.namespace} and the --resource-reservation flags"
            log.error("reservations.mass_loss", groups=lost, action="evictions are stopped", remedy=remedy)

    def _clear(self, group: str) -> None:
        if self._unreserved_since.pop(group, None) is not None:
            if self._is_mass_loss and not self._vanished():
                self._is_mass_loss = False
                log.info("reservations.mass_loss_over")
            self._publish()

    def _publish(self) -> None:
        metrics.UNRESERVED_GROUPS.set(len(self._unreserved_since))
        metrics.MASS_LOSS.set(self._is_mass_loss)
