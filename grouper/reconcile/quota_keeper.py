"""The leader's control loop for a quota system's groups, which are only keys on their pods.

Whenever a pod of a gang comes, ends or goes, it finds out what it must of the workload, asks the target what the pods
need, and patches them. Other changes to a pod never reach it.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence

import structlog

from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.model.decision import Decision, OwnerGone
from grouper.model.endings import final_state
from grouper.model.target import is_live
from grouper.model.traits import QuotaSystem, WorkloadNews
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.discovery import Discovery
from kubeio.errors import Conflict, NotFound
from kubeio.resources import PODS, Json, Key
from kubeio.tasks import gathered
from kubeio.workqueue import WorkQueue

log = structlog.get_logger()


class QuotaKeeper:
    def __init__(self, client: Client, store: Store, target: QuotaSystem) -> None:
        self._client, self._store, self._target = client, store, target
        self._pods, self._timings = store.watches.rationed[target], store.timings
        self._discovery = Discovery(client)
        self._queue = WorkQueue(
            f"{target.key()}-groups", self._tend, target.settings.workers, flow_of=lambda key: (key[0], "")
        )
        self._lacking_since: dict[Key, float] = {}

    @property
    def busy(self) -> bool:
        return self._queue.busy

    async def run(self) -> None:
        await self._pods.filled.wait()
        with self._pods.observed_by(self._on_pod):
            for key, pod in self._pods.items():
                self._on_pod(key, None, pod)
            await self._queue.run()

    def _on_pod(self, key: Key, old: Object | None, new: Object | None) -> None:
        for pod in filter(None, (old, new)):
            self._queue.add((key[0], self._target.gang_of(pod)))

    async def _tend(self, key: Key) -> None:
        news = await self._news(key, self._store.rationed_pods(self._target, *key))
        patches = list(self._target.upkeep(self._store.rationed_pods(self._target, *key), news))
        await gathered(self._patch(pod, patch) for pod, patch in patches)
        if patches and news.has_ended:
            log.info(
                "group.ended", target=self._target.name, namespace=key[0], group=self._target.group_of(patches[0][0])
            )

    async def _news(self, key: Key, pods: Sequence[Object]) -> WorkloadNews:
        """What has become of the workload, if the group lacks pods. Only its end costs a request."""
        present = [pod for pod in pods if not (pod.terminating or self._target.is_closed(pod))]
        live = list(filter(is_live, present))
        if not present or len(live) >= (self._target.stated_size(present[0]) or 0):
            self._lacking_since.pop(key, None)
            return WorkloadNews()
        lacking_for = time.monotonic() - self._lacking_since.setdefault(key, time.monotonic())
        decision = await self._decide((live or present)[0])
        is_settled = lacking_for >= self._timings.quota_settling
        has_ended = not live and await self._has_ended(decision)
        if not has_ended:  # no watch tells of a workload's end, or of its size, so it is looked at ever more rarely
            self._queue.add_after(
                key, min(max(lacking_for / 2, self._timings.quota_first_look), self._timings.quota_resync)
            )
        desired = decision.desired or decision.declined
        return WorkloadNews(has_ended, desired.gang.total if desired else None, is_settled)

    async def _decide(self, pod: Object) -> Decision:
        projected = self._store.decider.hub.project(pod.data)
        return await CachedReader(self._store, projected).decide(self._target)

    async def _has_ended(self, decision: Decision) -> bool:
        if isinstance(decision.error, OwnerGone) or not decision.chain:
            return True
        owner = (decision.group and decision.group.source) or (decision.owners or decision.chain)[-1]
        found = await self._client.get(await self._discovery.resolve(owner.gvk), (decision.pod.namespace, owner.name))
        now = Object(found) if found else None
        return now is None or now.uid != owner.uid or now.terminating or final_state(now) is not None

    async def _patch(self, pod: Object, patch: Json) -> None:
        with contextlib.suppress(NotFound, Conflict):  # it is gone, or another pod has its name
            body = patch | {"metadata": patch["metadata"] | {"uid": pod.uid}}
            self._pods.absorb(await self._client.patch(PODS, (pod.namespace, pod.name), body, style=STRATEGIC_PATCH))
