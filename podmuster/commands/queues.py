"""`podmuster queues`"""

from __future__ import annotations

import asyncio

import click

from kubeio.errors import Forbidden
from kubeio.flag_types import LABEL
from kubeio.resources import Json
from podmuster import flags, grouper_config, logs
from podmuster.connection import connected
from podmuster.inspect.columns import MACHINE_FORMATS, print_data
from podmuster.inspect.gangs.listing import GangLister
from podmuster.inspect.queues import QueueLister, table
from podmuster.plain_text import warn
from podmuster.published import read_published


@click.command()
@click.option("-n", "--namespace", type=LABEL, help="Count only the pods of this namespace. By default, those of all.")
@flags.selector("queues")
@flags.list_output
@flags.kubeconfig
def queues(*, namespace: str | None, selector: str, output: str, kubeconfig: flags.KubeconfigFlags) -> None:
    """Show each queue's quota of GPUs, how many its pods hold, and how many they wait for."""
    logs.configure(level="error")
    listed = asyncio.run(_look(kubeconfig, namespace, selector))
    if output in MACHINE_FORMATS:
        print_data({"queues": listed}, output)
    elif listed:
        click.echo("\n".join(table(listed, wide=output == "wide")))
    else:
        click.echo("No queue was found.", err=True)


async def _look(kubeconfig: flags.KubeconfigFlags, namespace: str | None, selector: str) -> list[Json]:
    async with connected(kubeconfig) as client:
        published = await read_published(client, "grouper", grouper_config.DEFAULTS)
        if published.is_misread:
            warn(published.problem)
        config = published.settings
        gangs = GangLister(client, config, namespace or "")
        try:
            await gangs.fill()
        except Forbidden:
            if namespace:
                raise
            gangs = GangLister(client, config, client.namespace)
            await gangs.fill()
            warn(f"only the pods of {client.namespace} are counted, as you may not list those of every namespace")
        rows = await QueueLister(client, gangs, config.sharing.gpu_resource, selector).rows()
    for note in gangs.notes:
        warn(note)
    return [row.as_json() for row in rows]
