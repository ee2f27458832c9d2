"""Reads what `causes` judges by, and adds its findings and the workload's history to an explanation."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from binder.model import volume_claims
from binder.steps.volumes import CLAIMS
from grouper import marks
from grouper.api import Object
from grouper.decision.decide import Decider
from grouper.decision.scope import DEFAULT_SCHEDULER
from grouper.model.problems import Reason
from grouper.model.traits import QuotaSystem
from grouper.plan.status import FOR_THE_SCHEDULER, WaitReason
from kubeio.client import Client
from kubeio.clock import age_text
from kubeio.errors import ApiError
from kubeio.resources import EVENTS, NODES, Json, has_condition
from kubeio.tasks import gathered
from podmuster.inspect.explain.causes import OF_THE_SCHEDULER, Evidence, causes, is_amiss, is_the_groupers, stamp_of
from podmuster.inspect.explain.explanation import Cause, Explanation
from podmuster.inspect.explain.misplaced_keys import misplaced, uses_in
from podmuster.inspect.explain.related import MAX_READS, OwnerGraph
from podmuster.inspect.explain.waiting import SAID_NOTHING
from podmuster.inspect.pod_status import one_line
from podmuster.inspect.quota_requests import quota_requests
from podmuster.schedulers import how_to_serve

ROUTINE_REASONS = (
    *("Scheduled", "Bound", "Pulling", "Pulled", "Created", "Started", "Killing", "Completed"),
    *("SuccessfulCreate", "SuccessfulDelete", "ScalingReplicaSet", "GangStarted", "Pending", *OF_THE_SCHEDULER),
)
"""Every workload has these events, so they are read only for the one in question."""
MAX_EVENT_LISTS = 4
MAX_HISTORY = 5


class Detective:
    def __init__(self, client: Client, decider: Decider, owners: OwnerGraph, pods: Mapping[str, Json]) -> None:
        """`pods` are those concerned, by uid."""
        self._client, self._decider, self._owners, self._pods = client, decider, owners, pods

    async def investigate(self, subject: Json, explanation: Explanation) -> None:
        about, evidence = Object(subject), Evidence()
        try:
            evidence.events = await self._events(about, explanation)
        except ApiError as error:
            explanation.notes.append(f"The cause may be in the events, which cannot be read: {error}")
        real = [each for each in explanation.decisions if each.pod.uid in self._pods]
        chain = dict.fromkeys(owner.uid for each in real for owner in reversed(each.chain))

        # An owner whose pods are all refused has none that lead to it, but it has events.
        warned = [each["involvedObject"] for each in evidence.events if each.get("type") == "Warning"]
        groups = {target.groups.kind.kind for target in self._decider.targets if target.groups}
        warned = [each for each in warned if each.get("kind") not in groups]
        self._owners.expect(warned)
        below = await self._owners.uids_below(
            {about.uid, *(each.workload.uid for each in real if not each.has_own_group)}
        )
        in_trouble = sorted(below.intersection(each.get("uid") for each in warned))
        owners = dict.fromkeys((*list(chain)[:1], about.uid, *in_trouble, *chain))
        evidence.owners = await self._read_owners([uid for uid in owners if uid not in self._pods], subject)
        evidence.owners = [each for each in evidence.owners if each["kind"] not in groups]
        evidence.groups = [group.stored for group in explanation.groups if group.stored]
        pods = dict.fromkeys((*(each.pod.uid for each in real), *chain))  # a leader owns its workers
        evidence.pods = [self._pods[uid] for uid in pods if uid in self._pods]
        evidence.nodes = await self._nodes_of(evidence.pods, explanation)
        evidence.claims = await self._claims_of(evidence.pods, about.namespace, explanation)
        concerned = {*owners, *pods, *(each.desired.owner.uid for each in real if each.desired)}
        evidence.refused_quota = await self._refused_quota(evidence, concerned, explanation)
        first = {group.waits[0].reason for group in explanation.groups if group.waits and group.status}
        evidence.waits_for_room = not first.isdisjoint(FOR_THE_SCHEDULER)
        evidence.lacks_pods = not first.isdisjoint((WaitReason.MEMBERS, WaitReason.BELOW_MINIMUM))

        relatives = [self._pods[uid] for uid in below if uid in self._pods] if evidence.lacks_pods else []
        explanation.causes = [*self._strays(relatives, explanation), *causes(evidence)]
        explanation.problems += misplaced([use for raw in evidence.owners[:1] for use in uses_in(raw)], self._decider)
        explanation.runs = not (explanation.causes or is_amiss(evidence) or any(g.waits for g in explanation.groups))
        for group in explanation.groups if explanation.causes else ():
            group.details = [each for each in group.details if not each.endswith(SAID_NOTHING)]
        events = (each for each in evidence.events if each["involvedObject"].get("uid") in concerned)
        _add_what_the_grouper_said(list(filter(is_the_groupers, events)), explanation)

    async def _events(self, about: Object, explanation: Explanation) -> list[Json]:
        workloads = [each.workload.uid for each in explanation.decisions[:1]]
        waiting = (each.stored["metadata"]["uid"] for each in explanation.groups if each.stored and each.waits)
        uids = list(dict.fromkeys((about.uid, *workloads, *waiting)))[:MAX_EVENT_LISTS]
        selectors = (
            ",".join(f"reason!={each}" for each in ROUTINE_REASONS),
            *(f"involvedObject.uid={each}" for each in uids),
        )
        lists = await gathered(
            self._client.list(EVENTS, about.namespace, {"fieldSelector": each}) for each in selectors
        )
        return list({each["metadata"]["uid"]: each for events in lists for each in events}.values())

    async def _read_owners(self, uids: Sequence[str], subject: Json) -> list[Json]:
        async def read(uid: str) -> Json | None:
            return subject if uid == subject["metadata"]["uid"] else await self._owners.whole(uid)

        return list(filter(None, await asyncio.gather(*map(read, uids[:MAX_READS]))))

    async def _refused_quota(self, evidence: Evidence, uids: set[str], explanation: Explanation) -> dict[str, str]:
        holders, found, notes = list(map(Object, (*evidence.owners, *evidence.pods))), {}, dict[str, None]()
        for target in (each for each in self._decider.targets if isinstance(each, QuotaSystem)):
            if any(target.queue_label in each.labels for each in holders):
                for each in await quota_requests(self._client, target, holders[0].namespace, notes):
                    if each.why_waiting and any(owner["uid"] in uids for owner in each.stored.owner_references):
                        found[target.name] = one_line(each.why_waiting)
        explanation.notes += (f"{note[0].upper()}{note[1:]}." for note in notes)
        return found

    async def _nodes_of(self, pods: Sequence[Json], explanation: Explanation) -> dict[str, Json]:
        in_order = sorted(
            pods, key=lambda pod: has_condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]
        )
        names = list(dict.fromkeys(filter(None, (pod["spec"].get("nodeName") for pod in in_order))))[:MAX_READS]
        found = await asyncio.gather(*(self._client.get(NODES, ("", name)) for name in names), return_exceptions=True)
        if any(isinstance(each, ApiError) for each in found) and not all(has_condition(pod, "Ready") for pod in pods):
            explanation.notes.append("You may not read nodes, so it is not known whether its pods' nodes are up.")
        return {name: node for name, node in zip(names, found, strict=True) if isinstance(node, dict)}

    async def _claims_of(
        self, pods: Sequence[Json], namespace: str, explanation: Explanation
    ) -> dict[str, Json | None]:
        waiting = (pod for pod in pods if not pod["spec"].get("nodeName"))
        named = (name for pod in waiting for name, _ in volume_claims(pod["metadata"]["name"], pod["spec"]))
        names = list(dict.fromkeys(named))
        try:
            if len(names) > MAX_READS:
                listed = {each["metadata"]["name"]: each for each in await self._client.list(CLAIMS, namespace)}
                return {name: listed.get(name) for name in names}
            found = await gathered(self._client.get(CLAIMS, (namespace, name)) for name in names)
        except ApiError as error:
            explanation.notes.append(f"The cause may be in its volume claims, which cannot be read: {error}")
            return {}
        return dict(zip(names, found, strict=True))

    def _strays(self, relatives: Sequence[Json], explanation: Explanation) -> Iterator[Cause]:
        """A pod of the workload that its gang waits for in vain, as another scheduler is to place it."""
        wanted = {each.target.scheduler_name for each in explanation.groups if each.target.scheduler_name}
        by_scheduler = {
            raw["spec"]["schedulerName"]: raw
            for raw in sorted(relatives, key=lambda raw: raw["metadata"]["name"])[::-1]
        }
        for scheduler in sorted(by_scheduler.keys() - wanted) if wanted else ():
            pod, ours = Object(by_scheduler[scheduler]), min(wanted)
            text = f"{pod} has the scheduler {scheduler}, so it never counts toward a gang of {ours}"
            yield Cause(str(pod), text, f"set schedulerName: {ours} in each pod template of the workload")


def why_not_served(decider: Decider, scheduler: str, namespace: str) -> str:
    """Why a pod of this scheduler is left alone, and what would get it a gang."""
    served = list(decider.by_scheduler)
    remedy = how_to_serve(decider, scheduler) or f"set spec.schedulerName to {' or '.join(served)}"
    if scheduler == DEFAULT_SCHEDULER and served:
        label = f"`kubectl label namespace {namespace} {marks.SCHEDULER}={served[0]}`"
        remedy = f"take its namespace on with {label}, or {remedy}. Either applies only to new pods"
    return f"its scheduler is {scheduler}, which podmuster does not serve; {remedy}"


def _add_what_the_grouper_said(events: Sequence[Json], explanation: Explanation) -> None:
    """Its rights may differ from ours, so its warnings can be news."""
    in_order = sorted(events, key=lambda each: (stamp_of(each), int(each["metadata"]["resourceVersion"])))
    told = [each for each in in_order if each["type"] == "Normal" or each["reason"] == Reason.GANG_YIELDED]
    explanation.history = [f"{age_text(stamp_of(each))} ago, {each['message']}" for each in told[-MAX_HISTORY:]]
    warnings = dict.fromkeys(each["message"] for each in events if each not in told)
    known = {note for group in explanation.groups for note in group.notes}
    explanation.notes += [f"The grouper warned: {message}" for message in warnings if message not in known]
