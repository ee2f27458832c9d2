"""The webhook that puts a new pod in its group. There is one entry for each target, and one path for all of them.

It never refuses or stalls a pod, except under `--queue-check=deny`. Whatever it cannot finish within its deadline is
left to the reconciler, and the pod is gated meanwhile if it would otherwise start alone.
"""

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
from grouper.admission.access import check_access
from grouper.admission.hooks import Hook, scheduled_by
from grouper.admission.review import Review, Verdict, patch_between
from grouper.api import POD, Object
from grouper.cluster.planner import is_queue_unusable
from grouper.cluster.reader import Admission, CachedReader
from grouper.cluster.store import Store
from grouper.decision import access, queues
from grouper.decision.checks import queue_checks
from grouper.decision.decide import Decider
from grouper.model.decision import Decision, Outcome, Problem
from grouper.model.target import PodPatch, Target, UngroupedPod, is_gated
from grouper.plan import affinity
from grouper.plan.group_plan import GroupPlan
from grouper.plan.members import Member, MemberSet
from grouper.plan.merge import provisional
from grouper.plan.parts import conflict_with
from kubeio.client import Client
from kubeio.decoding import WHOLE, Shape
from kubeio.errors import AlreadyExists, ApiError, TooLarge
from kubeio.events import Recorder
from kubeio.resources import Json, Key
from kubeio.tasks import SingleFlight

DEADLINE_SECONDS = 3.0
QUEUE_WARNING_SECONDS = 0.5

log = structlog.get_logger()


def grouping_hooks(decider: Decider, *, fail_closed: bool = False) -> Iterator[tuple[Hook, Target]]:
    """`fail_closed` applies to the targets under which a pod that gets past the webhook would start alone.

    No entry is reinvoked. A second call looks just like a copy of the pod, and would give it a second group name.
    """
    settings = decider.settings
    for target in decider.enabled:
        hook = Hook(
            f"group-{target.key()}",
            scheduled_by(target.scheduler_name) if target.scheduler_name else {},
            fail_closed=fail_closed and target.ungrouped_pod is UngroupedPod.STARTS_ALONE,
            writes=True,
            pod_labels=settings.pod_selector,
            namespace_labels={**settings.namespace_selector, **target.namespace_labels},
        )
        yield hook, target


class Grouping:
    def __init__(self, client: Client, store: Store, events: Recorder) -> None:
        self._client = client.urgent()
        self._store = store
        self._events = events
        self._denies = store.decider.settings.queue_check == "deny"
        self._queue_access = store.decider.settings.queue_access
        self._pod_shape = store.decider.hub.shape(POD.gvk)
        self._creations: SingleFlight[tuple[Target, Key], Problem | None] = SingleFlight()

    async def admit(self, target: Target, review: Review) -> Verdict:
        pod = self._store.decider.hub.project(_as_new(review, self._pod_shape))
        if target.scheduler_name not in ("", pod.text("spec.schedulerName")):
            return Verdict()
        admission = Admission(asyncio.get_running_loop().time() + DEADLINE_SECONDS, partial(_as_new, review, WHOLE))
        reader = CachedReader(self._store, pod, admission)
        try:
            decision = await reader.decide(target, new_suffix=_new_suffix)
        except (TimeoutError, ApiError) as error:
            patch = _patch_while_ungrouped(pod, target)
            return Verdict(patch, warnings=[_unfinished(pod, target, error)], unfinished=True)

        # A refusal must come before the group is created. A warning need not delay that, so it is looked for later.
        plan = self._plan(decision, target) if decision.desired else None
        if plan and self._queue_access != "off":
            plan = await self._check_access(decision, plan, review, admission)
        problems = await self._check_queues(reader, decision, target, plan, admission) if self._denies else []
        if self._denies and (refusal := self._refusal(review, decision, problems)):
            return refusal
        if plan:
            verdict = await self._join_group(reader, decision, plan, review, admission)
        else:
            verdict = _ungrouped(decision, target, review)
        if verdict.refusal:
            return verdict
        if not self._denies:
            problems = await self._check_queues(reader, decision, target, plan, admission)

        if decision.outcome is not Outcome.WAITING:
            losses = target.loss_problems(decision.desired) if decision.desired else []
            problems = [*decision.problems, *problems, *losses]
        if not (target.groups or review.dry_run):  # no reconciler follows these pods, so the events come from here
            report.warn(self._events, decision.workload, problems)
        warnings = [problem.message for problem in problems]
        return replace(verdict, warnings=[*verdict.warnings, *warnings]) if warnings else verdict

    async def _join_group(
        self, reader: CachedReader, decision: Decision, plan: GroupPlan, review: Review, admission: Admission
    ) -> Verdict:
        target = plan.target
        is_refused = bool(self._missing_grants(decision))
        try:
            if target.groups and plan.stored is None and not is_refused and _may_create(review, decision):
                async with asyncio.timeout_at(admission.deadline):
                    create = partial(self._create, decision, plan)
                    refused = self._store.oversized.problem_of(plan)
                    if refused := refused or await self._creations.share((target, _key(decision)), create):
                        decision.problems.append(refused)
                        is_refused = True
                if is_refused and self._denies and (refusal := self._refusal(review, decision, [])):
                    return refusal
                plan = self._plan(decision, target)
            spec = await self._affinity_to_earlier_stages(reader, decision, plan, admission)
        except (TimeoutError, ApiError) as error:
            gate = target.gates_ungrouped_pods or plan.gates(decision)
            patch = _patch(decision.pod, plan.pod_patch(decision), gate=gate)
            if plan.domains_for(decision.leaf) and not review.dry_run:
                missed = affinity.missed_at_admission(plan.winner.desired, decision.leaf)
                report.warn(self._events, decision.workload, filter(None, [missed]))
            return Verdict(patch, warnings=[_unfinished(decision.pod, target, error)], unfinished=True)
        pod_patch, gate = plan.pod_patch(decision), plan.gates(decision) or (is_refused and target.gates_ungrouped_pods)
        if isinstance(spec, Problem):
            decision.problems.append(spec)
            if not review.dry_run:  # the reconciler cannot tell afterwards that the affinity is missing
                report.warn(self._events, decision.workload, [spec])
        else:
            pod_patch.spec |= spec
        if decision.replaces_group and not review.dry_run:  # once the pod is stored, the name that it had is gone
            report.warn(self._events, decision.workload, [decision.replaces_group])
        decision.problems += self._conflicts_with_other_parts(decision, plan)
        _log(decision, target, review, **({"gated": True} if gate else {}))
        return Verdict(_patch(decision.pod, pod_patch, gate=gate))

    def _plan(self, decision: Decision, target: Target) -> GroupPlan:
        """With this pod as the only member. Counting its siblings for each pod would cost the square of a gang."""
        stored = self._store.groups(target).get(_key(decision)) if target.groups else None
        return GroupPlan(target, [MemberSet.of_new_pod(decision, target)], stored, demand=decision.demand)

    def _conflicts_with_other_parts(self, decision: Decision, plan: GroupPlan) -> list[Problem]:
        """Only for the admission warning. A group without live pods may be of an earlier run, and tells nothing."""
        if not (decision.variant.desired.part and plan.target.groups):
            return []
        problem = conflict_with(decision.variant, plan.stored, plan.target)
        if problem and all(pod.finished for pod in self._store.pods_naming(plan.target, *_key(decision))):
            problem = conflict_with(decision.variant, None, plan.target)
        return [problem] if problem else []

    def _with_siblings(self, decision: Decision, plan: GroupPlan) -> GroupPlan:
        pods = self._store.pods_naming(plan.target, *_key(decision))
        members = (Member.of(pod, plan.resource.leaf_of(pod, None), plan.target) for pod in pods)
        return replace(plan, sets=[*plan.sets, MemberSet(None, Counter(filter(None, members)))])

    async def _create(self, decision: Decision, plan: GroupPlan) -> Problem | None:
        """Returns why the group is refused, if that is for its size or by the policy on queues."""
        groups = self._store.groups(plan.target)
        manifest = provisional(self._with_siblings(decision, plan).manifest, plan.resource)
        lacking = None
        try:
            groups.absorb(await self._client.create(groups.resource, manifest))
        except TooLarge as error:
            return self._store.oversized.add(plan, error)
        except ApiError as error:
            if not (
                isinstance(error, AlreadyExists)
                or (lacking := access.refused_grant(error, plan.target, _key(decision)[0], plan.queue.name))
            ):
                raise
        else:
            metrics.GROUP_WRITES.labels(plan.target.name, "create").inc()
            return None
        # Another replica may have been first, which a refusal hides. Put its group in the cache, or every sibling
        # would try to create it too.
        if await groups.refresh(_key(decision), self._client) or not lacking:
            return None
        self._store.grants.note_refusal(lacking)
        return access.forbidden(lacking, is_enforced=True)

    async def _check_access(
        self, decision: Decision, plan: GroupPlan, review: Review, admission: Admission
    ) -> GroupPlan:
        """Adds to the decision's problems. The plan is made again if the check comes upon the group."""
        # A review that hangs must leave time to create the group, where the policy has the last word anyway.
        seconds = DEADLINE_SECONDS / 2 if self._denies else QUEUE_WARNING_SECONDS
        deadline = min(admission.deadline, asyncio.get_running_loop().time() + seconds)
        if problem := await check_access(self._client, self._store, plan, deadline):
            decision.problems.append(problem)
            if problem.reason == queues.CHECK_FAILED and not review.dry_run:  # the reconciler may never need to ask
                report.warn(self._events, decision.workload, [problem])
        return plan if plan.stored else self._plan(decision, plan.target)

    def _missing_grants(self, decision: Decision) -> list[Problem]:
        """Those for which the policy refuses the pod's group."""
        problems = decision.problems if self._queue_access == "enforce" else ()
        return [problem for problem in problems if problem.reason == access.FORBIDDEN]

    async def _affinity_to_earlier_stages(
        self, reader: CachedReader, decision: Decision, plan: GroupPlan, admission: Admission
    ) -> Json | Problem:
        """The fields to set in the pod's spec, or why it gets no affinity though it should."""
        if not (domains := plan.domains_for(decision.leaf)):
            return {}
        terms = await reader.answer(lambda: affinity.affinity_terms(domains, plan.resource, reader))
        if isinstance(terms, Problem):
            return terms
        own = admission.whole_pod()["spec"].get("affinity") or {}
        siblings = self._store.pods_naming(plan.target, *_key(decision)) if own.get("podAffinity") else ()
        running = [each for each in siblings if each.text("spec.nodeName") and not (each.finished or each.terminating)]
        wanted = affinity.with_terms(own, terms, running)
        return wanted if isinstance(wanted, Problem) else {"affinity": wanted}

    async def _check_queues(
        self, reader: CachedReader, decision: Decision, target: Target, plan: GroupPlan | None, admission: Admission
    ) -> list[Problem]:
        if not self._denies:
            admission.deadline = min(admission.deadline, asyncio.get_running_loop().time() + QUEUE_WARNING_SECONDS)
        with contextlib.suppress(TimeoutError):
            # A pod with a corrected label must not be refused for the queue that its group is about to leave.
            if plan and await is_queue_unusable(plan, reader):
                plan = replace(self._with_siblings(decision, plan), queue_unusable=True)
        problems, uses = queue_checks(decision, target, plan.queue if plan else None)
        for use in uses:
            try:
                problem = await reader.check_queue(use)
                if problem and problem.reason in queues.GROUNDS_FOR_DENIAL and self._denies:
                    # Read the queue from the API server before denying: the cache may be stale.
                    problem = await CachedReader(self._store, decision.pod, admission, live=True).check_queue(use)
            except TimeoutError:
                problem = queues.check_failed(f"{use.rules.kind.kind} {use.name}", "no answer in time")
            problems += [problem] if problem else []
        return problems

    def _refusal(self, review: Review, decision: Decision, problems: list[Problem]) -> Verdict | None:
        grounds = [problem for problem in problems if problem.reason in queues.GROUNDS_FOR_DENIAL]
        if not (grounds := grounds + self._missing_grants(decision)):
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
    """A group that the pod itself will own is left to the reconciler, so a refused pod leaves nothing behind.

    So is that of a gang across workloads, which must be made from all its parts.
    """
    variant = decision.variant
    return bool(variant.desired.owner.uid) and not (
        review.dry_run or variant.owner_is_terminating or variant.desired.part
    )


def _ungrouped(decision: Decision, target: Target, review: Review) -> Verdict:
    _log(decision, target, review)
    if decision.outcome is Outcome.SKIPPED:
        return Verdict()
    warnings = [decision.reason] if decision.outcome is Outcome.INVALID else []
    return Verdict(_patch_while_ungrouped(decision.pod, target), warnings=warnings, unfinished=True)


def _log(decision: Decision, target: Target, review: Review, **fields: object) -> None:
    report.log_decision(decision, target, "admission", **fields, **({"dry_run": True} if review.dry_run else {}))


def _unfinished(pod: Object, target: Target, error: Exception) -> str:
    cause = str(error) or f"no answer from the API server in {DEADLINE_SECONDS:g} s"
    log.warning("pod.unfinished", namespace=pod.namespace, pod=pod.name or f"{pod.generate_name}*", cause=cause)
    then = "so the reconciler will" if target.groups else f"so it is in no {target.name} pod group"
    return f"podmuster could not finish grouping this pod, {then}: {cause}"


def _new_suffix() -> str:
    return str(uuid.uuid4())


def _as_new(review: Review, shape: Shape) -> Json:
    """Whatever the body says, the pod is in the request's namespace and has no uid yet."""
    raw = review.pod(shape)
    raw["metadata"] |= {"namespace": review.namespace, "uid": ""}
    return raw | {"apiVersion": "v1", "kind": "Pod", "status": {}}


def _patch_while_ungrouped(pod: Object, target: Target) -> list[Json]:
    if not target.gates_ungrouped_pods or pod.text("spec.nodeName"):
        return []
    return _patch(pod, target.placeholder(), gate=True)


def _patch(pod: Object, wanted: PodPatch, *, gate: bool) -> list[Json]:
    metadata, spec = dict(pod.data["metadata"]), pod.data["spec"]
    for field, entries in wanted.metadata.items():
        if entries:
            metadata[field] = (metadata.get(field) or {}) | entries
    if gate and not spec.get("nodeName") and not is_gated(pod):
        spec = spec | {"schedulingGates": [*(spec.get("schedulingGates") or ()), {"name": marks.GATE}]}
    changes = patch_between(pod.data, pod.data | {"metadata": metadata, "spec": spec})
    # `pod` holds only the fields that decisions read, so these cannot be compared with it. "add" also replaces.
    return [
        *changes,
        *({"op": "add", "path": f"/spec/{field}", "value": value} for field, value in wanted.spec.items()),
    ]
