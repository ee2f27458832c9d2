"""Has a scheduler that `ForgetsWaitingPods` try them again.

The waker changes the group in a way that evicts nothing. The reconciler changes it back, as it would after anybody's
edit, so a kill in between leaves nothing behind.
"""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple

from grouper import marks
from grouper.api import Object
from grouper.cluster.store import Store
from grouper.model.flat import has_quorum
from grouper.model.groups import ForgetsWaitingPods
from grouper.model.target import Target
from grouper.plan.status import GangStatus, status_of
from kubeio.client import Client
from kubeio.errors import Conflict, NotFound
from kubeio.resources import Key
from kubeio.workqueue import WorkQueue

WAKES_A_SECOND = 5
"""Once they have backed off, all the waiting groups together are woken about this often."""


class _Wait(NamedTuple):
    pods: tuple[int, int]
    """How many were bound, and how many waited. The wait starts again when that changes."""
    seconds: float
    until: float


class Waker:
    def __init__(self, client: Client, store: Store, target: Target) -> None:
        self._client, self._store, self._target, self._timings = client, store, target, store.timings
        self._pods, self._groups = store.pods(target), store.groups(target)
        self._queue: WorkQueue[Key] = WorkQueue(f"{target.key()}-wakes", self._tend, workers=4)
        self._waits: dict[Key, _Wait] = {}

    @property
    def busy(self) -> bool:
        return self._queue.busy

    async def run(self) -> None:
        await self._pods.filled.wait()
        with self._pods.observed_by(self._on_pod), self._groups.observed_by(self._on_group):
            for key in self._groups.keys():
                self._queue.add(key)
            await self._queue.run()

    def _on_pod(self, key: Key, old: Object | None, new: Object | None) -> None:
        if (pod := new or old) and (name := self._target.group_of(pod)):
            self._on_group((key[0], name))

    def _on_group(self, key: Key, *_: object) -> None:
        self._queue.add_after(key, self._timings.wake_surplus)

    async def _tend(self, key: Key) -> None:
        stored, wait = self._groups.get(key), self._waits.pop(key, None)
        status = status_of(self._target, stored, self._store.pods_naming(self._target, *key))
        if stored is None or marks.MANAGED not in stored.labels or not _could_place_a_pod(status):
            return
        pods, now = (status.bound.total(), status.unbound), time.monotonic()
        if wait is None or wait.pods != pods:
            # A wake can make the scheduler drop a gang that it is still placing, so a larger one is given longer.
            seconds = self._timings.wake_surplus if status.is_running else self._timings.wake_gang * (1 + pods[1] / 50)
            wait = _Wait(pods, seconds, now + seconds)
        elif now >= wait.until:
            await self._raise(key, stored)
            longest = max(self._timings.wake_longest * (1 + pods[1] / 50), len(self._waits) / WAKES_A_SECOND)
            seconds = min(wait.seconds * 2, longest)
            wait = _Wait(pods, seconds, now + seconds)
        self._waits[key] = wait
        self._queue.add_after(key, wait.until - now)

    async def _raise(self, key: Key, stored: Object) -> None:
        resource = self._target.groups
        assert isinstance(resource, ForgetsWaitingPods)
        patch = resource.raised_by(resource.without_hold(stored).part("spec").data, resource.raise_to_wake)
        patch["metadata"]["resourceVersion"] = self._groups.version(key)
        with contextlib.suppress(Conflict, NotFound):
            self._groups.absorb(await self._client.patch(self._groups.resource, key, patch))


def _could_place_a_pod(status: GangStatus) -> bool:
    has_enough = status.gang is not None and has_quorum(status.gang, status.present - status.gated)
    return has_enough and status.unbound > status.gated.total() and not status.standing.hold
