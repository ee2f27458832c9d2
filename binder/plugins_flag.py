"""Reads `--plugins`, in which KAI's operator names the steps of a bind, with their order and arguments."""

from __future__ import annotations

import msgspec

from binder.keys import SharingMode, parse_count
from binder.settings import CLAIMS, HAMI, NV_FRACTIONS, SHARING, VOLUMES, Steps
from kubeio.resources import Json

_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False, "auto": None}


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


def parse_plugins(plugins: Json) -> tuple[Steps, SharingMode]:
    """The steps that the flag asks for, and the sharing mode that it implies. A ValueError says what is wrong."""
    try:
        given = msgspec.convert(plugins, dict[str, _Plugin])
    except ValueError as error:
        raise ValueError(f"give a JSON map of name to enabled, priority and arguments: {error}") from error
    if unknown := [name for name, each in given.items() if name not in _DEFAULTS and each.enabled is not False]:
        raise ValueError(f"it enables the unknown {unknown[0]!r}; the names are {', '.join(_DEFAULTS)}")
    merged = {name: _overridden(default, given.get(name, _Plugin())) for name, default in _DEFAULTS.items()}
    on = {name: each for name, each in merged.items() if each.enabled}
    if HAMI in on and (SHARING not in on or (on[SHARING].priority or 0) <= (on[HAMI].priority or 0)):
        raise ValueError(f"it enables {HAMI}, which needs {SHARING} enabled at a higher priority")

    def seconds(name: str) -> float:
        count = parse_count((merged[name].arguments or {}).get("bindTimeoutSeconds", ""))
        if name in on and not count:
            raise ValueError(f'{name} needs the argument bindTimeoutSeconds, a count such as "120"')
        return count or 0

    names_devices = NV_FRACTIONS if NV_FRACTIONS in on else SHARING
    cdi = (merged[names_devices].arguments or {}).get("cdiEnabled", "auto").lower() if names_devices in on else "auto"
    if cdi not in _BOOLEANS:
        raise ValueError(f'the argument cdiEnabled of {names_devices} must be "true", "false" or "auto"')
    order = sorted(on.keys() - {HAMI, NV_FRACTIONS}, key=lambda name: (-(on[name].priority or 0), name))
    steps = Steps(tuple(order), seconds(VOLUMES), seconds(CLAIMS), _BOOLEANS[cdi])
    if NV_FRACTIONS in on:
        return steps, SharingMode.NV_FRACTIONS
    return steps, SharingMode.HAMI_CORE if HAMI in on else SharingMode.NON_MEMORY_ENFORCED


def _overridden(default: _Plugin, given: _Plugin) -> _Plugin:
    changes = {name: value for name, value in msgspec.structs.asdict(given).items() if value is not None}
    return msgspec.structs.replace(default, **changes)
