"""All the queue checks that apply to a decision."""

from __future__ import annotations

from typing import NamedTuple

from grouper.decision.queues import QueueUse, conflict
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.targets import kueue
from grouper.targets.base import Target, Writer


class QueueChoice(NamedTuple):
    """The queue that a group is charged to. Its node pool says which scheduler looks for that queue."""

    name: str
    node_pool: str | None

    @classmethod
    def of(cls, desired: DesiredGroup, writer: Writer) -> QueueChoice:
        name = desired.policy.queue if writer.queues else ""
        return cls(name, desired.labels.get(writer.settings.node_pool_label))


class QueueChecks(NamedTuple):
    conflicts: list[Problem]
    """Between the labels along the chain."""
    uses: list[QueueUse]
    """The queues to look up."""


def queue_use(writer: Writer, namespace: str, queue: QueueChoice) -> QueueUse | None:
    """None if there is nothing to look up."""
    if not (writer.queues and queue.name) or writer.settings.queue_check == "off":
        return None
    node_pool = (writer.settings.node_pool_label, queue.node_pool) if writer.queues.has_node_pools else None
    return QueueUse(writer.queues, namespace, queue.name, node_pool)


def queue_checks(decision: Decision, target: Target, planned: QueueChoice | None = None) -> QueueChecks:
    """`planned` is the queue that the group has, which may not be the one that this pod asks for."""
    checks, settings, namespace = QueueChecks([], []), target.settings, decision.pod.namespace
    if settings.queue_check == "off":
        return checks
    local = kueue.local_queue(decision)[0]
    named = [(kueue.QUEUE_LABEL, local, QueueUse(kueue.LOCAL_QUEUES, namespace, local) if local else None)]
    if isinstance(target, Writer) and target.queues and decision.desired:
        queue = planned or QueueChoice.of(decision.desired, target)
        named.append((settings.queue_label, queue.name, queue_use(target, namespace, queue)))
    for label, name, use in named:
        if problem := conflict(decision, label, name):
            checks.conflicts.append(problem)
        if use:
            checks.uses.append(use)
    return checks
