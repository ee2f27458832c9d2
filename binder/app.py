"""Puts the binder's parts together, and decides the order of a bind's steps."""

from __future__ import annotations

import structlog

from binder.cdi import DeviceNames
from binder.controller import Controller
from binder.evictions import Evictions
from binder.keys import SharingMode
from binder.reservations import Reservations
from binder.settings import BinderSettings
from binder.state import ClusterState
from binder.steps.base import Step
from binder.steps.claims import Claims
from binder.steps.config_maps import ConfigMaps
from binder.steps.enforcement import Enforcement
from binder.steps.nri import NriAnnotation
from binder.steps.reserve import Reserve
from binder.steps.share import Share
from binder.steps.vacate import Vacate
from binder.steps.volumes import Volumes
from binder.sync import Sync
from binder.timings import BinderTimings
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.resources import Key
from kubeio.tasks import running, together

log = structlog.get_logger()


class Binder:
    """The binder for one term as the leader. Its caches are new, so they hold all that the previous leader wrote."""

    def __init__(
        self, client: Client, settings: BinderSettings, events: Recorder, timings: BinderTimings | None = None
    ) -> None:
        cluster = self.cluster = ClusterState(client, settings, timings)
        reservations, evictions = Reservations(cluster), Evictions(cluster, events)
        self._volumes, self._claims = Volumes(cluster, self._wake), Claims(cluster)
        self._devices = DeviceNames(cluster)
        # These come first whatever --plugins says. The others need the GPUs' ids. And after a crash, the next binder
        # finds a half-done bind by the labels that Share writes.
        steps: list[Step] = [Vacate(cluster, self._wake), Reserve(cluster, reservations), Share(cluster)]
        plugins = self._volumes, self._claims, ConfigMaps(cluster, self._devices)
        steps += (step for name in settings.steps.order for step in plugins if step.name == name)
        if settings.mode is SharingMode.NV_FRACTIONS:
            steps.append(Enforcement(self._devices))
        steps.append(NriAnnotation(self._devices))
        self._controller = Controller(cluster, events, steps)
        self._sync = Sync(cluster, reservations, evictions, events)
        self.started = False

    @property
    def at_rest(self) -> bool:
        """Whether it has started, and has nothing to do now or to retry later."""
        return self.started and self._controller.at_rest and self._sync.at_rest

    async def run(self) -> None:
        async with running(self.cluster.run(), self._volumes.run(), self._claims.run(), self._devices.run()):
            await self.cluster.filled()
            self.started = True
            log.info(
                "binder.started", requests=len(self.cluster.requests.items()), gpu_groups=len(self.cluster.all_groups())
            )
            await together(self._controller.run(), self._sync.run())

    def _wake(self, pod: Key) -> None:
        self._controller.wake(pod)
