"""`podmuster binder`"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import click

from binder.app import Binder
from binder.outcome import COMPONENT
from binder.settings import BinderSettings, ReservationSettings, parse_plugins
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.tasks import running
from podmuster import flags, reservation_flags
from podmuster.daemon import Daemon


@click.command()
@flags.daemon
@flags.scheduler_name
@reservation_flags.reservations
@click.option(
    "--resource-reservation-pod-image", default=ReservationSettings.image, help="The image of reservation pods."
)
@click.option(
    "--resource-reservation-pod-args", type=flags.LIST, default="", help="Its arguments: agent, for podmuster's image."
)
@click.option(
    "--resource-reservation-allocation-timeout",
    type=flags.POSITIVE,
    default=40,
    help="Seconds that one may take to name its GPU.",
)
@click.option(
    "--resource-reservation-pod-resources",
    type=flags.JSON_OBJECT,
    default="",
    help="Their requests and limits, besides the GPU.",
)
@click.option(
    "--resource-reservation-pod-security-context", type=flags.JSON_OBJECT, default="", help="Their pod securityContext."
)
@click.option(
    "--resource-reservation-container-security-context",
    type=flags.JSON_OBJECT,
    default="",
    help="Their container securityContext.",
)
@click.option("--runtime-class-name", type=flags.OPTIONAL_NAME, default="", help="Their RuntimeClass.")
@flags.switch("--fake-gpu-nodes", default=False, help="Reservation pods just sleep; something else names their GPU.")
@flags.gpu_resource
@click.option(
    "--plugins", default="", metavar="JSON", help="Which bind steps run, in which order and with what arguments."
)
@flags.switch(
    "--evict-unreserved",
    default=True,
    help="Delete running pods whose reservation is gone. If false, only report them.",
)
@click.option(
    "--mass-loss-threshold",
    type=click.IntRange(min=1),
    default=BinderSettings.mass_loss,
    help="Stop evicting when this many groups lose their reservations at once.",
)
@click.option(
    "--rate-limiter-base-delay",
    type=flags.POSITIVE,
    default=1,
    help="Seconds before the first retry. It doubles each time.",
)
@click.option("--rate-limiter-max-delay", type=flags.POSITIVE, default=60, help="The most seconds between retries.")
@flags.ignored("--scale-adjust-namespace")
def binder(**given: Any) -> None:
    """Answer the scheduler's BindRequests."""
    settings = settings_from(given)
    daemon = Daemon("binder", given)
    daemon.run(partial(_serve, daemon, settings))


def settings_from(given: flags.Flags) -> BinderSettings:
    base = reservation_flags.binder_settings(given)
    resources = given["resource_reservation_pod_resources"]
    if not all(
        part in ("requests", "limits") and isinstance(amounts, dict | None) for part, amounts in resources.items()
    ):
        raise click.UsageError('--resource-reservation-pod-resources takes {"requests": {...}, "limits": {...}}')
    reservations = replace(
        base.reservations,
        image=given["resource_reservation_pod_image"],
        args=given["resource_reservation_pod_args"],
        timeout=given["resource_reservation_allocation_timeout"],
        resources=resources,
        pod_security_context=given["resource_reservation_pod_security_context"],
        container_security_context=given["resource_reservation_container_security_context"],
        runtime_class=given["runtime_class_name"],
        fake_gpus=given["fake_gpu_nodes"],
        gpu_resource=given["gpu_resource_name"],
    )
    return replace(
        base,
        reservations=reservations,
        steps=parse_plugins(given["plugins"]),
        workers=given["max_concurrent_reconciles"] or base.workers,
        base_delay=given["rate_limiter_base_delay"],
        max_delay=given["rate_limiter_max_delay"],
        evict_unreserved=given["evict_unreserved"],
        mass_loss=given["mass_loss_threshold"],
    )


async def _serve(daemon: Daemon, settings: BinderSettings, client: Client) -> None:
    events = Recorder(client, COMPONENT)
    term: list[Binder] = []

    async def bind(leading: Client) -> None:
        term.append(Binder(leading, settings, events))
        try:
            await term[0].run()
        finally:
            term.clear()

    async with running(events.run()):
        async with running(daemon.leading(client, bind)):
            daemon.is_ready = lambda: all(each.started for each in term)  # one that stands by has nothing to fill
            await daemon.stopping.wait()
        await events.flush(5)
