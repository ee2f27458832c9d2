"""A gang across workloads: which parts are in it, and what each role asks for now.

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

import msgspec

from grouper import marks
from grouper.api import POD, Gang, Object
from grouper.model.decision import DesiredGroup, Problem, Variant
from grouper.model.groups import reference_to
from grouper.model.queues import QueueChoice
from grouper.model.requests import GANG_LABEL, GANG_ROLES, Demand, Part, Roles, gang_of_roles, leaf_of_role, roles_text
from grouper.model.target import Target
from grouper.plan.members import Counts, MemberSet
from grouper.plan.merge import read_mark
from kubeio.resources import Json

CONFLICT = "GangConflict"

DemandOf = Callable[[Json, Object | None], Demand]
"""Of a part, given its owner reference and, if it has live pods, their copy of it."""


class _Record(msgspec.Struct):
    roles: dict[str, int] = {}
    parts: dict[str, list[str]] = {}
    """The roles that each listed part fills, by its uid."""
    started: bool = False


@dataclass
class Parts:
    roles: Roles = ()
    sets: list[MemberSet] = field(default_factory=list)
    """The members of the listed parts."""
    refused: dict[tuple[str, str], Problem | None] = field(default_factory=dict)
    """Why each other part may not join, by `part_key`. One that is being deleted is told nothing."""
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

    @property
    def gang(self) -> Gang:
        return gang_of_roles(self.roles)


def join_parts(
    sets: Sequence[MemberSet], stored: Object | None, target: Target, demand_of: DemandOf, rival: str = ""
) -> Parts:
    """`rival` is another scheduler, if that has an older group of the same gang."""
    asking = [each for each in sets if each.variant and each.variant.desired.part]
    asking.sort(key=lambda each: _variant(each).desired.owner.text("metadata.creationTimestamp"))
    is_running = bool(Counts(sets).bound)
    listing = _Listing(stored, target, demand_of, asking)
    can_join = any(not _part(each).obstacle for each in asking)
    is_over = stored is not None and marks.MANAGED in stored.labels and not (is_running or listing.is_in_use())
    if is_over and can_join and not rival:
        listing = _Listing(None, target, demand_of, asking)
        listing.parts.obsolete = stored
    for each in asking:
        listing.consider(each, rival)
    return listing.finish(is_running=is_running)


def conflict_with(variant: Variant, stored: Object | None, target: Target) -> Problem | None:
    """Why the part could not join the gang as it is stored. For the webhook, which looks at no other part."""
    listing = _Listing(stored, target, lambda *_: Demand(), [])
    is_listed = variant.desired.owner.uid in listing.listed
    return _refusal(variant, why) if not is_listed and (why := listing.difference(variant)) else None


class _Listing:
    def __init__(self, stored: Object | None, target: Target, demand_of: DemandOf, asking: list[MemberSet]) -> None:
        record = (stored and read_mark(stored, marks.PARTS, _Record)) or _Record()
        self.parts = Parts(tuple(sorted(record.roles.items())), owners=list(stored.owner_references) if stored else [])
        self.listed = {each["uid"]: each for each in self.parts.owners if each["uid"] in record.parts}
        self._target, self._demand_of, self._record = target, demand_of, record
        self._queue = target.stored_queue(stored) if stored else None
        self._pods: dict[str, list[MemberSet]] = {}
        for each in asking:
            self._pods.setdefault(_variant(each).desired.owner.uid, []).append(each)
        stated = {_part(each).roles for uid in self.listed for each in self._pods.get(uid, ())}
        if len(stated) == 1:
            (self.parts.roles,) = stated
        # Listed parts that all name another queue disagree with nobody. The group treats them as one workload.
        queues = {
            target.queue_choice(_variant(each).desired) for uid in self.listed for each in self._pods.get(uid, ())
        }
        self._in_one_queue = set(self.listed) if len(queues) == 1 else set()
        self._wanted: Counter[str] = Counter()
        self._held_back: Counter[str] = Counter()
        self._unknown: set[str] = set()
        for uid in self.listed:
            self._count(uid)

    def is_in_use(self) -> bool:
        return bool(self._wanted.total()) or any(uid in self._pods for uid in self.listed)

    def difference(self, variant: Variant) -> str:
        part, queue = variant.desired.part, self._target.queue_choice(variant.desired)
        assert part
        if part.obstacle:
            return part.obstacle
        if self.parts.roles and part.roles != self.parts.roles:
            states = f"it states {roles_text(part.roles)}, and the gang has {roles_text(self.parts.roles)}"
            return f"{states}; give all parts the same {GANG_ROLES}"
        if self._queue and queue != self._queue and variant.desired.owner.uid not in self._in_one_queue:
            remedy = "correct this part, or delete the others and create them again"
            return f"it is in {_queue_text(queue)}, and the gang in {_queue_text(self._queue)}; {remedy}"
        return ""

    def consider(self, members: MemberSet, rival: str) -> None:
        variant, part, parts = _variant(members), _part(members), self.parts
        owner, why = variant.desired.owner, self.difference(variant)
        if rival and not (why or self._record.started):
            schedulers = f"its scheduler is {self._target.scheduler_name}, and the gang's is {rival}"
            why = f"{schedulers}; give all parts the same schedulerName"
        if owner.uid in self.listed and not part.obstacle and part.role in dict(parts.roles):
            parts.sets.append(members)
            if why:
                message = f"{owner} no longer agrees with the gang {part.gang}, which stays as it is: {why}"
                parts.warnings.append((variant.workload, Problem(CONFLICT, message)))
        elif why or variant.owner_is_terminating:
            parts.refused[part_key(variant.desired)] = _refusal(variant, why) if why else None
        else:
            self._list(members)

    def _list(self, members: MemberSet) -> None:
        variant, part, parts = _variant(members), _part(members), self.parts
        owner = variant.desired.owner
        parts.roles, self._queue = part.roles, self._target.queue_choice(variant.desired)
        # More bare pods than the minimum are usual before the start, as in any gang that can do with fewer.
        if self._wanted[part.role] >= dict(part.roles)[part.role] and (self._record.started or owner.gvk != POD.gvk):
            filled = f"the role {part.role} of the gang {part.gang}" if part.role else f"the gang {part.gang}"
            remedy = f"if it belongs to another run, put a run id in the label {GANG_LABEL}"
            message = f"{filled} is filled already, so the pods of {owner} start one by one; {remedy}"
            parts.warnings.append((variant.workload, Problem("GangRoleShared", message)))
        self.listed[owner.uid] = reference_to(owner)
        if all(each["uid"] != owner.uid for each in parts.owners):
            parts.owners.append(self.listed[owner.uid])
        parts.sets.append(members)
        self._count(owner.uid)

    def _roles_of(self, uid: str) -> list[str]:
        return sorted({_part(each).role for each in self._pods.get(uid, ())}) or self._record.parts[uid]

    def _count(self, uid: str) -> None:
        sets, roles = self._pods.get(uid, []), self._roles_of(uid)
        demand = self._demand_of(self.listed[uid], _variant(sets[0]).desired.owner if sets else None)
        for role in roles:
            counts = Counts(each for each in sets if _part(each).role == role)
            live = counts.live.total()
            # A workload's own count does not tell how its pods are divided between several roles.
            wanted = demand.pods(live, counts.bound.total()) if len(roles) == 1 else None
            self._wanted[role] += live if wanted is None else wanted
            self._held_back[role] += demand.held_back
            self._unknown |= {role} if wanted is None else set()

    def finish(self, *, is_running: bool) -> Parts:
        parts = self.parts
        started = is_running or (self._record.started and bool(self._wanted.total()))
        for role, count in parts.roles:
            most = self._wanted[role] if started else max(count - self._held_back[role], 1)
            if most < count:
                parts.remaining[leaf_of_role(role)] = most
            if self._wanted[role] < min(most, count) and role not in self._unknown:
                which = f"the role {role}" if role else "the gang"
                parts.unfilled.append(f"{which} has {self._wanted[role]} of {count} pods")
        record = _Record(dict(parts.roles), {uid: self._roles_of(uid) for uid in sorted(self.listed)}, started)
        parts.record = msgspec.json.encode(record).decode()
        return parts


def plan_sets(parts: Parts, sets: Sequence[MemberSet]) -> list[MemberSet]:
    """The members as a plan needs them. A gang may have thousands of parts, so those that ask the same are merged."""
    merged: list[MemberSet] = []
    listed = set(parts.sets)
    for each in (each for each in sets if each in listed):
        same = next((other for other in merged if _terms(other) == _terms(each)), None)
        if same is None:
            merged.append(same := MemberSet(each.variant))
        same.members.update(each.members)
    # The scheduler counts any pod that has a node, but none that is gated.
    others = MemberSet(None)
    for each in (each for each in sets if each not in listed):
        others.members.update({member: n for member, n in each.members.items() if member.state != "pending"})
    return [*(merged or [MemberSet(next(each.variant for each in sets if each.variant))]), others]


def part_key(desired: DesiredGroup) -> tuple[str, str]:
    """The workload's uid, and the role of these of its pods."""
    return desired.owner.uid, desired.part.role if desired.part else ""


def _terms(members: MemberSet) -> tuple[object, ...]:
    variant = _variant(members)
    desired = variant.desired
    return variant.owner_is_terminating, desired.policy, desired.labels, desired.annotations, desired.spec_fields


def _variant(members: MemberSet) -> Variant:
    assert members.variant
    return members.variant


def _part(members: MemberSet) -> Part:
    part = _variant(members).desired.part
    assert part
    return part


def _refusal(variant: Variant, why: str) -> Problem:
    desired = variant.desired
    assert desired.part
    return Problem(CONFLICT, f"{desired.owner} cannot join the gang {desired.part.gang}, so its pods wait: {why}")


def _queue_text(queue: QueueChoice) -> str:
    pool = f"the node pool {queue.node_pool}" if queue.node_pool else "the default node pool"
    return f"the queue {queue.name}{f' of {pool}' if queue.node_pool else ''}" if queue.name else pool
