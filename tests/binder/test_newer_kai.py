"""The requests and pods of KAI 0.18 and 0.19, played by hand. That scheduler has never run beside podmuster."""

import asyncio
import json
from dataclasses import replace

import pytest

from binder import keys
from binder.cdi import CLUSTER_POLICIES, Injection
from binder.keys import SharingMode
from binder.model import Pod
from binder.settings import Steps
from binder.shares import share
from kubeio.errors import ApiError
from kubeio.resources import CONFIG_MAPS, NODES
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds, manifest
from tests.support.binding import found_running
from tests.support.cluster import annotations_of, eventually
from tests.support.objects import MAIN, pod, sharing_pod

REQUEST, LIMIT, DEVICES = (f"{MAIN}.{each}" for each in ("gpu-memory.request", "gpu-memory.limit", "gpus.devices"))


def with_mode(group, mode):
    return {"selectedFractionalGpuGroups": [{"id": group, "computeSharingMode": mode}]}


@pytest.mark.parametrize(
    ("annotations", "mebibytes"),
    [
        ({REQUEST: "8Gi"}, 8192),
        ({REQUEST: "1500M"}, 1430),
        ({LIMIT: "8Gi"}, 8192),
        ({LIMIT: "8Gi", REQUEST: "1Gi"}, 1024),
        ({REQUEST: "60Gi", "gpu-fraction": "0.1"}, 61440),
        ({REQUEST: "1Gi", "gpu-memory": "5"}, 1024),
        ({"gpu-fraction": "0.5", "gpu-memory": "5"}, 40950),
        ({REQUEST: "20480Mi", "gpu-fraction": "0.25"}, 20475),
        ({REQUEST: "13926Mi", "gpu-fraction": "0.166"}, 13595),
    ],
)
def test_a_share_is_counted_as_the_scheduler_booked_it(annotations, mebibytes):
    stored = pod(name="a", annotations=annotations, uid="1", resourceVersion="1", creationTimestamp="")
    assert share(Pod.of(stored), 81900) == mebibytes


async def test_the_new_list_of_groups_wins_and_a_gpu_keeps_one_compute_mode(stage):
    await stage.start()
    memory = [{"memoryNodes": ["node-0"], "amount": {"memory": "1Gi"}}]
    first = await stage.run(sharing_pod("a"), "old", predictedNUMAMemoryGroups=memory, **with_mode("new", "sm-sharing"))
    (reservation,) = await stage.reservations("new")
    assert annotations_of(reservation)["nvidia.com/container.resource-reservation.gpu-compute.mode"] == "sm-sharing"
    assert json.loads(annotations_of(first)[keys.NUMA_MEMORY_GROUPS]) == memory
    await stage.run(sharing_pod("b"), receivedResourceType="Fraction", **with_mode("new", "sm-sharing"))
    other = await stage.submit(sharing_pod("c"), "new")
    assert "shared by sm-sharing" in (await stage.ended(other, "Failed"))["reason"]


async def test_a_request_that_is_not_understood_fails_and_reserves_nothing(stage):
    await stage.start(ignored_fields=("harmless",))
    fraction = {"receivedResourceType": "Fraction"}
    refused = {
        "names no GPU group": fraction,
        "receivedResourceType 'Slice'": {"receivedResourceType": "Slice"},
        "computeSharingMode 'warp'": fraction | with_mode("a", "warp"),
        "--ignore-request-fields=cap": {"cap": 1, "harmless": 1},
        "spec.selectedFractionalGpuGroups.cap": fraction | {"selectedFractionalGpuGroups": [{"id": "a", "cap": 1}]},
    }
    for number, (words, spec) in enumerate(refused.items()):
        assert words in (await stage.ended(await stage.submit(sharing_pod(f"p{number}"), **spec), "Failed"))["reason"]
    unshared = await stage.submit(pod(name="beside-0-17", annotations={REQUEST: "1Gi"}))
    assert "needs KAI Scheduler 0.18" in (await stage.ended(unshared, "Failed"))["reason"]
    assert await stage.reservations() == []
    await stage.run(pod(name="fine"), harmless=1, empty=[])


async def test_a_running_pod_with_only_the_new_key_leaves_no_room(stage):
    await stage.start()
    await stage.run(sharing_pod("opener", "0.1"), "one")
    large = await found_running(stage, "large", "one")
    await stage.space.patch(large, {"metadata": {"annotations": {"gpu-fraction": None, REQUEST: "60Gi"}}})
    await stage.rest()
    assert "has 61440" in (await stage.ended(await stage.submit(sharing_pod("late"), "one"), "Failed"))["reason"]


async def test_a_holder_that_the_pod_watch_has_not_shown_yet_leaves_no_room(stage):
    late = stage.proxy.add("WATCH /api/v1/pods", hold=asyncio.Event())
    late.hold.set()
    await stage.start()
    await stage.run(sharing_pod("opener", "0.1"), "one")
    late.hold.clear()
    large = await found_running(stage, "large", "one")
    await stage.space.patch(large, {"metadata": {"annotations": {"gpu-fraction": "0.8"}}})
    assert "no room" in (await stage.ended(await stage.submit(sharing_pod("late"), "one"), "Failed"))["reason"]


async def test_nv_fractions_puts_the_gpus_and_the_memory_on_the_pod_with_its_binding(stage):
    await stage.start(mode=SharingMode.NV_FRACTIONS, steps=Steps(cdi=True))
    await stage.admin.patch(NODES, ("", stage.node), {"metadata": {"labels": {keys.NODE_GPU_MEMORY: "81920"}}})
    await eventually(lambda: stage.binder.cluster.nodes.get(("", stage.node)).labels[keys.NODE_GPU_MEMORY] == "81920")
    cases = [
        ({"gpu-fraction": "0.25"}, {REQUEST: "20480Mi"}),
        ({"gpu-fraction": "0.001"}, {REQUEST: "81Mi"}),
        ({"gpu-fraction": "0.25", "gpu-fraction.limit": "0.5"}, {REQUEST: "20480Mi", LIMIT: "40960Mi"}),
        ({"gpu-memory": "1024", "gpu-memory.limit": "2Gi"}, {REQUEST: "1024Mi", LIMIT: "2Gi"}),
        ({REQUEST: "1Gi"}, {REQUEST: "1Gi"}),
    ]
    for number, (asked, sizes) in enumerate(cases):
        bound = await stage.run(pod(name=f"p{number}", annotations=asked), "one")
        given = {key: value for key, value in annotations_of(bound).items() if key.startswith(MAIN)}
        assert given == sizes | {DEVICES: "k8s.device-plugin.nvidia.com/gpu=GPU-one"}
    assert await stage.space.list(CONFIG_MAPS) == []
    admitted_before = await stage.run(sharing_pod("wired", "0.1"), "one")
    assert all(await stage.maps(admitted_before)) and annotations_of(admitted_before)[REQUEST] == "8192Mi"
    stage.proxy.add("/binding", status=403)
    failed = await stage.submit(pod(name="failed", annotations={"gpu-fraction": "0.1"}), "one")
    await stage.ended(failed, "Failed")
    assert annotations_of(await stage.space.read(failed)) == {"gpu-fraction": "0.1"}


@pytest.mark.parametrize("mode", [SharingMode.NV_FRACTIONS, SharingMode.HAMI_CORE])
async def test_a_limit_that_cannot_be_worked_out_fails_the_bind_in_a_mode_that_promises_one(stage, mode):
    await stage.admin.patch(NODES, ("", stage.node), {"metadata": {"labels": {keys.NODE_GPU_MEMORY: None}}})
    await stage.start(mode=mode)
    status = await stage.ended(await stage.submit(sharing_pod("a"), "one"), "Failed")
    assert keys.NODE_GPU_MEMORY in status["reason"]


async def test_the_hami_limit_is_what_was_booked_and_not_the_rounded_portion(stage):
    await stage.start(mode=SharingMode.HAMI_CORE)
    members = sharing_pod("a", "0.166"), sharing_pod("b", None, gpu_memory="1024")
    limits = [(await stage.maps(await stage.run(each, "one")))[0]["data"][keys.HAMI_LIMIT] for each in members]
    assert limits == ["13280m", "1024m"]


def cluster_policy(cdi, version=None):
    policy = manifest("nvidia.com/v1", "ClusterPolicy", "cluster-policy", spec={"cdi": cdi})
    policy["metadata"]["labels"] = {"app.kubernetes.io/version": version} if version else {}
    return policy


@pytest.mark.parametrize(
    ("cdi", "version", "is_used"),
    [
        ({"enabled": True}, "v25.10.0", True),
        ({"enabled": True}, None, True),
        ({"enabled": True}, "v25.3.4", False),
        ({"enabled": True, "default": True}, "v24.9.0", True),
        ({"enabled": False, "default": True}, "v26.7.1", False),
        (None, "v26.7.1", True),
        (None, "v25.3.4", False),
    ],
)
def test_when_the_gpu_operator_uses_cdi(cdi, version, is_used):
    assert Injection.of(cluster_policy(cdi, version)).uses_cdi is is_used


async def test_cdi_follows_the_cluster_policy_unless_it_is_set(stage):
    await stage.start()
    assert await stage.next_devices() == "GPU-one"
    await install_crds(stage.admin, [crd("nvidia.com", "ClusterPolicy", "clusterpolicies", ["v1"], cluster=True)])
    policy = await stage.admin.create(CLUSTER_POLICIES, cluster_policy({"enabled": True}))
    try:
        await stage.await_devices("k8s.device-plugin.nvidia.com/gpu=GPU-one")
        await stage.stop()
        await stage.start(steps=replace(stage.settings.steps, cdi=False))
        assert await stage.next_devices() == "GPU-one"
    finally:
        await stage.space.delete(policy)


async def test_under_the_nri_plugin_a_share_gets_its_annotation_and_no_runtime_class(stage, start_grouper):
    await install_crds(stage.admin, [crd("nvidia.com", "ClusterPolicy", "clusterpolicies", ["v1"], cluster=True)])
    policy = await stage.admin.create(CLUSTER_POLICIES, cluster_policy({"enabled": True, "nriPluginEnabled": True}))
    asking, key = pod(name="a", annotations={"gpu-fraction": "0.5"}), "nvidia.cdi.k8s.io/container.main"

    async def gets_no_class():
        return "runtimeClassName" not in (await stage.space.create(asking, dryRun="All"))["spec"]

    try:
        async with start_grouper("--gpu-sharing-enabled", "--block-nvidia-visible-devices=true"):
            await eventually(gets_no_class)
            await stage.start()
            assert annotations_of(await stage.run(asking, "one"))[key] == "k8s.device-plugin.nvidia.com/gpu=GPU-one"
            with pytest.raises(ApiError, match="only the binder may do"):
                await stage.space.create(pod(annotations={key: "nvidia.com/gpu=all"}))
    finally:
        await stage.space.delete(policy)
