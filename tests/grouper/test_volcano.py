"""What Volcano's own controller would have read from a workload, and the ways in which its other parts meet ours."""

from collections import Counter

import pytest

from grouper.api import Gang, Subgroup
from grouper.model.decision import Outcome
from grouper.model.members import Member, MemberSet
from kubeio.quantities import format_quantity, parse_quantity, pod_requests
from tests.support.cluster import annotations_of, eventually, name_of
from tests.support.deciding import decide, decider_with, plan_of, target_of
from tests.support.grouping import VOLCANO_GROUPS, is_gated, usual_name
from tests.support.objects import QUEUE, pod, pytorch, role, workload
from tests.support.proxy import WRITES

ON = "--volcano-scheduler-name=volcano"
GROUP, MIN_MEMBER = "scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-min-member"
GPU = "nvidia.com/gpu"
VOLCANO = target_of(decider_with(), "volcano")


def written(*chain, member=None, cluster=()):
    decision = decide(*chain, member=member, cluster=cluster, target="volcano")
    assert decision.desired, decision.reason
    group = plan_of(VOLCANO, MemberSet(decision.variant)).manifest
    return group, [problem.message for problem in decision.problems]


def asking(**requests):
    limits = {name.replace("gpu", GPU): str(amount) for name, amount in requests.items()}
    return {"containers": [{"name": "main", "image": "none", "resources": {"limits": limits}}]}


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Job", {"parallelism": 5}),
        ("StatefulSet", {"replicas": 5, "podManagementPolicy": "Parallel"}),
        ("ReplicaSet", {"replicas": 5}),
    ],
)
def test_its_own_minimum_is_kept_and_means_nothing_to_kai(kind, spec):
    owner = workload(kind, "a", spec, annotations={MIN_MEMBER: "4"})
    group, problems = written(owner)
    assert (group["spec"]["minMember"], problems) == (4, [])
    assert decide(owner).desired.gang.min_member == 1


@pytest.mark.parametrize(
    ("owner", "minimum", "words"),
    [
        (workload("Job", "a", annotations={MIN_MEMBER: "four"}), 1, "is 'four', and is ignored: set it to all or a"),
        (workload("Job", "a", annotations={MIN_MEMBER: "4", "kai.scheduler/batch-min-member": "2"}), 2, "comes first"),
        (workload("PyTorchJob", "a", pytorch(2), annotations={MIN_MEMBER: "2"}), 3, "follows from its spec"),
    ],
)
def test_a_minimum_that_is_not_used_is_reported(owner, minimum, words):
    group, (problem,) = written(owner)
    assert (group["spec"]["minMember"], words in problem) == (minimum, True)


def test_an_annotated_deployment_is_left_to_volcano_only_while_volcanos_own_group_has_pods():
    annotated = {"spec": {"replicas": 4, "strategy": {"type": "Recreate"}}, "annotations": {MIN_MEMBER: "4"}}
    chain = workload("ReplicaSet", "a-1", uid="rs", **annotated), workload("Deployment", "a", **annotated)
    theirs = pod(name="old", annotations={GROUP: "podgroup-rs"})
    left = decide(*chain, cluster=[theirs], target="volcano")
    assert (left.outcome, "Volcano's own controller" in left.reason) == (Outcome.SKIPPED, True)
    group, problems = written(*chain, cluster=[theirs | {"status": {"phase": "Failed"}}])
    assert (name_of(group), group["spec"]["minMember"], problems) == ("pg-a-1-rs", 4, [])


def test_its_annotations_reach_the_group_and_kais_do_not():
    on_pod = {"volcano.sh/preemptable": "false", "volcano.sh/jdb-min-available": "50%", "volcano.sh/other": "x"}
    topology = {"volcano.sh/network-topology-mode": "Soft", "volcano.sh/network-topology-highest-tier": "2"}
    job = workload("Job", "a", annotations={"volcano.sh/sla-waiting-time": "1h", "kai.scheduler/topology": "x"})
    member = pod(name="b", annotations=on_pod | topology, labels={"volcano.sh/cooldown-time": "60s"})
    group, problems = written(job, workload("Simulation", "top"), member=member)
    assert annotations_of(group) == {
        "volcano.sh/sla-waiting-time": "1h",
        "volcano.sh/preemptable": "false",
        "volcano.sh/jdb-min-available": "50%",
    }
    assert group["metadata"]["labels"]["volcano.sh/cooldown-time"] == "60s"
    assert (group["spec"]["networkTopology"], problems) == ({"mode": "soft", "highestTierAllowed": 2}, [])
    bad, (problem,) = written(member=pod(name="b", annotations={"volcano.sh/network-topology-highest-tier": "rack"}))
    assert (bad["spec"]["networkTopology"], "'rack'; set it to the number" in problem) == ({"mode": "hard"}, True)


@pytest.mark.parametrize(
    ("owner", "priority"),
    [
        (workload("Job", "a"), None),
        (workload("Deployment", "a"), None),
        (workload("Job", "a", labels={"priorityClassName": "train"}), "train"),
    ],
)
def test_a_priority_is_written_only_if_somebody_names_it(owner, priority):
    assert written(owner)[0]["spec"].get("priorityClassName") == priority


def test_kubeflows_scheduling_policy_reaches_volcano_and_coscheduling_and_not_kai():
    policy = {"queue": "night", "priorityClass": "gold", "minResources": {"cpu": 3}, "scheduleTimeoutSeconds": 9}
    job = workload("PyTorchJob", "a", pytorch(2, runPolicy={"schedulingPolicy": policy}), labels={QUEUE: "team-a"})
    spec = written(job)[0]["spec"]
    assert (spec["queue"], spec["priorityClassName"], spec["minResources"]) == ("night", "gold", {"cpu": "3"})
    flat = decide(job, target="coscheduling").desired
    assert flat.spec_fields == {"minResources": {"cpu": "3"}, "scheduleTimeoutSeconds": 9}
    losses = " | ".join(target_of(decider_with(), "coscheduling").losses(flat))
    assert "night is dropped" in losses and "(gold) is dropped" in losses
    assert decide(job).desired.policy[:2] == ("team-a", "train")


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [{"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}}}] * 2}, "200m"),
        ({"containers": asking(cpu=1)["containers"], "initContainers": asking(cpu=3)["containers"]}, "3"),
        (asking(cpu=2) | {"initContainers": [asking(cpu=1)["containers"][0] | {"restartPolicy": "Always"}]}, "3"),
        (asking(cpu=1) | {"overhead": {"cpu": "250m"}, "resources": {"requests": {"cpu": "4"}}}, "4250m"),
    ],
)
def test_a_pods_effective_request(spec, cpu):
    assert format_quantity(pod_requests(spec)["cpu"]) == cpu


@pytest.mark.parametrize(
    ("text", "spelt"), [("1024Mi", "1Gi"), ("0.5", "500m"), ("2k", "2000"), ("1u", "1m"), ("0", "0")]
)
def test_equal_quantities_are_spelt_alike(text, spelt):
    assert format_quantity(parse_quantity(text)) == spelt


@pytest.mark.parametrize(
    ("kind", "gang", "pods", "gpus"),
    [
        ("Job", Gang(4), [(None, 2)], "8"),
        ("Simulation", Gang(4), [(None, 2)], "2"),
        ("Simulation", Gang(3), [(None, 8), (None, 8), (None, 0), (None, 8)], "16"),
        ("Simulation", Gang(3, subgroups=[Subgroup("a", 1), Subgroup("b", 2)]), [("b", 4)], "8"),
        ("Simulation", Gang(3, subgroups=[Subgroup("a", 1), Subgroup("b", 2)]), [("a", 1), ("b", 4)], "9"),
        ("Simulation", Gang(None, 1, [Subgroup("a", 1), Subgroup("b", 2)]), [("a", 8), ("b", 1)], "2"),
        ("Simulation", Gang(None, 1, [Subgroup("a", 1), Subgroup("b", 2)]), [("a", 8)], None),
    ],
)
def test_min_resources_is_never_more_than_the_pods_that_could_start_need(kind, gang, pods, gpus):
    variant = decide(workload(kind, "a"), target="volcano").variant
    members = Counter(Member(leaf, resources=((GPU, parse_quantity(count)),)) for leaf, count in pods)
    asked = MemberSet(variant._replace(desired=variant.desired._replace(gang=gang)), members)
    assert plan_of(VOLCANO, asked).manifest["spec"].get("minResources", {}).get(GPU) == gpus


async def test_min_resources_costs_one_write_and_is_compared_by_value(space, proxy, start_grouper):
    async with start_grouper(ON) as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch(3)))
        await space.create(pod(job, scheduler="volcano", labels=role("master"), spec=asking(memory="1Gi")))
        await grouper.rest()
        assert (await space.get(VOLCANO_GROUPS, usual_name(job)))["spec"]["minResources"] == {"memory": "1Gi"}
        proxy.seen.clear()
        for index in range(3):
            await space.create(pod(job, None, "volcano", asking(memory="1Gi", gpu=2), labels=role("worker", index)))
            await grouper.rest()
        group = await space.get(VOLCANO_GROUPS, usual_name(job))
        assert group["spec"]["minResources"] == {"memory": "4Gi", GPU: "6"}
        await space.patch(group, {"spec": {"minResources": {"memory": "4096Mi"}}})
        await grouper.rest()
    assert len(proxy.matching(WRITES + ".*/podgroups")) == 1
    async with start_grouper(ON, "--volcano-min-resources=false") as grouper:
        await grouper.rest()
    assert "minResources" not in (await space.read(group))["spec"]


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
async def test_a_gated_pod_does_not_end_up_in_a_group_of_volcanos_controller(
    space, start_grouper, by_an_earlier_release
):
    async with start_grouper(ON) as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch("one")))
        member = await space.create(pod(job, scheduler="volcano", labels=role("worker")))
        assert annotations_of(member)[GROUP] == "podmuster-not-grouped-yet"  # so that controller passes it by
        if by_an_earlier_release:
            await space.patch(member, {"metadata": {"annotations": {GROUP: f"podgroup-{job['metadata']['uid']}"}}})
        await grouper.rest()
        assert is_gated(await space.read(member))
        await space.patch(job, {"spec": pytorch(3)})
        await grouper.rest()
        now = await space.read(member)
    assert (annotations_of(now)[GROUP], is_gated(now)) == (usual_name(job), False)


async def test_a_gated_pod_that_then_opts_out_gets_a_group_of_one_as_nobody_else_would_make_it(space, start_grouper):
    async with start_grouper(ON) as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch("one")))
        member = await space.create(pod(job, scheduler="volcano"))
        await space.patch(job, {"metadata": {"annotations": {"kai.scheduler/skip-podgrouper": "true"}}})
        await grouper.rest()
        now = await space.read(member)
    group = await space.get(VOLCANO_GROUPS, annotations_of(now)[GROUP])
    assert (group["spec"]["minMember"], group["metadata"]["ownerReferences"][0]["name"]) == (1, name_of(member))
    assert not is_gated(now)


async def test_a_group_that_is_refused_for_its_queue_is_reported_as_a_missing_queue(space, proxy, start_grouper):
    async with start_grouper(ON):
        refusal = proxy.add("^POST .*volcano.*/podgroups", status=400)  # as Volcano's webhook answers
        job = await space.create(workload("Job", "fit", labels={QUEUE: space.namespace}))
        member = await space.create(pod(job, scheduler="volcano"))
        assert is_gated(member)
        assert f"Queue {space.namespace} does not exist" in await space.warning(job, "QueueMissing")
        refusal.times = 0
        queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": space.namespace}}
        queue = await space.create(queue | {"status": {"state": "Open"}})

        async def is_free():
            return not is_gated(await space.read(member))

        await eventually(is_free)
    await space.delete(queue)


async def test_an_upgrade_leaves_a_running_group_the_priority_that_it_was_given(space, start_grouper):
    job = await space.create(workload("Job", "fit"))
    name = usual_name(job)
    old = workload(
        "PodGroup",
        name,
        {"minMember": 1, "queue": "default", "priorityClassName": "train"},
        labels={"podmuster.io/managed": "true"},
        annotations={"kai.scheduler/top-owner-metadata": "name: fit\n"},
        ownerReferences=[{"apiVersion": "batch/v1", "kind": "Job", "name": "fit", "uid": job["metadata"]["uid"]}],
    )
    group = await space.create(old | {"apiVersion": "scheduling.volcano.sh/v1beta1"})
    marks = {GROUP: name, "podmuster.io/group": name}
    await space.bind(await space.create(pod(job, None, "volcano", asking(gpu=1), annotations=marks)))
    async with start_grouper(ON) as grouper:
        await grouper.rest()
    assert (await space.read(group))["spec"] == group["spec"]
