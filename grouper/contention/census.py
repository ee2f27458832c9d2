"""Reads what one count needs, and asks `choose`.

The grouper watches neither nodes nor other schedulers' pods, and its pod cache holds no requests. They are listed here,
only while some gang is stalled, and only for the nodes that matter.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from grouper.api import JOB, Gang, InvalidWorkload, Object, Topology, pods_remaining
from grouper.cluster.reader import CachedReader, priority_of
from grouper.cluster.store import Store
from grouper.contention import budgets, limits
from grouper.contention.choice import Choice, Contender, choose
from grouper.contention.devices import Devices
from grouper.contention.gangs import Field, LiveGang
from grouper.contention.limits import Limits, Terms
from grouper.contention.pods import SPEC_FIELDS, STATUS_FIELDS, Member, Sharing, Translator, gpus_of, is_unsure
from grouper.contention.room import ONE, Pod, Room, Tie
from grouper.model.flat import lacking
from grouper.model.groups import NeedsStageAffinity
from grouper.model.problems import Problem
from grouper.model.reads import Get, Reader
from grouper.model.target import gates_of, is_bound
from grouper.model.traits import HasQueues
from grouper.plan.affinity import ancestors
from kubeio.client import Client, Query
from kubeio.clock import age
from kubeio.decoding import Shape, shape
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import (
    DISRUPTION_BUDGETS,
    NODES,
    PODS,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
    Json,
    Resource,
    has_condition,
    key_of,
)
from kubeio.tasks import gathered, in_turns

NODES_AT_ONCE = 8

_POD_SHAPE = shape(spec=SPEC_FIELDS, status=STATUS_FIELDS)
_NODE_SHAPE = shape(spec=("unschedulable", "taints"), status=("allocatable", "conditions"))
_SPEC_AND_STATUS = shape(metadata=["generation"], spec=None, status=None)


@dataclass(eq=False)
class Entry:
    """One gang in a count."""

    gang: LiveGang
    stored: Object
    contender: Contender
    """The referee fills in what depends on time, and the census the rest."""
    bound: Sequence[Object]
    lacking: Sequence[Object]
    shape: Gang
    """The full gang, with all its stages."""
    limits: Limits = field(default_factory=dict)
    levels: Mapping[str | None, str] = field(default_factory=dict)
    """The node label of each required level, by subgroup. None is the group."""
    pinned_by: Sequence[str] = ()
    gpus: float = 0
    """How many its bound pods hold."""


@dataclass
class Count:
    choice: Choice
    entries: Mapping[Contender, Entry]
    draining: set[str]
    """The nodes on which pods are terminating. Their room was counted as free."""


def entry_for(gang: LiveGang, contender: Contender) -> Entry | None:
    """The gang with its bound and its lacking pods. None if it lacks none, or they do not all exist."""
    stored, status, resource = gang.stored, gang.status, gang.field.target.groups
    if not (stored and status.gang and resource and gang.variant):
        return None
    wanted = lacking(status.gang, status.bound + status.succeeded, status.live - status.bound - status.gated)
    chosen = []
    for pod in sorted(status.pending, key=lambda pod: (pod.text("metadata.creationTimestamp"), pod.name)):
        if wanted[leaf := resource.named_leaf(pod)] > 0 and not gates_of(pod):
            wanted[leaf] -= 1
            chosen.append(pod)
    if not chosen or +wanted:
        return None
    return Entry(gang, stored, contender, gang.bound, chosen, gang.variant.desired.gang)


class Census:
    """One count."""

    def __init__(self, client: Client, store: Store, sharing: Sharing) -> None:
        self._client, self._store, self._sharing = client, store, sharing
        self._terms = Terms(store)
        self._raw: dict[str, Json] = {}
        """By uid: the pods of the nodes that have been read, until they are counted."""
        self._read_nodes: set[str] = set()
        self._draining: set[str] = set()

    async def take(self, entries: Sequence[Entry]) -> Count:
        nodes = await self._list(NODES, _NODE_SHAPE)
        await self._read_pods_on(
            {pod.text("spec.nodeName") for each in entries for pod in (*each.bound, *each.lacking)}
        )
        entries = [each for each in entries if self._is_current(each)]
        all_budgets = await self._budgets(entries)
        async for entry in in_turns(entries):
            await self._look_up(entry, all_budgets.get(entry.stored.namespace, ()))
        translator = Translator(nodes, await self._devices(entries), self._sharing)
        # Thousands of gangs take seconds, in which the event loop must go on serving admission.
        await asyncio.to_thread(self._translate_all, entries, translator)

        in_force = {key: limit for entry in entries for key, limit in entry.limits.items()}
        pods = await self._other_pods(entries, in_force, translator)
        pods += (pod for entry in entries for pod in entry.contender.bound)
        allowed: dict[Hashable, int] = {key_of(b): budgets.allowed(b) for own in all_budgets.values() for b in own}
        known_nodes = [node for node in translator.nodes.values() if node.name in self._read_nodes]
        by_contender = {entry.contender: entry for entry in entries}

        def count() -> Choice:
            return choose(Room(known_nodes, pods, limits.capacities(in_force)), list(by_contender), allowed)

        return Count(await asyncio.to_thread(count), by_contender, self._draining)

    # Reading

    async def _list(
        self, resource: Resource, kept: Shape, namespace: str = "", query: Query | None = None
    ) -> list[Json]:
        return [item async for _, items in self._client.pages(resource, namespace, query, kept) for item in items]

    async def _pods_on(self, node: str) -> list[Json]:
        # Without this version, an older API server would scan all of etcd's pods for each node. But it then sends
        # everything in one page, which is too much for all the pods that have no node.
        from_its_cache = {"resourceVersion": "0"} if node else {}
        return await self._list(PODS, _POD_SHAPE, query={"fieldSelector": f"spec.nodeName={node}", **from_its_cache})

    async def _read_pods_on(self, nodes: Iterable[str]) -> None:
        """The empty name gives the pods that have no node."""
        unread = sorted(set(nodes) - self._read_nodes)
        self._read_nodes.update(unread)
        for start in range(0, len(unread), NODES_AT_ONCE):
            for listed in await gathered(map(self._pods_on, unread[start : start + NODES_AT_ONCE])):
                self._raw |= {pod["metadata"]["uid"]: pod for pod in listed if self._takes_room(pod)}

    def _takes_room(self, pod: Json) -> bool:
        """A terminating pod is about to free its room, so nobody need give way for that. Unless it is long overdue."""
        if pod["status"].get("phase") in ("Succeeded", "Failed"):
            return False
        due = pod["metadata"].get("deletionTimestamp")
        if due and age(due) < self._store.decider.settings.stall_timeout:
            self._draining.add(pod["spec"].get("nodeName", ""))
            return False
        return True

    def _is_current(self, entry: Entry) -> bool:
        """Whether the lists show its pods as the cache does. If not, the gang is changing, and left for next time."""
        return all(
            pod.uid in self._raw and self._raw[pod.uid]["spec"].get("nodeName", "") == pod.text("spec.nodeName")
            for pod in (*entry.bound, *entry.lacking)
        )

    async def _budgets(self, entries: Sequence[Entry]) -> dict[str, list[Json]]:
        contenders = (each.contender for each in entries)
        namespaces = {each.namespace for each in contenders if each.is_stalled and not each.why_it_stays}
        return {name: await self._list(DISRUPTION_BUDGETS, _SPEC_AND_STATUS, name) for name in namespaces}

    async def _devices(self, entries: Sequence[Entry]) -> Devices:
        pods = (self._raw[pod.uid] for each in entries for pod in (*each.bound, *each.lacking))
        if any(pod["spec"].get("resourceClaims") for pod in pods):
            with contextlib.suppress(NotServed):  # before Kubernetes 1.34; such pods then get a try
                return Devices(
                    *[await self._list(each, _SPEC_AND_STATUS) for each in (RESOURCE_SLICES, RESOURCE_CLAIMS)]
                )
        return Devices()

    async def _look_up(self, entry: Entry, own_budgets: Sequence[Json]) -> None:
        """Fill in what follows from the gang's priority class, queue, topology, owners and budgets."""
        contender, target = entry.contender, entry.gang.field.target
        bound, waiting = ([self._raw[pod.uid] for pod in pods] for pods in (entry.bound, entry.lacking))
        priority = await priority_of(self._store, entry.stored)
        of_pods = (pod["spec"].get("priority", 0) for pod in (*bound, *waiting))
        contender.priority = max(of_pods) if priority is None else priority
        entry.limits = await self._terms.limits(target, entry.stored)
        contender.budgets = budgets.used_by(bound, own_budgets)
        reader = CachedReader(self._store, entry.stored)
        levels = await reader.answer(partial(_levels, entry.gang, reader))
        entry.levels = {name: label for name, label in levels.items() if label}
        # A try is for a pod that the scheduler has turned down, and not for one that it has yet to look at.
        is_turned_down = any(has_condition(pod, "PodScheduled", "False") for pod in waiting)
        contender.is_unsure = is_turned_down and (any(map(is_unsure, waiting)) or not all(levels.values()))
        if not contender.why_it_stays and await reader.answer(partial(_has_last_pods, entry.bound, reader)):
            contender.why_it_stays = "has pods that their Job would not create again"

    async def _other_pods(self, entries: Sequence[Entry], in_force: Limits, translator: Translator) -> list[Pod]:
        """The bound pods, besides those of the entries, on the nodes that a waiter could use or under its limits."""
        charged = await self._charged_pods({each.gang.field for each in entries}, in_force) if in_force else {}
        wanted = {pod.nodes_if_moved for each in entries for pod in _pods_to_place(each.contender)}
        unread = sorted({pod.text("spec.nodeName") for pod, _ in charged.values()}.union(*wanted))
        pods: list[Pod] = []
        # The pods of a whole cluster would not fit in memory as JSON, so a few nodes' are read and counted at a time.
        for start in range(0, len(unread) + 1, NODES_AT_ONCE):
            await self._read_pods_on(unread[start : start + NODES_AT_ONCE])
            listed, self._raw = self._raw, {}
            async for uid, raw in in_turns(listed.items()):
                if raw["spec"].get("nodeName"):
                    pods.append(pod := translator.pod(raw))
                    if uid in charged:
                        pod.charges = limits.charges(pod, charged[uid][1], translator.nodes.get(pod.node))
        return pods

    async def _charged_pods(self, fields: Iterable[Field], in_force: Limits) -> dict[str, tuple[Object, Limits]]:
        """By uid: the bound pods that are charged to any of these limits, and to which."""
        found: dict[str, tuple[Object, Limits]] = {}
        for target in (each.target for each in fields):
            async for key, group in in_turns(self._store.groups(target).items()):
                own = await self._terms.limits(target, group)
                if shared := {name: limit for name, limit in own.items() if name in in_force}:
                    pods = filter(is_bound, self._store.pods_naming(target, *key))
                    found |= {pod.uid: (pod, shared) for pod in pods}
        return found

    # Counting

    def _translate_all(self, entries: Sequence[Entry], translator: Translator) -> None:
        """Give each contender its pods. This runs in a thread, so it reads no cache."""
        for entry in entries:
            self._translate(entry, translator)

    def _translate(self, entry: Entry, translator: Translator) -> None:
        target, contender = entry.gang.field.target, entry.contender
        assert target.groups
        members = []
        for pod in (*entry.bound, *entry.lacking):
            leaf = target.groups.named_leaf(pod)
            names = (*ancestors(entry.shape, leaf), leaf) if entry.levels else ()
            ties = [Tie(name or "", entry.levels[name]) for name in dict.fromkeys(names) if name in entry.levels]
            members.append(Member(self._raw.pop(pod.uid), leaf or "", ties))
        key = target.settings.node_pool_label
        has_pools = key and isinstance(target, HasQueues) and target.queues.has_node_pools
        pods, pinned_by = translator.gang(members, (key, entry.stored.labels.get(key)) if has_pools else None)
        for counted in pods:
            node = translator.nodes.get(counted.node or min(counted.nodes, default="") if counted.share else "")
            counted.charges = limits.charges(counted, entry.limits, node)
        contender.bound, contender.lacking = pods[: len(entry.bound)], pods[len(entry.bound) :]
        entry.gpus = sum(gpus_of(pod, translator.nodes.get(pod.node)) for pod in contender.bound) / ONE
        entry.pinned_by = sorted(pinned_by)


def _pods_to_place(contender: Contender) -> Iterator[Pod]:
    if contender.is_waiter:
        yield from contender.lacking
        yield from (pod for pod in contender.bound if pod.ties)


def _levels(gang: LiveGang, reader: Reader) -> dict[str | None, str]:
    """The node label of each required level, by subgroup. It is empty where the scheduler's levels are not labels."""
    variant, resource = gang.variant, gang.field.target.groups
    if variant is None:
        return {}
    topologies: dict[str | None, Topology | None] = {
        each.name: each.topology for each in variant.desired.gang.subgroups
    }
    topologies[None] = variant.desired.policy.topology
    labels: dict[Topology, str | Problem] = {
        each: resource.node_label(each, reader) if isinstance(resource, NeedsStageAffinity) else ""
        for each in set(topologies.values())
        if each and each.name and each.required
    }
    found = {name: labels[each] for name, each in topologies.items() if each and each in labels}
    return {name: label if isinstance(label, str) else "" for name, label in found.items()}


def _has_last_pods(bound: Sequence[Object], reader: Reader) -> bool:
    """Whether any of these pods belongs to a Job that creates no more, as one without completions after a success."""
    owners = {(pod.namespace, each["name"]) for pod in bound for each in pod.owner_references if each["kind"] == "Job"}
    with contextlib.suppress(Forbidden, InvalidWorkload):
        jobs = (reader.get(Get(JOB.gvk, *key), confirm=False) for key in owners)
        return any(job and pods_remaining(job) == 0 for job in jobs)
    return False
