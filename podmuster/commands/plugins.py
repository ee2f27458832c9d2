"""`podmuster plugins`"""

from __future__ import annotations

import click
from rich.table import Table

from grouper import hub
from grouper.api import Kind
from kubeio.errors import ConfigurationError
from kubeio.resources import Json
from podmuster import flags, grouper_config, logs, roles
from podmuster.commands.rbac import plurals_for
from podmuster.inspect.columns import MACHINE_FORMATS, print_data
from podmuster.plain_text import warn
from podmuster.plugin_files import loaded
from podmuster.terminal import console


@click.command()
@flags.kubeconfig
@flags.list_output
@grouper_config.plugin_file_flag
def plugins(kubeconfig: flags.KubeconfigFlags, output: str, plugin_file: tuple[str, ...]) -> None:
    """List each kind with its plugin, package, reads and RBAC."""
    logs.configure(level="warning")
    installed = hub.Hub([*hub.installed(), *loaded(plugin_file)])
    try:
        plurals = plurals_for(installed, kubeconfig)
    except ConfigurationError as error:
        warn(str(error))
        plurals = {}

    def resource(kind: Kind) -> str:
        return f"{kind.plural or plurals.get(kind) or f'<plural of {kind.kind}>'}.{kind.group}".rstrip(".")

    rows: list[Json] = []
    for gvk, (plugin, package) in sorted(installed.claims.items()):
        others = list(dict.fromkeys([*plugin.through, *plugin.reads]))
        own = [kind for kind in plugin.kinds if kind.gvk == gvk]
        rows.append({
            **gvk._asdict(),
            "plugin": plugin.name,
            "role": "groups" if plugin.gang_of else "wraps",
            "package": package,
            "reads": [kind.kind for kind in others],
            "rbac": {"verbs": roles.READ, "resources": list(dict.fromkeys(map(resource, [*own, *others])))},
        })  # fmt: skip
    if output in MACHINE_FORMATS:
        print_data({"plugins": rows}, output)
        return
    table = Table("KIND", "VERSION", "PLUGIN", "PACKAGE", "READS", "GET, LIST, WATCH", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for gvk, row in zip(sorted(installed.claims), rows, strict=True):
        name = row["plugin"] + (" (wrapper)" if row["role"] == "wraps" else "")
        table.add_row(
            gvk.kind, gvk.api_version, name, row["package"], ", ".join(row["reads"]), " ".join(row["rbac"]["resources"])
        )
    console().print(table)
