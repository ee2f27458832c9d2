"""Whether a group is missing because its namespace may not use its queue."""

from __future__ import annotations

from grouper.cluster.grants import is_granted
from grouper.decision.access import forbidden, grant_needed
from grouper.model.decision import Problem
from grouper.plan.waiting import Wait, WaitReason
from kubeio.client import Client
from kubeio.errors import ApiError
from podmuster.inspect.explain.explanation import GroupExplanation
from podmuster.inspect.refusals import Refusals


async def add_queue_access(client: Client, group: GroupExplanation) -> None:
    """A missing grant takes the place of the missing group among the waits. If nothing waits for it, it is a note."""
    mode = group.target.settings.queue_access
    is_refused = mode == "enforce" and group.stored is None
    if not (is_refused or mode == "warn") or (problem := await _missing_grant(client, group)) is None:
        return
    if is_refused and any(wait.reason is WaitReason.NO_GROUP for wait in group.waits):
        others = (wait for wait in group.waits if wait.reason not in (WaitReason.NO_GROUP, WaitReason.PLACEMENT))
        group.waits = [Wait(WaitReason.QUEUE, f"its queue: {problem.message}"), *others]
    else:
        group.note(problem.message)


async def _missing_grant(client: Client, group: GroupExplanation) -> Problem | None:
    plan, namespace = group.plan, group.desired.namespace
    if not (plan and (use := grant_needed(group.target, namespace, plan.queue.name))):
        return None
    try:
        if await is_granted(client, use):
            return None
    except ApiError:
        refusals = Refusals(client, namespace)
        await refusals.events.fill()
        return refusals.of(each.pod for each in group.live)
    is_enforced = group.target.settings.queue_access == "enforce"
    return forbidden(use, is_enforced=is_enforced, has_bound_pods=bool(plan.counts.bound))
