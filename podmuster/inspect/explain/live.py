"""Why a pod or a workload in a cluster is in its group, and what that group waits for."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator

from binder.model import BIND_REQUESTS, Request
from grouper import report
from grouper.api import Gang, Group, InvalidWorkload, Object
from grouper.cluster.planner import Planner, reassign_leaf_for_winner
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.checks import queue_checks, queue_use
from grouper.decision.decide import Decider
from grouper.decision.demand import is_counted
from grouper.model.decision import Decision, Outcome
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.status import status_of
from grouper.plan.waiting import ABOUT_THE_GROUP, WaitReason, missing_members
from grouper.reconcile.membership import MembershipIndex
from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.names import fit_subdomain
from kubeio.resources import EVENTS, PODS, Json
from podmuster.inspect.explain.access import add_queue_access
from podmuster.inspect.explain.explanation import Explanation, GroupExplanation, StoredGroup
from podmuster.inspect.explain.pod_waits import most_common, rejections, waits_of_pod
from podmuster.inspect.explain.previews import from_manifests
from podmuster.inspect.explain.related import OwnerGraph

Decided = tuple[Decision, Target | None]

_FINAL_STATES = ("Complete", "Completed", "Succeeded", "Failed")


class Explainer:
    """Reads one namespace, and writes nothing. It lists all the pods, but reads the owners only of those concerned."""

    def __init__(self, client: Client, decider: Decider, namespace: str) -> None:
        self._client = client
        self._decider = decider
        self._namespace = namespace
        self._store = Store(client, decider)
        self._pods: dict[str, Json] = {}
        self._decided: dict[str, list[Decided]] = {}

    async def explain(self, subject: Json) -> Explanation:
        with contextlib.closing(self._store):
            self._pods = {raw["metadata"]["uid"]: raw for raw in await self._client.list(PODS, self._namespace)}
            self._store.take_pods(self._pods.values())
            owners = OwnerGraph(self._client, self._namespace, self._pods.values())
            asked, explanation = await self._pods_of(subject, owners), Explanation()
            explanation.notes += filter(None, [ending := _ending(subject)])
            if not (asked or ending or self._target_of_group(subject)):
                return self._preview(subject)
            siblings = await self._siblings(asked, owners)
            for decision, target in {id(each[0]): each for each in (*asked, *siblings)}.values():
                explanation.add(decision, target)
            explanation.failed = any(
                decision.outcome in (Outcome.INVALID, Outcome.WAITING) for decision in explanation.ungrouped
            )
            requests = await self._requests()
            for group in explanation.groups:
                await self._investigate(group, requests)
            for target, name in self._named_groups(subject, asked, explanation):
                explanation.stored_groups.append(await self._stored_group(target, name, explanation, requests))
            explanation.notes += await self._grouper_warnings({uid for decision, _ in asked for uid in _uids(decision)})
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
            targets = [each for each in self._decider.targets if each.rations_all_pods and each.is_marked(pod)]
            targets += [scheduler] if scheduler else []
            self._decided[uid] = [(await CachedReader(self._store, pod).decide(target), target) for target in targets]
            if not targets:
                served = ", ".join(self._decider.by_scheduler)
                reason = f"its scheduler is {pod.text('spec.schedulerName')}; set spec.schedulerName to one of {served}"
                self._decided[uid] = [(Decision(pod, Outcome.SKIPPED, reason), None)]
        return [each for uid in uids for each in self._decided[uid]]

    def _preview(self, subject: Json) -> Explanation:
        alone = subject | {"metadata": {k: v for k, v in subject["metadata"].items() if k != "ownerReferences"}}
        explanation = from_manifests(self._decider, [alone], self._namespace, None)
        explanation.notes.insert(0, f"{Object(subject)} has no pods, so this is a preview.")
        return explanation

    async def _requests(self) -> dict[str, Request]:
        try:
            listed = await self._client.list(BIND_REQUESTS, self._namespace)
        except ApiError:
            return {}  # the pods' conditions tell nearly as much
        return {request.pod_uid: request for request in map(Request.of, listed)}

    async def _grouper_warnings(self, uids: set[str]) -> list[str]:
        """The grouper's rights may differ from ours, so what it met can be news."""
        try:
            events = await self._client.list(EVENTS, self._namespace, {"fieldSelector": f"source={report.COMPONENT}"})
        except ApiError:
            return []
        said = (event["message"] for event in events if event["involvedObject"].get("uid") in uids)
        return [f"The grouper warned: {message}" for message in dict.fromkeys(said)]

    async def _investigate(self, group: GroupExplanation, requests: dict[str, Request]) -> None:
        target = group.target
        if target.groups:
            await self._plan(group, target)
        pending = [each for each in group.live if not each.pod.text("spec.nodeName")]
        is_of_parts = group.plan and group.plan.parts  # a part that may not join does not count
        group.present = (
            group.plan.counts.live if group.plan and is_of_parts else Counter(each.leaf for each in group.live)
        )
        group.note(*rejections(self._pods[each.pod.uid] for each in group.decisions))
        if group.plan:
            group.waits = group.plan.waiting
            await add_queue_access(self._client, group)
        elif pending:
            group.waits = list(missing_members(Gang(group.desired.gang.total), group.present))
        group.waiting += [
            message + ("; see the grouper's warnings, or try `podmuster doctor`" if reason in ABOUT_THE_GROUP else "")
            for reason, message in group.waits
        ]
        if not pending:
            return
        reader = CachedReader(self._store, group.decision.pod)
        uses = queue_checks(group.decision, target, group.plan.queue if group.plan else None).uses
        details = [f"its queue: {problem.message}" for use in uses if (problem := await reader.check_queue(use))]
        details += most_common(
            reason
            for each in pending
            for reason in (*_waits_for_marks(each, target), *self._waits_of(each.pod, requests))
        )
        if not details and all(wait.reason is WaitReason.PLACEMENT for wait in group.waits):
            details.append(f"{target.name}, which has said nothing of it yet; see whether it runs")
        group.waiting += details

    async def _plan(self, group: GroupExplanation, target: Target) -> None:
        """As the reconciler would: from all the pods of the group, also those that are in it by an older rule."""
        key = group.desired.namespace, group.desired.name
        group.stored = await self._store.groups(target).refresh(key)
        index = MembershipIndex(target)
        named = await self._decide(self._naming(target, key[1]))
        for decision in (*group.decisions, *(each for each, its in named if its is target and each.desired is None)):
            index.record((key[0], decision.pod.name), decision.pod, decision)
        if key not in index.groups or not index.groups[key].is_wanted:
            return
        plan = group.plan = await Planner(self._store, target).plan(index.groups[key].sets)
        for decision in group.decisions:
            await reassign_leaf_for_winner(decision, plan, CachedReader(self._store, decision.pod))
        group.note(*(problem.message for _, problem in plan.warnings), *_differences(plan))

    def _named_groups(self, subject: Json, asked: list[Decided], explanation: Explanation) -> list[tuple[Target, str]]:
        """The groups that pods are in without asking podmuster for them."""
        named = [
            (target, name)
            for decision, target in asked
            if target and target.groups and decision.desired is None and (name := target.group_of(decision.pod))
        ]
        if not asked and (target := self._target_of_group(subject)):
            named.append((target, subject["metadata"]["name"]))
        explained = {(group.target, group.desired.name) for group in explanation.groups}
        return [each for each in dict.fromkeys(named) if each not in explained]

    async def _stored_group(
        self, target: Target, name: str, explanation: Explanation, requests: dict[str, Request]
    ) -> StoredGroup:
        raw = await self._store.groups(target).refresh((self._namespace, name))
        stored, pods = raw and Object(raw), self._store.pods_naming(target, self._namespace, name)
        status = status_of(target, stored or None, pods)
        decisions = [each for each in explanation.ungrouped if target.group_of(each.pod) == name]
        group = StoredGroup(target, name, raw, status, decisions, rejections(self._pods[pod.uid] for pod in pods))
        problem = None
        if stored and (use := queue_use(target, self._namespace, target.stored_queue(stored))):
            problem = await CachedReader(self._store, stored).check_queue(use)
        if problem and not status.pending:
            group.notes.append(problem.message)
        # A check that could not be made must not hide what else the group waits for.
        group.waits = list(dict.fromkeys(filter(None, (status.wait(problem), status.wait()))))
        group.waiting = [wait.message for wait in group.waits if wait.reason is not WaitReason.GATED]
        group.waiting += most_common(reason for pod in status.pending for reason in self._waits_of(pod, requests))
        return group

    def _waits_of(self, pod: Object, requests: dict[str, Request]) -> Iterator[str]:
        return waits_of_pod(pod, self._pods[pod.uid], requests.get(pod.uid))


def _waits_for_marks(decision: Decision, target: Target) -> Iterator[str]:
    desired = decision.variant.desired
    if target.group_of(decision.pod) != desired.name:
        yield "the grouper, which has not marked the pod; see whether it runs, with `podmuster doctor`"
    if desired.gang.subgroups and decision.leaf is None and target.groups and target.groups.needs_leaf:
        yield f"a subgroup: {target.name} places no pod that is in none; correct the pod's role labels"


def _ending(subject: Json) -> str:
    """Operators say that a workload has finished in a condition or a phase, with one of the same few words."""
    status = Object(subject).part("status")
    with contextlib.suppress(InvalidWorkload):  # the kind may use these fields for something else
        states = [(each.text("type"), each) for each in status.parts("conditions") if each.text("status") == "True"]
        states += [(status.text(field), status) for field in ("phase", "jobDeploymentStatus")]
        for state, holder in states:
            if state in _FINAL_STATES:
                message = " ".join(holder.text("message").split())
                return f"{Object(subject)} has finished: {state}" + (f" ({message})." if message else ".")
    return ""


def _differences(plan: GroupPlan) -> Iterator[str]:
    """Between the stored group and what its pods ask for."""
    update, queue = plan.update, plan.queue.name
    if update.held:
        yield f"{plan.target.name} made this running group, so its {' and '.join(update.held)} stays as it is stored"
    if update.conflicts:
        yield f"its pods disagree on its {' and '.join(update.conflicts)}; a value stays until no pod requests it"
    if update.patch.get("spec"):
        yield f"the stored group differs in {', '.join(update.patch['spec'])}; see whether the grouper runs"
    if plan.is_foreign:
        yield "somebody else made the stored group, so podmuster leaves it as it is"
    if queue and all(queue != each.name for each in plan.desired_queues):
        yield f"the stored group stays in the queue {queue}, as a group leaves only a queue that does not exist"


def _uids(decision: Decision) -> set[str]:
    source = [decision.desired.owner] if decision.desired else []
    direct = (reference["uid"] for reference in decision.pod.owner_references)
    return {*direct, *(each.uid for each in (decision.pod, *decision.chain, *source))}
