"""What a round does to groups and pods, on the real API server and under the shipped role."""

import asyncio
import json

import pytest
from prometheus_client import REGISTRY

from grouper import marks
from grouper.cluster.eviction import JOB_FINALIZER
from grouper.contention import referee
from grouper.targets.koordinator import KoordinatorPodGroups
from podmuster.sandbox.setup import manifest
from tests.support.cluster import Space, annotations_of, eventually, name_of
from tests.support.commands import cli
from tests.support.contention import EVICTIONS, NEVER
from tests.support.grouping import SWEPT, VOLCANO_GROUPS, grouped, tree
from tests.support.objects import WHOLE, job_labels, parallel_set, replicated_job, workload

COUNT = "^GET /api/v1/nodes"
STAGED = {
    "replicatedJobs": [
        replicated_job("server", 1, 1),
        replicated_job("trainer", 1, 2, dependsOn=[{"name": "server", "status": "Ready"}]),
    ]
}
ONE_RACK = {"kai.scheduler/topology": "fabric", "kai.scheduler/topology-required-placement": "rack"}


def sample(name, **labels):
    return REGISTRY.get_sample_value(f"podmuster_{name}", {"target": "KAI"} | labels) or 0


async def more_counts(proxy, count=3):
    before = len(proxy.matching(COUNT))
    await eventually(lambda: len(proxy.matching(COUNT)) > before + count)


async def test_the_younger_gives_way_whole_and_is_held_until_the_older_runs(arena, space, plane, start_referee):
    used = sample("gang_yields_total", result="used")
    async with start_referee():
        old, young = await arena.two_jobs()
        evicted = await arena.await_evicted(young, 2)
        assert not any(each["metadata"].get("finalizers") for each in evicted)
        assert (await arena.group(young))["spec"]["minMember"] == 1_000_003
        assert "Job/a-old" in await space.warning(young, "GangYielded")

        where = "-n", space.namespace, "--kubeconfig", plane.admin_kubeconfig
        rows = json.loads((await cli("gangs", "-o", "json", *where, check=True)).stdout)["gangs"]
        (held,) = (row for row in rows if row["workload"] == "Job/b-young")
        assert (held["state"], held["needs"], held["reasonCode"]) == ("held", 3, "Held")
        assert "held since 20" in held["reason"]

        await arena.replace_evicted(young, 2)
        await arena.run(*await arena.waiting(old), arena.right)
        await arena.await_released(young)
        await arena.await_standing(old, lambda standing: not standing)
        assert (await arena.group(young))["spec"]["minMember"] == 3
    await arena.assert_untouched(old)
    assert sample("gang_yields_total", result="used") == used + 1


async def test_a_gang_that_blocks_nobody_stays_and_people_are_told_why(arena, space, plane, proxy, start_referee):
    async with start_referee():
        alone = await arena.job("alone", [await arena.add_node(2)] * 2)
        await arena.await_why(alone, "no other stalled gang")
        assert (sample("gangs_stalled", queue="default-queue"), sample("stalled_gpus", queue="default-queue")) == (1, 2)
        told = await cli("explain", "job/alone", "-n", space.namespace, "--kubeconfig", plane.admin_kubeconfig)
        assert "stalled since 20" in " ".join(told.stdout.split())
        await arena.run(*await arena.waiting(alone), await arena.add_node(1))
        await arena.await_standing(alone, lambda standing: not standing)
        await eventually(lambda: not sample("gangs_stalled", queue="default-queue"))
    assert not proxy.matching("/eviction")


async def test_one_slow_answer_does_not_put_the_next_count_off(arena, proxy, start_referee, monkeypatch):
    monkeypatch.setattr(referee, "REST_PER_SLOW_SECOND", 3600)
    proxy.add(COUNT, delay=referee.QUICK_COUNT_SECONDS + 0.1, times=1)
    async with start_referee():
        await arena.job("alone", [await arena.add_node(2)] * 2)
        await eventually(lambda: len(proxy.matching(COUNT)) > 1)


async def test_while_no_gang_is_stalled_nothing_is_read(arena, space, proxy, start_referee):
    async with start_referee() as grouper:
        await arena.job("whole", [await arena.add_node(2)] * 2, lacks=0)
        await arena.job("waiting", lacks=2)
        await eventually(lambda: space.events(kind="Normal"))  # GangStarted comes with the monitor's next tick
        await grouper.rest()
        proxy.seen.clear()
        await asyncio.sleep(2)  # two timeouts
        assert not proxy.matching("^(GET|POST|PATCH|DELETE) ")


@pytest.mark.parametrize(
    ("kind", "annotations", "why"),
    [
        ("StatefulSet", WHOLE, "still serves"),
        ("Simulation", {"podmuster.io/min-member": "3"}, "would not start again"),
        ("Job", WHOLE | NEVER, "negative staleness grace period"),
    ],
)
async def test_some_gangs_never_give_way(arena, space, proxy, start_referee, kind, annotations, why):
    sizes = {"StatefulSet": parallel_set("x", 3)["spec"], "Job": {"parallelism": 3, "completions": 3}}
    async with start_referee():
        stays = await space.create(workload(kind, "x", sizes.get(kind, {"replicas": 3}), annotations=annotations))
        first, second, _ = await space.create_all(arena.pod(stays) for _ in range(3))
        for each in (first, second):
            await arena.run(each, await arena.add_node(1))
        await arena.await_why(await arena.job("waiter", [await arena.add_node(1)], lacks=2, annotations=NEVER), why)
        await arena.assert_untouched(stays)


async def test_a_budget_that_allows_one_of_two_evictions_allows_none(arena, space, proxy, start_referee):
    budget = manifest("policy/v1", "PodDisruptionBudget", "young", spec={"selector": {"matchLabels": {"app": "young"}}})
    status = {"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1}
    await space.patch(await space.create(budget), {"status": status | {"expectedPods": 3}}, "status")
    async with start_referee():
        old, young = await arena.two_jobs(member={"labels": {"app": "young"}})
        await arena.await_evicted(old, 2)
    await arena.assert_untouched(young)


@pytest.mark.parametrize("refused", ["/eviction$", r"/eviction\?dryRun"], ids=["for real", "in rehearsal"])
async def test_after_a_refused_eviction_the_gang_is_as_before_and_another_gives_way(
    arena, proxy, start_referee, refused
):
    proxy.add(f"^POST .*/young-[^/]*{refused}", status=403)
    async with start_referee():
        old, young = await arena.two_jobs(member={"generateName": "young-"})
        await arena.await_evicted(old, 2)
        assert (await arena.group(young))["spec"]["minMember"] == 3
    await arena.assert_untouched(young)


async def test_an_eviction_that_is_refused_half_way_is_tried_again(arena, proxy, start_referee):
    status = {"kind": "Status", "code": 429, "details": {"causes": [{"reason": "DisruptionBudget"}]}}
    refusal = proxy.add(EVICTIONS, status=429, body=json.dumps(status), retry_after=10, skip=1, times=2)
    async with start_referee():
        _, young = await arena.two_jobs()
        await arena.await_evicted(young, 2)
    assert refusal.hits == 2


async def test_a_round_is_called_off_if_the_victim_becomes_whole_meanwhile(arena, proxy, start_referee):
    rehearsal = proxy.add(r"/eviction\?dryRun", hold=asyncio.Event())
    async with start_referee() as grouper:
        old, young = await arena.two_jobs()
        await eventually(lambda: rehearsal.hits)
        await arena.run(*await arena.waiting(young), await arena.add_node(1))
        await grouper.rest()
        rehearsal.hold.set()
        await arena.await_standing(young, lambda standing: not standing)
        assert "helped" not in await arena.await_released(old)
    await arena.assert_untouched(young)


async def test_a_pod_that_succeeds_at_the_last_moment_keeps_its_finalizer(arena, space, proxy, start_referee):
    async with start_referee():
        _, young = await arena.two_jobs()
        late = proxy.add("^PATCH /api/v1/.*/pods/", hold=asyncio.Event())
        await eventually(lambda: late.hits == 2)
        done = await space.set_phase(next(e for e in await arena.pods(young) if "nodeName" in e["spec"]), "Succeeded")
        late.hold.set()
        await arena.await_evicted(young, 1)
        await space.warning(young, "GangYielded")
    assert (await space.read(done))["metadata"]["finalizers"] == [JOB_FINALIZER]


async def test_a_staged_victim_is_held_until_its_first_stage_is_back(arena, space, proxy, start_referee):
    async with start_referee():
        staged, where = await space.create(workload("JobSet", "staged", STAGED)), await arena.add_node(1)
        await arena.run(await space.create(arena.pod(staged, labels=job_labels("server"))), where)
        await space.create_all(arena.pod(staged, labels=job_labels("trainer")) for _ in range(2))
        small = await arena.job("small")
        await space.delete(*await arena.await_evicted(staged, 1))
        await arena.run(*await arena.waiting(small), where)
        await arena.await_released(small)

        async def lists_only_trainers():
            return tree(await arena.group(staged)) == {"trainer": None, "trainer-replica-0": 1_000_002}

        await eventually(lists_only_trainers)
        await space.create(arena.pod(staged, labels=job_labels("server")))
        await arena.await_released(staged)
        assert {k: v for k, v in tree(await arena.group(staged)).items() if v} == {
            "server-replica-0": 1,
            "trainer-replica-0": 2,
        }


async def test_volcano_reserves_nothing_for_a_held_group(arena, space, start_referee):
    arena.groups, arena.scheduler = VOLCANO_GROUPS, "volcano"
    async with start_referee("--volcano-scheduler-name=volcano", scheduler="volcano") as grouper:
        old, young = await arena.two_jobs()
        await arena.replace_evicted(young, 2)
        await grouper.rest()
        assert (await arena.group(young))["spec"] == {"minMember": 1_000_003, "queue": "default"}
        await arena.run(*await arena.waiting(old), arena.right)

        async def reserves_again():
            return (await arena.group(young))["spec"].get("minResources") == {"nvidia.com/gpu": "3"}

        await eventually(reserves_again)


async def test_a_held_gang_keeps_no_room_by_nomination_under_koordinator(arena, space, start_referee):
    async def nominated(owner):
        return [each["status"].get("nominatedNodeName") for each in await arena.waiting(owner)]

    async def is_withdrawn():
        return await nominated(young) == [None]

    arena.groups, arena.scheduler = KoordinatorPodGroups().resource, "koord-scheduler"
    async with start_referee("--koordinator-scheduler-name=koord-scheduler", scheduler="koord-scheduler"):
        old, young = await arena.two_jobs()
        for owner in (old, young):
            await space.patch(*await arena.waiting(owner), {"status": {"nominatedNodeName": arena.right}}, "status")
        await arena.await_evicted(young, 2)
        await eventually(is_withdrawn)
        assert await nominated(old) == [arena.right]


async def test_a_gang_in_a_small_rack_is_steered_to_a_large_one_and_not_for_ever(arena, space, start_referee):
    topology = await space.create(workload("Topology", "fabric", {"levels": [{"nodeLabel": "rack"}]}))
    async with start_referee():
        small, _ = await arena.add_node(1, rack="small"), await arena.add_node(2, rack="large")
        job = await arena.job("tied", [small], annotations=ONE_RACK)
        (steered,) = await arena.replace_evicted(job, 1)
        assert steered["spec"]["nodeSelector"] == {"arena": space.namespace, "rack": "large"}
        assert "rack=large" in await space.warning(job, "GangYielded")

        async def is_gone():  # the scheduler never places it
            return await space.read(steered) is None

        await eventually(is_gone)
        assert "rack" not in (await space.create(arena.pod(job)))["spec"]["nodeSelector"]
        await arena.await_standing(job, lambda standing: standing.keys() == {"helped"})
    await space.delete(topology)


async def test_a_tenants_hopeless_waiters_cannot_evict_another_without_end(arena, space, admin, proxy, start_referee):
    rival, in_vain = await Space.fresh(admin), sample("gang_yields_total", result="in_vain")
    async with start_referee():
        where = await arena.add_node(1)
        victim = await arena.job("victim", [where])
        for number in range(2):
            waiter = await arena.job(f"hopeless-{number}", space=rival)
            await arena.replace_evicted(victim, 1)
            await arena.await_released(victim)
            assert (await arena.standing(waiter))["helped"]["times"] == 1
            await rival.delete(waiter)
            await arena.clear_pods(rival)
            await arena.run((await arena.waiting(victim))[0], where)
        third = await arena.job("hopeless-2", [await arena.add_node(1)], space=rival, annotations=NEVER)
        await arena.await_why(third, "too often")
        await arena.assert_untouched(victim)
        await arena.clear_pods(rival)
    await rival.remove(*SWEPT)
    assert sample("gang_yields_total", result="in_vain") == in_vain + 2


@pytest.mark.parametrize(
    "forged",
    [
        '{"hold": {"round": "x", "since": 99999999999, "purpose": "", "pods": 9, "stages": [7]}}',
        '{"turn": {"round": "x"}, "move": {"since": 0, "domains": {"": {"a": "b"}}}}',
        '{"stall": {"since": 1e300, "why": ""}}',
        "[" * 5000,
    ],
    ids=["a hold", "a move", "no date", "no JSON"],
)
async def test_what_a_tenant_writes_on_a_whole_gangs_group_evicts_nothing(arena, space, proxy, start_referee, forged):
    async with start_referee():
        whole = await arena.job("whole", [await arena.add_node(2)] * 2, lacks=0)
        group = await grouped(space, (await arena.pods(whole))[0])
        await space.patch(group, {"metadata": {"annotations": {marks.CONTENTION: forged}}})

        async def is_clean():
            now = await space.read(group)
            return marks.CONTENTION not in annotations_of(now) and now["spec"] == group["spec"]

        await eventually(is_clean)
    assert not proxy.matching("/eviction")


async def held_with_finalizers_off(arena, proxy, start_referee):
    """The leader dies after it has taken the finalizers off, and before it has evicted a pod."""
    stuck = proxy.add(EVICTIONS, hold=asyncio.Event())
    async with start_referee():
        _, young = await arena.two_jobs()
        await eventually(lambda: stuck.hits == 2)
    proxy.faults.clear()
    assert sum(marks.UNTRACKED in annotations_of(each) for each in await arena.pods(young)) == 2
    return young


async def test_turning_it_off_releases_every_hold(arena, proxy, start_referee):
    young = await held_with_finalizers_off(arena, proxy, start_referee)
    proxy.add("/eviction|/nodes|/poddisruptionbudgets", status=403)
    async with start_referee("--stall-timeout=0"):
        await arena.await_standing(young, lambda standing: not standing)
    assert (await arena.group(young))["spec"]["minMember"] == 3
    await arena.assert_untouched(young)


async def test_release_lets_go_of_holds_finalizers_and_gates(arena, space, plane, proxy, start_referee):
    young = await held_with_finalizers_off(arena, proxy, start_referee)
    gate = {"schedulingGates": [{"name": "other"}, {"name": marks.GATE}]}
    owner = await space.create(workload("Job", "lost", labels={"kai.scheduler/queue": "team-b"}))
    arena.scheduler = "volcano"
    placeholder = {"scheduling.k8s.io/group-name": "podmuster-not-grouped-yet"}
    gated = await space.create(arena.pod(owner, gate, annotations=placeholder))
    flags = "--volcano-scheduler-name=volcano", "--webhook-port=1", "--kubeconfig", plane.admin_kubeconfig
    said = await cli("release", *flags, check=True)
    assert f"Pod/{name_of(gated)} in {space.namespace}: given a group of one" in said.stdout
    assert ((await arena.group(young))["spec"]["minMember"], await arena.standing(young)) == (3, {})
    await arena.assert_untouched(young)
    gated = await space.read(gated)
    assert gated["spec"]["schedulingGates"] == [{"name": "other"}]
    group = await space.get(VOLCANO_GROUPS, annotations_of(gated)["scheduling.k8s.io/group-name"])
    assert (group["spec"]["minMember"], group["spec"]["queue"]) == (1, "team-b")


async def test_a_gated_pod_that_a_gang_can_do_without_does_not_hide_it(arena, start_referee):
    async with start_referee():
        left, right = await arena.add_node(2), await arena.add_node(2)
        old = await arena.job("a-old", [left] * 2, lacks=0, size=3)
        await arena.space.create(arena.pod(old, {"schedulingGates": [{"name": "example.com/wait"}]}))
        await arena.space.create(arena.pod(old))
        await arena.await_evicted(await arena.job("b-young", [right] * 2), 2)
