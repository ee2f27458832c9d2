import pytest

from binder.model import Node
from binder.settings import Steps
from binder.steps import volume_rules as rules
from binder.steps.base import BindFailed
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


async def test_a_rolled_back_extended_claim_does_not_linger(stage):
    await stage.start()
    stage.proxy.add("/binding", status=403)
    member = await stage.submit(pod(name="a", spec=storage.EXTENDED_POD), **storage.extended(stage.node))
    assert "injected 403" in (await stage.ended(member, "Failed"))["reason"]
    assert await stage.space.list(storage.RESOURCE_CLAIMS) == []
    assert "extendedResourceClaimStatus" not in (await stage.space.read(member))["status"]
