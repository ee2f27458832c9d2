"""Random clusters and mixes of gangs, played against `choose` with a scheduler that knows nothing of it.

The pods of one gang are all alike here, so whether they fit has an exact answer, which is worked out apart from `Room`.
"""

import random
from dataclasses import dataclass, field
from unittest import mock

import pytest

from grouper.contention import choice
from grouper.contention.choice import Contender, choose
from grouper.contention.room import ONE, Node, Pod, Room, Tie

GPU, SEEDS = "nvidia.com/gpu", range(400)


@dataclass(eq=False)
class Workload:
    name: str
    stages: list[int]
    gpus: int
    priority: int
    in_one_rack: bool
    is_limited: bool
    serves: bool
    keeps_later_stages: bool
    """As a JobSet does when its first stage is evicted. A LeaderWorkerSet starts again from its leader."""
    nodes: list[str] = field(default_factory=list)
    created: int = 1
    """How many of its stages exist."""
    steered_to: str = ""
    helped_at: int = 0

    @property
    def lacks(self):
        return sum(self.stages[: self.created]) - len(self.nodes)

    @property
    def has_stage_to_come(self):
        return self.created < len(self.stages)

    @property
    def is_stalled(self):
        return bool(self.nodes and self.lacks)

    @property
    def may_be_helped(self):
        return self.lacks and (self.nodes or not self.has_stage_to_come) and self.created > self.helped_at


class World:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.nodes = {f"{dice.choice('abc')}{each}": dice.choice([1, 1, 2, 4]) for each in range(dice.randint(2, 9))}
        self.limit = dice.randint(3, 8)
        self.workloads = [
            Workload(
                f"w{each:02}",
                [dice.randint(1, 3) for _ in range(dice.choice([1, 2, 2, 2, 3]))],
                dice.choice([1, 1, 1, 2]),
                dice.choice([0, 0, 0, 1]),
                *(dice.random() < chance for chance in (0.3, 0.3, 0.1, 0.5)),
            )
            for each in range(dice.randint(2, 10))
        ]
        self.evictions = self.moves = 0

    def seats(self, gang, without=(), rack=""):
        """For each domain in which the gang's lacking pods fit: a node for each pod that would."""
        staying = [each for each in self.workloads if each not in without]
        own = gang.nodes if gang in staying else []
        needed = sum(gang.stages[: gang.created]) - len(own)
        charged = sum(len(each.nodes) * each.gpus for each in staying if each.is_limited)
        if gang.is_limited and charged + needed * gang.gpus > self.limit:
            return []
        free = {node: gpus - sum(e.nodes.count(node) * e.gpus for e in staying) for node, gpus in self.nodes.items()}
        seats = [node for node, gpus in free.items() for _ in range(gpus // gang.gpus)]
        racks = [""] if not gang.in_one_rack else own[0][0] if own else rack or "abc"
        found = [[node for node in seats if node.startswith(each)] for each in racks]
        return [each for each in found if len(each) >= needed]

    def place(self, gang):
        """Bind the pods that exist, all or none, in the smallest domain that holds them."""
        if not (gang.lacks and (domains := self.seats(gang, rack=gang.steered_to))):
            return False
        gang.nodes += self.dice.sample(min(domains, key=len), gang.lacks)
        gang.steered_to = ""
        return True

    def schedule(self, held=()):
        """Every first stage that fits is placed before any operator creates a second one."""
        while True:
            free = [gang for gang in self.workloads if gang not in held]
            placed = [self.place(gang) for gang in self.dice.sample(free, len(free))]
            advancing = [gang for gang in free if not gang.lacks and gang.has_stage_to_come]
            for gang in advancing:
                gang.created += 1
            if not (any(placed) or advancing):
                return

    def contender(self, gang):
        def pod(node=""):
            charges = {"queue": gang.gpus * ONE} if gang.is_limited else {}
            ties, nodes = [Tie("", "rack")] if gang.in_one_rack else [], frozenset(self.nodes)
            return Pod({GPU: gang.gpus * ONE}, node, charges=charges, nodes=nodes, nodes_if_moved=nodes, ties=ties)

        return Contender(
            *("ml", gang.name, gang.priority, gang.name),
            bound=list(map(pod, gang.nodes)),
            lacking=[pod() for _ in range(gang.lacks)],
            is_waiter=bool(gang.nodes) or not gang.has_stage_to_come,
            is_stalled=gang.is_stalled,
            why_it_stays="still serves" if gang.serves else "",
            why_not_helped="" if gang.created > gang.helped_at else "it has had its turn",
            may_stand_aside=bool(gang.nodes) or gang.has_stage_to_come,
        )

    def play_a_round(self):
        """Returns whether anybody gave way."""
        real = {self.contender(gang): gang for gang in self.workloads}
        nodes = [Node(name, {"rack": name[0]}, {GPU: gpus * ONE}) for name, gpus in self.nodes.items()]
        room = Room(nodes, [pod for each in real for pod in each.bound], {"queue": self.limit * ONE})
        deals = choose(room, [each for each in real if each.lacking], {}).deals
        self.check_the_best_wins([real[each] for deal in deals for each in deal.winners])
        for deal in deals:
            self.check_nothing_is_lost_in_vain(
                *([real[each] for each in side] for side in (deal.winners, deal.victims))
            )
        for deal in deals:
            for gang in map(real.get, deal.winners):
                gang.helped_at = gang.created
            for gang in map(real.get, deal.victims):
                gang.nodes, gang.created = [], gang.created if gang.keeps_later_stages else 1
                self.evictions += 1
            for mover, domains in deal.moves.items():
                real[mover].steered_to = domains[""]["rack"]
                self.moves += 1
        winners = {real[each] for deal in deals for each in deal.winners}
        self.schedule(held=set(self.workloads) - winners)
        assert not deals or any(gang.nodes for gang in winners)
        for gang in self.workloads:
            gang.steered_to = ""
        self.schedule()
        return bool(deals)

    def could_be_helped(self, gang):
        rivals = [e for e in self.workloads if e.is_stalled and not e.serves and e.priority <= gang.priority]
        may_move = gang in rivals and gang.in_one_rack
        elsewhere = [seats for seats in self.seats(gang, rivals) if may_move and seats[0][0] != gang.nodes[0][0]]
        return gang.may_be_helped and bool(self.seats(gang, set(rivals) - {gang}) or elsewhere)

    def check_the_best_wins(self, winners):
        ranked = sorted(filter(self.could_be_helped, self.workloads), key=lambda gang: (-gang.priority, gang.name))
        assert ranked[0] in winners if ranked else not winners, "a waiter that could be helped was not"

    def check_nothing_is_lost_in_vain(self, winners, victims):
        assert all(gang.is_stalled and not gang.serves for gang in victims)
        assert max(gang.priority for gang in victims) <= max(gang.priority for gang in winners)
        assert any(self.seats(gang, victims) for gang in winners), "the room makes nobody whole"
        if len(winners) == 1 and not winners[0].is_limited:
            for spared in set(victims) - set(winners):
                fits = self.seats(winners[0], set(victims) - {spared})
                assert not fits or winners[0] in victims or self.was_contested(fits), "a victim was not needed"

    def was_contested(self, fits):
        """Whether the winner would fit only in room that is free, which an earlier winner may have been given."""
        used = {node: sum(each.nodes.count(node) * each.gpus for each in self.workloads) for node in self.nodes}
        return any(used[node] < self.nodes[node] for seats in fits for node in seats)


def play(seed):
    """To the end: whenever all is at rest, a whole gang finishes."""
    world = World(seed)
    while True:
        world.schedule()
        for _ in range(sum(len(gang.stages) for gang in world.workloads) + 1):
            if not world.play_a_round():
                break
        else:
            raise AssertionError("it does not come to rest")
        if not (whole := [gang for gang in world.workloads if not gang.lacks]):
            return world
        world.workloads.remove(world.dice.choice(whole))
        for gang in world.workloads:
            gang.helped_at = 0  # its back-off has passed


def test_every_run_comes_to_rest_with_no_waiter_that_could_be_helped_and_no_loss_in_vain():
    worlds = list(map(play, SEEDS))
    assert sum(world.evictions for world in worlds) > len(worlds)
    assert sum(world.moves for world in worlds) > len(worlds) / 20


def every_candidate(chooser, waiter, *, is_move):
    victims = list(chooser._candidates(waiter, is_move=is_move))
    return victims if chooser._fits_without(victims, waiter, is_move=is_move) else []


@pytest.mark.parametrize(
    ("owner", "name", "fault", "found"),
    [
        (choice._Chooser, "_fewest_victims", every_candidate, "a victim was not needed"),
        (choice._Chooser, "_fewest_victims", lambda *_, **__: [], "a waiter that could be helped was not"),
        (Contender, "rank", property(lambda gang: gang.name[::-1]), "a waiter that could be helped was not"),
    ],
    ids=["evicts too many", "helps nobody", "ignores rank"],
)
def test_the_simulation_finds_a_choice_that_is_broken_on_purpose(owner, name, fault, found):
    with mock.patch.object(owner, name, fault), pytest.raises(AssertionError, match=found):
        list(map(play, SEEDS))
