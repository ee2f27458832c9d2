"""The flags that a decision depends on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from grouper import api
from kubeio.resources import Key

QueueCheck = Literal["warn", "deny", "off"]
QueueAccess = Literal["off", "warn", "enforce"]


@dataclass(frozen=True)
class GrouperSettings:
    """What all targets have in common. Each target holds its own settings."""

    namespace: str = "podmuster"
    workers: int = 32
    queue_label: str = "kai.scheduler/queue"
    node_pool_label: str = "kai.scheduler/node-pool"
    queue_check: QueueCheck = "warn"
    queue_access: QueueAccess = "off"
    karta: bool = True
    defaults_name: str = ""
    defaults_namespace: str = ""
    pod_selector: Mapping[str, str] = field(default_factory=dict)
    namespace_selector: Mapping[str, str] = field(default_factory=dict)
    exempt_namespaces: tuple[str, ...] = ("kube-system",)
    plugins: api.Settings = field(default_factory=api.Settings)

    @cached_property
    def defaults_config_map(self) -> Key | None:
        """The ConfigMap that gives each kind a default priority and preemptibility."""
        return (self.defaults_namespace, self.defaults_name) if self.defaults_namespace and self.defaults_name else None

    @property
    def webhook_exemptions(self) -> list[str]:
        """Namespaces whose pods reach no webhook, so that an outage cannot block its own repair."""
        return sorted({self.namespace, *self.exempt_namespaces})
