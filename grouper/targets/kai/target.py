"""How a pod names its KAI group and its queue."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from grouper.api import Gang, Kind, Object, keys
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.origins import ValueWithOrigin, label_origin, queue_from_label
from grouper.model.target import PodPatch, UngroupedPod
from grouper.model.traits import Adopts, GrantRules, HasQueues, InstallsPriorityClasses, QueueRules, UsesBinder
from grouper.targets.kai import semi_preemptible
from grouper.targets.kai.adoption import KaiAdoption
from grouper.targets.kai.pod_groups import KaiPodGroups
from kubeio.options import option

QUEUE = Kind("scheduling.run.ai", "v2", "Queue", plural="queues", fields=("spec.parentQueue",))
GRANTS = GrantRules(
    keys.GROUP_NAME,
    needs="0.18, as until then a pod can name a group of another namespace",
    is_met=semi_preemptible.is_from_0_18,
)


@dataclass(frozen=True, eq=False)
class Kai(HasQueues, Adopts, InstallsPriorityClasses, UsesBinder):
    scheduler_name: str = option(
        "kai-scheduler",
        "--scheduler-name",
        "schedulerName",
        "The schedulerName of KAI's pods. Empty turns KAI's groups and GPU sharing off.",
    )

    name = "KAI"
    ungrouped_pod = UngroupedPod.WAITS
    queues = QueueRules(
        QUEUE, "KAI Scheduler", default="default-queue", parent_field="parentQueue", has_node_pools=True, grants=GRANTS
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

    def _project_queue(self, decision: Decision, source: Object) -> ValueWithOrigin | None:
        holder = source if source.labels.get("project") else decision.pod
        if not (project := holder.labels.get("project")):
            return None
        origin = label_origin("project", holder, decision)
        if pool := decision.pod.labels.get(self.settings.node_pool_label):
            return f"{project}-{pool}", f"{origin} and the pod's node pool"
        return project, origin
