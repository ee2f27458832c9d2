"""The grouper's flags. `explain`, `doctor` and `rbac` take some of them too. KAI's keep their spelling."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

import click

from kubeio.options import options_of
from podmuster import flags
from podmuster.flag_types import (
    ADDRESS,
    LABEL,
    LABEL_KEY,
    LIST,
    NAME,
    OPTIONAL_LABEL_KEY,
    OPTIONAL_NAME,
    PAIRS,
    POSITIVE,
    SHARING_MODE,
    Parsed,
)
from podmuster.grouper_config import GrouperConfig

DEFAULTS = GrouperConfig()
_flag = flags.FlagsFor(DEFAULTS)


def _plugin_setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ValueError("give KEY=VALUE")
    return key, value


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme != "https" or not parts.hostname or parts.path.strip("/") or parts.query or parts.port == 0:
        raise ValueError("give https://HOST:PORT")
    return text.rstrip("/")


def _ca_bundle(text: str) -> str:
    if text and b"BEGIN CERTIFICATE" not in base64.b64decode(text):
        raise ValueError("give certificates as PEM, in base64")
    return text


def _target_flags() -> Iterator[flags.Decorator]:
    for target in DEFAULTS.targets():
        for name, option in options_of(target).items():
            default = getattr(target, name)
            kind = PAIRS if isinstance(default, Mapping) else LIST if isinstance(default, tuple) else OPTIONAL_NAME
            yield _flag(
                option.flag,
                f"target_options.{target.key()}.{name}",
                kind,
                help=option.help,
                show_default=kind is not LIST,
            )


namespace = _flag("--namespace", "grouping.namespace", LABEL, help=flags.NAMESPACE_HELP, show_default=False)

grouping = flags.several(
    *_target_flags(),
    _flag("--queue-label-key", "grouping.queue_label", LABEL_KEY, help="The label that names a workload's queue."),
    _flag(
        "--nodepool-label-key",
        "grouping.node_pool_label",
        OPTIONAL_LABEL_KEY,
        help="The label that names a workload's node pool. Empty turns node pools off.",
    ),
    _flag(
        "--queue-check",
        "grouping.queue_check",
        click.Choice(["warn", "deny", "off"]),
        help="What happens to a pod whose queue is missing or cannot run it.",
    ),
    _flag(
        "--queue-access",
        "grouping.queue_access",
        click.Choice(["off", "warn", "enforce"]),
        help="The mode of the chart's policy on who may use which queue. The flag explains it, and enforces nothing.",
    ),
    _flag(
        "--generic-karta-fallback",
        "grouping.karta",
        help="Group a kind that has no plugin by the Karta object that describes it.",
    ),
    _flag(
        "--knative-gang-schedule",
        "grouping.plugins.knative_gang_schedule",
        help="Give each Knative Revision one gang. If false, each of its pods gets a group.",
    ),
    _flag(
        "--search-legacy-pg",
        "grouping.plugins.search_legacy_groups",
        help="Keep Job and RunaiJob pods in the groups that old KAI releases made for them.",
    ),
    _flag(
        "--default-priorities-configmap-name",
        "grouping.defaults_name",
        OPTIONAL_NAME,
        help="The name of a ConfigMap with a default priority and preemptibility for each kind.",
    ),
    _flag(
        "--default-priorities-configmap-namespace",
        "grouping.defaults_namespace",
        OPTIONAL_NAME,
        help="The namespace of the ConfigMap of default priorities.",
    ),
    _flag("--pod-label-selector", "grouping.pod_selector", PAIRS, help="Group only pods that have all these labels."),
    _flag(
        "--namespace-label-selector",
        "grouping.namespace_selector",
        PAIRS,
        help="Group only pods in namespaces that have all these labels.",
    ),
    _flag(
        "--exempt-namespaces",
        "grouping.exempt_namespaces",
        LIST,
        help="Namespaces whose pods reach no webhook. podmuster's own namespace is always exempt.",
    ),
    _flag(
        "--plugin-setting",
        "grouping.plugins.extra",
        Parsed("key=value", _plugin_setting),
        multiple=True,
        callback=lambda _context, _option, pairs: dict(pairs),
        help="A setting for third-party plugins. May be repeated. Every user can read it, so give no secret.",
    ),
)

sharing = flags.several(
    _flag("--gpu-sharing-mode", "sharing.given_mode", SHARING_MODE, help=flags.SHARING_MODE_HELP),
    _flag("--gpu-sharing-enabled", "sharing.enabled", help="Admit pods that ask for a share of a GPU."),
    _flag(
        "--block-nvidia-visible-devices",
        "sharing.block_visible_devices",
        help="Stop containers from choosing GPUs through the variable NVIDIA_VISIBLE_DEVICES.",
    ),
    _flag(
        "--hami-core-enabled",
        "sharing.hami",
        help="Set CUDA_DEVICE_MEMORY_LIMIT, for HAMi-core, in containers that share a GPU.",
    ),
    _flag(
        "--binder-users",
        "sharing.binder_users",
        LIST,
        help="Users besides podmuster's binder that may name a pod's GPUs, such as the account of KAI's binder.",
    ),
    # KAI's older name for the next flag, which wins if both are given.
    _flag("--gpu-pod-runtime-class-name", "sharing.runtime_class", OPTIONAL_NAME, help="", hidden=True),
    _flag(
        "--gpu-fraction-runtime-class-name",
        "sharing.runtime_class",
        OPTIONAL_NAME,
        help="The RuntimeClass of pods that share a GPU. Empty sets none.",
    ),
    _flag("--gpu-resource-name", "sharing.gpu_resource", LABEL_KEY, help=flags.GPU_RESOURCE_HELP),
)

certificates = flags.several(
    _flag(
        "--webhook-secret-name",
        "webhook.secret_name",
        NAME,
        help="The Secret in which podmuster keeps the webhook's CA and serving certificate.",
    ),
    _flag(
        "--webhook-cert-dir",
        "webhook.cert_dir",
        metavar="FOLDER",
        help="Serve the tls.crt and tls.key in this folder. podmuster then makes no certificates.",
    ),
    _flag(
        "--webhook-ca-file",
        "webhook.ca_file",
        metavar="FILE",
        help="With --webhook-cert-dir: keep the CA in this file in the caBundle of the webhook configurations.",
    ),
    _flag(
        "--webhook-ca-bundle",
        "webhook.ca_bundle",
        Parsed("base64", _ca_bundle),
        help="With --webhook-cert-dir: keep this CA, as PEM in base64, in the caBundle of the webhook configurations.",
    ),
)

serving = flags.several(
    _flag(
        "--max-concurrent-reconciles",
        "grouping.workers",
        click.IntRange(min=1),
        help="How many pods, and how many groups, are reconciled at once for each scheduler.",
    ),
    _flag(
        "--webhook-bind-address", "webhook.bind_address", ADDRESS, help="The address at which the webhooks are served."
    ),
    _flag("--webhook-addr", "webhook.port", click.IntRange(1, 65535), help="", hidden=True),
    _flag(
        "--webhook-url",
        "webhook.url",
        Parsed("url", _url),
        help="For a grouper outside the cluster: register the webhooks at this https://HOST:PORT.",
    ),
    _flag(
        "--gang-failure-policy",
        "webhook.gang_failure_policy",
        click.Choice(["Ignore", "Fail"]),
        help="With --webhook-url: the failurePolicy of the webhooks whose scheduler would start an ungrouped pod.",
    ),
    _flag(
        "--webhook-service-name",
        "webhook.service_name",
        LABEL,
        help="The Service that the webhook's serving certificate is issued for.",
    ),
    _flag(
        "--ca-overlap-seconds",
        "webhook.ca_overlap_seconds",
        POSITIVE,
        help="How long a replaced CA stays trusted, and in a rotation how long the new one is before it signs.",
    ),
    _flag(
        "--webhook-client-ca-file",
        "webhook.client_ca_file",
        metavar="FILE",
        help="Accept webhook calls only with a client certificate from this CA.",
    ),
    _flag(
        "--webhook-client-name",
        "webhook.client_name",
        help="Accept webhook calls only if the client certificate has this common name.",
    ),
    _flag(
        "--drain-seconds",
        "webhook.drain_seconds",
        click.FloatRange(min=0),
        help="How long the webhooks are still served after SIGTERM.",
    ),
)
