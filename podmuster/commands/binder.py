"""`podmuster binder`"""

from __future__ import annotations

from functools import partial

import click

from binder.app import Binder
from binder.outcome import COMPONENT
from binder.settings import BinderSettings
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.tasks import running, together
from podmuster import binder_flags, daemon_flags, flags
from podmuster.daemon import Daemon
from podmuster.published import keep_published


@click.command()
@daemon_flags.daemon
@binder_flags.scheduler_name
@binder_flags.reservation_identity
@binder_flags.reservation_pods
@binder_flags.evictions
@binder_flags.sharing_mode
@binder_flags.binding
@flags.ignored("--scale-adjust-namespace")
@click.pass_context
def binder(context: click.Context, /, **_: object) -> None:
    """Answer the scheduler's BindRequests."""
    daemon = Daemon("binder", flags.settings_from(context, daemon_flags.DEFAULTS))
    daemon.run(partial(_serve, daemon, flags.settings_from(context, binder_flags.DEFAULTS)))


async def _serve(daemon: Daemon, settings: BinderSettings, client: Client) -> None:
    events = Recorder(client, COMPONENT)
    term: list[Binder] = []

    async def bind(leading: Client) -> None:
        term.append(Binder(leading, settings, events))
        try:
            await together(term[0].run(), keep_published(leading, "binder", settings))
        finally:
            term.clear()

    async with running(events.run()):
        async with running(daemon.leading(client, bind)):
            daemon.is_ready = lambda: all(each.started for each in term)  # one that stands by has nothing to fill
            await daemon.stopping.wait()
        await events.flush(5)
