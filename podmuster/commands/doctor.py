"""`podmuster doctor`"""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import asdict
from typing import Any, TypeVar

import click

from grouper.hub import BUILT_IN
from kubeio.client import Client
from kubeio.errors import ApiError
from podmuster import binder_config, flags, grouper_config, logs
from podmuster.connection import connected
from podmuster.inspect.columns import MACHINE_FORMATS, print_data
from podmuster.inspect.doctor.checkup import examine
from podmuster.inspect.doctor.daemons import arguments_of, deployment_of
from podmuster.inspect.doctor.findings import Expected, Finding
from podmuster.inspect.doctor.takeover import dry_run
from podmuster.published import Published, from_arguments, read_published
from podmuster.terminal import Text, console

S = TypeVar("S")

STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


@click.command()
@click.option("--takeover", is_flag=True, help="List what would differ if podmuster replaced KAI now. It only reads.")
@flags.kubeconfig
@flags.output
@grouper_config.namespace_flag
@binder_config.scheduler_flag
@grouper_config.grouping_flags
@grouper_config.sharing_flags
@grouper_config.certificate_flags
@binder_config.reservation_flags
@binder_config.eviction_flags
@click.pass_context
def doctor(
    context: click.Context, /, *, takeover: bool, kubeconfig: flags.KubeconfigFlags, output: str, **_: object
) -> int:
    """Check an installation. Flags that are not given are taken from the settings that its daemons publish.

    It exits with 1 if a check fails.
    """
    logs.configure(level="error")
    findings = asyncio.run(_look(context, kubeconfig, takeover=takeover))
    if output in MACHINE_FORMATS:
        print_data({"findings": [asdict(finding) for finding in findings]}, output)
    else:
        terminal = console()
        for finding in findings:
            terminal.print(
                Text.assemble(
                    (f"{finding.level:<5}", STYLES[finding.level]), (finding.topic, "bold"), f": {finding.text}"
                ),
                soft_wrap=True,
            )
            if finding.remedy:
                terminal.print(Text(f"     remedy: {finding.remedy}", "dim"), soft_wrap=True)
    return int(any(finding.level == "fail" for finding in findings))


async def _look(context: click.Context, kubeconfig: flags.KubeconfigFlags, *, takeover: bool) -> list[Finding]:
    async with connected(kubeconfig) as client:
        grouper = await _settings(client, "grouper", grouper_config.DEFAULTS)
        binder = await _settings(client, "binder", binder_config.DEFAULTS)
        config = flags.settings_from(context, grouper.settings)
        binder_settings = flags.settings_from(context, binder.settings).binder
        daemons: dict[str, Published[Any]] = {"grouper": grouper, "binder": binder}
        if takeover:  # podmuster is not installed yet, so it is no news that nothing is published
            misread = [_settings_finding(name, each) for name, each in daemons.items() if each.is_misread]
            return [*misread, *await dry_run(client, config.decider(), binder_settings)]
        components = {name for name, each in daemons.items() if each.is_installed}
        components = components or ({"grouper", "binder"} if config.binder_scheduler else {"grouper"})
        findings = [_settings_finding(name, each) for name, each in daemons.items() if name in components]
        expected = Expected(
            client,
            config.decider(),
            config.sharing,
            binder_settings,
            config.webhook,
            components,
        )
        return [*findings, *await examine(expected)]


async def _settings(client: Client, daemon: str, defaults: S) -> Published[S]:
    """Just after an install nothing is published yet, and checks by the defaults would find faults that are none."""
    published = await read_published(client, daemon, defaults)
    with contextlib.suppress(ApiError):
        if not published.version and (arguments := arguments_of(await deployment_of(client, daemon))):
            return Published(from_arguments(arguments, defaults))
    return published


def _settings_finding(daemon: str, published: Published[Any]) -> Finding:
    if published.problem:
        return Finding("warn", "settings", published.problem, f"meanwhile, give this command the {daemon}'s flags")
    if not published.version:
        return Finding("ok", "settings", f"the {daemon}'s settings are taken from its Deployment")
    added = ", ".join(each.name for each in published.plugins if each.package != BUILT_IN)
    text = f"the {daemon}, version {published.version}, has published its settings"
    return Finding("ok", "settings", text + (f", and has loaded the plugins {added}" if added else ""))
