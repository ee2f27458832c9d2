"""What a gang waits for, as far as its own pods and its group can tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from grouper.api import Gang
from grouper.model.requests import ALL
from grouper.plan.life import Limit, Progress, StageState
from grouper.plan.members import Counts


class WaitReason(StrEnum):
    NO_GROUP = "NoGroup"
    GROUP_OUT_OF_DATE = "GroupOutOfDate"
    EARLIER_ATTEMPT = "EarlierAttempt"
    MEMBERS = "Members"
    PLACEMENT = "Placement"
    NEXT_STAGE = "NextStage"
    CONFLICT = "Conflict"
    QUEUE = "Queue"
    GATED = "Gated"
    SURPLUS = "Surplus"
    BELOW_MINIMUM = "BelowMinimum"


ABOUT_THE_GROUP = (WaitReason.NO_GROUP, WaitReason.GROUP_OUT_OF_DATE)
"""The reasons that the grouper itself removes."""


class Wait(NamedTuple):
    reason: WaitReason
    message: str
    """Continues "waiting for"."""


def has_quorum(gang: Gang, present: Counter[str | None]) -> bool:
    """Whether these pods, counted by leaf, are enough for the gang to start."""
    return present.total() >= (gang.min_member or 0) and _has_subgroups(gang, None, gang.min_subgroups, present)


def _has_subgroups(gang: Gang, parent: str | None, needed: int | None, present: Counter[str | None]) -> bool:
    """Whether `needed` of the parent's subgroups have their minimum. None needs them all."""
    if not gang.subgroups:
        return not needed
    met = [
        _has_subgroups(gang, each.name, each.min_subgroups, present)
        if each.min_member is None
        else present[each.name] >= each.min_member
        for each in gang.children.get(parent, ())
    ]
    return all(met) if needed is None else sum(met) >= needed


def shortfall(gang: Gang, present: Counter[str | None]) -> str:
    """What a gang without a quorum lacks."""
    short = [
        f"{each.name} has {present[each.name]} of {each.min_member}"
        for each in gang.subgroups
        if present[each.name] < (each.min_member or 0)
    ]
    return ", ".join(short[:5]) + (", ..." if short[5:] else "") or f"it has {present.total()} of {gang.min_member}"


def missing_members(gang: Gang, present: Counter[str | None]) -> Iterator[Wait]:
    if gang.min_member == ALL:
        yield Wait(WaitReason.MEMBERS, "its workload, to want pods again: it is suspended or scaled to 0")
    elif not has_quorum(gang, present):
        advice = "see the workload's events for why they are not created"
        yield Wait(WaitReason.MEMBERS, f"more members: {shortfall(gang, present)}; {advice}")


def minimum_text(minimum: int) -> str:
    """`ALL` only keeps pods from starting, so its number means nothing to a reader."""
    return "all" if minimum == ALL else str(minimum)


def pods_text(count: int) -> str:
    return f"{count} pod{'' if count == 1 else 's'}"


def waits_of_pods(now: Progress, counts: Counts) -> Iterator[Wait]:
    pending = counts.live.total() - counts.bound.total()
    later = [stage for stage in now.stages if stage.state is StageState.LATER]
    if pending:
        present = counts.live + Counter({None: counts.succeeded})
        yield from list(missing_members(now.gang, present)) or [_placement(now, pending)]
    elif Limit.UPFRONT in now.limits.values():
        yield Wait(WaitReason.NEXT_STAGE, "the operator, to create the pods that follow the first ones")
    elif later and counts.live:
        yield Wait(WaitReason.NEXT_STAGE, f"the operator, to create the pods that come {later[0].name}")


def _placement(now: Progress, pending: int) -> Wait:
    waiting = [stage.name for stage in now.stages if stage.state is StageState.WAITING]
    which = f" that come {', and '.join(waiting)}" if waiting and len(now.stages) > 1 else ""
    return Wait(WaitReason.PLACEMENT, f"the scheduler, to place {pods_text(pending)}{which}")
