"""Admission of the annotations that KAI 0.18 and 0.19 added, and of pods that another webhook changes after ours."""

import asyncio
from dataclasses import replace

import pytest

from binder.admission.mutate import mutated
from binder.admission.settings import SharingSettings
from binder.admission.validate import late_refusal, refusal
from binder.containers import has_wired_maps, maps_of
from binder.keys import SharingMode
from grouper.admission.hooks import LAST_CONFIGURATION
from kubeio.client import STRATEGIC_PATCH, connect
from kubeio.errors import ApiError
from kubeio.resources import MUTATING_WEBHOOKS, PODS, key_of
from podmuster import roles
from podmuster.sandbox.setup import account_token
from tests.support.cluster import annotations_of, eventually
from tests.support.objects import MAIN, pod
from tests.support.policy_engine import changed_later, policy_engine

MAPS, NV = (SharingSettings(each) for each in (SharingMode.NON_MEMORY_ENFORCED, SharingMode.NV_FRACTIONS))
REQUEST, LIMIT, MODE, DEVICES = (
    f"{MAIN}.{each}" for each in ("gpu-memory.request", "gpu-memory.limit", "gpu-compute.mode", "gpus.devices")
)
PORTION = "kai.scheduler/container.main.gpu-memory.portion.limit"
HALF = {"gpu-fraction": "0.5"}
TWO = {"containers": [{"name": name, "image": "none"} for name in ("main", "side")]}


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({DEVICES: "GPU-0"}, "only the binder"),
        ({f"{MAIN}.gpu-compute.fixed": "1"}, "keys end in"),
        ({"nvidia.com/container.absent.gpu-memory.request": "1Gi"}, "one of the pod's containers: main, side"),
        ({REQUEST: "1Gi", "nvidia.com/container.side.gpu-memory.limit": "1Gi"}, "only one container"),
        ({REQUEST: "1Gi", "gpu-fraction-container-name": "side"}, "only one container"),
        *(({REQUEST: each}, "such as 8Gi") for each in ("", "0", "-1Gi", "8 Gi", "8GB", "8000", "1e999")),
        ({REQUEST: "2Gi", LIMIT: "1Gi"}, "may not be below"),
        ({REQUEST: "1Gi", "gpu-memory": "1000"}, "must agree"),
        ({LIMIT: "1Gi"} | HALF, "give the limit in gpu-fraction.limit"),
        ({LIMIT: "1Gi", "gpu-memory": "1000"}, "give the limit in gpu-memory.limit"),
        ({MODE: "warp"} | HALF, "time-slicing or sm-sharing"),
        ({"gpu-memory.limit": "1Gi"}, "only beside gpu-memory"),
        ({"gpu-memory.limit": "2000000000", "gpu-memory": "1"}, "with its unit"),
        ({"gpu-memory.limit": "1Gi", "gpu-memory": "2000"}, "may not be below"),
        ({"gpu-memory.limit": "1Gi", "gpu-memory": "1", LIMIT: "2Gi"}, "must agree"),
        ({"gpu-fraction.limit": "0.7"}, "only beside gpu-fraction"),
        *(({"gpu-fraction.limit": each} | HALF, "above gpu-fraction") for each in ("0.5", "1", "0.600001", "x")),
        ({"gpu-fraction.limit": "0.6", PORTION: "0.7"} | HALF, "must agree"),
        ({PORTION.replace("main", "side"): "0.7"} | HALF, "only one container"),
    ],
)
def test_what_is_refused(annotations, words):
    assert words in refusal(mutated(pod(annotations=annotations, spec=TWO), NV, "bcdfghj"), None, NV)


@pytest.mark.parametrize(
    ("annotations", "added"),
    [
        (HALF | {MODE: "sm-sharing"}, {}),
        (HALF | {"gpu-fraction.limit": "0.75"}, {PORTION: "0.75"}),
        ({"gpu-memory": "1024", "gpu-memory.limit": "2Gi"}, {REQUEST: "1024Mi", LIMIT: "2Gi"}),
        ({"gpu-memory": "1024", REQUEST: "1Gi"}, {}),
        ({LIMIT: "1Gi", "gpu-fraction-num-devices": "2"}, {}),
    ],
)
def test_nv_fractions_spells_out_the_short_forms_and_adds_no_config_map(annotations, added):
    copied = mutated(pod(annotations=annotations, spec=TWO), MAPS, "bcdfghj")
    once = mutated(copied, NV, "bcdfghj")
    marks = {"gpu-fraction-container-name": "main", "podmuster.io/gpu-sharing-mode": "NvFractions"}
    assert (annotations_of(once), maps_of(once), "bcdfghj" in str(once)) == (annotations | added | marks, None, False)
    assert (refusal(once, None, NV), mutated(once, NV, "klmnpqr")) == (None, once)


def test_the_other_modes_wire_the_container_that_a_key_names_and_refuse_a_limit_that_nothing_enforces():
    asked = {"nvidia.com/container.side.gpu-memory.request": "1Gi"}
    assert maps_of(mutated(pod(annotations=asked, spec=TWO), MAPS, "bcdfghj")).main.endswith("-1")
    assert "nothing would enforce" in refusal(pod(annotations=HALF | {"gpu-fraction.limit": "0.6"}), None, MAPS)
    off = SharingSettings(SharingMode.DISABLED)
    assert "sharing is off" in refusal(pod(annotations=asked, spec=TWO), None, off)


def test_a_sharing_container_that_gets_no_config_maps_may_not_pick_gpus_either():
    blocking = replace(NV, block_visible_devices=True)
    picks = {"containers": [{"name": "main", "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}]}
    assert "to 'all'" in refusal(mutated(pod(annotations=HALF, spec=picks), blocking, "bcdfghj"), None, blocking)


def test_a_container_whose_name_fits_no_key_is_refused_under_nv_fractions():
    spec = {"containers": [{"name": "a" * 35, "image": "none"}]}
    assert "shorter name" in refusal(pod(annotations=HALF, spec=spec), None, NV)


@pytest.mark.parametrize("validating", [MAPS, NV])
@pytest.mark.parametrize("mutating", [MAPS, NV])
def test_replicas_in_different_modes_accept_each_others_pods(mutating, validating):
    assert late_refusal(mutated(pod(annotations={"gpu-memory": "100"}), mutating, "bcdfghj"), None, validating) is None


async def test_only_the_binder_names_a_pods_gpus(plane, admin, space, start_grouper):
    async with start_grouper("--gpu-sharing-mode=NvFractions"):
        member = await space.create(pod(annotations=HALF))
        with pytest.raises(ApiError, match="only the binder"):
            await space.create(pod(annotations={DEVICES: "GPU-0"}))
        given = {"metadata": {"annotations": {DEVICES: "GPU-0", REQUEST: "40Gi", LIMIT: "60Gi"}}}
        async with connect(plane.credentials(await account_token(admin, roles.BINDER))) as binder:
            await binder.patch(PODS, key_of(member), given)
        await space.patch(member, {"metadata": {"annotations": {"mps": "false"}}})
        with pytest.raises(ApiError, match="only the binder"):
            await space.patch(member, {"metadata": {"annotations": {DEVICES: "GPU-0,GPU-1"}}})


async def test_an_ephemeral_container_sees_no_gpu(space, start_grouper):
    async def debug(name, **variable):
        env = [{"name": "NVIDIA_VISIBLE_DEVICES", **variable}] if variable else []
        patch = {"spec": {"ephemeralContainers": [{"name": name, "image": "none", "env": env}]}}
        return await space.patch(from_before, patch, "ephemeralcontainers", STRATEGIC_PATCH)

    from_before = await space.create(pod())
    async with start_grouper("--block-nvidia-visible-devices"):
        await debug("asks", value="all")
        added = (await debug("silent"))["spec"]["ephemeralContainers"]
        assert [each["env"] for each in added] == [[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]] * 2
        with pytest.raises(ApiError, match="through valueFrom"):
            await debug("indirect", valueFrom={"fieldRef": {"fieldPath": "metadata.name"}})


async def test_a_pod_that_a_later_webhook_gives_its_scheduler_or_share_is_wired_or_else_refused(
    admin, space, start_grouper
):
    async def are_wired():
        made = await asyncio.gather(*(space.create(each, dryRun="All") for each in pods), return_exceptions=True)
        return all(
            isinstance(each, dict) and has_wired_maps(each) and each["spec"]["runtimeClassName"] for each in made
        )

    async def are_refused():
        made = await asyncio.gather(*(space.create(each, dryRun="All") for each in pods), return_exceptions=True)
        return all("could never be bound" in str(each) for each in made)

    pods = [
        changed_later(
            space, pod(scheduler="default-scheduler", annotations=HALF), "/spec/schedulerName", "kai-scheduler"
        ),
        changed_later(space, pod(), "/metadata/annotations/gpu-fraction", "0.5"),
    ]
    async with start_grouper("--gpu-sharing-enabled"), policy_engine(space):
        await eventually(are_wired)
        await admin.patch(MUTATING_WEBHOOKS, ("", LAST_CONFIGURATION), {"webhooks": None})
        await eventually(are_refused)
        with pytest.raises(ApiError, match="could never be bound"):
            await space.patch(await space.create(pod()), {"metadata": {"annotations": HALF}})
