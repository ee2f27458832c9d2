"""`podmuster gpus`"""

from __future__ import annotations

import asyncio

import click

from binder.occupancy import SharedGpu, shared_gpus
from binder.state import read_state
from kubeio.decoding import shape
from kubeio.errors import ConfigurationError, Forbidden
from kubeio.resources import PODS, key_of
from podmuster import binder_config, flags, logs
from podmuster.connection import connected
from podmuster.inspect.columns import MACHINE_FORMATS, print_data
from podmuster.inspect.gpus import draw
from podmuster.plain_text import warn
from podmuster.published import read_published
from podmuster.terminal import console


@click.command()
@flags.kubeconfig
@flags.selector("the GPUs that have a pod")
@flags.list_output
@binder_config.scheduler_flag
@binder_config.reservation_flags
@click.pass_context
def gpus(
    context: click.Context, /, *, kubeconfig: flags.KubeconfigFlags, selector: str, output: str, **_: object
) -> None:
    """Show each node's shared GPUs: who holds which share, what is free, and what is unhealthy."""
    logs.configure(level="error")
    try:
        found = asyncio.run(_look(context, kubeconfig, selector))
    except Forbidden as error:
        instead = "`podmuster gangs -o wide` shows what the pods of one namespace hold, and where"
        raise ConfigurationError(f"namespaces share GPUs, so this reads all of them, but {error}; {instead}") from error
    if output in MACHINE_FORMATS:
        print_data({"gpus": [gpu.as_json() for gpu in found]}, output)
    else:
        console().print(draw(found, wide=output == "wide"))


async def _look(context: click.Context, kubeconfig: flags.KubeconfigFlags, selector: str) -> list[SharedGpu]:
    async with connected(kubeconfig) as client:
        published = await read_published(client, "binder", binder_config.DEFAULTS)
        async with read_state(client, flags.settings_from(context, published.settings).binder) as state:
            found = shared_gpus(state)
        if published.problem:
            warn(published.problem)
        if not selector:
            return found
        pages = client.pages(PODS, query={"labelSelector": selector}, shape=shape())
        chosen = {key_of(pod) async for _, page in pages for pod in page}
        return [gpu for gpu in found if any(pod.key in chosen for pod, _ in gpu.holders)]
