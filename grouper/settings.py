"""The settings that the grouper's decisions depend on. Flags that KAI also has keep its spelling."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

import click

from grouper import api
from grouper.api.durations import seconds_in
from kubeio.flag_types import LABEL_KEY, OPTIONAL_LABEL_KEY, Parsed, as_text
from kubeio.options import namespace_option, option
from kubeio.resources import Key


def _seconds(text: str) -> float:
    if (seconds := seconds_in(text)) is None or not (seconds == 0 or 1 <= seconds <= LONGEST_DURATION):
        raise ValueError("give 0, or a duration from 1s to 24h, such as 90s or 2m")
    return seconds


LONGEST_DURATION = 24 * 3600
DURATION = Parsed(
    "duration",
    _seconds,
    {"type": ["string", "integer"], "pattern": r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$", "minimum": 0, "maximum": 0},
    lambda seconds: f"{seconds // 60:.0f}m" if seconds and not seconds % 60 else f"{as_text(seconds)}s",
)

QueueCheck = Literal["warn", "deny", "off"]
QueueAccess = Literal["off", "warn", "enforce"]


@dataclass(frozen=True)
class GrouperSettings:
    """The settings that all targets have in common. Each target declares its own beside these."""

    namespace: str = namespace_option("podmuster")
    workers: int = option(
        32,
        "--max-concurrent-reconciles",
        None,
        "How many pods, and how many groups, are reconciled at once for each scheduler.",
    )
    queue_label: str = option(
        "kai.scheduler/queue",
        "--queue-label-key",
        "grouper.queueLabelKey",
        "The label that names a workload's queue.",
        LABEL_KEY,
    )
    node_pool_label: str = option(
        "kai.scheduler/node-pool",
        "--nodepool-label-key",
        "grouper.nodePoolLabelKey",
        "The label that names a workload's node pool. Empty turns node pools off.",
        OPTIONAL_LABEL_KEY,
    )
    queue_check: QueueCheck = option(
        "warn",
        "--queue-check",
        "grouper.queueCheck",
        "What happens to a pod whose queue is missing or cannot run it.",
        click.Choice(get_args(QueueCheck)),
    )
    queue_access: QueueAccess = option(
        "off",
        "--queue-access",
        "queueAccess.mode",
        "The mode of the chart's policy on who may use which queue. The flag explains it, and enforces nothing.",
        click.Choice(get_args(QueueAccess)),
        chart_help="The mode of the admission policy. Before enforce, ask `podmuster doctor` what it would refuse.",
    )
    gang_failure_policy: str = option(
        "Fail",
        "--gang-failure-policy",
        "webhook.gangFailurePolicy",
        "What becomes of a new pod that missed the webhook, and would start without its gang or outside its quota. "
        "Under Fail, an admission policy refuses it, and its controller tries again. Ignore admits it.",
        click.Choice(["Fail", "Ignore"]),
    )
    stall_timeout: float = option(
        120.0,
        "--stall-timeout",
        "grouper.stallTimeout",
        "How long a gang may hold nodes while it waits for the rest of its pods, before it gives way to a gang that "
        "this lets start. Keep it above the time that an autoscaler needs to add a node. 0 turns this off.",
        DURATION,
    )
    karta: bool = option(
        True,
        "--generic-karta-fallback",
        "grouper.kartaFallback",
        "Group a kind that has no plugin by the Karta object that describes it.",
    )
    defaults_name: str = option(
        "",
        "--default-priorities-configmap-name",
        "grouper.defaultsConfigMap.name",
        "The name of a ConfigMap with a default priority and preemptibility for each kind.",
    )
    defaults_namespace: str = option(
        "",
        "--default-priorities-configmap-namespace",
        "grouper.defaultsConfigMap.namespace",
        "The namespace of the ConfigMap of default priorities.",
        chart_help="The namespace of that ConfigMap. By default, podmuster's.",
    )
    pod_selector: Mapping[str, str] = option(
        {}, "--pod-label-selector", "grouper.podLabelSelector", "Group only pods that have all these labels."
    )
    namespace_selector: Mapping[str, str] = option(
        {},
        "--namespace-label-selector",
        "grouper.namespaceLabelSelector",
        "Group only pods in namespaces that have all these labels.",
    )
    exempt_namespaces: tuple[str, ...] = option(
        ("kube-system",),
        "--exempt-namespaces",
        "webhook.exemptNamespaces",
        "Namespaces whose pods reach no webhook. podmuster's own namespace is always exempt.",
    )
    plugins: api.Settings = field(default_factory=api.Settings)

    @cached_property
    def defaults_config_map(self) -> Key | None:
        """The ConfigMap that gives each kind a default priority and preemptibility."""
        return (self.defaults_namespace, self.defaults_name) if self.defaults_namespace and self.defaults_name else None

    @property
    def webhook_exemptions(self) -> list[str]:
        """The namespaces whose pods reach no webhook. podmuster's is one, so that it can restart during an outage."""
        return sorted({self.namespace, *self.exempt_namespaces})
