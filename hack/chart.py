"""The parts of the chart that follow from the code: its rules, its match conditions, its targets and its defaults."""

import json
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

import yaml

from binder.admission import conditions
from binder.admission.settings import SharingSettings
from grouper import hub
from grouper.model.target import UngroupedPod
from kubeio.options import options_of
from podmuster import binder_flags, daemon_flags, grouper_flags, roles
from podmuster.flags import value_at

CHART = Path(__file__).parent.parent / "manifests/chart"
NOTICE = "Written by `make generate`. Do not edit."

DEFAULTS = {"grouper": grouper_flags.DEFAULTS, "binder": binder_flags.DEFAULTS, "daemon": daemon_flags.DEFAULTS}


def as_yaml(value):
    return f"# {NOTICE}\n" + yaml.safe_dump(value, default_flow_style=None, sort_keys=False, width=120)


def rules():
    built_in = hub.Hub(each for each in hub.installed() if each.package == hub.BUILT_IN)
    return as_yaml(
        roles.FEATURE_RULES
        | {
            "plugins": roles.read_rules(roles.declared_kinds(built_in)),
            "grouperLease": roles.lease_rules(roles.GROUPER),
            "binder": roles.BINDER_RULES,
            "binderLease": roles.lease_rules(roles.BINDER),
            "reservations": roles.RESERVATION_RULES,
            "agent": roles.AGENT_RULES,
        }
    )


def match_conditions():
    modes = {"plain": SharingSettings(), "blocking": SharingSettings(block_visible_devices=True)}
    return as_yaml(
        {
            mode: {"mutation": conditions.for_mutation(settings), "validation": conditions.for_validation(settings)}
            for mode, settings in modes.items()
        }
    )


def targets():
    """What the templates need to know of each target. The helper `podmuster.targets` joins this with the values."""
    described = [
        {
            "key": target.key(),
            "options": [
                {"name": name, "flag": option.flag, "value": option.chart_value}
                for name, option in options_of(target).items()
            ],
            "enabledBy": target.enabled_by,
            "namespaceLabels": dict(target.namespace_labels),
            "startsUngroupedPods": target.ungrouped_pod is UngroupedPod.STARTS_ALONE,
            "usesBinder": target.uses_binder,
            "rationsAllPods": target.rations_all_pods,
            "rules": roles.target_rules(target),
            "queueRules": roles.queue_rules(target),
        }
        for target in grouper_flags.DEFAULTS.targets()
    ]
    return as_yaml({"targets": described})


def _target_options():
    """Each with its section of the values, which may be empty, its name there, and its default."""
    for target in grouper_flags.DEFAULTS.targets():
        for field, option in options_of(target).items():
            section, _, name = option.chart_value.rpartition(".")
            yield section, name, option, getattr(target, field)


def values():
    """values.template.yaml, with each `${path}` replaced by that default."""
    lines, sections = [], {""}
    for section, name, option, default in _target_options():
        indent, is_list = "  " if section else "", isinstance(default, tuple)
        lines += [] if section in sections else [f"{section}:"]
        sections.add(section)
        comment = option.help + (" An empty list means the default." if is_list else "")
        lines += textwrap.wrap(comment, 120, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
        lines.append(f"{indent}{name}: {'[]' if is_list else _scalar(default)}")
    template = Path(__file__).with_name("values.template.yaml").read_text().replace("${targets}", "\n".join(lines))
    filled = re.sub(r"\$\{([\w.]+)\}", lambda found: _scalar(value_at(DEFAULTS, found[1])), template)
    return f"# Written by `make generate` from hack/values.template.yaml.\n\n{filled}"


def _scalar(value):
    value = list(value) if isinstance(value, tuple) else int(value) if isinstance(value, float) else value
    return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1].replace("''", '""')


def values_schema():
    """The stored schema, with the targets' options brought up to date."""
    schema = json.loads((CHART / "values.schema.json").read_text())
    for section, name, _, default in _target_options():
        holder = schema
        if section:
            empty = {"type": "object", "additionalProperties": False, "properties": {}}
            holder = schema["properties"].setdefault(section, empty)
        holder["properties"][name] = _type_of(default)
    return _formatted(schema) + "\n"


def _type_of(default):
    if isinstance(default, Mapping):
        return {"type": "object", "additionalProperties": {"type": "string"}}
    if isinstance(default, tuple):
        return {"type": "array", "items": {"type": "string"}}
    return {"type": "boolean" if isinstance(default, bool) else "string"}


def _formatted(node, indent=""):
    """A schema without properties stays on one line."""
    if '"properties"' not in json.dumps(node) and not (isinstance(node, dict) and indent and _is_properties(node)):
        return json.dumps(node)
    entries = (f'{indent}  "{key}": {_formatted(value, indent + "  ")}' for key, value in node.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def _is_properties(node):
    return all(isinstance(value, dict) for value in node.values())
