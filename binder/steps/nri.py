"""A step that names a share's GPUs in the annotation that NVIDIA's NRI plugin reads, where that runs."""

from __future__ import annotations

from binder import keys
from binder.cdi import DeviceNames
from binder.steps.base import Pass, PermanentBindError, Step
from kubeio.names import is_label_key


class NriAnnotation(Step):
    """It goes on the Binding, so it costs no request and needs no undo."""

    name = "nri"

    def __init__(self, devices: DeviceNames) -> None:
        self._devices = devices

    async def apply(self, run: Pass) -> None:
        if not (run.request.is_fraction and (await self._devices.injection()).uses_nri):
            return
        pod = run.pod
        if not is_label_key(key := keys.NRI_DEVICES_PREFIX + pod.sharing_container):
            raise PermanentBindError(f"{key} is too long for an annotation; give the container a shorter name")
        run.annotations[key] = await self._devices.joined(run.devices)
