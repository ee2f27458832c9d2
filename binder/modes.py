"""How a share reaches its container, and how the pods on one GPU take turns. The names are KAI Scheduler's."""

from enum import StrEnum


class SharingMode(StrEnum):
    NON_MEMORY_ENFORCED = "NonMemoryEnforced"
    """Two ConfigMaps tell the container its GPUs and its portion. Nothing holds it to that portion."""
    HAMI_CORE = "HamiCore"
    """The ConfigMaps also carry a memory limit, which HAMi-core enforces."""
    NV_FRACTIONS = "NvFractions"
    """No ConfigMaps. A node agent reads the GPUs and the memory limit from the pod's annotations, and enforces them."""
    DISABLED = "Disabled"
    """New pods that ask for a share are refused."""


TIME_SLICING = "time-slicing"
COMPUTE_MODES = (TIME_SLICING, "sm-sharing")
"""All pods on one GPU must have the same one. Where none is named, it is the first."""
