"""Why a pod or a workload in a cluster is in its group, and what that group waits for."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator

from binder.model import BIND_REQUESTS, Request
from grouper import marks, report
from grouper.api import Gang
from grouper.cluster.planner import Planner, reassign_leaf_for_winner
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.checks import queue_checks
from grouper.decision.decide import Decider
from grouper.model.decision import Decision, Outcome
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.waiting import ABOUT_THE_GROUP, WaitReason, missing_members
from grouper.reconcile.membership import MembershipIndex
from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.resources import EVENTS, PODS, Json
from podmuster.inspect.explain.explanation import Explanation, GroupExplanation, from_manifests


class Explainer:
    """Reads one namespace, and writes nothing."""

    def __init__(self, client: Client, decider: Decider, namespace: str) -> None:
        self._client = client
        self._decider = decider
        self._namespace = namespace
        self._store = Store(client, decider, watch=False)
        self._pods: dict[str, Json] = {}

    async def explain(self, subject: Json) -> Explanation:
        with contextlib.closing(self._store):
            everyone = await self._decide_all()
            uid, name = subject["metadata"]["uid"], subject["metadata"]["name"]
            asked = [
                (decision, target)
                for decision, target in everyone
                if uid in _uids(decision)
                or (subject["kind"] == "PodGroup" and target and target.group_of(decision.pod) == name)
            ]
            if not asked:
                return await self._without_pods(subject)
            names = {decision.desired.name for decision, _ in asked if decision.desired}
            siblings = [each for each in everyone if each[0].desired and each[0].desired.name in names]
            explanation = Explanation()
            for decision, target in {id(each[0]): each for each in (*asked, *siblings)}.values():
                explanation.add(decision, target)
            explanation.failed = any(
                decision.outcome in (Outcome.INVALID, Outcome.WAITING) for decision in explanation.ungrouped
            )
            requests = await self._requests()
            for group in explanation.groups:
                await self._investigate(group, everyone, requests)
            explanation.notes += await self._grouper_warnings({uid for decision, _ in asked for uid in _uids(decision)})
            return explanation

    async def _decide_all(self) -> list[tuple[Decision, Target | None]]:
        self._pods = {raw["metadata"]["uid"]: raw for raw in await self._client.list(PODS, self._namespace)}
        decided: list[tuple[Decision, Target | None]] = []
        for raw in self._pods.values():
            pod = self._decider.hub.project(raw)
            scheduler = self._decider.by_scheduler.get(pod.text("spec.schedulerName"))
            # A quota system takes pods of any scheduler, so only its mark tells that it has grouped this one.
            targets = [each for each in self._decider.targets if each.rations_all_pods and each.is_marked(pod)]
            if scheduler and scheduler.groups:
                self._store.pods(scheduler).absorb(raw)
            targets += [scheduler] if scheduler else []
            decided += [(await CachedReader(self._store, pod).decide(target), target) for target in targets]
            if not targets:
                served = ", ".join(self._decider.by_scheduler)
                reason = f"its scheduler is {pod.text('spec.schedulerName')}; set spec.schedulerName to one of {served}"
                decided.append((Decision(pod, Outcome.SKIPPED, reason), None))
        return decided

    async def _without_pods(self, subject: Json) -> Explanation:
        alone = subject | {"metadata": {k: v for k, v in subject["metadata"].items() if k != "ownerReferences"}}
        explanation = from_manifests(self._decider, [alone], self._namespace, None)
        explanation.notes.insert(
            0, f"{subject['kind']}/{subject['metadata']['name']} has no pods, so this is a preview."
        )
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

    async def _investigate(
        self, group: GroupExplanation, everyone: list[tuple[Decision, Target | None]], requests: dict[str, Request]
    ) -> None:
        target = group.target
        if target.groups:
            await self._plan(group, target, [decision for decision, each in everyone if each is target])
        pending = [each for each in group.live if not each.pod.text("spec.nodeName")]
        group.present = Counter(each.leaf for each in group.live)
        if group.plan:
            group.waits = group.plan.waiting
        elif pending:
            group.waits = list(missing_members(Gang(group.desired.gang.total), group.present))
        group.waiting += [
            message + ("; see whether the grouper runs, with `podmuster doctor`" if reason in ABOUT_THE_GROUP else "")
            for reason, message in group.waits
        ]
        if not pending:
            return
        reader = CachedReader(self._store, group.decision.pod)
        uses = queue_checks(group.decision, target, group.plan.queue if group.plan else None).uses
        details = [f"its queue: {problem.message}" for use in uses if (problem := await reader.check_queue(use))]
        reasons = Counter(
            reason for each in pending for reason in self._pod_waits(each, target, requests.get(each.pod.uid))
        )
        details += [
            f"{reason} ({count} of its pods)" if count > 1 else reason for reason, count in reasons.most_common(5)
        ]
        if not details and all(wait.reason is WaitReason.PLACEMENT for wait in group.waits):
            details.append(f"{target.name}, which has said nothing of it yet; see whether it runs")
        group.waiting += details

    async def _plan(self, group: GroupExplanation, target: Target, everyone: list[Decision]) -> None:
        """As the reconciler would: from all the pods of the group, also those that are in it by an older rule."""
        key = group.desired.namespace, group.desired.name
        group.stored = await self._store.groups(target).refresh(key)
        index, own = MembershipIndex(target), {id(each) for each in group.decisions}
        for decision in everyone:
            if id(decision) in own or (decision.desired is None and target.group_of(decision.pod) == key[1]):
                index.record((key[0], decision.pod.name), decision.pod, decision)
        if key not in index.groups or not index.groups[key].is_wanted:
            return
        planner = Planner(self._store, target)
        plan = group.plan = await planner.plan(index.groups[key].sets)
        for decision in group.decisions:
            await reassign_leaf_for_winner(decision, plan, CachedReader(self._store, decision.pod))
        group.note(*(problem.message for problem in planner.problems), *_differences(plan))

    def _pod_waits(self, decision: Decision, target: Target, request: Request | None) -> Iterator[str]:
        pod = decision.pod
        assert decision.desired
        if target.group_of(pod) != decision.desired.name:
            yield "the grouper, which has not marked the pod; see whether it runs, with `podmuster doctor`"
        if decision.desired.gang.subgroups and decision.leaf is None and target.groups and target.groups.needs_leaf:
            yield f"a subgroup: {target.name} places no pod that is in none; correct the pod's role labels"
        for gate in pod.parts("spec.schedulingGates"):
            who = (
                "the grouper lifts once the group is written"
                if gate.text("name") == marks.GATE
                else "its owner must lift"
            )
            yield f"the scheduling gate {gate.text('name')}, which {who}"
        if request and request.is_open and not request.reason:
            yield f"the binder, which has been asked to bind it to {request.node}; see its log"
        elif request and request.reason:
            yield f"a new bind, as the last one failed: {request.reason}"
        for condition in self._pods[pod.uid].get("status", {}).get("conditions", ()):
            message = " ".join(condition.get("message", "").split())
            if condition["status"] != "False" or not message or condition.get("reason") == "SchedulingGated":
                continue
            if condition["type"] == "PodScheduled":
                yield f"the scheduler, which says: {message}"
            elif condition["type"] == "PodBound" and request is None:
                yield f"a new bind, as the last one failed: {message}"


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
