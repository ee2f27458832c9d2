"""A gang's standing among those that want the same GPUs, as its group records it in `marks.CONTENTION`.

Only `grouper.contention` writes it. The plan keeps a held group held, the webhook steers the pods of one that moves,
and `gangs` and `explain` report from it. It holds all that a new leader needs to finish or undo a round.
"""

from __future__ import annotations

from typing import Annotated

import msgspec

from grouper import marks
from grouper.api import Object, memoized

UnixTime = Annotated[int, msgspec.Meta(ge=0, le=10**11)]
"""Bounded, as a tenant can write on its own group, and a date must be made of this."""


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Stall(_Part, frozen=True):
    since: UnixTime
    why: str
    """Why nobody gives way for the gang. It continues "and"."""


class Hold(_Part, frozen=True):
    """The group's minimums cannot be met, so that it does not take the room which a round makes for others."""

    round: str
    since: UnixTime
    purpose: str
    """It continues "to make room for"."""
    rivals: tuple[str, ...] = ()
    """The namespaces of the round's other winners."""
    is_for_others: bool = False
    """One of those is in another namespace or queue."""
    pods: int = 0
    """How many bound pods the gang had, if it gives way. 0 if it only stands aside."""
    stages: tuple[int, ...] = ()
    """The positions of the stages that those pods were in."""
    pinned_by: tuple[str, ...] = ()
    """The node labels by which its operator ties waiting pods to the domain of a bound one."""


class Turn(_Part, frozen=True):
    """A round is making room for this gang."""

    round: str
    stages_to_come: int = 0


class Move(_Part, frozen=True):
    """The gang starts again in other domains."""

    since: UnixTime
    domains: dict[str, dict[str, str]] = {}
    """The node selector for each leaf's new pods. Empty once the time is up."""


class Backoff(_Part, frozen=True):
    times: Annotated[int, msgspec.Meta(ge=0, le=10**6)] = 0
    until: UnixTime = 0


class Standing(_Part, frozen=True):
    stall: Stall | None = None
    hold: Hold | None = None
    turn: Turn | None = None
    move: Move | None = None
    helped: Backoff = Backoff()
    """Room was made for it, and it has not become whole. It is not helped again until this ends..."""
    helped_with_stages_to_come: int = 0
    """...unless it has reached a later stage."""
    spared: dict[str, Backoff] = {}
    """By namespace: it does not give way, or stand aside, for that namespace's gangs until this ends."""

    @property
    def round(self) -> str:
        """The round that it takes part in, if any."""
        part = self.hold or self.turn
        return part.round if part else ""


UNREMARKABLE = Standing()


def standing_of(stored: Object | None) -> Standing:
    """What a group records. A record that somebody has broken counts as none."""
    return _decoded(stored) if stored and marks.CONTENTION in stored.annotations else UNREMARKABLE


@memoized  # the webhook asks for each pod
def _decoded(stored: Object) -> Standing:
    return marks.read(stored.annotations, marks.CONTENTION, Standing) or UNREMARKABLE
