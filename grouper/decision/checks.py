"""All the queue checks that apply to a decision."""

from __future__ import annotations

from typing import NamedTuple

from grouper.decision.queues import conflict
from grouper.model.decision import Decision, Problem
from grouper.model.queues import QueueChoice, QueueUse
from grouper.model.target import Target


class QueueChecks(NamedTuple):
    conflicts: list[Problem]
    """Between the labels along the chain."""
    uses: list[QueueUse]
    """The queues to look up."""


def queue_use(target: Target, namespace: str, queue: QueueChoice) -> QueueUse | None:
    """None if there is nothing to look up."""
    if not (target.queues and queue.name) or target.settings.queue_check == "off":
        return None
    node_pool = (target.settings.node_pool_label, queue.node_pool) if target.queues.has_node_pools else None
    return QueueUse(target.queues, namespace, queue.name, node_pool)


def queue_checks(decision: Decision, target: Target, planned: QueueChoice | None = None) -> QueueChecks:
    """`planned` is the queue that the group has, which may not be the one that this pod asks for."""
    checks = QueueChecks([], [])
    if target.settings.queue_check == "off":
        return checks
    named: list[tuple[str, str, QueueUse | None]] = [(label, use.name, use) for label, use in decision.quota_queues]
    if target.queues and decision.desired and not target.rations_all_pods:
        queue = planned or target.queue_choice(decision.desired)
        named.append((target.queue_label, queue.name, queue_use(target, decision.pod.namespace, queue)))
    for label, name, use in named:
        if problem := conflict(decision, label, name):
            checks.conflicts.append(problem)
        if use:
            checks.uses.append(use)
    return checks
