"""The binder's parts, put together."""

from __future__ import annotations

import structlog

from binder.controller import Controller
from binder.reservations import Reservations
from binder.settings import BinderSettings
from binder.state import ClusterState
from binder.steps.base import Step
from binder.steps.claims import Claims
from binder.steps.config_maps import ConfigMaps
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
        self._volumes = Volumes(self.cluster)
        steps: list[Step] = [self._volumes, Claims(self.cluster), ConfigMaps(self.cluster)]
        plugins = [step for name in settings.steps.order for step in steps if step.name == name]
        reservations = Reservations(self.cluster)
        self._controller = Controller(self.cluster, reservations, events, plugins)
        self._sync = Sync(self.cluster, reservations, events)
        self.started = False

    @property
    def at_rest(self) -> bool:
        return self.started and self._controller.at_rest and self._sync.at_rest

    async def run(self) -> None:
        async with running(self.cluster.run(), self._volumes.run()):
            await self.cluster.filled()
            self.started = True
            log.info(
                "binder.started", requests=len(self.cluster.requests.items()), gpu_groups=len(self.cluster.all_groups())
            )
            await together(self._controller.run(), self._sync.run())
