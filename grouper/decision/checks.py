"""All the queue checks that apply to a decision."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from grouper.decision.queues import QueueRules, conflicts
from grouper.decision.result import Decision, Problem
from grouper.settings import Settings
from grouper.targets import kueue
from grouper.targets.base import Target, Writer


class QueueUse(NamedTuple):
    rules: QueueRules
    namespace: str
    name: str


def queues_used(decision: Decision, target: Target, settings: Settings, fixed: str | None = None) -> list[QueueUse]:
    """`fixed` is the queue that the stored group has, which no label changes any more."""
    if settings.queue_check == "off":
        return []
    uses = [QueueUse(kueue.LOCAL_QUEUES, decision.pod.namespace, kueue.local_queue(decision)[0])]
    if isinstance(target, Writer) and target.queues and decision.blueprint:
        name = decision.blueprint.terms.queue if fixed is None else fixed
        uses.append(QueueUse(target.queues, decision.pod.namespace, name))
    return [use for use in uses if use.name]


def label_conflicts(
    decision: Decision, target: Target, settings: Settings, fixed: str | None = None
) -> Iterator[Problem]:
    if settings.queue_check != "off":
        yield from conflicts(decision, kueue.QUEUE_LABEL, kueue.local_queue(decision)[0])
        if isinstance(target, Writer) and target.queues and decision.blueprint:
            yield from conflicts(
                decision, settings.queue_label, decision.blueprint.terms.queue if fixed is None else fixed
            )
