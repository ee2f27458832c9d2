"""One workload's trouble, or the API server's, must reach no other pod, and must not be taken for an answer."""

import asyncio
import contextlib
import gc
import json

import msgspec
import pytest
from prometheus_client import REGISTRY

from grouper.api import Object
from grouper.plan.settle import settle
from grouper.reconcile import group_reconciler
from grouper.reconcile.group_reconciler import LARGE_GANG
from grouper.timings import GrouperTimings
from kubeio.resources import CRDS
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, eventually, name_of, uid_of
from tests.support.grouping import group_name, grouped, sweep
from tests.support.objects import job_labels, karta, pod, replicated_job, workload

ONE_WORKER = "--max-concurrent-reconciles=1"


@contextlib.asynccontextmanager
async def installed(space, described):
    made = await space.create(described)
    try:
        yield
    finally:
        await space.delete(made)


@pytest.mark.parametrize("kind", ["Simulation", "PaddleJob"], ids=["read by name", "watched"])
async def test_a_kind_whose_reads_hang_delays_only_its_own_pods(space, proxy, start_grouper, kind):
    spec = {"paddleReplicaSpecs": {"Worker": {"replicas": 1}}}
    owners = await space.create_all(workload(kind, f"slow-{n}", spec) for n in range(3))
    delayed = await space.create_all(map(pod, owners))
    proxy.add(f"^GET .*/{kind.lower()}s", hold=asyncio.Event())
    async with start_grouper(ONE_WORKER, timings=GrouperTimings(read_patience=0.05)):
        await grouped(space, await space.create(pod()))
        assert not [each for each in delayed if group_name(await space.read(each))]
        proxy.heal()
        for each in delayed:
            await grouped(space, each)


async def test_a_namespace_whose_writes_hang_delays_only_its_own_pods(admin, space, proxy, start_grouper):
    other = await Space.fresh(admin)
    stuck = proxy.add(f"^POST .*/{other.namespace}/podgroups", hold=asyncio.Event())
    async with start_grouper("--max-concurrent-reconciles=4"):
        await other.create_all(pod() for _ in range(8))
        await eventually(lambda: stuck.hits >= 4)
        await grouped(space, await space.create(pod()))
    await sweep(other)


async def test_a_huge_gang_is_not_planned_again_for_each_pod(space, start_grouper, monkeypatch):
    plans = []
    monkeypatch.setattr(group_reconciler, "settle", lambda *given: plans.append(1) or settle(*given))
    second = replicated_job("later", dependsOn=[{"name": "first", "status": "Ready"}])
    jobs = await space.create(
        workload("JobSet", "huge", {"replicatedJobs": [replicated_job("first", LARGE_GANG), second]})
    )
    async with start_grouper(timings=GrouperTimings(rest_per_subgroup=10)):
        await grouped(space, await space.create(pod(jobs, labels=job_labels("first"))))
        before = len(plans)
        for index in range(1, 5):
            await space.create(pod(jobs, labels=job_labels("first", index)))
        await grouped(space, await space.create(pod()))
        assert len(plans) == before + 1  # the bare pod's


async def test_a_failed_read_of_kartas_delays_a_gang_and_does_not_give_it_the_default_group(
    space, proxy, start_grouper
):
    failing = proxy.add("/kartas", status=500)
    async with installed(space, karta("simulation")), start_grouper():
        member = await space.create(pod(await space.create(workload("Simulation", "run", {"size": 4}))))
        await eventually(lambda: failing.hits > 2)
        assert (group_name(await space.read(member)), await space.list(POD_GROUPS)) == (None, [])
        proxy.heal()
        await grouped(space, member, minMember=4)


@pytest.mark.parametrize(("replicas", "size"), [(".spec.size", 3), (".status.step // .spec.size", 9)])
async def test_status_updates_of_a_kartas_workload_cost_no_request_and_leave_no_old_version(
    space, proxy, start_grouper, replicas, size
):
    by_host = [{"name": "all", "members": [{"componentName": "root", "groupByKeyPaths": [".spec.hostname"]}]}]
    async with installed(space, karta("simulation", replicas=replicas, podGroups=by_host)), start_grouper() as grouper:
        owner = await space.create(workload("Simulation", "run", {"size": 3}))
        members = await space.create_all(pod(owner, spec={"hostname": "east"}) for _ in range(3))
        await grouped(space, members[0], minMember=3)
        await grouper.rest()
        fetched = len(proxy.matching("^GET .*/pods/"))
        for step in range(4, 10):
            await space.patch(owner, {"status": {"step": step}})
            await grouper.rest()
        await grouped(space, members[0], minMember=size)
        assert len(proxy.matching("^GET .*/pods/")) == fetched
        versions = [each for each in gc.get_objects() if type(each) is Object and each.uid == uid_of(owner)]
        assert {each.data["status"]["step"] for each in versions if each.data.get("status")} <= {9}


async def test_an_outage_warns_only_the_pod_that_it_leaves_without_a_group(space, proxy, start_grouper):
    async with start_grouper(timings=GrouperTimings(warning_patience=0.01, unwatched_fresh=0.01)):
        owner = await space.create(workload("Simulation", "run"))
        running, pending = await space.create_all(pod(owner) for _ in range(2))
        await grouped(space, pending)
        await space.bind(running)
        proxy.add("^GET .*/simulations", status=503)
        for each in (running, pending):  # so that they are decided during the outage
            await space.patch(each, {"metadata": {"labels": {"seen": "yes"}}})
        new = await space.create(pod(await space.create(workload("Simulation", "new"))))
        assert "503" in await space.warning(new, "PodGrouperWarning")
        await eventually(lambda: len(proxy.matching("^GET .*/simulations/run")) > 4)
        assert [await space.events(each) for each in (running, pending, owner)] == [{}, {}, {}]


async def test_a_restart_of_the_api_server_leaves_no_warning_on_a_pod_that_it_held_up(space, proxy, start_grouper):
    timings = GrouperTimings(admission_deadline=0.5, warning_patience=0.01, unwatched_failure=0.01)
    async with start_grouper(timings=timings) as grouper:
        reads = proxy.add("^GET .*/simulations", hold=asyncio.Event(), lose_reply=True)
        member = await space.create(pod(await space.create(workload("Simulation", "run"))))
        await eventually(lambda: reads.hits >= 2)  # the webhook's, and the reconciler's
        proxy.add("^(GET|WATCH) ", status=503)  # an event gets through, as it does if the server is back in time
        proxy.cut_watches()
        await eventually(lambda: REGISTRY.get_sample_value("podmuster_cache_failing", {"resource": "pods"}))
        reads.times = 0
        reads.hold.set()
        await eventually(lambda: len(proxy.matching("^GET .*/simulations/run")) > 5)
        proxy.heal()
        await grouped(space, member)
        await grouper.rest()
        assert await space.events(member) == {}


async def test_a_running_pod_that_the_garbage_collector_is_late_for_gets_no_warning(space, start_grouper):
    async with start_grouper(timings=GrouperTimings(warning_patience=0.01)) as grouper:
        owner = await space.create(workload("JobSet", "run", {"replicatedJobs": [replicated_job("w")]}))
        running, pending = await space.create_all(pod(owner, labels=job_labels("w")) for _ in range(2))
        await space.bind(running)
        await grouper.rest()
        await space.delete(owner)
        assert "does not exist" in await space.warning(pending, "PodGrouperWarning")
        await grouper.rest()
        assert await space.events(running) == {}


@pytest.mark.parametrize("fate", ["bind", "delete"])
async def test_a_lagging_pod_watch_brings_no_warning_about_a_pod_that_no_longer_waits(
    space, proxy, start_grouper, fate
):
    async with start_grouper(timings=GrouperTimings(warning_patience=0.01)) as grouper:
        owner = await space.create(workload("JobSet", "run", {"replicatedJobs": [replicated_job("w")]}))
        gone, pending = await space.create_all(pod(owner, labels=job_labels("w")) for _ in range(2))
        await grouper.rest()
        proxy.add("^WATCH /api/v1/pods", hold=asyncio.Event())
        await getattr(space, fate)(gone)
        await space.delete(owner)
        assert "does not exist" in await space.warning(pending, "PodGrouperWarning")
        proxy.heal()
        await grouper.rest()
        assert await space.events(gone) == {}


async def test_a_group_that_is_too_large_to_store_is_reported_and_not_sent_for_each_pod(space, proxy, start_grouper):
    long = "x" * 60
    placed = {"kai.scheduler/topology": long * 4, "kai.scheduler/topology-required-placement": long * 4}
    job = replicated_job("w", 3500) | {"template": {"metadata": {"annotations": placed}}}
    jobs = await space.create(workload("JobSet", "big", {"replicatedJobs": [job]}))
    async with start_grouper():
        members = [await space.create(pod(jobs, labels=job_labels("w"))) for _ in range(3)]
        assert "too large to store, with 3501 subgroups" in await space.warning(jobs, "GroupTooLarge")
        assert len(proxy.matching(f"^POST .*/{space.namespace}/podgroups")) <= 2  # admission may run out of time
        await space.patch(jobs, {"spec": {"replicatedJobs": [job | {"replicas": 1}]}})
        await grouped(space, members[0])


async def test_a_workload_that_is_nested_too_deeply_is_reported(space, start_grouper):
    deep = workload("JobSet", "deep", {"replicatedJobs": ["DEEP"]})
    body = json.dumps(deep).replace('"DEEP"', "[" * 800 + "]" * 800).encode()
    resource = await space.resource(deep)
    made = await space.client.request("POST", resource.path(space.namespace), msgspec.Raw(body))
    async with start_grouper(timings=GrouperTimings(warning_patience=0.01)):
        # Where the limit lies depends on the Python, so either the reader or the plugin refuses it.
        assert "JobSet" in await space.warning(await space.create(pod(made)), "PodGrouperWarning")
    await space.clear(resource)


async def test_an_uninstalled_crd_leaves_no_alert_and_is_watched_again_when_it_returns(
    admin, space, proxy, start_grouper
):
    definition = crd("kubeflow.org", "JAXJob", "jaxjobs", ["v1"])
    job = workload("TFJob", "fit", {"jaxReplicaSpecs": {"Worker": {"replicas": 3}}}) | {"kind": "JAXJob"}
    async with start_grouper():
        member = await space.create(pod(await space.create(job)))
        await grouped(space, member, minMember=3)
        await space.delete(member)
        await eventually(lambda: proxy.matching("^WATCH .*/jaxjobs"))
        lists = len(proxy.matching(r"^GET .*/jaxjobs\?"))
        await admin.request("DELETE", CRDS.path("", name_of(definition)))
        try:
            await eventually(lambda: len(proxy.matching(r"^GET .*/jaxjobs\?")) > lists + 1)
            assert not REGISTRY.get_sample_value("podmuster_cache_failing", {"resource": "jaxjobs.kubeflow.org"})
        finally:
            await install_crds(admin, [definition])
        again = await space.create(job)
        await grouped(space, member := await space.create(pod(again)), minMember=3)
        await space.patch(again, {"spec": {"jaxReplicaSpecs": {"Worker": {"replicas": 5}}}})
        await grouped(space, member, minMember=5)
