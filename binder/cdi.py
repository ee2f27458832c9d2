"""Decides whether containers get their GPUs by Container Device Interface (CDI) name or by UUID.

Under a runtime in CDI mode, a container that is given a bare UUID fails to start.
"""

from __future__ import annotations

import asyncio
import re

from binder.state import ClusterState
from binder.steps.base import require_filled
from kubeio.cache import Cache
from kubeio.decoding import shape
from kubeio.resources import CRDS, Gvk, Json, Key, Resource
from kubeio.tasks import running

CLUSTER_POLICIES = Resource(Gvk("nvidia.com", "v1", "ClusterPolicy"), "clusterpolicies", namespaced=False)
PREFIX = "k8s.device-plugin.nvidia.com/gpu="

_ALWAYS_DEFAULT_SINCE = 25, 10
"""Before this release of the GPU Operator, the runtime `nvidia` used CDI only with `cdi.default` as well."""


def uses_cdi(policy: Json) -> bool:
    """Whether this ClusterPolicy of the GPU Operator turns CDI on. One with no version label counts as recent."""
    cdi = policy.get("spec", {}).get("cdi") or {}
    label = policy["metadata"].get("labels", {}).get("app.kubernetes.io/version", "")
    release = re.match(r"v?([0-9]+)\.([0-9]+)", label)
    is_old = release and (int(release[1]), int(release[2])) < _ALWAYS_DEFAULT_SINCE
    return bool(cdi.get("enabled") and (cdi.get("default") or not is_old))


class DeviceNames:
    """Names GPUs for a container. Unless the settings say whether to use CDI, it follows the ClusterPolicy."""

    def __init__(self, cluster: ClusterState) -> None:
        self._cdi = cluster.settings.steps.cdi
        self._timings = cluster.timings
        client = self._client = cluster.client
        # ClusterPolicies cannot be watched until the GPU Operator is installed, so this watches for their CRD.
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
        """The devices as a value for NVIDIA_VISIBLE_DEVICES. Raises TryLater until the ClusterPolicy has been read."""
        prefix = PREFIX if await self._is_cdi() else ""
        return ",".join(prefix + device for device in devices)

    def _on_crd(self, _: Key, _old: str | None, new: str | None) -> None:
        self._policies = Cache(self._client, CLUSTER_POLICIES, uses_cdi, optional=True) if new else None
        self._replaced.set()

    async def _is_cdi(self) -> bool:
        if self._cdi is not None:
            return self._cdi
        await require_filled(self._crd, self._timings)
        if self._policies:
            await require_filled(self._policies, self._timings)
        return any(self._policies.values()) if self._policies else False
