import pytest

from grouper.decision.decide import Decider
from kubeio.errors import ApiError
from tests.support.cluster import Space, annotations_of, eventually, labels_of, name_of
from tests.support.commands import cli
from tests.support.grouping import COSCHEDULING_GROUPS, VOLCANO_GROUPS, group_name, grouped, is_gated, sweep, usual_name
from tests.support.objects import pod, pytorch, role, workload

ALL = "--volcano-scheduler-name=volcano", "--coscheduling-scheduler-name=coscheduler"
VOLCANO_NAME, COSCHEDULING_NAME = "scheduling.k8s.io/group-name", "scheduling.x-k8s.io/pod-group"
LOCAL, KUEUE_NAME, TOTAL = (
    f"kueue.x-k8s.io/{key}" for key in ("queue-name", "pod-group-name", "pod-group-total-count")
)
BESIDE_THE_QUEUE = {"kueue.x-k8s.io/priority-class": "urgent", "kueue.x-k8s.io/max-exec-time-seconds": "60"}
ACTIVE = {"status": {"conditions": [{"type": "Active", "status": "True"}]}}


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


async def test_kueue_pod_groups_are_made_only_where_they_are_safe(plane, admin, space, start_grouper, logged):
    async def admitted(where, kind, name, spec):
        owner = await where.create(workload(kind, name, spec, labels={LOCAL: "quota", **BESIDE_THE_QUEUE}))
        return owner, await where.create(pod(owner, scheduler="default-scheduler", labels=role("worker")))

    opted_in = await Space.fresh(admin, **{"podmuster.io/kueue-pod-groups": "true"})
    await opted_in.create(workload("LocalQueue", "quota") | ACTIVE)
    async with start_grouper("--kueue-pod-groups"):
        owner, fixed = await admitted(opted_in, "PyTorchJob", "fixed", pytorch(3))
        assert (labels_of(fixed)[LOCAL], labels_of(fixed)[KUEUE_NAME], annotations_of(fixed)[TOTAL]) == (
            "quota",
            usual_name(owner),
            "4",
        )
        assert BESIDE_THE_QUEUE.items() <= labels_of(fixed).items()
        explained = await cli(
            "explain", f"pod/{name_of(fixed)}", "-n", opted_in.namespace, "--kubeconfig", plane.admin_kubeconfig
        )
        assert "for Kueue" in explained.stdout and "it has 1 of 4" in explained.stdout
        elastic, left = await admitted(opted_in, "PyTorchJob", "elastic", pytorch(3, elasticPolicy={"minReplicas": 2}))
        assert "Kueue deletes surplus pods" in await opted_in.warning(elastic, "NoKueuePodGroup")
        managed = (await admitted(opted_in, "Job", "managed", {}))[1]
        skipped = next(line for line in logged if line.get("reason") == "Kueue manages Job/managed itself")
        assert (skipped["event"], skipped["queue"]) == ("pod.skipped", "quota")
        outside = (await admitted(space, "PyTorchJob", "outside", pytorch(3)))[1]
        assert [labels_of(each) for each in (left, managed, outside)] == [role("worker")] * 3
    async with start_grouper("--kueue-pod-groups", "--queue-check=deny"):
        with pytest.raises(ApiError, match="LocalQueue typo does not exist"):
            await opted_in.create(pod(name=name_of(owner), scheduler="default-scheduler", labels={LOCAL: "typo"}))
    await sweep(opted_in)
