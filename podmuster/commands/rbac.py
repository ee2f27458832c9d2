"""`podmuster rbac`"""

from __future__ import annotations

import asyncio

import click
import yaml

from grouper.hub import Hub
from kubeio.discovery import Discovery
from kubeio.errors import ConfigurationError
from podmuster import binder_config, flags, grouper_config, logs, queue_grants, roles
from podmuster.connection import connected


@click.command()
@flags.kubeconfig
@grouper_config.namespace_flag
@click.option("--plugin-rules", is_flag=True, help="Print only the rules that must be added to grouper.extraRules.")
@queue_grants.flag
@grouper_config.grouping_flags
@grouper_config.certificate_flags
@binder_config.reservation_flags
@click.pass_context
def rbac(context: click.Context, /, *, kubeconfig: flags.KubeconfigFlags, plugin_rules: bool, **_: object) -> None:
    """Print the roles that the installed plugins and these flags need."""
    logs.configure(level="warning")
    config = flags.settings_from(context, grouper_config.DEFAULTS)
    if grants := context.params["grants"]:
        click.echo(yaml.safe_dump_all(queue_grants.grant_objects(config.targets(), grants), sort_keys=False), nl=False)
        return
    decider = config.decider()
    plurals = plurals_for(decider.hub, kubeconfig)
    if plugin_rules:
        added = roles.read_rules(roles.added_kinds(decider.hub), plurals)
        click.echo(yaml.safe_dump(added, default_flow_style=None, width=110), nl=False)
        return
    objects = roles.grouper_objects(decider, config.webhook, plurals)
    objects += roles.binder_objects(
        decider.settings.namespace, flags.settings_from(context, binder_config.DEFAULTS).binder.reservations
    )
    click.echo(yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, width=110), nl=False)


def plurals_for(hub: Hub, kubeconfig: flags.KubeconfigFlags) -> roles.Plurals:
    """Asks the cluster for the plurals that plugins do not declare. If they declare all, it needs no cluster."""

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
