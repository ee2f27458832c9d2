"""Runs that follow each other, and gangs that are corrected while they wait, on the real API server."""

import asyncio

import pytest

from grouper.timings import GrouperTimings
from tests.support.cluster import eventually, name_of
from tests.support.grouping import group_name, grouped, is_gated, is_let_in, tree, usual_name
from tests.support.objects import WHOLE, parallel_set, part, pod, sized_job, workload

REVISION = "deployment.kubernetes.io/revision"


async def submit(space, manifest, **options):
    owner = await space.create(manifest)
    return owner, await space.create_all(pod(owner, **options) for _ in range(2))


async def start(space, grouper, *pods):
    await grouper.rest()
    for each in pods:
        await space.bind(each)
    await grouper.rest()


async def delete_but_not_its_pods(space, owner):
    path = (await space.resource(owner)).path(space.namespace, name_of(owner))
    await space.client.request("DELETE", path, {"propagationPolicy": "Background"})


async def test_each_pod_that_is_left_of_an_earlier_run_raises_the_minimum_until_it_goes(space, start_grouper):
    async with start_grouper() as grouper:
        trainer, trainers = await submit(space, sized_job("trainer", 2, **part("trainer")))
        store, stores = await submit(space, parallel_set("store", 2, **part("store")))
        await start(space, grouper, *trainers, *stores)
        for each in (trainer, store):
            await delete_but_not_its_pods(space, each)
        _, (new, _) = await submit(space, sized_job("again", 2, **part("trainer")))
        await grouper.rest()
        assert (is_gated(await space.read(new)), tree(await grouped(space, new))) == (False, {"store": 4, "trainer": 4})
        for each in (*trainers, *stores):
            await space.delete(each)
        await grouper.rest()
        assert tree(await grouped(space, new)) == {"store": 2, "trainer": 2}


@pytest.mark.parametrize(("gone", "stores_needed"), [("trainer", 2), ("both parts", 4), ("the group too", 4)])
async def test_beside_old_pods_new_ones_stay_gated_until_the_scheduler_can_have_seen_their_group(
    space, start_grouper, gone, stores_needed
):
    async def asks_for(member, minimums):
        return tree(await grouped(space, member)) == minimums

    async with start_grouper(timings=GrouperTimings(group_settling=600)) as grouper:
        trainer, trainers = await submit(space, sized_job("trainer", 2, **part("trainer")))
        store, stores = await submit(space, parallel_set("store", 2, **part("store")))
        await start(space, grouper, *trainers, *stores)
        for each in (trainer,) if gone == "trainer" else (trainer, store):
            await delete_but_not_its_pods(space, each)
        await grouper.rest()
        if gone == "the group too":
            await space.delete(await grouped(space, trainers[0]))
            await grouper.rest()
        _, new = await submit(space, sized_job("again", 2, **part("trainer")))
        await eventually(lambda: asks_for(new[0], {"store": stores_needed, "trainer": 4}))
        _, (later, _) = await submit(space, sized_job("other", 2, **part("trainer", **{"podmuster.io/gang": "other"})))
        await eventually(lambda: is_let_in(space, later))
        assert [await is_let_in(space, each) for each in new] == [False, False]


async def test_a_new_part_is_not_let_in_beside_one_whose_deletion_the_watch_has_yet_to_show(
    space, proxy, start_grouper
):
    async with start_grouper() as grouper:
        store, _ = await submit(space, parallel_set("store", 2, **part("store")))
        await grouper.rest()
        proxy.add("^WATCH .*/statefulsets", hold=asyncio.Event())
        await delete_but_not_its_pods(space, store)
        proxy.seen.clear()
        _, (new, _) = await submit(space, sized_job("trainer", 2, **part("trainer")))
        await eventually(lambda: proxy.matching("^GET .*/statefulsets/store") and not grouper.busy)
        assert is_gated(await space.read(new))
        proxy.heal()
        await grouper.rest()
        assert (is_gated(await space.read(new)), tree(await grouped(space, new))) == (False, {"store": 4, "trainer": 2})


async def test_a_gang_resumes_without_the_part_that_had_finished(space, start_grouper):
    async with start_grouper() as grouper:
        trainer, trainers = await submit(space, sized_job("trainer", 2, **part("trainer")))
        store, stores = await submit(space, parallel_set("store", 2, **part("store")))
        await start(space, grouper, *trainers, *stores)
        await space.patch(trainer, {"status": {"succeeded": 2}}, "status")
        await space.patch(store, {"spec": {"replicas": 0}})
        for each in (*trainers, *stores):
            await space.delete(each)
        await grouper.rest()
        await space.patch(store, {"spec": {"replicas": 2}})
        resumed = await space.create(pod(store))
        await grouper.rest()
        assert tree(await grouped(space, resumed)) == {"store": 2, "trainer": 0}


async def test_workloads_that_join_a_gang_while_they_run_get_their_lost_pods_back(space, start_grouper):
    async with start_grouper() as grouper:
        trainer, trainers = await submit(space, sized_job("trainer", 2))
        store, stores = await submit(space, parallel_set("store", 2))
        await start(space, grouper, *trainers, *stores)
        await space.patch(trainer, {"metadata": part("trainer")})
        await space.patch(store, {"metadata": part("store")})
        await space.delete(stores[0])
        await grouper.rest()
        replacement = await space.create(pod(store))
        await grouper.rest()
        assert sum(tree(await grouped(space, replacement)).values()) <= 1
        assert group_name(await space.read(stores[1])) == usual_name(store)


async def test_a_corrected_stateful_set_starts_with_its_first_new_pod(space, start_grouper):
    async with start_grouper() as grouper:
        db, old = await submit(
            space, parallel_set("db", 2, annotations=WHOLE), labels={"controller-revision-hash": "a"}
        )
        await grouped(space, old[0], minMember=2)
        status = {"replicas": 2, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"}
        await space.patch(db, {"status": status}, "status")
        await space.delete(old[1])
        new = await space.create(pod(db, labels={"controller-revision-hash": "b"}))
        await grouper.rest()
        assert name_of(await grouped(space, new, minMember=1)) != group_name(await space.read(old[0]))


async def test_a_corrected_deployment_starts_with_the_pods_that_its_rollout_has_made(space, start_grouper):
    async with start_grouper() as grouper:
        web = await space.create(workload("Deployment", "web", {"replicas": 2}, annotations=WHOLE | {REVISION: "1"}))
        first, old = await submit(space, workload("ReplicaSet", "a", {"replicas": 2}, web, annotations={REVISION: "1"}))
        second = await space.create(workload("ReplicaSet", "b", {"replicas": 2}, web, annotations={REVISION: "2"}))
        await space.patch(web, {"metadata": {"annotations": {REVISION: "2"}}})
        await space.patch(first, {"spec": {"replicas": 1}})
        await space.delete(old[1])
        new = await space.create(pod(second))
        await grouper.rest()
        await grouped(space, new, minMember=1)


async def test_pods_without_owners_are_counted_and_not_listed(space, start_grouper):
    async with start_grouper() as grouper:
        pods = await space.create_all(pod(**part("trainer", "trainer=40")) for _ in range(40))
        await grouper.rest()
        group = await grouped(space, pods[0])
        assert not any([is_gated(await space.read(each)) for each in pods])
    assert (tree(group), group["metadata"].get("ownerReferences", [])) == ({"trainer": 40}, [])
    assert len(group["metadata"]["annotations"]["podmuster.io/parts"]) < 100
