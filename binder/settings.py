"""The binder's settings. Flags that KAI also has keep its spelling."""

from __future__ import annotations

from dataclasses import dataclass, field

import click

from binder.keys import DEFAULT_GPU_RESOURCE, SharingMode
from kubeio.flag_types import LABEL, LABEL_KEY, LABEL_VALUE, NAME, json_object
from kubeio.options import option
from kubeio.resources import Json

VOLUMES, CLAIMS, SHARING = "volumebinding", "dynamicresources", "gpusharing"
HAMI, NV_FRACTIONS = "hamicore", "nvfractions"


def gpu_resource_option() -> str:
    """Declares `--gpu-resource-name`, which both the binder and the sharing admission need."""
    text = "The name of the resource that stands for a whole GPU."
    return option(DEFAULT_GPU_RESOURCE, "--gpu-resource-name", "gpuResourceName", text, LABEL_KEY)


def _check_resources(given: Json) -> None:
    if given.keys() - {"requests", "limits"} or not all(isinstance(each, dict | None) for each in given.values()):
        raise ValueError('give {"requests": {...}, "limits": {...}}')


@dataclass(frozen=True)
class Steps:
    """Which steps a bind has, in which order, and their arguments. `--plugins` sets these."""

    order: tuple[str, ...] = (VOLUMES, CLAIMS, SHARING)
    volume_timeout: float = 120
    claim_timeout: float = 120
    cdi: bool | None = None
    """Whether containers get their GPUs by CDI name. None follows the GPU Operator's ClusterPolicy."""


@dataclass(frozen=True)
class ReservationSettings:
    """Where reservation pods run, and what they look like."""

    namespace: str = option(
        "kai-resource-reservation",
        "--resource-reservation-namespace",
        "binder.reservation.namespace",
        "The namespace of reservation pods, which hold the GPUs that are shared.",
        LABEL,
    )
    service_account: str = option(
        "kai-resource-reservation",
        "--resource-reservation-service-account",
        "binder.reservation.serviceAccount",
        "The service account of reservation pods.",
        NAME,
        chart_default="podmuster-reservation",
        chart_help="The service account of reservation pods. The chart makes the default one. It makes one of any "
        "other name only as createMissing says.",
    )
    app_label: str = option(
        "kai-resource-reservation",
        "--resource-reservation-app-label",
        "binder.reservation.appLabel",
        "The app label of reservation pods. The scheduler must be given the same value.",
        LABEL_VALUE,
    )
    image: str = option(
        "registry/local/kai-scheduler/resource-reservation",
        "--resource-reservation-pod-image",
        None,
        "The image of reservation pods.",
        click.STRING,
    )
    args: tuple[str, ...] = option(
        (),
        "--resource-reservation-pod-args",
        None,
        "The arguments of a reservation pod's container. Give agent for podmuster's image.",
    )
    pull_secrets: tuple[str, ...] = option(
        (),
        "--resource-reservation-pull-secrets",
        None,
        "The image pull Secrets of reservation pods. They must be in the reservation namespace.",
    )
    priority_class: str = option(
        "",
        "--resource-reservation-priority-class",
        "binder.reservation.priorityClassName",
        "The PriorityClass of reservation pods. Under memory pressure the kubelet spares only a critical one, and a "
        "reservation takes its pods with it.",
        chart_default="system-node-critical",
    )
    timeout: float = option(
        40.0,
        "--resource-reservation-allocation-timeout",
        "binder.reservation.timeoutSeconds",
        "The seconds that a reservation pod may take to report its GPU.",
    )
    resources: Json = option(
        {},
        "--resource-reservation-pod-resources",
        "binder.reservation.resources",
        "The requests and limits of reservation pods, besides the GPU.",
        json_object(_check_resources),
        chart_help="The requests and limits of reservation pods, besides the GPU. The scheduler books no CPU or memory "
        "for a new reservation, so any request can make the kubelet reject a pod that only just fits. A limit without "
        "a request is also the request.",
    )
    pod_security_context: Json = option(
        {},
        "--resource-reservation-pod-security-context",
        None,
        "The pod securityContext of reservation pods.",
        json_object(),
    )
    container_security_context: Json = option(
        {},
        "--resource-reservation-container-security-context",
        None,
        "The container securityContext of reservation pods.",
        json_object(),
    )
    runtime_class: str = option(
        "", "--runtime-class-name", "binder.reservation.runtimeClassName", "The RuntimeClass of reservation pods."
    )
    fake_gpus: bool = option(
        False,
        "--fake-gpu-nodes",
        None,
        "For nodes with simulated GPUs: reservation pods only sleep, and the simulator reports their GPU.",
    )
    gpu_resource: str = gpu_resource_option()


@dataclass(frozen=True)
class BinderSettings:
    """All that the binder is told. Its command works out `steps` and `mode` from several flags."""

    scheduler_name: str = option(
        "kai-scheduler", "--scheduler-name", "schedulerName", "The schedulerName of the pods that the binder binds."
    )
    reservations: ReservationSettings = field(default_factory=ReservationSettings)
    steps: Steps = field(default_factory=Steps)
    mode: SharingMode = SharingMode.NON_MEMORY_ENFORCED
    evict_unreserved: bool = option(
        True,
        "--evict-unreserved",
        "binder.evictUnreserved",
        "Delete running pods whose GPU has lost its reservation pod. If false, only report them.",
    )
    mass_loss: int = option(
        5,
        "--mass-loss-threshold",
        None,
        "Stop deleting pods when this many shared GPUs lose their reservation pods at once.",
    )
    ignored_fields: tuple[str, ...] = option(
        (),
        "--ignore-request-fields",
        None,
        "Fields of a newer KAI's BindRequests to bind without. Any other field that is not known fails the bind.",
    )
    share_metrics: bool = option(
        False,
        "--share-metrics",
        "monitoring.shareMetrics",
        "Export a series for each share of a GPU. It shows pods' names to whoever can read the metrics.",
    )
    workers: int = option(32, "--max-concurrent-reconciles", None, "How many pods are bound at once.")
    base_delay: float = option(
        1.0,
        "--rate-limiter-base-delay",
        None,
        "The seconds before a failed bind is first retried. The delay doubles each time.",
    )
    max_delay: float = option(60.0, "--rate-limiter-max-delay", None, "The most seconds between two retries of a bind.")
    eviction_delay: float = 2.0
    """The seconds between losing a reservation and deleting its pods. A mass loss shows within that time."""
    sweep_seconds: float = 60.0
    """How often every reservation is compared with its pods, whether or not anything has changed."""
