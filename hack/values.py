"""Derives the chart's values, their schema and the daemons' arguments from the settings that the code declares.

The values that are no setting of a daemon, such as `replicas`, are in the two templates beside this file.
"""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import yaml

from grouper.targets import registry
from kubeio.flag_types import Parsed
from kubeio.options import Option, values_in
from kubeio.resources import Json
from podmuster import binder_config, grouper_config
from podmuster.daemon import DaemonSettings

Daemons = Mapping[str, Sequence[Option]]
"""The options that have a chart value, by the daemon that takes them."""

_MARKER = re.compile(r"^ *\$\{settings\.?([\w.]*)\}\n", re.MULTILINE)


def in_chart(*settings: object) -> list[Option]:
    return [option for each in settings for option, _ in values_in(each) if option.chart_value]


DAEMONS: Daemons = {
    "grouper": in_chart(DaemonSettings(), grouper_config.DEFAULTS),
    "binder": in_chart(DaemonSettings(), binder_config.DEFAULTS),
}


def arguments(daemons: Daemons = DAEMONS) -> Json:
    """What the helper `podmuster.args` needs to know to turn each value into an argument."""

    def described(option: Option) -> Json:
        return {
            "flag": option.flag,
            "value": option.chart_value,
            "json": option.type.name == "json",
            "omitEmpty": _is_empty(option.chart_default),
        }

    return {daemon: [described(option) for option in options] for daemon, options in daemons.items()}


def _is_empty(value: object) -> bool:
    return value in (None, "", (), {})


def _by_path(daemons: Daemons) -> dict[str, Option]:
    """Each chart value with its option. Where both daemons take a value, the first one describes it."""
    found: dict[str, Option] = {}
    for options in daemons.values():
        for option in options:
            found.setdefault(str(option.chart_value), option)
    return found


def defaults(daemons: Daemons = DAEMONS) -> str:
    """values.yaml: the template, with each setting at the marker `${settings.SECTION}` of its section."""
    template = Path(__file__).with_name("values.template.yaml").read_text()
    sections = set(_MARKER.findall(template))
    written = yaml.safe_load(_MARKER.sub("", template))
    tree: Json = {}
    for path, option in _by_path(daemons).items():
        *parents, name = path.split(".")
        _section(tree, parents)[name] = option

    def fill(marker: re.Match[str]) -> str:
        parents = marker[1].split(".") if marker[1] else []
        here = {
            name: each for name, each in _section(tree, parents).items() if ".".join([*parents, name]) not in sections
        }
        if taken := here.keys() & _section(written, parents).keys():
            path = ".".join([*parents, min(taken)])
            raise ValueError(f"values.template.yaml has {path} too; remove it, or put ${{settings.{path}}} inside it")
        return "".join(f"{line}\n" for line in _lines(here, "  " * len(parents)))

    return f"# Written by `make generate` from hack/values.template.yaml.\n\n{_MARKER.sub(fill, template)}"


def _section(tree: Json, names: Iterable[str]) -> Json:
    for name in names:
        tree = tree.setdefault(name, {})
    return tree


def _lines(section: Json, indent: str) -> Iterator[str]:
    """A section as YAML: its settings, each below its help, and then the sections inside it."""
    for name, each in sorted(section.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(each, dict):
            yield f"{indent}{name}:"
            yield from _lines(each, f"{indent}  ")
            continue
        comment = each.chart_help
        if isinstance(each.type, click.Choice):
            comment += f" One of {', '.join(map(_scalar, each.type.choices))}."
        if _is_empty(each.chart_default) and not _is_empty(each.default):
            comment += " Empty means the default."
        yield from textwrap.wrap(comment, 120, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
        yield f"{indent}{name}: {_scalar(_default_of(each))}"


def _default_of(option: Option) -> Any:
    """The default as the chart holds it. Where the schema asks for a string, that is the flag's own text."""
    default = option.chart_default
    if "string" in _schema_of(option).get("type", ()) or (default is None and isinstance(option.type, Parsed)):
        return option.write(default)
    return int(default) if isinstance(default, float) and default.is_integer() else default


def _scalar(value: object) -> str:
    """A value as one line of YAML, in double quotes if it needs any."""
    text = yaml.safe_dump([value], default_flow_style=True, width=1000).strip()[1:-1]
    return json.dumps(value) if "'" in text else text


def schema(daemons: Daemons = DAEMONS) -> str:
    """values.schema.json. It allows no value that it does not list, so Helm refuses a misspelt one."""

    def closed() -> Json:
        return {"type": "object", "additionalProperties": False, "properties": {}}

    by_path = {path: _schema_of(option) for path, option in _by_path(daemons).items()}
    by_path |= yaml.safe_load(Path(__file__).with_name("values.schema.template.yaml").read_text())
    by_path["scheduler"] = {"enum": ["", *(each.key() for each in registry.TARGETS if each.usual_scheduler_name)]}
    root = closed()
    for path, described in by_path.items():
        holder, (*parents, name) = root, path.split(".")
        for parent in parents:
            holder = holder["properties"].setdefault(parent, closed())
        holder["properties"][name] = described
    return json.dumps(root, indent=2, sort_keys=True) + "\n"


def _schema_of(option: Option) -> Json:
    match kind := option.type:
        case Parsed():
            return kind.schema
        case click.Choice():
            return {"enum": list(kind.choices)}
        case click.IntRange() | click.FloatRange():
            bounds = {
                "exclusiveMinimum" if kind.min_open else "minimum": kind.min,
                "exclusiveMaximum" if kind.max_open else "maximum": kind.max,
            }
            number = "integer" if isinstance(kind, click.IntRange) else "number"
            return {"type": number} | {name: bound for name, bound in bounds.items() if bound is not None}
    return {"type": {click.BOOL: "boolean", click.STRING: "string", click.INT: "integer", click.FLOAT: "number"}[kind]}
