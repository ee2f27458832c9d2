"""Sums over a gang's tree of subgroups: the fewest pods that satisfy it, and whether given pods do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from grouper.api import Gang, Subgroup, memoized


class Choice(NamedTuple):
    """Any `needed` of these siblings will do."""

    parent: str | None
    needed: int
    options: Sequence[Subgroup]


class Flat(NamedTuple):
    """A gang as seen by a scheduler that has no tree of subgroups."""

    minimum: int
    """The fewest pods that can satisfy the gang. More could wait for pods that never come."""
    required: dict[str, int]
    """The leaves that every way of satisfying it includes, with their minimums."""
    choices: list[Choice]
    postponed: list[str]
    """Subgroups that are left out of the minimum, as their pods come later."""
    has_topology: bool
    """Whether any subgroup has one."""


@memoized
def flatten(gang: Gang) -> Flat:
    """Sum a gang's subgroups up to one minimum, and note what that loses."""
    flat = Flat(0, {}, [], [], any(subgroup.topology for subgroup in gang.subgroups))
    return flat._replace(minimum=max(gang.min_member or 0, _fewest(gang, None, gang.min_subgroups, flat)))


def _fewest(gang: Gang, parent: str | None, needed: int | None, notes: Flat | None) -> int:
    """The fewest pods below `parent`. `notes` is given only while every level above is required."""
    options = gang.children.get(parent, ())
    needed = len(options) if needed is None else min(needed, len(options))
    if len(at_once := [option for option in options if not option.later]) >= needed:
        if notes:
            notes.postponed.extend(option.name for option in options if option.later)
        options = at_once
    if needed < len(options):
        if notes:
            notes.choices.append(Choice(parent, needed, options))
        notes = None
    sizes = []
    for option in options:
        if option.min_member is None:
            sizes.append(_fewest(gang, option.name, option.min_subgroups, notes))
        else:
            sizes.append(option.min_member)
            if notes and option.min_member:
                notes.required[option.name] = option.min_member
    return sum(sorted(sizes)[:needed])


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


def lacking(gang: Gang, present: Counter[str | None], waiting: Counter[str | None]) -> Counter[str | None]:
    """The fewest pods, by leaf, that would give the gang its quorum. `waiting` is those that could be added."""

    def below(parent: str | None, needed: int | None) -> Counter[str | None]:
        options = [
            below(each.name, each.min_subgroups)
            if each.min_member is None
            else +Counter[str | None]({each.name: each.min_member - present[each.name]})
            for each in gang.children.get(parent, ())
        ]
        options.sort(key=lambda pods: (any(waiting[leaf] < count for leaf, count in pods.items()), pods.total()))
        return Counter({leaf: count for pods in options[:needed] for leaf, count in pods.items()})

    chosen = below(None, gang.min_subgroups)
    rest = (gang.min_member or 0) - present.total() - chosen.total()
    return chosen + Counter(islice((waiting - chosen).elements(), max(rest, 0)))


def shortfall(gang: Gang, present: Counter[str | None]) -> str:
    """What a gang without a quorum lacks, in words for the user."""
    short = [
        f"{each.name} has {present[each.name]} of {each.min_member}"
        for each in gang.subgroups
        if present[each.name] < (each.min_member or 0)
    ]
    return ", ".join(short[:5]) + (", ..." if short[5:] else "") or f"it has {present.total()} of {gang.min_member}"
