"""KAI Scheduler, whose PodGroup holds all of a gang."""

from __future__ import annotations

from typing import ClassVar

from grouper import marks
from grouper.api import POD_GROUP, Group, Kind, Object, Subgroup, Topology, keys
from grouper.decision.policy import ValueWithOrigin, labelled_queue, project_queue
from grouper.decision.queues import QueueRules
from grouper.model.decision import Decision, DesiredGroup
from grouper.targets.base import PodPatch, Writer, group_kind, present
from kubeio.resources import Json

DEFAULT_QUEUE = "default-queue"
TOPOLOGY = Kind("kai.scheduler", "v1alpha1", "Topology", plural="topologies", fields=("spec.levels",))


class Kai(Writer):
    name = "KAI"
    succeeds_kai = True
    evicts_short_groups = True
    ties_stages_by_affinity = True
    kind = group_kind(POD_GROUP.group, POD_GROUP.version)
    queues: ClassVar[QueueRules] = QueueRules(
        Kind("scheduling.run.ai", "v2", "Queue", plural="queues", fields=("spec.parentQueue",)),
        installer="KAI Scheduler",
        parent_field="parentQueue",
        has_node_pools=True,
    )
    managed_fields = {
        "shape": ("minMember", "minSubGroup", "subGroups"),
        "priority": ("priorityClassName",),
        "preemptibility": ("preemptibility",),
        "preemption delay": ("preemptionDelay",),
        "staleness grace period": ("stalenessGracePeriod",),
        "topology": ("topologyConstraint",),
    }

    @property
    def kinds(self) -> list[Kind]:
        return [*super().kinds, TOPOLOGY]

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(keys.GROUP_NAME)

    def leaves_alone(self, pod: Object) -> str | None:
        current = self.group_of(pod)
        if current is None or pod.owner_references or current == Group.usual_name(pod):
            return None
        # Under admission a marked pod is a copy. A stored one that does not own its group has been orphaned.
        if self.is_marked(pod) and (not pod.uid or marks.OWN_GROUP in pod.annotations):
            return None
        return f"it has no owner and names the group {current!r} itself"

    def queue(self, decision: Decision, source: Object) -> ValueWithOrigin:
        return (
            labelled_queue(decision, source, self.settings)
            or project_queue(decision, source, self.settings)
            or (DEFAULT_QUEUE, "the default")
        )

    def membership(self, name: str, leaf: str | None) -> PodPatch:
        return PodPatch({keys.SUBGROUP_NAME: leaf} if leaf else {}, {keys.GROUP_NAME: name})

    def leaf_of(self, pod: Object, decided: str | None) -> str | None:  # noqa: ARG002
        return pod.labels.get(keys.SUBGROUP_NAME)

    def leaf_minimums(self, stored: Object) -> dict[str, int]:
        subgroups = stored.parts("spec.subGroups")
        parents = {each.text("parent") for each in subgroups}
        return {name: each.integer("minMember", 0) for each in subgroups if (name := each.text("name")) not in parents}

    def states(self, aspect: str, spec: Json) -> bool:
        return aspect != "topology" or "topology" in spec["topologyConstraint"]

    def spec(self, desired: DesiredGroup) -> Json:
        gang, policy = desired.gang, desired.policy
        return present(
            minMember=gang.min_member,
            minSubGroup=gang.min_subgroups,
            subGroups=[_subgroup(subgroup) for subgroup in gang.subgroups],
            queue=policy.queue,
            priorityClassName=policy.priority,
            preemptibility=policy.preemptibility,
            preemptionDelay=policy.preemption_delay,
            stalenessGracePeriod=policy.staleness_grace_period,
        ) | {"topologyConstraint": _constraint(policy.topology)}


def _subgroup(subgroup: Subgroup) -> Json:
    return present(
        name=subgroup.name,
        minMember=subgroup.min_member,
        minSubGroup=subgroup.min_subgroups,
        parent=subgroup.parent,
        topologyConstraint=subgroup.topology and _constraint(subgroup.topology),
    )


def _constraint(topology: Topology) -> Json:
    return present(
        topology=topology.name, requiredTopologyLevel=topology.required, preferredTopologyLevel=topology.preferred
    )
