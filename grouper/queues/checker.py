"""All that can be wrong with the queues of one pod."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from grouper.api import Gang
from grouper.model.decision import Decision
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from grouper.model.target import Target
from grouper.model.traits import HasQueues, QuotaSystem
from grouper.queues.checks import QueueChoice, QueueUse, check_failed, check_queue, queue_use
from grouper.queues.choice import label_conflict

T = TypeVar("T")

GROUNDS_FOR_DENIAL = (Reason.QUEUE_MISSING, Reason.QUEUE_NOT_LEAF, Reason.QUEUE_CONFLICT)
"""The reasons for which `--queue-check=deny` refuses a pod, besides a grant that the policy enforces."""

_ANY_GANG = Gang()


class LiveReader(Reader, Protocol):
    async def check(self, key: Hashable, about: Get, question: Callable[[], T | None]) -> T | None:
        """Run a check that reads from this Reader, and fetch whatever it lacks. A pass is remembered under `key`."""


class _Named(NamedTuple):
    """A queue that a pod is charged to."""

    target: HasQueues
    queue: QueueChoice


class QueueChecker:
    """A pod has its group's queue, and one in each quota system that it names a queue for."""

    def __init__(self, targets: Sequence[Target]) -> None:
        """`targets` are all that exist, as a quota system applies even while podmuster makes no groups for it."""
        self._is_on = targets[0].settings.queue_check != "off"
        self._quota_systems = [each for each in targets if isinstance(each, QuotaSystem)]

    def conflicts(self, decision: Decision, target: Target, queue: QueueChoice | None) -> list[Problem]:
        """The problems that need no lookup. `queue` is the group's, or None if the pod has no group."""
        return _conflicts(decision, list(self._named(decision, target, queue)))

    async def problems(
        self,
        decision: Decision,
        target: Target,
        queue: QueueChoice | None,
        reader: LiveReader,
        confirmer: LiveReader | None = None,
    ) -> list[Problem]:
        """The conflicts, and what is wrong with each queue.

        confirmer: reads from the API server, to check again what would refuse the pod, as a cache may be stale.
        """
        named = list(self._named(decision, target, queue))
        found = _conflicts(decision, named)
        for use in filter(None, (queue_use(each.target, decision.pod.namespace, each.queue) for each in named)):
            problem = await problem_of(use, reader)
            if confirmer and problem and problem.reason in GROUNDS_FOR_DENIAL:
                problem = await problem_of(use, confirmer)
            found += [problem] if problem else []
        return found

    def _named(self, decision: Decision, target: Target, queue: QueueChoice | None) -> Iterator[_Named]:
        if not self._is_on or not decision.has_all_owners:
            return
        for system in self._quota_systems:
            if found := system.queue(decision, decision.workload, _ANY_GANG):
                yield _Named(system, QueueChoice(found[0]))
        if queue and isinstance(target, HasQueues) and not isinstance(target, QuotaSystem):
            yield _Named(target, queue)


async def problem_of(use: QueueUse, reader: LiveReader) -> Problem | None:
    """What is wrong with one queue. A lookup that runs out of time is reported as that."""
    try:
        return await reader.check(use, use.read, partial(check_queue, use, reader))
    except TimeoutError:
        return check_failed(use, str(use), "no answer in time")


def _conflicts(decision: Decision, named: Sequence[_Named]) -> list[Problem]:
    return [
        problem for each in named if (problem := label_conflict(decision, each.target.queue_label, each.queue.name))
    ]
