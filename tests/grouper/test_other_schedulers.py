import pytest

from grouper.decision.decide import Decider
from grouper.timings import GrouperTimings
from tests.support.cluster import Space, annotations_of, eventually, labels_of, name_of
from tests.support.grouping import COSCHEDULING_GROUPS, VOLCANO_GROUPS, group_name, grouped, is_gated, usual_name
from tests.support.objects import pod, pytorch, role, workload

ALL = "--volcano-scheduler-name=volcano", "--coscheduling-scheduler-name=coscheduler"
VOLCANO_NAME, COSCHEDULING_NAME = "scheduling.k8s.io/group-name", "scheduling.x-k8s.io/pod-group"


async def test_one_process_serves_each_scheduler_and_follows_the_owner(space, start_grouper):
    async with start_grouper(*ALL) as grouper:
        job = await space.create(workload("PyTorchJob", "a-name-that-is-too-long-for-a-label", pytorch(2)))
        kai, volcano, flat, other = await space.create_all(
            pod(job, scheduler=each, labels=role("worker"))
            for each in ("kai-scheduler", "volcano", "coscheduler", "another")
        )
        assert (group_name(kai), group_name(volcano), annotations_of(other)) == (usual_name(job), None, {})
        assert labels_of(volcano)["volcano.sh/task-spec"] == "worker"
        await space.patch(job, {"spec": pytorch(3)})
        await grouper.rest()
        assert (await space.get(VOLCANO_GROUPS, annotations_of(volcano)[VOLCANO_NAME]))["spec"] == {
            "minMember": 4,
            "minTaskMember": {"master": 1, "worker": 3},
            "queue": "default",
        }
        assert (await space.get(COSCHEDULING_GROUPS, labels_of(flat)[COSCHEDULING_NAME]))["spec"] == {"minMember": 4}
        assert "counts all pods alike" in await space.warning(job, "GangReduced")


@pytest.mark.parametrize("scheduler", ["volcano", "coscheduler"])
@pytest.mark.parametrize(
    "repair", [{"spec": pytorch(1)}, {"metadata": {"annotations": {"kai.scheduler/skip-podgrouper": "true"}}}]
)
async def test_a_pod_that_cannot_be_finished_is_gated_until_it_can(space, start_grouper, scheduler, repair):
    theirs = {"name": "a.example/theirs"}
    async with start_grouper(*ALL):
        job = await space.create(workload("PyTorchJob", "fit", pytorch("one")))
        member = await space.create(pod(job, scheduler=scheduler, spec={"schedulingGates": [theirs]}))
        assert member["spec"]["schedulingGates"] == [theirs, {"name": "podmuster.io/grouping"}]
        await space.patch(job, repair)

        async def lifted():
            now = await space.read(member)
            return now["spec"]["schedulingGates"] == [theirs] and now

        assert ("podmuster.io/group" in annotations_of(await eventually(lifted))) == ("spec" in repair)


async def test_one_schedulers_missing_crd_keeps_only_its_own_pods_waiting(space, proxy, start_grouper, logged):
    missing = proxy.add("/apis/scheduling.x-k8s.io", status=404, body="404 page not found")
    async with start_grouper(*ALL):  # which waits until the grouper is ready
        job = await space.create(workload("PyTorchJob", "fit", pytorch(2)))
        waiting, served = await space.create_all(pod(job, scheduler=each) for each in ("coscheduler", "kai-scheduler"))
        await grouped(space, served, minMember=3)
        assert is_gated(waiting)
        assert any(line["event"] == "cache.failing" and "x-k8s.io" in line["resource"] for line in logged)
        missing.times = 0

        async def is_free():
            return not is_gated(await space.read(waiting))

        await eventually(is_free)
        assert len(await space.list(COSCHEDULING_GROUPS)) == 1


@pytest.mark.parametrize("scheduler", ["kai-scheduler", "volcano", "coscheduler"])
@pytest.mark.parametrize("as_a_gang", ["true", "false"])
async def test_binding_one_knative_pod_decides_no_sibling_again(
    space, start_grouper, monkeypatch, scheduler, as_a_gang
):
    name = "a-revision-whose-name-is-too-long-for-a-label"
    async with start_grouper(*ALL, f"--knative-gang-schedule={as_a_gang}") as grouper:
        revision = await space.create(workload("Revision", name, owner=await space.create(workload("Service", "a"))))
        labels = {"serving.knative.dev/revision": name}
        first, *_ = await space.create_all(pod(revision, scheduler=scheduler, labels=labels) for _ in range(5))
        await grouper.rest()
        decided, decide = [], Decider.decide
        monkeypatch.setattr(
            Decider,
            "decide",
            lambda self, one, *more, **named: decided.append(one.name) or decide(self, one, *more, **named),
        )
        await space.bind(first)
        await grouper.rest()
    assert set(decided) == {name_of(first)}


@pytest.mark.parametrize("status", [403, 500])
async def test_a_pod_that_is_not_ours_to_group_is_not_gated_when_its_namespace_cannot_be_read(
    admin, proxy, start_grouper, status
):
    chosen = await Space.fresh(admin, gangs="on")
    proxy.add("/api/v1/namespaces(/[^/]+)?([?]|$)", status=status)
    async with start_grouper(*ALL, "--namespace-label-selector=gangs=on", probe=False):

        async def is_gated(manifest):
            return "schedulingGates" in (await chosen.create(manifest, dryRun="All"))["spec"]

        await eventually(lambda: is_gated(pod(scheduler="volcano")))
        assert not await is_gated(pod(scheduler="volcano", annotations={VOLCANO_NAME: "theirs"}))
        assert not await is_gated(pod(scheduler="coscheduler", labels={COSCHEDULING_NAME: "theirs"}))
        assert not await is_gated(pod(scheduler="volcano", annotations={"kai.scheduler/skip-podgrouper": "true"}))


async def test_what_an_operator_made_is_left_alone(space, start_grouper):
    async with start_grouper(*ALL) as grouper:
        named, joined = await space.create_all(workload("PyTorchJob", name, pytorch(5)) for name in ("named", "joined"))
        theirs = await space.create(
            workload("PodGroup", usual_name(joined), {"minMember": 2}) | {"apiVersion": "scheduling.volcano.sh/v1beta1"}
        )
        await space.create(pod(joined, scheduler="volcano"))
        volcano = await space.create(pod(named, scheduler="volcano", annotations={VOLCANO_NAME: "theirs"}))
        flat = await space.create(pod(named, scheduler="coscheduler", labels={COSCHEDULING_NAME: "theirs"}))
        await grouper.rest()
        assert (annotations_of(await space.read(volcano)), annotations_of(await space.read(flat))) == (
            {VOLCANO_NAME: "theirs"},
            {},
        )
        assert (await space.list(VOLCANO_GROUPS), await space.list(COSCHEDULING_GROUPS)) == ([theirs], [])


async def test_a_gang_that_coscheduling_has_turned_down_is_woken_at_its_own_minimum(
    space, proxy, start_grouper, logged
):
    async with start_grouper(*ALL, timings=GrouperTimings(wake_gang=0.01)):
        job = await space.create(workload("PyTorchJob", "fit", pytorch(1)))
        await space.create_all(pod(job, scheduler="coscheduler") for _ in range(2))
        await eventually(lambda: len(proxy.matching(f"^PATCH .*/{space.namespace}/podgroups")) >= 5)
        assert [each["spec"] for each in await space.list(COSCHEDULING_GROUPS)] == [{"minMember": 2}]
    assert sum(line["event"] == "group.updated" for line in logged) <= 1
