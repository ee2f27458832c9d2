"""Whether containers get their GPUs by CDI name. Under a runtime in CDI mode, a bare UUID fails the container."""

from __future__ import annotations

import asyncio
import contextlib
import re

from binder.steps.base import require_filled
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.errors import Forbidden
from kubeio.resources import CRDS, Gvk, Json, Key, Resource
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
        self._client = client
        # Without the GPU Operator there is no such resource to watch, so this follows its CRD and does not poll.
        by_name = {"fieldSelector": f"metadata.name={CLUSTER_POLICIES}"}
        self._crd: Cache[str] = Cache(client, CRDS, lambda raw: raw["metadata"]["name"], query=by_name, shape=shape())
        self._policies: Cache[bool] | None = None
        self._replaced = asyncio.Event()
        self._crd.on_change(self._on_crd)

    async def run(self) -> None:
        if self._cdi is None:
            async with running(self._crd.run()):
                while True:
                    self._replaced.clear()
                    async with running(*([self._policies.run()] if self._policies else [])):
                        await self._replaced.wait()

    async def joined(self, devices: list[str]) -> str:
        """Raises Waiting until it is known how they are named."""
        prefix = PREFIX if await self._is_cdi() else ""
        return ",".join(prefix + device for device in devices)

    def _on_crd(self, _: Key, _old: str | None, new: str | None) -> None:
        self._policies = Cache(self._client, CLUSTER_POLICIES, uses_cdi, optional=True) if new else None
        self._replaced.set()

    async def _is_cdi(self) -> bool:
        if self._cdi is not None:
            return self._cdi
        # A role from an older release may read neither, and must go on binding. The cache has logged the refusal.
        with contextlib.suppress(Forbidden):
            await require_filled(self._crd)
            if self._policies:
                await require_filled(self._policies)
        return any(self._policies.values()) if self._policies else False
