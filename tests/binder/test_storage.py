import asyncio

import pytest

from binder.model import Node
from binder.settings import Steps
from binder.steps import volume_rules as rules
from binder.steps.base import BindFailed
from binder.steps.volumes import CLAIMS
from binder.timings import BinderTimings
from kubeio.clock import timestamp
from podmuster.sandbox.setup import manifest
from tests.support import storage
from tests.support.cluster import annotations_of, eventually, eventually_passes, name_of, uid_of
from tests.support.objects import pod
from tests.support.storage import add_volume, claim, mounting, play_volume_controllers, storage_class, volume

NODE = Node("here", {"kubernetes.io/hostname": "here", "zone": "a"}, "uid")
CLAIM = claim("data", "fast") | {"metadata": {"namespace": "n", "name": "data", "uid": "u"}}


def offer(name, size="5Gi", node="here", **spec):
    return volume("fast", size, node, name, **spec)


@pytest.mark.parametrize(
    ("volumes", "chosen"),
    [
        ([offer("large", "1Ti"), offer("fits", "5400M"), offer("small", "5G")], "fits"),
        (
            [
                offer("away", node="there"),
                offer("block", volumeMode="Block"),
                offer("gold", volumeAttributesClassName="gold"),
            ],
            None,
        ),
        (
            [
                offer("read-only", accessModes=["ReadOnlyMany"]),
                offer("taken", claimRef={"namespace": "n", "name": "other"}),
            ],
            None,
        ),
        ([offer("free"), offer("mine", "1Ti", claimRef={"namespace": "n", "name": "data"})], "mine"),
        ([offer("free"), offer("mine", node="there", claimRef={"namespace": "n", "name": "data"})], None),
        ([offer("a-namesakes", claimRef={"namespace": "n", "name": "data", "uid": "old"})], None),
    ],
)
def test_static_matches(volumes, chosen):
    match = rules.static_match(CLAIM, volumes, NODE)
    assert (match and name_of(match)) == chosen


def capacity(size, zone="a"):
    return {
        "storageClassName": "fast",
        "nodeTopology": {"matchLabels": {"zone": zone}},
        "capacity": "1Ti",
        "maximumVolumeSize": size,
    }


@pytest.mark.parametrize(
    ("more", "capacities", "words"),
    [
        ({"provisioner": rules.NO_PROVISIONER}, None, "cannot make one"),
        (
            {"allowedTopologies": [{"matchLabelExpressions": [{"key": "zone", "values": ["b"]}]}]},
            None,
            "does not allow",
        ),
        ({}, [capacity("1Gi"), capacity("1Ti", "b")], "too little capacity"),
    ],
)
def test_what_cannot_be_provisioned(more, capacities, words):
    fast = {"metadata": {"name": "fast"}, "provisioner": "csi.example.com"}
    rules.check_provisionable(CLAIM, fast, NODE, [capacity("5Gi")])
    with pytest.raises(BindFailed, match=words):
        rules.check_provisionable(CLAIM, fast | more, NODE, capacities)


async def test_one_volume_is_not_offered_to_two_claims(stage):
    local = name_of(await stage.space.create(storage_class()))
    await add_volume(stage.space, local, "5Gi", stage.node)
    await stage.space.create_all(claim(name, local) for name in "ab")
    pods = [await stage.submit(pod(name=name, spec=mounting(name))) for name in "ab"]
    await stage.start()

    async def one_each():
        await play_volume_controllers(stage.space)
        assert sorted([(await stage.status(each)).get("phase", "") for each in pods]) == ["Failed", "Succeeded"]

    await eventually_passes(one_each)


@pytest.mark.parametrize(("timeout", "words"), [(3600, "turned down the node"), (0.2, "not bound in 0.2 s")])
async def test_a_wait_for_a_provisioner_ends_when_it_declines_or_in_time(stage, timeout, words):
    data = await stage.space.create(claim("data", name_of(await stage.space.create(storage_class("csi.example.com")))))
    await stage.start(steps=Steps(volume_timeout=timeout))
    member = await stage.submit(pod(name="a", spec=mounting("data")))

    async def told():
        return annotations_of(await stage.space.read(data)).get(rules.SELECTED_NODE) == stage.node

    await eventually(told)
    if timeout > 1:
        await stage.space.patch(data, {"metadata": {"annotations": {rules.SELECTED_NODE: None}}})
    assert words in (await stage.ended(member, "Failed"))["reason"]


async def test_all_claims_are_checked_before_the_first_write(stage):
    data = await stage.space.create(claim("data", name_of(await stage.space.create(storage_class("csi.example.com")))))
    await stage.space.create(claim("other", "no-such-class"))
    await stage.start()
    member = await stage.submit(pod(name="a", spec=mounting("data", "other")))
    assert "does not exist" in (await stage.ended(member, "Failed"))["reason"]
    assert await stage.space.read(data) == data


async def test_a_rollback_frees_a_device_claim_but_leaves_another_pods_hold(stage):
    shared, own = await stage.space.create_all(map(storage.resource_claim, ("shared", "own")))
    await stage.start()
    first = await stage.run(pod(name="first", spec=storage.using("shared")), **storage.allocated(stage.node))
    held = await stage.space.read(shared)
    assert (held["status"]["reservedFor"][0]["uid"], held["metadata"]["finalizers"]) == (
        uid_of(first),
        ["resource.kubernetes.io/delete-protection"],
    )
    stage.proxy.add("/binding", status=403)
    for name in ("shared", "own"):
        await stage.ended(
            await stage.submit(pod(name=name, spec=storage.using(name)), **storage.allocated(stage.node)), "Failed"
        )
    assert (await stage.space.read(shared))["status"] == held["status"]
    freed = await stage.space.read(own)
    assert (freed["status"], freed["metadata"].get("finalizers"), annotations_of(freed)) == ({}, None, {})


async def test_pods_that_share_a_device_claim_share_its_writes(stage):
    shared = await stage.space.create(storage.resource_claim("shared"))
    pods = [
        await stage.submit(pod(name=f"p{n}", spec=storage.using("shared")), **storage.allocated(stage.node))
        for n in range(12)
    ]
    await stage.start()
    await stage.rest()
    assert {(await stage.status(each))["phase"] for each in pods} == {"Succeeded"}
    assert sorted(each["uid"] for each in (await stage.space.read(shared))["status"]["reservedFor"]) == sorted(
        map(uid_of, pods)
    )
    assert len(stage.proxy.matching("^PUT .*/resourceclaims/shared/status")) <= 2


async def test_no_bind_lists_a_collection_or_waits_behind_another(stage):
    def lists():
        return stage.proxy.matching(r"^GET .*\?.*limit=")

    local = name_of(await stage.space.create(storage_class(driver := f"{stage.space.namespace}.example.com")))
    room = {
        "storageClassName": local,
        "capacity": "1Ti",
        "nodeTopology": {"matchLabels": {"kubernetes.io/hostname": stage.node}},
    }
    await add_volume(stage.space, local, "5Gi", stage.node)
    await stage.space.create_all([
        manifest("storage.k8s.io/v1", "CSIDriver", driver, spec={"storageCapacity": True}),
        manifest("storage.k8s.io/v1", "CSIStorageCapacity", "room", **room),
        *(claim(name, local) for name in "ab"),
    ])  # fmt: skip
    offer = stage.proxy.add("^PATCH .*/persistentvolumes/", hold=asyncio.Event())
    await stage.start()
    await stage.submit(pod(name="a", spec=mounting("a")))
    await stage.run(pod(name="first", spec=storage.EXTENDED_POD), **storage.extended(stage.node))
    await eventually(lambda: offer.hits)
    before = lists()
    await stage.submit(pod(name="b", spec=mounting("b")))
    await stage.run(pod(name="second", spec=storage.EXTENDED_POD), **storage.extended(stage.node))

    async def is_being_provisioned():
        return annotations_of(await stage.space.get(CLAIMS, "b")).get(rules.SELECTED_NODE) == stage.node

    await eventually(is_being_provisioned)
    assert lists() == before


async def test_a_rolled_back_extended_claim_does_not_linger(stage):
    await stage.start()
    stage.proxy.add("/binding", status=403)
    member = await stage.submit(pod(name="a", spec=storage.EXTENDED_POD), **storage.extended(stage.node))
    assert "injected 403" in (await stage.ended(member, "Failed"))["reason"]
    assert await stage.space.list(storage.RESOURCE_CLAIMS) == []
    assert "extendedResourceClaimStatus" not in (await stage.space.read(member))["status"]


@pytest.mark.parametrize(("reported", "phase"), [("Attached", "Succeeded"), ("Broken", "Failed")])
async def test_a_bind_waits_for_its_devices_binding_conditions(stage, logged, reported, phase):
    held, request = await stage.space.create(storage.resource_claim("card")), storage.allocated(stage.node)
    (result,) = request["resourceClaimAllocations"][0]["allocation"]["devices"]["results"]
    result |= {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Broken"]}
    stage.timings = BinderTimings(device_poll=0.02)
    await stage.start()
    member = await stage.submit(pod(name="a", spec=storage.using("card")), **request)
    await eventually(lambda: any("lacks the condition Attached" in line.get("cause", "") for line in logged))
    assert "nodeName" not in (await stage.space.read(member))["spec"]

    condition = {"type": reported, "status": "True", "reason": "Said", "message": "", "lastTransitionTime": timestamp()}
    device = {key: result[key] for key in ("driver", "pool", "device")} | {"conditions": [condition]}
    await stage.space.patch(held, {"status": {"devices": [device]}}, "status")
    await stage.ended(member, phase)
