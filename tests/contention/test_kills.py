"""Any write of a round can be the leader's last, and any reply can be lost."""

import asyncio

import pytest

from tests.support.cluster import eventually
from tests.support.contention import EVICTIONS

WRITES = r"^(PATCH .*/(pods|podgroups)/|POST .*/eviction)"
STEPS = [
    "turn given",
    "hold stored",
    "one eviction rehearsed",
    "both rehearsed",
    "one finalizer off",
    "both finalizers off",
    "one pod evicted",
    "both evicted",
    "turn ended",
]


async def play_the_cluster(arena, old, young):
    """Until the older Job runs, and nothing of the round is left."""
    await arena.replace_evicted(young, 2)
    await arena.run(*await arena.waiting(old), arena.right)
    await arena.await_released(young)
    await arena.await_standing(old, lambda standing: not standing)


async def assert_all_is_well(arena, proxy, old, young):
    assert (await arena.group(young))["spec"]["minMember"] == 3
    assert len(await arena.waiting(young)) == 3
    assert len(proxy.accepted(EVICTIONS)) == 2
    assert "Job/a-old" in await arena.space.warning(young, "GangYielded")
    for job in (old, young):
        await arena.assert_untouched(job)


async def grouped_already(arena, start_grouper):
    """So that every later write is one of the round."""
    async with start_grouper() as grouper:
        jobs = await arena.two_jobs()
        await grouper.rest()
    return jobs


@pytest.mark.parametrize("step", STEPS)
async def test_the_next_leader_finishes_a_round_that_was_cut_short(arena, proxy, start_grouper, start_referee, step):
    old, young = await grouped_already(arena, start_grouper)
    writes = len(proxy.accepted(WRITES)) + STEPS.index(step) + 1
    never = proxy.add(WRITES, skip=STEPS.index(step) + 1, hold=asyncio.Event())
    cluster = asyncio.create_task(play_the_cluster(arena, old, young))
    async with start_referee():
        await eventually(lambda: len(proxy.accepted(WRITES)) == writes and never.hits)
    proxy.faults.clear()
    async with start_referee():
        await cluster
        await assert_all_is_well(arena, proxy, old, young)


@pytest.mark.parametrize("step", [*STEPS, "released"])
async def test_a_round_goes_on_after_a_lost_reply(arena, proxy, start_grouper, start_referee, step):
    old, young = await grouped_already(arena, start_grouper)
    lost = proxy.add(WRITES, skip=[*STEPS, "released"].index(step), times=1, lose_reply=True)
    async with start_referee():
        await play_the_cluster(arena, old, young)
        await assert_all_is_well(arena, proxy, old, young)
    assert lost.hits
