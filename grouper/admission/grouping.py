"""The webhooks that put a new pod in its group. They never refuse or stall it, bar `--queue-check=deny`."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import Iterator
from functools import partial

import structlog

from grouper import marks, metrics, report
from grouper.admission.hooks import Handler, Hook, scheduled_by
from grouper.admission.review import Review, Verdict, patch_between
from grouper.api import POD, Object
from grouper.cluster.inquiry import Admission, Inquiry
from grouper.cluster.store import Store
from grouper.decision import queues
from grouper.decision.checks import queue_checks
from grouper.decision.decide import Decider
from grouper.decision.result import Blueprint, Decision, Outcome, Problem
from grouper.reconcile.merge import provisional
from grouper.targets.base import Marks, Target, Writer
from grouper.targets.kueue import Kueue, local_queue
from kubeio.client import Client
from kubeio.errors import AlreadyExists, ApiError
from kubeio.events import Recorder
from kubeio.resources import Json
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
        self._creations: SingleFlight[tuple[Writer, str, str], None] = SingleFlight()

    def handler(self, target: Target) -> Handler:
        if isinstance(target, Writer):
            return partial(self._admit, target)
        assert isinstance(target, Kueue)
        return partial(self._admit_to_kueue, target)

    async def _admit(self, writer: Writer, review: Review) -> Verdict:
        pod, inquiry, admission = self._open(review)
        if self._store.decider.writers.get(pod.text("spec.schedulerName")) is not writer:
            return Verdict()
        denying, decision, problems = self._settings.queue_check == "deny", None, []
        try:
            decision = await inquiry.decide(writer, coin=_coin)
            if denying and decision.blueprint:
                problems = await self._check_queues(inquiry, decision, writer, admission)
                if refusal := self._refusal(review, decision, problems):
                    return refusal
            if (blueprint := decision.blueprint) and self._must_create(review, decision, blueprint, writer):
                async with asyncio.timeout_at(admission.deadline):
                    key = writer, blueprint.namespace, blueprint.name
                    await self._creations.share(key, partial(self._create, writer, blueprint))
        except (TimeoutError, ApiError) as error:
            cause = _unfinished(pod, error)
            wanted = self._marks(decision, writer) if decision else None
            return Verdict(_patch(pod, wanted, gate=not writer.succeeds_kai), warnings=[cause], unfinished=True)
        _log(decision, writer, review)
        if decision.outcome is Outcome.SKIPPED:
            return Verdict()
        if decision.blueprint is None:
            warnings = [decision.reason] if decision.outcome is Outcome.INVALID else []
            return Verdict(_patch(pod, None, gate=not writer.succeeds_kai), warnings=warnings, unfinished=True)
        wanted = self._marks(decision, writer)
        if not denying:
            problems = await self._check_queues(inquiry, decision, writer, admission)
        problems = [*decision.problems, *problems, *writer.loss_problems(decision.blueprint)]
        return Verdict(_patch(pod, wanted), warnings=[problem.message for problem in problems])

    async def _admit_to_kueue(self, kueue: Kueue, review: Review) -> Verdict:
        pod, inquiry, admission = self._open(review)
        try:
            decision = await inquiry.decide(kueue, coin=_coin)
        except (TimeoutError, ApiError) as error:
            return Verdict(warnings=[_unfinished(pod, error, "so it is in no Kueue pod group")], unfinished=True)
        if decision.outcome is Outcome.SKIPPED or not local_queue(decision)[0]:
            return Verdict()
        problems = await self._check_queues(inquiry, decision, kueue, admission)
        if self._settings.queue_check == "deny" and (refusal := self._refusal(review, decision, problems)):
            return refusal
        wanted, more = kueue.place(decision)
        problems += more
        _log(decision, kueue, review)
        if not review.dry_run:  # no reconciler follows these pods, so their author hears from here
            report.warn(self._events, decision.workload, problems)
        return Verdict(_patch(pod, wanted), warnings=[problem.message for problem in problems])

    def _open(self, review: Review) -> tuple[Object, Inquiry, Admission]:
        pod = self._store.decider.hub.project(_as_new(review, self._pod_shape))
        admission = Admission(asyncio.get_running_loop().time() + DEADLINE_SECONDS, partial(_as_new, review, WHOLE))
        return pod, Inquiry(self._store, pod, admission), admission

    def _stored(self, writer: Writer, blueprint: Blueprint) -> Object | None:
        return self._store.groups(writer).get((blueprint.namespace, blueprint.name))

    def _must_create(self, review: Review, decision: Decision, blueprint: Blueprint, writer: Writer) -> bool:
        # A group that the pod itself will own is left to the reconciler, so a refused pod leaves nothing behind.
        is_possible = blueprint.owner.uid and not (review.dry_run or decision.ending or blueprint.owner.terminating)
        return bool(is_possible) and self._stored(writer, blueprint) is None

    async def _create(self, writer: Writer, blueprint: Blueprint) -> None:
        groups = self._store.groups(writer)
        with contextlib.suppress(AlreadyExists):
            groups.absorb(await self._client.create(groups.resource, provisional(writer.render(blueprint), writer)))
            metrics.GROUP_WRITES.labels(writer.name, "create").inc()
            return
        await groups.refresh((blueprint.namespace, blueprint.name), self._client)  # or every sibling would try

    def _marks(self, decision: Decision, writer: Writer) -> Marks | None:
        if (blueprint := decision.blueprint) is None:
            return None
        return writer.marks(blueprint, decision.pod, writer.valid_leaf(decision.leaf, self._stored(writer, blueprint)))

    async def _check_queues(
        self, inquiry: Inquiry, decision: Decision, target: Target, admission: Admission
    ) -> list[Problem]:
        stored = self._stored(target, decision.blueprint) if isinstance(target, Writer) and decision.blueprint else None
        fixed = stored.text("spec.queue") if stored and marks.PROVISIONAL not in stored.annotations else None
        problems, uses = queue_checks(decision, target, fixed)
        if self._settings.queue_check != "deny":
            admission.deadline = min(admission.deadline, asyncio.get_running_loop().time() + QUEUE_WARNING_SECONDS)
        for use in uses:
            try:
                problem = await inquiry.check_queue(use)
                if problem and problem.reason in queues.GROUNDS_FOR_DENIAL and self._settings.queue_check == "deny":
                    live = Inquiry(self._store, decision.pod, admission, live=True)  # no cache's word refuses a pod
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


def _log(decision: Decision, target: Target, review: Review) -> None:
    report.log_decision(decision, target, "admission", **({"dry_run": True} if review.dry_run else {}))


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


def _patch(pod: Object, wanted: Marks | None, *, gate: bool = False) -> list[Json]:
    metadata, spec = dict(pod.data["metadata"]), pod.data["spec"]
    for field, entries in wanted._asdict().items() if wanted else ():
        if entries:
            metadata[field] = (metadata.get(field) or {}) | entries
    gates = spec.get("schedulingGates") or []
    if gate and not spec.get("nodeName") and {"name": marks.GATE} not in gates:
        spec = spec | {"schedulingGates": [*gates, {"name": marks.GATE}]}
    return patch_between(pod.data, pod.data | {"metadata": metadata, "spec": spec})
