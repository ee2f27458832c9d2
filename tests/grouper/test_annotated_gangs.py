"""Gangs by annotation and across workloads, and each of their warnings, on the real API server."""

import asyncio
import json
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from grouper.timings import GrouperTimings
from kubeio.resources import EVENTS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import annotations_of, eventually, eventually_passes, name_of, uid_of
from tests.support.grouping import VOLCANO_GROUPS, group_name, grouped, is_gated, leaf, tree, usual_name
from tests.support.objects import (
    GANG_SIZE,
    MIN_MEMBER,
    QUEUE,
    WHOLE,
    job_labels,
    parallel_set,
    part,
    pod,
    replicated_job,
    sized_job,
    workload,
)
from tests.support.proxy import WRITES

VOLCANO = "--volcano-scheduler-name=volcano"


HURRIED = GrouperTimings(monitor_tick=0.05, gang_incomplete=0.05, gang_below_minimum=0.05)


async def submit(space, manifest, count, **options):
    owner = await space.create(manifest)
    return owner, [await space.create(pod(owner, **options)) for _ in range(count)]


async def bind(space, *pods):
    for each in pods:
        await space.bind(each)


async def gates(space, grouper, *pods):
    await grouper.rest()
    return [is_gated(await space.read(each)) for each in pods]


async def test_a_deployment_starts_whole_ungated_and_asks_for_all_while_it_has_no_pods(space, proxy, start_grouper):
    async with start_grouper() as grouper:
        web = await space.create(workload("Deployment", "web", labels={QUEUE: "team-a"}, annotations=WHOLE))
        revision, pods = await submit(space, workload("ReplicaSet", "web-1", {"replicas": 3}, web), 3)
        expected = {"queue": "team-a", "priorityClassName": "inference", "stalenessGracePeriod": "-1s"}
        group = await grouped(space, pods[0], minMember=3, **expected)
        assert (name_of(group), any(map(is_gated, pods))) == (usual_name(revision), False)
        assert [each["uid"] for each in group["metadata"]["ownerReferences"]] == [uid_of(revision)]
        await bind(space, *pods)
        await grouper.rest()
        assert len(proxy.matching(WRITES + ".*/(pods|podgroups)(/|$)")) == 2
    for each in pods:
        await space.delete(each)
    async with start_grouper() as grouper:
        await grouper.rest()
        assert (await space.read(group))["spec"]["minMember"] == 1_000_000


async def test_pods_that_stay_behind_when_the_annotation_goes_are_not_left_short(space, start_grouper):
    async with start_grouper() as grouper:
        web = await space.create(workload("Deployment", "web", annotations=WHOLE))
        revision, pods = await submit(space, workload("ReplicaSet", "web-1", {"replicas": 2}, web), 2)
        await bind(space, *pods)
        await grouped(space, pods[0], minMember=2)
        await space.patch(web, {"metadata": {"annotations": None}})
        await grouped(space, pods[0], minMember=1)
        await grouper.rest()
        assert group_name(await space.create(pod(revision))) != group_name(await space.read(pods[0]))


async def test_a_finished_job_costs_no_write_and_its_authors_grace_period_stands(space, proxy, start_grouper):
    async with start_grouper() as grouper:
        annotations = WHOLE | {"kai.scheduler/staleness-grace-period": "90s"}
        job, pods = await submit(space, sized_job("fit", 2, annotations=annotations), 2)
        await grouped(space, pods[0], minMember=2, stalenessGracePeriod="1m30s")
        await bind(space, *pods)
        await grouper.rest()
        proxy.seen.clear()
        for each in pods:
            await space.set_phase(each, "Succeeded")
        await grouper.rest()
        await space.patch(job, {"status": {"succeeded": 2}}, "status")
        await grouper.rest()
    assert not proxy.matching(WRITES + ".*/podgroups")


async def test_a_block_starts_alone_beside_its_own_old_pods_only_and_goes_with_its_last_pod(space, start_grouper):
    def numbered(index):
        return pod(shards, f"shard-{index}", labels={"apps.kubernetes.io/pod-index": str(index)})

    async with start_grouper(timings=GrouperTimings(empty_group=0.1)) as grouper:
        shards = await space.create(parallel_set("shard", 4))
        await bind(space, await space.create(numbered(0)))
        await space.patch(shards, {"metadata": {"annotations": {GANG_SIZE: "2"}}})
        await grouper.rest()
        second, *last = [await space.create(numbered(index)) for index in (1, 2, 3)]
        await grouped(space, second, minMember=1)
        group = await grouped(space, last[0], minMember=2)
        for each in last:
            await space.delete(each)

        async def is_gone():
            return not await space.read(group)

        await eventually(is_gone)


async def test_an_empty_volcano_group_reserves_nothing(space, start_grouper):
    spec = {"containers": [{"name": "main", "image": "none", "resources": {"limits": {"cpu": "1"}}}]}
    async with start_grouper(VOLCANO) as grouper:
        db, pods = await submit(space, parallel_set("db", 2, annotations=WHOLE), 2, scheduler="volcano", spec=spec)
        await grouper.rest()
        assert (await space.get(VOLCANO_GROUPS, usual_name(db)))["spec"]["minResources"] == {"cpu": "2"}
        for each in pods:
            await space.delete(each)
        await grouper.rest()
        assert "minResources" not in (await space.get(VOLCANO_GROUPS, usual_name(db)))["spec"]


async def test_each_warning_about_a_setting_reaches_the_workload(space, start_grouper):
    async with start_grouper():
        ordered, _ = await submit(space, workload("StatefulSet", "db", {"replicas": 3}, annotations=WHOLE), 1)
        assert "podManagementPolicy: Parallel" in await space.warning(ordered, "NoSafeGang")
        bad, _ = await submit(space, sized_job("fit", 2, annotations={MIN_MEMBER: "both"}), 1)
        assert f"{MIN_MEMBER} on Job/fit is 'both'" in await space.warning(bad, "GangSettingIgnored")
        web = await space.create(workload("Deployment", "web", {"replicas": 4}, annotations={MIN_MEMBER: "4"}))
        await submit(space, workload("ReplicaSet", "web-1", {"replicas": 4}, web), 1)
        assert "Recreate" in await space.warning(web, "GangRollsInSteps")
        assert "GangCapped" not in await space.events(web)
        await space.patch(web, {"spec": {"replicas": 3}})
        assert "asks for 4 pods, but Deployment/web has 3" in await space.warning(web, "GangCapped")


async def test_a_hand_written_group_keeps_its_pods_whether_it_comes_before_or_after_them(space, start_grouper):
    async with start_grouper() as grouper:
        written = await space.create(workload("PodGroup", "before", {"minMember": 2, "queue": "team-a"}))
        for name in ("before", "after"):
            _, (member,) = await submit(space, sized_job(name, 1), 1, annotations={"pod-group-name": name})
            await grouper.rest()
            assert (group_name(stored := await space.read(member)), is_gated(stored)) == (name, False)
    assert await space.list(POD_GROUPS) == [written]


async def test_a_groupers_name_that_was_copied_into_a_template_is_replaced_with_a_word(space, start_grouper):
    async with start_grouper():
        job, (member,) = await submit(space, sized_job("fit", 1), 1, annotations={"pod-group-name": "pg-old"})
        said = await space.warning(job, "GangSettingIgnored")
    assert (group_name(member), "'pg-old'" in said, "skip-podgrouper" in said) == (usual_name(job), True, True)


def sample(name, **labels):
    return REGISTRY.get_sample_value(name, {"target": "KAI", "queue": "team-b", **labels})


async def test_a_gang_is_counted_and_warned_of_from_its_first_pod_to_a_lost_one(space, start_grouper):
    starts = sample("podmuster_gang_start_seconds_count") or 0
    async with start_grouper(timings=HURRIED) as grouper:
        db, pods = await submit(space, parallel_set("db", 3, annotations=WHOLE, labels={QUEUE: "team-b"}), 2)
        said = await space.warning(db, "GangIncomplete")
        assert "it has 2 of 3" in said and "ResourceQuota" in said
        assert sample("podmuster_gangs_waiting", reason="Members") == 1
        await eventually(lambda: sample("podmuster_gang_oldest_wait_seconds", reason="Members") > 0)
        pods.append(await space.create(pod(db)))
        await eventually(lambda: sample("podmuster_gangs_waiting", reason="Placement"))
        assert sample("podmuster_gangs_waiting", reason="Members") is None
        await bind(space, *pods)
        await eventually(lambda: sample("podmuster_gang_start_seconds_count") == starts + 1)
        await space.delete(pods[0])
        await eventually(lambda: sample("podmuster_gangs_short") == 1)
        await bind(space, await space.create(pod(db)))
        await eventually(lambda: sample("podmuster_gangs_short") is None)
        await space.delete(pods[1])
        await grouper.rest()
        assert "kai.scheduler/staleness-grace-period" in await space.warning(db, "GangBelowMinimum")
        await eventually(lambda: sample("podmuster_gangs_short") == 1)
    assert (sample("podmuster_gangs_short"), sample("podmuster_gang_start_seconds_count")) == (None, starts + 1)


async def test_a_missing_queue_is_the_reason_and_its_warning_is_repeated(space, start_grouper):
    async def is_repeated():
        said = [each["reason"] for each in await space.list(EVENTS)]
        assert min(said.count("QueueMissing"), said.count("PodGrouperWarning") // 2, said.count("GangConflict")) > 1

    async with start_grouper(timings=replace(HURRIED, warning_repeat=0.2, event_fold=0.1)):
        await submit(space, sized_job("typo", 1, labels={QUEUE: "team-c"}), 1)
        await submit(space, sized_job("bad", 1, annotations={"kai.scheduler/batch-min-member": "x"}), 1)
        await submit(space, sized_job("stray", 1, **part("nobody")), 1)
        await eventually(lambda: sample("podmuster_gangs_waiting", queue="team-c", reason="Queue"))
        await eventually_passes(is_repeated)


# Across workloads


async def test_parts_are_gated_until_listed_and_a_part_that_ends_frees_its_role(space, start_grouper):
    async with start_grouper(timings=HURRIED) as grouper:
        trainer, trainers = await submit(space, sized_job("trainer", 2, **part("trainer")), 2)
        assert all(map(is_gated, trainers)) and leaf(trainers[0]) == "trainer"
        said = await space.warning(trainer, "GangIncomplete")
        assert "store has 0 of 2" in said and "Helm hook" in said
        store, stores = await submit(space, parallel_set("store", 2, **part("store")), 2)
        assert not any(await gates(space, grouper, *trainers, *stores))
        group = await grouped(space, stores[0], queue="team-a", stalenessGracePeriod="-1s")
        assert tree(group) == {"store": 2, "trainer": 2}
        assert group["metadata"]["ownerReferences"] == [
            {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": name_of(each), "uid": uid_of(each)}
            for each in (trainer, store)
        ]
        await bind(space, *trainers, *stores)
        await grouper.rest()
    for each in trainers:
        await space.set_phase(each, "Succeeded")
    await space.patch(trainer, {"status": {"succeeded": 2}}, "status")
    async with start_grouper() as grouper:
        await grouper.rest()
        assert tree(await space.read(group)) == {"store": 2, "trainer": 0}
        again, _ = await submit(space, sized_job("again", 2, **part("trainer")), 1)
        await grouper.rest()
        assert tree(await space.read(group)) == {"store": 2, "trainer": 2}
        assert "GangRoleShared" not in await space.events(again)
        third, surplus = await submit(space, sized_job("third", 2, **part("trainer")), 1)
        assert "put a run id" in await space.warning(third, "GangRoleShared")
        assert await gates(space, grouper, *surplus) == [False]


async def test_a_part_that_was_read_before_its_watch_began_is_not_counted_once_deleted(
    admin, space, proxy, start_grouper
):
    async with start_grouper(timings=GrouperTimings(unwatched_fresh=3600)) as grouper:
        _, stores = await submit(space, parallel_set("store", 2, **part("store")), 2)
        proxy.add("^GET /apis/batch/v1/jobs", hold=asyncio.Event())
        _, trainers = await submit(space, sized_job("trainer", 2, **part("trainer")), 2)
        proxy.heal()
        await grouper.rest()
        await bind(space, *trainers, *stores)
        await grouper.rest()
        for each in trainers:
            await space.set_phase(each, "Succeeded")
        path = f"/apis/batch/v1/namespaces/{space.namespace}/jobs/trainer"
        await admin.request("DELETE", path, {"propagationPolicy": "Background"})
        await grouper.rest()
        assert tree(await grouped(space, stores[0])) == {"store": 2, "trainer": 0}


@pytest.mark.parametrize(
    ("stray", "options", "words"),
    [
        (
            sized_job("b", 2, **part("store", **{QUEUE: "team-b"})),
            {},
            "in the queue team-b, and the gang in the queue team-a",
        ),
        (
            sized_job("b", 2, **part("store", "trainer=2,store=3")),
            {},
            "states store=3,trainer=2, and the gang has store=2",
        ),
        (sized_job("b", 2, **part("store", **{"kai.scheduler/node-pool": "east"})), {}, "of the node pool east"),
        (sized_job("b", 2, **part("cache")), {}, "is 'cache'; set it to one of store, trainer"),
        (sized_job("b", 2, **part("store")), {"scheduler": "volcano"}, "is volcano, and the gang's is kai-scheduler"),
        (
            workload("JobSet", "b", {"replicatedJobs": [replicated_job("a")]}, **part("store")),
            {"labels": job_labels("a")},
            "it has subgroups",
        ),
    ],
    ids=["queue", "roles", "node pool", "role", "scheduler", "subgroups"],
)
async def test_a_part_in_conflict_stays_gated_and_owns_nothing(space, start_grouper, stray, options, words):
    async with start_grouper(VOLCANO) as grouper:
        first, (member,) = await submit(space, sized_job("a", 2, **part("trainer")), 1)
        await grouped(space, member)
        owner, pods = await submit(space, stray, 2, **options)
        assert words in await space.warning(owner, "GangConflict")
        assert await gates(space, grouper, member, *pods) == [False, True, True]
    (group,) = [*await space.list(POD_GROUPS), *await space.list(VOLCANO_GROUPS)]
    assert [each["uid"] for each in group["metadata"]["ownerReferences"]] == [uid_of(first)]


async def test_the_gang_follows_corrections_to_its_queue_and_roles_and_takes_a_stated_priority(space, start_grouper):
    async def is_told():
        return any("Job/b no longer agrees" in each["message"] for each in await space.list(EVENTS))

    async with start_grouper() as grouper:
        first, (one,) = await submit(space, sized_job("a", 2, **part("trainer", **{QUEUE: "typo"})), 1)
        await grouped(space, one, queue="typo")
        second, (two,) = await submit(space, sized_job("b", 2, **part("store", priorityClassName="build")), 1)
        assert await gates(space, grouper, two) == [True]
        await space.patch(first, {"metadata": {"labels": {QUEUE: "team-a"}}})
        assert await gates(space, grouper, two) == [False]
        await grouped(space, two, queue="team-a", priorityClassName="build")
        assert not (await space.events(first)).keys() & {"GangConflict", "MembersDisagree"}
        changed = {"metadata": {"annotations": part("", "trainer=1,store=1")["annotations"]}}
        await space.patch(second, changed)
        await eventually(is_told)
        assert tree(await grouped(space, two)) == {"store": 2, "trainer": 2}
        await space.patch(first, changed)
        await grouper.rest()
        assert tree(await grouped(space, two)) == {"store": 1, "trainer": 1}


async def test_a_new_run_under_an_old_name_gets_a_new_group(space, start_grouper):
    async with start_grouper() as grouper:
        old, (member,) = await submit(space, sized_job("old", 1, **part("trainer", "trainer=1")), 1)
        await grouper.rest()
        await bind(space, member)
        await grouper.rest()
        await space.set_phase(member, "Succeeded")
        await space.patch(old, {"status": {"succeeded": 1}}, "status")
        await grouper.rest()
        (before,) = await space.list(POD_GROUPS)
        assert json.loads(annotations_of(before)["podmuster.io/parts"])["started"] is False
        new, pods = await submit(space, sized_job("new", 2, **part("trainer", **{QUEUE: "team-b"})), 1)
        assert await gates(space, grouper, *pods) == [False]
        after = await grouped(space, pods[0], queue="team-b")
    assert (name_of(after), uid_of(after) != uid_of(before)) == (name_of(before), True)
    assert (tree(after), await space.events(new)) == ({"store": 2, "trainer": 2}, {})


async def test_an_ordered_stateful_set_counts_as_one_pod_of_its_role(space, start_grouper):
    async with start_grouper():
        db, (member,) = await submit(space, workload("StatefulSet", "db", {"replicas": 2}, **part("store")), 1)
        assert tree(await grouped(space, member)) == {"store": 1, "trainer": 2}
        assert "counts as 1 pod" in await space.warning(db, "NoSafeGang")


async def test_a_bare_pod_in_conflict_is_told_at_once_and_can_leave_the_gang(space, start_grouper, logged):
    async with start_grouper() as grouper:
        await grouped(space, await space.create(pod(name="a", **part("trainer"))))
        stray = await space.create(pod(name="b", **part("store", **{QUEUE: "team-b"})))
        (line,) = (each for each in logged if each.get("pod") == "b" and each["stage"] == "admission")
        assert "cannot join the gang run" in line["notes"][0]
        await space.patch(
            stray,
            {"metadata": {"labels": {"podmuster.io/gang": None}, "annotations": {"podmuster.io/gang-roles": None}}},
        )
        assert await gates(space, grouper, stray) == [False]
        stray = await space.read(stray)
    assert (group_name(stray), leaf(stray)) == (usual_name(stray), None)
