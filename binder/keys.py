"""The keys and modes of GPU sharing. KAI Scheduler reads many of them, so they keep its spelling."""

from enum import StrEnum

FRACTION = "gpu-fraction"
MEMORY = "gpu-memory"
DEVICES = "gpu-fraction-num-devices"
CONTAINER = "gpu-fraction-container-name"
FRACTION_LIMIT = "gpu-fraction.limit"
MEMORY_LIMIT = "gpu-memory.limit"
MPS = "mps"
MAP_PREFIX = "runai/shared-gpu-configmap"
ADMITTED_MODE = "podmuster.io/gpu-sharing-mode"
"""On a pod that was admitted in the mode NvFractions, where nothing else shows that admission has seen it."""

GROUP = "runai-gpu-group"
DEVICE_ID = "run.ai/reserve_for_gpu_index"
RECEIVED_TYPE = "received-resource-type"
NUMA_PLACEMENT = "kai.scheduler/numa-placement-predicted"
NUMA_MEMORY_GROUPS = "kai.scheduler/numa-memory-groups-predicted"
NODE_GPU_MEMORY = "nvidia.com/gpu.memory"

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
PORTION_VARIABLES = ("RUNAI_NUM_OF_GPUS", "GPU_PORTION")
HAMI_LIMIT = "CUDA_DEVICE_MEMORY_LIMIT"
RESERVED_DEVICE = "RESERVED_GPU"

DEFAULT_GPU_RESOURCE = "nvidia.com/gpu"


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


TIME_SLICING = "time-slicing"
COMPUTE_MODES = (TIME_SLICING, "sm-sharing")
"""How the pods on one GPU take turns. They must all have the same mode, which is the first unless they name one."""
