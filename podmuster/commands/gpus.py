"""`podmuster gpus`"""

from __future__ import annotations

import asyncio
import json

import click

from binder.occupancy import SharedGpu, shared_gpus
from binder.state import read_state
from podmuster import binder_config, flags, logs
from podmuster.connection import connected
from podmuster.inspect.gpus import draw
from podmuster.plain_text import warn
from podmuster.published import read_published
from podmuster.terminal import console


@click.command()
@flags.kubeconfig
@flags.output
@binder_config.scheduler_flag
@binder_config.reservation_flags
@click.pass_context
def gpus(context: click.Context, /, *, kubeconfig: flags.KubeconfigFlags, output: str, **_: object) -> None:
    """Show each node's shared GPUs: who holds which share, what is free, and what is unhealthy."""
    logs.configure(level="error")
    found = asyncio.run(_look(context, kubeconfig))
    if output == "json":
        click.echo(json.dumps({"gpus": [gpu.as_json() for gpu in found]}, indent=2))
    else:
        console().print(draw(found))


async def _look(context: click.Context, kubeconfig: flags.KubeconfigFlags) -> list[SharedGpu]:
    async with connected(kubeconfig) as client:
        published = await read_published(client, "binder", binder_config.DEFAULTS)
        if published.problem:
            warn(published.problem)
        async with read_state(client, flags.settings_from(context, published.settings).binder) as state:
            return shared_gpus(state)
