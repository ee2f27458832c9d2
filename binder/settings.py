"""The binder's flags."""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec

from binder.keys import DEFAULT_GPU_RESOURCE
from binder.modes import SharingMode
from binder.quantities import parse_count
from kubeio.errors import ConfigurationError
from kubeio.resources import Json

VOLUMES, CLAIMS, SHARING, HAMI = "volumebinding", "dynamicresources", "gpusharing", "hamicore"
NV_FRACTIONS = "nvfractions"
_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False, "auto": None}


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


class _Plugin(msgspec.Struct, forbid_unknown_fields=True):
    enabled: bool | None = None
    priority: int | None = None
    arguments: dict[str, str] | None = None


_DEFAULTS = {
    VOLUMES: _Plugin(enabled=True, priority=300, arguments={"bindTimeoutSeconds": "120"}),
    CLAIMS: _Plugin(enabled=True, priority=200, arguments={"bindTimeoutSeconds": "120"}),
    SHARING: _Plugin(enabled=True, priority=100),
    NV_FRACTIONS: _Plugin(enabled=False, priority=90),
    HAMI: _Plugin(enabled=False, priority=50),
}


def parse_plugins(text: str) -> Steps:
    try:
        given = msgspec.json.decode(text or "{}", type=dict[str, _Plugin])
    except ValueError as error:
        raise ConfigurationError(
            f"--plugins is not a JSON map of name to enabled, priority and arguments: {error}"
        ) from error
    if unknown := [name for name, each in given.items() if name not in _DEFAULTS and each.enabled is not False]:
        raise ConfigurationError(f"--plugins enables the unknown {unknown[0]!r}; the names are {', '.join(_DEFAULTS)}")
    merged = {name: _overridden(default, given.get(name, _Plugin())) for name, default in _DEFAULTS.items()}
    on = {name: each for name, each in merged.items() if each.enabled}
    if HAMI in on and (SHARING not in on or (on[SHARING].priority or 0) <= (on[HAMI].priority or 0)):
        raise ConfigurationError(f"--plugins enables {HAMI}, which needs {SHARING} enabled at a higher priority")

    def seconds(name: str) -> float:
        count = parse_count((merged[name].arguments or {}).get("bindTimeoutSeconds", ""))
        if name in on and not count:
            raise ConfigurationError(f'--plugins: {name} needs the argument bindTimeoutSeconds, a count such as "120"')
        return count or 0

    names_devices = NV_FRACTIONS if NV_FRACTIONS in on else SHARING
    cdi = (merged[names_devices].arguments or {}).get("cdiEnabled", "auto").lower() if names_devices in on else "auto"
    if cdi not in _BOOLEANS:
        raise ConfigurationError(f'--plugins: the argument cdiEnabled of {names_devices} is "true", "false" or "auto"')
    order = sorted(on.keys() - {HAMI, NV_FRACTIONS}, key=lambda name: (-(on[name].priority or 0), name))
    return Steps(tuple(order), seconds(VOLUMES), seconds(CLAIMS), _BOOLEANS[cdi], HAMI in on, NV_FRACTIONS in on)


def _overridden(default: _Plugin, given: _Plugin) -> _Plugin:
    changes = {name: value for name, value in msgspec.structs.asdict(given).items() if value is not None}
    return msgspec.structs.replace(default, **changes)
