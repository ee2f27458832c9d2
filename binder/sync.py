"""Reconciles each GPU group's reservation pod with the pods that use it, on each change and in a periodic resync.

A GPU whose reservation is deleted can be given to another pod. So a reservation is deleted as unused only after the API
server, and not just a cache, has shown that no pod and no open BindRequest needs it.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

import structlog

from binder.driver_upgrades import clear_for_driver_upgrade
from binder.evictions import Evictions, has_vanished_reservation
from binder.gauges import Gauges
from binder.keys import malformed_labels
from binder.model import BIND_REQUESTS, Health, Node, Pod, Request, has_named_gpu, health
from binder.outcome import report_malformed
from binder.reservations import Reservations
from binder.shares import holds_share
from binder.state import ClusterState
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.events import Recorder
from kubeio.names import is_label_value
from kubeio.resources import Key
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

WORKERS = 8

log = structlog.get_logger()


class Sync:
    """Deletes reservations that are not needed, updates the others, and has unreserved pods evicted."""

    def __init__(
        self, cluster: ClusterState, reservations: Reservations, evictions: Evictions, events: Recorder
    ) -> None:
        self._cluster = cluster
        self._reservations = reservations
        self._events = events
        self._evictions = evictions
        self._gauges = Gauges(cluster)
        delays = cluster.settings.base_delay, cluster.settings.max_delay
        self._queue: WorkQueue[str] = WorkQueue("gpu-groups", self._sync, WORKERS, *delays)

    @property
    def at_rest(self) -> bool:
        return self._queue.at_rest

    async def run(self) -> None:
        self._cluster.pods.on_change(self._on_pod)
        self._cluster.requests.on_change(self._on_request)
        self._cluster.nodes.on_change(self._on_node)
        try:
            await together(self._sweep(), self._queue.run(), self._gauges.run())
        finally:
            self._evictions.stop()

    def _on_pod(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        if old and new and _synced_fields(old) == _synced_fields(new):
            return
        if new and (old is None or old.gpu_group_labels != new.gpu_group_labels):
            self._report_malformed(new)
        if (
            old
            and new
            and self._cluster.is_reservation(new)
            and (health(old), health(new)) == (Health.STARTING, Health.WORKING)
        ):
            self._reservations.note_success(new.node)
        for pod in filter(None, (old, new)):
            for group in self._cluster.groups_of(pod):
                self._queue.add(group)

    def _on_request(self, _: Key, old: Request | None, new: Request | None) -> None:
        if old and old.is_open and not (new and new.is_open):
            for group in old.groups:
                self._queue.add(group)

    def _on_node(self, _: Key, old: Node | None, new: Node | None) -> None:
        if new and not (old and (old.is_cordoned, old.awaits_gpu_pods) == (new.is_cordoned, new.awaits_gpu_pods)):
            for group in self._cluster.groups_on(new.name):
                self._queue.add(group)

    async def _sweep(self) -> None:
        """Periodically queues every group."""
        while True:
            for pod in self._cluster.pods.values():
                self._report_malformed(pod)
            for group in self._cluster.all_groups():
                self._queue.add(group)
            await asyncio.sleep(self._cluster.settings.sweep_seconds)

    def _report_malformed(self, pod: Pod) -> None:
        if pod.gpu_group_labels and pod.is_active:
            for key, value in malformed_labels(pod.gpu_group_labels).items():
                report_malformed(self._events, pod.subject, f"the label {key} is {value!r}")
        elif not pod.gpu_group_labels and self._cluster.is_reservation(pod):
            report_malformed(self._events, pod.subject, "it is a reservation without a group label")

    async def _sync(self, group: str) -> None:
        async with self._reservations.locks.hold(group):
            await self._prune(group)
        if (seconds := await self._evictions.handle(group)) is not None:
            self._queue.add_after(group, seconds)
        for reservation in self._cluster.working_or_starting(group):
            await self._update(reservation, group)
        if not await clear_for_driver_upgrade(self._cluster, self._events, group):
            self._queue.add_after(group, self._cluster.timings.vacate_resync)

    async def _update(self, reservation: Pod, group: str) -> None:
        try:
            await self._reservations.update(reservation, self._cluster.consumers(group))
        except (NotFound, Conflict):
            await self._cluster.live_pod(reservation.key)  # it is gone or replaced, and that change syncs the group
        except ApiError as error:
            if error.transient:
                raise
            # A policy of the cluster may refuse it. The reservation still holds its GPU, and the resync tries again.
            log.warning("reservation.not_updated", reservation=reservation.name, gpu_group=group, cause=str(error))

    async def _prune(self, group: str) -> None:
        """Deletes the group's surplus reservations, and warns if it has several that work."""
        for reservation, cause in surplus(self._cluster, group):
            if cause == "failed":
                log.warning(
                    "reservation.failed", reservation=reservation.name, gpu_group=group, cause=reservation.trouble
                )
                if not has_named_gpu(reservation):
                    self._reservations.note_failure(reservation.node)
            if cause != "unused" or await self._is_unused(group, reservation.node):
                await self._reservations.delete(reservation, cause, unless_changed=cause != "unused")
        working = [each for each in self._cluster.reservations(group) if health(each) is Health.WORKING]
        if len(working) > 1:
            # Nothing says which of the GPUs the pods use, so all are kept until the last pod goes.
            message = f"GPU group {group!r} has {len(working)} reservations, so a GPU is idle until its pods end"
            if self._events.warning(working[-1].subject, "DuplicateReservation", message):
                log.warning("reservation.duplicate", gpu_group=group, reservations=[each.name for each in working])

    async def _is_unused(self, group: str, node: str) -> bool:
        """Asks the API server whether no pod and no open request needs the group.

        A request is closed only after its pod is on the node. So if requests are read before pods, a bind that is under
        way shows in at least one of the two.
        """
        cluster = self._cluster
        if is_label_value(node):
            listed = await cluster.client.list(BIND_REQUESTS, query={"labelSelector": f"selected-node={node}"})
            for raw in listed:
                cluster.requests.absorb(raw)
        if node:
            await cluster.live_pods_on(node)
        return not cluster.is_wanted(group)


def surplus(cluster: ClusterState, group: str) -> Iterator[tuple[Pod, str]]:
    """The group's reservations that should go, as far as the caches tell, each with the cause."""
    reservations = cluster.reservations(group)
    served = {each.node for each in reservations if health(each) is Health.WORKING}
    for reservation in reservations:
        state = health(reservation)
        if state is Health.FAILED:
            # A failed reservation holds no GPU, but it is kept until its pods are evicted. Without it, a binder that
            # starts meanwhile could take a reboot for a mass loss, and spare them.
            exposed = (pod for pod in cluster.consumers(group) if pod.node == reservation.node and holds_share(pod))
            if reservation.node in served or not any(exposed):
                yield reservation, "failed"
        elif state is not Health.TERMINATING and not cluster.is_wanted(group):
            yield reservation, "unused"
        elif state is Health.STARTING and reservation.node in served:
            yield reservation, "duplicate"


class Forecast(NamedTuple):
    """What a binder would delete or spare at its start."""

    deleted_reservations: list[tuple[Pod, str]]
    """Each reservation with the cause of its deletion."""
    unreserved_pods: dict[str, list[Pod]]
    """The running pods that have no working reservation, by GPU group."""
    mass_loss: set[str]
    """The groups among those whose pods would be spared, as they are too many."""
    pods_with_stray_labels: list[Pod]


def forecast_first_sync(state: ClusterState) -> Forecast:
    """Works out what the first sync would do if a binder started now. It writes nothing."""
    deleted: list[tuple[Pod, str]] = []
    unreserved = {}
    for group in state.all_groups():
        deleted += surplus(state, group)
        if pods := [pod for pod in state.unreserved_pods(group) if pod.scheduler == state.settings.scheduler_name]:
            unreserved[group] = pods
    vanished = {group for group in unreserved if has_vanished_reservation(state, group)}
    stray = list(filter(state.has_stray_labels, state.pods.values()))
    return Forecast(deleted, unreserved, vanished if len(vanished) >= state.settings.mass_loss else set(), stray)


def _synced_fields(pod: Pod) -> tuple[object, ...]:
    """The fields of a pod that the sync reads. A change to any other is ignored."""
    return (
        pod.gpu_group_labels,
        pod.app,
        pod.node,
        pod.phase,
        pod.is_running,
        pod.terminating,
        pod.tolerations,
        health(pod),
    )
