"""Whether containers get their GPUs by CDI name. Under a runtime in CDI mode, a bare UUID fails the container."""

from __future__ import annotations

import asyncio
import contextlib
import re

from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.errors import Forbidden
from kubeio.resources import CRDS, Gvk, Json, Resource
from kubeio.shapes import shape
from kubeio.tasks import running

CLUSTER_POLICIES = Resource(Gvk("nvidia.com", "v1", "ClusterPolicy"), "clusterpolicies", namespaced=False)
PREFIX = "k8s.device-plugin.nvidia.com/gpu="

_ALWAYS_DEFAULT_SINCE = 25, 10
"""Before this release of the GPU Operator, the runtime `nvidia` used CDI only with `cdi.default` as well."""


def uses_cdi(policy: Json) -> bool:
    """For the GPU Operator's ClusterPolicy. One that does not show its release counts as a recent one."""
    cdi = policy.get("spec", {}).get("cdi") or {}
    label = policy["metadata"].get("labels", {}).get("app.kubernetes.io/version", "")
    release = re.match(r"v?([0-9]+)\.([0-9]+)", label)
    is_old = release and (int(release[1]), int(release[2])) < _ALWAYS_DEFAULT_SINCE
    return bool(cdi.get("enabled") and (cdi.get("default") or not is_old))


class DeviceNames:
    def __init__(self, client: Client, *, cdi: bool | None) -> None:
        """With `cdi` None, it follows the ClusterPolicy."""
        self._cdi = cdi
        # Without the GPU Operator there is no such resource to watch, so this waits for its CRD and does not poll.
        by_name = {"fieldSelector": f"metadata.name={CLUSTER_POLICIES}"}
        self._crd: Cache[str] = Cache(client, CRDS, lambda raw: raw["metadata"]["name"], query=by_name, shape=shape())
        self._policies: Cache[bool] = Cache(client, CLUSTER_POLICIES, uses_cdi, optional=True)
        self._is_installed = asyncio.Event()
        self._crd.on_change(lambda *_: self._is_installed.set())

    async def run(self) -> None:
        if self._cdi is None:
            async with running(self._crd.run()):
                await self._is_installed.wait()
            await self._policies.run()

    async def joined(self, devices: list[str]) -> str:
        prefix = PREFIX if await self._is_cdi() else ""
        return ",".join(prefix + device for device in devices)

    async def _is_cdi(self) -> bool:
        if self._cdi is not None:
            return self._cdi
        # A role from an older release may read neither, and must go on binding. The cache has logged the refusal.
        with contextlib.suppress(Forbidden):
            if not self._is_installed.is_set():
                await self._crd.first_fill()
            if self._is_installed.is_set():
                await self._policies.first_fill()
        return any(self._policies.values())
