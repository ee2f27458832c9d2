"""The limits of the queues that groups are charged to. A full queue deadlocks gangs just as full nodes do."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Mapping

from grouper.api import InvalidWorkload, Object
from grouper.cluster.reader import CachedReader, priority_of
from grouper.cluster.store import Store
from grouper.contention.pods import gpus_of
from grouper.contention.room import ONE, Node, Pod
from grouper.model.reads import Reader
from grouper.model.target import Target
from grouper.model.traits import ANY_GPU, HasQueues, QueueLimit
from grouper.queues.checks import lineage
from kubeio.errors import Forbidden, NotServed

Limits = Mapping[Hashable, QueueLimit]
"""By a key that is the same for all groups which share the limit."""


class Terms:
    """Looks up each group's limits, for one count."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._limits: dict[Hashable, Limits] = {}

    async def limits(self, target: Target, group: Object) -> Limits:
        if not (isinstance(target, HasQueues) and target.groups):
            return {}
        queue, priority = target.groups.queue_of(group), await priority_of(self._store, group) or 0
        if (key := (target, queue, target.is_preemptible(group, priority))) not in self._limits:
            reader = CachedReader(self._store, group)
            self._limits[key] = await reader.answer(lambda: dict(_limits(target, queue, reader, is_preemptible=key[2])))
        return self._limits[key]


def charges(pod: Pod, limits: Limits, node: Node | None) -> dict[Hashable, int]:
    """What a pod on this node takes of each limit."""
    amounts = {**pod.amounts, ANY_GPU: gpus_of(pod, node)}
    return {key: amounts[limit.resource] for key, limit in limits.items() if amounts.get(limit.resource)}


def capacities(limits: Limits) -> dict[Hashable, int]:
    return {key: int(limit.most * ONE) for key, limit in limits.items()}


def _limits(
    target: HasQueues, name: str, reader: Reader, *, is_preemptible: bool
) -> Iterator[tuple[Hashable, QueueLimit]]:
    with contextlib.suppress(Forbidden, NotServed, InvalidWorkload):
        for queue in lineage(target.queues, name, reader):
            for limit in target.limits(queue, is_preemptible=is_preemptible):
                yield (target, queue.name, limit), limit
