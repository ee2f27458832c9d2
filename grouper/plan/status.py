"""Where a gang stands, from its stored group and its pods alone, so that it holds whoever made the group.

`podmuster gangs`, the metrics and `explain` all report from this.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grouper import marks
from grouper.api import Gang, InvalidWorkload, Object
from grouper.decision.validity import faults
from grouper.model.decision import Problem
from grouper.model.flat import flatten
from grouper.model.requests import ALL
from grouper.model.target import Target
from grouper.plan.waiting import Wait, WaitReason, has_quorum, pods_text, shortfall


@dataclass(slots=True)
class GangStatus:
    gang: Gang | None
    """What the group asks for. None if the group is missing or cannot be read."""
    live: Counter[str | None] = field(default_factory=Counter)
    """By the leaf that each pod names."""
    bound: Counter[str | None] = field(default_factory=Counter)
    succeeded: Counter[str | None] = field(default_factory=Counter)
    """Only those that make up for a member."""
    pending: list[Object] = field(default_factory=list)
    waiting_since: str = ""
    """When its oldest pod without a node was created. Empty if all have one."""
    ended: int = 0

    @property
    def needs(self) -> int | None:
        if self.gang is None:
            return None
        return flatten(self.gang).minimum if self.gang.subgroups else self.gang.min_member

    @property
    def awaits_its_size(self) -> bool:
        """Whether it was last written while its workload wanted no pods, so that its minimum counts nothing."""
        return self.gang is not None and self.gang.min_member == ALL

    @property
    def is_running(self) -> bool:
        """Whether enough of its pods have a node."""
        if self.gang is None or self.awaits_its_size:
            return bool(self.bound)
        return bool(self.bound) and has_quorum(self.gang, self.bound + self.succeeded)

    @property
    def is_short(self) -> bool:
        """Whether it holds nodes with too few pods to do its work."""
        return bool(self.bound) and not self.is_running

    def wait(self, queue_problem: Problem | None = None) -> Wait | None:
        """The first thing that stands in its way."""
        gang, present = self.gang, (self.live + self.succeeded) if self.succeeded else self.live
        if not self.pending:
            if gang and self.is_short:
                return Wait(WaitReason.BELOW_MINIMUM, f"the pods that it has lost: {shortfall(gang, present)}")
            return None
        if queue_problem:
            return Wait(WaitReason.QUEUE, f"its queue: {queue_problem.message}")
        if self.awaits_its_size:
            until = "until the grouper sees that its workload wants some"
            return Wait(WaitReason.GROUP_OUT_OF_DATE, f"its PodGroup, which lets no pod start {until}")
        if gang and not has_quorum(gang, present):
            return Wait(WaitReason.MEMBERS, f"more members: {shortfall(gang, present)}")
        if gates := [gate["name"] for pod in self.pending for gate in pod.data["spec"].get("schedulingGates") or ()]:
            name, count = Counter(gates).most_common(1)[0]
            hint = "; see the workload's events" if name == marks.GATE else ""
            return Wait(WaitReason.GATED, f"the scheduling gate {name}, on {pods_text(count)}{hint}")
        if gang is None:
            return Wait(WaitReason.NO_GROUP, "its PodGroup, which does not exist")
        if self.is_running:
            return Wait(WaitReason.SURPLUS, f"room for {pods_text(len(self.pending))} beyond its minimum")
        return Wait(WaitReason.PLACEMENT, f"the scheduler, to place {pods_text(len(self.pending))}")


def status_of(target: Target, stored: Object | None, pods: Sequence[Object]) -> GangStatus:
    resource = target.groups
    status = GangStatus(_stored_gang(target, stored, pods))
    # Our own minimums fall as pods succeed. Anybody else's stay as they are, and such a gang has lost nothing.
    is_ours = stored is not None and marks.MANAGED in stored.labels
    counts_succeeded = not is_ours or (resource is not None and resource.counts_succeeded)
    for pod in pods:
        leaf = resource.named_leaf(pod) if resource else None
        if pod.finished or pod.terminating:
            status.ended += 1
            if pod.succeeded and counts_succeeded:
                status.succeeded[leaf] += 1
            continue
        status.live[leaf] += 1
        if pod.data["spec"].get("nodeName"):
            status.bound[leaf] += 1
        else:
            status.pending.append(pod)
            created = pod.data["metadata"].get("creationTimestamp") or ""
            status.waiting_since = min(status.waiting_since or created, created)
    return status


def _stored_gang(target: Target, stored: Object | None, pods: Sequence[Object]) -> Gang | None:
    if target.groups is None:
        return Gang(max((target.stated_size(pod) or 1 for pod in pods), default=1))
    try:
        gang = target.groups.stored_gang(stored) if stored else None
    except InvalidWorkload:
        return None
    return Gang(gang.min_member) if gang and gang.subgroups and next(faults(gang), None) else gang
