"""A program that was written against a release must keep working. surface.txt lists what the last release offered."""

from collections.abc import Mapping
from pathlib import Path

import pytest

from kubeio.flag_types import Address
from podmuster import binder_config, grouper_config
from podmuster.commands.binder import binder
from podmuster.commands.explain import explain
from podmuster.commands.grouper import grouper
from podmuster.daemon import DaemonSettings
from podmuster.flags import settings_from
from tests.support.surface import surface

CORRECTED = {
    *(f"binder.reservation.resources.{each}" for each in ("requests.cpu", "requests.memory", "limits.memory")),
    "binder.reservation.serviceAccount",
    "gpuSharing.cdi",
    "webhook.gangFailurePolicy",
}
"""Chart values whose released default harmed pods. They can still be set as before; CHANGELOG.md has the reasons."""

DROPPED = {"log webhook.unregistered", "log webhook.unregistered cause", "log group.minimum_raised risk"}
"""They warned of faults that can no longer happen. CHANGELOG.md has each."""


def test_nothing_that_was_released_has_gone():
    released, offered = Path(__file__).with_name("surface.txt").read_text().splitlines(), set(surface())
    assert len(released) > 500
    released = [line for line in released if line not in DROPPED]
    assert {line.removeprefix("chart ").partition(" =")[0] for line in released if line not in offered} == CORRECTED


@pytest.mark.parametrize(
    ("command", "arguments", "path", "value"),
    [
        (grouper, [], "target_options.kai.scheduler_name", "kai-scheduler"),
        (grouper, ["--scheduler-name="], "target_options.kai.scheduler_name", ""),
        (
            grouper,
            ["--volcano-topology-tiers", "a=b,c=d"],
            "target_options.volcano.topology_tiers",
            {"a": "b", "c": "d"},
        ),
        (grouper, ["--kueue-managed-kinds="], "target_options.kueue.managed_kinds", ()),
        (grouper, ["--generic-karta-fallback", "false"], "grouping.karta", False),
        (grouper, ["--plugin-setting=a=b=c", "--plugin-setting=d="], "grouping.plugins.extra", {"a": "b=c", "d": ""}),
        (grouper, ["--namespace=gangs"], "grouping.namespace", "gangs"),
        (grouper, ["--gpu-pod-runtime-class-name=old"], "sharing.runtime_class", "old"),
        (
            grouper,
            ["--gpu-fraction-runtime-class-name=", "--gpu-pod-runtime-class-name=old"],
            "sharing.runtime_class",
            "",
        ),
        (grouper, ["--webhook-bind-address=[::1]:1"], "webhook.bind_address", Address("::1", 1)),
        (explain, ["--kueue-pod-groups", "pod/a"], "target_options.kueue.pod_groups", True),
        (explain, ["--kueue-pod-groups", "false", "pod/a"], "target_options.kueue.pod_groups", False),
        (grouper, ["--hami-core-enabled"], "sharing.mode", "Disabled"),
        (grouper, ["--gpu-sharing-enabled"], "sharing.mode", "NonMemoryEnforced"),
        (grouper, ["--gpu-sharing-enabled", "--hami-core-enabled"], "sharing.mode", "HamiCore"),
        (grouper, ["--gpu-sharing-mode=Disabled", "--gpu-sharing-enabled"], "sharing.mode", "Disabled"),
        (grouper, ["--gpu-sharing-mode=NvFractions"], "sharing.mode", "NvFractions"),
        (binder, [], "mode", "NonMemoryEnforced"),
        (binder, ['--plugins={"hamicore": {"enabled": true}}'], "mode", "HamiCore"),
        (binder, ['--plugins={"hamicore": {"enabled": true}}', "--gpu-sharing-mode=Disabled"], "mode", "Disabled"),
        (binder, [], "reservations.timeout", 40),
        (binder, ["--max-concurrent-reconciles=5"], "workers", 5),
        (binder, ['--plugins={"gpusharing": {"arguments": {"cdiEnabled": "true"}}}'], "steps.cdi", True),
        (binder, ["--resource-reservation-pod-resources=null"], "reservations.resources", {}),
    ],
)
def test_a_flag_means_what_it_did(command, arguments, path, value):
    context = command.make_context(command.name, arguments)
    found = (
        settings_from(context, binder_config.DEFAULTS).binder
        if command is binder
        else settings_from(context, grouper_config.DEFAULTS)
    )
    for name in path.split("."):
        found = found[name] if isinstance(found, Mapping) else getattr(found, name)
    assert found == value


def test_a_flag_that_two_settings_share_fills_both():
    context = grouper.make_context("grouper", ["--namespace=gangs", "--metrics-bind-address=0"])
    daemon = settings_from(context, DaemonSettings())
    assert (daemon.namespace, daemon.metrics_address, daemon.probe_address) == ("gangs", None, Address("", 8081))
