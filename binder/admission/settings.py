"""The flags of GPU-sharing admission."""

from dataclasses import dataclass

from binder.keys import DEFAULT_GPU_RESOURCE


@dataclass(frozen=True)
class SharingSettings:
    enabled: bool = False
    block_visible_devices: bool = False
    hami: bool = False
    runtime_class: str = "nvidia"
    gpu_resource: str = DEFAULT_GPU_RESOURCE
