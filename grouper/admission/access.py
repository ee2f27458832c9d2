"""Whether a new pod's namespace may use its queue, so that the pod's creator hears of it at once."""

from __future__ import annotations

import asyncio

from grouper.cluster.grants import unanswered
from grouper.cluster.store import Store
from grouper.decision.access import FORBIDDEN, grant_needed
from grouper.model.decision import Problem
from grouper.plan.group_plan import GroupPlan
from kubeio.client import Client
from kubeio.errors import ApiError


async def check_access(client: Client, store: Store, plan: GroupPlan, deadline: float) -> Problem | None:
    """It may find the plan's group, and put that in the cache."""
    settings, desired = plan.target.settings, plan.winner.desired
    use = grant_needed(plan.target, desired.namespace, plan.queue.name)
    is_enforced = settings.queue_access == "enforce"
    if use is None or (is_enforced and plan.stored):  # the policy checks a group, and not the pods that join it
        return None
    try:
        async with asyncio.timeout_at(deadline):
            problem = await store.grants.check(use)
            if is_enforced and _is_no(problem) and settings.queue_check == "deny":
                problem = await store.grants.check(use, afresh=True)
            # The cache may lack a group from before a revocation. One that the pod itself will own cannot exist yet.
            may_exist = is_enforced and _is_no(problem) and desired.owner.uid
            if may_exist and await store.groups(plan.target).refresh((desired.namespace, desired.name), client):
                return None
    except (TimeoutError, ApiError) as error:
        return unanswered(use, str(error) or "no answer in time")
    return problem


def _is_no(problem: Problem | None) -> bool:
    return problem is not None and problem.reason == FORBIDDEN
