"""Writes the reference pages of the flags and the metrics from their definitions."""

import click
import prometheus_client

from hack.chart import NOTICE
from hack.values import DAEMONS
from podmuster import cli
from podmuster.flags import SettingFlag


def flags():
    lines = [f"# Commands and flags\n\n<!-- {NOTICE} -->\n"]
    lines.append(
        "A value comes as `--flag value` or `--flag=value`. A boolean stands alone or takes `=true` or `=false`. "
        "A daemon's flag that has no chart value goes in `grouper.extraArgs` or `binder.extraArgs`."
    )
    first_seen = {}
    for name in sorted(cli.COMMANDS, key=lambda name: name not in DAEMONS):
        command = cli.podmuster.get_command(None, name)
        lines.append(f"\n## podmuster {name}\n\n{' '.join(command.help.split())}\n")
        shared, rows = {}, []
        for option in (each for each in command.params if isinstance(each, click.Option) and not each.hidden):
            names = ", ".join(f"`{each}`" for each in option.opts)
            if (owner := first_seen.setdefault((names, option.help), name)) != name:
                shared.setdefault(owner, []).append(names)
            else:
                chart_value = [_chart_value(option)] if name in DAEMONS else []
                rows.append([names, *chart_value, _default(option), option.help + _choices(option)])
        header = ["Flag", *(["Chart value"] if name in DAEMONS else []), "Default", "Meaning"]
        lines += [_row(header), "|---" * len(header) + "|", *map(_row, rows), ""] if rows else []
        lines += [f"As for `{owner}`: {', '.join(names)}.\n" for owner, names in shared.items()]
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"


def _row(cells):
    return f"| {' | '.join(cells)} |"


def _chart_value(option):
    return f"`{option.setting.chart_value}`" if isinstance(option, SettingFlag) and option.setting.chart_value else ""


def _default(option):
    return f"`{option.default}`" if isinstance(option.default, str) else ""


def _choices(option):
    return f" One of {', '.join(option.type.choices)}." if isinstance(option.type, click.Choice) else ""


def metrics():
    for daemon in ("grouper", "binder"):
        cli.podmuster.get_command(None, daemon)  # importing a daemon defines its metrics
    collectors = prometheus_client.REGISTRY._collector_to_names
    ours = [each for each in collectors if getattr(each, "_name", "").startswith("podmuster_")]
    rows = sorted(
        f"| `{each._name}{'_total' * (each._type == 'counter')}` | {each._type} | {', '.join(each._labelnames)} "
        f"| {each._documentation} |"
        for each in ours
    )
    header = "Both daemons serve `/metrics` at `--metrics-bind-address`, with the usual process metrics beside these."
    table = ["| Metric | Type | Labels | Meaning |", "|---|---|---|---|", *rows]
    return f"# Metrics\n\n<!-- {NOTICE} -->\n\n{header}\n\n" + "\n".join(table) + "\n"
