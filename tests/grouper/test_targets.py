import pytest

from grouper.api import Gang, Subgroup, Topology
from grouper.cluster.snapshot import Snapshot
from grouper.model.flat import flatten
from grouper.preview import identified
from grouper.settings import GrouperSettings
from grouper.targets.coscheduling import Coscheduling
from grouper.targets.volcano import Volcano
from kubeio.names import is_label_value
from tests.support.deciding import decide, decider_with, target_of
from tests.support.objects import QUEUE, pod, workload

BARE = decide(target="volcano").desired
RACK = Topology("fabric", required="rack")


def leaves(parent=None, **sizes):
    return [Subgroup(name, size, parent=parent) for name, size in sizes.items()]


@pytest.mark.parametrize(
    ("gang", "minimum", "required"),
    [
        (Gang(3), 3, {}),
        (Gang(3, subgroups=leaves(a=1, b=2, c=0)), 3, {"a": 1, "b": 2}),
        (Gang(2, subgroups=leaves(a=1, b=2)), 3, {"a": 1, "b": 2}),
        (Gang(None, 2, leaves(a=5, b=1, c=2)), 3, {}),
        (Gang(None, 1, [Subgroup("a", 5), Subgroup("b", 1, later=True)]), 5, {"a": 5}),
        (Gang(None, 2, [Subgroup("p", None, 2), *leaves("p", a=2, b=2), *leaves(c=1)]), 5, {"a": 2, "b": 2, "c": 1}),
    ],
)
def test_the_fewest_pods_of_a_tree(gang, minimum, required):
    assert flatten(gang)[:2] == (minimum, required)


def written(target, gang, **policy):
    desired = BARE._replace(gang=gang, policy=BARE.policy._replace(**policy))
    return target.groups.spec(desired), list(target.losses(desired))


def test_volcano_keeps_any_k_of_n_equal_leaves_and_says_when_it_cannot():
    spec, losses = written(Volcano(GrouperSettings()), Gang(None, 2, leaves(a=4, b=4, c=4)))
    (policy,) = spec["subGroupPolicy"]
    assert (spec["minMember"], policy["subGroupSize"], policy["minSubGroups"], losses) == (8, 4, 2, [])
    assert policy["matchLabelKeys"] == ["volcano.sh/task-spec"] and "minTaskMember" not in spec
    assert "any 2 of 3" in written(Volcano(GrouperSettings()), Gang(None, 2, leaves(a=4, b=4, c=1)))[1][0]


def test_volcano_needs_a_tier_for_each_required_level():
    gang = Gang(2, subgroups=[Subgroup("a", 2, topology=RACK), Subgroup("spare", 0)])
    spec, losses = written(Volcano(GrouperSettings(), topology_tiers={"rack": "leaf"}), gang, topology=RACK)
    assert (
        spec["networkTopology"]
        == spec["subGroupPolicy"][0]["networkTopology"]
        == {"mode": "hard", "highestTierName": "leaf"}
    )
    assert [(each["subGroupSize"], each["minSubGroups"]) for each in spec["subGroupPolicy"]] == [(2, 1), (1, 0)]
    assert not losses
    spec, losses = written(Volcano(GrouperSettings()), gang)
    assert "networkTopology" not in str(spec) and "--volcano-topology-tiers" in losses[0]


@pytest.mark.parametrize(
    ("metadata", "queue"),
    [
        ({}, "default"),
        ({"labels": {QUEUE: "a"}}, "a"),
        ({"labels": {QUEUE: "a", "volcano.sh/queue-name": "c"}}, "c"),
        ({"labels": {QUEUE: "a"}, "annotations": {"scheduling.volcano.sh/queue-name": "b"}}, "b"),
    ],
)
def test_volcanos_queue(metadata, queue):
    assert decide(workload("Job", "fit"), member=pod(**metadata), target="volcano").desired.policy.queue == queue


def test_coscheduling_warns_of_each_part_that_it_drops():
    spec, losses = written(
        Coscheduling(GrouperSettings()),
        Gang(0, subgroups=leaves(a=0, b=0)),
        topology=RACK,
        preemptibility="preemptible",
    )
    assert spec == {"minMember": 1}
    for words, loss in zip(["minimum of 0", "alike", "topology", "queues", "preemptibility"], losses, strict=True):
        assert words in loss
    assert is_label_value(decide(workload("Workflow", "w" * 253), target="coscheduling").desired.name)


@pytest.mark.parametrize("order", [["kai", "volcano"], ["volcano", "kai"]])
def test_what_one_target_sees_of_old_groups_does_not_shape_anothers_gang(order):
    decider = decider_with()
    cluster = identified(
        workload("RayCluster", "ray", {"workerGroupSpecs": [{"groupName": "w", "replicas": 1}]}), "default"
    )
    flat = identified(workload("PodGroup", f"pg-ray-{cluster['metadata']['uid']}", {"minMember": 2}), "default")
    snapshot, member = Snapshot(decider.hub, [cluster, flat]), decider.hub.project(identified(pod(cluster), "default"))
    leaves = {key: decider.decide(member, target_of(decider, key), snapshot).desired.gang.leaves for key in order}
    assert leaves == {"kai": set(), "volcano": {"headgroup", "w"}}
