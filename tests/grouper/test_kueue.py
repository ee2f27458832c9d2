"""Kueue's pod groups, from start to end. The tests play Kueue by its gate, its finalizer and its role hash."""

import pytest

from grouper.api import Object
from grouper.model.traits import WorkloadNews
from grouper.targets.kueue import pod_groups as life
from grouper.targets.kueue.pod_groups import CHOSEN, FINALIZER, GATE, ROLE_HASH, SERVING, SIZE, TOTAL
from grouper.targets.kueue.pod_groups import GROUP_NAME as KUEUE_NAME
from grouper.targets.kueue.target import POD_SET_GROUP, REQUIRED_LEVEL
from grouper.timings import GrouperTimings
from kubeio.errors import ApiError
from kubeio.resources import PODS, patched
from tests.support.cluster import Space, annotations_of, eventually, eventually_passes, labels_of, name_of
from tests.support.commands import cli
from tests.support.grouping import sweep, usual_name
from tests.support.objects import pod, pytorch, role, workload

LOCAL = "kueue.x-k8s.io/queue-name"
BESIDE_THE_QUEUE = {"kueue.x-k8s.io/priority-class": "urgent", "kueue.x-k8s.io/max-exec-time-seconds": "60"}
ACTIVE = {"status": {"conditions": [{"type": "Active", "status": "True"}]}}
QUICK = GrouperTimings(quota_settling=0, quota_first_look=0.05, quota_resync=0.05)


@pytest.fixture
async def opted_in(admin):
    space = await Space.fresh(admin, **{"podmuster.io/kueue-pod-groups": "true"})
    await space.create(workload("LocalQueue", "quota") | ACTIVE)
    yield space
    for each in await space.list(PODS):
        await space.patch(each, {"metadata": {"finalizers": None}})
    await sweep(space)


async def test_pod_groups_are_made_only_where_they_are_safe(plane, opted_in, space, start_grouper, logged):
    async def admitted(where, kind, name, spec):
        owner = await where.create(workload(kind, name, spec, labels={LOCAL: "quota", **BESIDE_THE_QUEUE}))
        return owner, await where.create(pod(owner, scheduler="default-scheduler", labels=role("worker")))

    async with start_grouper("--kueue-pod-groups"):
        owner, fixed = await admitted(opted_in, "PyTorchJob", "fixed", pytorch(3))
        assert (labels_of(fixed)[LOCAL], labels_of(fixed)[KUEUE_NAME], annotations_of(fixed)[TOTAL]) == (
            "quota",
            f"{usual_name(owner)}-4",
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
        assert [labels_of(each) for each in (managed, outside)] == [role("worker")] * 2
        assert labels_of(left) == role("worker") | {LOCAL: "quota"} | BESIDE_THE_QUEUE
    async with start_grouper("--kueue-pod-groups", "--queue-check=deny"):
        with pytest.raises(ApiError, match="LocalQueue typo does not exist"):
            await opted_in.create(pod(name=name_of(owner), scheduler="default-scheduler", labels={LOCAL: "typo"}))


async def test_a_required_level_holds_the_leader_and_its_workers_to_one_domain(opted_in, start_grouper):
    level = {"kai.scheduler/topology": "hall", "kai.scheduler/topology-required-placement": "rack"}
    async with start_grouper("--kueue-pod-groups"):
        job = await opted_in.create(
            workload("PyTorchJob", "fit", pytorch(2), labels={LOCAL: "quota"}, annotations=level)
        )
        pods = await opted_in.create_all(
            pod(job, scheduler="default-scheduler", labels=role(name)) for name in ("master", "worker", "worker")
        )
    told = list(map(annotations_of, pods))
    assert {(each[REQUIRED_LEVEL], each[POD_SET_GROUP]) for each in told} == {("rack", "gang")}
    assert told[0][ROLE_HASH] != told[1][ROLE_HASH] == told[2][ROLE_HASH]


def worker(owner):
    return pod(owner, None, "default-scheduler", annotations={ROLE_HASH: "a"}, finalizers=[FINALIZER])


async def running_job(space, pods):
    job = await space.create(workload("PyTorchJob", "fit", pytorch(pods - 1), labels={LOCAL: "quota"}))
    return job, await space.create_all(worker(job) for _ in range(pods))


async def all_say(space, key, value):
    async def check():
        assert {annotations_of(each).get(key) for each in await space.list(PODS)} == {value}

    await eventually_passes(check)


async def test_a_group_that_ends_pod_by_pod_costs_three_writes_a_pod_and_other_updates_none(
    opted_in, proxy, start_grouper
):
    async with start_grouper("--kueue-pod-groups", timings=QUICK) as grouper:
        job, members = await running_job(opted_in, 20)
        await grouper.rest()
        proxy.seen.clear()
        for each in members:
            await opted_in.set_phase(each, "Running")
        await opted_in.set_phase(members[0], "Succeeded")
        await all_say(opted_in, TOTAL, "1")
        assert len(proxy.matching(f"^PATCH .*/{opted_in.namespace}/pods")) == 20
        for each in members[1:]:
            await opted_in.set_phase(each, "Succeeded")
        await all_say(opted_in, SERVING, "true")  # the operator may still create more
        await opted_in.patch(job, {"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}})
        await all_say(opted_in, SERVING, "false")
        assert len(proxy.matching(f"^PATCH .*/{opted_in.namespace}/pods")) <= 3 * 20


async def test_a_lost_pod_goes_at_once_and_its_replacement_joins_but_a_surplus_one_does_not(opted_in, start_grouper):
    async with start_grouper("--kueue-pod-groups", timings=QUICK) as grouper:
        job, (lost, kept) = await running_job(opted_in, 2)
        await opted_in.delete(lost)

        async def is_gone():
            return await opted_in.read(lost) is None and len(rationed()) == 1

        def rationed():
            (cache,) = grouper.app.store.watches.rationed.values()
            return [each for each in cache.values() if each.namespace == opted_in.namespace]

        await eventually(is_gone)
        assert labels_of(await opted_in.create(worker(job)))[KUEUE_NAME] == labels_of(kept)[KUEUE_NAME]
        await eventually(lambda: len(rationed()) == 2)
        await opted_in.patch(job, {"spec": pytorch(2)})
        assert labels_of(await opted_in.create(worker(job))) == {LOCAL: "quota"}


async def test_a_deleted_pod_that_its_job_still_tracks_is_overlooked_once_it_has_stopped(opted_in, start_grouper):
    async def is_overlooked(each):
        return annotations_of(await opted_in.read(each))[ROLE_HASH] == "done-a"

    async def has_only_its_own_finalizer(each):
        return FINALIZER not in (await opted_in.read(each))["metadata"]["finalizers"]

    async with start_grouper("--kueue-pod-groups", timings=QUICK) as grouper:
        _, members = await running_job(opted_in, 2)
        for each in members:
            await opted_in.patch(each, {"metadata": {"finalizers": [FINALIZER, "example.com/tracking"]}})
            await opted_in.bind(each)
        await opted_in.delete(members[0], grace=30)
        await eventually(lambda: is_overlooked(members[0]))
        await opted_in.delete(members[1], grace=30)
        await eventually(lambda: has_only_its_own_finalizer(members[1]))
        await grouper.rest()
        assert not await is_overlooked(members[1])
        await opted_in.delete(members[1])
        await all_say(opted_in, ROLE_HASH, "done-a")


async def test_after_an_uninstall_kueue_can_end_each_group_and_no_pod_is_held(plane, opted_in, start_grouper):
    async with start_grouper("--kueue-pod-groups"):
        _, members = await running_job(opted_in, 2)
    said = await cli("release", "--kueue-pod-groups", "--kubeconfig", plane.admin_kubeconfig, check=True)
    assert "in their templates" in said.stderr
    for each in [await opted_in.read(each) for each in members]:
        assert life.is_closed(Object(each)) and "finalizers" not in each["metadata"]


def member(state="running", size=3, *, is_from_0_1=False, **annotations):
    marks = {CHOSEN: "g", TOTAL: str(size), ROLE_HASH: "a"} | (
        {} if is_from_0_1 else {SIZE: str(size), SERVING: "true"}
    )
    metadata = {"annotations": marks | annotations, "finalizers": [FINALIZER]}
    metadata |= {"deletionTimestamp": "2027-01-01T00:00:00Z"} if "deleted" in state else {}
    metadata |= {"deletionGracePeriodSeconds": 0} if "stopped" in state else {}
    metadata["finalizers"] += ["batch.kubernetes.io/job-tracking"] if "tracked" in state else []
    spec = {"schedulingGates": [{"name": GATE}]} if state == "gated" else {}
    has_succeeded = "succeeded" in state
    return Object(pod(spec=spec, **metadata), finished=has_succeeded or "failed" in state, succeeded=has_succeeded)


def told(pods, **news):
    patches = {id(pod): patch["metadata"] for pod, patch in life.upkeep(pods, WorkloadNews(**news))}
    return [patches[id(each)].get("annotations", "let go") if id(each) in patches else None for each in pods]


LOWERED, OVERLOOKED = {TOTAL: "1", ROLE_HASH: "a"}, {TOTAL: "1", ROLE_HASH: "done-a"}
PASSED_OVER = {ROLE_HASH: "done-a"}
SHRUNK = {TOTAL: "2", SIZE: "2", ROLE_HASH: "a"}


@pytest.mark.parametrize(
    ("states", "news", "expected"),
    [
        (["running", "failed"], {"is_settled": True}, [None, None]),
        (["running", "succeeded"], {}, [None, None]),
        (["running", "succeeded"], {"is_settled": True}, [LOWERED, OVERLOOKED]),
        (["running", "running"], {"is_settled": True, "wanted": 2}, [LOWERED, LOWERED]),
        (["gated", "gated"], {"wanted": 2}, [SHRUNK, SHRUNK]),
        (["running", "deleted"], {}, [None, PASSED_OVER]),
        (["running", "failed and deleted"], {}, [None, "let go"]),
        (["gated", "deleted and tracked"], {}, [None, "let go"]),
        (["deleted and stopped", "deleted, stopped and tracked"], {}, ["let go", PASSED_OVER]),
        (["failed", "succeeded"], {"has_ended": True}, [life.CLOSED] * 2),
    ],
)
def test_what_the_pods_are_told(states, news, expected):
    assert told([member(each) for each in states], **news) == expected


@pytest.mark.parametrize(
    ("states", "news", "expected"),
    [
        (["running", "succeeded"], {"is_settled": True}, [None, None]),
        (["running", "succeeded and deleted"], {}, [None, None]),
        (["running", "deleted"], {}, [None, PASSED_OVER]),
        (["failed", "succeeded and deleted"], {"has_ended": True}, [life.CLOSED, "let go"]),
    ],
)
def test_a_group_of_the_first_release_ends_too(states, news, expected):
    assert told([member(each, is_from_0_1=True) for each in states], **news) == expected


@pytest.mark.parametrize("size", [20, 1000])
def test_the_writes_for_each_pod_do_not_grow_with_the_group(size):
    pods, writes = [member(size=size) for _ in range(size)], 0
    for index in range(size + 1):
        if index < size:
            pods[index] = Object(pods[index].data, finished=True, succeeded=True)
        if index % (size // 20) == 0:
            positions = {id(each): position for position, each in enumerate(pods)}
            for each, patch in list(life.upkeep(pods, WorkloadNews(has_ended=index == size, is_settled=True))):
                writes += 1
                data = patched(each.data, patch)
                pods[positions[id(each)]] = Object(data, finished=each.finished, succeeded=each.succeeded)
    assert all(map(life.is_closed, pods)) and writes <= 3 * size
