"""What a kubelet does to reservations, played by hand. `make test-node` has the same stories under a real one."""

import asyncio
from dataclasses import replace

import pytest

from binder.model import Health, Pod, health
from grouper.preview import reference_to
from kubeio.resources import NODES, patched
from podmuster.sandbox.setup import manifest
from tests.support.binding import QUICK, found_running, is_evicted, new_group, planted
from tests.support.cluster import eventually, name_of, uid_of
from tests.support.objects import pod, sharing_pod, whole_gpu_pod, workload

APP = {"app": "serve"}
REJECTED = {"status": {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices"}}
NO_DRIVER = {"terminated": {"exitCode": 1, "message": "Traceback …\npodmuster: the NVIDIA driver cannot be used\n"}}


def container_status(state, **more):
    status = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"status": {"containerStatuses": [status | more]}}


def waits(logged, words):
    return eventually(lambda: any(words in line["cause"] for line in logged if line["event"] == "bind.waiting"))


@pytest.mark.parametrize(("newcomer", "cache"), [("whole", "current"), ("whole", "late"), ("share", "current")])
async def test_no_gpu_is_taken_while_an_unused_reservation_holds_it(stage, logged, newcomer, cache):
    await stage.start()
    leaver = await stage.run(sharing_pod("leaver"), "old")
    await stage.rest()
    deletion = stage.proxy.add("^DELETE", hold=asyncio.Event())
    if cache == "late":
        stage.proxy.add("^WATCH /api/v1/pods", hold=asyncio.Event())
    await stage.space.delete(leaver)
    if newcomer == "share":
        await eventually(lambda: deletion.hits)
    member = await stage.submit(*((whole_gpu_pod("a"),) if newcomer == "whole" else (sharing_pod("a"), "new")))
    await eventually(lambda: deletion.hits)
    await waits(logged, "still holds a GPU")
    assert (len(await stage.reservations()), (await stage.space.read(member))["spec"].get("nodeName")) == (1, None)
    deletion.hold.set()
    await stage.ended(member, "Succeeded")
    assert await stage.reservations("old") == []


async def test_a_reservation_that_will_not_go_fails_the_bind_by_name(stage):
    unused = await planted(stage, "old")
    stage.proxy.add("^DELETE", status=403)
    await stage.start(reservations=replace(QUICK.reservations, timeout=0.1))
    assert name_of(unused) in (await stage.ended(await stage.submit(whole_gpu_pod("a")), "Failed"))["reason"]


async def test_after_a_reboot_all_pods_go_even_across_a_crash_and_during_a_mass_loss(stage):
    vanished = [await found_running(stage, f"vanished-{n}", f"gone-{n}") for n in range(2)]
    rebooted = [await found_running(stage, f"rebooted-{n}", f"failed-{n}") for n in range(3)]
    for number in range(3):
        await stage.space.patch(await planted(stage, f"failed-{number}"), REJECTED, "status")
    evictions = stage.proxy.add(f"^DELETE .*/{stage.space.namespace}/pods", hold=asyncio.Event())
    await stage.start(mass_loss=2)
    await eventually(lambda: evictions.hits == 3)
    await stage.stop()
    evictions.times = 0
    await stage.start()
    for each in vanished:
        assert await stage.space.warning(each, "ReservationsLost")
    await stage.rest()
    assert [await is_evicted(stage, each) for each in (*vanished, *rebooted)] == [False] * 2 + [True] * 3
    assert "no healthy devices" in await stage.space.warning(rebooted[0], "ReservationLost")
    assert await stage.reservations() == []


async def test_no_gpu_is_taken_while_an_evicted_pod_still_runs_on_one(stage, logged):
    evicted = await found_running(stage, "evicted", "lost")
    await stage.space.patch(evicted, container_status({"running": {}}), "status")
    member = await stage.submit(whole_gpu_pod("a"))
    await stage.start()
    await eventually(lambda: is_evicted(stage, evicted))
    await waits(logged, "still runs on a GPU")
    await stage.run(pod(name="needs-no-gpu"))
    assert await stage.status(member) == {}
    await stage.space.delete(evicted)
    await stage.ended(member, "Succeeded")


async def test_on_a_cordoned_node_pods_are_left_to_the_drain_until_it_is_uncordoned(stage):
    async def cordon(value):
        await stage.admin.patch(NODES, ("", stage.node), {"spec": {"unschedulable": value}})

    await stage.start()
    member = await stage.run(sharing_pod("a"), group := new_group())
    late = stage.proxy.add("^WATCH /api/v1/nodes", hold=asyncio.Event())
    await cordon(True)
    await stage.space.delete(await stage.reservation(group))
    assert "cordoned" in await stage.space.warning(member, "GPUUnreserved")
    assert not await is_evicted(stage, member)
    late.hold.set()
    await cordon(False)
    await eventually(lambda: is_evicted(stage, member))


@pytest.mark.parametrize("made_by", ["KAI", "0.1.0"])
async def test_a_reservation_is_adopted_and_comes_to_tolerate_what_its_pods_do(stage, made_by):
    upkeep = {"key": "upkeep", "operator": "Exists", "effect": "NoExecute"}
    await found_running(stage, "a", "old")
    old = await planted(stage, "old")
    if made_by == "0.1.0":
        node = await stage.admin.get(NODES, ("", stage.node))
        await stage.space.patch(old, {"metadata": {"ownerReferences": [reference_to(node)]}})
    await stage.start()
    await stage.run(sharing_pod("b", spec={"tolerations": [upkeep | {"tolerationSeconds": 5}]}), "old")
    await stage.rest()
    (now,) = await stage.reservations()
    (owner,) = now["metadata"]["ownerReferences"]
    assert (uid_of(now), owner["kind"], owner["controller"]) == (uid_of(old), "Namespace", True)
    assert upkeep in now["spec"]["tolerations"]
    assert not any("tolerationSeconds" in each for each in now["spec"]["tolerations"])


async def test_the_agents_error_ends_the_bind_and_the_next_reservation_backs_off(stage, logged):
    stage.agent_answers = False
    await stage.start(base_delay=600, max_delay=600, reservations=replace(QUICK.reservations, timeout=3600))
    first = await stage.submit(sharing_pod("a"), "one")
    crashing = container_status({"waiting": {"reason": "CrashLoopBackOff"}}, lastState=NO_DRIVER, restartCount=1)
    await stage.space.patch(await stage.reservation("one"), crashing, "status")
    assert "(podmuster: the NVIDIA driver cannot be used)" in (await stage.ended(first, "Failed"))["reason"]
    await eventually(lambda: any(line["event"] == "reservation.backing_off" for line in logged))
    second = await stage.submit(sharing_pod("b"), "two")
    await waits(logged, "backs off")
    assert (await stage.reservations(), await stage.status(second)) == ([], {})


@pytest.mark.parametrize(
    ("status", "device", "state", "trouble"),
    [
        (container_status(NO_DRIVER), "", Health.STARTING, "podmuster: the NVIDIA driver cannot be used"),
        (container_status(NO_DRIVER, restartCount=1), "", Health.FAILED, "podmuster: the NVIDIA driver cannot be used"),
        (
            container_status(NO_DRIVER, restartCount=9),
            "GPU-1",
            Health.WORKING,
            "podmuster: the NVIDIA driver cannot be used",
        ),
        (
            container_status({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}),
            "",
            Health.STARTING,
            "OOMKilled, exit code 137",
        ),
        (
            container_status({"waiting": {"reason": "ErrImagePull", "message": "denied"}}),
            "",
            Health.STARTING,
            "ErrImagePull: denied",
        ),
        (REJECTED, "GPU-1", Health.FAILED, "no healthy devices"),
    ],
)
def test_what_the_kubelet_says_of_a_reservation(status, device, state, trouble):
    metadata = dict.fromkeys(("name", "uid", "resourceVersion", "creationTimestamp"), "1")
    metadata |= {"labels": {"runai-gpu-group": "a"}, "annotations": {"run.ai/reserve_for_gpu_index": device}}
    reservation = Pod.of({"metadata": metadata, "spec": {}} | status)
    assert (health(reservation), reservation.trouble) == (state, trouble)


async def test_a_driver_upgrade_evicts_the_sharing_pods_that_will_be_replaced_within_their_budgets(stage):
    owner = await stage.space.create(workload("ReplicaSet", "serve"))
    await stage.start()
    owned = patched(sharing_pod("owned"), {"metadata": {"ownerReferences": [reference_to(owner)], "labels": APP}})
    owned, bare = await stage.run(owned, "one"), await stage.run(sharing_pod("bare"), "one")
    budget = manifest("policy/v1", "PodDisruptionBudget", "serve", spec={"selector": {"matchLabels": APP}})
    budget = await stage.space.create(budget)
    await stage.space.patch(budget, {"status": {"observedGeneration": 1, "disruptionsAllowed": 0}}, "status")

    upgrading = {"nvidia.com/gpu-driver-upgrade-state": "pod-deletion-required"}
    await stage.admin.patch(NODES, ("", stage.node), {"metadata": {"labels": upgrading}})
    assert "cannot be evicted" in await stage.space.warning(owned, "DriverUpgrade")
    assert not await is_evicted(stage, owned)
    await stage.space.delete(budget)
    await eventually(lambda: is_evicted(stage, owned))
    assert "delete it yourself" in await stage.space.warning(bare, "DriverUpgrade")
    assert not await is_evicted(stage, bare)
