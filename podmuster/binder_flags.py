"""The binder's flags. `gpus`, `doctor` and `rbac` take some of them too. KAI's keep their spelling."""

from __future__ import annotations

import click
import msgspec

from binder.plugins_flag import parse_plugins
from binder.settings import BinderSettings
from kubeio.resources import Json
from podmuster import flags
from podmuster.flag_types import (
    JSON_OBJECT,
    LABEL,
    LABEL_KEY,
    LABEL_VALUE,
    LIST,
    NAME,
    OPTIONAL_NAME,
    POSITIVE,
    SHARING_MODE,
    Parsed,
)

DEFAULTS = BinderSettings()
_flag = flags.FlagsFor(DEFAULTS)


def _resources(text: str) -> Json:
    given = msgspec.json.decode(text or "{}", type=dict[str, Json | None] | None) or {}
    if given.keys() - {"requests", "limits"}:
        raise ValueError('give {"requests": {...}, "limits": {...}}')
    return given


scheduler_name = _flag(
    "--scheduler-name", "scheduler_name", OPTIONAL_NAME, help="The schedulerName of the pods that the binder binds."
)

reservation_identity = flags.several(
    _flag(
        "--resource-reservation-namespace",
        "reservations.namespace",
        LABEL,
        help="The namespace of reservation pods, which hold the GPUs that are shared.",
    ),
    _flag(
        "--resource-reservation-service-account",
        "reservations.service_account",
        NAME,
        help="The service account of reservation pods.",
    ),
    _flag(
        "--resource-reservation-app-label",
        "reservations.app_label",
        LABEL_VALUE,
        help="The app label of reservation pods. The scheduler must be given the same value.",
    ),
)

reservation_pods = flags.several(
    _flag("--resource-reservation-pod-image", "reservations.image", help="The image of reservation pods."),
    _flag(
        "--resource-reservation-pod-args",
        "reservations.args",
        LIST,
        help="The arguments of a reservation pod's container. Give agent for podmuster's image.",
    ),
    _flag(
        "--resource-reservation-pull-secrets",
        "reservations.pull_secrets",
        LIST,
        help="The image pull Secrets of reservation pods. They must be in the reservation namespace.",
    ),
    _flag(
        "--resource-reservation-priority-class",
        "reservations.priority_class",
        OPTIONAL_NAME,
        help="The PriorityClass of reservation pods. A high one keeps the kubelet from evicting them first.",
    ),
    _flag(
        "--resource-reservation-allocation-timeout",
        "reservations.timeout",
        POSITIVE,
        help="The seconds that a reservation pod may take to report its GPU.",
    ),
    _flag(
        "--resource-reservation-pod-resources",
        "reservations.resources",
        Parsed("json", _resources),
        help="The requests and limits of reservation pods, besides the GPU.",
    ),
    _flag(
        "--resource-reservation-pod-security-context",
        "reservations.pod_security_context",
        JSON_OBJECT,
        help="The pod securityContext of reservation pods.",
    ),
    _flag(
        "--resource-reservation-container-security-context",
        "reservations.container_security_context",
        JSON_OBJECT,
        help="The container securityContext of reservation pods.",
    ),
    _flag(
        "--runtime-class-name",
        "reservations.runtime_class",
        OPTIONAL_NAME,
        help="The RuntimeClass of reservation pods.",
    ),
    _flag(
        "--fake-gpu-nodes",
        "reservations.fake_gpus",
        help="For nodes with simulated GPUs: reservation pods only sleep, and the simulator reports their GPU.",
    ),
    _flag("--gpu-resource-name", "reservations.gpu_resource", LABEL_KEY, help=flags.GPU_RESOURCE_HELP),
)

evictions = flags.several(
    _flag(
        "--evict-unreserved",
        "evict_unreserved",
        help="Delete running pods whose GPU has lost its reservation pod. If false, only report them.",
    ),
    _flag(
        "--mass-loss-threshold",
        "mass_loss",
        click.IntRange(min=1),
        help="Stop deleting pods when this many shared GPUs lose their reservation pods at once.",
    ),
)

sharing_mode = _flag("--gpu-sharing-mode", "given_mode", SHARING_MODE, help=flags.SHARING_MODE_HELP)

binding = flags.several(
    _flag(
        "--ignore-request-fields",
        "ignored_fields",
        LIST,
        help="Fields of a newer KAI's BindRequests to bind without. Any other field that is not known fails the bind.",
    ),
    _flag("--max-concurrent-reconciles", "workers", click.IntRange(min=1), help="How many pods are bound at once."),
    _flag(
        "--plugins",
        "steps",
        Parsed("json", parse_plugins),
        default=None,
        help="The steps of a bind, in the format of KAI's binder plugins. It has no bearing on grouper plugins.",
    ),
    _flag(
        "--rate-limiter-base-delay",
        "base_delay",
        POSITIVE,
        help="The seconds before a failed bind is first retried. The delay doubles each time.",
    ),
    _flag("--rate-limiter-max-delay", "max_delay", POSITIVE, help="The most seconds between two retries of a bind."),
)
