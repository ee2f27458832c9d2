"""The settings of GPU-sharing admission. Flags that KAI also has keep its spelling."""

from dataclasses import dataclass

from binder.keys import SharingMode
from binder.settings import gpu_resource_option
from kubeio.options import option


@dataclass(frozen=True)
class SharingSettings:
    """All that the sharing webhooks are told. The grouper's command works out `mode` from several flags."""

    mode: SharingMode = SharingMode.DISABLED
    block_visible_devices: bool = option(
        False,
        "--block-nvidia-visible-devices",
        "gpuSharing.blockVisibleDevices",
        "Stop containers from choosing GPUs through the variable NVIDIA_VISIBLE_DEVICES.",
    )
    binder_users: tuple[str, ...] = option(
        (),
        "--binder-users",
        None,
        "Users besides podmuster's binder that may name a pod's GPUs, such as the account of KAI's binder.",
    )
    runtime_class: str = option(
        "nvidia",
        "--gpu-fraction-runtime-class-name",
        "gpuSharing.runtimeClassName",
        "The RuntimeClass of pods that share a GPU. Empty sets none.",
        older_flag="--gpu-pod-runtime-class-name",
    )
    gpu_resource: str = gpu_resource_option()

    @property
    def is_on(self) -> bool:
        return self.mode is not SharingMode.DISABLED
