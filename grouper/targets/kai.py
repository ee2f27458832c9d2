"""KAI Scheduler. Its PodGroup holds all of a gang, and its own grouper may have been here before podmuster."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from grouper import marks
from grouper.api import POD_GROUP, Gang, Group, InvalidWorkload, Kind, Object, Subgroup, Topology, keys
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.model.groups import SHAPE, GroupResource, group_kind, present
from grouper.model.origins import UNSET, ValueWithOrigin, label_origin, queue_from_label
from grouper.model.queues import GrantRules, QueueRules
from grouper.model.reads import Get, Reader
from grouper.model.requests import GANG_LABEL
from grouper.model.target import PodPatch, Target, UngroupedPod, is_gated
from grouper.targets.kai_takeover import STALENESS, KaiGrouper, top_owner_annotation, top_owner_of
from kubeio.errors import Forbidden, NotServed
from kubeio.options import option
from kubeio.resources import Json

TOPOLOGY = Kind("kai.scheduler", "v1alpha1", "Topology", plural="topologies", fields=("spec.levels",))
QUEUE = Kind("scheduling.run.ai", "v2", "Queue", plural="queues", fields=("spec.parentQueue",))


def _is_from_0_18(group_crd: Json) -> bool:
    """The CRD states no release, but 0.18 added a value to it."""
    values = "schema.openAPIV3Schema.properties.spec.properties.preemptibility"
    versions = Object(group_crd).parts("spec.versions")
    return any(keys.SEMI_PREEMPTIBLE in each.part(values).data.get("enum", ()) for each in versions)


GRANTS = GrantRules(
    keys.GROUP_NAME, needs="0.18, as until then a pod can name a group of another namespace", is_met=_is_from_0_18
)


class KaiPodGroups(GroupResource):
    kind = group_kind(POD_GROUP.group, POD_GROUP.version)
    managed_fields = {
        SHAPE: ("minMember", "minSubGroup", "subGroups"),
        "priority": ("priorityClassName",),
        "preemptibility": ("preemptibility",),
        "preemption delay": ("preemptionDelay",),
        STALENESS: ("stalenessGracePeriod",),
        "topology": ("topologyConstraint",),
    }
    other_fields = {
        "markUnschedulable": None,
        "schedulingBackoff": None,
        "subGroups": ("name", "parent", "minMember", "minSubGroup", "topologyConstraint"),
        "topologyConstraint": ("topology", "requiredTopologyLevel", "preferredTopologyLevel"),
    }
    minimum_fields = ("minMember", "minSubGroup")
    queue_field = "queue"
    semi_preemptible_field = "preemptibility"
    evicts_short_groups = True
    needs_leaf = True
    needs_affinity_between_stages = True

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

    def annotations(self, desired: DesiredGroup) -> dict[str, str]:
        return top_owner_annotation(desired.source) | dict(desired.annotations)

    def owns(self, entry: str, spec: Json, stored: Object) -> bool:
        return entry != "topology" or "topology" in spec["topologyConstraint"]

    def leaf_of(self, pod: Object, decided: str | None) -> str | None:
        return pod.labels.get(keys.SUBGROUP_NAME)

    def leaf_minimums(self, stored: Object) -> dict[str, int]:
        subgroups = stored.parts("spec.subGroups")
        parents = {each.text("parent") for each in subgroups}
        return {name: each.integer("minMember", 0) for each in subgroups if (name := each.text("name")) not in parents}

    def stored_gang(self, stored: Object) -> Gang:
        entries = stored.parts("spec.subGroups")
        parents = {each.text("parent") for each in entries}
        subgroups = [
            Subgroup(
                each.text("name"),
                None if each.text("name") in parents else each.integer("minMember", 0),
                each.integer("minSubGroup", None) if each.text("name") in parents else None,
                each.text("parent") or None,
            )
            for each in entries
        ]
        needed = stored.integer("spec.minSubGroup", None)
        return Gang(stored.integer("spec.minMember", 0) if needed is None else None, needed, subgroups)

    def source_of(self, stored: Object) -> str:
        return top_owner_of(stored)

    def node_label(self, topology: Topology, reader: Reader) -> str | Problem:
        """A level is a node label, or an alias that the Topology gives one."""
        try:
            stored = reader.get(Get(TOPOLOGY.gvk, "", topology.name))
            for level in stored.parts("spec.levels") if stored else ():
                if topology.required in (level.text("nodeLabel"), level.text("alias")):
                    return level.text("nodeLabel")
        except (Forbidden, NotServed, InvalidWorkload) as error:
            cause = f"Topology {topology.name} cannot be read ({error}); grant what `podmuster rbac` prints"
        else:
            cause = f"there is no Topology {topology.name} with the level {topology.required}; create it"
        return Problem("TopologyNotEnforced", cause)


@dataclass(frozen=True, eq=False)
class Kai(Target):
    scheduler_name: str = option(
        "kai-scheduler",
        "--scheduler-name",
        "schedulerName",
        "The schedulerName of KAI's pods. Empty turns KAI's groups and GPU sharing off.",
    )

    name = "KAI"
    ungrouped_pod = UngroupedPod.WAITS
    queues = QueueRules(
        QUEUE, installer="KAI Scheduler", parent_field="parentQueue", has_node_pools=True, grants=GRANTS
    )
    default_queue = "default-queue"
    has_default_priorities = True
    uses_binder = True
    reads = (TOPOLOGY,)
    predecessor = KaiGrouper()

    @cached_property
    def groups(self) -> GroupResource:
        return KaiPodGroups()

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(keys.GROUP_NAME)

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        name = decision.variant.desired.name
        if leaf:
            return PodPatch({keys.SUBGROUP_NAME: leaf}, {keys.GROUP_NAME: name})
        # The scheduler sets aside a pod that names a subgroup which its new group lacks.
        moves = self.is_marked(decision.pod) and self.group_of(decision.pod) != name
        return PodPatch({}, {keys.GROUP_NAME: name}, stale_labels=[keys.SUBGROUP_NAME] if moves else ())

    def leaves_alone(self, pod: Object) -> str | None:
        """As in KAI's own grouper, only a pod without an owner may choose its group."""
        current = self.group_of(pod)
        if current is None or pod.owner_references or current == Group.usual_name(pod):
            return None
        # A pod that arrives at admission with our mark is a copy of another pod, and needs a group of its own. A stored
        # one that has our mark and does not own its group was orphaned by its workload, and stays where it is.
        # That is unless it is, or was about to be, part of a gang across workloads.
        is_ours_to_move = marks.OWN_GROUP in pod.annotations or GANG_LABEL in pod.labels or is_gated(pod)
        if self.is_marked(pod) and (not pod.uid or is_ours_to_move):
            return None
        return f"it has no owner and names the group {current!r} itself"

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin:
        labelled = queue_from_label(self.queue_label, decision, source)
        return labelled or self._project_queue(decision, source) or UNSET

    def _project_queue(self, decision: Decision, source: Object) -> ValueWithOrigin | None:
        holder = source if "project" in source.labels else decision.pod
        if not (project := holder.labels.get("project")):
            return None
        origin = label_origin("project", holder, decision)
        if (pool := decision.pod.labels.get(self.settings.node_pool_label)) is not None:
            return f"{project}-{pool}", f"{origin} and the pod's node pool"
        return project, origin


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
