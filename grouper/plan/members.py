"""A group's pods, reduced to the few facts that a plan depends on, so that a gang of any size is a small table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from grouper.api import Object
from grouper.model.decision import Decision, Variant
from grouper.targets.base import Writer


class Member(NamedTuple):
    leaf: str | None
    """Where the pod belongs."""
    state: Literal["pending", "bound", "succeeded"] = "pending"
    """Bound means on a node, not finished and not being deleted."""
    bound_in: str | None = None
    """The leaf that the scheduler counts a bound pod in. It differs from `leaf` until the pod is labelled again."""
    adopted: bool = False
    """It is bound, and KAI's grouper chose its group."""

    @classmethod
    def of(cls, pod: Object, leaf: str | None, writer: Writer) -> Member | None:
        """None for a pod that counts for nothing."""
        if pod.succeeded and writer.counts_succeeded:
            return cls(None, "succeeded")
        if pod.finished or pod.terminating:
            return None
        if not pod.data["spec"].get("nodeName"):
            return cls(leaf)
        if writer.group_of(pod) is None:
            return cls(leaf, "bound", leaf)  # it was created with a node, and is about to get its marks
        return cls(leaf, "bound", writer.leaf_of(pod, leaf), adopted=not writer.is_marked(pod))


@dataclass(slots=True, eq=False)
class MemberSet:
    """The members that ask for the same variant of their group."""

    variant: Variant | None
    """None for pods that ask for nothing and still count, such as a bound one that the rules would now move."""
    members: Counter[Member] = field(default_factory=Counter)

    @classmethod
    def of_new_pod(cls, decision: Decision) -> MemberSet:
        return cls(decision.variant, Counter([Member(decision.leaf)]))


class Counts:
    """Live and bound pods by leaf."""

    def __init__(self, sets: Iterable[MemberSet] = ()) -> None:
        self.live: Counter[str | None] = Counter()
        self.bound: Counter[str | None] = Counter()
        self.succeeded = 0
        self.has_adopted = False
        for each in sets:
            for member, count in each.members.items():
                self._add(member, count)

    def _add(self, member: Member, count: int) -> None:
        if member.state == "succeeded":
            self.succeeded += count
            return
        self.live[member.leaf] += count
        if member.state == "bound":
            self.bound[member.bound_in] += count
            self.has_adopted |= member.adopted
