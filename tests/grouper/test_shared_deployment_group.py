"""The one group that KAI 0.18 makes for a Deployment, played by hand on the real API server."""

import asyncio

from binder.settings import BinderSettings
from podmuster.inspect.doctor.takeover import dry_run
from podmuster.inspect.explain.live import Explainer
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import eventually
from tests.support.deciding import decider_with
from tests.support.grouping import group_name, grouped, is_gated, made_by_kai, usual_name
from tests.support.objects import pod, workload

KAIS = "kai.scheduler/batch-min-member"


async def running_under_kai(space, name, replicas, minimum=None):
    """A Deployment, its ReplicaSet and its bound pods."""
    annotations = {KAIS: str(minimum)} if minimum else {}
    web = await space.create(workload("Deployment", name, {"replicas": replicas}, annotations=annotations))
    revision = await space.create(workload("ReplicaSet", f"{name}-1", {"replicas": replicas}, web))
    pods = await space.create_all(pod(revision) for _ in range(replicas))
    for each in pods:
        await made_by_kai(space, web, each, minMember=minimum or 1, priorityClassName="inference")
    return web, revision, pods


async def spec_of(space, grouper, web):
    await grouper.rest()
    spec = (await space.get(POD_GROUPS, usual_name(web)))["spec"]
    return spec["minMember"], spec.get("stalenessGracePeriod")


async def test_it_takes_in_every_revision_until_its_last_pod_has_gone(space, proxy, start_grouper):
    web, first, old = await running_under_kai(space, "web", 2)
    pending = await space.create(pod(first, annotations={"pod-group-name": usual_name(web)}))
    missed = await space.create(pod(first))
    plain = await space.create(
        workload("ReplicaSet", "plain-1", owner=await space.create(workload("Deployment", "plain")))
    )
    async with start_grouper() as grouper:
        second = await space.create(workload("ReplicaSet", "web-2", owner=web))
        new = await space.create(pod(second))
        assert (group_name(new), is_gated(new)) == (usual_name(web), False)
        assert await spec_of(space, grouper, web) == (1, None)
        assert {group_name(await space.read(each)) for each in (pending, missed)} == {usual_name(web)}

        proxy.seen.clear()
        await grouped(space, await space.create(pod(plain)))
        assert not proxy.matching("^GET .*/(pods|podgroups)")

        for each in (*old, pending, missed):
            await space.delete(each)
        await space.set_phase(new, "Failed")
        await grouper.rest()
        assert group_name(await space.create(pod(second))).startswith("pg-member-")


async def test_its_minimum_follows_the_annotation_and_never_gets_it_evicted(space, start_grouper):
    web, first, old = await running_under_kai(space, "web", 3, minimum=3)
    await space.patch(web, {"metadata": {"annotations": {KAIS: "2"}}})  # while no grouper runs
    async with start_grouper() as grouper:
        assert await spec_of(space, grouper, web) == (2, None)
        await space.patch(web, {"metadata": {"annotations": {KAIS: "3"}}})
        assert await spec_of(space, grouper, web) == (3, None)

        second = await space.create(workload("ReplicaSet", "web-2", owner=web))
        new = await space.create(pod(second))
        await space.delete(old[0])
        assert (group_name(new), await spec_of(space, grouper, web)) == (usual_name(web), (2, "-1s"))

        await space.delete(new)
        await space.patch(web, {"spec": {"replicas": 2}})
        assert await spec_of(space, grouper, web) == (2, "-1s")
        await space.patch(web, {"spec": {"replicas": 3}})
        added = await space.create(pod(second))
        assert await spec_of(space, grouper, web) == (2, "-1s")
        await space.bind(added)
        assert await spec_of(space, grouper, web) == (3, "-1s")

        await space.patch(web, {"metadata": {"annotations": None}})
        assert await spec_of(space, grouper, web) == (1, None)
        assert group_name(await space.create(pod(first))) == usual_name(web)


async def test_a_lone_pod_in_it_does_not_wait_for_siblings_that_run_elsewhere(space, start_grouper):
    web, revision, (lost,) = await running_under_kai(space, "web", 1, minimum=2)
    await space.patch(web, {"spec": {"replicas": 2}})
    await space.bind(await space.create(pod(revision, annotations={"pod-group-name": usual_name(revision)})))
    await space.create(pod(revision, annotations={"pod-group-name": usual_name(web)}))
    await space.delete(lost)
    async with start_grouper() as grouper:
        assert await spec_of(space, grouper, web) == (1, "-1s")


async def test_a_pod_that_a_late_cache_sent_elsewhere_is_moved_in(space, proxy, start_grouper):
    async with start_grouper():
        proxy.add("^WATCH .*/(pods|podgroups)", hold=asyncio.Event())
        web, revision, _ = await running_under_kai(space, "web", 1)
        late = await space.create(pod(revision))
        assert group_name(late) != usual_name(web)
        proxy.heal()

        async def has_moved():
            return group_name(await space.read(late)) == usual_name(web)

        await eventually(has_moved)


async def test_explain_and_the_rehearsal_of_a_takeover_tell_of_it(admin, space):
    web, revision, _ = await running_under_kai(space, "web", 2, minimum=2)
    await space.create(pod(revision, "waiting"))
    (group,) = (await Explainer(admin, decider_with(), space.namespace).explain(web)).groups
    assert (group.desired.name, group.written["spec"]["minMember"], len(group.decisions)) == (usual_name(web), 2, 3)
    assert "KAI made one group for all pods of Deployment/web" in group.notes[0]
    findings = await dry_run(admin, decider_with(), BinderSettings())
    said = {each.topic: each.text for each in findings if each.level == "ok"}
    assert "one group for all pods of Deployment/web" in said[f"group {space.namespace}/{usual_name(web)}"]
