"""How a pod names its KAI group and its queue."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from grouper.api import Gang, Kind, Object, keys
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.origins import ValueWithOrigin, label_origin, queue_from_label
from grouper.model.target import PodPatch, UngroupedPod
from grouper.model.traits import (
    ANY_GPU,
    Adopts,
    GrantRules,
    InstallsPriorityClasses,
    QueueLimit,
    QueueRules,
    ReportsQueueUse,
    UsesBinder,
)
from grouper.targets.kai import semi_preemptible
from grouper.targets.kai.adoption import KaiAdoption
from grouper.targets.kai.pod_groups import KaiPodGroups
from kubeio.options import option
from kubeio.quantities import parse_quantity

QUEUE = Kind("scheduling.run.ai", "v2", "Queue", plural="queues", fields=("spec.parentQueue", "spec.resources"))
QUEUE_UNITS = {"gpu": (ANY_GPU, Decimal(1)), "cpu": ("cpu", Decimal("0.001")), "memory": ("memory", Decimal(10**6))}
LOWEST_FIXED_PRIORITY = 100
"""From here up, a group that states no preemptibility is not preemptible."""
GRANTS = GrantRules(
    keys.GROUP_NAME,
    needs="0.18, as until then a pod can name a group of another namespace",
    is_met=semi_preemptible.is_from_0_18,
)


@dataclass(frozen=True, eq=False)
class Kai(ReportsQueueUse, Adopts, InstallsPriorityClasses, UsesBinder):
    scheduler_name: str = option(
        "kai-scheduler",
        "--scheduler-name",
        "schedulerName",
        "The schedulerName of KAI's pods. Empty turns KAI's groups and GPU sharing off.",
    )

    name = "KAI"
    usual_scheduler_name = "kai-scheduler"
    ungrouped_pod = UngroupedPod.WAITS
    queues = QueueRules(
        QUEUE,
        "KAI Scheduler",
        default="default-queue",
        parent=("spec", "parentQueue"),
        has_node_pools=True,
        grants=GRANTS,
    )

    @cached_property
    def groups(self) -> KaiPodGroups:
        return KaiPodGroups()

    @cached_property
    def adoption(self) -> KaiAdoption:
        return KaiAdoption(self)

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(keys.GROUP_NAME)

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        name = decision.variant.desired.name
        if leaf:
            return PodPatch({keys.SUBGROUP_NAME: leaf}, {keys.GROUP_NAME: name})
        # The scheduler sets aside a pod that names a subgroup which its new group lacks.
        moves = self.is_marked(decision.pod) and self.group_of(decision.pod) != name
        return PodPatch({}, {keys.GROUP_NAME: name}, stale_labels=[keys.SUBGROUP_NAME] if moves else ())

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        decision.problems += semi_preemptible.nothing_to_reclaim(decision, desired)
        return desired

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin | None:
        return queue_from_label(self.queue_label, decision, source) or self._project_queue(decision, source)

    def is_preemptible(self, group: Object, priority: int) -> bool:
        stated = group.text("spec.preemptibility")
        return stated == "preemptible" if stated else priority < LOWEST_FIXED_PRIORITY

    def limits(self, queue: Object, *, is_preemptible: bool) -> Iterator[QueueLimit]:
        """Groups that cannot be preempted must also stay within the quota, together. -1 is no limit."""
        for name, (resource, unit) in QUEUE_UNITS.items():
            for field in ("limit",) if is_preemptible else ("limit", "quota"):
                if (most := queue.part(f"spec.resources.{name}").data.get(field, -1)) >= 0:
                    yield QueueLimit(resource, Decimal(str(most)) * unit, among=field)

    def quota(self, queue: Object) -> Iterator[tuple[str, Decimal]]:
        for name, (resource, unit) in QUEUE_UNITS.items():
            if (promised := queue.part(f"spec.resources.{name}").data.get("quota", -1)) >= 0:
                yield resource, Decimal(str(promised)) * unit

    def used(self, queue: Object, limit: QueueLimit) -> Decimal:
        amounts = queue.part("status.allocated" if limit.among == "limit" else "status.allocatedNonPreemptible")
        return parse_quantity(amounts.data.get(limit.resource, 0)) or Decimal(0)

    def _project_queue(self, decision: Decision, source: Object) -> ValueWithOrigin | None:
        holder = source if source.labels.get("project") else decision.pod
        if not (project := holder.labels.get("project")):
            return None
        origin = label_origin("project", holder, decision)
        if pool := decision.pod.labels.get(self.settings.node_pool_label):
            return f"{project}-{pool}", f"{origin} and the pod's node pool"
        return project, origin
