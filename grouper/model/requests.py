"""The gangs that a workload's author asks for with labels and annotations, where no plugin builds one."""

from __future__ import annotations

from typing import NamedTuple

from cachetools import LRUCache, cached

from grouper.api import MAX_SUBGROUPS, Gang, Subgroup, keys, subgroup_name
from kubeio.names import digest

MIN_MEMBER = "podmuster.io/min-member"
MIN_MEMBER_ALIASES = (keys.MIN_MEMBER, "kai.scheduler/min-member")
GANG_SIZE = "podmuster.io/gang-size"
GANG_LABEL = "podmuster.io/gang"
ROLE_LABEL = "podmuster.io/role"
GANG_ROLES = "podmuster.io/gang-roles"

ALL = 1_000_000
"""What `all` asks for. It is written only while the workload wants no pods, so that none can start before it falls."""

Roles = tuple[tuple[str, int], ...]
"""Each role's name and number of pods, sorted. A gang without roles has one, whose name is empty."""


class GangRequest(NamedTuple):
    """A gang of one workload's pods."""

    asked: int
    origin: str
    """The annotation and its holder, in words for the user."""
    ordinals: range | None = None
    """Under `GANG_SIZE`: the ordinals of this group's pods, counted from 0."""


class Part(NamedTuple):
    """One workload's place in a gang across workloads, as that workload states it."""

    gang: str
    roles: Roles
    role: str
    obstacle: str = ""
    """Why it cannot join, whatever the other parts state."""

    @property
    def leaf(self) -> str | None:
        return leaf_of_role(self.role)

    def group_name(self, namespace: str) -> str:
        """Older KAI schedulers look groups up by name alone, so the digest keeps namespaces apart."""
        return f"pg-gang-{self.gang}-{digest(f'{namespace}/{self.gang}')}"


class Demand(NamedTuple):
    """How many pods a workload's controller keeps in existence."""

    wanted: int | None = None
    """None if the workload does not say."""
    is_exact: bool = True
    """If not, we do not know the controller's rules, and some of the wanted pods may have ended for good."""
    is_final: bool = False
    """It creates no more pods."""
    held_back: int = 0
    """Further pods, which it creates only once the wanted ones are Ready."""
    runs_elsewhere: bool = False
    """Some of the workload's pods are bound in other groups, as during a rolling update."""

    def pods(self, live: int, bound: int) -> int | None:
        if self.is_final or (bound and not self.is_exact):
            return live if self.wanted is None else min(self.wanted, live)
        return self.wanted

    def target(self, asked: int, live: int = 1, bound: int = 0) -> int:
        """While no pod is wanted it is all that was asked: to lower a minimum late only delays, but to raise it late
        lets part of a gang start."""
        return min(asked, self.pods(live, bound) or asked)


def leaf_of_role(role: str) -> str | None:
    return subgroup_name(role) if role else None


def roles_text(roles: Roles) -> str:
    return ",".join(f"{role}={count}" if role else f"{count} pods without roles" for role, count in roles)


@cached(LRUCache(2 * MAX_SUBGROUPS, getsizeof=lambda gang: 4 + len(gang.subgroups)))  # about 7 MiB
def gang_of_roles(roles: Roles) -> Gang:
    if not roles[0][0]:
        return Gang(roles[0][1])
    leaves = [Subgroup(subgroup_name(role), count, restarts_alone=True) for role, count in roles]
    return Gang(min_subgroups=len(leaves), subgroups=leaves)
