"""Which workloads are in a gang across workloads, and what each role asks for now.

Each part states the whole gang, parts come and go one by one, and they may disagree. So the group itself records the
gang, in the annotation `marks.PARTS`. Invariants:

- A workload is listed, as an owner of the group, only if it agreed with the group when it came. Its pods stay gated
  until then, so a part in conflict can never complete the gang. Once listed, it stays so until it is deleted.
- Pods without owners are not listed, as there may be thousands. They are compared alike, and counted by role.
- Until the gang has started, each role asks for its full count. After that it asks for at most what its listed parts
  want, so that a part which ends does not block the others' replacements.
- When no listed part wants pods, the gang is paused. It starts again when all that have not ended want pods. If a new
  part comes first, the run is over, and the new part gets a new group.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from cachetools import LRUCache, cached

from grouper import marks
from grouper.api import MAX_SUBGROUPS, POD, Gang, Object, Subgroup, memoized, subgroup_name
from grouper.model.decision import Variant
from grouper.model.groups import reference_to
from grouper.model.members import Counts, MemberSet
from grouper.model.problems import Problem, Reason
from grouper.model.sizing import Applicant, applicant
from grouper.model.target import Target
from grouper.model.traits import HasQueues
from grouper.queues.checks import QueueChoice
from grouper.queues.choice import desired_queue, stored_queue
from grouper.sizing.demand import Demand
from kubeio.names import digest
from kubeio.resources import Json

Roles = tuple[tuple[str, int], ...]
"""Each role's name and number of pods, sorted. A gang without roles has one, whose name is empty."""

MAX_PARTS = 2000
"""How many workloads a gang may have. Each takes up to 106 bytes of the 256 KiB that a group's annotations may have."""


class PartDemand(NamedTuple):
    demand: Demand
    has_succeeded: bool = False
    """Some pod of it has run to its end, which shows that the gang had started."""


DemandOf = Callable[[Json, Object | None, Counts], PartDemand]
"""Gives a part's demand, from its owner reference, its pods' copy of it if it has any, and its members."""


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
        return group_of_gang(namespace, self.gang)


def group_of_gang(namespace: str, gang: str) -> str:
    """The name of the group of a gang across workloads."""
    # Older KAI schedulers look groups up by name alone, so the digest keeps namespaces apart.
    return f"pg-gang-{gang}-{digest(f'{namespace}/{gang}')}"


class Applying(NamedTuple):
    """The pods of one workload, or those without an owner, that ask for one role."""

    members: MemberSet
    variant: Variant
    part: Part

    @property
    def owner(self) -> Object:
        return self.variant.desired.owner

    @property
    def uid(self) -> str:
        """Empty for pods without an owner."""
        return self.variant.desired.owner_uid

    @property
    def was_let_in(self) -> bool:
        return any(member.is_let_in or member.state == "bound" for member in self.members.members)


class _Record(msgspec.Struct, frozen=True):
    roles: dict[str, int] = {}
    parts: dict[str, list[str]] = {}
    """The roles that each listed part fills, by its uid."""
    started: bool = False
    paused: bool = False


@memoized  # the webhook asks for each pod
def _record_of(stored: Object) -> _Record:
    return marks.read(stored.annotations, marks.PARTS, _Record) or _Record()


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
    counts_on: Sequence[Object] = ()
    """If new parts join, an earlier one of each kind. Were those just deleted, the new ones would be another run."""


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
    absent: Collection[str | None] = (),
    rival: str = "",
) -> Parts:
    """List each part that agrees with the gang, oldest first, and refuse the others.

    absent: the leaves for which pods are labelled that run in other groups.
    rival: the name of another scheduler, if that has an older group of the same gang.
    """
    applying = sorted(applying, key=lambda each: each.owner.text("metadata.creationTimestamp"))
    staying = [each for each in applying if not each.variant.owner_is_terminating]
    listing = _Listing(stored, target, demand_of, staying)
    founder = next((each for each in staying if not each.part.obstacle), None)
    if stored and marks.MANAGED in stored.labels and founder and not rival and listing.is_over(founder):
        listing = _Listing(None, target, demand_of, staying)
        listing.parts.obsolete = stored
    for each in staying:
        listing.consider(each, rival)
    listing.parts.refused |= {
        applicant(each.variant.desired): None for each in applying if each.variant.owner_is_terminating
    }
    return listing.finish(absent)


def conflict_with(variant: Variant, part: Part, stored: Object | None, target: Target) -> Problem | None:
    """Why the part could not join the gang as it is stored. For the webhook, which looks at no other part."""
    record, uid = _record_of(stored) if stored else _Record(), variant.desired.owner_uid
    if uid in record.parts:
        return None
    terms = _Terms(target, tuple(sorted(record.roles.items())), stored_queue(target, stored) if stored else None)
    why = terms.difference(variant, part) or (_TOO_MANY if uid and len(record.parts) >= MAX_PARTS else "")
    return _refusal(variant, part, why) if why else None


_TOO_MANY = (
    f"the gang has {MAX_PARTS} workloads, which is the limit; use fewer with more pods each, or pods without owners"
)


@dataclass
class _Terms:
    """What a part must agree with."""

    target: Target
    roles: Roles
    queue: QueueChoice | None
    is_queue_named: bool | None = None
    """Whether a part has named the queue, so that it is more than a default. None if that is not known."""

    def difference(self, variant: Variant, part: Part, *, in_any_queue: bool = False) -> str:
        """How the part disagrees with the gang, and the remedy. Empty if it agrees."""
        if part.obstacle:
            return part.obstacle
        if self.roles and part.roles != self.roles:
            states = f"it states {_roles_text(part.roles)}, and the gang has {_roles_text(self.roles)}"
            return f"{states}; give all parts the same {marks.GANG_ROLES}"
        queue = desired_queue(self.target, variant.desired)
        if self.queue is None or queue == self.queue or in_any_queue:
            return ""
        is_default = isinstance(self.target, HasQueues) and self.queue.name == self.target.queues.default
        is_open = is_default if self.is_queue_named is None else not self.is_queue_named
        if queue.node_pool == self.queue.node_pool and (is_open or not _names_queue(variant)):
            return ""
        remedy = "correct this part, or delete the others and create them again"
        return f"it is in {queue}, and the gang in {self.queue}; {remedy}"

    def take_from(self, applying: Applying) -> None:
        self.roles = applying.part.roles
        if self.queue is None or (_names_queue(applying.variant) and not self.is_queue_named):
            self.queue = desired_queue(self.target, applying.variant.desired)
            self.is_queue_named = _names_queue(applying.variant)


class _Listing:
    """The stored record, to which parts are added one by one."""

    def __init__(self, stored: Object | None, target: Target, demand_of: DemandOf, applying: list[Applying]) -> None:
        self._record = record = _record_of(stored) if stored else _Record()
        # A group that 0.1.0 wrote lists pods too.
        owners = [each for each in stored.owner_references if each["kind"] != POD.kind] if stored else []
        self.parts = Parts(owners=owners)
        self._listed = {each["uid"]: each for each in owners if each["uid"] in record.parts}
        self._owner_uids = {each["uid"] for each in owners}
        self._demand_of = demand_of
        self._by_owner: dict[str, list[Applying]] = {}
        for each in applying:
            self._by_owner.setdefault(each.uid, []).append(each)
        inside = [each for each in applying if self._is_inside(each)]
        self._has_members = bool(inside) or any(each.was_let_in for each in applying)
        self._terms = _Terms(
            target, tuple(sorted(record.roles.items())), stored_queue(target, stored) if stored else None
        )
        if len(stated := {each.part.roles for each in inside}) == 1:
            (self._terms.roles,) = stated
        named = {desired_queue(target, each.variant.desired) for each in inside if _names_queue(each.variant)}
        defaults = {desired_queue(target, each.variant.desired) for each in inside} - named
        self._terms.is_queue_named = True if named else False if self._terms.queue in defaults else None
        # Parts that all name another queue disagree with nobody. The group treats them as one workload.
        self._is_in_one_queue = len(named) == 1
        self._roles: defaultdict[str, _Role] = defaultdict(_Role)
        self._has_run = record.started or record.paused
        for uid in self._listed:
            self._count(uid)
        self._earlier = list({each.owner.gvk: each.owner for each in reversed(inside) if each.uid}.values())

    def is_over(self, founder: Applying) -> bool:
        """Whether the stored group is of an earlier run, which nothing is left of."""
        if self._has_members or self._wants_pods():
            return False
        return bool(self._has_run or self._listed or self._terms.difference(founder.variant, founder.part))

    def consider(self, applying: Applying, rival: str) -> None:
        """Keep, list or refuse a part."""
        (_, variant, part), parts, is_inside = applying, self.parts, self._is_inside(applying)
        why = self._terms.difference(variant, part, in_any_queue=is_inside and self._is_in_one_queue)
        if rival and not (why or self._record.started):
            schedulers = f"its scheduler is {self._terms.target.scheduler_name}, and the gang's is {rival}"
            why = f"{schedulers}; give all parts the same schedulerName"
        if is_inside and not part.obstacle and part.role in dict(self._terms.roles):
            self._let_in(applying)
            if why:
                message = f"{applying.owner} no longer agrees with the gang {part.gang}, which stays as it is: {why}"
                parts.warnings.append((variant.workload, Problem(Reason.GANG_CONFLICT, message)))
        elif why := why or (_TOO_MANY if applying.uid and len(self._listed) >= MAX_PARTS else ""):
            parts.refused[applicant(variant.desired)] = _refusal(variant, part, why)
        else:
            self._list(applying)

    def finish(self, absent: Collection[str | None]) -> Parts:
        """Work out what each role asks for, and the new record."""
        parts, roles = self.parts, self._roles
        parts.roles = self._terms.roles
        is_running = any(role.runs for role in roles.values())
        started = is_running or (self._record.started and self._wants_pods())
        paused = self._has_run and not started
        for name, count in parts.roles:
            role = roles[name]
            if started or _leaf_of(name) in absent:
                most = role.once_started
            elif paused and not role.is_paused:  # a part that resumes may have pods before the grouper sees that
                most = role.wanted - role.in_later_steps
            else:
                most = max(count - role.held_back - role.in_later_steps, 1)
            if most < count:
                parts.remaining[_leaf_of(name)] = most
            if role.wanted < min(most, count) and not role.is_unknown:
                parts.unfilled.append(f"{f'the role {name}' if name else 'the gang'} has {role.wanted} of {count} pods")
        listed = {uid: self._roles_of(uid) for uid in sorted(self._listed)}
        parts.record = _encoded(_Record(dict(parts.roles), listed, started, paused))
        return parts

    def _is_inside(self, applying: Applying) -> bool:
        return applying.uid in self._listed if applying.uid else applying.was_let_in

    def _wants_pods(self) -> bool:
        return any(role.wanted for role in self._roles.values())

    def _list(self, applying: Applying) -> None:
        (_, variant, part), owner, parts = applying, applying.owner, self.parts
        self._terms.take_from(applying)
        # More pods without owners than the minimum are usual before the start, as in any gang that can do with fewer.
        if self._roles[part.role].wanted >= dict(part.roles)[part.role] and (self._record.started or applying.uid):
            filled = f"the role {part.role} of the gang {part.gang}" if part.role else f"the gang {part.gang}"
            remedy = f"if it belongs to another run, put a run id in the label {marks.GANG_LABEL}"
            message = f"{filled} is filled already, so the pods of {owner} start one by one; {remedy}"
            parts.warnings.append((variant.workload, Problem(Reason.GANG_ROLE_SHARED, message)))
        self._let_in(applying)
        if applying.uid:
            parts.counts_on = self._earlier
            self._listed[owner.uid] = reference_to(owner)
            if owner.uid not in self._owner_uids:
                self._owner_uids.add(owner.uid)
                parts.owners.append(self._listed[owner.uid])
            self._count(owner.uid)

    def _let_in(self, applying: Applying) -> None:
        self.parts.sets.append(applying.members)
        if not applying.uid:
            self._roles[applying.part.role].add(Demand(is_final=True), Counts([applying.members]))

    def _roles_of(self, uid: str) -> list[str]:
        return sorted({each.part.role for each in self._by_owner.get(uid, ())}) or self._record.parts[uid]

    def _count(self, uid: str) -> None:
        """Add what a listed part wants to each of its roles."""
        applying, roles = self._by_owner.get(uid, []), self._roles_of(uid)
        members = Counts(each.members for each in applying)
        demand, has_succeeded = self._demand_of(self._listed[uid], applying[0].owner if applying else None, members)
        self._has_run |= has_succeeded
        for role in roles:
            if len(roles) == 1:
                self._roles[role].add(demand, members)
            else:  # a workload's own count does not tell how its pods are divided between several roles
                own = Counts(each.members for each in applying if each.part.role == role)
                self._roles[role].add(demand._replace(wanted=None), own)


@dataclass
class _Role:
    """What the parts that fill one role add up to, in pods."""

    wanted: int = 0
    once_started: int = 0
    """What they need while the gang runs. That is less than they want if some start in steps."""
    in_later_steps: int = 0
    held_back: int = 0
    is_paused: bool = False
    """Some part wants no pods for now, and has not ended."""
    runs: bool = False
    is_unknown: bool = False

    def add(self, demand: Demand, members: Counts) -> None:
        live, bound = members.live.total(), members.bound.total()
        pods = demand.pods(live, bound)
        wanted = live if pods is None else pods
        first_step, running = (demand.step(live, bound=bound, has_started=each) for each in (False, True))
        self.wanted += wanted
        self.once_started += wanted if running is None else min(running, wanted)
        self.in_later_steps += 0 if first_step is None else max(wanted - first_step, 0)
        self.held_back += demand.held_back
        self.is_paused |= demand.wanted == 0
        self.runs |= bool(bound) or demand.runs_elsewhere
        self.is_unknown |= pods is None


def _encoded(record: _Record) -> str:
    """A gang that is not paused keeps the text that 0.1.0 wrote, so that an upgrade rewrites no group."""
    fields = msgspec.structs.asdict(record)
    return msgspec.json.encode({name: value for name, value in fields.items() if value or name != "paused"}).decode()


def _names_queue(variant: Variant) -> bool:
    return "queue" not in variant.desired.defaulted


def _leaf_of(role: str) -> str | None:
    return subgroup_name(role) if role else None


def _roles_text(roles: Roles) -> str:
    return ",".join(f"{role}={count}" if role else f"{count} pods without roles" for role, count in roles)


def _refusal(variant: Variant, part: Part, why: str) -> Problem:
    message = f"{variant.desired.owner} cannot join the gang {part.gang}, so its pods wait: {why}"
    return Problem(Reason.GANG_CONFLICT, message)
