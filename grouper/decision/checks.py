"""All the queue checks that apply to a decision."""

from __future__ import annotations

from typing import NamedTuple

from grouper.decision.queues import QueueRules, conflict
from grouper.decision.result import Decision, Problem
from grouper.targets import kueue
from grouper.targets.base import Target, Writer


class QueueUse(NamedTuple):
    rules: QueueRules
    namespace: str
    name: str


class QueueChecks(NamedTuple):
    conflicts: list[Problem]
    """Between the labels along the chain."""
    uses: list[QueueUse]
    """The queues to look up."""


def queue_checks(decision: Decision, target: Target, fixed: str | None = None) -> QueueChecks:
    """`fixed` is the queue that the stored group has, which no label changes any more."""
    checks, settings = QueueChecks([], []), target.settings
    if settings.queue_check == "off":
        return checks
    named = [(kueue.LOCAL_QUEUES, kueue.QUEUE_LABEL, kueue.local_queue(decision)[0])]
    if isinstance(target, Writer) and target.queues and decision.blueprint:
        named.append((target.queues, settings.queue_label, decision.blueprint.terms.queue if fixed is None else fixed))
    for rules, label, name in named:
        if problem := conflict(decision, label, name):
            checks.conflicts.append(problem)
        if name:
            checks.uses.append(QueueUse(rules, decision.pod.namespace, name))
    return checks
