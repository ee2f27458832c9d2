"""The flags that a decision depends on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from grouper import api
from kubeio.resources import Key

QueueCheck = Literal["warn", "deny", "off"]

KUEUE_MANAGED_KINDS = (
    "Job.batch",
    "JobSet.jobset.x-k8s.io",
    "MPIJob.kubeflow.org",
    "TrainJob.trainer.kubeflow.org",
    "RayJob.ray.io",
    "RayCluster.ray.io",
    "RayService.ray.io",
    "AppWrapper.workload.codeflare.dev",
    "Deployment.apps",
    "StatefulSet.apps",
    "LeaderWorkerSet.leaderworkerset.x-k8s.io",
)


@dataclass(frozen=True)
class GrouperSettings:
    namespace: str = "podmuster"
    scheduler_name: str = "kai-scheduler"
    volcano_scheduler_name: str = ""
    volcano_topology_tiers: Mapping[str, str] = field(default_factory=dict)
    coscheduling_scheduler_name: str = ""
    kueue_pod_groups: bool = False
    kueue_managed_kinds: tuple[str, ...] = KUEUE_MANAGED_KINDS
    queue_label: str = "kai.scheduler/queue"
    node_pool_label: str = "kai.scheduler/node-pool"
    queue_check: QueueCheck = "warn"
    karta: bool = True
    defaults_config_map: Key | None = None
    pod_selector: Mapping[str, str] = field(default_factory=dict)
    namespace_selector: Mapping[str, str] = field(default_factory=dict)
    exempt_namespaces: tuple[str, ...] = ("kube-system",)
    plugins: api.Settings = field(default_factory=api.Settings)

    @property
    def webhook_exemptions(self) -> list[str]:
        """Namespaces whose pods reach no webhook, so that an outage cannot block its own repair."""
        return sorted({self.namespace, *self.exempt_namespaces})
