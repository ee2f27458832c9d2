"""The groups that the cluster has lately refused for their size. Without this, each new pod would send one again."""

from __future__ import annotations

from cachetools import TTLCache

from grouper.api import Gang, memoized
from grouper.model.decision import Problem
from grouper.plan.group_plan import GroupPlan
from kubeio.errors import TooLarge

RETRY_SECONDS = 60.0


class OversizedGroups:
    """Only the cluster knows its limit, so nothing is refused beforehand."""

    def __init__(self) -> None:
        self._refused: TTLCache[int, Problem] = TTLCache(1024, RETRY_SECONDS)

    def add(self, plan: GroupPlan, error: TooLarge) -> Problem:
        desired = plan.winner.desired
        message = (
            f"the PodGroup {desired.name} is too large to store, with {len(desired.gang.subgroups)} subgroups, so its "
            f"pods wait. Use fewer replicas with more pods each, or split the workload. The server said: {error}"
        )
        problem = self._refused[_key(plan)] = Problem("GroupTooLarge", message)
        return problem

    def problem_of(self, plan: GroupPlan) -> Problem | None:
        return self._refused.get(_key(plan)) if self._refused else None


def _key(plan: GroupPlan) -> int:
    """A workload that is changed gets a new try at once."""
    desired = plan.variants[0].desired
    return hash((plan.target, desired.namespace, desired.name, _shape(desired.gang)))


@memoized
def _shape(gang: Gang) -> int:
    return hash(gang.subgroups)
