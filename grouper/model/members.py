"""A group's pods, reduced to the few facts that a plan depends on, so that a gang of any size is a small table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from grouper import marks
from grouper.api import Object
from grouper.model.decision import Decision, Variant
from grouper.model.groups import (
    CountsSucceededPods,
    CountsTerminatingPods,
    MemberFacts,
    PodResources,
    ReservesResources,
    counted_leaf,
)
from grouper.model.target import Target, gates_of
from kubeio.interning import Interner
from kubeio.quantities import pod_requests


class Member(NamedTuple):
    leaf: str | None
    """Where the pod belongs."""
    state: Literal["pending", "bound", "succeeded", "leaving", "absent"] = "pending"
    """Bound means on a node, not finished and not being deleted. Absent means that, but in another group.
    Pods that have succeeded or are leaving their node are members only if the scheduler counts them."""
    bound_in: str | None = None
    """The leaf that the scheduler counts a bound pod in. It differs from `leaf` until the pod is labelled again."""
    is_unmarked: bool = False
    """It is bound, and somebody else chose its group."""
    resources: PodResources = ()
    """Only where the target's group needs them."""
    foreign_gate: str = ""
    """The first scheduling gate that another controller has put on the pod."""
    is_let_in: bool = True
    """It names the group and lacks podmuster's gate, so the scheduler counts it. Kept only where a plan needs it."""
    is_stray: bool = False
    """The scheduler counts it, and it is no part of the gang: its owner has gone, or it waits and has opted out."""

    @classmethod
    def of(cls, pod: Object, leaf: str | None, target: Target) -> Member | None:
        """The facts about a stored pod, or None if it counts for nothing."""
        resource = target.groups
        if pod.succeeded and isinstance(resource, CountsSucceededPods):
            return cls(None, "succeeded")
        if pod.finished or pod.terminating:
            is_counted = isinstance(resource, CountsTerminatingPods) and not pod.finished and pod.text("spec.nodeName")
            return cls(None, "leaving") if is_counted else None
        resources = _resources(pod, target)
        if not pod.data["spec"].get("nodeName"):
            gate = next((name for name in gates_of(pod) if name != marks.GATE), "")
            return _shared(cls(leaf, resources=resources, foreign_gate=gate))
        if resource is None or target.group_of(pod) is None:  # it was created with a node, and is about to be patched
            return cls(leaf, "bound", leaf, resources=resources)
        return _shared(cls(leaf, "bound", counted_leaf(resource, pod, leaf), not target.is_marked(pod), resources))


_shared = Interner[Member]().shared
"""The reconciler keeps a Member for each pod, and most are equal."""


def _resources(pod: Object, target: Target) -> PodResources:
    is_needed = isinstance(target.groups, ReservesResources) and target.groups.reserves
    return tuple(sorted(pod_requests(pod.data["spec"]).items())) if is_needed else ()


@dataclass(slots=True, eq=False)
class MemberSet:
    """The members that ask for the same variant of their group."""

    variant: Variant | None
    """None for pods that ask for nothing and still count, such as a bound one that the rules would now move."""
    members: Counter[Member] = field(default_factory=Counter)

    @classmethod
    def of_new_pod(cls, decision: Decision, target: Target) -> MemberSet:
        return cls(decision.variant, Counter([Member(decision.leaf, resources=_resources(decision.pod, target))]))


def current_variants(sets: Sequence[MemberSet]) -> list[Variant]:
    """The variants that count. Pods of an earlier attempt, or of an owner that is being deleted, are about to go."""
    variants = [each.variant for each in sets if each.variant]
    if len(variants) <= 1:
        return variants
    newest = max((not each.owner_is_terminating, each.group.attempt) for each in variants)
    return [each for each in variants if (not each.owner_is_terminating, each.group.attempt) == newest]


class Counts:
    """Live and bound pods by leaf."""

    def __init__(self, sets: Iterable[MemberSet] = ()) -> None:
        self.live: Counter[str | None] = Counter()
        self.bound: Counter[str | None] = Counter()
        self.succeeded = self.leaving = 0
        self.has_unmarked = False
        """Whether somebody else chose the group of a bound pod."""
        self.foreign_gates: Counter[str] = Counter()
        self._resources: dict[str | None, Counter[PodResources]] = {}
        for each in sets:
            for member, count in each.members.items():
                self._add(member, count)

    @property
    def facts(self) -> MemberFacts:
        return MemberFacts(self._resources, self.bound.total(), self.succeeded)

    def _add(self, member: Member, count: int) -> None:
        if member.is_stray or member.state == "absent":
            return
        if member.state == "succeeded":
            self.succeeded += count
            return
        if member.state == "leaving":
            self.leaving += count
            return
        self.live[member.leaf] += count
        self._resources.setdefault(member.leaf, Counter())[member.resources] += count
        if member.state == "bound":
            self.bound[member.bound_in] += count
            self.has_unmarked |= member.is_unmarked
        elif member.foreign_gate:
            self.foreign_gates[member.foreign_gate] += count
