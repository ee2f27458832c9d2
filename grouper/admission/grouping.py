"""The webhook that puts a new pod in its group. There is one entry for each target, and one path for all of them.

A pod goes through four steps: decide, check its queue, create its group, patch. Each step returns its problems, and
they are reported together at the end.

It never refuses or stalls a pod, except under `--queue-check=deny`. Whatever it cannot finish within its deadline is
left to the reconciler, and the pod is gated meanwhile if it would otherwise start alone.
"""

from __future__ import annotations

import asyncio
import uuid
from collections import Counter
from dataclasses import dataclass
from functools import partial

import structlog

from grouper import marks, metrics, report
from grouper.admission.gang_policy import needs_policy
from grouper.admission.queues import QueueStep
from grouper.admission.review import Review, Verdict, patch_between
from grouper.api import POD, Object, keys
from grouper.cluster.reader import Admission, CachedReader
from grouper.cluster.refusals import Write
from grouper.cluster.store import Store
from grouper.model.decision import Decision, Outcome
from grouper.model.groups import NeedsStageAffinity, counted_leaf
from grouper.model.members import Member, MemberSet
from grouper.model.problems import Problem
from grouper.model.target import PodPatch, Target, is_bound, is_gated
from grouper.model.traits import CountsGatedPods, HasPlaceholder, QuotaSystem
from grouper.plan import affinity
from grouper.plan.group_plan import first_manifest
from grouper.plan.merge import provisional
from grouper.plan.placement import Placement
from grouper.queues.choice import desired_queue
from grouper.queues.grants import is_policy_refusal
from kubeio.client import Client
from kubeio.decoding import WHOLE, Shape
from kubeio.errors import AlreadyExists, ApiError
from kubeio.events import Recorder
from kubeio.resources import Json, Key
from kubeio.tasks import SingleFlight

log = structlog.get_logger()


@dataclass(slots=True)
class _Joined:
    """What the last two steps came to."""

    patch: PodPatch
    is_gated: bool
    problems: list[Problem]
    unfinished: Exception | None = None


class Grouping:
    def __init__(self, client: Client, store: Store, events: Recorder) -> None:
        self._client = client.urgent()
        self._store = store
        self._events = events
        self._queues = QueueStep(self._client, store)
        self._pod_shape = store.decider.hub.shape(POD.gvk)
        self._creations: SingleFlight[tuple[Target, Key], Problem | None] = SingleFlight()

    async def admit(self, target: Target, review: Review) -> Verdict:
        """Answer one AdmissionReview."""
        pod = self._store.decider.hub.project(_as_new(review, self._pod_shape))
        if target.scheduler_name not in ("", pod.text("spec.schedulerName")):
            return Verdict()
        deadline = asyncio.get_running_loop().time() + self._store.timings.admission_deadline
        admission = Admission(deadline, partial(_as_new, review, WHOLE))
        reader = CachedReader(self._store, pod, admission)

        try:
            decision = await reader.decide(target, new_suffix=_new_suffix)
        except (TimeoutError, ApiError) as error:
            warning = self._unfinished(pod, target, error)
            return Verdict(_patch(pod, _while_ungrouped(pod, target)), warnings=[warning], unfinished=True)

        problems = await self._queues.check(decision, target, admission)
        if decision.desired is None:
            is_skipped = decision.outcome is Outcome.SKIPPED
            joined = _left_alone(decision, target) if is_skipped else _while_ungrouped(pod, target)
        elif isinstance(target, QuotaSystem):
            joined = _Joined(
                target.for_new_pod(decision, partial(self._store.rationed_pods, target, pod.namespace)), False, []
            )
        else:
            may_create = not (review.dry_run or self._queues.grounds(problems) or self._queues.lacks_grant(problems))
            joined = await self._join(decision, target, reader, may_create=may_create)
            joined.is_gated |= self._queues.lacks_grant(problems) and target.gates_ungrouped_pods
            if joined.is_gated and isinstance(target, CountsGatedPods):
                joined.patch.labels.pop(target.group_key, None)
        return self._report(review, decision, target, joined, problems)

    async def _join(self, decision: Decision, target: Target, reader: CachedReader, *, may_create: bool) -> _Joined:
        """Create the group if it is missing, and work out the pod's patch."""
        refusal, stage_affinity, unfinished = None, None, None
        try:
            refusal = await self._ensure_group(decision, target, reader) if may_create else None
            stage_affinity = await self._affinity_to_earlier_stages(decision, target, reader)
        except (TimeoutError, ApiError) as error:
            unfinished = error
        placement = Placement(target, decision.variant, self._stored(decision, target))
        if unfinished and placement.domains_for(decision.leaf):
            return _Joined(PodPatch(), True, [], unfinished)  # the reconciler treats it as one that missed the webhook
        patch = placement.pod_patch(decision)
        if isinstance(stage_affinity, dict):
            patch.spec["affinity"] = stage_affinity
        if steering := placement.steering_for(decision.leaf):
            assert reader.admission
            own = reader.admission.whole_pod()["spec"].get("nodeSelector") or {}
            patch.spec["nodeSelector"] = {**steering, **own}
            patch.annotations[marks.STEERED] = ",".join(sorted(steering.keys() - own.keys()))
        problems = [each for each in (refusal, stage_affinity, self._conflict(placement)) if isinstance(each, Problem)]
        is_gated = placement.gates(decision) or (target.gates_ungrouped_pods and bool(refusal or unfinished))
        return _Joined(patch, is_gated, problems, unfinished)

    def _report(
        self, review: Review, decision: Decision, target: Target, joined: _Joined, of_queues: list[Problem]
    ) -> Verdict:
        """Write the log line and the events, and give the reply."""
        decision.problems += joined.problems
        if grounds := self._queues.grounds([*of_queues, *joined.problems]):
            message = "; ".join(problem.message for problem in grounds)
            log.warning("pod.refused", **decision.log_fields(), refusal=message)
            verdict, events = Verdict(refusal=f"{message} (--queue-check=deny)"), grounds
        else:
            losses = target.loss_problems(decision.desired) if decision.desired else []
            # What a decision had found before it had to wait may not hold once it can go on.
            problems = of_queues if decision.outcome is Outcome.WAITING else [*decision.problems, *of_queues, *losses]
            warnings = [decision.reason] if decision.outcome is Outcome.INVALID else []
            if joined.unfinished:
                warnings.append(self._unfinished(decision.pod, target, joined.unfinished))
            else:
                gated = {"gated": True} if joined.is_gated and decision.desired else {}
                report.log_decision(
                    decision, target, "admission", **gated, **({"dry_run": True} if review.dry_run else {})
                )
            is_unfinished = bool(joined.unfinished) or decision.outcome in (Outcome.WAITING, Outcome.INVALID)
            warnings += [problem.message for problem in problems]
            verdict = Verdict(_patch(decision.pod, joined), warnings=warnings, unfinished=is_unfinished)
            # The reconciler sends the events for a stored pod, if the target has one and the pod still shows the cause.
            events = [problem for problem in problems if problem.only_at_admission or not target.groups]
        if not review.dry_run:
            report.warn(self._events, decision.workload, events)
        return verdict

    def _unfinished(self, pod: Object, target: Target, error: Exception) -> str:
        """Log that a step failed or ran out of time. Returns the warning for the pod's creator."""
        cause = str(error) or f"no answer from the API server in {self._store.timings.admission_deadline:g} s"
        log.warning("pod.unfinished", namespace=pod.namespace, pod=pod.name or f"{pod.generate_name}*", cause=cause)
        then = "so the reconciler will" if target.groups else f"so it is in no {target.name} pod group"
        return f"podmuster could not finish grouping this pod, {then}: {cause}"

    # Creating the group

    def _stored(self, decision: Decision, target: Target) -> Object | None:
        return self._store.groups(target).get(decision.variant.desired.key) if target.groups else None

    async def _ensure_group(self, decision: Decision, target: Target, reader: CachedReader) -> Problem | None:
        """Create the group, in one request for all its concurrent pods. Returns why the cluster refuses it, if so.

        Two kinds are left to the reconciler. One that the pod itself will own needs the pod's uid. One that has several
        owners must be made from them all.
        """
        variant, desired = decision.variant, decision.variant.desired
        can_be_owned = desired.owner.uid and not (desired.sizing.has_several_owners or variant.owner_is_terminating)
        if not (target.groups and can_be_owned) or self._stored(decision, target):
            return None
        write = Write(target, desired, desired_queue(target, desired).name)
        if refusal := self._store.refusals.expected(write):
            return refusal
        assert reader.admission
        async with asyncio.timeout_at(reader.admission.deadline):
            return await self._creations.share((target, desired.key), partial(self._create, decision, write))

    async def _create(self, decision: Decision, write: Write) -> Problem | None:
        target, key = write.target, write.desired.key
        assert target.groups
        groups, pods = self._store.groups(target), self._store.pods_naming(target, *key)
        siblings = Counter(
            filter(None, (Member.of(pod, counted_leaf(target.groups, pod, None), target) for pod in pods))
        )
        manifest = provisional(first_manifest(decision, target, MemberSet(None, siblings)), target.groups)
        try:
            groups.absorb(await self._client.create(groups.resource, manifest))
        except ApiError as error:
            # Another replica may have been first, which the policy's refusal hides. Put its group in the cache, or
            # every sibling would try to create it too.
            was_created = (isinstance(error, AlreadyExists) or is_policy_refusal(error)) and await groups.refresh(
                key, self._client
            )
            if was_created or isinstance(error, AlreadyExists):
                return None
            if refusal := self._store.refusals.add(write, error):
                return refusal
            raise
        metrics.GROUP_WRITES.labels(target.name, "create").inc()
        return None

    # Patching the pod

    async def _affinity_to_earlier_stages(
        self, decision: Decision, target: Target, reader: CachedReader
    ) -> Json | Problem | None:
        """The `spec.affinity` that the pod needs, or why it cannot have it. None if it needs none."""
        resource, desired = target.groups, decision.variant.desired
        if not (isinstance(resource, NeedsStageAffinity) and (domains := affinity.domains_of(desired, decision.leaf))):
            return None
        terms = await reader.answer(partial(affinity.affinity_terms, domains, resource, reader))
        if isinstance(terms, Problem):
            return terms
        assert reader.admission
        own = reader.admission.whole_pod()["spec"].get("affinity") or {}
        siblings = self._store.pods_naming(target, *desired.key) if own.get("podAffinity") else ()
        return affinity.with_terms(own, terms, list(filter(is_bound, siblings)))

    def _conflict(self, placement: Placement) -> Problem | None:
        """Why the reconciler will not let the pod join, as far as can be told now."""
        target, variant, stored = placement
        sizing = variant.desired.sizing
        problem = sizing.conflict(variant, stored, target) if target.groups else None
        # A group without live pods may be of an earlier run, and then tells nothing.
        if problem and all(pod.finished for pod in self._store.pods_naming(target, *variant.desired.key)):
            return sizing.conflict(variant, None, target)
        return problem


def _new_suffix() -> str:
    return str(uuid.uuid4())


def _as_new(review: Review, shape: Shape) -> Json:
    """The pod in the request's namespace, and without a uid or a status, whatever the body says."""
    raw = review.pod(shape)
    raw["metadata"] |= {"namespace": review.namespace, "uid": ""}
    return raw | {"apiVersion": "v1", "kind": "Pod", "status": {}}


def _left_alone(decision: Decision, target: Target) -> _Joined:
    """The mark by which the admission policy tells a pod that was skipped from one that missed the webhook."""
    pod = decision.pod
    patch = target.without_group(decision) if isinstance(target, QuotaSystem) and decision.chain else PodPatch()
    names_group = pod.annotations.get(target.group_key) or pod.labels.get(target.group_key)
    passes = names_group or pod.text("spec.nodeName") or pod.annotations.get(keys.SKIP) == "true"
    if needs_policy(target) and not (passes or patch.labels):
        patch.annotations[marks.LEFT_ALONE] = "true"
    return _Joined(patch, False, [])


def _while_ungrouped(pod: Object, target: Target) -> _Joined:
    """What keeps a pod from starting alone until the reconciler has found its group."""
    needs_gate = target.gates_ungrouped_pods and not pod.text("spec.nodeName")
    patch = target.placeholder() if needs_gate and isinstance(target, HasPlaceholder) else PodPatch()
    return _Joined(patch, needs_gate, [])


def _patch(pod: Object, joined: _Joined) -> list[Json]:
    """The JSON patch for the reply."""
    metadata, spec = dict(pod.data["metadata"]), pod.data["spec"]
    for field, entries in joined.patch.metadata.items():
        if entries:
            metadata[field] = (metadata.get(field) or {}) | entries
    if joined.is_gated and not spec.get("nodeName") and not is_gated(pod):
        spec = spec | {"schedulingGates": [*(spec.get("schedulingGates") or ()), {"name": marks.GATE}]}
    changes = patch_between(pod.data, pod.data | {"metadata": metadata, "spec": spec})
    # `pod` holds only the fields that decisions read, so these cannot be compared with it. "add" also replaces.
    return [
        *changes,
        *({"op": "add", "path": f"/spec/{field}", "value": value} for field, value in joined.patch.spec.items()),
    ]
