"""Every gang of a namespace or a cluster, from one list of pods and one of each target's groups and queues.

It reads no owners and runs no plugins, so its cost does not grow with the number of workloads.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from grouper.api import Object
from grouper.api.objects import in_phase_of
from grouper.cluster.snapshot import Snapshot
from grouper.model.problems import Problem
from grouper.model.target import Target, is_live
from grouper.model.traits import Adopts, HasQueues, QuotaSystem
from grouper.plan.status import FOR_THE_SCHEDULER, Basis, GangStatus, Wait, WaitReason, status_of, waits
from grouper.queues.checks import QueueChoice, QueueUse, check_queue, queue_use
from grouper.queues.choice import stored_queue
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.discovery import Discovery
from kubeio.errors import ApiError
from kubeio.resources import PODS, Json, Key
from podmuster.grouper_config import GrouperConfig
from podmuster.inspect.gpu_count import SPEC_FIELDS, GpuCounter
from podmuster.inspect.pod_status import scheduler_message
from podmuster.inspect.quota_requests import quota_requests
from podmuster.inspect.refusals import RefusalEvents

MAX_WORKLOADS_NAMED = 3


class _Condition(TypedDict, total=False):
    type: str
    status: str
    reason: str
    message: str


_POD_SHAPE = shape(
    spec={"schedulerName": Any, "schedulingGates": Any, **SPEC_FIELDS},
    status={"phase": Any, "conditions": list[_Condition] | None, "resourceClaimStatuses": Any},
)


def _pod(raw: Json) -> Object:
    """Conditions are a large part of a pod, and matter here only while it waits."""
    if raw["spec"].get("nodeName"):
        raw.get("status", {}).pop("conditions", None)
    return in_phase_of(raw)


@dataclass(slots=True)
class GangRow:
    target: Target
    namespace: str
    name: str
    """Empty for pods that are in no group yet."""
    workload: str
    queue: QueueChoice
    created: str
    status: GangStatus
    pods: Sequence[Object]
    queue_problems: Sequence[Problem] = ()
    gpus: float = 0
    gpus_waiting: float = 0
    quota_says: str = ""

    @property
    def holders(self) -> list[Object]:
        """The pods that take up a node, terminating ones too."""
        return [pod for pod in self.pods if pod.data["spec"].get("nodeName") and not pod.finished]

    @property
    def wait(self) -> Wait | None:
        """What stands in its way most."""
        return next(iter(waits(self.status, queue_problems=self.queue_problems)), None)

    def scheduler_says(self, wait: Wait) -> str:
        """The scheduler's own message, if it is the scheduler that the gang waits for."""
        pods = self.status.pending if wait.reason in FOR_THE_SCHEDULER else ()
        return self.quota_says or next(filter(None, (scheduler_message(pod.data) for pod in pods)), "")

    def state(self, wait: Wait | None) -> str:
        status = self.status
        if not status.live:
            return "ended" if status.ended else "empty"
        if wait and wait.reason in (WaitReason.STALLED, WaitReason.HELD):
            return wait.reason.lower()
        return "short" if wait and status.is_short else "running" if status.bound else "waiting"


class GangLister:
    def __init__(self, client: Client, config: GrouperConfig, namespace: str, selector: str = "") -> None:
        """An empty `namespace` is all of them. Targets that are not enabled count too, as their groups may remain.

        selector: only the gangs whose group, or one of whose pods, has these labels.
        """
        decider = config.decider()
        self._client, self._decider, self.namespace, self.targets = client, decider, namespace, decider.targets
        self._discovery = Discovery(client)
        self.notes: dict[str, None] = {}
        """What could not be read, and what that costs."""
        self.pods = Cache(client, PODS, _pod, namespace=namespace, same=Object.same_as, shape=_POD_SHAPE)
        self.groups = {
            target: Cache(
                client, target.groups.resource, Object, namespace=namespace, same=Object.same_as, shape=shape(spec=None)
            )
            for target in decider.targets
            if target.groups
        }
        self._refusals = RefusalEvents(client, namespace) if decider.settings.queue_access == "enforce" else None
        self._counter = GpuCounter(client, namespace, config.sharing.gpu_resource, self.notes)
        # The API server applies the selector, so it takes all that kubectl's does.
        selected = partial(
            Cache, client, project=bool, namespace=namespace, query={"labelSelector": selector}, shape=shape()
        )
        self._selected: dict[Target | None, Cache[bool]] = {}
        if selector:
            self._selected = {None: selected(PODS)} | {
                key: selected(each.resource) for key, each in self.groups.items()
            }
        self.needed_caches: list[Cache[Any]] = [self.pods, *([self._selected[None]] if selector else ())]
        self.optional_caches: list[Cache[Any]] = [
            *self.groups.values(),
            *(cache for target, cache in self._selected.items() if target),
            *([self._refusals.events] if self._refusals else ()),
        ]
        """A listing can be made though these fail to fill."""

    async def fill(self) -> None:
        """List everything once, for a caller that needs no updates."""
        await asyncio.gather(*(cache.fill() for cache in (*self.needed_caches, *self.optional_caches)))
        for cache in self.needed_caches:
            await cache.first_fill()

    async def rows(self) -> list[GangRow]:
        """A row for each gang, with the longest wait first. The caches must have been filled, or have failed to."""
        rows: list[GangRow] = []
        by_target: dict[Target | None, list[Object]] = {}
        for pod in self.pods.values():
            by_target.setdefault(self._decider.by_scheduler.get(pod.data["spec"].get("schedulerName")), []).append(pod)
        for target in self._decider.targets:
            own = list(filter(self._is_selected, self._rows_of(target, by_target)))
            await self._add_gpus(own)
            await self._add_quota_reasons(target, [row for row in own if row.status.pending])
            await self._add_queue_problems(target, [row for row in own if row.status.pending])
            self._add_refusals([row for row in own if row.status.pending and row.status.gang is None])
            rows += own
        return sorted(
            rows, key=lambda row: (row.status.waiting_since or "~", not row.status.is_short, row.namespace, row.name)
        )

    def _rows_of(self, target: Target, by_target: Mapping[Target | None, Sequence[Object]]) -> Iterator[GangRow]:
        """`by_target` has the pods by the target that serves their scheduler. A quota system may have any of them."""
        cache = self.groups.get(target)
        members: dict[Key, list[Object]] = {key: [] for key in cache.keys()} if cache else {}
        ungrouped: dict[Key, list[Object]] = {}
        for its_target in by_target if cache is None else (target, None):
            for pod in by_target.get(its_target, ()):
                if name := target.group_of(pod):
                    members.setdefault((pod.namespace, name), []).append(pod)
                elif its_target is target and is_live(pod) and not pod.data["spec"].get("nodeName"):
                    ungrouped.setdefault((pod.namespace, _owner_of(pod)), []).append(pod)
        is_unreadable = cache is not None and cache.problem is not None and cache.problem.status != 404
        if cache and is_unreadable and members:
            cost = "so what they need and their queues are not known; ask for the right to list them"
            self.notes[f"{target.name}'s groups cannot be read ({cache.problem}), {cost}"] = None
        for key, pods in members.items():
            yield _row(target, key, cache.get(key) if cache else None, pods, is_unreadable=is_unreadable)
        for (namespace, owner), pods in ungrouped.items():
            status = status_of(target, None, pods, Basis.UNNAMED)
            yield GangRow(target, namespace, "", owner, QueueChoice(""), status.waiting_since, status, pods)

    def _is_selected(self, row: GangRow) -> bool:
        if not self._selected:
            return True
        groups, pods = self._selected.get(row.target), self._selected[None]
        has_labels = groups and groups.get((row.namespace, row.name))
        return has_labels or any(pods.get((pod.namespace, pod.name)) for pod in row.pods)

    async def _add_gpus(self, rows: Sequence[GangRow]) -> None:
        await self._counter.prepare(pod for row in rows for pod in row.pods)
        for row in rows:
            row.gpus, row.gpus_waiting = self._counter.total(row.holders), self._counter.total(row.status.pending)

    async def _add_quota_reasons(self, target: Target, waiting: Sequence[GangRow]) -> None:
        if waiting and isinstance(target, QuotaSystem):
            requests = await quota_requests(self._client, target, self.namespace, self.notes)
            said = {(each.stored.namespace, each.stored.name): each.why_waiting for each in requests}
            for row in waiting:
                row.quota_says = said.get((row.namespace, row.name), "")

    def _add_refusals(self, without_group: Sequence[GangRow]) -> None:
        if not (self._refusals and without_group):
            return
        if error := self._refusals.events.problem:
            self.notes[f"a missing group may lack a grant of its queue, but events cannot be read ({error})"] = None
        for row in without_group:
            if problem := self._refusals.of(row.status.pending):
                row.queue, row.queue_problems = QueueChoice(problem.queue or ""), [problem]

    async def _add_queue_problems(self, target: Target, waiting: Sequence[GangRow]) -> None:
        uses = [(row, use) for row in waiting if (use := queue_use(target, row.namespace, row.queue))]
        if not (uses and isinstance(target, HasQueues)):
            return
        try:
            resource = await self._discovery.resolve(target.queues.kind.gvk)
            queues = await self._client.list(resource, self.namespace if target.queues.namespaced else "")
        except ApiError as error:
            self.notes[f"{target.name}'s queues were not checked, as they cannot be read ({error})"] = None
            return
        problems: dict[QueueUse, list[Problem]] = {}
        with contextlib.closing(Snapshot(self._decider.hub, queues, keep_whole=True)) as reader:
            for row, use in uses:
                if use not in problems:
                    problems[use] = list(filter(None, [check_queue(use, reader)]))
                row.queue_problems = problems[use]


def _row(target: Target, key: Key, stored: Object | None, pods: list[Object], *, is_unreadable: bool) -> GangRow:
    status = status_of(target, stored, pods, Basis.UNREADABLE if is_unreadable else None)
    if stored:
        queue, created = stored_queue(target, stored), stored.text("metadata.creationTimestamp")
    else:
        queue = QueueChoice(pods[0].labels.get(target.queue_label, "") if isinstance(target, QuotaSystem) else "")
        created = min(pod.text("metadata.creationTimestamp") for pod in pods)
    return GangRow(target, *key, _workload(target, stored, pods), queue, created, status, pods)


def _workload(target: Target, stored: Object | None, pods: list[Object]) -> str:
    """What the group was made for, as `Kind/name`."""
    if stored:
        owners = [f"{each['kind']}/{each['name']}" for each in stored.owner_references]
        if len(owners) > 1:
            more = len(owners) - MAX_WORKLOADS_NAMED
            return ",".join(sorted(owners)[:MAX_WORKLOADS_NAMED]) + (f",+{more}" if more > 0 else "")
        if isinstance(target, Adopts) and (source := target.adoption.workload_of(stored)):
            return source
        if owners and not (pods and owners[0].startswith("Pod/")):
            return owners[0]
    return _owner_of(pods[0]) if pods else ""


def _owner_of(pod: Object) -> str:
    return next((f"{each['kind']}/{each['name']}" for each in pod.owner_references), str(pod))
