"""What a gang's life needs of the webhook and the reconciler, on the real API server."""

import asyncio

import pytest

from grouper.timings import GrouperTimings
from kubeio.errors import ApiError
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import annotations_of, eventually, labels_of, name_of
from tests.support.grouping import (
    COSCHEDULING_GROUPS,
    VOLCANO_GROUPS,
    group_name,
    grouped,
    is_gated,
    leaf,
    made_by_kai,
    tree,
    usual_name,
)
from tests.support.objects import QUEUE, job_labels, pod, replicated_job, workload
from tests.support.proxy import WRITES

MIN_MEMBER, NODE_POOL = "kai.scheduler/batch-min-member", "kai.scheduler/node-pool"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
STAGED = {
    "replicatedJobs": [
        replicated_job("server", 1, 2),
        replicated_job("trainer", 1, 3, dependsOn=[{"name": "server", "status": "Ready"}]),
    ]
}
OTHERS = "--volcano-scheduler-name=volcano", "--coscheduling-scheduler-name=coscheduler"


async def pods_of(space, owner, job, count, **options):
    return await space.create_all(pod(owner, labels=job_labels(job), **options) for _ in range(count))


async def bind(space, *pods):
    await asyncio.gather(*map(space.bind, pods))


async def ungated(space, *pods):
    async def all_free():
        return not any([is_gated(await space.read(each)) for each in pods])

    await eventually(all_free)


async def test_a_later_stage_is_gated_until_its_write_and_costs_two_writes_in_all(space, proxy, start_grouper, logged):
    async with start_grouper() as grouper:
        top = await space.create(workload("JobSet", "run", STAGED))
        servers = await pods_of(space, top, "server", 2)
        assert not any(map(is_gated, servers))
        await bind(space, *servers)
        await grouper.rest()
        proxy.seen.clear()
        late = proxy.add("^PATCH .*/podgroups", hold=asyncio.Event())
        trainers = await pods_of(space, top, "trainer", 3)
        await eventually(lambda: late.hits)
        assert all([is_gated(await space.read(each)) for each in trainers])
        late.hold.set()
        await ungated(space, *trainers)
        assert tree(await grouped(space, servers[0], stalenessGracePeriod="-1s"))["trainer-replica-0"] == 3
        await bind(space, *trainers)
        group = await grouped(space, servers[0], stalenessGracePeriod=None)
        await grouper.rest()
    assert "podmuster.io/starting" not in annotations_of(group)
    assert len(proxy.matching(WRITES + ".*/podgroups")) == 2
    progress = [line for line in logged if line["event"] == "group.progressed" and line["group"] == name_of(group)]
    assert ["NextStage"] in [line["waiting_reasons"] for line in progress]
    assert progress[-1]["stages"][1] == "after server is Ready: running, needs 3, 3 bound"
    assert any(line["event"] == "group.minimum_raised" for line in logged)


async def test_a_restart_of_the_grouper_keeps_a_waiting_stage_protected(space, proxy, start_grouper):
    async with start_grouper():
        top = await space.create(workload("JobSet", "run", STAGED))
        await bind(space, *await pods_of(space, top, "server", 2))
        trainers = await pods_of(space, top, "trainer", 3)
        await ungated(space, *trainers)
        await bind(space, trainers[0])
        await grouped(space, trainers[0], stalenessGracePeriod="-1s")
    proxy.seen.clear()
    async with start_grouper() as grouper:
        await grouper.rest()
    assert not proxy.matching(WRITES + ".*/(pods|podgroups)")


async def test_a_jobs_progress_lowers_its_minimum_and_decides_no_pod_again(space, start_grouper, monkeypatch):
    async with start_grouper() as grouper:
        job = await space.create(
            workload("Job", "run", {"parallelism": 3, "completions": 5}, annotations={MIN_MEMBER: "3"})
        )
        first, _ = await space.create_all([pod(job), pod(job)])
        await grouped(space, first, minMember=3)
        await grouper.rest()
        decider, decided = grouper.app.store.decider, []
        decide = decider.decide
        monkeypatch.setattr(
            decider, "decide", lambda *args, **options: decided.append(args) or decide(*args, **options)
        )
        await space.patch(job, {"status": {"succeeded": 3}}, "status")
        await grouped(space, first, minMember=2)
        await grouper.rest()
        assert not decided
        await ungated(space, await space.create(pod(job)))
        assert not await space.events()


@pytest.mark.parametrize(("scheduler", "resource"), [("volcano", VOLCANO_GROUPS), ("coscheduler", COSCHEDULING_GROUPS)])
async def test_other_schedulers_get_the_sum_of_the_listed_stages(space, start_grouper, scheduler, resource):
    async def minimum():
        await grouper.rest()
        return (await space.get(resource, usual_name(top)))["spec"]["minMember"]

    async with start_grouper(*OTHERS) as grouper:
        top = await space.create(workload("JobSet", "run", STAGED))
        servers = await pods_of(space, top, "server", 2, scheduler=scheduler)
        await bind(space, *servers)
        assert (await minimum(), any(map(is_gated, servers))) == (2, False)
        trainers = await pods_of(space, top, "trainer", 3, scheduler=scheduler)
        assert (await minimum(), is_gated(trainers[0])) == (5, True)
        await ungated(space, *trainers)
        await bind(space, *trainers)
        await grouper.rest()
        grown = [STAGED["replicatedJobs"][0], STAGED["replicatedJobs"][1] | replicated_job("trainer", 1, 6)]
        await space.patch(top, {"spec": {"replicatedJobs": grown}})
        await pods_of(space, top, "trainer", 3, scheduler=scheduler)
        assert await minimum() == 5
        await space.patch(top, {"spec": STAGED})
        await asyncio.gather(*(space.set_phase(each, "Succeeded") for each in servers))
        assert await minimum() == (5 if scheduler == "volcano" else 3)  # Volcano counts the pods that have succeeded
        await asyncio.gather(*map(space.delete, servers))
        assert await minimum() == 3


@pytest.fixture
async def rack(space):
    """The annotations that require one rack, by the alias of its level."""
    levels = [{"nodeLabel": "example.com/rack", "alias": "rack"}]
    topology = await space.create(workload("Topology", space.namespace, {"levels": levels}))
    yield {"kai.scheduler/topology": space.namespace, "kai.scheduler/topology-required-placement": "rack"}
    await space.delete(topology)


def near(labels, key="zone"):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key}


async def test_a_required_level_ties_the_stages_and_keeps_the_authors_affinity(space, start_grouper, rack):
    async def trainer_near(labels):
        own = {"podAffinity": {REQUIRED: [near(labels)]}, "podAntiAffinity": {REQUIRED: [near({"a": "b"})]}}
        (made,) = await pods_of(space, top, "trainer", 1, spec={"affinity": own})
        assert made["spec"]["affinity"]["podAntiAffinity"] == own["podAntiAffinity"]
        return made["spec"]["affinity"]["podAffinity"][REQUIRED]

    async with start_grouper() as grouper:
        top = await space.create(workload("JobSet", "run", STAGED, annotations=rack))
        (server,) = await pods_of(space, top, "server", 1)
        ours = near(
            {"podmuster.io/topology-domain": labels_of(server)["podmuster.io/topology-domain"]}, "example.com/rack"
        )
        assert server["spec"]["affinity"] == {"podAffinity": {REQUIRED: [ours]}}
        await bind(space, server)
        await grouper.rest()
        assert await trainer_near(job_labels("server")) == [near(job_labels("server")), ours]
        assert not await space.events()
        # No pod matches both terms, so with ours added this one could never be placed.
        assert await trainer_near({"app": "cache"}) == [near({"app": "cache"})]
        assert "selects no running member" in await space.warning(top, "TopologyNotEnforced")


async def test_stages_that_missed_the_webhook_are_grouped_if_none_has_started(space, start_grouper, rack):
    top = await space.create(workload("JobSet", "both", STAGED, annotations=rack))
    members = [*await pods_of(space, top, "server", 1), *await pods_of(space, top, "trainer", 1)]
    async with start_grouper():
        for each in members:
            await grouped(space, each)


async def test_only_a_staged_gang_with_a_known_level_gets_affinity(space, start_grouper, rack):
    async with start_grouper():
        at_once = {"replicatedJobs": [replicated_job("server"), replicated_job("trainer")]}
        plain = await space.create(workload("JobSet", "plain", at_once, annotations=rack))
        typo = await space.create(
            workload("JobSet", "typo", STAGED, annotations=rack | {"kai.scheduler/topology": "no"})
        )
        for top in (plain, typo):
            assert "affinity" not in (await pods_of(space, top, "server", 1))[0]["spec"]
        assert "there is no Topology no" in await space.warning(typo, "TopologyNotEnforced")
        assert not await space.events(plain)


async def test_a_replicas_group_goes_with_its_last_pod_also_across_a_restart(space, start_grouper):
    async def remaining(count):
        found = await space.list(POD_GROUPS)
        return len(found) == count and set(map(name_of, found))

    async with start_grouper(timings=GrouperTimings(empty_group=0.05)) as grouper:
        top, job = await space.create_all([workload("LeaderWorkerSet", "serve"), workload("Job", "fit")])
        labels = {"leaderworkerset.sigs.k8s.io/worker-index": "0"}
        pods = await space.create_all([*(pod(top, f"serve-{index}", labels=labels) for index in range(3)), pod(job)])
        await asyncio.gather(*(grouped(space, each) for each in pods))
        await space.set_phase(pods[1], "Failed")
        await asyncio.gather(space.delete(pods[2]), space.delete(pods[3]))
        assert group_name(pods[2]) not in await eventually(lambda: remaining(3))
        await grouper.rest()
    await space.delete(pods[1])
    async with start_grouper(timings=GrouperTimings(empty_group=0.05)):
        assert await eventually(lambda: remaining(2)) == {group_name(pods[0]), usual_name(job)}


async def test_a_clean_up_pod_runs_alone_while_its_cluster_is_deleted_and_its_owner_is_gone(space, start_grouper):
    async with start_grouper():
        top = await space.create(workload("RayJob", "tune"))
        cluster = await space.create(
            workload("RayCluster", "tune", owner=top, labels={QUEUE: "team-b"}, finalizers=["ray.io/redis"])
        )
        await asyncio.gather(space.delete(top), space.delete(cluster))
        job = await space.create(workload("Job", "clean-up", owner=cluster))
        cleaner = await space.create(pod(job, labels={"ray.io/group": "headgroup"}))
        group = await grouped(space, cleaner, minMember=1, queue="team-b", subGroups=None)
        assert (group["metadata"]["ownerReferences"][0]["name"], leaf(cleaner)) == (name_of(cleaner), None)


@pytest.mark.parametrize(
    ("before", "bound", "after"), [("typo", False, "team-b"), ("typo", True, "typo"), ("team-a", False, "team-a")]
)
async def test_a_group_leaves_only_a_queue_that_does_not_exist_and_only_before_it_runs(
    space, start_grouper, before, bound, after
):
    async with start_grouper() as grouper:
        job, bare = await space.create_all(
            [workload("Job", "fit", labels={QUEUE: before}), pod(labels={QUEUE: before})]
        )
        member = await space.create(pod(job))
        await asyncio.gather(grouped(space, member, queue=before), grouped(space, bare, queue=before))
        await bind(space, *([member, bare] if bound else []))
        await grouper.rest()
        for each in (job, bare):
            await space.patch(each, {"metadata": {"labels": {QUEUE: "team-b"}}})
        await grouper.rest()
        for each in (member, bare):
            assert labels_of(await grouped(space, each, queue=after))[QUEUE] == after


async def test_deny_does_not_refuse_the_pod_that_brings_the_corrected_queue(space, start_grouper):
    async with start_grouper():
        job = await space.create(workload("Job", "fit", labels={QUEUE: "typo"}))
        await grouped(space, first := await space.create(pod(job)), queue="typo")
    await space.delete(first)
    async with start_grouper("--queue-check=deny") as grouper:
        with pytest.raises(ApiError, match="Queue typo does not exist"):
            await space.create(pod(job))
        await space.patch(job, {"metadata": {"labels": {QUEUE: "team-a"}}})
        await grouper.rest()
        await grouped(space, await space.create(pod(job)), queue="team-a")


async def test_a_queue_of_another_node_pool_is_reported_and_the_remedy_works(space, start_grouper):
    queue = await space.create(workload("Queue", space.namespace, labels={NODE_POOL: "east"}))
    async with start_grouper():
        job = await space.create(workload("Job", "fit", labels={QUEUE: space.namespace}))
        member = await space.create(pod(job))
        await grouped(space, member)
        assert f"label the workload {NODE_POOL}=east" in await space.warning(job, "QueueInOtherNodePool")
        await space.patch(job, {"metadata": {"labels": {NODE_POOL: "east"}}})

        async def moved():
            return labels_of(await grouped(space, member)).get(NODE_POOL) == "east"

        await eventually(moved)
    await space.delete(queue)


WHOLE_TREE = [
    {"name": "server", "minSubGroup": 1},
    {"name": "server-replica-0", "minMember": 2, "parent": "server"},
    {"name": "trainer", "minSubGroup": 1},
    {"name": "trainer-replica-0", "minMember": 3, "parent": "trainer"},
]


@pytest.mark.parametrize("made_by", ["KAI", "the first release"])
@pytest.mark.parametrize("trainers_exist", [False, True])
async def test_a_running_group_that_lists_a_later_stage_is_saved_from_eviction(
    space, start_grouper, made_by, trainers_exist
):
    top = await space.create(workload("JobSet", "run", STAGED))
    servers = await pods_of(space, top, "server", 2)
    for each in servers:
        group = await made_by_kai(space, top, each, "server-replica-0", minSubGroup=1, subGroups=WHOLE_TREE)
    if made_by == "the first release":
        await space.patch(group, {"metadata": {"labels": {"podmuster.io/managed": "true"}}})
    await pods_of(space, top, "trainer", 3 * trainers_exist)
    before = [await space.read(each) for each in servers]
    async with start_grouper() as grouper:
        await grouper.rest()
        group = await grouped(space, servers[0], stalenessGracePeriod="-1s" if trainers_exist else None)
    assert ("trainer-replica-0" in tree(group), [await space.read(each) for each in servers]) == (
        trainers_exist,
        before,
    )


async def test_a_submitter_that_kai_left_without_a_subgroup_gets_a_group_that_can_start(space, start_grouper):
    top = await space.create(workload("RayJob", "tune"))
    cluster = await space.create(workload("RayCluster", "tune", owner=top))
    head = await space.create(pod(cluster, labels={"ray.io/group": "headgroup"}))
    group = await made_by_kai(space, top, head, "headgroup", subGroups=[{"name": "headgroup", "minMember": 1}])
    await space.patch(group, {"metadata": {"annotations": {"kai.scheduler/top-owner-metadata": "name: tune"}}})
    job = await space.create(workload("Job", "tune", owner=top))
    submitter = await space.create(pod(job, annotations={"pod-group-name": name_of(group)}))
    async with start_grouper() as grouper:
        await grouper.rest()
        assert name_of(await grouped(space, submitter, subGroups=None)) == usual_name(submitter)


async def test_a_flat_group_of_an_unknown_owner_keeps_its_pods_and_gets_the_new_ones(space, start_grouper):
    top = await space.create(workload("Simulation", "run"))
    job = await space.create(workload("Job", "fit", owner=top, annotations={MIN_MEMBER: "4"}))
    flat = await made_by_kai(space, top, old := await space.create(pod(job)))
    async with start_grouper() as grouper:
        await grouped(space, new := await space.create(pod(job)), minMember=1)
        assert group_name(new) == name_of(flat)
        await asyncio.gather(space.delete(old), space.delete(new))
        await grouper.rest()
        await grouped(space, await space.create(pod(job)), minMember=4)
