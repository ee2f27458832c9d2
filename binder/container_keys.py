"""The annotations of KAI 0.18 that are about one container: `nvidia.com/container.<name>.<suffix>`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from kubeio.quantities import parse_quantity

PREFIX = "nvidia.com/container."
REQUEST = "gpu-memory.request"
LIMIT = "gpu-memory.limit"
COMPUTE_MODE = "gpu-compute.mode"
DEVICES = "gpus.devices"
SUFFIXES = (REQUEST, LIMIT, COMPUTE_MODE, DEVICES)

KAI_PREFIX = "kai.scheduler/container."
PORTION_LIMIT = "gpu-memory.portion.limit"
"""The one suffix that goes with `KAI_PREFIX`."""

MIB = 1 << 20


class ContainerKey(NamedTuple):
    container: str
    suffix: str

    def __str__(self) -> str:
        return f"{KAI_PREFIX if self.suffix == PORTION_LIMIT else PREFIX}{self.container}.{self.suffix}"


def container_keys(annotations: Mapping[str, str], prefix: str = PREFIX) -> dict[str, ContainerKey]:
    """Each annotation that has the prefix, taken apart. A container's name has no dot, so the first one ends it."""
    return {
        key: ContainerKey(*key.removeprefix(prefix).partition(".")[::2])
        for key in annotations
        if key.startswith(prefix)
    }


def memory_keys(annotations: Mapping[str, str]) -> list[str]:
    """The annotations that ask for GPU memory. A request comes first, as a limit only stands in for a missing one."""
    found = container_keys(annotations)
    return [key for suffix in (REQUEST, LIMIT) for key, parts in found.items() if parts.suffix == suffix]


def mebibytes(quantity: str) -> int:
    """Rounded down, as the scheduler does. 0 for what is no quantity."""
    return max(int(parse_quantity(quantity) / MIB), 0)
