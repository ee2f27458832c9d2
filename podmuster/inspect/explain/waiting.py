"""What a group in a cluster asks for now, and what it waits for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from binder.model import BIND_REQUESTS, Request
from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.model.decision import Decision
from grouper.model.groups import ListsLeaves
from grouper.model.problems import Problem, Reason
from grouper.plan.group_plan import GroupPlan, is_foreign
from grouper.plan.membership import members_by_group
from grouper.plan.settle import settle
from grouper.plan.status import FOR_THE_SCHEDULER, status_of, waits
from grouper.queues import grants
from grouper.queues.checker import problem_of
from grouper.queues.checks import NOT_CHECKED, queue_use
from grouper.queues.choice import desired_queue, stored_queue
from grouper.queues.reviews import is_granted
from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.resources import Json
from kubeio.tasks import gathered
from podmuster.inspect.explain.explanation import GroupExplanation
from podmuster.inspect.explain.pod_waits import most_common, rejections, waits_of_pod
from podmuster.inspect.explain.related import MAX_READS
from podmuster.inspect.refusals import RefusalEvents

SAID_NOTHING = "which has said nothing of it yet; see whether it runs"


class Investigator:
    def __init__(self, client: Client, store: Store, namespace: str, pods: Mapping[str, Json]) -> None:
        """`pods` are those concerned, by uid."""
        self._client = client
        self._store = store
        self._namespace = namespace
        self._pods = pods
        self._bind_requests: dict[str, Request] | None = None

    async def investigate(self, group: GroupExplanation, naming: Sequence[Object], others: Sequence[Decision]) -> None:
        """Fill in the group's plan, status, waits and notes.

        naming: the pods that name the group.
        others: the decisions of those that do not ask for it, such as bound pods that the rules would now move.
        """
        target, key, stored = group.target, (self._namespace, group.name), None
        if target.groups:
            group.stored = await self._store.groups(target).refresh(key)
            stored = self._store.groups(target).get(key)
            group.plan = await self._plan(group, stored, others)
        # A quota system admits a single pod without a group, so that pod names none.
        pods = naming if target.groups or naming else [each.pod for each in group.decisions]
        group.status = status = status_of(target, stored, pods)
        of_queue, other_problems = await self._queue_problems(group, stored)
        group.waits = waits(status, queue_problems=of_queue, plan=group.plan)

        everyone = {pod.uid: self._pods[pod.uid] for pod in (*pods, *(each.pod for each in group.decisions))}
        group.note(*rejections(everyone.values()), *(problem.message for problem in other_problems))
        if not status.unbound:
            group.note(*(problem.message for problem in of_queue if problem.reason not in NOT_CHECKED))
            return
        group.details = [f"its queue: {problem.message}" for problem in of_queue if problem.reason in NOT_CHECKED]
        requests = await self._requests_by_pod()
        of_pods = [each for pod in status.pending for each in waits_of_pod(self._pods[pod.uid], requests.get(pod.uid))]
        group.details += most_common([*_lacking_leaves(group), *of_pods])
        if not group.details and all(wait.reason in FOR_THE_SCHEDULER for wait in group.waits):
            group.details.append(f"{target.name}, {SAID_NOTHING}")

    async def _plan(
        self, group: GroupExplanation, stored: Object | None, others: Sequence[Decision]
    ) -> GroupPlan | None:
        if not group.decisions:
            return None
        members = members_by_group(group.target, (*group.decisions, *others))[self._namespace, group.name]
        reader = CachedReader(self._store, group.decisions[0].variant.owner)
        plan = await reader.answer(partial(settle, self._store.decider, group.target, members, stored, reader))
        if not isinstance(plan, GroupPlan):
            return None
        group.note(*(problem.message for _, problem in plan.survey.warnings), *_differences(plan))
        return plan

    async def _queue_problems(
        self, group: GroupExplanation, stored: Object | None
    ) -> tuple[list[Problem], list[Problem]]:
        """Those that can keep its pods waiting, and the rest."""
        target = group.target
        if not group.decisions:
            use = stored and queue_use(target, self._namespace, stored_queue(target, stored))
            problem = await problem_of(use, CachedReader(self._store, stored)) if stored and use else None
            return [problem] if problem else [], []
        queue = stored_queue(target, stored) if stored else desired_queue(target, group.desired)
        reader = CachedReader(self._store, group.decision.pod)
        found = await self._store.queues.problems(group.decision, target, queue, reader)
        blocking = [problem for problem in found if problem.reason is not Reason.QUEUE_CONFLICT]
        others = [problem for each in group.decisions for problem in self._store.queues.conflicts(each, target, queue)]
        is_enforced = target.settings.queue_access == "enforce"
        if (is_enforced and stored is None) or target.settings.queue_access == "warn":
            (blocking if is_enforced else others).extend(filter(None, [await self._missing_grant(group, queue.name)]))
        return blocking, others

    async def _missing_grant(self, group: GroupExplanation, queue: str) -> Problem | None:
        if not (group.plan and (use := grants.grant_needed(group.target, self._namespace, queue))):
            return None
        try:
            if await is_granted(self._client, use):
                return None
        except ApiError:  # few users may create a review
            refusals = RefusalEvents(self._client, self._namespace)
            await refusals.events.fill()
            return refusals.of(each.pod for each in group.live)
        is_enforced = group.target.settings.queue_access == "enforce"
        return grants.forbidden(use, is_enforced=is_enforced, has_bound_pods=bool(group.plan.counts.bound))

    async def _requests_by_pod(self) -> dict[str, Request]:
        if self._bind_requests is None:
            self._bind_requests = {}
            with contextlib.suppress(ApiError):  # the pods' conditions tell nearly as much
                waiting = [each["metadata"]["name"] for each in self._pods.values() if "nodeName" not in each["spec"]]
                reads = (self._client.get(BIND_REQUESTS, (self._namespace, name)) for name in waiting[:MAX_READS])
                requests = map(Request.of, filter(None, await gathered(reads)))  # each has its pod's name
                self._bind_requests = {request.pod_uid: request for request in requests}
        return self._bind_requests


def _lacking_leaves(group: GroupExplanation) -> Iterator[str]:
    """A reason for each waiting pod that the scheduler ignores, because it is in no subgroup."""
    for decision in group.live if isinstance(group.target.groups, ListsLeaves) else ():
        if decision.variant.desired.gang.subgroups and decision.leaf is None and not decision.pod.text("spec.nodeName"):
            yield f"a subgroup: {group.target.name} places no pod that is in none; correct the pod's role labels"


def _differences(plan: GroupPlan) -> Iterator[str]:
    """Notes on how the stored group differs from what its pods ask for."""
    update, queue = plan.update, plan.queue.name
    if update.pinned:
        yield f"{plan.target.name} made this running group, so its {' and '.join(update.pinned)} stays as it is stored"
    if update.conflicts:
        yield f"its pods disagree on its {' and '.join(update.conflicts)}; a value stays until no pod requests it"
    if update.patch.get("spec"):
        yield f"the stored group differs in {', '.join(update.patch['spec'])}; see whether the grouper runs"
    if plan.stored and is_foreign(plan.stored, plan.target):
        yield "somebody else made the stored group, so podmuster leaves it as it is"
    if queue and all(queue != each.name for each in plan.desired_queues):
        yield f"the stored group stays in the queue {queue}, as a group leaves only a queue that does not exist"
