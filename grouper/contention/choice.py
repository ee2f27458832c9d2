"""Who gives way to whom. `choose` is pure: the same room and gangs always give the same answer.

Each waiter, best-ranked first, gets the first of these that makes it whole:

1. Nothing, if it fits already.
2. Starting again in other domains.
3. The room of stalled gangs, the last-ranked first, and only of those that it needs.
4. Both of those.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from grouper.contention.room import PODS, Pod, Room, Tie

FITS = "it fits in the room that is free, so see what the scheduler says"
IS_HELPED = "room is being made for it"
NO_RIVAL = "nobody gives way, as no other stalled gang holds room that it could use"
TOO_LARGE = "nobody gives way, as the room of the other stalled gangs would not be enough"
OUTRANKED = "has a higher priority"
SPARED = "has given way to this namespace too often"
OVER_BUDGET = "has a PodDisruptionBudget that allows too few evictions"


@dataclass(eq=False)
class Contender:
    """A gang that waits for the scheduler, whether it has started in part or not at all."""

    namespace: str
    name: str
    priority: int
    created: str
    bound: Sequence[Pod]
    lacking: Sequence[Pod]
    """The waiting pods that would bring it to its minimum."""
    is_waiter: bool = True
    """It has waited for the timeout, and its size is known."""
    is_stalled: bool = False
    why_it_stays: str = ""
    """Why it never gives way, or not just now. It continues "the gang"."""
    why_not_helped: str = ""
    """Why nobody may give way to it just now."""
    has_turn: bool = False
    """An earlier round is making room for it."""
    may_stand_aside: bool = False
    """It could take room without becoming whole, or ahead of a better-ranked gang, and may be held to prevent that."""
    budgets: Mapping[Hashable, int] = field(default_factory=dict)
    """How many evictions of each disruption budget its bound pods would use."""
    spared_from: Collection[str] = ()
    """The namespaces that it does not give way to."""
    is_doubted: bool = False
    """It has seemed to fit for a whole timeout, and the scheduler has not placed it."""
    is_unsure: bool = False
    """It has needs that the count does not follow."""

    @property
    def rank(self) -> tuple[int, str, str, str]:
        """The best sorts first."""
        return -self.priority, self.created, self.namespace, self.name

    @cached_property
    def holds(self) -> frozenset[Hashable]:
        """The nodes and the limits that it has a part of."""
        return frozenset(each for pod in self.bound for each in (pod.node, *pod.charges))

    def wants(self, *, is_move: bool = False) -> frozenset[Hashable]:
        """The nodes and the limits that it could use."""
        pods = (*self.bound, *self.lacking) if is_move else self.lacking
        nodes = {pod.nodes_if_moved if is_move else pod.nodes for pod in pods}
        limits = frozenset(limit for pod in pods for limit in pod.charges)
        return next(iter(nodes)) if len(nodes) == 1 and not limits else limits.union(*nodes)

    def why_not_for(self, waiter: Contender) -> str:
        """Why it neither gives way nor stands aside for this waiter. Empty if it may."""
        return OUTRANKED if self.priority > waiter.priority else SPARED if waiter.namespace in self.spared_from else ""


@dataclass(eq=False)
class Deal:
    """Gangs that give way, and those that their room makes whole. It depends on no other deal."""

    winners: list[Contender] = field(default_factory=list)
    victims: list[Contender] = field(default_factory=list)
    """A gang that moves is in both lists."""
    moves: dict[Contender, dict[str, dict[str, str]]] = field(default_factory=dict)
    """For each gang that moves: the node selector for each leaf."""
    bystanders: list[Contender] = field(default_factory=list)
    """They must not take the room first."""


@dataclass
class Choice:
    deals: list[Deal] = field(default_factory=list)
    reasons: dict[Contender, str] = field(default_factory=dict)
    """For each waiter, why nobody gives way for it, or `IS_HELPED`."""
    fitting: dict[Contender, set[str]] = field(default_factory=dict)
    """The waiters that fit already, with the nodes that they would take."""


def choose(room: Room, gangs: Sequence[Contender], budgets: Mapping[Hashable, int]) -> Choice:
    """Find the deals that make waiters whole. `budgets` is the evictions that each allows. `room` is used up."""
    chooser = _Chooser(room, sorted(gangs, key=lambda gang: gang.rank), Counter(budgets))
    for waiter in sorted(chooser.gangs, key=lambda gang: not gang.has_turn):
        if waiter.is_waiter and waiter not in chooser.victims:
            chooser.choice.reasons[waiter] = chooser.serve(waiter)
    chooser.add_bystanders()
    return chooser.choice


class _Chooser:
    def __init__(self, room: Room, gangs: Sequence[Contender], budgets: Counter[Hashable]) -> None:
        self.gangs, self.choice = gangs, Choice()
        self.victims: set[Contender] = set()
        self._room, self._budgets = room, budgets
        self._stalled = dict.fromkeys(gang for gang in reversed(gangs) if gang.is_stalled and not gang.has_turn)
        """Those that have neither won nor lost yet, the last-ranked first."""
        self._deal_at: dict[Hashable, Deal] = {}
        """For each node or limit, the deal that frees some of it."""
        self._taken: dict[Contender, set[Hashable]] = {}
        """The nodes and the limits that each winner is counted on."""
        self._hopeless: dict[Hashable, str] = {}

    def serve(self, waiter: Contender) -> str:
        """Make the waiter whole if that can be done. Returns the reason to report."""
        with self._room.trial():
            nodes = {self._room.node_of(pod) for pod in waiter.lacking} if self._place(waiter) else None
        if nodes is not None:
            return self._serve_fitting(waiter, nodes)
        if waiter.has_turn or waiter.why_not_helped:
            return IS_HELPED if waiter.has_turn else waiter.why_not_helped
        if (likeness := _likeness(waiter)) in self._hopeless:
            return self._hopeless[likeness]
        may_move = waiter in self._stalled and not waiter.why_it_stays and self._is_within_budgets(waiter, Counter())
        may_move = may_move and bool(self._anchors(waiter))
        if may_move and self._fits_without([], waiter, is_move=True):
            return self._strike_deal(waiter, [], is_move=True)
        for is_move in (False, True) if may_move else (False,):
            if victims := self._fewest_victims(waiter, is_move=is_move):
                return self._strike_deal(waiter, victims, is_move=is_move)
        return self._hopeless.setdefault(likeness, self._why_nobody(waiter))

    def add_bystanders(self) -> None:
        deals = [(deal, set().union(*map(self._taken.__getitem__, deal.winners))) for deal in self.choice.deals]
        for gang in self.gangs if deals else ():
            is_settled = gang in self.victims or gang in self._taken or gang.has_turn
            if gang.may_stand_aside and not is_settled and (gang.is_doubted or gang not in self.choice.fitting):
                wants = gang.wants()
                for deal, taken in deals:
                    if not (wants.isdisjoint(taken) or all(map(gang.why_not_for, deal.winners))):
                        deal.bystanders.append(gang)
                        break

    def _serve_fitting(self, waiter: Contender, nodes: set[str]) -> str:
        touches_deal = not self._deal_at.keys().isdisjoint(nodes.union(*(pod.charges for pod in waiter.lacking)))
        if touches_deal and not (waiter.is_doubted or waiter.has_turn or waiter.why_not_helped):
            return self._strike_deal(waiter, [], is_move=False)  # it uses what an earlier winner leaves over
        self.choice.fitting[waiter] = nodes
        if not waiter.is_doubted:
            self._place(waiter)
            self._stalled.pop(waiter, None)  # it is only slow
        elif waiter.is_unsure and not (waiter.why_not_helped or waiter.has_turn):
            # The free devices are evidently of no use to it. Those of a stalled gang may be, which is worth a try.
            with self._room.trial():
                self._room.fill({name for pod in waiter.lacking for name in pod.devices or [PODS]})
                victims = self._fewest_victims(waiter, is_move=False)
            if victims:
                return self._strike_deal(waiter, victims, is_move=False)
        return IS_HELPED if waiter.has_turn else FITS

    def _fewest_victims(self, waiter: Contender, *, is_move: bool) -> list[Contender]:
        """Stalled gangs whose room is enough, and of which none can be left out. Empty if there are no such."""
        candidates, victims = self._candidates(waiter, is_move=is_move), list[Contender]()
        while more := list(islice(candidates, len(victims) or 1)):  # doubling keeps the number of tries small
            victims += more
            if self._fits_without(victims, waiter, is_move=is_move):
                for gang in victims[::-1]:
                    others = [each for each in victims if each is not gang]
                    victims = others if self._fits_without(others, waiter, is_move=is_move) else victims
                return victims
        return []

    def _candidates(self, waiter: Contender, *, is_move: bool) -> Iterator[Contender]:
        wants, spent = waiter.wants(is_move=is_move), Counter(waiter.budgets if is_move else {})
        for gang in self._stalled:
            is_in_the_way = gang is not waiter and not gang.holds.isdisjoint(wants)
            may_give_way = is_in_the_way and not (gang.why_it_stays or gang.why_not_for(waiter))
            if may_give_way and self._is_within_budgets(gang, spent):
                spent.update(gang.budgets)
                yield gang

    def _is_within_budgets(self, gang: Contender, spent: Counter[Hashable]) -> bool:
        return all(spent[budget] + count <= self._budgets[budget] for budget, count in gang.budgets.items())

    def _fits_without(self, victims: Iterable[Contender], waiter: Contender, *, is_move: bool) -> bool:
        with self._room.trial():
            self._room.remove(pod for gang in victims for pod in gang.bound)
            return self._move(waiter) if is_move else self._place(waiter)

    def _place(self, waiter: Contender) -> bool:
        return self._room.place(waiter.lacking, self._anchors(waiter))

    def _move(self, waiter: Contender) -> bool:
        """Place all of the gang afresh. Merely repacking it where it is does not count, as nothing could steer that."""
        self._room.remove(waiter.bound)
        if not self._room.place([*waiter.bound, *waiter.lacking], {}, is_move=True):
            return False
        anchors = self._anchors(waiter)
        return any(self._domain_of(pod, tie) != anchors.get(tie) for pod in waiter.bound for tie in pod.ties)

    def _anchors(self, gang: Contender) -> dict[Tie, str]:
        nodes = self._room.nodes
        return {
            tie: nodes[pod.node].labels.get(tie.label, "")
            for pod in gang.bound
            if pod.node in nodes
            for tie in pod.ties
        }

    def _domain_of(self, pod: Pod, tie: Tie) -> str:
        return self._room.nodes[self._room.node_of(pod)].labels[tie.label]

    def _strike_deal(self, waiter: Contender, victims: list[Contender], *, is_move: bool) -> str:
        """Book the waiter in the victims' room, and join the deals whose room it also relies on."""
        deal = Deal([waiter], [*victims, waiter] if is_move else victims)
        self._room.remove(pod for gang in victims for pod in gang.bound)
        pods = [*waiter.bound, *waiter.lacking] if is_move else waiter.lacking
        is_placed = self._move(waiter) if is_move else self._place(waiter)
        if is_move:
            deal.moves[waiter] = {
                pod.leaf: {tie.label: self._domain_of(pod, tie) for tie in pod.ties} for pod in pods if pod.ties
            }
        # After a try, the room is not what it was counted on, and a greedy fit may then come out otherwise.
        nodes = map(self._room.node_of, pods) if is_placed else ()
        self._taken[waiter] = {*nodes, *(limit for pod in pods for limit in pod.charges)}
        for gang in (waiter, *victims):
            self._stalled.pop(gang, None)
        for gang in deal.victims:
            self.victims.add(gang)
            self._budgets.subtract(gang.budgets)
        relied_on = set(map(self._deal_at.get, self._taken[waiter]))
        for earlier in [each for each in self.choice.deals if each in relied_on]:
            self.choice.deals.remove(earlier)
            deal = Deal(earlier.winners + deal.winners, earlier.victims + deal.victims, earlier.moves | deal.moves)
        self.choice.deals.append(deal)
        self._deal_at |= {each: deal for gang in deal.victims for each in gang.holds}
        return IS_HELPED

    def _why_nobody(self, waiter: Contender) -> str:
        wants = waiter.wants()
        rivals = [gang for gang in self._stalled if gang is not waiter and not gang.holds.isdisjoint(wants)]
        for gang in rivals:
            over_budget = "" if self._is_within_budgets(gang, Counter()) else OVER_BUDGET
            if why := gang.why_it_stays or gang.why_not_for(waiter) or over_budget:
                return f"nobody gives way, as a stalled gang in its way {why}"
        return TOO_LARGE if rivals else NO_RIVAL


def _likeness(waiter: Contender) -> Hashable:
    """Equal for waiters that must fail alike, such as the thousands of waiting pods of a Deployment."""
    if waiter.bound or any(pod.ties or pod.avoids for pod in waiter.lacking):
        return waiter
    pods = tuple((*pod.amounts.items(), pod.share, pod.nodes, *pod.charges) for pod in waiter.lacking)
    return waiter.priority, waiter.namespace, pods
