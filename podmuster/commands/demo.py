"""`podmuster demo`"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import click

from podmuster.commands.sandbox import kubeconfig_out, linked_kubeconfig
from podmuster.sandbox.session import run_until_stopped, sandbox_running
from podmuster.sandbox.tour import STALL_SECONDS, Tour
from podmuster.terminal import console


@click.command()
@kubeconfig_out
def demo(kubeconfig: Path | None, context: str) -> int:
    """Watch gangs form, share a GPU and end a deadlock, on a real API server."""
    with linked_kubeconfig(kubeconfig, context) as publish:
        return 0 if run_until_stopped(_show(publish)) else 130


async def _show(publish: Callable[[Path], Path]) -> None:
    terminal = console()
    async with sandbox_running(terminal, f"--stall-timeout={STALL_SECONDS}s") as (plane, client):
        publish(plane.admin_kubeconfig)
        await Tour(plane, client, terminal).run()
