"""`podmuster doctor`"""

from __future__ import annotations

import asyncio
import json
from dataclasses import asdict
from typing import Any

import click
from rich.text import Text

from podmuster import flags, grouping_flags, logs, reservation_flags
from podmuster.connection import connected
from podmuster.inspect.deployed import installation
from podmuster.inspect.doctor.checkup import examine
from podmuster.inspect.doctor.findings import Expected, Finding
from podmuster.inspect.doctor.takeover import dry_run
from podmuster.terminal import console

STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


@click.command()
@click.option("--takeover", is_flag=True, help="List what would differ if podmuster replaced KAI now. It only reads.")
@flags.kubeconfig
@flags.output
@flags.own_namespace
@grouping_flags.grouping
@grouping_flags.sharing
@grouping_flags.certificates
@reservation_flags.reservations
@click.pass_context
def doctor(context: click.Context, /, **given: Any) -> int:
    """Check an installation. Flags that are not given are taken from its Deployments.

    It exits with 1 if a check fails.
    """
    logs.configure(level="error")
    findings = asyncio.run(_look(context))
    if given["output"] == "json":
        click.echo(json.dumps({"findings": [asdict(finding) for finding in findings]}, indent=2))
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


async def _look(context: click.Context) -> list[Finding]:
    async with connected(context.params["kubeconfig"]) as client:
        found = await installation(client, context)
        given = found.flags
        decider, binder = grouping_flags.decider_from(given), reservation_flags.binder_settings(given)
        if given["takeover"]:
            return await dry_run(client, decider, binder)
        secret = None if given["webhook_cert_dir"] else given["webhook_secret_name"]
        components = set(found.deployments) or ({"grouper", "binder"} if given["scheduler_name"] else {"grouper"})
        sharing = grouping_flags.sharing_from(given)
        return await examine(Expected(client, decider, sharing, binder.reservations, secret, components))
