"""Derives the chart's RBAC rules, its match conditions and its list of targets from the code."""

from pathlib import Path

import yaml

from binder.admission import conditions
from binder.admission.settings import SharingSettings
from grouper import hub
from grouper.admission import gang_policy, scheduler_choice
from grouper.model.traits import QuotaSystem, ReportsQueueUse, UsesBinder
from kubeio.options import options_of
from podmuster import grouper_config, roles

CHART = Path(__file__).parent.parent / "manifests/chart"
NOTICE = "Written by `make generate`. Do not edit."


def as_yaml(value):
    return f"# {NOTICE}\n" + yaml.safe_dump(value, default_flow_style=None, sort_keys=False, width=120)


def rules():
    built_in = hub.Hub(each for each in hub.installed() if each.package == hub.BUILT_IN)
    return as_yaml(
        roles.FEATURE_RULES
        | {
            "plugins": roles.read_rules(roles.declared_kinds(built_in)),
            "grouperLease": roles.lease_rules(roles.GROUPER),
            "release": roles.RELEASE_RULES,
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
        | {"choice": scheduler_choice.CONDITIONS}
    )


def targets():
    """What the templates need to know of each target. The helper `podmuster.targets` joins this with the values."""
    described = [
        {
            "key": target.key(),
            "name": target.name,
            "usualSchedulerName": target.usual_scheduler_name,
            "groupKind": f"{target.groups.kind.gvk.api_version}/{target.groups.kind.kind}" if target.groups else "",
            "options": [
                {"name": name, "value": option.chart_value}
                for name, option in options_of(target).items()
                if option.chart_value
            ],
            "enabledBy": target.enabled_by if isinstance(target, QuotaSystem) else "scheduler_name",
            "namespaceLabels": dict(target.namespace_labels) if isinstance(target, QuotaSystem) else {},
            "policy": {"name": gang_policy.policy_name(target), "validation": gang_policy.validation(target)}
            if gang_policy.needs_policy(target)
            else None,
            "checksResizes": isinstance(target, ReportsQueueUse),
            "usesBinder": isinstance(target, UsesBinder),
            "isQuotaSystem": isinstance(target, QuotaSystem),
            "rules": roles.target_rules(target),
            "queueRules": roles.queue_rules(target),
        }
        for target in grouper_config.DEFAULTS.targets()
    ]
    return as_yaml({"targets": described})
