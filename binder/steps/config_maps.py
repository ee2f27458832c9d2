"""Step: the two ConfigMaps from which a sharing container learns its GPUs and its portion."""

from __future__ import annotations

from binder import keys
from binder.model import Node, Pod, Request
from binder.quantities import parse_count
from binder.reservations import device_of
from binder.settings import SHARING
from binder.state import ClusterState
from binder.steps.base import BindFailed, Pass, PermanentBindError
from kubeio.errors import AlreadyExists, Conflict
from kubeio.names import is_dns_subdomain
from kubeio.resources import CONFIG_MAPS, Json

CDI_PREFIX = "k8s.device-plugin.nvidia.com/gpu="
OLD_VISIBLE_DEVICES = "RUNAI-VISIBLE-DEVICES"


def require_maps(pod: Pod) -> None:
    if pod.maps is None or not is_dns_subdomain(pod.maps.extra):
        remedy = "it was not admitted with GPU sharing on, so create it again"
        raise PermanentBindError(f"the pod has no usable annotation {keys.MAP_PREFIX}: {remedy}")


def memory_limit(node: Node, portion: str) -> dict[str, str]:
    try:
        limit = int((parse_count(node.labels.get(keys.NODE_GPU_MEMORY, "")) or 0) * float(portion))
    except (ValueError, OverflowError):
        return {}
    return {keys.MEMORY_LIMIT: f"{limit}m"} if limit > 0 else {}


class ConfigMaps:
    name = SHARING

    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster

    async def apply(self, run: Pass) -> None:
        maps, options = run.pod.maps, self._cluster.settings.steps
        if not run.request.is_fraction or maps is None:
            return
        prefix = CDI_PREFIX if options.cdi else ""
        devices = ",".join(prefix + device_of(run.attempt.reservations[group]) for group in run.request.groups)
        data: dict[str, Json] = {maps.main: dict.fromkeys(keys.PORTION_VARIABLES, run.request.portion), maps.extra: {}}
        data[maps.main if maps.devices_in_main else maps.extra][keys.VISIBLE_DEVICES] = devices
        if options.hami:
            data[maps.main] |= memory_limit(run.node, run.request.portion) or _smallest_limit(run)
        for name, content in data.items():
            if name not in run.attempt.done:
                await self._write(run, name, content)
                run.attempt.done.add(name)

    async def undo(self, pod: Pod, request: Request | None) -> None:  # noqa: ARG002
        for name in (pod.maps.main, pod.maps.extra) if pod.maps else ():
            stored = await self._cluster.client.get(CONFIG_MAPS, (pod.namespace, name))
            if stored and _is_owned_by(stored, pod):
                await self._cluster.client.delete(CONFIG_MAPS, (pod.namespace, name), stored["metadata"]["uid"])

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
        kept: Json = {}
        if _is_owned_by(stored, run.pod):
            kept = {key: value for key, value in stored.get("data", {}).items() if key != keys.MEMORY_LIMIT}
        else:
            await self._refuse_if_in_use(stored)
        if OLD_VISIBLE_DEVICES in kept and keys.VISIBLE_DEVICES in content:
            kept[OLD_VISIBLE_DEVICES] = content[keys.VISIBLE_DEVICES]
        metadata = stored["metadata"] | {"ownerReferences": [run.pod.as_owner]}
        if (metadata, kept | content) != (stored["metadata"], stored.get("data", {})):
            await run.client.replace(CONFIG_MAPS, {"metadata": metadata, "data": kept | content})

    async def _refuse_if_in_use(self, stored: Json) -> None:
        metadata = stored["metadata"]
        for owner in metadata.get("ownerReferences", ()):
            other = (
                await self._cluster.live_pod((metadata["namespace"], owner["name"])) if owner["kind"] == "Pod" else None
            )
            if other and other.uid == owner["uid"] and other.is_active and (other.node or other.labels):
                remedy = f"remove {keys.MAP_PREFIX} from the pod's template and create it again"
                raise BindFailed(f"the ConfigMap {metadata['name']} gives {other} its GPU; {remedy}")


def _smallest_limit(run: Pass) -> dict[str, str]:
    """A share below 0.005 has the portion 0.00. It still gets a limit, from what the pod asked for."""
    if run.request.portion != "0.00" or keys.NODE_GPU_MEMORY not in run.node.labels:
        return {}
    return memory_limit(run.node, run.pod.annotations.get(keys.FRACTION, ""))


def _is_owned_by(stored: Json, pod: Pod) -> bool:
    return any(owner["uid"] == pod.uid for owner in stored["metadata"].get("ownerReferences", ()))
