"""Each story is told under every scheduler, and judges only which pods run."""

import asyncio

import pytest

from kubeio.resources import patched
from podmuster.sandbox.setup import manifest
from tests.operators import workloads
from tests.operators.site import QUIET_SECONDS
from tests.support.cluster import uid_of
from tests.support.objects import part

needs = pytest.mark.needs
ADMITS_EACH_POD_ALONE = pytest.mark.not_under("kueue", "Kueue admits each pod alone if their number is not fixed")


def kind(make, *operators, marks=()):
    return pytest.param(make, id=make.__name__, marks=[needs(*operators), *marks])


ENDING = [
    kind(workloads.job),
    kind(workloads.job_set, "jobset"),
    kind(workloads.pytorch_job, "training-operator"),
    kind(workloads.mpi_job, "mpi-operator"),
    kind(workloads.train_job, "jobset", "trainer"),
]
SERVING = [
    kind(workloads.stateful_set, marks=[ADMITS_EACH_POD_ALONE]),
    kind(workloads.leader_worker_set, "lws"),
    kind(workloads.ray_cluster, "kuberay", marks=[ADMITS_EACH_POD_ALONE]),
    kind(workloads.role_based_group, "rbg"),
    kind(workloads.storm_service, "aibrix"),
]


def uids(pods):
    return set(map(uid_of, pods))


async def test_a_pod_without_an_owner_starts_when_room_comes(site):
    await site.submit(patched(manifest("v1", "Pod", "lone"), site.template("lone")))
    await site.rests_at(0, waiting=1)
    await site.add_room(1)
    await site.comes_to(1)


@pytest.mark.parametrize("make", [*ENDING, *SERVING])
async def test_it_starts_whole_outlives_a_node_and_leaves_its_room_to_the_next(site, make):
    await site.add_room(2)
    workload = await site.submit(*make(site, "first", 3))
    await site.rests_at(0, waiting=3)
    await site.add_room(1)
    lost = (await site.comes_to(3))[-1]

    await site.lose_node_of(lost)
    await site.add_nodes(1)
    assert uid_of(lost) not in uids(await site.comes_to(3))

    await site.submit(*workloads.job(site, "next", 3))
    await site.comes_to(0, waiting=3, part="next")
    await site.space.client.request("DELETE", await path_of(site, workload), {"propagationPolicy": "Background"})
    await site.comes_to(3, part="next")

    async def has_left():
        assert len(await site.pods()) == 3

    await site.eventually(has_left)


@pytest.mark.parametrize("pods", [1, 2])
async def test_a_job_that_loses_all_its_pods_at_once_runs_again(site, pods):
    await site.add_room(pods)
    await site.submit(*workloads.job(site, "first", pods))
    lost = await site.comes_to(pods)
    for each in lost:
        await site.space.delete(each)
    assert not uids(lost) & uids(await site.comes_to(pods))


async def path_of(site, workload):
    return (await site.space.resource(workload)).path(site.space.namespace, workload["metadata"]["name"])


@pytest.mark.parametrize("make", ENDING)
async def test_one_that_succeeds_leaves_its_room_to_the_next(site, make):
    await site.add_room(3)
    await site.submit(*make(site, "first", 3))
    first = await site.comes_to(3)
    await site.submit(*workloads.job(site, "next", 3))
    await site.comes_to(0, waiting=3, part="next")
    await site.end(first, "Succeeded")
    await site.comes_to(3, part="next")


async def test_one_that_fails_leaves_its_room_to_the_next(site):
    await site.add_room(3)
    await site.submit(*workloads.job(site, "first", 3, backoffLimit=0))
    first = await site.comes_to(3)
    await site.submit(*workloads.job(site, "next", 3))
    await site.comes_to(0, waiting=3, part="next")
    await site.end(first[:1], "Failed")
    await site.comes_to(3, part="next")


@ADMITS_EACH_POD_ALONE
@pytest.mark.parametrize(
    "make",
    [
        kind(workloads.staged_job_set, "jobset"),
        kind(workloads.staged_leader_worker_set, "lws"),
        kind(workloads.staged_role_based_group, "rbg"),
    ],
)
async def test_a_later_stage_starts_whole_and_the_first_runs_on(site, make):
    await site.add_room(3)
    await site.submit(*make(site, "staged"))
    first = await site.rests_at(1, waiting=3)
    await site.add_room(1)
    assert uids(first) < uids(await site.comes_to(4))


@needs("mpi-operator")
async def test_a_launcher_that_waits_for_its_workers_starts(site):
    await site.add_room(3)
    await site.submit(*workloads.mpi_job(site, "mpi", 3, launcherCreationPolicy="WaitForWorkersReady"))
    await site.comes_to(3)


@needs("jobset")
@pytest.mark.parametrize("in_a_set", [False, True])
async def test_a_last_wave_that_is_smaller_starts(site, in_a_set):
    await site.add_room(3)
    in_set = workloads.job_set_of("waves", workloads.replicated_job(site, "waves", 3, completions=5))
    await site.submit(*(in_set if in_a_set else workloads.job(site, "waves", 3, completions=5)))
    await site.end(await site.comes_to(3), "Succeeded")
    await site.comes_to(2)


@needs("jobset")
async def test_a_restart_is_a_gang_again(site):
    await site.add_room(3)
    jobs = workloads.replicated_job(site, "workers", 3, backoff_limit=0)
    await site.submit(*workloads.job_set_of("again", jobs, failurePolicy={"maxRestarts": 1}))
    before = await site.comes_to(3)
    await site.lose_room_of(before[0])
    await site.rests_at(0, waiting=3)
    await site.add_room(1)
    assert not uids(before) & uids(await site.comes_to(3))


async def test_a_resize_takes_what_fits_and_stops_no_pod(site):
    await site.add_room(3)
    workload = await site.submit(*workloads.stateful_set(site, "store", 2))
    before = await site.comes_to(2)
    await site.space.patch(workload, {"spec": {"replicas": 4}})
    await site.rests_at(3, waiting=1)
    await site.add_room(1)
    await site.comes_to(4)
    await site.space.patch(workload, {"spec": {"replicas": 2}})
    assert uids(await site.rests_at(2)) == uids(before)


@needs("training-operator")
async def test_an_elastic_job_starts_at_its_minimum_and_takes_all_the_room_there_is(site):
    await site.add_room(4)
    await site.submit(*workloads.pytorch_job(site, "elastic", 6, elasticPolicy={"minReplicas": 1, "maxReplicas": 5}))
    await site.rests_at(4, waiting=2)
    await site.add_room(2)
    await site.comes_to(6)


@needs("aibrix")
async def test_each_replica_on_several_nodes_is_a_gang_of_its_own(site):
    await site.add_room(3)
    await site.submit(*workloads.storm_service(site, "storm", 2, replicas=2))
    await site.rests_at(2, waiting=2)


@ADMITS_EACH_POD_ALONE
async def test_a_gang_across_workloads_waits_for_its_last_part(site):
    await site.add_room(4)
    metadata = {role: part(role) for role in ("trainer", "store")}
    await site.submit(*workloads.job(site, "trainer", 2, metadata=metadata["trainer"]))
    await site.rests_at(0, waiting=2)
    await site.submit(*workloads.stateful_set(site, "store", 2, metadata["store"]))
    await site.comes_to(4)


@pytest.mark.not_under("kueue", "a pod group keeps its whole quota, so none can hold just a part")
async def test_of_two_gangs_that_each_lose_a_node_one_runs_again(site):
    await site.add_room(6)
    for name in ("older", "younger"):
        await site.submit(*workloads.job(site, name, 3))
        await site.comes_to(3, part=name)
    for name in ("older", "younger"):
        await site.lose_room_of((await site.running(name))[0])
    await site.comes_to(3, part="older")
    await site.rests_at(0, waiting=3, part="younger")
    await site.add_room(2)
    await site.comes_to(6)


@ADMITS_EACH_POD_ALONE
@needs("lws")
async def test_leaders_that_take_all_the_room_give_way_to_workers(site):
    await site.submit(*workloads.leader_worker_set(site, "serve", 2, replicas=4, startupPolicy="LeaderReady"))
    await site.comes_to(0, waiting=4)
    await site.add_room(4)

    async def two_serve():
        assert len(await site.running("worker")) == 2

    await site.eventually(two_serve)


@needs("jobset")
async def test_a_gang_that_is_submitted_while_no_grouper_runs_starts_whole_once_it_is_back(site):
    await site.add_room(2)
    await site.submit(*workloads.job(site, "job", 3))
    await site.rests_at(0, waiting=3)
    async with site.outage():
        await site.submit(*workloads.job_set(site, "set", 3))
        await asyncio.sleep(QUIET_SECONDS)
        assert not await site.running()
    await site.rests_at(0, waiting=6)
    await site.add_room(4)
    await site.comes_to(6)
