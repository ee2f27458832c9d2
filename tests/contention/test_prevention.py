"""Gangs that are kept from stalling, or from being evicted for it, in the first place."""

import pytest

from grouper.testing import Life, obj
from grouper.testing import pod as sample
from podmuster_plugins.jobset import job_set
from podmuster_plugins.knative import knative_service
from podmuster_plugins.ray import ray
from tests.support.cluster import eventually, name_of
from tests.support.deciding import decide
from tests.support.grouping import group_name, grouped, tree, usual_name
from tests.support.objects import MIN_MEMBER, job_labels, parallel_set, pod, replicated_job, sized_job, workload

PERIOD = "kai.scheduler/staleness-grace-period"
ONE_RACK = {"kai.scheduler/topology": "fabric", "kai.scheduler/topology-required-placement": "rack"}
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}


def grace_period(life):
    (group,) = life.pod_groups.values()
    return group["spec"].get("stalenessGracePeriod")


@pytest.mark.parametrize(
    ("kind", "spec", "annotations", "period"),
    [
        ("RayService", {}, {}, "-1s"),
        ("RayService", {}, {PERIOD: "5m"}, "5m0s"),
        ("RayJob", REDIS, {}, "-1s"),
        ("RayJob", {}, {}, None),
    ],
)
def test_ray_that_serves_on_is_spared_once_it_runs(kind, spec, annotations, period):
    cluster = obj("ray.io/v1", "RayCluster", "c", spec=spec | {"workerGroupSpecs": [{"groupName": "w", "replicas": 1}]})
    life = Life(ray, obj("ray.io/v1", kind, "top", annotations=annotations))
    life.create(*(sample(name, labels={"ray.io/group": name}) for name in ("headgroup", "w")), via=[cluster])
    assert grace_period(life) != "-1s"
    life.bind("headgroup", "w")
    life.delete("headgroup")
    assert grace_period(life) == period


def test_a_knative_revision_is_spared_once_it_runs():
    revision = obj("serving.knative.dev/v1", "Revision", "r", annotations={"autoscaling.knative.dev/min-scale": "2"})
    life = Life(knative_service, obj("serving.knative.dev/v1", "Service", "web"))
    life.create(*(sample(name, labels={"serving.knative.dev/revision": "r"}) for name in "ab"), via=[revision])
    life.bind("a", "b")
    assert grace_period(life) == "-1s"


def test_an_authors_period_does_not_apply_while_a_stage_waits():
    jobs = [replicated_job("first"), replicated_job("then", dependsOn=[{"name": "first", "status": "Ready"}])]
    top = obj("jobset.x-k8s.io/v1alpha2", "JobSet", "run", annotations={PERIOD: "5s"}, spec={"replicatedJobs": jobs})
    life = Life(job_set, top)
    life.create(sample("first", labels=job_labels("first")))
    life.bind("first")
    life.create(sample("then", labels=job_labels("then")))
    assert grace_period(life) == "-1s"
    life.bind("then")
    assert grace_period(life) == "5s"


@pytest.mark.parametrize(
    ("chain", "minimum", "warning"),
    [
        ([parallel_set("s", 3, annotations=ONE_RACK)], 3, None),
        ([sized_job("j", 4, annotations=ONE_RACK)], 4, None),
        ([sized_job("j", 4, annotations=ONE_RACK), workload("CronJob", "nightly")], 4, None),
        ([sized_job("j", 4, annotations=ONE_RACK | {MIN_MEMBER: "2"})], 2, None),
        ([sized_job("j", 4, annotations=ONE_RACK | {"kai.scheduler/batch-min-member": "1"})], 1, None),
        ([workload("StatefulSet", "s", {"replicas": 3}, annotations=ONE_RACK)], 1, "podManagementPolicy: Parallel"),
        ([workload("ReplicaSet", "r"), workload("Deployment", "d", {"replicas": 3}, annotations=ONE_RACK)], 1, "all"),
    ],
)
def test_a_required_level_without_a_minimum_means_all(chain, minimum, warning):
    decision = decide(*chain)
    assert decision.log_fields()["min_member"] == minimum
    assert [warning in each.message for each in decision.problems] == ([True] if warning else [])


async def test_rays_replicas_with_several_hosts_are_gangs_of_their_own(space, start_grouper):
    slices = {"groupName": "slice", "replicas": 2, "minReplicas": 1, "numOfHosts": 2}
    spec = {"enableInTreeAutoscaling": True, "workerGroupSpecs": [slices]}

    async def create(group, index=None):
        labels = {"ray.io/cluster": "ray", "ray.io/group": group}
        if index is not None:
            labels |= {"ray.io/worker-group-replica-name": f"r{index}", "ray.io/worker-group-replica-index": str(index)}
        return [await space.create(pod(cluster, labels=labels)) for _ in range(1 if index is None else 2)]

    async def leaf_needs(count):
        async def holds():
            return tree(await grouped(space, head))["slice"] == count

        await eventually(holds)

    async with start_grouper() as grouper:
        cluster = await space.create(workload("RayCluster", "ray", spec))
        (head,), first, second = await create("headgroup"), await create("slice", 0), await create("slice", 1)
        await grouper.rest()
        assert {group_name(each) for each in first} == {usual_name(cluster)}
        assert not any([group_name(await space.read(each)) for each in second])  # it would take the head's room
        for each in (head, *first):
            await space.bind(each)
        for each in second:
            assert name_of(await grouped(space, each, minMember=2)) == f"{usual_name(cluster)}-r1"
        await leaf_needs(2)

        for each in first:
            await space.delete(each)
        await leaf_needs(0)
        await space.delete(head)
        (head,) = await create("headgroup")
        await grouper.rest()
        await leaf_needs(0)
