import asyncio
import json

import pytest

from binder import keys
from binder.keys import SharingMode
from binder.model import BIND_REQUESTS
from binder.settings import Steps
from kubeio.errors import Conflict
from kubeio.resources import CONFIG_MAPS
from tests.support.binding import condition, new_group
from tests.support.cluster import annotations_of, eventually, labels_of, name_of, uid_of
from tests.support.objects import pod, sharing_pod
from tests.support.proxy import WRITES


@pytest.mark.parametrize("kind", ["Regular", "MigInstance"])
async def test_a_plain_bind_takes_four_requests_and_tells_the_pod(stage, kind):
    await stage.start()
    member, zones = await stage.space.create(pod(name="a")), [{"zone": "0", "amount": {"cpu": "4"}}]
    await stage.rest()
    stage.proxy.seen.clear()
    await stage.request(member, receivedResourceType=kind, predictedNUMAZones=zones)
    await stage.rest()
    now = await stage.space.read(member)
    assert (now["spec"]["nodeName"], condition(now), await stage.status(member)) == (
        stage.node,
        "True",
        {"phase": "Succeeded"},
    )
    assert annotations_of(now) == {
        keys.RECEIVED_TYPE: kind,
        keys.NUMA_PLACEMENT: json.dumps(zones, separators=(",", ":")),
    }
    assert list(await stage.space.events(member, "Normal")) == ["Bound"]
    assert len(stage.proxy.matching("^(?!WATCH)")) == 4


async def test_several_devices_for_an_init_container_with_cdi_and_a_memory_limit(stage):
    await stage.start(steps=Steps(cdi=True), mode=SharingMode.HAMI_CORE)
    spec = {"initContainers": [{"name": "first", "image": "none"}, {"name": "warm", "image": "none"}]}
    manifest = sharing_pod(
        "a", None, spec, gpu_memory="20000", gpu_fraction_num_devices="2", gpu_fraction_container_name="warm"
    )
    member = await stage.run(manifest, "group-b", "group-a")
    main, extra = await stage.maps(member)
    assert labels_of(member) == {"runai-gpu-group/group-a": "group-a", "runai-gpu-group/group-b": "group-b"}
    assert (name_of(main)[-3:], extra.get("data")) == ("-i1", None)
    assert main["data"] == {
        "NVIDIA_VISIBLE_DEVICES": ",".join(f"k8s.device-plugin.nvidia.com/gpu=GPU-group-{end}" for end in "ba"),
        "GPU_PORTION": "0.25",
        "RUNAI_NUM_OF_GPUS": "0.25",
        "CUDA_DEVICE_MEMORY_LIMIT": "20000m",
    }


async def test_the_maps_are_those_of_the_container_that_a_sidecar_has_moved(stage):
    await stage.start()
    manifest = sharing_pod("a")
    manifest["spec"]["containers"].insert(0, {"name": "sidecar", "image": "none"})
    await stage.run(manifest, new_group())
    assert sorted(name_of(each).rpartition("gpu")[2] for each in await stage.space.list(CONFIG_MAPS)) == [
        "-0",
        "-0-evar",
    ]


async def test_another_live_pods_maps_are_not_taken_but_a_gone_pods_are(stage):
    await stage.start()
    manifest = sharing_pod("a")
    first = await stage.run(manifest, new_group())
    maps = await stage.maps(first)
    second = await stage.submit(manifest | {"metadata": manifest["metadata"] | {"name": "b"}}, new_group())
    assert "gives" in (await stage.ended(second, "Failed"))["reason"]
    assert await stage.maps(first) == maps
    await stage.space.delete(first)
    await stage.withdraw(second)
    await stage.request(second, "group-b")
    await stage.ended(second, "Succeeded")
    assert (await stage.maps(second))[0]["data"]["NVIDIA_VISIBLE_DEVICES"] == "GPU-group-b"


async def test_racing_binds_cannot_overfill_a_gpu_and_the_reason_has_the_sum(stage):
    await stage.start()
    stage.proxy.add("^WATCH /api/v1/pods", delay=0.3)
    group, pods = new_group(), await stage.space.create_all(sharing_pod(f"p{n}", "0.4") for n in range(4))
    await asyncio.gather(*(stage.request(each, group) for each in pods))
    await stage.rest()
    statuses = [await stage.status(each) for each in pods]
    assert sorted(each["phase"] for each in statuses) == ["Failed", "Failed", "Succeeded", "Succeeded"]
    assert all("96000 MiB would be given out of 80000" in each["reason"] for each in statuses if "reason" in each)


async def test_a_share_is_not_refused_over_rounding_or_on_the_word_of_a_late_cache(stage):
    await stage.start()
    group = new_group()
    sixths = [await stage.run(sharing_pod(f"p{n}", "0.166"), group) for n in range(6)]
    await stage.rest()
    stage.proxy.add("^WATCH /api/v1/pods", hold=asyncio.Event())
    await stage.space.set_phase(sixths[0], "Succeeded")
    await stage.space.delete(sixths[1], grace=600)
    await stage.run(sharing_pod("heir", "0.333"), group)


async def test_failures_are_counted_up_to_the_limit_and_then_the_request_stays_dead(stage):
    await stage.start()
    refusal = stage.proxy.add("/binding", status=403)
    member = await stage.submit(sharing_pod("a"), new_group(), backoffLimit=3)

    async def dead():
        return (await stage.status(member)).get("failedAttempts") == 3

    await stage.soon(dead)
    await stage.rest()
    stage.proxy.heal()
    await stage.stop()
    await stage.start()
    await stage.rest()
    await stage.assert_rolled_back(member)
    assert (refusal.hits, condition(await stage.space.read(member)), await stage.reservations()) == (3, "False", [])
    assert (list(await stage.space.events(member)), await stage.space.events(member, "Normal")) == (
        ["BindingError"],
        {},
    )


async def test_a_retry_within_the_limit_can_succeed(stage):
    await stage.start()
    stage.proxy.add("/binding", status=403, times=1)
    member = await stage.submit(sharing_pod("a"), new_group(), backoffLimit=2)

    async def succeeded():
        return (await stage.status(member)).get("phase") == "Succeeded"

    await stage.soon(succeeded)
    assert all(await stage.maps(member)) and condition(await stage.space.read(member)) == "True"


async def test_a_back_off_holds_back_its_request_and_not_the_pods_next_one(stage):
    await stage.start(base_delay=600, max_delay=600, workers=1)
    stage.proxy.add("/binding", status=403, times=1)
    member = await stage.submit(pod(name="a"), backoffLimit=2)
    await stage.space.warning(member, "BindingError")
    await stage.run(pod(name="later"))  # the one worker would have retried the first pod before this one
    assert ((await stage.status(member))["phase"], stage.binder.at_rest) == ("Failed", False)

    await stage.withdraw(member)
    await stage.rest()
    await stage.request(member)
    await stage.ended(member, "Succeeded")


async def test_a_binding_that_is_still_on_its_way_cannot_land_after_the_rollback(stage, admin):
    """The Binding is held up, its binder dies, and the next one gives up on the request."""
    await stage.start()
    stuck = stage.proxy.add("/binding", hold=asyncio.Event())
    member = await stage.submit(sharing_pod("a"), new_group())
    await stage.soon(lambda: stuck.hits)
    sent_for = await stage.space.read(member)
    await stage.stop()
    stage.proxy.faults[0] = type(stuck)("/binding", status=403)
    await stage.start()
    await stage.ended(member, "Failed")
    late = {
        "metadata": {key: sent_for["metadata"][key] for key in ("name", "uid", "resourceVersion")},
        "target": {"name": stage.node},
    }
    with pytest.raises(Conflict):
        await admin.request("POST", f"/api/v1/namespaces/{stage.space.namespace}/pods/a/binding", late)


async def test_a_lost_binding_reply_is_a_success(stage):
    await stage.start()
    lost = stage.proxy.add("/binding", lose_reply=True)
    member = await stage.run(sharing_pod("a"), new_group())
    assert lost.hits == 1 and all(await stage.maps(member))


async def test_a_request_that_is_withdrawn_mid_bind_is_not_bound_and_leaves_nothing(stage):
    await stage.start()
    paused = stage.proxy.add("^POST .*/configmaps", hold=asyncio.Event(), skip=1)
    member = await stage.submit(sharing_pod("a"), new_group())
    await stage.soon(lambda: paused.hits)
    await stage.withdraw(member)
    await eventually(lambda: not stage.binder.cluster.requests.keys())
    stage.proxy.heal()
    await stage.rest()
    await stage.assert_rolled_back(member)
    assert (stage.proxy.matching("/binding"), await stage.reservations()) == ([], [])


async def test_what_a_crash_left_is_cleared_when_its_request_has_gone_meanwhile(stage):
    await stage.start()
    stage.proxy.add("^POST .*/configmaps", afterwards=stage.crash, times=1)
    member = await stage.submit(sharing_pod("a"), new_group())

    async def half_done():
        return any(await stage.maps(member))

    await stage.soon(half_done)
    await stage.stop()
    await stage.withdraw(member)
    await stage.start()
    await stage.rest()
    await stage.assert_rolled_back(member)


async def test_a_namesake_and_a_pod_on_another_node_are_never_touched(stage):
    old = await stage.submit(sharing_pod("a"), new_group())
    await stage.space.delete(old)
    new, settled = (
        await stage.space.create(sharing_pod("a")),
        await stage.submit(pod(name="b", spec={"nodeName": "other"})),
    )
    await stage.start()
    assert "replaced" in (await stage.ended(old, "Failed"))["reason"]
    assert "already on the node other" in (await stage.ended(settled, "Failed"))["reason"]
    assert [await stage.space.read(each) for each in (new, settled)] == [new, settled]


@pytest.mark.parametrize("groups", [[""], ["a/b"], ["ok", "ok"], ["x" * 64]])
async def test_a_malformed_group_ends_dead_loudly_and_reaches_no_label(stage, groups, logged):
    await stage.start()
    member = await stage.submit(sharing_pod("a"), *groups, backoffLimit=5)
    assert (await stage.ended(member, "Failed"))["failedAttempts"] == 5
    assert await stage.space.warning(await stage.space.get(BIND_REQUESTS, "a"), "MalformedGPUGroup")
    assert [line["level"] for line in logged if line["event"] == "gpu_group.malformed"] == ["error"]
    assert not stage.proxy.matching(WRITES + ".*(/pods|/pods/a|/configmaps)$")


async def test_binds_that_wait_hold_no_worker(stage):
    stage.agent_answers = False
    await stage.start(workers=1)
    waiting = [await stage.submit(sharing_pod(f"p{n}"), new_group()) for n in range(3)]
    await stage.run(pod(name="urgent"))
    stage.agent_answers = True
    for each in waiting:
        await stage.ended(each, "Succeeded")


async def test_a_pod_of_another_scheduler_is_bound_too_and_not_kept_in_memory(stage):
    await stage.start()
    member = await stage.run(pod(name="a", scheduler="another"))
    assert condition(member) == "True"
    assert uid_of(member) not in {each.uid for each in stage.binder.cluster.pods.values()}
