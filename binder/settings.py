"""The binder's flags."""

from __future__ import annotations

from dataclasses import dataclass, field

from binder.keys import DEFAULT_GPU_RESOURCE, SharingMode
from kubeio.resources import Json

VOLUMES, CLAIMS, SHARING, HAMI = "volumebinding", "dynamicresources", "gpusharing", "hamicore"
NV_FRACTIONS = "nvfractions"


@dataclass(frozen=True)
class Steps:
    """What `--plugins` comes to."""

    order: tuple[str, ...] = (VOLUMES, CLAIMS, SHARING)
    volume_timeout: float = 120
    claim_timeout: float = 120
    cdi: bool | None = None
    """None follows the GPU Operator's ClusterPolicy."""
    hami: bool = False
    nv_fractions: bool = False


@dataclass(frozen=True)
class ReservationSettings:
    namespace: str = "kai-resource-reservation"
    service_account: str = "kai-resource-reservation"
    app_label: str = "kai-resource-reservation"
    image: str = "registry/local/kai-scheduler/resource-reservation"
    args: tuple[str, ...] = ()
    timeout: float = 40
    resources: Json = field(default_factory=dict)
    pod_security_context: Json = field(default_factory=dict)
    container_security_context: Json = field(default_factory=dict)
    runtime_class: str = ""
    fake_gpus: bool = False
    gpu_resource: str = DEFAULT_GPU_RESOURCE
    pull_secrets: tuple[str, ...] = ()
    priority_class: str = ""


@dataclass(frozen=True)
class BinderSettings:
    scheduler_name: str = "kai-scheduler"
    reservations: ReservationSettings = field(default_factory=ReservationSettings)
    steps: Steps = field(default_factory=Steps)
    workers: int = 32
    base_delay: float = 1.0
    max_delay: float = 60.0
    evict_unreserved: bool = True
    mass_loss: int = 5
    """How many groups must have lost their reservation for evictions to stop."""
    eviction_delay: float = 2.0
    """How long a loss is watched first, so that many at once are seen as many."""
    sweep_seconds: float = 60.0
    given_mode: SharingMode | None = None
    ignored_fields: tuple[str, ...] = ()
    """Fields of a BindRequest's spec that the binder does not know, and that need not fail a bind."""

    @property
    def mode(self) -> SharingMode:
        """Without `--gpu-sharing-mode`, it follows from `--plugins`."""
        by_plugins = SharingMode.HAMI_CORE if self.steps.hami else SharingMode.NON_MEMORY_ENFORCED
        return self.given_mode or (SharingMode.NV_FRACTIONS if self.steps.nv_fractions else by_plugins)
