"""The labels, annotations and variables of GPU sharing, and how their values are read.

KAI Scheduler reads many of them, so they keep its spelling and its grammar.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from kubeio.names import is_label_value
from kubeio.quantities import NUMBER, parse_quantity

# Annotations with which a pod asks for a share.
FRACTION = "gpu-fraction"
MEMORY = "gpu-memory"
DEVICES = "gpu-fraction-num-devices"
CONTAINER = "gpu-fraction-container-name"
FRACTION_LIMIT = "gpu-fraction.limit"
MEMORY_LIMIT = "gpu-memory.limit"
MPS = "mps"

# Since KAI 0.18, an annotation can be about one container: `<prefix><container>.<suffix>`.
CONTAINER_PREFIX = "nvidia.com/container."
REQUEST_SUFFIX = "gpu-memory.request"
LIMIT_SUFFIX = "gpu-memory.limit"
COMPUTE_MODE_SUFFIX = "gpu-compute.mode"
DEVICES_SUFFIX = "gpus.devices"
SUFFIXES = (REQUEST_SUFFIX, LIMIT_SUFFIX, COMPUTE_MODE_SUFFIX, DEVICES_SUFFIX)
KAI_CONTAINER_PREFIX = "kai.scheduler/container."
PORTION_LIMIT_SUFFIX = "gpu-memory.portion.limit"
"""The only suffix that goes with `KAI_CONTAINER_PREFIX`."""

# Annotations that admission adds.
MAP_PREFIX = "runai/shared-gpu-configmap"
"""How the names of the pod's two ConfigMaps begin."""
POD_GROUP = "pod-group-name"
ADMITTED_MODE = "podmuster.io/gpu-sharing-mode"
"""Marks a pod that was admitted in the mode NvFractions, where no ConfigMaps show that admission has seen it."""

# Labels and annotations that the binder, the agent and GPU Feature Discovery write.
GROUP = "runai-gpu-group"
_GROUP_PREFIX = f"{GROUP}/"
DEVICE_ID = "run.ai/reserve_for_gpu_index"
RECEIVED_TYPE = "received-resource-type"
NUMA_PLACEMENT = "kai.scheduler/numa-placement-predicted"
NUMA_MEMORY_GROUPS = "kai.scheduler/numa-memory-groups-predicted"
DRIVER_UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
NRI_DEVICES_PREFIX = "nvidia.cdi.k8s.io/container."
NODE_GPU_MEMORY = "nvidia.com/gpu.memory"

# Environment variables.
VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
PORTION_VARIABLES = ("RUNAI_NUM_OF_GPUS", "GPU_PORTION")
HAMI_LIMIT = "CUDA_DEVICE_MEMORY_LIMIT"
RESERVED_DEVICE = "RESERVED_GPU"

DEFAULT_GPU_RESOURCE = "nvidia.com/gpu"

TIME_SLICING = "time-slicing"
COMPUTE_MODES = (TIME_SLICING, "sm-sharing")
"""How the pods on one GPU share its compute. They must all have the same mode. The default is time-slicing."""

MIB = 1 << 20
MAX_COUNT = 2**63 - 1

# Python's own number parsers also take blanks and underscores, which the scheduler's do not.
_DIGITS = re.compile(r"0*+([0-9]{1,19})")  # possessive, so that a long text is refused in one pass
_DECIMAL = re.compile(rf"{NUMBER}(?:[eE][+-]?[0-9]++)?")


class SharingMode(StrEnum):
    """How a share reaches its container."""

    NON_MEMORY_ENFORCED = "NonMemoryEnforced"
    """Two ConfigMaps tell the container its GPUs and its portion. Nothing holds it to that portion."""
    HAMI_CORE = "HamiCore"
    """The ConfigMaps also carry a memory limit, which HAMi-core enforces."""
    NV_FRACTIONS = "NvFractions"
    """No ConfigMaps. A node agent reads the GPUs and the memory limit from the pod's annotations, and enforces them."""
    DISABLED = "Disabled"
    """New pods that ask for a share are refused."""


class ContainerKey(NamedTuple):
    """The key of an annotation that is about one container. `str` gives the whole key."""

    container: str
    suffix: str

    def __str__(self) -> str:
        prefix = KAI_CONTAINER_PREFIX if self.suffix == PORTION_LIMIT_SUFFIX else CONTAINER_PREFIX
        return f"{prefix}{self.container}.{self.suffix}"


def container_keys(annotations: Mapping[str, str], prefix: str = CONTAINER_PREFIX) -> dict[str, ContainerKey]:
    """Takes apart each key that has the prefix. A container's name has no dot, so the first dot ends it."""
    return {
        key: ContainerKey(*key.removeprefix(prefix).partition(".")[::2])
        for key in annotations
        if key.startswith(prefix)
    }


def memory_keys(annotations: Mapping[str, str]) -> list[str]:
    """The per-container keys that ask for GPU memory. Limits come last, as they count only without a memory request."""
    found = container_keys(annotations)
    return [key for suffix in (REQUEST_SUFFIX, LIMIT_SUFFIX) for key, parts in found.items() if parts.suffix == suffix]


def group_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """The labels that name GPU groups: `runai-gpu-group=<id>` for one GPU, `runai-gpu-group/<id>=<id>` for several."""
    return {key: value for key, value in labels.items() if key == GROUP or key.startswith(_GROUP_PREFIX)}


def malformed_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """The group labels whose id is empty or invalid, or differs from the id in their key."""
    return {
        key: value
        for key, value in group_labels(labels).items()
        if not is_label_value(value) or key not in (GROUP, _GROUP_PREFIX + value)
    }


def labels_for(groups: Sequence[str], *, several: bool) -> dict[str, str]:
    """The labels that put a pod in these groups. They have one form only, as the scheduler would count both."""
    if several or len(groups) > 1:
        return {_GROUP_PREFIX + group: group for group in groups}
    return {GROUP: groups[0]} if groups else {}


def parse_count(text: str) -> int | None:
    """Reads plain digits worth 1 to 2^63-1. Anything else gives None."""
    digits = _DIGITS.fullmatch(text)
    return number if digits and 1 <= (number := int(digits[1])) <= MAX_COUNT else None


def parse_fraction(text: str) -> float | None:
    """Reads a decimal strictly between 0 and 1. Anything else gives None."""
    return number if _DECIMAL.fullmatch(text) and 0 < (number := float(text)) < 1 else None


def mebibytes(quantity: str) -> int:
    """Reads a quantity in MiB, rounded down as the scheduler does. Anything else gives 0."""
    return max(int(parse_quantity(quantity) / MIB), 0)
