"""Tells operators of decisions, and workloads' authors of what went wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import structlog

from grouper import marks, metrics
from grouper.api import Object
from grouper.model.decision import Decision, Outcome
from grouper.model.problems import Problem, Reason
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.status import planned_status, waits
from grouper.sizing import minimum_text
from kubeio.events import Recorder, Subject
from kubeio.metrics import series

COMPONENT = "pod-grouper"

log = structlog.get_logger()


def log_decision(decision: Decision, target: Target, stage: str, **fields: object) -> None:
    """Write the one line that says where a pod goes and why, and count it."""
    plugin = decision.match.plugin.name if decision.match else ""
    series(metrics.DECISIONS, stage, plugin, decision.outcome).inc()
    if any(problem.reason is Reason.OWNER_FORBIDDEN for problem in decision.problems):
        metrics.WALKS_CUT_SHORT.inc()
    write = log.warning if decision.outcome is Outcome.INVALID or decision.problems else log.info
    write(f"pod.{decision.outcome}", stage=stage, target=target.name, **decision.log_fields(), **fields)


def log_progress(
    plan: GroupPlan, last_logged: object, queue_problems: Callable[[], Iterable[Problem]] = tuple
) -> object:
    """Say where a gang with stages or a lowered minimum stands, if that is news. Returns what to pass next time."""
    now, desired = plan.progress, plan.winner.desired
    if not (desired.gang.is_staged or now.limits or last_logged):
        return None
    found = waits(planned_status(plan), queue_problems=queue_problems(), plan=plan)
    news = [stage.state for stage in now.stages], set(now.limits.values()), [wait.reason for wait in found]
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
            waiting_reasons=[wait.reason for wait in found],
            waiting_for=[wait.message for wait in found],
        )
    return news


def subject_of(about: Object) -> Subject:
    return Subject(about.gvk.api_version, about.kind, about.namespace, about.name, about.uid)


def warn(events: Recorder, about: Object, problems: Iterable[Problem]) -> None:
    """Send a Warning event for each problem that is news. A pod under admission has no uid, and so gets none."""
    for reason, message, queue, _ in problems if about.uid else ():
        if events.warning(subject_of(about), reason, message, {marks.QUEUE: queue} if queue else None):
            log.warning("workload.warned", namespace=about.namespace, object=str(about), reason=reason, message=message)
            if queue is not None:
                metrics.QUEUE_PROBLEMS.labels(reason).inc()
