import asyncio
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from binder import keys
from kubeio.resources import patched
from tests.support.binding import QUICK, found_running, is_evicted, new_group, planted
from tests.support.cluster import eventually, name_of, uid_of
from tests.support.objects import sharing_pod, workload


async def test_a_reservation_has_the_configured_shape_and_lasts_as_long_as_its_last_pod(stage):
    options = {
        "gpu_resource": "a.example/gpu",
        "args": ("agent",),
        "pull_secrets": ("registry",),
        "resources": {"limits": {"a.example/gpu": "4", "memory": "64Mi"}},
    }
    await stage.start(reservations=replace(QUICK.reservations, **options))
    toleration, group = {"key": "gpu", "operator": "Exists"}, new_group()
    pods = [await stage.run(sharing_pod(name, spec={"tolerations": [toleration]}), group) for name in "ab"]
    (reservation,) = await stage.reservations()
    (container,) = reservation["spec"]["containers"]
    assert (container["args"], container["resources"]["limits"]) == (
        ["agent"],
        {"a.example/gpu": "1", "memory": "64Mi"},
    )
    assert toleration in reservation["spec"]["tolerations"]
    assert reservation["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    await stage.space.delete(pods[0])
    await stage.rest()
    assert await stage.reservations() == [reservation]
    await stage.space.set_phase(pods[1], "Succeeded")
    await stage.rest()
    assert await stage.reservations() == []


async def test_a_reservation_under_an_old_name_is_used(stage):
    group = new_group()
    await planted(stage, group)
    member = await stage.submit(sharing_pod("a"), group)
    await stage.start()
    await stage.ended(member, "Succeeded")
    assert (await stage.maps(member))[0]["data"]["NVIDIA_VISIBLE_DEVICES"] == "GPU-old"


@pytest.mark.parametrize(
    ("fate", "words"),
    [
        ({"status": {"phase": "Failed", "message": "no healthy GPU"}}, "no healthy GPU"),
        ({"metadata": {"annotations": {keys.DEVICE_ID: "-1"}}}, "has "),
        (None, "been deleted"),
    ],
)
async def test_a_bind_fails_as_soon_as_its_reservation_does(stage, fate, words):
    stage.agent_answers = False
    await stage.start(reservations=replace(QUICK.reservations, timeout=3600))
    member = await stage.submit(sharing_pod("a"), group := new_group())
    reservation = await stage.reservation(group)
    await (stage.space.patch(reservation, fate, "status") if fate else stage.space.delete(reservation))
    assert words in (await stage.ended(member, "Failed"))["reason"]
    await stage.rest()
    assert await stage.reservations() == []


async def test_a_silent_reservation_times_out(stage):
    stage.agent_answers = False
    await stage.start(reservations=replace(QUICK.reservations, timeout=0.2))
    member = await stage.submit(sharing_pod("a"), new_group())
    assert "named no GPU within 0.2 s" in (await stage.ended(member, "Failed"))["reason"]
    assert await stage.reservations() == []


async def test_the_first_sync_finds_orphaned_failed_and_duplicate_reservations(stage):
    stage.agent_answers = False
    await found_running(stage, "a", "doubled")
    exposed = await found_running(stage, "b", "broken")
    kept = [await planted(stage, "doubled") for _ in range(2)]
    await planted(stage, "doubled", device=None)
    await planted(stage, "orphaned")
    await stage.space.set_phase(await planted(stage, "broken"), "Failed")
    await stage.start()
    await eventually(lambda: is_evicted(stage, exposed))
    await stage.rest()
    assert sorted(map(uid_of, await stage.reservations())) == sorted(map(uid_of, kept))
    assert "DuplicateReservation" in await stage.space.events(
        max(kept, key=lambda each: (each["metadata"]["creationTimestamp"], name_of(each)))
    )


async def test_nothing_is_deleted_on_the_word_of_a_late_cache(stage):
    member = await found_running(stage, "a", "in-use")
    await planted(stage, "wanted-again")
    stage.proxy.add("^WATCH", hold=asyncio.Event())
    confirming = stage.proxy.add("^GET .*(selected-node|nodeName)", hold=asyncio.Event())
    await stage.start()
    await eventually(lambda: confirming.hits == 2)
    await planted(stage, "in-use")
    await found_running(stage, "b", "wanted-again")
    confirming.hold.set()
    await stage.rest()
    assert (len(await stage.reservations()), await is_evicted(stage, member)) == (2, False)


@pytest.mark.parametrize("group", ["lost", ""])
async def test_only_our_schedulers_running_pods_are_evicted_and_told_why(stage, group):
    ours, theirs = (
        await found_running(stage, "ours", group),
        await found_running(stage, "theirs", group, schedulerName="another"),
    )
    await stage.start()
    await eventually(lambda: is_evicted(stage, ours))
    await stage.rest()
    assert {"ReservationLost", *(["MalformedGPUGroup"] if not group else [])} == set(await stage.space.events(ours))
    assert not await is_evicted(stage, theirs)


@pytest.mark.parametrize("phase", ["Pending", "Running"])
async def test_a_lost_reservation_is_not_papered_over_by_a_new_one(stage, phase):
    await stage.space.set_phase(await found_running(stage, "a", "lost"), phase)
    await stage.start(evict_unreserved=False, reservations=replace(stage.settings.reservations, timeout=0.2))
    status = await stage.ended(await stage.submit(sharing_pod("b"), "lost"), "Failed")
    assert "lost its reservation" in status["reason"]
    assert not await stage.reservations()


async def test_evictions_can_be_turned_into_reports(stage):
    member = await found_running(stage, "a", "lost")
    await stage.start(evict_unreserved=False)
    assert "--evict-unreserved is false" in await stage.space.warning(member, "GPUUnreserved")
    assert not await is_evicted(stage, member)


async def test_many_losses_at_once_raise_an_alarm_and_evict_nobody(stage, logged):
    pods = [await found_running(stage, f"p{n}", f"group-{n}") for n in range(5)]
    await stage.start()
    for each in pods:
        assert await stage.space.warning(each, "ReservationsLost")
    await stage.space.delete(pods[0])
    await stage.rest()
    assert not any([await is_evicted(stage, each) for each in pods[1:]])
    assert [line["groups"] for line in logged if line["event"] == "reservations.mass_loss"] == [5]


async def test_each_share_is_a_series_if_that_is_asked_for(stage):
    await stage.space.create(workload("PodGroup", "gang", {"queue": "team-a"}))
    await stage.start(share_metrics=True, sweep_seconds=0.05)
    await stage.run(patched(sharing_pod("a"), {"metadata": {"annotations": {"pod-group-name": "gang"}}}), "one")
    labels = {"namespace": stage.space.namespace, "pod": "a", "queue": "team-a", "node": stage.node, "UUID": "GPU-one"}
    await eventually(lambda: REGISTRY.get_sample_value("podmuster_gpu_share", labels) == 0.25)
    await stage.stop()
    assert REGISTRY.get_sample_value("podmuster_gpu_share", labels) is None
