"""Outages, requests that hang, APIs that go away and terms that end."""

import asyncio
import gc
import json
import tracemalloc
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from binder.cdi import CLUSTER_POLICIES
from binder.model import BIND_REQUESTS, tolerations_of
from binder.steps.base import Attempt
from binder.timings import BinderTimings
from kubeio.resources import CRDS, NODES, PODS, Gvk
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds, manifest
from podmuster.sandbox.simulation import bind_request
from tests.support import storage
from tests.support.binding import QUICK, RESERVATIONS, found_running, is_evicted, new_group, planted
from tests.support.cluster import Space, eventually, name_of, uid_of
from tests.support.objects import pod, sharing_pod, whole_gpu_pod


def lines(logged, event):
    return [line for line in logged if line["event"] == event]


async def mounts_a_volume(stage, name):
    await stage.space.create(storage.claim(name, name_of(await stage.space.create(storage.storage_class("a.example")))))
    return await stage.submit(pod(name=name, spec=storage.mounting(name)))


async def mounts_the_volume(stage, name):
    if name == "a":
        return await mounts_a_volume(stage, name)
    return await stage.submit(pod(name=name, spec=storage.mounting("a")))


async def shares_the_gpu(stage, name):
    return await stage.submit(sharing_pod(name), "one")


async def joins_the_gpu(stage, name):
    if name == "a":
        await planted(stage, "one")
    return await shares_the_gpu(stage, name)


async def shares_the_device_claim(stage, name):
    if name == "a":
        await stage.space.create(storage.resource_claim("shared"))
    return await stage.submit(pod(name=name, spec=storage.using("shared")), **storage.allocated(stage.node))


async def has_extended_resources(stage, name):
    return await stage.submit(pod(name=name, spec=storage.EXTENDED_POD), **storage.extended(stage.node))


@pytest.mark.parametrize(
    ("submit", "hangs", "workers"),
    [
        (mounts_a_volume, r"^GET .*/persistentvolumes\?", 1),
        (has_extended_resources, r"^GET .*/resourceclaims\?", 1),
        (joins_the_gpu, r"^GET .*/customresourcedefinitions\?", 1),
        # The bind whose own request hangs needs its worker. Those that wait for its lock do not.
        (shares_the_gpu, f"^POST .*/{RESERVATIONS}/pods", 2),
        (shares_the_device_claim, "^PUT .*/resourceclaims/", 2),
        (mounts_the_volume, "^PATCH .*/persistentvolumeclaims/", 2),
    ],
)
async def test_binds_that_wait_for_anothers_api_call_hold_no_worker(stage, submit, hangs, workers):
    stage.timings = BinderTimings(lock_patience=0.05)
    stuck = stage.proxy.add(hangs, hold=asyncio.Event())
    waiting = [await submit(stage, name) for name in "ab"]
    await stage.start(workers=workers)
    await eventually(lambda: stuck.hits)
    await stage.run(pod(name="urgent"))
    assert [await stage.status(each) for each in waiting] == [{}, {}]
    stuck.hold.set()

    async def all_bound():
        await storage.play_volume_controllers(stage.space)
        return [await stage.status(each) for each in waiting] == [{"phase": "Succeeded"}] * 2

    await stage.soon(all_bound)


@pytest.mark.parametrize("hangs", ["binding", "status"])
async def test_a_namespace_whose_writes_hang_holds_up_no_other(stage, hangs):
    slow = await Space.fresh(stage.admin)
    stuck = stage.proxy.add(f"/{slow.namespace}/pods/.*/{hangs}", hold=asyncio.Event())
    await stage.start(workers=4)
    try:
        for number in range(6):
            await slow.create(bind_request(await slow.create(pod(name=f"p{number}")), stage.node))
        await eventually(lambda: stuck.hits >= (4 if hangs == "binding" else 1))
        await stage.run(pod(name="urgent"))
    finally:
        await slow.clear(BIND_REQUESTS, PODS)


async def test_a_bind_that_waits_for_a_gpu_to_be_vacated_holds_no_worker_and_is_woken(stage, logged):
    stage.timings = BinderTimings(vacate_resync=3600)
    await planted(stage, "old")
    deletion = stage.proxy.add("^DELETE", hold=asyncio.Event())
    await stage.start(workers=1, reservations=replace(QUICK.reservations, timeout=3600))
    member = await stage.submit(whole_gpu_pod("a"))
    await eventually(lambda: lines(logged, "bind.waiting"))
    await stage.run(pod(name="urgent"))
    deletion.hold.set()
    await stage.ended(member, "Succeeded")


async def test_a_bind_that_is_withdrawn_while_it_waits_again_frees_its_claim(stage, logged):
    claim = await stage.space.create(storage.resource_claim("own"))
    await stage.start()
    binding = stage.proxy.add("/binding", hold=asyncio.Event(), times=1)
    stage.proxy.add("^DELETE", status=500)
    member = await stage.space.create(pod(name="a", spec=storage.using("own")))
    await stage.request(member, receivedGPU={"count": 1}, **storage.allocated(stage.node))
    await eventually(lambda: binding.hits)
    await planted(stage, "old")
    await eventually(lambda: stage.binder.cluster.reservations("old"))
    await stage.space.patch(member, {"metadata": {"labels": {"changed": "so-the-binding-conflicts"}}})
    binding.hold.set()
    await eventually(lambda: lines(logged, "bind.waiting"))
    await stage.withdraw(member)
    await eventually(lambda: lines(logged, "bind.withdrawn"))
    assert (await stage.space.read(claim))["status"] == {}


async def test_an_outage_warns_no_bound_pod_and_evicts_none(stage, logged):
    """It outlasts every try and time-out of the binder, and begins as the reply to a Binding is lost."""

    def go_down():
        stage.proxy.add("", status=503)
        stage.proxy.cut_watches()

    await stage.start(eviction_delay=0, sweep_seconds=0.05, base_delay=0.01, max_delay=0.02)
    pods = [await stage.run(sharing_pod("a"), "one"), await stage.run(whole_gpu_pod("b"))]
    stage.proxy.add("/binding", times=1, lose_reply=True, afterwards=go_down)
    pods.append(await stage.submit(sharing_pod("c"), "one"))
    await eventually(lambda: any(line["failures"] > 10 for line in lines(logged, "work.failed")))
    stage.proxy.heal()
    await stage.ended(pods[-1], "Succeeded")
    await stage.rest()
    assert await stage.space.events() == {}
    assert [await is_evicted(stage, each) for each in pods] == [False] * 3


async def test_a_reservation_that_reported_while_the_watch_was_late_has_not_timed_out(stage):
    stage.agent_answers = False
    await stage.start(reservations=replace(QUICK.reservations, timeout=0.1))
    stage.proxy.add("^WATCH /api/v1/pods", hold=asyncio.Event())
    deletion = stage.proxy.add("^DELETE", hold=asyncio.Event())
    member = await stage.submit(sharing_pod("a"), new_group())
    await eventually(lambda: deletion.hits)
    stage.agent_answers = True
    await stage.play_agent()
    deletion.hold.set()
    await stage.ended(member, "Succeeded")


async def test_spared_pods_cost_no_read_of_their_node_and_are_told_what_will_happen(stage):
    await stage.admin.patch(NODES, ("", stage.node), {"spec": {"unschedulable": True}})
    member = await found_running(stage, "a", "lost")
    await stage.start()
    assert "it will be deleted if the node is uncordoned" in await stage.space.warning(member, "GPUUnreserved")
    assert not stage.proxy.matching("^GET /api/v1/nodes/")


async def test_a_binder_that_no_longer_leads_reports_no_gpus_and_no_alarm(stage):
    def gauges():
        on_node = ("podmuster_reserved_gpus", "podmuster_allocated_gpu_shares")
        overall = ("podmuster_reservation_mass_loss", "podmuster_unreserved_gpu_groups")
        values = [REGISTRY.get_sample_value(name, {"node": stage.node}) for name in on_node]
        return [*values, *map(REGISTRY.get_sample_value, overall)]

    await planted(stage, "kept")
    for group in ("kept", "lost"):
        await found_running(stage, group, group)
    await stage.start(mass_loss=1)
    await eventually(lambda: all(gauges()))
    await stage.stop()
    assert gauges() == [None, None, 0, 0]


@pytest.mark.parametrize(
    ("submit", "refused"),
    [
        (mounts_a_volume, "csidrivers"),
        (mounts_a_volume, "csistoragecapacities"),
        (shares_the_gpu, "customresourcedefinitions"),
    ],
)
async def test_a_bind_that_may_not_read_what_it_needs_fails_and_says_so(stage, submit, refused):
    stage.proxy.add(f"/{refused}", status=403)
    await stage.start()
    member = await submit(stage, "a")
    assert "injected 403" in (await stage.ended(member, "Failed"))["reason"]
    await stage.assert_rolled_back(member)


async def test_no_attempt_stays_in_memory_however_it_ended(stage):
    def attempts():
        gc.collect()
        return [each for each in gc.get_objects() if isinstance(each, Attempt) and each.request.node == stage.node]

    await stage.start()
    stage.proxy.add("/pods/refused/binding", status=403)
    await stage.ended(await shares_the_gpu(stage, "refused"), "Failed")
    await stage.ended(await has_extended_resources(stage, "extended"), "Succeeded")
    await stage.run(whole_gpu_pod("whole"))
    unbound = await mounts_a_volume(stage, "unbound")
    await eventually(lambda: stage.proxy.accepted("^PATCH .*/persistentvolumeclaims/"))
    assert "unbound" in [each.request.pod_name for each in attempts()]
    await stage.withdraw(unbound)
    await stage.run(sharing_pod("shared"), "two")
    await stage.rest()
    assert attempts() == []


async def test_cdi_ends_with_the_gpu_operator_even_if_its_policys_deletion_is_missed(stage):
    await install_crds(stage.admin, [crd("nvidia.com", "ClusterPolicy", "clusterpolicies", ["v1"], cluster=True)])
    policy = manifest("nvidia.com/v1", "ClusterPolicy", "cluster-policy", spec={"cdi": {"enabled": True}})
    await stage.admin.create(CLUSTER_POLICIES, policy)
    stage.proxy.add("^WATCH .*/clusterpolicies", hold=asyncio.Event())
    await stage.start()
    assert await stage.next_devices() == "k8s.device-plugin.nvidia.com/gpu=GPU-one"
    key = "", str(CLUSTER_POLICIES)
    await stage.admin.delete(CRDS, key, uid_of(await stage.admin.get(CRDS, key)))
    await stage.await_devices("GPU-one")


async def test_a_dra_version_that_is_no_longer_served_is_replaced_and_raises_no_alert(stage):
    """As when a cluster is upgraded under a running binder."""
    old = storage.RESOURCE_CLAIMS._replace(gvk=Gvk("resource.k8s.io", "v1alpha1", "ResourceClaim"))
    before_the_upgrade = {
        "": {"preferredVersion": {"version": "v1alpha1"}},
        "/v1": {},
        "/v1alpha1": {"resources": [{"name": old.plural, "kind": old.gvk.kind, "namespaced": True}]},
    }
    for path, document in before_the_upgrade.items():
        stage.proxy.add(f"^GET /apis/resource.k8s.io{path}$", status=200, body=json.dumps(document), times=1)
    await stage.start()
    await stage.ended(await has_extended_resources(stage, "a"), "Succeeded")
    assert stage.proxy.matching("/v1alpha1/resourceclaims")
    gone = stage.proxy.add("/resourceclaims", status=404)
    stage.proxy.cut_watches()
    await eventually(lambda: gone.hits > 1)
    assert not REGISTRY.get_sample_value("podmuster_cache_failing", {"resource": str(old)})


def test_what_is_remembered_of_deleted_pods_is_small_however_large_they_were():
    tracemalloc.start()
    for number in range(64):
        for size in (50_000, 500_000):
            tolerations_of({"tolerations": [{"key": "k", "value": f"{number:{size}}"}]})
            Gvk.of("v1", f"{number:{size}}")
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 1 << 20
    usual = {"tolerations": [{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}]}
    assert tolerations_of(usual) is tolerations_of(usual)


async def test_reports_wait_for_a_burst_to_end_and_an_ended_pod_frees_its_gpu_meanwhile(stage):
    async def are_bound(pods):
        return all([(await stage.space.read(each))["spec"].get("nodeName") for each in pods])

    async def is_free():
        return not await stage.reservations(group)

    stage.timings, group = BinderTimings(report_lull=3600, report_delay=3600), new_group()
    pods = [await stage.submit(sharing_pod(f"share-{n}", "0.1"), group) for n in range(8)]
    await stage.start()
    await stage.soon(lambda: are_bound(pods))
    for each in pods:
        await stage.space.set_phase(each, "Succeeded")
    await stage.soon(is_free)
    assert not any([await stage.status(each) for each in pods])
    await stage.stop()
    stage.timings = BinderTimings(report_lull=3600, report_delay=0.05)
    await stage.start()
    for each in pods:
        await stage.ended(each, "Succeeded")
