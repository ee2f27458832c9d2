"""`podmuster gpus`"""

from __future__ import annotations

import asyncio
import json
from typing import Any

import click

from podmuster import flags, logs, reservation_flags
from podmuster.connection import connected
from podmuster.inspect.deployed import installation
from podmuster.inspect.gpus import SharedGpu, draw, read_state, shared_gpus
from podmuster.terminal import console


@click.command()
@flags.kubeconfig
@flags.output
@flags.scheduler_name
@reservation_flags.reservations
@click.pass_context
def gpus(context: click.Context, /, **given: Any) -> None:
    """Show each node's shared GPUs: who holds which share, what is free, and what is unhealthy."""
    logs.configure(level="error")
    found = asyncio.run(_look(context))
    if given["output"] == "json":
        click.echo(json.dumps({"gpus": [gpu.as_json() for gpu in found]}, indent=2))
    else:
        console().print(draw(found))


async def _look(context: click.Context) -> list[SharedGpu]:
    async with connected(context.params["kubeconfig"]) as client:
        settings = reservation_flags.binder_settings((await installation(client, context)).flags)
        async with read_state(client, settings) as view:
            return shared_gpus(view)
