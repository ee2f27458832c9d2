"""What the grouper's flags set, and which of those flags other commands take too."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

import click

from binder.admission.settings import SharingSettings
from binder.keys import SharingMode
from grouper import hub
from grouper.decision.decide import Decider
from grouper.model.target import Target
from grouper.model.traits import UsesBinder
from grouper.settings import GrouperSettings
from grouper.targets import registry
from kubeio.credentials import own_namespace
from kubeio.flag_types import ADDRESS, FILE, FILES, FOLDER, LABEL, NAME, Address, Parsed
from kubeio.options import option, options_by_key, options_of
from podmuster import flags
from podmuster.binder_config import sharing_mode_option
from podmuster.plugin_files import FLAG, loaded


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme != "https" or not parts.hostname or parts.path.strip("/") or parts.query or parts.port == 0:
        raise ValueError("give https://HOST:PORT")
    return text.rstrip("/")


def _ca_bundle(text: str) -> str:
    if text and b"BEGIN CERTIFICATE" not in base64.b64decode(text):
        raise ValueError("give certificates as PEM, in base64")
    return text


@dataclass(frozen=True)
class WebhookSettings:
    """How the webhooks are served, and where their certificates come from."""

    bind_address: Address | None = option(
        Address("", 9443), "--webhook-bind-address", None, "The address at which the webhooks are served.", ADDRESS
    )
    port: int | None = option(None, "--webhook-addr", None, "", click.IntRange(1, 65535))
    """KAI's admission server takes only a port. If one is given, it replaces that of `bind_address`."""
    url: str = option(
        "",
        "--webhook-url",
        None,
        "For a grouper outside the cluster: register the webhooks at this https://HOST:PORT.",
        Parsed("url", _url),
    )
    service_name: str = option(
        "podmuster-webhook",
        "--webhook-service-name",
        "webhook.serviceName",
        "The Service that the webhook's serving certificate is issued for.",
        LABEL,
    )
    secret_name: str = option(
        "podmuster-webhook-tls",
        "--webhook-secret-name",
        "webhook.secretName",
        "The Secret in which podmuster keeps the webhook's CA and serving certificate.",
        NAME,
        chart_help="The Secret with the webhook's certificates.",
    )
    cert_dir: str = option(
        "",
        "--webhook-cert-dir",
        None,
        "Serve the tls.crt and tls.key in this folder. podmuster then makes no certificates.",
        FOLDER,
    )
    ca_file: str = option(
        "",
        "--webhook-ca-file",
        None,
        "With --webhook-cert-dir: keep the CA in this file in the caBundle of the webhook configurations.",
        FILE,
    )
    ca_bundle: str = option(
        "",
        "--webhook-ca-bundle",
        None,
        "With --webhook-cert-dir: keep this CA, as PEM in base64, in the caBundle of the webhook configurations.",
        Parsed("base64", _ca_bundle),
    )
    ca_overlap_seconds: float = option(
        600.0,
        "--ca-overlap-seconds",
        None,
        "How long a replaced CA stays trusted, and in a rotation how long the new one is before it signs.",
    )
    client_ca_file: str = option(
        "", "--webhook-client-ca-file", None, "Accept webhook calls only with a client certificate from this CA.", FILE
    )
    client_name: str = option(
        "",
        "--webhook-client-name",
        "webhook.clientName",
        "Accept webhook calls only if the client certificate has this common name.",
        click.STRING,
    )
    drain_seconds: float = option(
        5.0, "--drain-seconds", None, "How long the webhooks are still served after SIGTERM.", click.FloatRange(min=0)
    )

    @property
    def own_secret(self) -> str | None:
        """The Secret in which podmuster keeps its certificates. None if something else keeps them."""
        return None if self.cert_dir else self.secret_name


@dataclass(frozen=True)
class SharingFlags:
    """The flags of GPU-sharing admission as they were given. Three of them have a say in the mode."""

    given_mode: SharingMode | None = sharing_mode_option()
    enabled: bool = option(
        False, "--gpu-sharing-enabled", "gpuSharing.enabled", "Admit pods that ask for a share of a GPU."
    )
    hami: bool = option(
        False,
        "--hami-core-enabled",
        "gpuSharing.hami",
        "Set CUDA_DEVICE_MEMORY_LIMIT, for HAMi-core, in containers that share a GPU.",
    )
    admission: SharingSettings = field(default_factory=SharingSettings)

    @property
    def mode(self) -> SharingMode:
        if self.given_mode:
            return self.given_mode
        if not self.enabled:
            return SharingMode.DISABLED
        return SharingMode.HAMI_CORE if self.hami else SharingMode.NON_MEMORY_ENFORCED


def _grouping_defaults() -> GrouperSettings:
    return GrouperSettings(namespace=own_namespace(GrouperSettings.namespace))


@dataclass(frozen=True)
class GrouperConfig:
    """All the grouper's settings. It publishes them, so that `explain` and `doctor` decide as it does."""

    grouping: GrouperSettings = field(default_factory=_grouping_defaults)
    target_options: registry.TargetOptions = options_by_key({each.key(): each for each in registry.TARGETS})
    sharing_flags: SharingFlags = field(default_factory=SharingFlags)
    webhook: WebhookSettings = field(default_factory=WebhookSettings)
    plugin_files: tuple[str, ...] = option(
        (), FLAG, None, "A Python file of plugins, to load beside the installed ones. May be repeated.", FILES
    )

    def targets(self) -> list[Target]:
        return registry.configured(self.grouping, self.target_options)

    def decider(self) -> Decider:
        return Decider(self.targets(), [*hub.installed(), *loaded(self.plugin_files)])

    @property
    def sharing(self) -> SharingSettings:
        """The settings of GPU-sharing admission, with the one sharing mode filled in."""
        return replace(self.sharing_flags.admission, mode=self.sharing_flags.mode)

    @property
    def shares_gpus(self) -> bool:
        return bool(self.binder_scheduler) and self.sharing.is_on

    @property
    def binder_scheduler(self) -> str:
        """The schedulerName of the pods that podmuster's binder binds, and that may share GPUs. Empty if none is on."""
        return next((each.scheduler_name for each in self.targets() if isinstance(each, UsesBinder)), "")


DEFAULTS = GrouperConfig()

namespace_flag = flags.picked(DEFAULTS, "--namespace")
plugin_file_flag = flags.picked(DEFAULTS, FLAG)
grouping_flags = flags.several(
    plugin_file_flag,
    flags.picked(DEFAULTS, *(each.flag for target in registry.TARGETS for each in options_of(target).values())),
    flags.of(DEFAULTS.grouping, without=("--namespace", "--max-concurrent-reconciles", "--gang-failure-policy")),
)
"""The flags that a decision depends on. `--namespace` is apart, as to `explain` that is the workload's."""
sharing_flags = flags.of(DEFAULTS.sharing_flags)
certificate_flags = flags.picked(
    DEFAULTS, "--webhook-url", "--webhook-secret-name", "--webhook-cert-dir", "--webhook-ca-file", "--webhook-ca-bundle"
)
