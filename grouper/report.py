"""Tells operators of decisions, and workloads' authors of what went wrong."""

from __future__ import annotations

from collections.abc import Iterable

import structlog

from grouper import metrics
from grouper.api import Object
from grouper.model.decision import Decision, Outcome, Problem
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.waiting import ABOUT_THE_GROUP, minimum_text
from kubeio.events import Recorder, Subject
from kubeio.metrics import series

COMPONENT = "pod-grouper"

log = structlog.get_logger()


def log_decision(decision: Decision, target: Target, stage: str, **fields: object) -> None:
    plugin = decision.match.plugin.name if decision.match else ""
    series(metrics.DECISIONS, stage, plugin, decision.outcome).inc()
    if any(problem.reason == "OwnerForbidden" for problem in decision.problems):
        metrics.WALKS_CUT_SHORT.inc()
    write = log.warning if decision.outcome is Outcome.INVALID or decision.problems else log.info
    write(f"pod.{decision.outcome}", stage=stage, target=target.name, **decision.log_fields(), **fields)


def log_progress(plan: GroupPlan, last_logged: object) -> object:
    """Say where a gang with stages or a lowered minimum stands, if that is news. Returns what to pass next time."""
    now, desired = plan.progress, plan.winner.desired
    if not (desired.gang.is_staged or now.limits or last_logged):
        return None
    waits = [wait for wait in plan.waiting if wait.reason not in ABOUT_THE_GROUP]  # it has just been written
    news = [stage.state for stage in now.stages], set(now.limits.values()), [wait.reason for wait in waits]
    if news != last_logged:
        log.info(
            "group.progressed",
            target=plan.target.name,
            namespace=desired.namespace,
            group=desired.name,
            stages=[
                f"{each.name}: {each.state}, needs {minimum_text(each.needs)}, {each.bound} bound"
                for each in now.stages
            ],
            lowered=sorted(set(now.limits.values())),
            waiting_reasons=[wait.reason for wait in waits],
            waiting_for=[wait.message for wait in waits],
        )
    return news


def warn(events: Recorder, about: Object, problems: Iterable[Problem]) -> None:
    """A pod under admission has no uid, and so gets no event."""
    for reason, message in problems if about.uid else ():
        subject = Subject(about.gvk.api_version, about.kind, about.namespace, about.name, about.uid)
        if events.warning(subject, reason, message):
            log.warning("workload.warned", namespace=about.namespace, object=str(about), reason=reason, message=message)
            if reason.startswith("Queue"):
                metrics.QUEUE_PROBLEMS.labels(reason).inc()
