"""What is written for Koordinator, and the three faults of its scheduler that podmuster works around."""

import pytest

from grouper import marks
from grouper.targets.koordinator import KoordinatorPodGroups
from grouper.timings import GrouperTimings
from podmuster.sandbox.setup import manifest
from tests.support.cluster import Space, annotations_of, eventually, eventually_passes, labels_of
from tests.support.commands import cli
from tests.support.deciding import decide
from tests.support.grouping import is_gated
from tests.support.objects import QUEUE, pod, pytorch, role, workload

SCHEDULER = "koord-scheduler"
FLAG = f"--koordinator-scheduler-name={SCHEDULER}"
GROUPS = KoordinatorPodGroups().resource
NAME, QUOTA = "pod-group.scheduling.sigs.k8s.io", "quota.scheduling.koordinator.sh/name"
NEVER_WAKES = GrouperTimings(wake_gang=600, wake_surplus=600)


def worker(owner, spec=None, **metadata):
    return pod(owner, scheduler=SCHEDULER, spec=spec, **{"labels": role("worker")} | metadata)


async def group_of(space, member):
    return await space.get(GROUPS, annotations_of(member).get(marks.GROUPED) or labels_of(member)[NAME])


async def comes_to(space, member, minimum):
    async def check():
        assert (await group_of(space, member))["spec"] == {"minMember": minimum}

    await eventually_passes(check)


@pytest.mark.parametrize(
    ("owner", "member", "queue"),
    [
        ({}, {}, ""),
        ({QUEUE: "a"}, {}, "a"),
        ({QUEUE: "a", QUOTA: "b"}, {}, "b"),
        ({QUOTA: "b"}, {"labels": {QUOTA: "c"}}, "c"),
        ({QUOTA: "b"}, {"labels": {QUOTA: "c"}, "annotations": {marks.QUEUE: "c"}}, "b"),
    ],
)
def test_the_queue(owner, member, queue):
    decision = decide(workload("Job", "fit", labels=owner), member=pod(**member), target="koordinator")
    assert decision.desired.policy.queue == queue


async def test_pods_get_their_groups_quota_from_any_namespace_and_follow_a_correction(admin, space, start_grouper):
    elsewhere = await Space.fresh(admin)
    await elsewhere.create(manifest("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", space.namespace))
    async with start_grouper(FLAG, timings=NEVER_WAKES) as grouper:
        labels = {QUEUE: "typo", "kai.scheduler/preemptibility": "non-preemptible"}
        job = await space.create(workload("PyTorchJob", "fit", pytorch(1), labels=labels))
        member = await space.create(worker(job))
        assert (labels_of(member)[QUOTA], labels_of(member)["quota.scheduling.koordinator.sh/preemptible"]) == (
            "typo",
            "false",
        )
        assert "on Koordinator's default quota" in await space.warning(job, "QueueMissing")

        await space.patch(job, {"metadata": {"labels": {QUEUE: space.namespace}}})
        await grouper.rest()
        group = await group_of(space, member)
        assert labels_of(await space.read(member))[QUOTA] == labels_of(group)[marks.QUEUE] == space.namespace
        assert annotations_of(group)["gang.scheduling.koordinator.sh/match-policy"] == "waiting-and-running"
    await elsewhere.remove()


async def test_a_pod_gets_its_label_only_as_its_last_gate_is_lifted(plane, space, start_grouper):
    theirs = {"name": "a.example/theirs"}
    async with start_grouper(FLAG, timings=NEVER_WAKES) as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch(1)))
        first, second = await space.create_all(worker(job, {"schedulingGates": [theirs]}) for _ in range(2))
        await space.patch(first, {"spec": {"schedulingGates": [{"name": marks.GATE}]}})
        await grouper.rest()
        first, second = await space.read(first), await space.read(second)
        assert (is_gated(first), labels_of(first)[NAME]) == (False, annotations_of(first)[marks.GROUPED])
        assert is_gated(second) and NAME not in labels_of(second)
    await cli("release", FLAG, "--kubeconfig", plane.admin_kubeconfig, check=True)
    assert labels_of(await space.read(second))[NAME] == labels_of(first)[NAME]


async def test_a_pod_that_is_leaving_does_not_stand_in_for_its_replacement(space, start_grouper):
    async with start_grouper(FLAG, timings=NEVER_WAKES):
        job = await space.create(workload("PyTorchJob", "fit", pytorch(1)))
        old = await space.create_all(worker(job) for _ in range(2))
        for each in old:
            await space.bind(each)
            await space.delete(each, grace=30)
        new = await space.create(worker(job))
        await comes_to(space, new, 4)
        for each in old:
            await space.delete(each)
        await comes_to(space, new, 2)


async def test_a_group_is_woken_only_while_it_has_enough_pods_and_one_waits(space, proxy, start_grouper):
    def writes():
        return len(proxy.matching(f"^PATCH .*/{space.namespace}/podgroups"))

    timings = GrouperTimings(wake_gang=0.01, wake_surplus=0.01, wake_longest=0.05)
    async with start_grouper(FLAG, timings=timings) as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch(1)))
        first = await space.create(worker(job))
        await grouper.rest()
        assert writes() == 1  # which confirms the group
        second = await space.create(worker(job))
        await eventually(lambda: writes() >= 5)
        await space.bind(first)
        await space.bind(second)
        await grouper.rest()
        await comes_to(space, first, 2)
        assert marks.RAISED_BY not in annotations_of(await group_of(space, first))


async def test_a_wake_that_a_kill_cut_short_is_undone(space, start_grouper):
    async with start_grouper(FLAG, timings=NEVER_WAKES):
        member = await space.create(worker(await space.create(workload("PyTorchJob", "fit", pytorch(1)))))
    await space.patch(await group_of(space, member), KoordinatorPodGroups().raised_by({"minMember": 2}, 10**6))
    async with start_grouper(FLAG, timings=NEVER_WAKES):
        await comes_to(space, member, 2)


async def test_a_gang_that_pods_declare_by_themselves_is_left_alone_and_passes_the_policy(space, start_grouper):
    async with start_grouper(FLAG):
        member = await space.create(worker(None, annotations={"gang.scheduling.koordinator.sh/name": "theirs"}))
    assert NAME not in labels_of(member) and marks.LEFT_ALONE in annotations_of(member)


@pytest.mark.parametrize("kind", ["bare", "orphaned"])
async def test_a_wake_is_undone_though_nothing_else_is_written_for_the_group(space, proxy, start_grouper, kind):
    """Each wake would otherwise be the last, and leave a minimum that no pod can meet."""
    async with start_grouper(FLAG, timings=NEVER_WAKES) as grouper:
        job = await space.create(workload("Job", "fit"))
        member = await space.create(pod(job if kind == "orphaned" else None, scheduler=SCHEDULER))
        await grouper.rest()
    if kind == "orphaned":
        await space.patch(member, {"metadata": {"ownerReferences": None}})
    async with start_grouper(FLAG, timings=GrouperTimings(wake_gang=0.01, wake_longest=0.05)) as grouper:
        await eventually(lambda: len(proxy.matching(f"^PATCH .*/{space.namespace}/podgroups")) >= 5)
        await space.bind(member)
        await grouper.rest()
        await comes_to(space, member, 1)
        assert marks.RAISED_BY not in annotations_of(await group_of(space, member))
