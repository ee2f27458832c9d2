"""A step that writes the two ConfigMaps from which a sharing container learns its GPUs and its portion."""

from __future__ import annotations

from binder import keys
from binder.cdi import DeviceNames
from binder.keys import SharingMode
from binder.model import Pod, Request
from binder.settings import SHARING
from binder.shares import fraction_asked, gpu_memory, memory_asked
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Pass, PermanentBindError, Step
from kubeio.errors import AlreadyExists, Conflict
from kubeio.names import is_dns_subdomain
from kubeio.resources import CONFIG_MAPS, Json

OLD_VISIBLE_DEVICES = "RUNAI-VISIBLE-DEVICES"
"""A key that old releases of KAI wrote. Where a ConfigMap has it, it is kept equal to the present one."""


class ConfigMaps(Step):
    name = SHARING
    needs_undo = True

    def __init__(self, cluster: ClusterState, devices: DeviceNames) -> None:
        self._cluster = cluster
        self._devices = devices
        self._written: dict[Attempt, set[str]] = {}  # the names of the ConfigMaps

    def check(self, pod: Pod, request: Request) -> None:
        needs_maps = request.is_fraction and self._cluster.settings.mode is not SharingMode.NV_FRACTIONS
        if needs_maps and (pod.maps is None or not is_dns_subdomain(pod.maps.extra)):
            cause = "it was admitted with no sharing webhook, or in the mode NvFractions, which this binder is not in"
            raise PermanentBindError(f"the pod has no usable annotation {keys.MAP_PREFIX}: {cause}; create it again")

    async def apply(self, run: Pass) -> None:
        maps = run.pod.maps
        if not run.request.is_fraction or maps is None:
            return
        data: dict[str, Json] = {maps.main: dict.fromkeys(keys.PORTION_VARIABLES, run.request.portion), maps.extra: {}}
        holder = maps.main if maps.devices_in_main else maps.extra
        data[holder][keys.VISIBLE_DEVICES] = await self._devices.joined(run.devices)
        if self._cluster.settings.mode is SharingMode.HAMI_CORE:
            data[maps.main] |= self._hami_limit(run)
        written = self._written.setdefault(run.attempt, set())
        for name, content in data.items():
            if name not in written:
                await self._write(run, name, content)
                written.add(name)

    async def undo(self, pod: Pod, request: Request | None) -> None:  # noqa: ARG002
        for name in (pod.maps.main, pod.maps.extra) if pod.maps else ():
            stored = await self._cluster.client.get(CONFIG_MAPS, (pod.namespace, name))
            if stored and _is_owned_by(stored, pod):
                await self._cluster.client.delete(CONFIG_MAPS, (pod.namespace, name), stored["metadata"]["uid"])

    def release(self, attempt: Attempt) -> None:
        self._written.pop(attempt, None)

    def _hami_limit(self, run: Pass) -> dict[str, str]:
        """The memory limit for HAMi-core, which is what the pod asked for.

        The request's portion is rounded, often up, so limits taken from it could add up to more than the GPU.
        """
        if limit := memory_asked(run.pod) or int(gpu_memory(run.node) * fraction_asked(run.pod)):
            return {keys.HAMI_LIMIT: f"{limit}m"}
        cause = f"the node's label {keys.NODE_GPU_MEMORY} gives this share no memory limit"
        raise BindFailed(f"{cause}; run GPU Feature Discovery there")

    async def _write(self, run: Pass, name: str, content: Json) -> None:
        pod = run.pod
        metadata = {"namespace": pod.namespace, "name": name, "ownerReferences": [pod.as_owner]}
        try:
            await run.client.create(CONFIG_MAPS, {"metadata": metadata, "data": content})
        except AlreadyExists:
            stored = await run.client.get(CONFIG_MAPS, (pod.namespace, name))
            if stored is None or "deletionTimestamp" in stored["metadata"]:
                raise Conflict(409, f"the ConfigMap {name} is being deleted") from None
            await self._take_over(run, stored, content)

    async def _take_over(self, run: Pass, stored: Json, content: Json) -> None:
        """Makes an existing ConfigMap this pod's. Its other keys are kept only if it was this pod's already."""
        kept: Json = {}
        if _is_owned_by(stored, run.pod):
            kept = {key: value for key, value in stored.get("data", {}).items() if key != keys.HAMI_LIMIT}
        else:
            await self._refuse_if_in_use(stored)
        if OLD_VISIBLE_DEVICES in kept and keys.VISIBLE_DEVICES in content:
            kept[OLD_VISIBLE_DEVICES] = content[keys.VISIBLE_DEVICES]
        metadata = stored["metadata"] | {"ownerReferences": [run.pod.as_owner]}
        if (metadata, kept | content) != (stored["metadata"], stored.get("data", {})):
            await run.client.replace(CONFIG_MAPS, {"metadata": metadata, "data": kept | content})

    async def _refuse_if_in_use(self, stored: Json) -> None:
        """Fails the bind if the ConfigMap belongs to another pod that is bound, or is being bound."""
        metadata = stored["metadata"]
        for owner in metadata.get("ownerReferences", ()):
            other = (
                await self._cluster.live_pod((metadata["namespace"], owner["name"])) if owner["kind"] == "Pod" else None
            )
            if other and other.uid == owner["uid"] and other.is_active and (other.node or other.gpu_group_labels):
                remedy = f"remove {keys.MAP_PREFIX} from the pod's template and create it again"
                raise BindFailed(f"the ConfigMap {metadata['name']} gives {other} its GPU; {remedy}")


def _is_owned_by(stored: Json, pod: Pod) -> bool:
    return any(owner["uid"] == pod.uid for owner in stored["metadata"].get("ownerReferences", ()))
