"""Resource quantities such as `5Gi`, and a pod's total resource requests."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import ROUND_CEILING, Decimal

from kubeio.resources import Json

NUMBER = r"[+-]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)"

_QUANTITY = re.compile(rf"({NUMBER})(?:[eE]([+-]?[0-9]{{1,3}})|([KMGTPE]i|[numkMGTPE]))?")
_SUFFIXES = {suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)} | {
    f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)
}

REQUEST_FIELDS = (
    *("spec.containers.resources", "spec.initContainers.resources", "spec.initContainers.restartPolicy"),
    *("spec.resources", "spec.overhead"),
)
"""What `pod_requests` reads."""


def parse_quantity(value: object) -> Decimal:
    """Reads a quantity. Anything else counts as 0, as the API server would not have stored it."""
    parts = _QUANTITY.fullmatch(str(value))
    return Decimal(parts[1]).scaleb(int(parts[2] or 0)) * _SUFFIXES[parts[3] or ""] if parts else Decimal(0)


def format_quantity(amount: Decimal) -> str:
    """Writes a quantity, rounded up to thousandths as the API server does. Equal amounts give the same text."""
    thousandths = int((amount * 1000).to_integral_value(ROUND_CEILING))
    if thousandths % 1000:
        return f"{thousandths}m"
    whole = thousandths // 1000
    for suffix in ("Ti", "Gi", "Mi"):
        if whole and whole % int(_SUFFIXES[suffix]) == 0:
            return f"{whole // int(_SUFFIXES[suffix])}{suffix}"
    return str(whole)


def pod_requests(spec: Json) -> dict[str, Decimal]:
    """Adds up a pod's resource requests as a scheduler does, with init containers, sidecars and overhead."""
    running: dict[str, Decimal] = {}
    peak: dict[str, Decimal] = {}
    for container in spec.get("initContainers") or ():
        meanwhile = _sum(running, _requests(container))
        peak = _larger(peak, meanwhile)
        if container.get("restartPolicy") == "Always":  # a sidecar keeps running beside all later containers
            running = meanwhile
    for container in spec.get("containers") or ():
        running = _sum(running, _requests(container))
    at_pod_level = _parsed((spec.get("resources") or {}).get("requests"))
    return _sum(_larger(running, peak) | at_pod_level, _parsed(spec.get("overhead")))


def _requests(container: Json) -> dict[str, Decimal]:
    """A container's resource requests. A limit stands in for a missing one, as a manifest has not been defaulted."""
    resources = container.get("resources") or {}
    return _parsed(resources.get("limits")) | _parsed(resources.get("requests"))


def _parsed(amounts: Mapping[str, object] | None) -> dict[str, Decimal]:
    return {name: parse_quantity(amount) for name, amount in (amounts or {}).items()}


def _sum(one: dict[str, Decimal], other: dict[str, Decimal]) -> dict[str, Decimal]:
    return one | {name: amount + one.get(name, 0) for name, amount in other.items()}


def _larger(one: dict[str, Decimal], other: dict[str, Decimal]) -> dict[str, Decimal]:
    return one | {name: max(amount, one.get(name, amount)) for name, amount in other.items()}
