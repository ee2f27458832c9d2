"""Finds the pods that a user asks about in a cluster, and decides them. `waiting` then looks into their groups."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from typing import Any

from grouper.api import Group, Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.hub import NAMESPACE
from grouper.model.decision import Decision, Outcome
from grouper.model.endings import final_state
from grouper.model.reads import Get
from grouper.model.target import Target
from grouper.model.traits import QuotaSystem
from grouper.queues.choice import DEFAULT_QUEUE
from grouper.sizing import is_counted
from kubeio.client import Client
from kubeio.errors import Forbidden
from kubeio.names import fit_subdomain
from kubeio.resources import NAMESPACES, PODS, Json
from podmuster.inspect.explain.evidence import Detective, why_not_served
from podmuster.inspect.explain.explanation import Explanation
from podmuster.inspect.explain.previews import from_manifests
from podmuster.inspect.explain.related import OwnerGraph
from podmuster.inspect.explain.scope import pods_concerned
from podmuster.inspect.explain.waiting import Investigator

Decided = tuple[Decision, Target | None]


class Explainer:
    """Reads one namespace, and writes nothing. It reads the owners only of the pods that are concerned."""

    def __init__(self, client: Client, decider: Decider, namespace: str, lacking: Collection[str] = ()) -> None:
        """`lacking` are the kinds, as `Kind.group`, whose plugins only the grouper has."""
        self._lacking = lacking
        self._client = client
        self._decider = decider
        self._namespace = namespace
        self._store = Store(client, decider)
        self._pods: dict[str, Json] = {}
        self._decided: dict[str, list[Decided]] = {}

    async def explain(self, subject: Json, pods: Sequence[Json] | None = None) -> Explanation:
        """Give `pods` if `pods_concerned` has been called already."""
        if pods is None:
            pods = await pods_concerned(self._client, self._decider, subject, self._namespace)
        with contextlib.closing(self._store):
            self._pods = {raw["metadata"]["uid"]: raw for raw in pods}
            self._store.take_pods(self._pods.values())
            owners = OwnerGraph(self._client, self._namespace, self._pods.values())
            asked, explanation = await self._pods_of(subject, owners), Explanation()
            explanation.notes += filter(None, [ending := _ending(subject)])
            detective = Detective(self._client, self._decider, owners, self._pods)
            if not (asked or ending or self._target_of_group(subject)):
                await detective.investigate(subject, explanation := await self._preview(subject))
                return explanation
            siblings = await self._siblings(asked, owners)
            for decision, target in {id(each[0]): each for each in (*asked, *siblings)}.values():
                explanation.add(decision, target)
            explanation.failed = any(
                decision.outcome in (Outcome.INVALID, Outcome.WAITING) for decision in explanation.ungrouped
            )
            for target, name in self._named_groups(subject, asked):
                group = explanation.group(target, self._namespace, name)
                if not group.decisions:
                    group.bystanders = [each for each in explanation.ungrouped if target.group_of(each.pod) == name]
            investigator = Investigator(self._client, self._store, self._namespace, self._pods)
            for group in explanation.groups:
                naming = self._naming(group.target, group.name)
                decided = await self._decide(naming) if group.decisions else ()
                others = [each for each, its in decided if its is group.target and each.desired is None]
                await investigator.investigate(group, list(map(self._decider.hub.project, naming)), others)
            await detective.investigate(subject, explanation)
            return explanation

    async def _pods_of(self, subject: Json, owners: OwnerGraph) -> list[Decided]:
        about = Object(subject)
        if target := self._target_of_group(subject):
            return [each for each in await self._decide(self._naming(target, about.name)) if each[1] is target]
        through = () if about.gvk == PODS.gvk else None
        if below := await owners.pods_below(about.uid, about.kind, through):
            return await self._decide(below)
        # A group may be named after an object that owns no pods, such as a PodGang.
        for target in self._decider.reconciled:
            below += self._naming(target, fit_subdomain(Group.usual_name(about), target.max_name_length))
        for reference in () if below or is_counted(about) else about.owner_references[:1]:
            below = await owners.pods_below(reference["uid"], reference["kind"])
        return [each for each in await self._decide(below) if about.uid in _uids(each[0])]

    async def _siblings(self, asked: list[Decided], owners: OwnerGraph) -> list[Decided]:
        """The other pods that ask for the same groups. They name one, or have yet to and are of the same workload."""
        groups = {
            (target, decision.desired.name): decision for decision, target in asked if decision.desired and target
        }
        candidates = []
        for (target, name), decision in groups.items():
            owner, kinds = decision.variant.desired.owner, {each.kind for each in decision.chain}
            candidates += self._naming(target, name)
            if owner is not decision.pod:
                candidates += await owners.pods_below(owner.uid, owner.kind, kinds - {owner.kind})
        decided = await self._decide(candidates)
        return [(each, target) for each, target in decided if each.desired and (target, each.desired.name) in groups]

    def _naming(self, target: Target, group: str) -> list[Json]:
        if target in self._decider.reconciled:
            return [self._pods[pod.uid] for pod in self._store.pods_naming(target, self._namespace, group)]
        return [raw for raw in self._pods.values() if target.group_of(Object(raw)) == group]

    def _target_of_group(self, subject: Json) -> Target | None:
        gvk = Object(subject).gvk
        return next((each for each in self._decider.reconciled if each.groups and each.groups.kind.gvk == gvk), None)

    async def _decide(self, pods: list[Json]) -> list[Decided]:
        uids = dict.fromkeys(raw["metadata"]["uid"] for raw in pods)
        for uid in (each for each in uids if each not in self._decided):
            pod = self._decider.hub.project(self._pods[uid])
            scheduler = self._decider.by_scheduler.get(pod.text("spec.schedulerName"))
            # A quota system takes pods of any scheduler, so only its mark tells that it has grouped this one.
            targets: list[Target] = [
                each for each in self._decider.targets if isinstance(each, QuotaSystem) and each.is_marked(pod)
            ]
            targets += [scheduler] if scheduler else []
            self._decided[uid] = [(await self._decision(pod, target), target) for target in targets]
            if not targets:
                reason = why_not_served(self._decider, pod.text("spec.schedulerName"), self._namespace)
                self._decided[uid] = [(Decision(pod, Outcome.SKIPPED, reason), None)]
        return [each for uid in uids for each in self._decided[uid]]

    async def _decision(self, pod: Object, target: Target) -> Decision:
        """Without the grouper's plugin, the gang would come out wrong here. The stored group is then shown as it is."""
        decision = await _UsersReader(self._store, pod).decide(target)
        if any(owner.gvk.group_kind in self._lacking for owner in decision.chain):
            return Decision(pod, Outcome.SKIPPED, "only the grouper has the plugin for it", chain=decision.chain)
        return decision

    async def _preview(self, subject: Json) -> Explanation:
        manifests = [subject | {"metadata": {k: v for k, v in subject["metadata"].items() if k != "ownerReferences"}}]
        with contextlib.suppress(Forbidden):  # it may give the pods their scheduler and their queue
            manifests += filter(None, [await self._client.get(NAMESPACES, ("", self._namespace))])
        explanation = from_manifests(self._decider, manifests, self._namespace, None)
        explanation.problems.clear()  # the evidence says what did go wrong
        explanation.notes.insert(0, f"{Object(subject)} has no pods, so this is a preview.")
        return explanation

    def _named_groups(self, subject: Json, asked: list[Decided]) -> list[tuple[Target, str]]:
        """The groups that pods are in without asking podmuster for them."""
        named = [
            (target, name)
            for decision, target in asked
            if target and target.groups and decision.desired is None and (name := target.group_of(decision.pod))
        ]
        if not asked and (target := self._target_of_group(subject)):
            named.append((target, subject["metadata"]["name"]))
        return list(dict.fromkeys(named))


class _UsersReader(CachedReader):
    """A user may be allowed to read all that is in a namespace, and not the Namespace. That must not stop them."""

    lacks_namespace = False

    def get(self, read: Get, *, uid: str | None = None, confirm: bool = True) -> Object | None:
        try:
            return super().get(read, uid=uid, confirm=confirm)
        except Forbidden:
            if read.gvk != NAMESPACE.gvk or self._store.decider.settings.namespace_selector:
                raise
            self.lacks_namespace = True
            return None

    async def decide(self, target: Target, **options: Any) -> Decision:
        decision = await super().decide(target, **options)
        if self.lacks_namespace:
            decision.notes.append(f"you may not read the namespace, so any {DEFAULT_QUEUE} on it is not shown")
        return decision


def _ending(subject: Json) -> str:
    """A note if the workload has finished."""
    if (ending := final_state(Object(subject))) is None:
        return ""
    return f"{Object(subject)} has finished: {ending.state}" + (f" ({ending.message})." if ending.message else ".")


def _uids(decision: Decision) -> set[str]:
    source = [decision.desired.owner] if decision.desired else []
    direct = (reference["uid"] for reference in decision.pod.owner_references)
    return {*direct, *(each.uid for each in (decision.pod, *decision.chain, *source))}
