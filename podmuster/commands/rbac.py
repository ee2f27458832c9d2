"""`podmuster rbac`"""

from __future__ import annotations

import asyncio
from typing import Any

import click
import yaml

from grouper.hub import Hub
from kubeio.discovery import Discovery
from kubeio.errors import ConfigurationError
from podmuster import flags, grouping_flags, logs, reservation_flags, roles
from podmuster.connection import connected


@click.command()
@flags.kubeconfig
@flags.own_namespace
@click.option(
    "--plugin-rules", is_flag=True, help="Print only the rules that plugins need, for the chart's grouper.extraRules."
)
@grouping_flags.grouping
@grouping_flags.certificates
@reservation_flags.reservations
def rbac(**given: Any) -> None:
    """Print the roles that the installed plugins and these flags need."""
    logs.configure(level="warning")
    decider = grouping_flags.decider_from(given)
    plurals = plurals_for(decider.hub, given["kubeconfig"])
    if given["plugin_rules"]:
        click.echo(
            yaml.safe_dump(
                roles.read_rules(roles.declared_kinds(decider.hub), plurals), default_flow_style=None, width=110
            ),
            nl=False,
        )
        return
    objects = roles.grouper_objects(
        decider, None if given["webhook_cert_dir"] else given["webhook_secret_name"], plurals
    )
    objects += roles.binder_objects(decider.settings.namespace, reservation_flags.binder_settings(given).reservations)
    click.echo(yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, width=110), nl=False)


def plurals_for(hub: Hub, kubeconfig: str | None) -> roles.Plurals:
    """A cluster is asked only if some plugin leaves a plural out. None is ever guessed."""

    async def ask() -> roles.Plurals:
        async with connected(kubeconfig) as client:
            return await roles.discovered_plurals(hub, Discovery(client))

    unknown = [kind for kind in roles.declared_kinds(hub) if not kind.plural]
    try:
        return asyncio.run(ask()) if unknown else {}
    except ConfigurationError as error:
        raise ConfigurationError(
            f"{unknown[0]} is declared without plural=, so a cluster must be asked: {error}"
        ) from error
