"""Which pods are in which group, and whether each stored group is up to date with them.

Pods are decided one at a time, and each group is planned from the sum of those decisions. Invariants:

- A pod has at most one `Membership` in `pods`, and is counted once in the `MemberSet` that it names.
- A group is not planned while a pod that is in it, or names it, waits for a decision. Otherwise a change to an owner
  would be written for half of its pods, and then written back.
- `GroupState.revision` grows with each change that could alter the plan. `applied` is the revision of the last plan
  that was written, so a pod whose `since` is at most that has been planned with. Its gate may then be lifted,
  unless the group `keeps_gated` such pods.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from grouper.api import Object
from grouper.model.decision import Decision, DesiredGroup, Outcome, OwnerGone, Variant
from grouper.model.groups import counted_leaf
from grouper.model.members import Counts, Member, MemberSet
from grouper.model.problems import Problem
from grouper.model.sizing import Applicant, applicant
from grouper.model.target import Target, is_bound, is_gated
from grouper.model.traits import Pins
from grouper.plan.group_plan import GroupPlan
from kubeio.resources import Key


class GroupMembers(NamedTuple):
    """What `settle` is told of one group's pods."""

    sets: Sequence[MemberSet] = ()
    """Its members, by what they ask for. The earlier ones win a tie."""
    pods: Callable[[], Sequence[Object]] = tuple
    """Gives the pods that name it, finished ones too. It is called only if none asks for the group."""
    decisions: Sequence[Decision] = ()
    """Those that ask for it. The reconciler keeps none, and finds each pod's leaf when it comes to that pod."""
    earlier_pins: Pins | None = None


def members_by_group(target: Target, decisions: Iterable[Decision]) -> dict[Key, GroupMembers]:
    """Sort pods into the groups that they ask for or name. For a caller that looks once, and keeps no index."""
    index = MembershipIndex(target)
    asking: dict[Key, list[Decision]] = {}
    naming: dict[Key, list[Object]] = {}
    for decision in decisions:
        pod = decision.pod
        index.record((pod.namespace, pod.name), pod, decision)
        if decision.desired:
            asking.setdefault(decision.desired.key, []).append(decision)
        if name := target.group_of(pod):
            naming.setdefault((pod.namespace, name), []).append(pod)
    return {
        key: GroupMembers(
            index.groups[key].sets if key in index.groups else [], naming.get(key, []).copy, asking.get(key, [])
        )
        for key in asking | naming
    }


@dataclass(slots=True)
class GroupState:
    """What the reconciler knows of one group, between plans."""

    sets: list[MemberSet] = field(default_factory=list)
    """Its members, by the variant that they ask for."""
    revision: int = 0
    applied: int = -1
    """The revision of the last plan that was written."""
    stored: Object | None = None
    """The version of the group that the last plan left behind."""
    winner: Variant | None = None
    contested: bool = False
    """In the last plan, its members asked for more than one variant."""
    replan_on_member_change: bool = True
    """False while the plan is the same whichever members exist or are bound. Always true for a staged gang."""
    waits_for_earlier_attempt: bool = False
    """The workload has restarted, and old pods still exist. The scheduler would count them, so new ones stay gated."""
    refused: Mapping[Applicant, Problem | None] | None = None
    """The pods that the last plan did not let join, and why. They stay gated."""
    pins: Pins | None = None
    """That of the last plan."""
    stages_to_come: int = 0
    block: range | None = None
    """These two are as of the last plan."""
    existed: bool = False
    """The group has been stored at some time. If it is missing now, its owner may be gone too."""
    logged: object = None
    """What the log last said of its stages."""
    waiting_pods: set[Key] | None = None
    """To be reconciled again after the next plan is written."""
    refusal_reported: Problem | None = None
    """The cluster's refusal to store the group, once its author has been warned of it."""

    @property
    def is_wanted(self) -> bool:
        """Whether any pod asks for the group."""
        return any(each.variant for each in self.sets)

    @property
    def live(self) -> int:
        return Counts(self.sets).live.total()

    def is_refused(self, desired: DesiredGroup) -> bool:
        """Whether the last plan did not let such pods join."""
        return self.refused is not None and applicant(desired) in self.refused

    def keeps_gated(self, desired: DesiredGroup) -> bool:
        """Whether such a pod keeps its gate, though the group has been planned with it."""
        return self.waits_for_earlier_attempt or self.is_refused(desired)

    def is_applied(self, stored: Object | None) -> bool:
        """Whether nothing has changed since the last plan was written."""
        return self.applied == self.revision and self.stored is stored

    def invalidate(self) -> None:
        self.revision += 1

    def snapshot(self) -> list[MemberSet]:
        """A copy of the members, as they keep changing while a plan waits for a read. The last winner is first."""
        ordered = sorted(self.sets, key=lambda each: each.variant is not self.winner)
        return [MemberSet(each.variant, each.members.copy()) for each in ordered]

    def record_applied(self, plan: GroupPlan, revision: int, stored: Object | None) -> bool:
        """Take in a plan that was written. Returns whether each pod may now belong in another leaf or queue."""
        contested = len(plan.variants) > 1
        has_new_winner = (contested or self.contested) and not (self.winner and self.winner.has_terms_of(plan.winner))
        self.applied, self.stored, self.existed, self.contested = revision, stored, True, contested
        self.winner, self.pins, self.refused = plan.winner, plan.pins, plan.survey.refused or None
        self.stages_to_come, self.block = plan.progress.stages_to_come, plan.survey.block
        self.waits_for_earlier_attempt = plan.waits_for_earlier_attempt
        self.replan_on_member_change = plan.replan_on_member_change
        return has_new_winner or plan.update.moves_pods

    def add_waiting_pod(self, pod: Key) -> None:
        self.waiting_pods = self.waiting_pods or set()
        self.waiting_pods.add(pod)

    def take_waiting_pods(self) -> set[Key]:
        pods, self.waiting_pods = self.waiting_pods, None
        return pods or set()


class Membership(NamedTuple):
    group: Key
    set: MemberSet
    member: Member
    since: int
    """The group's revision when the pod began to ask for what it does now."""


_Place = tuple[str, Variant | None, Member]
"""The name of a group, what a pod asks of it, and as what it counts."""


class MembershipIndex:
    """The groups of one target, and the group of each pod."""

    def __init__(self, target: Target) -> None:
        self.groups: dict[Key, GroupState] = {}
        self.pods: dict[Key, Membership] = {}
        assert target.groups
        self._target = target
        self._resource = target.groups
        self._absent: dict[Key, Membership] = {}
        self._by_part: dict[tuple[Key, str], list[MemberSet]] = {}
        """The sets of a gang across workloads, which may have thousands, by their group and their owner."""
        self._undecided: dict[Key, tuple[Key, ...]] = {}
        self._undecided_in: dict[Key, int] = {}

    def is_complete(self, group: Key) -> bool:
        """Whether every pod that is in the group or names it has an up-to-date decision."""
        return group not in self._undecided_in

    def invalidate(self, key: Key, pod: Object | None) -> None:
        """Note that the pod must be decided again."""
        named = pod and self._target.group_of(pod)
        current = self.pods[key].group if key in self.pods else None
        groups = self._undecided.get(key, ())
        for group in (current, (key[0], named) if named else None):
            if group and group not in groups:
                groups += (group,)
                self._undecided_in[group] = self._undecided_in.get(group, 0) + 1
        self._undecided[key] = groups

    def record(self, key: Key, pod: Object | None, decision: Decision | None) -> set[Key]:
        """Take in a decision, or that the pod has ended or gone. Returns the groups that this may concern."""
        concerned = set(self._undecided.pop(key, ()))
        for group in concerned:
            self._undecided_in[group] -= 1
            if not self._undecided_in[group]:
                del self._undecided_in[group]
        for table, place in ((self.pods, self._place_of), (self._absent, _absence_of)):
            old = table.pop(key, None)
            if pod and (found := place(pod, decision)):
                table[key] = new = self._join((pod.namespace, found[0]), *found[1:], old)
                concerned.add(new.group)
            if old:
                self._leave(old, table.get(key))
                concerned.add(old.group)
        return concerned

    def _place_of(self, pod: Object, decision: Decision | None) -> _Place | None:
        variant = decision.variant if decision and decision.desired else None
        leaf = decision.leaf if decision and variant else counted_leaf(self._resource, pod, None)
        named = self._target.group_of(pod)
        name = variant.desired.name if variant else named
        if not name or (member := Member.of(pod, leaf, self._target)) is None:
            return None
        if variant:
            is_kept_out = variant.desired.sizing.has_several_owners and (named != name or is_gated(pod))
            return name, variant, member._replace(is_let_in=False) if is_kept_out else member
        # A pod may name a group and ask for nothing, as after opting out. The scheduler counts it all the same.
        if decision is None or (decision.outcome is not Outcome.WAITING and member.state == "bound"):
            return name, None, member
        is_stray = isinstance(decision.error, OwnerGone) or decision.outcome is Outcome.SKIPPED
        return (name, None, member._replace(is_stray=True)) if is_stray and not is_gated(pod) else None

    def _join(self, group: Key, variant: Variant | None, member: Member, old: Membership | None) -> Membership:
        state = self.groups.get(group) or self.groups.setdefault(group, GroupState())
        group = old.group if old and old.group == group else group  # one tuple, however often the pod is decided
        alike = self._by_part.setdefault(part, []) if (part := _part_key(group, variant)) else state.sets
        joined = next((each for each in alike if _is_same(each.variant, variant)), None)
        if joined is None:
            state.sets.append(joined := MemberSet(variant))
            if part:
                alike.append(joined)
            state.invalidate()
        joined.members[member] += 1
        asks_the_same = old is not None and old.member.leaf == member.leaf and _has_same_terms(old.set, joined)
        if state.replan_on_member_change and not (old and old.set is joined and old.member == member):
            state.invalidate()
        return Membership(group, joined, member, old.since if old and asks_the_same else state.revision)

    def _leave(self, old: Membership, new: Membership | None) -> None:
        state, members = self.groups[old.group], old.set.members
        members[old.member] -= 1
        if not members[old.member]:
            del members[old.member]
        if not members:
            state.sets.remove(old.set)
            if part := _part_key(old.group, old.set.variant):
                self._by_part[part].remove(old.set)
                if not self._by_part[part]:
                    del self._by_part[part]
        if not members or (state.replan_on_member_change and not (new and new.set is old.set)):
            state.invalidate()
        if not state.sets:
            del self.groups[old.group]


def _absence_of(pod: Object, decision: Decision | None) -> _Place | None:
    """A running pod whose workload has joined a gang stays in its old group, and the gang must not wait for it."""
    if decision and decision.part_of and decision.desired is None and is_bound(pod):
        return decision.part_of[0], None, Member(decision.part_of[1], "absent")
    return None


def _part_key(group: Key, variant: Variant | None) -> tuple[Key, str] | None:
    return (group, variant.desired.owner_uid) if variant and variant.desired.sizing.has_several_owners else None


def _is_same(one: Variant | None, other: Variant | None) -> bool:
    return one.agrees_with(other) if one and other else one is other


def _has_same_terms(one: MemberSet, other: MemberSet) -> bool:
    return one is other or bool(one.variant and other.variant and one.variant.has_terms_of(other.variant))
