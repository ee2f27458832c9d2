"""A gang as seen by a scheduler that has no tree of subgroups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from grouper.api import Gang, Subgroup, memoized


class Choice(NamedTuple):
    """Any `needed` of these siblings will do."""

    parent: str | None
    needed: int
    options: Sequence[Subgroup]


class Flat(NamedTuple):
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
