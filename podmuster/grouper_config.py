"""All the grouper's settings. It publishes them, so that `explain` and `doctor` decide as it does."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from binder.admission.settings import SharingSettings
from grouper import hub
from grouper.decision.decide import Decider
from grouper.model.target import Target
from grouper.settings import GrouperSettings
from grouper.targets import registry
from kubeio.credentials import own_namespace
from kubeio.options import options_of
from podmuster.flag_types import Address


@dataclass(frozen=True)
class WebhookSettings:
    bind_address: Address | None = field(default_factory=lambda: Address("", 9443))
    port: int | None = None
    """KAI's admission server takes only a port. If one is given, it replaces that of `bind_address`."""
    url: str = ""
    gang_failure_policy: Literal["Ignore", "Fail"] = "Ignore"
    service_name: str = "podmuster-webhook"
    secret_name: str = "podmuster-webhook-tls"
    cert_dir: str = ""
    ca_file: str = ""
    ca_bundle: str = ""
    ca_overlap_seconds: float = 600.0
    client_ca_file: str = ""
    client_name: str = ""
    drain_seconds: float = 5.0

    @property
    def own_secret(self) -> str | None:
        """The Secret in which podmuster keeps its certificates. None if something else keeps them."""
        return None if self.cert_dir else self.secret_name

    @property
    def publishes_ca(self) -> bool:
        return bool(self.own_secret or self.url or self.ca_file or self.ca_bundle)


def _grouping_defaults() -> GrouperSettings:
    return GrouperSettings(namespace=own_namespace(GrouperSettings.namespace))


def _target_defaults() -> registry.TargetOptions:
    targets = registry.configured(GrouperSettings())
    return {each.key(): {name: getattr(each, name) for name in options_of(each)} for each in targets}


@dataclass(frozen=True)
class GrouperConfig:
    grouping: GrouperSettings = field(default_factory=_grouping_defaults)
    target_options: registry.TargetOptions = field(default_factory=_target_defaults)
    sharing: SharingSettings = field(default_factory=SharingSettings)
    webhook: WebhookSettings = field(default_factory=WebhookSettings)

    def targets(self) -> list[Target]:
        return registry.configured(self.grouping, self.target_options)

    def decider(self) -> Decider:
        return Decider(self.targets(), hub.installed())

    @property
    def binder_scheduler(self) -> str:
        """The schedulerName of the pods that podmuster's binder binds, and that may share GPUs. Empty if none is on."""
        return next((each.scheduler_name for each in self.targets() if each.uses_binder), "")
