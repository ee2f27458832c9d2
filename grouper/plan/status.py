"""Where a gang stands, and what it waits for. `gangs`, `explain`, the metrics and the log all report from this.

A status needs only the stored group and its pods, so it holds whoever made the group. A plan can add reasons, and never
takes one away. So the first reason is the same in every report.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from grouper import marks, sizing
from grouper.api import Gang, InvalidWorkload, Object
from grouper.decision.validity import faults
from grouper.model.flat import flatten, has_quorum, shortfall
from grouper.model.groups import SHAPE, CountsSucceededPods
from grouper.model.problems import Problem, Reason
from grouper.model.sizing import Limit, StageState
from grouper.model.standing import UNREMARKABLE, Standing, standing_of
from grouper.model.target import Target, gates_of, is_live
from grouper.model.traits import QuotaSystem
from grouper.plan.group_plan import GroupPlan
from grouper.queues.checks import NOT_CHECKED
from kubeio.clock import timestamp
from kubeio.resources import Key

MAX_GATES_NAMED = 3


class WaitReason(StrEnum):
    """The code of a `Wait`. docs/troubleshooting.md explains each."""

    QUEUE = "Queue"
    GROUP_OUT_OF_DATE = "GroupOutOfDate"
    MEMBERS = "Members"
    GATED = "Gated"
    NO_GROUP = "NoGroup"
    PLACEMENT = "Placement"
    SURPLUS = "Surplus"
    BELOW_MINIMUM = "BelowMinimum"
    STALLED = "Stalled"
    HELD = "Held"
    # Only a plan can tell these:
    CONFLICT = "Conflict"
    EARLIER_ATTEMPT = "EarlierAttempt"
    NEXT_STAGE = "NextStage"


FOR_THE_SCHEDULER = WaitReason.PLACEMENT, WaitReason.SURPLUS, WaitReason.STALLED
"""The reasons under which the scheduler has been asked, and may have said why it places no pod."""


class Wait(NamedTuple):
    """One thing that a gang waits for."""

    reason: WaitReason
    message: str
    """It continues "waiting for"."""


class Basis(Enum):
    """What a status knows of the group."""

    STORED = auto()
    MISSING = auto()
    UNREADABLE = auto()
    """Groups may not be listed, so it is not known whether this one exists."""
    UNNAMED = auto()
    """The pods name no group yet."""
    PLANNED = auto()
    """A plan, which has just been written."""
    PREVIEW = auto()
    """A plan for manifests, whose pods do not exist."""


@dataclass(slots=True)
class GangStatus:
    gang: Gang | None
    """What the group asks for. None if it is missing or cannot be read."""
    basis: Basis
    live: Counter[str | None] = field(default_factory=Counter)
    """By the leaf that each pod names."""
    bound: Counter[str | None] = field(default_factory=Counter)
    succeeded: Counter[str | None] = field(default_factory=Counter)
    """Only those that make up for a member."""
    gates: Counter[str] = field(default_factory=Counter)
    """How many pods have each scheduling gate."""
    gated: Counter[str | None] = field(default_factory=Counter)
    """How many pods of each leaf have any."""
    pending: list[Object] = field(default_factory=list)
    """The live pods that have no node. A status from a plan only counts them."""
    waiting_since: str = ""
    """When the oldest of those was created."""
    ended: int = 0
    standing: Standing = UNREMARKABLE

    @property
    def needs(self) -> int | None:
        """The fewest pods that can start."""
        if self.gang is None:
            return None
        return flatten(self.gang).minimum if self.gang.subgroups else self.gang.min_member

    @property
    def unbound(self) -> int:
        return self.live.total() - self.bound.total()

    @property
    def present(self) -> Counter[str | None]:
        """The pods that count toward the minimums, once they have a node."""
        return self.live + self.succeeded if self.succeeded else self.live

    @property
    def is_running(self) -> bool:
        """Whether enough of its pods have a node."""
        if self.gang is None or sizing.awaits_its_size(self.gang.min_member):
            return bool(self.bound)
        return bool(self.bound) and has_quorum(self.gang, self.bound + self.succeeded if self.succeeded else self.bound)

    @property
    def is_short(self) -> bool:
        """Whether it holds nodes with too few pods to do its work."""
        return bool(self.bound) and not self.is_running


@dataclass
class Waiting:
    """The gangs of one target that wait for nothing but the scheduler. The leader's monitor keeps it up to date."""

    since: dict[Key, float] = field(default_factory=dict)
    """The Unix time from which the pods that each lacks have existed, ungated."""
    short: set[Key] = field(default_factory=set)
    """Those of them that have bound pods."""
    is_known: bool = False
    """Every gang has been looked at once."""


def status_of(target: Target, stored: Object | None, pods: Sequence[Object], basis: Basis | None = None) -> GangStatus:
    """The status of a stored group and the pods that name it. Give `basis` if it is neither stored nor missing."""
    resource, gang = target.groups, _stored_gang(target, stored, pods)
    status = GangStatus(gang, basis or (Basis.MISSING if gang is None else Basis.STORED), standing=standing_of(stored))
    # Our own minimums fall as pods succeed. Anybody else's stay as they are, and such a gang has lost nothing.
    is_ours = stored is not None and marks.MANAGED in stored.labels
    counts_succeeded = not is_ours or isinstance(resource, CountsSucceededPods)
    for pod in pods:
        leaf = resource.named_leaf(pod) if resource else None
        if not is_live(pod):
            status.ended += 1
            if pod.succeeded and counts_succeeded:
                status.succeeded[leaf] += 1
            continue
        status.live[leaf] += 1
        if pod.data["spec"].get("nodeName"):
            status.bound[leaf] += 1
        else:
            status.pending.append(pod)
            if gates := gates_of(pod):
                status.gates.update(gates)
                status.gated[leaf] += 1
            created = pod.data["metadata"].get("creationTimestamp") or ""
            status.waiting_since = min(status.waiting_since or created, created)
    return status


def planned_status(plan: GroupPlan) -> GangStatus:
    """The status once a plan is written and podmuster's gates are lifted. It does not look at each pod."""
    counts = plan.counts
    succeeded = +Counter[str | None]({None: counts.succeeded})
    status = GangStatus(plan.progress.gang, Basis.PLANNED, counts.live, counts.bound, succeeded, counts.foreign_gates)
    status.standing = standing_of(plan.stored)
    return status


def waits(status: GangStatus, *, queue_problems: Iterable[Problem] = (), plan: GroupPlan | None = None) -> list[Wait]:
    """All that the gang waits for. The first is what stands in its way most."""
    found = list(_from_status(status, queue_problems, plan))
    if plan:
        found += (each for each in _from_plan(status, plan) if each not in found)
    return found


def waits_only_for_room(status: GangStatus, queue_problems: Iterable[Problem]) -> bool:
    """Whether the gang is below its minimum, and the scheduler could place the rest but for room, or a hold."""
    if status.is_running or any(each.reason is not WaitReason.GATED for each in _obstacles(status, queue_problems)):
        return False
    # Gated pods that it can do without, such as those of a part in conflict, must not hide it from the referee.
    return not status.gated or (status.gang is not None and has_quorum(status.gang, status.present - status.gated))


def _from_status(status: GangStatus, queue_problems: Iterable[Problem], plan: GroupPlan | None) -> Iterator[Wait]:
    """The plan only makes a message more exact."""
    if hold := status.standing.hold:
        since = f"it has been held since {timestamp(hold.since)}"
        yield Wait(WaitReason.HELD, f"its turn: {since}, to make room for {hold.purpose}")
    elif not status.unbound:
        if status.gang and status.is_short:
            yield Wait(WaitReason.BELOW_MINIMUM, f"the pods that it has lost: {shortfall(status.gang, status.present)}")
    elif obstacles := list(_obstacles(status, queue_problems)):
        yield from obstacles
    elif status.gang and status.is_running:
        yield Wait(WaitReason.SURPLUS, f"room for {pods_text(status.unbound)} beyond its minimum")
    elif status.bound and (stall := status.standing.stall):
        since = f"it has been stalled since {timestamp(stall.since)}"
        yield Wait(WaitReason.STALLED, f"room for {pods_text(status.unbound)}: {since}, and {stall.why}")
    else:
        stages = plan.progress.stages if plan and len(plan.progress.stages) > 1 else ()
        waiting = ", and ".join(stage.name for stage in stages if stage.state is StageState.WAITING)
        which = f" that come {waiting}" if waiting else ""
        yield Wait(WaitReason.PLACEMENT, f"the scheduler, to place {pods_text(status.unbound)}{which}")


def _obstacles(status: GangStatus, queue_problems: Iterable[Problem]) -> Iterator[Wait]:
    """What keeps the scheduler from even trying to place the pods."""
    queue_problems = [each for each in queue_problems if each.reason not in NOT_CHECKED]
    yield from (Wait(WaitReason.QUEUE, f"its queue: {problem.message}") for problem in queue_problems)
    if status.basis is Basis.UNNAMED:
        yield Wait(WaitReason.NO_GROUP, f"a group; see `podmuster explain pod/{status.pending[0].name}`")
        return
    if status.gang and sizing.awaits_its_size(status.gang.min_member):
        until = "until the grouper sees that its workload wants them, or they are replaced by a newer revision"
        yield Wait(WaitReason.GROUP_OUT_OF_DATE, f"its PodGroup, which lets no pod start {until}")
    elif status.gang:
        yield from _missing_members(status.gang, status.present)
    for name, count in status.gates.most_common(MAX_GATES_NAMED):
        ours = "the grouper lifts once the group asks for them; see the workload's events"
        who = ours if name == marks.GATE else "its owner must lift"
        yield Wait(WaitReason.GATED, f"the scheduling gate {name}, on {pods_text(count)}, which {who}")
    lacks_grant = any(problem.reason is Reason.QUEUE_FORBIDDEN for problem in queue_problems)
    if status.basis is Basis.MISSING and not lacks_grant:
        yield _NO_GROUP


_ASK_THE_GROUPER = "see the grouper's warnings, or try `podmuster doctor`"
_NO_GROUP = Wait(WaitReason.NO_GROUP, f"its PodGroup, which does not exist; {_ASK_THE_GROUPER}")


def _from_plan(status: GangStatus, plan: GroupPlan) -> Iterator[Wait]:
    now, counts = plan.progress, plan.counts
    for problem in filter(None, plan.survey.refused.values()):
        yield Wait(WaitReason.CONFLICT, f"a correction: {problem.message}")
    if status.basis is Basis.PREVIEW:
        yield from (
            Wait(WaitReason.MEMBERS, f"a part that is not in the input: {each}") for each in plan.survey.missing
        )
    elif counts.live.total() > counts.bound.total():
        yield from _behind_the_plan(status, plan)
        if plan.waits_for_earlier_attempt:
            yield Wait(WaitReason.EARLIER_ATTEMPT, "the pods of the attempt before, to be deleted")
        if sizing.awaits_its_size(now.gang.min_member):
            yield Wait(
                WaitReason.MEMBERS, "its workload, to want these pods: it is suspended, scaled to 0, or replacing them"
            )
        elif not status.unbound or status.gang is None or has_quorum(status.gang, status.present):
            yield from _missing_members(now.gang, planned_status(plan).present)
    elif Limit.UPFRONT in now.limits.values():
        yield Wait(WaitReason.NEXT_STAGE, "the operator, to create the pods that follow the first ones")
    elif counts.live and (later := [stage for stage in now.stages if stage.state is StageState.LATER]):
        yield Wait(WaitReason.NEXT_STAGE, f"the operator, to create the pods that come {later[0].name}")


def _behind_the_plan(status: GangStatus, plan: GroupPlan) -> Iterator[Wait]:
    """What the grouper has yet to write."""
    if status.basis is Basis.PLANNED:
        return
    if (unmarked := plan.counts.live.total() - status.live.total()) > 0:
        yield Wait(WaitReason.NO_GROUP, f"the grouper, which has not marked {pods_text(unmarked)}; {_ASK_THE_GROUPER}")
    if plan.stored is None and not status.unbound:
        yield _NO_GROUP
    elif plan.update.patch.get("spec", {}).keys() & plan.resource.managed_fields[SHAPE]:
        yield Wait(WaitReason.GROUP_OUT_OF_DATE, f"its PodGroup, which has other minimums; {_ASK_THE_GROUPER}")


def _missing_members(gang: Gang, present: Counter[str | None]) -> Iterator[Wait]:
    if not has_quorum(gang, present):
        advice = "see the workload's events for why they are not created"
        yield Wait(WaitReason.MEMBERS, f"more members: {shortfall(gang, present)}; {advice}")


def _stored_gang(target: Target, stored: Object | None, pods: Sequence[Object]) -> Gang | None:
    if target.groups is None:
        sizes = [target.stated_size(pod) for pod in pods] if isinstance(target, QuotaSystem) else []
        return Gang(max(filter(None, sizes), default=1))
    try:
        gang = target.groups.stored_gang(target.groups.without_hold(stored)) if stored else None
    except InvalidWorkload:
        return None
    return Gang(gang.min_member) if gang and gang.subgroups and next(faults(gang), None) else gang


def pods_text(count: int) -> str:
    return f"{count} pod{'' if count == 1 else 's'}"
