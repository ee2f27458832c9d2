"""The binder is stopped after each write of each kind of bind, and started again. It must end in the same state."""

import itertools

import pytest

from binder.steps.volume_rules import is_bound
from binder.steps.volumes import CLAIMS
from tests.support import storage
from tests.support.binding import Stage, condition
from tests.support.cluster import Space, annotations_of, labels_of, name_of, uid_of
from tests.support.objects import pod, sharing_pod
from tests.support.proxy import WRITES


async def whole(stage):
    return await stage.submit(pod(name="a"))


async def fraction(stage):
    return await stage.submit(sharing_pod("a"), "one")


async def several_devices(stage):
    return await stage.submit(sharing_pod("a", None, gpu_memory="1000", gpu_fraction_num_devices="2"), "two", "one")


async def volumes(stage):
    local, csi = [
        name_of(await stage.space.create(each))
        for each in (storage.storage_class(), storage.storage_class("csi.example.com"))
    ]
    await storage.add_volume(stage.space, local, "5Gi", stage.node)
    await stage.space.create_all([storage.claim("static", local), storage.claim("provisioned", csi)])
    return await stage.submit(pod(name="a", spec=storage.mounting("static", "provisioned")))


async def device_claim(stage):
    await stage.space.create(storage.resource_claim("gpu"))
    return await stage.submit(pod(name="a", spec=storage.using("gpu")), **storage.allocated(stage.node))


async def extended_claim(stage):
    return await stage.submit(pod(name="a", spec=storage.EXTENDED_POD), **storage.extended(stage.node))


async def refused(stage):
    stage.proxy.add("/binding", status=403)
    await stage.space.create(storage.resource_claim("gpu"))
    return await stage.submit(sharing_pod("a", spec=storage.using("gpu")), "one", **storage.allocated(stage.node))


async def end_state(stage, member):
    now = await stage.space.read(member)
    return {
        "bound": now["spec"].get("nodeName") == stage.node,
        "labels": labels_of(now),
        "type": annotations_of(now).get("received-resource-type"),
        "condition": condition(now),
        "extended": "extendedResourceClaimStatus" in now["status"],
        "request": await stage.status(member),
        "maps": [each and each.get("data", {}) for each in await stage.maps(member)],
        "reservations": sorted(labels_of(each)["runai-gpu-group"] for each in await stage.reservations()),
        "volumes": [is_bound(each) for each in await stage.space.list(CLAIMS)],
        "claims": [
            (
                "allocation" in each["status"],
                [holder["uid"] == uid_of(member) for holder in each["status"].get("reservedFor", ())],
                each["metadata"].get("finalizers"),
            )
            for each in await stage.space.list(storage.RESOURCE_CLAIMS)
        ],
    }


async def bind_with_a_crash(admin, proxy, submit, after):
    """The end state, and whether the binder wrote often enough to crash."""
    proxy.heal()
    async with Stage(await Space.fresh(admin), proxy).set() as stage:
        member = await submit(stage)
        crash = proxy.add(WRITES, skip=after - 1, times=1, afterwards=stage.crash)
        restarted = False

        async def finished():
            nonlocal restarted
            if crash.hits and stage.has_stopped and not restarted:
                restarted = True
                await stage.start()
            await storage.play_volume_controllers(stage.space)
            return (
                await stage.status(member)
                and stage.binder.at_rest
                and not stage.has_stopped
                and restarted == bool(crash.hits)
            )

        stage.launch()
        await stage.soon(finished)
        await stage.rest()
        state = await end_state(stage, member)
    await stage.space.remove()
    return state, restarted


@pytest.mark.parametrize(
    ("submit", "writes"),
    [
        (whole, 3),
        (fraction, 7),
        (several_devices, 8),
        (volumes, 5),
        (device_claim, 5),
        (extended_claim, 6),
        (refused, 14),
    ],
)
async def test_a_crash_after_any_write_changes_nothing(admin, proxy, submit, writes):
    expected, _ = await bind_with_a_crash(admin, proxy, submit, after=10**6)
    assert expected["request"]["phase"] == ("Failed" if submit is refused else "Succeeded")
    for after in itertools.count(1):
        state, crashed = await bind_with_a_crash(admin, proxy, submit, after)
        assert state == expected, f"after write {after}"
        if not crashed:
            break
    assert after > writes
