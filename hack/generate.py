"""Writes the files that are derived from the code. `make generate` runs this, and a test keeps them in step."""

import asyncio
import subprocess
from pathlib import Path

import click
import prometheus_client

from hack import chart, dashboard, queue_access
from hack.chart import CHART, NOTICE
from podmuster import cli
from podmuster.sandbox.programs import fetched

ROOT = Path(__file__).parent.parent


async def helm_program():
    return await fetched(["kubernetes-helm 4.*"]) / "helm"


def plain_manifests(helm):
    # With the share-gpu webhook, as these are configured by editing flags.
    values = "--set=gpuSharing.alwaysRegister=true"
    command = [helm, "template", "podmuster", CHART, "-n", "podmuster", values]
    rendered = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return f"# {NOTICE}\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: podmuster\n{rendered}"


def flag_reference():
    lines = [f"# Commands and flags\n\n<!-- {NOTICE} -->\n"]
    lines.append(
        "A value comes as `--flag value` or `--flag=value`. A boolean stands alone or takes `=true` or `=false`."
    )
    first_seen = {}
    for name in sorted(cli.COMMANDS, key=lambda name: name not in ("grouper", "binder")):
        command = cli.podmuster.get_command(None, name)
        lines.append(f"\n## podmuster {name}\n\n{' '.join(command.help.split())}\n")
        shared, rows = {}, []
        for option in (each for each in command.params if isinstance(each, click.Option) and not each.hidden):
            flags = ", ".join(f"`{each}`" for each in option.opts)
            if (owner := first_seen.setdefault((flags, option.help), name)) != name:
                shared.setdefault(owner, []).append(flags)
            else:
                rows.append(f"| {flags} | {_default(option)} | {option.help}{_choices(option)} |")
        lines += ["| Flag | Default | Meaning |", "|---|---|---|", *rows, ""] if rows else []
        lines += [f"As for `{owner}`: {', '.join(flags)}.\n" for owner, flags in shared.items()]
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"


def _default(option):
    if option.show_default is False:
        return ""
    value = option.default
    return (
        f"`{str(value).lower() if isinstance(value, bool) else value}`"
        if isinstance(value, str | int) and value != ""
        else ""
    )


def _choices(option):
    return f" One of {', '.join(option.type.choices)}." if isinstance(option.type, click.Choice) else ""


def metric_reference():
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


def generated(helm):
    """Each path with its content. The plain manifests come last, as they are rendered from the chart."""
    yield CHART / "generated/rules.yaml", chart.rules()
    yield CHART / "generated/conditions.yaml", chart.match_conditions()
    yield CHART / "generated/targets.yaml", chart.targets()
    yield CHART / "generated/queue-access.yaml", chart.as_yaml(queue_access.described())
    yield CHART / "generated/dashboard.json", dashboard.as_json()
    yield CHART / "values.yaml", chart.values()
    yield CHART / "values.schema.json", chart.values_schema()
    yield ROOT / "docs/flags.md", flag_reference()
    yield ROOT / "docs/metrics.md", metric_reference()
    yield ROOT / "manifests/podmuster.yaml", plain_manifests(helm)


if __name__ == "__main__":
    for path, content in generated(asyncio.run(helm_program())):
        path.write_text(content)
