"""A whole sandbox, from nothing to running and back."""

from __future__ import annotations

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Any

from rich.console import Console

from kubeio.client import Client
from kubeio.tasks import running
from podmuster import logs
from podmuster.grouper_config import GrouperConfig
from podmuster.plugin_files import FLAG
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import ControlPlane, control_plane
from podmuster.sandbox.job_sets import JobSetOperator
from podmuster.sandbox.placement import Placement
from podmuster.sandbox.simulation import GPUS_A_NODE, Kubelets, node
from podmuster.terminal import Text

EXAMPLES = Path(__file__).with_name("examples")
NODES = ("node-1", "node-2")


@contextlib.asynccontextmanager
async def sandbox_running(
    terminal: Console, *grouper_flags: str, plugin_files: tuple[str, ...] = ()
) -> AsyncIterator[tuple[ControlPlane, Client]]:
    terminal.print("Starting a control plane on loopback...")
    async with control_plane() as (plane, client):
        await setup.install(client, GrouperConfig(plugin_files=plugin_files))
        await setup.create_all(client, map(node, NODES))
        plane.start_controllers()  # after the CRDs, so that the garbage collector knows them from the start
        await setup.start_daemons(plane, client, *grouper_flags, *(f"{FLAG}={each}" for each in plugin_files))
        terminal.print(
            Text.assemble(
                ("Real:      ", "bold"), "etcd, kube-apiserver, kube-controller-manager, the grouper and the binder."
            )
        )
        simulated = f"{len(NODES)} nodes of {GPUS_A_NODE} GPUs, the scheduler's placement, and custom kinds' operators."
        terminal.print(Text.assemble(("Simulated: ", "bold"), simulated))
        async with running(Kubelets(client).run(), Placement(client, NODES).run(), JobSetOperator(client).run()):
            yield plane, client


def run_until_stopped(main: Coroutine[Any, Any, None]) -> bool:
    """Says whether it ended by itself. A signal cancels it, so that it cleans up."""

    async def guarded() -> bool:
        task = asyncio.create_task(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            await task
        except asyncio.CancelledError:
            return False
        return True

    logs.configure(level="error")
    return asyncio.run(guarded())
