"""The grouper's parts, put together."""

from __future__ import annotations

from functools import partial

from grouper import report
from grouper.admission.grouping import Grouping
from grouper.admission.hooks import Handler, Hook, grouping_hooks
from grouper.admission.resizes import check_resize, resize_hooks
from grouper.cluster.store import Store
from grouper.contention.gangs import Field
from grouper.contention.pods import Sharing
from grouper.contention.referee import Referee
from grouper.decision.decide import Decider
from grouper.model.groups import ForgetsWaitingPods
from grouper.reconcile.quota_keeper import QuotaKeeper
from grouper.reconcile.reconciler import Reconciler
from grouper.reconcile.waker import Waker
from grouper.timings import GrouperTimings
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.tasks import together


class Grouper:
    def __init__(
        self, client: Client, decider: Decider, timings: GrouperTimings | None = None, sharing: Sharing | None = None
    ) -> None:
        self._client = client
        self._sharing = sharing or Sharing()
        self.store = Store(client, decider, timings)
        self.events = Recorder(client, report.COMPONENT)
        self._grouping = Grouping(client, self.store, self.events)
        self._loops: list[Reconciler | QuotaKeeper | Waker] = []

    @property
    def busy(self) -> bool:
        return self.events.busy or any(each.busy for each in self._loops)

    def webhooks(self) -> list[tuple[Hook, Handler]]:
        decider, check = self.store.decider, partial(check_resize, self._client.urgent(), self.store)
        return [
            *((hook, partial(self._grouping.admit, target)) for hook, target in grouping_hooks(decider)),
            *((hook, partial(check, target)) for hook, target in resize_hooks(decider)),
        ]

    async def observe(self) -> None:
        """Keep the caches filled and send events. Every replica does this."""
        await together(self.store.run(), self.events.run())

    async def reconcile(self, client: Client) -> None:
        """Keep groups and pods in their desired state, and end deadlocks. Only the leader does this."""
        targets = self.store.decider.reconciled
        reconcilers = [Reconciler(client, self.store, each, self.events) for each in targets]
        fields = [
            Field(self.store, target, each.index, each.waiting)
            for target, each in zip(targets, reconcilers, strict=True)
        ]
        referee = Referee(client, self.store, self.events, fields, self._sharing)
        keepers = [QuotaKeeper(client, self.store, each) for each in self.store.watches.rationed]
        wakers = [Waker(client, self.store, each) for each in targets if isinstance(each.groups, ForgetsWaitingPods)]
        self._loops = [*reconcilers, *keepers, *wakers]
        try:
            await together(*(each.run() for each in self._loops), referee.run())
        finally:
            self._loops = []
