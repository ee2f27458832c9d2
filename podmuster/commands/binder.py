"""`podmuster binder`"""

from __future__ import annotations

from functools import partial

import click

from binder.app import Binder
from binder.outcome import COMPONENT
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.tasks import running, together
from podmuster import binder_config, flags
from podmuster.binder_config import BinderConfig
from podmuster.daemon import Daemon, DaemonSettings, daemon_flags
from podmuster.published import keep_published


@click.command()
@daemon_flags
@flags.of(binder_config.DEFAULTS)
@flags.ignored("--scale-adjust-namespace")
@click.pass_context
def binder(context: click.Context, /, *, kubeconfig: flags.KubeconfigFlags, **_: object) -> None:
    """Answer the scheduler's BindRequests."""
    daemon = Daemon("binder", flags.settings_from(context, DaemonSettings()))
    daemon.run(kubeconfig, partial(_serve, daemon, flags.settings_from(context, binder_config.DEFAULTS)))


async def _serve(daemon: Daemon, config: BinderConfig, client: Client) -> None:
    """Binds while this replica leads, until the daemon stops."""
    events = Recorder(client, COMPONENT)
    term: list[Binder] = []  # holds one Binder while this replica leads, and none while it stands by

    async def bind(leading: Client) -> None:
        term.append(Binder(leading, config.binder, events))
        try:
            await together(term[0].run(), keep_published(leading, "binder", config))
        finally:
            term.clear()

    async with running(events.run()):
        async with running(daemon.leading(client, bind)):
            daemon.is_ready = lambda: all(each.started for each in term)
            await daemon.stopping.wait()
        await events.flush(5)
