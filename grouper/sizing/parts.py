"""Which workloads are in a gang across workloads, and what each role asks for now.

Each part states the whole gang, parts come and go one by one, and they may disagree. So the group itself records the
gang, in the annotation `marks.PARTS`. Invariants:

- A part is listed, as an owner of the group, only if it agreed with the group when it came. Its pods stay gated until
  then, so a part in conflict can never complete the gang. Once listed, it stays so until it is deleted.
- Until the gang has started, each role asks for its full count. After that it asks for at most what its listed parts
  want, so that a part which ends does not block the others' replacements.
- When no listed part wants pods, the gang is no longer started. A new part then gets a new group.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from cachetools import LRUCache, cached

from grouper import marks
from grouper.api import MAX_SUBGROUPS, POD, Gang, Object, Subgroup, subgroup_name
from grouper.model.decision import Variant
from grouper.model.groups import read_mark, reference_to
from grouper.model.members import Counts, MemberSet
from grouper.model.problems import Problem, Reason
from grouper.model.sizing import Applicant, applicant
from grouper.model.target import Target
from grouper.queues.choice import desired_queue, stored_queue
from grouper.sizing.demand import Demand
from kubeio.names import digest
from kubeio.resources import Json

Roles = tuple[tuple[str, int], ...]
"""Each role's name and number of pods, sorted. A gang without roles has one, whose name is empty."""

DemandOf = Callable[[Json, Object | None], Demand]
"""Gives a part's demand, from its owner reference and, if it has live pods, their copy of it."""


class Part(NamedTuple):
    """One workload's place in the gang, as that workload states it."""

    gang: str
    roles: Roles
    role: str
    obstacle: str = ""
    """Why it cannot join, whatever the other parts state."""

    @property
    def leaf(self) -> str | None:
        return _leaf_of(self.role)

    def group_name(self, namespace: str) -> str:
        # Older KAI schedulers look groups up by name alone, so the digest keeps namespaces apart.
        return f"pg-gang-{self.gang}-{digest(f'{namespace}/{self.gang}')}"


class Applying(NamedTuple):
    """The pods of one workload that ask for one role."""

    members: MemberSet
    variant: Variant
    part: Part

    @property
    def owner(self) -> Object:
        return self.variant.desired.owner


class _Record(msgspec.Struct):
    roles: dict[str, int] = {}
    parts: dict[str, list[str]] = {}
    """The roles that each listed part fills, by its uid."""
    started: bool = False


@dataclass
class Parts:
    """The gang as it is now."""

    roles: Roles = ()
    sets: list[MemberSet] = field(default_factory=list)
    """The members of the listed parts."""
    refused: dict[Applicant, Problem | None] = field(default_factory=dict)
    """Why each other part may not join. One that is being deleted is told nothing."""
    owners: list[Json] = field(default_factory=list)
    record: str = ""
    """The value of `marks.PARTS`."""
    remaining: dict[str | None, int] = field(default_factory=dict)
    """The most that each leaf may ask for."""
    unfilled: list[str] = field(default_factory=list)
    """The roles whose parts want too few pods for the gang to start, in words for the user."""
    warnings: list[tuple[Object, Problem]] = field(default_factory=list)
    """Each with the workload that it is about."""
    obsolete: Object | None = None
    """The stored group of a run that has ended, which must be deleted first."""


@cached(LRUCache(2 * MAX_SUBGROUPS, getsizeof=lambda gang: 4 + len(gang.subgroups)))  # about 7 MiB
def gang_of_roles(roles: Roles) -> Gang:
    """The gang with a leaf for each role."""
    if not roles[0][0]:
        return Gang(roles[0][1])
    leaves = [Subgroup(subgroup_name(role), count, restarts_alone=True) for role, count in roles]
    return Gang(min_subgroups=len(leaves), subgroups=leaves)


def join_parts(
    applying: Sequence[Applying],
    stored: Object | None,
    target: Target,
    demand_of: DemandOf,
    *,
    is_running: bool = False,
    rival: str = "",
) -> Parts:
    """List each part that agrees with the gang, oldest first, and refuse the others.

    is_running: some pod is bound in the group.
    rival: the name of another scheduler, if that has an older group of the same gang.
    """
    applying = sorted(applying, key=lambda each: each.owner.text("metadata.creationTimestamp"))
    listing = _Listing(stored, target, demand_of, applying)
    can_join = any(not each.part.obstacle for each in applying)
    is_over = stored is not None and marks.MANAGED in stored.labels and not (is_running or listing.is_in_use())
    if is_over and can_join and not rival:
        listing = _Listing(None, target, demand_of, applying)
        listing.parts.obsolete = stored
    for each in applying:
        listing.consider(each, rival)
    return listing.finish(is_running=is_running)


def conflict_with(variant: Variant, part: Part, stored: Object | None, target: Target) -> Problem | None:
    """Why the part could not join the gang as it is stored. For the webhook, which looks at no other part."""
    listing = _Listing(stored, target, lambda *_: Demand(), [])
    is_listed = variant.desired.owner.uid in listing.listed
    return _refusal(variant, part, why) if not is_listed and (why := listing.difference(variant, part)) else None


class _Listing:
    """The stored record, to which parts are added one by one."""

    def __init__(self, stored: Object | None, target: Target, demand_of: DemandOf, applying: list[Applying]) -> None:
        record = (stored and read_mark(stored, marks.PARTS, _Record)) or _Record()
        self.parts = Parts(tuple(sorted(record.roles.items())), owners=list(stored.owner_references) if stored else [])
        self.listed = {each["uid"]: each for each in self.parts.owners if each["uid"] in record.parts}
        self._owner_uids = {each["uid"] for each in self.parts.owners}
        self._target, self._demand_of, self._record = target, demand_of, record
        self._queue = stored_queue(target, stored) if stored else None
        self._by_owner: dict[str, list[Applying]] = {}
        for each in applying:
            self._by_owner.setdefault(each.owner.uid, []).append(each)
        of_listed = [each for uid in self.listed for each in self._by_owner.get(uid, ())]
        if len(stated := {each.part.roles for each in of_listed}) == 1:
            (self.parts.roles,) = stated
        # Listed parts that all name another queue disagree with nobody. The group treats them as one workload.
        queues = {desired_queue(target, each.variant.desired) for each in of_listed}
        self._in_one_queue = set(self.listed) if len(queues) == 1 else set()
        self._wanted: Counter[str] = Counter()
        self._held_back: Counter[str] = Counter()
        self._unknown: set[str] = set()
        for uid in self.listed:
            self._count(uid)

    def is_in_use(self) -> bool:
        """Whether a listed part has pods, or wants some."""
        return bool(self._wanted.total()) or any(uid in self._by_owner for uid in self.listed)

    def difference(self, variant: Variant, part: Part) -> str:
        """How the part disagrees with the gang, and the remedy. Empty if it agrees."""
        queue = desired_queue(self._target, variant.desired)
        if part.obstacle:
            return part.obstacle
        if self.parts.roles and part.roles != self.parts.roles:
            states = f"it states {_roles_text(part.roles)}, and the gang has {_roles_text(self.parts.roles)}"
            return f"{states}; give all parts the same {marks.GANG_ROLES}"
        if self._queue and queue != self._queue and variant.desired.owner.uid not in self._in_one_queue:
            remedy = "correct this part, or delete the others and create them again"
            return f"it is in {queue}, and the gang in {self._queue}; {remedy}"
        return ""

    def consider(self, applying: Applying, rival: str) -> None:
        """Keep, list or refuse a part."""
        (members, variant, part), parts = applying, self.parts
        why = self.difference(variant, part)
        if rival and not (why or self._record.started):
            schedulers = f"its scheduler is {self._target.scheduler_name}, and the gang's is {rival}"
            why = f"{schedulers}; give all parts the same schedulerName"
        if applying.owner.uid in self.listed and not part.obstacle and part.role in dict(parts.roles):
            parts.sets.append(members)
            if why:
                message = f"{applying.owner} no longer agrees with the gang {part.gang}, which stays as it is: {why}"
                parts.warnings.append((variant.workload, Problem(Reason.GANG_CONFLICT, message)))
        elif why or variant.owner_is_terminating:
            parts.refused[applicant(variant.desired)] = _refusal(variant, part, why) if why else None
        else:
            self._list(applying)

    def finish(self, *, is_running: bool) -> Parts:
        """Work out what each role asks for, and the new record."""
        parts = self.parts
        started = is_running or (self._record.started and bool(self._wanted.total()))
        for role, count in parts.roles:
            most = self._wanted[role] if started else max(count - self._held_back[role], 1)
            if most < count:
                parts.remaining[_leaf_of(role)] = most
            if self._wanted[role] < min(most, count) and role not in self._unknown:
                which = f"the role {role}" if role else "the gang"
                parts.unfilled.append(f"{which} has {self._wanted[role]} of {count} pods")
        record = _Record(dict(parts.roles), {uid: self._roles_of(uid) for uid in sorted(self.listed)}, started)
        parts.record = msgspec.json.encode(record).decode()
        return parts

    def _list(self, applying: Applying) -> None:
        (members, variant, part), owner, parts = applying, applying.owner, self.parts
        parts.roles, self._queue = part.roles, desired_queue(self._target, variant.desired)
        # More bare pods than the minimum are usual before the start, as in any gang that can do with fewer.
        if self._wanted[part.role] >= dict(part.roles)[part.role] and (self._record.started or owner.gvk != POD.gvk):
            filled = f"the role {part.role} of the gang {part.gang}" if part.role else f"the gang {part.gang}"
            remedy = f"if it belongs to another run, put a run id in the label {marks.GANG_LABEL}"
            message = f"{filled} is filled already, so the pods of {owner} start one by one; {remedy}"
            parts.warnings.append((variant.workload, Problem(Reason.GANG_ROLE_SHARED, message)))
        self.listed[owner.uid] = reference_to(owner)
        if owner.uid not in self._owner_uids:
            self._owner_uids.add(owner.uid)
            parts.owners.append(self.listed[owner.uid])
        parts.sets.append(members)
        self._count(owner.uid)

    def _roles_of(self, uid: str) -> list[str]:
        return sorted({each.part.role for each in self._by_owner.get(uid, ())}) or self._record.parts[uid]

    def _count(self, uid: str) -> None:
        """Add what a listed part wants to each of its roles."""
        applying, roles = self._by_owner.get(uid, []), self._roles_of(uid)
        demand = self._demand_of(self.listed[uid], applying[0].owner if applying else None)
        for role in roles:
            counts = Counts(each.members for each in applying if each.part.role == role)
            live = counts.live.total()
            # A workload's own count does not tell how its pods are divided between several roles.
            wanted = demand.pods(live, counts.bound.total()) if len(roles) == 1 else None
            self._wanted[role] += live if wanted is None else wanted
            self._held_back[role] += demand.held_back
            self._unknown |= {role} if wanted is None else set()


def _leaf_of(role: str) -> str | None:
    return subgroup_name(role) if role else None


def _roles_text(roles: Roles) -> str:
    return ",".join(f"{role}={count}" if role else f"{count} pods without roles" for role, count in roles)


def _refusal(variant: Variant, part: Part, why: str) -> Problem:
    message = f"{variant.desired.owner} cannot join the gang {part.gang}, so its pods wait: {why}"
    return Problem(Reason.GANG_CONFLICT, message)
