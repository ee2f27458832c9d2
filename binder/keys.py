"""The keys of GPU sharing. KAI Scheduler reads many of them, so they keep its spelling."""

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
