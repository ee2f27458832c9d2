"""Running pods whose reservation is gone. Their GPU can be given away, so they are deleted, unless very many are."""

from __future__ import annotations

import time
from collections import deque

import structlog

from binder import metrics
from binder.model import Pod
from binder.state import ClusterState
from kubeio.events import Recorder
from kubeio.resources import PODS

RECENT_SECONDS = 30.0

log = structlog.get_logger()


class Evictions:
    def __init__(self, cluster: ClusterState, events: Recorder) -> None:
        self._cluster = cluster
        self._events = events
        self._settings = cluster.settings
        self._unreserved_since: dict[str, float] = {}
        self._evicted_at: deque[float] = deque()
        self._alarm = False
        self._publish()

    async def handle(self, group: str) -> float | None:
        """Returns the seconds after which to look again, if there is need."""
        if not (pods := self._cluster.unreserved_pods(group)):
            self._clear(group)
            return None
        now = time.monotonic()
        since = self._unreserved_since.setdefault(group, now)
        self._publish()
        if (left := since + self._settings.eviction_delay - now) > 0:
            return left
        for node in {pod.node for pod in pods}:  # only the server itself can confirm that a reservation is missing
            if any(group in self._cluster.groups_of(each) for each in await self._live_reservations(node)):
                pods = [pod for pod in pods if pod.node != node]
        if pods:
            self._check_for_mass_loss()
        evicted = [await self._deal_with(pod, group) for pod in pods]
        if any(evicted):
            self._evicted_at.append(now)
        if not pods or not self._cluster.unreserved_pods(group):
            self._clear(group)
        return None

    async def _live_reservations(self, node: str) -> list[Pod]:
        listed = await self._cluster.live_pods_on(node, self._settings.reservations.namespace)
        return list(filter(self._cluster.is_reservation, listed))

    async def _deal_with(self, pod: Pod, group: str) -> bool:
        loss = f"GPU group {group!r} has no reservation pod on {pod.node}, so the GPU of this pod can be given away"
        if spared := self._why_spared(pod):
            reason = "ReservationsLost" if self._alarm else "GPUUnreserved"
            if self._events.warning(pod.subject, reason, f"{loss}. It is not deleted, as {spared}"):
                log.warning("pod.unreserved", namespace=pod.namespace, pod=pod.name, gpu_group=group, spared=spared)
            return False
        live = await self._cluster.live_pod(pod.key)
        if not (live and live.uid == pod.uid and live.phase == "Running" and group in live.groups) or live.terminating:
            return False
        await self._events.warn_now(pod.subject, "ReservationLost", f"{loss}. The pod is deleted")
        if await self._cluster.client.delete(PODS, pod.key, pod.uid):
            metrics.EVICTIONS.inc()
            log.warning("pod.evicted", namespace=pod.namespace, pod=pod.name, node=pod.node, gpu_group=group)
        await self._cluster.live_pod(pod.key)
        return True

    def _why_spared(self, pod: Pod) -> str | None:
        if pod.scheduler != self._settings.scheduler_name:
            return f"it belongs to the scheduler {pod.scheduler}"
        if not self._settings.evict_unreserved:
            return "--evict-unreserved is false"
        if self._alarm:
            return "many groups lost their reservations at once; find out why, then restart their pods"
        return None

    def _check_for_mass_loss(self) -> None:
        """Many at once means a wrong flag or a deleted namespace, and evicting them all would make that an outage."""
        while self._evicted_at and time.monotonic() - self._evicted_at[0] > RECENT_SECONDS:
            self._evicted_at.popleft()
        if self._alarm:
            return
        ours = self._settings.scheduler_name
        unreserved = sum(
            any(pod.scheduler == ours for pod in self._cluster.unreserved_pods(group))
            for group in self._unreserved_since
        )
        if (lost := unreserved + len(self._evicted_at)) >= self._settings.mass_loss:
            self._alarm = True
            self._publish()
            remedy = f"check the namespace {self._settings.reservations.namespace} and the --resource-reservation flags"
            log.error("reservations.mass_loss", groups=lost, action="evictions are stopped", remedy=remedy)

    def _clear(self, group: str) -> None:
        if self._unreserved_since.pop(group, None) is not None:
            ours = self._settings.scheduler_name
            if self._alarm and not any(
                pod.scheduler == ours for each in self._unreserved_since for pod in self._cluster.unreserved_pods(each)
            ):
                self._alarm = False
                log.info("reservations.mass_loss_over")
            self._publish()

    def _publish(self) -> None:
        metrics.UNRESERVED_GROUPS.set(len(self._unreserved_since))
        metrics.MASS_LOSS.set(self._alarm)
