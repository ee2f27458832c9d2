"""Whether a gang has the members that it needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from grouper.api import Gang


def has_quorum(gang: Gang, present: Counter[str | None]) -> bool:
    """Whether these pods, counted by leaf, are enough for the gang to start."""

    def is_met(name: str | None, needed: int | None) -> bool:
        children = gang.children.get(name, ())
        met = (
            is_met(each.name, each.min_subgroups) if each.min_member is None else present[each.name] >= each.min_member
            for each in children
        )
        return sum(met) >= (len(children) if needed is None else needed)

    return present.total() >= (gang.min_member or 0) and is_met(None, gang.min_subgroups)


def missing_members(gang: Gang, present: Counter[str | None]) -> Iterator[str]:
    if not has_quorum(gang, present):
        short = [
            f"{each.name} has {present[each.name]} of {each.min_member}"
            for each in gang.subgroups
            if present[each.name] < (each.min_member or 0)
        ]
        listed = (
            ", ".join(short[:5]) + (", ..." if short[5:] else "") or f"it has {present.total()} of {gang.min_member}"
        )
        yield f"more members: {listed}; see the workload's events for why they are not created"
