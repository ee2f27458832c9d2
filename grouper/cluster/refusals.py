"""The groups that the cluster has lately refused to store, and when each is worth another try.

Without this, each new pod would send such a group again. There are two causes:

- It is too large. Only the cluster knows its limit, so nothing is refused beforehand.
- Its namespace lacks a grant of its queue. No watch tells of a grant, and a Deployment can have thousands of such
  groups. So one review asks for all the groups of a namespace and a queue, and they are tried again when it says yes.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from grouper.api import Gang, memoized
from grouper.model.decision import DesiredGroup
from grouper.model.problems import Problem, Reason
from grouper.model.target import Target
from grouper.queues import grants
from grouper.queues.checks import QueueUse
from grouper.queues.reviews import GrantReviews
from grouper.timings import GrouperTimings
from kubeio.errors import ApiError, TooLarge
from kubeio.resources import Key


class Write(NamedTuple):
    """A write of a group, as far as the cluster may refuse it."""

    target: Target
    desired: DesiredGroup
    new_queue: str | None
    """None if the group stays in its queue."""
    has_bound_pods: bool = False
    """The group is to be created for pods that already run."""

    @property
    def grant(self) -> QueueUse | None:
        """The grant that it needs."""
        return (
            None if self.new_queue is None else grants.grant_needed(self.target, self.desired.namespace, self.new_queue)
        )


class _Refusal(NamedTuple):
    problem: Problem
    cause: QueueUse | int
    """The grant that was lacking, or a hash of the subgroups that were too many. Any other is tried at once."""
    since: float


class Refusals:
    def __init__(self, reviews: GrantReviews, timings: GrouperTimings, retry: Callable[[Target, Key], None]) -> None:
        """`retry` is told of each group whose refusal has ended."""
        self._reviews = reviews
        self._timings = timings
        self._retry = retry
        self._refused: dict[tuple[Target, Key], _Refusal] = {}

    def add(self, write: Write, error: ApiError) -> Problem | None:
        """Take in a failed write. Returns the warning for its author, or None if it failed for another cause."""
        desired = write.desired
        cause: QueueUse | int
        if isinstance(error, TooLarge):
            message = (
                f"the PodGroup {desired.name} is too large to store, with {len(desired.gang.subgroups)} subgroups, so "
                "its pods wait. Use fewer replicas with more pods each, or split the workload. "
                f"The server said: {error}"
            )
            problem, cause = Problem(Reason.GROUP_TOO_LARGE, message), _shape(desired.gang)
        elif grants.is_policy_refusal(error) and (grant := write.grant):
            problem, cause = grants.forbidden(grant, is_enforced=True, has_bound_pods=write.has_bound_pods), grant
            self._reviews.note_refusal(grant)
        else:
            return None
        self._refused[write.target, desired.key] = _Refusal(problem, cause, time.monotonic())
        return problem

    def expected(self, write: Write) -> Problem | None:
        """Why the cluster would refuse this write again, if it would."""
        if (refusal := self._refused.get((write.target, write.desired.key))) is None:
            return None
        if isinstance(refusal.cause, int):
            return refusal.problem if refusal.cause == _shape(write.desired.gang) else None
        return refusal.problem if refusal.cause == write.grant and not self._reviews.said_yes(refusal.cause) else None

    def lacking_grant(self, target: Target, group: Key) -> Problem | None:
        """The warning, if the group was refused for its queue."""
        refusal = self._refused.get((target, group))
        return refusal.problem if refusal and isinstance(refusal.cause, QueueUse) else None

    async def run(self) -> None:
        """End each refusal whose grant has come, or that is old."""
        while True:
            await asyncio.sleep(self._timings.refusal_review)
            lacking = {each.cause for each in self._refused.values() if isinstance(each.cause, QueueUse)}
            granted = {use for use in lacking if await self._reviews.check(use, afresh=True) is None}
            overdue = time.monotonic() - self._timings.refusal_retry + self._timings.refusal_review
            for (target, group), refusal in list(self._refused.items()):
                if refusal.cause in granted or refusal.since <= overdue:
                    del self._refused[target, group]
                    self._retry(target, group)


@memoized
def _shape(gang: Gang) -> int:
    return hash(gang.subgroups)
