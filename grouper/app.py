"""The grouper's parts, put together."""

from __future__ import annotations

from functools import partial

from grouper import report
from grouper.admission.grouping import Grouping, grouping_hooks
from grouper.admission.hooks import Handler, Hook
from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.reconcile.reconciler import Reconciler
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.tasks import together


class Grouper:
    def __init__(self, client: Client, decider: Decider) -> None:
        self.store = Store(client, decider)
        self.events = Recorder(client, report.COMPONENT)
        self._grouping = Grouping(client, self.store, self.events)
        self._reconcilers: list[Reconciler] = []

    @property
    def busy(self) -> bool:
        return self.events.busy or any(reconciler.busy for reconciler in self._reconcilers)

    def webhooks(self, *, fail_closed: bool = False) -> list[tuple[Hook, Handler]]:
        hooks = grouping_hooks(self.store.decider, fail_closed=fail_closed)
        return [(hook, partial(self._grouping.admit, target)) for hook, target in hooks]

    async def observe(self) -> None:
        """What every replica does."""
        await together(self.store.run(), self.events.run())

    async def reconcile(self, client: Client) -> None:
        """What only the leader does."""
        self._reconcilers = [
            Reconciler(client, self.store, each, self.events) for each in self.store.decider.reconciled
        ]
        try:
            await together(*(reconciler.run() for reconciler in self._reconcilers))
        finally:
            self._reconcilers = []
