"""A group's pods, reduced to the few facts that a plan depends on, so that a gang of any size is a small table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from grouper.api import Object
from grouper.model.decision import Decision, Variant
from grouper.model.groups import MemberFacts, Requests
from grouper.model.target import Target
from kubeio.interning import Interner
from kubeio.quantities import pod_requests


class Member(NamedTuple):
    leaf: str | None
    """Where the pod belongs."""
    state: Literal["pending", "bound", "succeeded"] = "pending"
    """Bound means on a node, not finished and not being deleted."""
    bound_in: str | None = None
    """The leaf that the scheduler counts a bound pod in. It differs from `leaf` until the pod is labelled again."""
    adopted: bool = False
    """It is bound, and the scheduler's own grouper chose its group."""
    requests: Requests = ()
    """Only where the target's group needs them."""

    @classmethod
    def of(cls, pod: Object, leaf: str | None, target: Target) -> Member | None:
        """None for a pod that counts for nothing."""
        resource = target.groups
        if pod.succeeded and resource and resource.counts_succeeded:
            return cls(None, "succeeded")
        if pod.finished or pod.terminating:
            return None
        requests = _requests(pod, target)
        if not pod.data["spec"].get("nodeName"):
            return _shared(cls(leaf, requests=requests))
        if resource is None or target.group_of(pod) is None:  # it was created with a node, and is about to be patched
            return cls(leaf, "bound", leaf, requests=requests)
        return _shared(cls(leaf, "bound", resource.leaf_of(pod, leaf), not target.is_marked(pod), requests))


_shared = Interner[Member]().shared
"""The reconciler keeps a Member for each pod, and most are equal."""


def _requests(pod: Object, target: Target) -> Requests:
    is_needed = target.groups is not None and target.groups.uses_requests
    return tuple(sorted(pod_requests(pod.data["spec"]).items())) if is_needed else ()


@dataclass(slots=True, eq=False)
class MemberSet:
    """The members that ask for the same variant of their group."""

    variant: Variant | None
    """None for pods that ask for nothing and still count, such as a bound one that the rules would now move."""
    members: Counter[Member] = field(default_factory=Counter)

    @classmethod
    def of_new_pod(cls, decision: Decision, target: Target) -> MemberSet:
        members: Counter[Member] = Counter()
        members[Member(decision.leaf, requests=_requests(decision.pod, target))] = 1
        return cls(decision.variant, members)


class Counts:
    """Live and bound pods by leaf."""

    def __init__(self, sets: Iterable[MemberSet] = ()) -> None:
        self.live: Counter[str | None] = Counter()
        self.bound: Counter[str | None] = Counter()
        self.succeeded = 0
        self.has_adopted = False
        self._requests: dict[str | None, Counter[Requests]] = {}
        for each in sets:
            for member, count in each.members.items():
                self._add(member, count)

    @property
    def facts(self) -> MemberFacts:
        return MemberFacts(self._requests, self.bound.total(), self.succeeded)

    def _add(self, member: Member, count: int) -> None:
        if member.state == "succeeded":
            self.succeeded += count
            return
        self.live[member.leaf] += count
        self._requests.setdefault(member.leaf, Counter())[member.requests] += count
        if member.state == "bound":
            self.bound[member.bound_in] += count
            self.has_adopted |= member.adopted
