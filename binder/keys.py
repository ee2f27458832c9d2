"""The keys of GPU sharing. KAI Scheduler reads many of them, so they keep its spelling."""

FRACTION = "gpu-fraction"
MEMORY = "gpu-memory"
DEVICES = "gpu-fraction-num-devices"
CONTAINER = "gpu-fraction-container-name"
MPS = "mps"
MAP_PREFIX = "runai/shared-gpu-configmap"

GROUP = "runai-gpu-group"
DEVICE_ID = "run.ai/reserve_for_gpu_index"
RECEIVED_TYPE = "received-resource-type"
NUMA_PLACEMENT = "kai.scheduler/numa-placement-predicted"
NODE_GPU_MEMORY = "nvidia.com/gpu.memory"

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
PORTION_VARIABLES = ("RUNAI_NUM_OF_GPUS", "GPU_PORTION")
MEMORY_LIMIT = "CUDA_DEVICE_MEMORY_LIMIT"

DEFAULT_GPU_RESOURCE = "nvidia.com/gpu"
