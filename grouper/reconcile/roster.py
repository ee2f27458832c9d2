"""Which pods ask for which group, and what each decision rested on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from grouper.api import Group, Object
from grouper.decision.reads import Read
from grouper.decision.result import Blueprint, Decision
from kubeio.resources import Key


@dataclass(slots=True, eq=False)
class Wish:
    """A blueprint, and how many members ask for it."""

    blueprint: Blueprint
    group: Group
    workload: Object
    ending: bool
    members: int = 0


@dataclass(slots=True)
class Circle:
    """The live members of one group. Nearly always they agree, so the work for one more does not grow with the gang."""

    wishes: list[Wish] = field(default_factory=list)
    revision: int = 0
    settled_at: int = -1
    """The revision of the wishes that the stored group is known to reflect."""
    waiting: list[Key] = field(default_factory=list)
    """Members to look at again once it is settled."""
    winner: Wish | None = None
    contested: bool = False
    """Whether there was more than one wish when it was last settled."""
    existed: bool = False
    baseline: dict[str, str] | None = None

    @property
    def settled(self) -> bool:
        return self.settled_at == self.revision


class Roster:
    def __init__(self) -> None:
        self.circles: dict[Key, Circle] = {}
        self._seats: dict[Key, tuple[Key, Wish]] = {}
        self._undecided: dict[Key, frozenset[Key]] = {}
        self._undecided_in: Counter[Key] = Counter()

    def group_of(self, pod: Key) -> Key | None:
        return self._seats[pod][0] if pod in self._seats else None

    def is_complete(self, group: Key) -> bool:
        """Whether every pod that sits in the group or names it has an up-to-date decision."""
        return group not in self._undecided_in

    def doubt(self, pod: Key, named_group: Key | None) -> None:
        """The pod must be decided again. Until then its groups are not written, or they could flip and flip back."""
        before = self._undecided.get(pod, frozenset())
        groups = self._undecided[pod] = before.union(filter(None, (self.group_of(pod), named_group)))
        self._undecided_in.update(groups - before)

    def seat(self, pod: Key, decision: Decision | None) -> set[Key]:
        """Record a decision, or that the pod asks for nothing. Returns the groups that this may concern."""
        concerned = set(self._undecided.pop(pod, ()))
        for group in concerned:
            self._undecided_in[group] -= 1
            if not self._undecided_in[group]:
                del self._undecided_in[group]
        left = self._seats.pop(pod, None)
        if decision and decision.blueprint:
            self._seats[pod] = self._join(decision, decision.blueprint)
            concerned.add(self._seats[pod][0])
        if left:
            self._leave(*left)
            concerned.add(left[0])
        return concerned

    def _join(self, decision: Decision, blueprint: Blueprint) -> tuple[Key, Wish]:
        key = blueprint.namespace, blueprint.name
        circle = self.circles.get(key) or self.circles.setdefault(key, Circle())
        ending = decision.ending or blueprint.owner.terminating
        wish = next((each for each in circle.wishes if each.blueprint == blueprint and each.ending == ending), None)
        if wish is None:
            assert decision.group
            circle.wishes.append(wish := Wish(blueprint, decision.group, decision.workload, ending))
            circle.revision += 1
        wish.members += 1
        return key, wish

    def _leave(self, key: Key, wish: Wish) -> None:
        circle = self.circles[key]
        wish.members -= 1
        if not wish.members:
            circle.wishes.remove(wish)
            circle.revision += 1
            if not circle.wishes:
                del self.circles[key]


class Dependencies:
    """The reads behind each pod's decision, both ways round."""

    def __init__(self) -> None:
        self._reads: dict[Key, tuple[Read, ...]] = {}
        self._readers: dict[Read, tuple[Read, set[Key]]] = {}  # the first copy of a read is shared by all its readers

    def readers(self, read: Read) -> Collection[Key]:
        return self._readers[read][1] if read in self._readers else ()

    def replace(self, pod: Key, reads: Collection[Read]) -> None:
        for read in self._reads.pop(pod, ()):
            if read not in reads:
                self._readers[read][1].discard(pod)
                if not self._readers[read][1]:
                    del self._readers[read]
        shared = []
        for read in reads:
            first, readers = self._readers.get(read) or self._readers.setdefault(read, (read, set()))
            readers.add(pod)
            shared.append(first)
        if shared:
            self._reads[pod] = tuple(shared)
