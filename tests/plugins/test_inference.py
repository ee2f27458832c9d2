"""RoleBasedGroup and StormService."""

import pytest

from podmuster.inspect.explain.previews import from_manifests
from tests.support.deciding import decide, decider_with, shape
from tests.support.objects import CONTAINERS, QUEUE, pod, workload

DEPENDS_ON = "rolebasedgroup.workloads.x-k8s.io/component-depends-on"
AFTER = {DEPENDS_ON: '{"startAfter": ["leader"]}'}
TEMPLATE = {"spec": {"schedulerName": "kai-scheduler", "containers": CONTAINERS}}


def instance(**worker):
    components = [{"name": "leader"}, {"name": "worker", "size": 3} | worker, {"name": "spare", "size": 0}]
    above = workload("RoleInstanceSet", "engine"), workload("RoleBasedGroup", "chat", labels={QUEUE: "team-b"})
    member = pod(labels={"rbg.workloads.x-k8s.io/component-name": "worker"})
    return decide(workload("RoleInstance", "engine-0", {"components": components}), *above, member=member)


def test_each_instance_is_a_gang_of_its_components():
    decision = instance()
    assert (shape(decision), decision.leaf) == ({"": 4, "leader": 1, "worker": 3}, "worker")
    desired = decision.desired
    assert (desired.owner.name, desired.policy.queue, desired.gang.total) == ("engine-0", "team-b", 4)


@pytest.mark.parametrize("worker", [{"annotations": AFTER}, {"template": {"metadata": {"annotations": AFTER}}}])
def test_a_component_that_starts_after_another_is_a_later_stage(worker):
    gang = instance(**worker).desired.gang
    assert (list(gang.stages), gang.total) == ([None, "after leader is Ready"], None)


@pytest.mark.parametrize("text", ["leader", "[]", '{"startAfter": [1]}', '{"startAfter": 1}'])
def test_an_order_that_cannot_be_read_is_named(text):
    assert "give JSON such as" in instance(annotations={DEPENDS_ON: text}).reason


def test_a_pod_set_is_a_gang_and_any_other_pod_of_a_storm_service_is_alone():
    above = workload("RoleSet", "roles"), workload("StormService", "chat", labels={QUEUE: "team-b"})
    ganged, alone = decide(workload("PodSet", "engine-0", {"podGroupSize": 4}), *above), decide(*above)
    assert (shape(ganged), ganged.desired.owner.name) == ({"": 4}, "engine-0")
    assert (shape(alone), alone.has_own_group) == ({"": 1}, True)
    assert ganged.desired.policy[:2] == alone.desired.policy[:2] == ("team-b", "inference")


RBG_ROLES = [
    {"name": "router", "standalonePattern": {"templateRef": {"name": "base"}}},
    {"name": "engine", "leaderWorkerPattern": {"size": 4, "template": TEMPLATE}},
]
STORM_ROLES = [{"name": "router", "template": TEMPLATE}, {"name": "engine", "podGroupSize": 4, "template": TEMPLATE}]


@pytest.mark.parametrize(
    "manifest",
    [
        workload(
            "RoleBasedGroup", "chat", {"roles": RBG_ROLES, "roleTemplates": [{"name": "base", "template": TEMPLATE}]}
        ),
        workload("StormService", "chat", {"template": {"spec": {"roles": STORM_ROLES}}}),
    ],
)
def test_a_preview_shows_a_replica_of_each_role(manifest):
    decider = decider_with()
    groups = from_manifests(decider, [manifest], "ml", decider.targets[0]).groups
    assert sorted(each.written["spec"]["minMember"] for each in groups) == [1, 4]
