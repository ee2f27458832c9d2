"""Follows how NVIDIA's GPU Operator gives containers their GPUs: by UUID, by CDI name, or through its NRI plugin.

Under a runtime in Container Device Interface (CDI) mode, a container that is given a bare UUID fails to start. Under
the NRI plugin, no runtime reads NVIDIA_VISIBLE_DEVICES, and there is no RuntimeClass `nvidia`.
"""

from __future__ import annotations

import asyncio
import re
from typing import NamedTuple

from binder.state import ClusterState
from binder.steps.base import require_filled
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.resources import CRDS, Gvk, Json, Key, Resource
from kubeio.tasks import running

CLUSTER_POLICIES = Resource(Gvk("nvidia.com", "v1", "ClusterPolicy"), "clusterpolicies", namespaced=False)
PREFIX = "k8s.device-plugin.nvidia.com/gpu="

_DEFAULT_SINCE = 25, 10
"""From this release of the GPU Operator, CDI is on unless it is turned off. Before, it needed `cdi.default` too."""


class Injection(NamedTuple):
    uses_cdi: bool = False
    uses_nri: bool = False

    @classmethod
    def of(cls, policy: Json) -> Injection:
        """What a ClusterPolicy sets. One with no version label counts as recent."""
        cdi = policy.get("spec", {}).get("cdi") or {}
        label = policy["metadata"].get("labels", {}).get("app.kubernetes.io/version", "")
        release = re.match(r"v?([0-9]+)\.([0-9]+)", label)
        is_old = release and (int(release[1]), int(release[2])) < _DEFAULT_SINCE
        uses_cdi = bool(cdi.get("enabled") and cdi.get("default") if is_old else cdi.get("enabled", True))
        return cls(uses_cdi, uses_cdi and bool(cdi.get("nriPluginEnabled")))


class GpuOperator:
    """Watches the ClusterPolicy, from whenever the GPU Operator is installed."""

    def __init__(self, client: Client) -> None:
        self._client = client
        by_name = {"fieldSelector": f"metadata.name={CLUSTER_POLICIES}"}
        self.crd: Cache[str] = Cache(client, CRDS, lambda raw: raw["metadata"]["name"], query=by_name, shape=shape())
        self.policies: Cache[Injection] | None = None
        self._replaced = asyncio.Event()
        self.crd.on_change(self._on_crd)

    @property
    def injection(self) -> Injection:
        """As far as the caches tell. The operator heeds only one policy."""
        return max(self.policies.values() if self.policies else (), default=Injection())

    async def run(self) -> None:
        async with running(self.crd.run()):
            while True:
                self._replaced.clear()
                async with running(*([self.policies.run()] if self.policies else [])):
                    await self._replaced.wait()

    def _on_crd(self, _: Key, _old: str | None, new: str | None) -> None:
        self.policies = Cache(self._client, CLUSTER_POLICIES, Injection.of, optional=True) if new else None
        self._replaced.set()


class DeviceNames:
    """Names GPUs for a container. Each method raises TryLater until the ClusterPolicy has been read."""

    def __init__(self, cluster: ClusterState) -> None:
        self._cdi, self._timings = cluster.settings.steps.cdi, cluster.timings
        self._operator = GpuOperator(cluster.client)

    async def run(self) -> None:
        if self._cdi is not False:
            await self._operator.run()

    async def joined(self, devices: list[str]) -> str:
        """The devices as a value for NVIDIA_VISIBLE_DEVICES."""
        prefix = PREFIX if self._cdi or (await self.injection()).uses_cdi else ""
        return ",".join(prefix + device for device in devices)

    async def injection(self) -> Injection:
        if self._cdi is not False:
            await require_filled(self._operator.crd, self._timings)
            if self._operator.policies:
                await require_filled(self._operator.policies, self._timings)
        return self._operator.injection
