import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from binder.admission.mutate import blocked, mutated
from binder.admission.settings import SharingSettings
from binder.admission.validate import refusal
from binder.containers import maps_of
from binder.keys import SharingMode
from binder.plugins_flag import parse_plugins
from binder.settings import Steps
from grouper.admission.hooks import CONFIGURATION, LAST_CONFIGURATION
from kubeio.errors import ApiError
from kubeio.names import is_dns_label, is_dns_subdomain
from kubeio.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from podmuster.sandbox.control_plane import free_port
from tests.support.cluster import annotations_of, eventually
from tests.support.objects import pod

ON = SharingSettings(SharingMode.NON_MEMORY_ENFORCED)
BLOCKING = SharingSettings(SharingMode.HAMI_CORE, block_visible_devices=True)
HALF = {"gpu-fraction": "0.5"}


def container(name="main", gpus=None, **more):
    return {"name": name, "image": "none", **more} | (
        {"resources": {"limits": {"nvidia.com/gpu": gpus}}} if gpus else {}
    )


@pytest.mark.parametrize(
    ("key", "value", "beside"),
    [
        *(
            ("gpu-fraction", each, {})
            for each in (
                "",
                "0",
                "1",
                "-0.5",
                "NaN",
                "500m",
                "0x1p-1",
                "0.2_5",
                " 0.5",
                "0.5\n",
                "1e-400",
                "0." + "9" * 20,
                "٠.٥",
            )
        ),
        *(("gpu-memory", each, {}) for each in ("", "0", "+5", "1.5", "1e3", "2000Mi", "1_000", str(2**63))),
        ("gpu-memory", "100", HALF),
        ("gpu-fraction-num-devices", "0", HALF),
        ("gpu-fraction-num-devices", "2", {}),
        ("gpu-fraction-container-name", "", HALF),
        ("mps", "true", {}),
    ],
)
def test_a_refusal_names_the_key_and_the_value(key, value, beside):
    assert f"{key} is {value!r}" in refusal(pod(annotations={key: value} | beside), None, ON)


@pytest.mark.parametrize(
    "annotations",
    [{"gpu-fraction": each} for each in (".5", "+0.5", "5e-1", "0.001")] + [{"gpu-memory": "007"}, {"mps": "True"}],
)
def test_what_passes(annotations):
    assert refusal(pod(annotations=annotations), None, ON) is None


def test_a_share_needs_sharing_on_and_no_whole_gpu_of_the_configured_resource():
    both = pod(annotations=HALF, spec={"initContainers": [container(gpus="0")]})
    assert "--gpu-sharing-enabled" in refusal(pod(annotations=HALF), None, SharingSettings())
    assert "has a limit for nvidia.com/gpu" in refusal(both, None, ON)
    assert refusal(both, None, SharingSettings(SharingMode.NON_MEMORY_ENFORCED, gpu_resource="amd.com/gpu")) is None


def test_only_containers_without_a_gpu_are_blocked_and_the_others_may_not_pick():
    picks = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    result = blocked(
        pod(spec={"containers": [container("logs", env=picks), container("train", "1", env=[dict(picks[0])])]}),
        "nvidia.com/gpu",
    )
    assert [each["env"][0]["value"] for each in result["spec"]["containers"]] == ["void", "all"]
    assert "the container train sets NVIDIA_VISIBLE_DEVICES to 'all'" in refusal(result, None, BLOCKING)


@given(
    naming=st.sampled_from(["name", "generateName", "owner"]),
    name=st.from_regex(r"[a-z0-9][-a-z0-9.:A]{0,70}", fullmatch=True),
    position=st.sampled_from([0, 1, 11]),
    settings=st.sampled_from([ON, BLOCKING]),
)
def test_mutation_gives_valid_names_is_the_same_twice_and_keeps_what_it_does_not_know(naming, name, position, settings):
    containers = [container(f"c{n}", unknown={"kept": n}) for n in range(12)]
    member = pod(annotations=HALF | {"gpu-fraction-container-name": f"c{position}"}, spec={"containers": containers})
    member["metadata"] |= {"ownerReferences": [{"name": name}]} if naming == "owner" else {naming: name}
    once = mutated(member, settings, "bcdfghj")
    assert is_dns_subdomain(maps_of(once).extra) and is_dns_label(once["spec"]["volumes"][0]["name"])
    assert mutated(once, settings, "bcdfghj") == once
    assert settings is ON or blocked(once, settings.gpu_resource) == once
    assert "bcdfghj" not in str(mutated(once, settings, "klmnpqr"))
    assert [each["unknown"] for each in once["spec"]["containers"]] == [{"kept": n} for n in range(12)]
    assert "env" not in containers[position]


async def test_the_api_server_applies_the_rules(space, start_grouper):
    async with start_grouper("--gpu-sharing-enabled", "--block-nvidia-visible-devices=true"):
        made = await space.create(pod(annotations=HALF, spec={"containers": [container(), container("logs")]}))
        assert (made["spec"]["runtimeClassName"], made["spec"]["containers"][1]["env"][0]["value"]) == (
            "nvidia",
            "void",
        )
        assert maps_of(made) == (annotations_of(made)["runai/shared-gpu-configmap"] + "-0", True)
        for change in (
            {"annotations": {"gpu-fraction": "2"}},
            {"labels": {"runai-gpu-group": ""}},
            {"labels": {"runai-gpu-group/a": "b"}},
        ):
            with pytest.raises(ApiError, match="denied the request"):
                await space.patch(made, {"metadata": change})
            with pytest.raises(ApiError, match="denied the request"):
                await space.create(pod(**change))
        assert await space.create(pod(scheduler="another", annotations={"gpu-fraction": "2"}))


async def test_a_gpu_group_label_is_only_for_a_share_and_stays_once_it_is_bound(space, start_grouper):
    async with start_grouper("--gpu-sharing-enabled"):
        with pytest.raises(ApiError, match="only for a pod with a GPU share"):
            await space.create(pod(labels={"runai-gpu-group": "theirs"}))
        member = await space.create(pod(annotations=HALF))
        await space.patch(member, {"metadata": {"labels": {"runai-gpu-group": "one"}}})
        await space.bind(member)
        for change in ({"runai-gpu-group": "theirs"}, {"runai-gpu-group": None}, {"runai-gpu-group/b": "b"}):
            with pytest.raises(ApiError, match="labels may not change"):
                await space.patch(member, {"metadata": {"labels": change}})


async def test_with_sharing_off_a_share_is_refused_without_a_mutating_entry(admin, space, start_grouper):
    async with start_grouper():
        stored = await admin.get(MUTATING_WEBHOOKS, ("", LAST_CONFIGURATION))
        first = await admin.get(MUTATING_WEBHOOKS, ("", CONFIGURATION))
        assert all(hook["name"].startswith("choose-") for hook in first["webhooks"])
        assert [hook["name"] for hook in stored["webhooks"]] == ["group-kai.podmuster.io"]
        with pytest.raises(ApiError, match="GPU sharing is off in this cluster"):
            await space.create(pod(annotations=HALF))


async def test_with_the_grouper_down_only_new_shares_are_refused(admin, space, start_grouper):
    odd = await space.create(pod(annotations={"gpu-fraction": "2"}, labels={"runai-gpu-group": ""}))
    async with start_grouper("--gpu-sharing-enabled"):
        member = await space.create(pod(annotations=HALF, finalizers=["a.example/hold"]))
        for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS):
            stored = await admin.get(resource, ("", CONFIGURATION))
            for hook in stored["webhooks"]:
                hook["clientConfig"]["url"] = f"https://127.0.0.1:{free_port()}/nobody"
            await admin.replace(resource, stored)

        async def is_down():
            for change in (
                space.create(pod(annotations=HALF), dryRun="All"),
                space.patch(member, {"metadata": {"annotations": {"gpu-fraction": "2"}}}),
            ):
                (result,) = await asyncio.gather(change, return_exceptions=True)
                down.append("failed calling webhook" in str(result))
            return all(down[-2:])

        down = []
        await eventually(is_down)
        await space.create(pod())
        await space.patch(odd, {"metadata": {"labels": {"a": "b"}}})
        await space.patch(member, {"metadata": {"labels": {"runai-gpu-group": "one", "runai-gpu-group/two": "two"}}})
        await space.bind(member)
        await space.set_phase(member, "Succeeded")
        await space.delete(member)
        await space.patch(member, {"metadata": {"finalizers": None}})
        assert await space.read(member) is None


def test_plugins_as_kais_operator_passes_them():
    given_in_full = """{
        "volumebinding": {"enabled": true, "priority": 10, "arguments": {"bindTimeoutSeconds": "5"}},
        "gpusharing": {"arguments": {"cdiEnabled": "True"}}, "hamicore": {"enabled": true},
        "other": {"enabled": false}}"""
    assert parse_plugins(json.loads(given_in_full)) == (
        Steps(("dynamicresources", "gpusharing", "volumebinding"), 5, 120, cdi=True),
        SharingMode.HAMI_CORE,
    )
    assert parse_plugins({}) == (Steps(), SharingMode.NON_MEMORY_ENFORCED)
    newer = '{"gpusharing": {"enabled": false}, "nvfractions": {"enabled": true, "arguments": {"cdiEnabled": "true"}}}'
    assert parse_plugins(json.loads(newer)) == (
        Steps(("volumebinding", "dynamicresources"), cdi=True),
        SharingMode.NV_FRACTIONS,
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"gpusharing": true}', "a JSON map"),
        ('{"other": {"enabled": true}}', "unknown 'other'"),
        ('{"volumebinding": {"arguments": {}}}', "bindTimeoutSeconds"),
        ('{"gpusharing": {"arguments": {"cdiEnabled": "yes"}}}', "cdiEnabled"),
        ('{"hamicore": {"enabled": true, "priority": 100}}', "higher priority"),
    ],
)
def test_bad_plugins(text, words):
    with pytest.raises(ValueError, match=words):
        parse_plugins(json.loads(text))


def test_a_share_that_comes_with_a_node_is_refused_only_at_creation():
    placed = pod(annotations=HALF, spec={"nodeName": "node-1"})
    assert "use a nodeSelector" in refusal(placed, None, ON)
    assert refusal(placed, pod(annotations=HALF), ON) is None
