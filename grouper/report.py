"""Tells operators of decisions, and workloads' authors of what went wrong."""

from __future__ import annotations

from collections.abc import Iterable

import structlog

from grouper import metrics
from grouper.api import Object
from grouper.decision.result import Decision, Outcome, Problem
from grouper.targets.base import Target
from kubeio.events import Recorder, Subject

COMPONENT = "pod-grouper"
CANNOT_GROUP = "PodGrouperWarning"

log = structlog.get_logger()


def log_decision(decision: Decision, target: Target, stage: str, **fields: object) -> None:
    plugin = decision.match.plugin.name if decision.match else ""
    metrics.DECISIONS.labels(stage, plugin, decision.outcome).inc()
    if any(problem.reason == "OwnerForbidden" for problem in decision.problems):
        metrics.WALKS_CUT_SHORT.inc()
    write = log.warning if decision.outcome is Outcome.INVALID or decision.problems else log.info
    write(f"pod.{decision.outcome}", stage=stage, target=target.name, **decision.log_fields(), **fields)


def warn(events: Recorder, about: Object, problems: Iterable[Problem]) -> None:
    """A pod under admission has no uid, and so gets no event."""
    for reason, message in problems if about.uid else ():
        subject = Subject(about.gvk.api_version, about.kind, about.namespace, about.name, about.uid)
        if events.warning(subject, reason, message):
            log.warning("workload.warned", namespace=about.namespace, object=str(about), reason=reason, message=message)
            if reason.startswith("Queue"):
                metrics.QUEUE_PROBLEMS.labels(reason).inc()
