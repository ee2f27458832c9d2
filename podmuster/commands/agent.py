"""`podmuster agent`"""

from __future__ import annotations

import asyncio
import signal
import sys

import click
import structlog

from binder import agent as reservation_agent
from kubeio.client import connect
from kubeio.credentials import Credentials
from kubeio.resources import Key
from podmuster import flags, logs


@click.command()
@flags.kubeconfig
def agent(kubeconfig: flags.KubeconfigFlags) -> None:
    """Hold a shared GPU, inside a reservation pod."""
    for number in reservation_agent.STOP_SIGNALS:
        signal.signal(number, lambda *_: sys.exit(0))
    logs.configure()
    pod = reservation_agent.own_pod()
    device = reservation_agent.known_device() or asyncio.run(_announce(kubeconfig, pod))
    structlog.get_logger().info("gpu.reserved", pod="/".join(pod), device=device)
    reservation_agent.idle()


async def _announce(kubeconfig: flags.KubeconfigFlags, pod: Key) -> str:
    async with connect(Credentials.find(kubeconfig.path, kubeconfig.context)) as client:
        return await reservation_agent.announce(client, pod)
