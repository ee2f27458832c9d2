"""The webhooks that put a new pod in its group. They never refuse or stall it, bar `--queue-check=deny`."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import structlog

from grouper import marks, metrics, report
from grouper.admission.hooks import Handler, Hook, scheduled_by
from grouper.admission.review import Review, Verdict, patch_between
from grouper.api import POD, Object
from grouper.cluster.planner import is_queue_unusable
from grouper.cluster.reader import Admission, CachedReader
from grouper.cluster.store import Store
from grouper.decision import queues
from grouper.decision.checks import QueueChoice, queue_checks
from grouper.decision.decide import Decider
from grouper.model.decision import Decision, Outcome, Problem
from grouper.plan import affinity
from grouper.plan.group_plan import GroupPlan
from grouper.plan.members import Member, MemberSet
from grouper.plan.merge import provisional
from grouper.targets.base import PodPatch, Target, Writer, is_gated
from grouper.targets.kueue import Kueue, local_queue
from kubeio.client import Client
from kubeio.errors import AlreadyExists, ApiError
from kubeio.events import Recorder
from kubeio.resources import Json, Key
from kubeio.shapes import WHOLE, Shape
from kubeio.tasks import SingleFlight

DEADLINE_SECONDS = 3.0
QUEUE_WARNING_SECONDS = 0.5

log = structlog.get_logger()


def grouping_hooks(decider: Decider, *, fail_closed: bool = False) -> Iterator[tuple[Hook, Target]]:
    """`fail_closed` is for the targets under which a pod that gets past us starts alone, or outside quota.

    No entry is reinvoked: a second call would look like a copy of the pod, and coin it another name.
    """
    settings = decider.settings
    entry = partial(Hook, writes=True, pod_labels=settings.pod_selector, namespace_labels=settings.namespace_selector)
    for scheduler, writer in decider.writers.items():
        closed = fail_closed and not writer.succeeds_kai
        yield entry(f"group-{writer.name.lower()}", scheduled_by(scheduler), fail_closed=closed), writer
    if settings.kueue_pod_groups:
        opted_in = {**settings.namespace_selector, marks.KUEUE_OPT_IN: "true"}
        yield entry("group-kueue", {}, fail_closed=fail_closed, namespace_labels=opted_in), Kueue(settings)


class Grouping:
    def __init__(self, client: Client, store: Store, events: Recorder) -> None:
        self._client = client.urgent()
        self._store = store
        self._events = events
        self._settings = store.decider.settings
        self._pod_shape = store.decider.hub.shape(POD.gvk)
        self._creations: SingleFlight[tuple[Writer, Key], None] = SingleFlight()

    def handler(self, target: Target) -> Handler:
        if isinstance(target, Writer):
            return partial(self._admit, target)
        assert isinstance(target, Kueue)
        return partial(self._admit_to_kueue, target)

    async def _admit(self, writer: Writer, review: Review) -> Verdict:
        pod, reader, admission = self._open(review)
        if self._store.decider.writers.get(pod.text("spec.schedulerName")) is not writer:
            return Verdict()
        denying, decision, problems = self._settings.queue_check == "deny", None, []
        try:
            decision = await reader.decide(writer, coin=_coin)
            if decision.desired is None:
                return _ungrouped(decision, writer, review)
            plan = self._plan(decision, writer)
            if denying:
                problems = await self._check_planned_queue(reader, decision, plan, admission)
                if refusal := self._refusal(review, decision, problems):
                    return refusal
            if plan.stored is None and _may_create(review, decision):
                async with asyncio.timeout_at(admission.deadline):
                    await self._creations.share((writer, _key(decision)), partial(self._create, decision, plan))
                plan = self._plan(decision, writer)
            affinity_patch, untied = await self._tie_to_earlier_stages(reader, decision, plan, admission)
        except (TimeoutError, ApiError) as error:
            wanted, gate = None, not writer.succeeds_kai
            if decision and decision.desired:
                plan = self._plan(decision, writer)
                wanted, gate = plan.pod_patch(decision), gate or plan.gates(decision)
            return Verdict(_patch(pod, wanted, gate=gate), warnings=[_unfinished(pod, error)], unfinished=True)
        gate = plan.gates(decision)
        decision.problems += untied
        _log(decision, writer, review, **({"gated": True} if gate else {}))
        if not review.dry_run:  # the reconciler cannot tell afterwards
            report.warn(self._events, decision.workload, untied)
        if not denying:
            problems = await self._check_planned_queue(reader, decision, plan, admission)
        problems = [*decision.problems, *problems, *writer.loss_problems(decision.desired)]
        patch = [*_patch(pod, plan.pod_patch(decision), gate=gate), *affinity_patch]
        return Verdict(patch, warnings=[problem.message for problem in problems])

    async def _admit_to_kueue(self, kueue: Kueue, review: Review) -> Verdict:
        pod, reader, admission = self._open(review)
        try:
            decision = await reader.decide(kueue, coin=_coin)
        except (TimeoutError, ApiError) as error:
            return Verdict(warnings=[_unfinished(pod, error, "so it is in no Kueue pod group")], unfinished=True)
        if decision.outcome is Outcome.SKIPPED or not local_queue(decision)[0]:
            return Verdict()
        problems = await self._check_queues(reader, decision, kueue, admission, None)
        if self._settings.queue_check == "deny" and (refusal := self._refusal(review, decision, problems)):
            return refusal
        wanted, more = kueue.place(decision)
        problems += more
        _log(decision, kueue, review)
        if not review.dry_run:  # no reconciler follows these pods, so their author hears from here
            report.warn(self._events, decision.workload, problems)
        return Verdict(_patch(pod, wanted), warnings=[problem.message for problem in problems])

    def _open(self, review: Review) -> tuple[Object, CachedReader, Admission]:
        pod = self._store.decider.hub.project(_as_new(review, self._pod_shape))
        admission = Admission(asyncio.get_running_loop().time() + DEADLINE_SECONDS, partial(_as_new, review, WHOLE))
        return pod, CachedReader(self._store, pod, admission), admission

    def _plan(self, decision: Decision, writer: Writer) -> GroupPlan:
        """With this pod as the only member. Counting its siblings for each pod would cost the square of a gang."""
        return GroupPlan(writer, [MemberSet.of_new_pod(decision)], self._store.groups(writer).get(_key(decision)))

    def _with_siblings(self, decision: Decision, plan: GroupPlan) -> GroupPlan:
        writer = plan.writer
        pods = self._store.members(writer, *_key(decision))
        members = Counter(filter(None, (Member.of(pod, writer.leaf_of(pod, None), writer) for pod in pods)))
        return replace(plan, sets=[*plan.sets, MemberSet(None, members)])

    async def _create(self, decision: Decision, plan: GroupPlan) -> None:
        groups = self._store.groups(plan.writer)
        desired = provisional(self._with_siblings(decision, plan).manifest, plan.writer)
        with contextlib.suppress(AlreadyExists):
            groups.absorb(await self._client.create(groups.resource, desired))
            metrics.GROUP_WRITES.labels(plan.writer.name, "create").inc()
            return
        await groups.refresh(_key(decision), self._client)  # or every sibling would try

    async def _tie_to_earlier_stages(
        self, reader: CachedReader, decision: Decision, plan: GroupPlan, admission: Admission
    ) -> tuple[list[Json], list[Problem]]:
        """The patch that gives the pod its affinity, or why it gets none."""
        if not (domains := plan.domains_for(decision.leaf)):
            return [], []
        terms = await reader.answer(lambda: affinity.affinity_terms(domains, reader))
        if isinstance(terms, Problem):
            return [], [terms]
        own = admission.whole_pod()["spec"].get("affinity") or {}
        siblings = self._store.members(plan.writer, *_key(decision)) if own.get("podAffinity") else ()
        running = [each for each in siblings if each.text("spec.nodeName") and not (each.finished or each.terminating)]
        if isinstance(wanted := affinity.with_terms(own, terms, running), Problem):
            return [], [wanted]
        return [{"op": "add", "path": "/spec/affinity", "value": wanted}], []

    async def _check_planned_queue(
        self, reader: CachedReader, decision: Decision, plan: GroupPlan, admission: Admission
    ) -> list[Problem]:
        """A pod with a corrected label must not be refused for the queue that its group is about to leave."""
        with contextlib.suppress(TimeoutError):
            if await is_queue_unusable(plan, reader):
                plan = replace(self._with_siblings(decision, plan), queue_unusable=True)
        return await self._check_queues(reader, decision, plan.writer, admission, plan.queue)

    async def _check_queues(
        self,
        reader: CachedReader,
        decision: Decision,
        target: Target,
        admission: Admission,
        planned: QueueChoice | None,
    ) -> list[Problem]:
        problems, uses = queue_checks(decision, target, planned)
        if self._settings.queue_check != "deny":
            admission.deadline = min(admission.deadline, asyncio.get_running_loop().time() + QUEUE_WARNING_SECONDS)
        for use in uses:
            try:
                problem = await reader.check_queue(use)
                if problem and problem.reason in queues.GROUNDS_FOR_DENIAL and self._settings.queue_check == "deny":
                    live = CachedReader(
                        self._store, decision.pod, admission, live=True
                    )  # no cache's word refuses a pod
                    problem = await live.check_queue(use)
            except TimeoutError:
                problem = queues.check_failed(f"{use.rules.kind.kind} {use.name}", "no answer in time")
            problems += [problem] if problem else []
        return problems

    def _refusal(self, review: Review, decision: Decision, problems: list[Problem]) -> Verdict | None:
        if not (grounds := [problem for problem in problems if problem.reason in queues.GROUNDS_FOR_DENIAL]):
            return None
        message = "; ".join(problem.message for problem in grounds)
        log.warning("pod.refused", **decision.log_fields(), refusal=message)
        if not review.dry_run:
            report.warn(self._events, decision.workload, grounds)
        return Verdict(refusal=f"{message} (--queue-check=deny)")


def _key(decision: Decision) -> Key:
    assert decision.desired
    return decision.desired.namespace, decision.desired.name


def _may_create(review: Review, decision: Decision) -> bool:
    """A group that the pod itself will own is left to the reconciler, so a refused pod leaves nothing behind."""
    variant = decision.variant
    return bool(variant.desired.owner.uid) and not (review.dry_run or variant.ending)


def _ungrouped(decision: Decision, writer: Writer, review: Review) -> Verdict:
    _log(decision, writer, review)
    if decision.outcome is Outcome.SKIPPED:
        return Verdict()
    warnings = [decision.reason] if decision.outcome is Outcome.INVALID else []
    return Verdict(_patch(decision.pod, None, gate=not writer.succeeds_kai), warnings=warnings, unfinished=True)


def _log(decision: Decision, target: Target, review: Review, **fields: object) -> None:
    report.log_decision(decision, target, "admission", **fields, **({"dry_run": True} if review.dry_run else {}))


def _unfinished(pod: Object, error: Exception, then: str = "so the reconciler will") -> str:
    cause = str(error) or f"no answer from the API server in {DEADLINE_SECONDS:g} s"
    log.warning("pod.unfinished", namespace=pod.namespace, pod=pod.name or f"{pod.generate_name}*", cause=cause)
    return f"podmuster could not finish grouping this pod, {then}: {cause}"


def _coin() -> str:
    return str(uuid.uuid4())


def _as_new(review: Review, shape: Shape) -> Json:
    """Whatever the body says, the pod is in the request's namespace and has no uid yet."""
    raw = review.pod(shape)
    raw["metadata"] |= {"namespace": review.namespace, "uid": ""}
    return raw | {"apiVersion": "v1", "kind": "Pod", "status": {}}


def _patch(pod: Object, wanted: PodPatch | None, *, gate: bool = False) -> list[Json]:
    metadata, spec = dict(pod.data["metadata"]), pod.data["spec"]
    for field, entries in wanted._asdict().items() if wanted else ():
        if entries:
            metadata[field] = (metadata.get(field) or {}) | entries
    if gate and not spec.get("nodeName") and not is_gated(pod):
        spec = spec | {"schedulingGates": [*(spec.get("schedulingGates") or ()), {"name": marks.GATE}]}
    return patch_between(pod.data, pod.data | {"metadata": metadata, "spec": spec})
