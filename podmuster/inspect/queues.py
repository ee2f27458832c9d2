"""Each queue's quota, use and demand, in GPUs. A queue's figures include those of the queues below it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from grouper.api import InvalidWorkload, Kind, Object
from grouper.contention.pods import is_gpu
from grouper.model.target import Target
from grouper.model.traits import ANY_GPU, HasQueues, QuotaSystem
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import Json, Key
from podmuster.inspect.columns import Columns
from podmuster.inspect.gangs.listing import GangLister, GangRow
from podmuster.inspect.quota_requests import quota_requests


class Demand(NamedTuple):
    """What one gang holds of its queue, and what it waits for."""

    namespace: str
    queue: str
    used: float
    waiting: float
    is_running: bool
    is_waiting: bool


@dataclass
class QueueRow:
    target: Target
    namespace: str
    name: str
    state: str = "unknown"
    """open or inactive. A queue that only gangs name is missing, or unknown if queues cannot be read."""
    parent: Key | None = None
    quota: float | None = None
    limit: float | None = None
    used: float = 0
    waiting: float = 0
    running_gangs: int = 0
    waiting_gangs: int = 0
    namespaces: set[str] = field(default_factory=set)
    depth: int = 0

    def add(self, demand: Demand) -> None:
        self.used += demand.used
        self.waiting += demand.waiting
        self.running_gangs += demand.is_running
        self.waiting_gangs += demand.is_waiting
        self.namespaces.add(demand.namespace)

    def as_json(self) -> Json:
        return {
            "name": self.name,
            "namespace": self.namespace,
            "target": self.target.name,
            "parent": self.parent[1] if self.parent else None,
            "depth": self.depth,
            "state": self.state,
            "gpusQuota": _number(self.quota),
            "gpusLimit": _number(self.limit),
            "gpusUsed": _number(self.used),
            "gpusWaiting": _number(self.waiting),
            "gangsRunning": self.running_gangs,
            "gangsWaiting": self.waiting_gangs,
            "namespaces": sorted(self.namespaces),
        }


class QueueLister:
    def __init__(self, client: Client, gangs: GangLister, gpu_resource: str, selector: str = "") -> None:
        """`gangs` must be filled. What cannot be read is added to its notes."""
        self._client, self._gangs, self._gpu_resource, self._selector = client, gangs, gpu_resource, selector
        self._discovery = Discovery(client)

    async def rows(self) -> list[QueueRow]:
        """Each queue comes before those below it."""
        gangs, rows = await self._gangs.rows(), list[QueueRow]()
        for target in (each for each in self._gangs.targets if isinstance(each, HasQueues)):
            queues, is_complete = await self._queues_of(target)
            for demand in await self._demands(target, gangs):
                key = demand.namespace if target.queues.namespaced else "", demand.queue
                queues.setdefault(key, QueueRow(target, *key, state="missing" if is_complete else "unknown"))
                for row in _lineage(queues, key):
                    row.add(demand)
            chosen = await self._chosen(target) if self._selector else queues.keys()
            rows += _as_tree({key: row for key, row in queues.items() if key in chosen})
        return rows

    async def _demands(self, target: HasQueues, gangs: Sequence[GangRow]) -> list[Demand]:
        if not isinstance(target, QuotaSystem):
            own = (
                each for each in gangs if each.target is target and each.queue.name and (each.status.live or each.gpus)
            )
            return [
                Demand(
                    each.namespace,
                    each.queue.name,
                    each.gpus,
                    each.gpus_waiting,
                    bool(each.status.bound),
                    bool(each.status.pending),
                )
                for each in own
            ]
        demands = []  # it also rations workloads that have no pods yet, and pods that are in no group
        for each in await quota_requests(self._client, target, self._gangs.namespace, self._gangs.notes):
            gpus, runs = self._gpus(each.amounts.items()) or 0, each.is_admitted
            demands.append(
                Demand(each.stored.namespace, each.queue, gpus if runs else 0, 0 if runs else gpus, runs, not runs)
            )
        return demands

    async def _queues_of(self, target: HasQueues) -> tuple[dict[Key, QueueRow], bool]:
        """Its queues, and whether those are all."""
        rules, rows = target.queues, {}
        listed = [await self._list(target, kind) for kind in _kinds(target)]
        for queue in (queue for found in listed for queue in found or ()):
            row = rows[_key(target, queue)] = QueueRow(target, *_key(target, queue))
            try:
                parent = queue.text(f"spec.{rules.funded_by[1]}") if rules.funded_by else rules.parent_of(queue)
                row.parent = ("", parent) if parent else None
                row.state = "inactive" if rules.why_inactive(queue) else "open"
                row.quota = self._gpus(target.quota(queue))
                row.limit = self._gpus((each.resource, each.most) for each in target.limits(queue, is_preemptible=True))
            except InvalidWorkload as error:
                self._gangs.notes[f"{queue} is not shown in full: {error}"] = None
        return rows, listed[0] is not None

    async def _chosen(self, target: HasQueues) -> set[Key]:
        listed = [await self._list(target, kind, self._selector) for kind in _kinds(target)]
        return {_key(target, queue) for found in listed for queue in found or ()}

    async def _list(self, target: HasQueues, kind: Kind, selector: str = "") -> list[Object] | None:
        """None if they may not be read."""
        try:
            resource = await self._discovery.resolve(kind.gvk)
            namespace = "" if target.queues.in_any_namespace else self._gangs.namespace
            return list(map(Object, await self._client.list(resource, namespace, {"labelSelector": selector})))
        except NotServed:
            return []
        except Forbidden as error:
            self._gangs.notes[f"{target.name}'s quotas are not shown, as you may not list {kind.plural} ({error})"] = (
                None
            )
            return None

    def _gpus(self, amounts: Iterable[tuple[str, Decimal]]) -> float | None:
        """None if no amount is of GPUs."""
        found = [amount for name, amount in amounts if name in (ANY_GPU, self._gpu_resource) or is_gpu(name)]
        return float(sum(found)) if found else None


def _kinds(target: HasQueues) -> list[Kind]:
    return [target.queues.kind, *(target.queues.funded_by or ())[:1]]


def _key(target: HasQueues, queue: Object) -> Key:
    return "" if target.queues.in_any_namespace else queue.namespace, queue.name


def _lineage(queues: Mapping[Key, QueueRow], key: Key | None) -> Iterator[QueueRow]:
    seen = set()
    while key and key in queues and key not in seen:
        seen.add(key)
        yield queues[key]
        key = queues[key].parent


def _as_tree(queues: Mapping[Key, QueueRow]) -> list[QueueRow]:
    paths = {key: [(row.namespace, row.name) for row in _lineage(queues, key)][::-1] for key in queues}
    for key, path in paths.items():
        queues[key].depth = len(path) - 1
    return [queues[key] for key in sorted(queues, key=paths.__getitem__)]


def _number(amount: float | None) -> float | None:
    return None if amount is None else int(amount) if amount == int(amount) else round(amount, 3)


def table(queues: Sequence[Json], *, wide: bool) -> Iterator[str]:
    """`queues` are from `as_json`."""
    fields = {"SCHEDULER": "target", "QUOTA": "gpusQuota", "LIMIT": "gpusLimit", "USED": "gpusUsed"}
    fields |= {
        "WAITING": "gpusWaiting",
        "RUNNING GANGS": "gangsRunning",
        "WAITING GANGS": "gangsWaiting",
        "STATE": "state",
    }

    def cells(queue: Json) -> Iterator[object]:
        indent = "  " * (queue["depth"] - 1) + "└ " if queue["depth"] else ""
        yield indent + "/".join(filter(None, (queue["namespace"], queue["name"])))
        yield from (queue[name] for name in fields.values())
        yield from [",".join(queue["namespaces"]) or None] if wide else ()

    return Columns(["QUEUE", *fields, *(["NAMESPACES"] if wide else ())]).lines(list(cells(each)) for each in queues)
