"""The binder's parts, put together."""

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
from binder.steps.volumes import Volumes
from binder.sync import Sync
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.tasks import running, together

log = structlog.get_logger()


class Binder:
    """One term as the leader. Its caches start with it, so they hold all that the previous leader wrote."""

    def __init__(self, client: Client, settings: BinderSettings, events: Recorder) -> None:
        self.cluster = ClusterState(client, settings)
        self._volumes, self._claims = Volumes(self.cluster), Claims(self.cluster)
        self._devices = DeviceNames(client, cdi=settings.steps.cdi)
        steps: list[Step] = [self._volumes, self._claims, ConfigMaps(self.cluster, self._devices)]
        plugins = [step for name in settings.steps.order for step in steps if step.name == name]
        if settings.mode is SharingMode.NV_FRACTIONS:
            plugins.append(Enforcement(self._devices))
        reservations, evictions = Reservations(self.cluster), Evictions(self.cluster, events)
        self._controller = Controller(self.cluster, reservations, evictions, events, plugins)
        self._sync = Sync(self.cluster, reservations, evictions, events)
        self.started = False

    @property
    def at_rest(self) -> bool:
        return self.started and self._controller.at_rest and self._sync.at_rest

    async def run(self) -> None:
        async with running(self.cluster.run(), self._volumes.run(), self._claims.run(), self._devices.run()):
            await self.cluster.filled()
            self.started = True
            log.info(
                "binder.started", requests=len(self.cluster.requests.items()), gpu_groups=len(self.cluster.all_groups())
            )
            await together(self._controller.run(), self._sync.run())
