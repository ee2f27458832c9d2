import asyncio

import pytest

from grouper.preview import reference_to
from kubeio.errors import ApiError
from tests.support.cluster import name_of
from tests.support.deciding import decide
from tests.support.grouping import group_name, grouped, usual_name
from tests.support.objects import QUEUE, pod, workload

LOCAL = "kueue.x-k8s.io/queue-name"
TROUBLES = [
    ("typo", None, "QueueMissing", "Queue typo does not exist"),
    ("default-parent-queue", None, "QueueNotLeaf", "is not a leaf"),
    (
        "team-a",
        ("/queues|/apis/scheduling.run.ai(/v2)?$", 404),
        "QueueKindNotInstalled",
        "CRD of scheduling.run.ai is not installed",
    ),
    ("team-a", ("/queues", 403), "QueueCheckForbidden", "forbidden to read queues"),
    ("team-a", ("/queues", 500), "QueueCheckFailed", "API server is failing (injected 500)"),
]


@pytest.mark.parametrize("mode", ["warn", "deny"])
@pytest.mark.parametrize(("queue", "fault", "reason", "words"), TROUBLES, ids=[each[2] for each in TROUBLES])
async def test_each_trouble_has_its_own_words(space, proxy, start_grouper, mode, queue, fault, reason, words):
    if fault:
        proxy.add(fault[0], status=fault[1])
    async with start_grouper(f"--queue-check={mode}"):
        job = await space.create(workload("Job", "fit", labels={QUEUE: queue}))
        if mode == "deny" and not fault:
            with pytest.raises(ApiError, match=words):
                await space.create(pod(job))
        else:
            await grouped(space, await space.create(pod(job)), queue=queue)
        assert words in await space.warning(job, reason)
        assert list(await space.events()) == [reason]


@pytest.mark.parametrize(("template", "queue"), [({}, "team-a"), ({QUEUE: "team-b"}, "team-b")])
def test_a_queue_label_anywhere_in_the_chain_beats_the_default(template, queue):
    chain = workload("Job", "run"), workload("CronJob", "nightly", labels={QUEUE: "team-a"})
    assert decide(*chain, member=pod(name="member", labels=template)).desired.policy.queue == queue


async def test_the_pods_creator_is_warned_too(plane, space, start_grouper):
    async with start_grouper("--queue-check=warn"):
        command = [
            plane.programs / "kubectl",
            f"--kubeconfig={plane.admin_kubeconfig}",
            "-n",
            space.namespace,
            "run",
            "a",
        ]
        options = ["--image=none", f"--labels={QUEUE}=typo", '--overrides={"spec": {"schedulerName": "kai-scheduler"}}']
        kubectl = await asyncio.create_subprocess_exec(*command, *options, stderr=asyncio.subprocess.PIPE)
        assert b"Warning: Queue typo" in (await kubectl.communicate())[1]


async def test_a_queue_is_looked_for_without_a_namespace_and_a_good_one_is_silent(space, proxy, start_grouper):
    async with start_grouper() as grouper:
        await grouped(space, await space.create(pod(labels={QUEUE: "team-a"})))
        await grouper.rest()
    assert not await space.events()
    assert proxy.matching("/v2/queues") and not proxy.matching("/namespaces/.*/queues")


async def test_an_empty_label_names_no_queue_and_its_author_is_told(space, start_grouper):
    async with start_grouper("--queue-check=deny"):
        unset = await space.create(workload("Job", "unset", labels={QUEUE: ""}))
        await grouped(space, await space.create(pod(unset)), queue="default-queue")
        assert "on Job/unset is empty, so the queue is default-queue" in await space.warning(
            unset, "GangSettingIgnored"
        )
        below = await space.create(workload("Job", "below", labels={QUEUE: ""}))
        await grouped(space, await space.create(pod(below, labels={QUEUE: "team-a"})), queue="team-a")


async def test_a_waiting_group_that_was_stored_without_a_queue_gets_one(space, start_grouper):
    job = await space.create(workload("Job", "fit", labels={QUEUE: ""}))
    marks = {"labels": {"podmuster.io/managed": "true", QUEUE: ""}, "ownerReferences": [reference_to(job)]}
    await space.create(workload("PodGroup", usual_name(job), {"minMember": 1}, **marks))
    member = await space.create(pod(job, annotations={"pod-group-name": usual_name(job)}))
    async with start_grouper():
        await grouped(space, member, queue="default-queue")


async def test_a_conflict_names_the_winner(space, start_grouper):
    runner = await space.create(workload("WorkloadRunner", "run", labels={QUEUE: "team-a"}))
    job = await space.create(workload("Job", "fit", owner=runner, labels={QUEUE: "team-b"}))
    async with start_grouper("--queue-check=deny"):
        with pytest.raises(ApiError, match="team-b wins: team-b on Job/fit, team-a on WorkloadRunner/run"):
            await space.create(pod(job))
        assert await space.warning(runner, "QueueConflict")


async def test_nothing_is_denied_on_the_word_of_a_late_cache(space, proxy, start_grouper):
    async with start_grouper("--queue-check=deny") as grouper:
        job = await space.create(workload("Job", "fit", labels={QUEUE: space.namespace}))
        with pytest.raises(ApiError, match="does not exist"):
            await space.create(pod(job))
        await grouper.rest()
        proxy.add("^WATCH .*/queues", hold=asyncio.Event())
        await space.create(workload("Queue", space.namespace))
        assert group_name(await space.create(pod(job)))


@pytest.mark.parametrize(("change", "reason"), [("a child", "QueueNotLeaf"), ("no parent", "QueueOrphaned")])
async def test_a_sound_queue_is_checked_again_when_another_queue_changes(space, start_grouper, change, reason):
    parent = await space.create(workload("Queue", f"{space.namespace}-parent"))
    await space.create(workload("Queue", space.namespace, {"parentQueue": name_of(parent)}))
    async with start_grouper() as grouper:
        jobs = await space.create_all(workload("Job", name, labels={QUEUE: space.namespace}) for name in "abc")
        for job in jobs:  # the later ones are answered from memory
            await grouped(space, await space.create(pod(job)))
            await grouper.rest()
        assert not await space.events()
        if change == "a child":
            await space.create(workload("Queue", f"{space.namespace}-child", {"parentQueue": space.namespace}))
        else:
            await space.delete(parent)
        for job in jobs:
            assert await space.warning(job, reason)


async def test_off_reads_no_queue(space, proxy, start_grouper):
    async with start_grouper("--queue-check=off") as grouper:
        await grouped(space, await space.create(pod(labels={QUEUE: "typo", LOCAL: "typo"})))
        await grouper.rest()
    assert (proxy.matching("queues"), await space.events()) == ([], {})


@pytest.mark.parametrize(
    ("local_queue", "fault", "reason"),
    [
        (None, None, "QueueMissing"),
        ({"spec": {"stopPolicy": "Hold"}}, None, "QueueInactive"),
        ({"status": {"conditions": [{"type": "Active", "status": "False"}]}}, None, "QueueInactive"),
        ({"status": {"conditions": [{"type": "Active", "status": "True"}]}}, None, None),
        (None, ("/apis/kueue", 404), "QueueKindNotInstalled"),
        (None, ("/localqueues", 403), "QueueCheckForbidden"),
        (None, ("/localqueues", 503), "QueueCheckFailed"),
    ],
)
async def test_a_local_queue_anywhere_on_the_chain_is_checked(space, proxy, start_grouper, local_queue, fault, reason):
    if local_queue:
        await space.create(workload("LocalQueue", "quota") | local_queue)
    if fault:
        proxy.add(fault[0], status=fault[1])
    async with start_grouper() as grouper:
        job = await space.create(workload("Job", "fit", labels={LOCAL: "quota"}))
        await grouped(space, await space.create(pod(job)))
        await grouper.rest()
    assert list(await space.events(job)) == ([reason] if reason else [])
