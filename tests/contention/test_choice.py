"""`choose`, on small clusters that are written out by hand."""

from collections import Counter

import pytest

from grouper.api import Gang, Subgroup
from grouper.contention import choice
from grouper.contention.choice import Contender, choose
from grouper.contention.room import ONE, Avoidance, Node, Pod, Room, Share, Tie
from grouper.model.flat import lacking

GPU, RACK = "nvidia.com/gpu", Tie("", "rack")


class Scene:
    """Nodes are given as name=GPUs. The first letter of a name is its rack."""

    def __init__(self, **nodes):
        self.nodes = [Node(name, {"rack": name[0], "host": name}, {GPU: n * ONE}, 80) for name, n in nodes.items()]
        self.gangs, self.others = [], []

    def pod(self, node="", gpus=1, **more):
        everywhere = frozenset(each.name for each in self.nodes)
        return Pod(
            {GPU: gpus * ONE} if gpus else {}, node, **{"nodes": everywhere, "nodes_if_moved": everywhere} | more
        )

    def gang(self, name, on="", lacks=1, pod=(), **more):
        """Each is younger than the one before. `on` lists the nodes of its bound pods."""
        bound, waiting = [self.pod(node, **dict(pod)) for node in on.split()], range(lacks)
        given = {"namespace": "ml", "priority": 0, "is_stalled": bool(on)} | more
        lacked = [self.pod(**dict(pod)) for _ in waiting]
        self.gangs.append(Contender(name=name, created=f"{len(self.gangs):09}", bound=bound, lacking=lacked, **given))
        return self.gangs[-1]

    def choose(self, limits=(), budgets=()):
        pods = [*self.others, *(pod for gang in self.gangs for pod in gang.bound)]
        self.choice = choose(Room(self.nodes, pods, dict(limits)), self.gangs, dict(budgets))
        return [(names(deal.winners), names(deal.victims)) for deal in self.choice.deals]


def names(gangs):
    return " ".join(sorted(gang.name for gang in gangs))


def test_all_waiters_are_served_at_once_at_the_cost_of_the_last():
    scene = Scene(**{f"n{each}": 1 for each in range(5)})
    for each in range(5):
        scene.gang(f"g{each}", f"n{each}", may_stand_aside=True)
    assert scene.choose() == [("g0", "g4"), ("g1", "g3")]
    assert [names(deal.bystanders) for deal in scene.choice.deals] == ["g2", ""]


@pytest.mark.parametrize(
    ("young", "deals", "reason"),
    [
        ({}, [("old", "young")], choice.IS_HELPED),
        ({"priority": 1}, [("young", "old")], None),
        ({"priority": 1, "why_not_helped": "not now"}, [], choice.OUTRANKED),
        ({"why_it_stays": "still serves"}, [("young", "old")], "still serves"),
        ({"spared_from": {"ml"}, "why_not_helped": "not now"}, [], choice.SPARED),
        ({"budgets": {"pdb": 2}, "why_not_helped": "not now"}, [], choice.OVER_BUDGET),
        ({"is_stalled": False, "is_waiter": False}, [], choice.NO_RIVAL),
    ],
)
def test_who_gives_way(young, deals, reason):
    scene = Scene(a=2, b=2)
    old, _ = scene.gang("old", "a a"), scene.gang("young", "b b", **young)
    assert scene.choose(budgets={"pdb": 1}) == deals
    assert reason in scene.choice.reasons[old] if reason else old not in scene.choice.reasons


def test_only_the_victims_that_are_needed_lose_their_pods():
    scene = Scene(a=2, b=1, c=1)
    scene.gang("wide", lacks=1, pod={"gpus": 2})
    for name, nodes in (("useful", "a a"), ("small", "b"), ("tiny", "c")):
        scene.gang(name, nodes, lacks=9)
    assert scene.choose() == [("wide", "useful")]


def test_a_second_winner_takes_what_the_first_leaves_over():
    scene = Scene(a=2)
    scene.gang("first"), scene.gang("second"), scene.gang("stalled", "a a", lacks=9)
    assert scene.choose() == [("first second", "stalled")]


def test_victims_share_a_budget():
    scene = Scene(**{f"n{each}": 1 for each in range(4)})
    for each in range(4):
        scene.gang(f"g{each}", f"n{each}", budgets={"pdb": 1})
    assert scene.choose(budgets={"pdb": 1}) == [("g0", "g3")]


def test_a_full_queue_counts_as_full_nodes_do():
    scene, charged = Scene(a=9, b=9), {"charges": {"team": ONE}}
    scene.gang("old", "a a", 3, charged), scene.gang("young", "b b", 3, charged), scene.gang("other", "b", 99)
    assert scene.choose(limits={"team": 5 * ONE}) == [("old", "young")]


def test_a_gang_moves_before_another_gives_way_for_it():
    scene = Scene(a=2, b=2)
    mover = scene.gang("mover", "a", pod={"ties": [RACK]})
    scene.gang("other", "a", lacks=9)
    assert scene.choose() == [("mover", "mover")]
    assert scene.choice.deals[0].moves == {mover: {"": {"rack": "b"}}}


def test_a_gang_moves_into_the_rack_that_another_gives_up():
    scene = Scene(a=1, b=2)
    scene.gang("mover", "a", pod={"ties": [RACK]}), scene.gang("other", "b", lacks=9)
    assert scene.choose() == [("mover", "mover other")]


def test_each_job_of_a_gang_gets_a_domain_of_its_own():
    scene = Scene(a=1, b=2, c=2)
    gang = scene.gang("set", "a b", lacks=2)
    for job, pods in zip("xy", zip(gang.bound, gang.lacking, strict=True), strict=True):
        others = {"matchExpressions": [{"key": "job", "operator": "NotIn", "values": [job]}]}
        for pod in pods:
            pod.leaf, pod.labels, pod.ties = job, {"job": job}, [Tie(job, "rack")]
            pod.avoids = [Avoidance("rack", others, None)]
    assert scene.choose() == [("set", "set")]
    assert scene.choice.deals[0].moves[gang] == {"x": {"rack": "b"}, "y": {"rack": "c"}}


def test_pods_that_avoid_each_other_need_a_node_each():
    scene = Scene(a=8, b=1)
    apart = {"labels": {"app": "x"}, "avoids": [Avoidance("host", {"matchLabels": {"app": "x"}}, None)]}
    scene.gang("apart", "a", pod=apart), scene.gang("other", "b", lacks=99)
    assert scene.choose() == [("apart", "other")]


@pytest.mark.parametrize(
    ("neighbour", "asked", "deals"),
    [
        ("one", Share(GPU, 0.5), [("waiter", "stalled")]),
        ("one", Share(GPU, mebibytes=40), [("waiter", "stalled")]),
        ("one", Share(GPU, 0.6), []),
        ("two", Share(GPU, 0.6), [("waiter", "stalled")]),
        ("two", Share(GPU, 0.5), []),
    ],
)
def test_shares_are_counted_on_each_gpu(neighbour, asked, deals):
    scene = Scene(a=1 if neighbour == "one" else 2)
    scene.others.append(scene.pod("a", 0, share=Share(GPU, 0.5, gpus=(neighbour,))))
    scene.gang("waiter", pod={"gpus": 0, "share": asked})
    scene.gang("stalled", "a", 9, {"gpus": 0, "share": Share(GPU, 0.5, gpus=("one",))})
    assert scene.choose() == deals


@pytest.mark.parametrize(
    ("waiter", "deals"),
    [
        ({"is_unsure": True}, []),
        ({"is_doubted": True}, []),
        ({"is_unsure": True, "is_doubted": True}, [("waiter", "stalled")]),
        ({"is_unsure": True, "is_doubted": True, "why_not_helped": "not now"}, []),
    ],
)
def test_a_waiter_that_only_seems_to_fit_gets_a_try_if_the_count_is_unsure(waiter, deals):
    scene = Scene(a=2)
    scene.gang("waiter", **waiter), scene.gang("stalled", "a", lacks=9)
    assert scene.choose() == deals


def test_a_gang_that_only_seems_to_fit_can_give_way():
    scene = Scene(a=2)
    scene.gang("stuck", "a", is_doubted=True), scene.gang("waiter", lacks=2)
    assert scene.choose() == [("waiter", "stuck")]


def test_a_winner_of_an_earlier_round_keeps_its_room():
    scene = Scene(a=2)
    scene.gang("best"), scene.gang("winner", "a", has_turn=True)
    assert scene.choose() == []


ANY_TWO = Gang(min_subgroups=2, subgroups=[Subgroup("a", 2), Subgroup("b", 3), Subgroup("c", 1)])


@pytest.mark.parametrize(
    ("gang", "bound", "waiting", "lacks"),
    [
        (Gang(4), {None: 3}, {None: 5}, {None: 1}),
        (Gang(4), {None: 4}, {None: 5}, {}),
        (ANY_TWO, {"a": 2}, {"b": 3, "c": 1}, {"c": 1}),
        (ANY_TWO, {"a": 2}, {"b": 3}, {"b": 3}),
        (Gang(3, subgroups=[Subgroup("a", 1), Subgroup("b", 0)]), {}, {"a": 1, "b": 4}, {"a": 1, "b": 2}),
    ],
)
def test_a_gang_lacks_only_the_pods_of_its_minimum(gang, bound, waiting, lacks):
    assert lacking(gang, Counter(bound), Counter(waiting)) == lacks
