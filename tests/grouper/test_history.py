"""A gang's start, loss and recovery are each told once."""

import asyncio

from grouper.timings import GrouperTimings
from kubeio.resources import EVENTS
from tests.support.cluster import eventually, name_of
from tests.support.grouping import usual_name
from tests.support.objects import WHOLE, parallel_set, pod, sized_job, workload

QUICK = GrouperTimings(monitor_tick=0.02, gang_loss=0.05)


async def told(space, count):
    """The reasons and the workloads of the Normal events, once there are this many."""

    async def listed():
        events = sorted(await space.list(EVENTS), key=lambda each: int(each["metadata"]["resourceVersion"]))
        found = [(each["reason"], each["involvedObject"]["name"]) for each in events if each["type"] == "Normal"]
        return len(found) >= count and found

    return await eventually(listed)


async def start(space, grouper, manifest, count):
    owner = await space.create(manifest)
    pods = await space.create_all(pod(owner) for _ in range(count))
    await grouper.rest()
    await asyncio.gather(*map(space.bind, pods))
    return owner, pods


async def test_each_change_is_told_once_and_never_again_by_the_next_leader(space, proxy, start_grouper, logged):
    async with start_grouper(timings=QUICK) as grouper:
        await start(space, grouper, sized_job("lone", 1), 1)
        await start(space, grouper, workload("Deployment", "web", {"replicas": 2}), 2)
        shards, (lost, _) = await start(space, grouper, parallel_set("shards", 2, annotations=WHOLE), 2)
        await told(space, 1)
        await space.delete(lost)
        await told(space, 2)
        assert name_of(lost) in (await space.events(shards, "Normal"))["GangShort"]
    async with start_grouper(timings=QUICK) as grouper:
        replacement = await space.create(pod(shards))
        await grouper.rest()
        await space.bind(replacement)
        await told(space, 3)
    async with start_grouper(timings=QUICK) as grouper:
        await start(space, grouper, sized_job("last", 2, annotations=WHOLE), 2)
        assert await told(space, 4) == [
            *((reason, "shards") for reason in ("GangStarted", "GangShort", "GangRecovered")),
            ("GangStarted", "last"),
        ]
    assert len(proxy.matching("^POST .*/events")) == 4
    lines = [
        line["event"] for line in logged if line["event"].startswith("gang.") and line["group"] == usual_name(shards)
    ]
    assert lines == ["gang.started", "gang.short", "gang.recovered"]


async def test_an_end_and_a_deletion_are_no_loss_and_nobodys_mistake(space, start_grouper, logged):
    async with start_grouper(timings=QUICK) as grouper:
        _, ending = await start(space, grouper, sized_job("ends", 2, annotations=WHOLE), 2)
        deleted, (first, _) = await start(space, grouper, parallel_set("deleted", 2, annotations=WHOLE), 2)
        await told(space, 2)
        await space.set_phase(ending[0], "Succeeded")
        await space.delete(deleted)
        await grouper.rest()
        await space.delete(first)
        _, (lost, _) = await start(space, grouper, parallel_set("last", 2, annotations=WHOLE), 2)
        await told(space, 3)
        await space.delete(lost)
        assert [name for reason, name in await told(space, 4) if reason == "GangShort"] == ["last"]
    assert "ownerReferences" not in str(logged)
