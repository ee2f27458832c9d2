"""The flags of GPU-sharing admission."""

from dataclasses import dataclass

from binder.keys import DEFAULT_GPU_RESOURCE, SharingMode


@dataclass(frozen=True)
class SharingSettings:
    enabled: bool = False
    block_visible_devices: bool = False
    hami: bool = False
    runtime_class: str = "nvidia"
    gpu_resource: str = DEFAULT_GPU_RESOURCE
    given_mode: SharingMode | None = None
    binder_users: tuple[str, ...] = ()
    """Who may name a pod's GPUs, besides podmuster's binder."""

    @property
    def mode(self) -> SharingMode:
        """Without `--gpu-sharing-mode`, it follows from the older flags."""
        by_flags = SharingMode.HAMI_CORE if self.hami else SharingMode.NON_MEMORY_ENFORCED
        return self.given_mode or (by_flags if self.enabled else SharingMode.DISABLED)

    @property
    def is_on(self) -> bool:
        return self.mode is not SharingMode.DISABLED
