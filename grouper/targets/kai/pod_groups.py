"""KAI's PodGroup, which holds a tree of subgroups, each with its minimum and topology."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import replace

from grouper.api import POD_GROUP, Gang, InvalidWorkload, Kind, Object, Subgroup, Topology, keys, memoized
from grouper.hub import GROUP_CRD
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import (
    SHAPE,
    EvictsShortGroups,
    ListsLeaves,
    NeedsStageAffinity,
    VariesByRelease,
    group_kind,
    present,
)
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from grouper.targets.kai import semi_preemptible
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import Json

STALENESS = "staleness grace period"

TOP_OWNER = "kai.scheduler/top-owner-metadata"
"""Group annotation: the workload, in YAML. KAI's own grouper writes it too, and needs it to take a group back."""

_PLAIN = re.compile(r"[A-Za-z0-9][-\w.]*", re.ASCII)
_NOT_A_STRING = re.compile(
    r"y|n|yes|no|on|off|true|false|null|0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+"
    r"|[0-9][0-9_]*(\.[0-9_]*)?(e[-+]?[0-9]+)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}",
    re.IGNORECASE,
)


class KaiPodGroups(ListsLeaves, EvictsShortGroups, NeedsStageAffinity, VariesByRelease):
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
    grace_period_field = "stalenessGracePeriod"
    topology_kind = Kind("kai.scheduler", "v1alpha1", "Topology", plural="topologies", fields=("spec.levels",))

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
        return {TOP_OWNER: top_owner_yaml(desired.source), **desired.annotations}

    def owns(self, entry: str, spec: Json, stored: Object) -> bool:
        return entry != "topology" or "topology" in spec["topologyConstraint"]

    def raised(self, spec: Json, by: Callable[[int], int]) -> Json:
        def changed(node: Json) -> Json:
            return node | ({"minMember": by(node["minMember"])} if "minMember" in node else {})

        return changed(spec) | present(subGroups=list(map(changed, spec.get("subGroups") or ())))

    def named_leaf(self, pod: Object) -> str | None:
        return pod.labels.get(keys.SUBGROUP_NAME)

    def leaf_minimums(self, stored: Object) -> dict[str, int]:
        return _leaf_minimums(stored) if stored.has("spec.subGroups") else {}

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

    def node_label(self, topology: Topology, reader: Reader) -> str | Problem:
        """Look the level up in the Topology. It is a node label, or an alias that the Topology gives one."""
        try:
            stored = reader.get(Get(self.topology_kind.gvk, "", topology.name))
            for level in stored.parts("spec.levels") if stored else ():
                if topology.required in (level.text("nodeLabel"), level.text("alias")):
                    return level.text("nodeLabel")
        except (Forbidden, NotServed, InvalidWorkload) as error:
            cause = f"Topology {topology.name} cannot be read ({error}); grant what `podmuster rbac` prints"
        else:
            cause = f"there is no Topology {topology.name} with the level {topology.required}; create it"
        return Problem(Reason.TOPOLOGY_NOT_ENFORCED, cause)

    def beside_running_pods(self, stored: Json, wanted: Json) -> Json:
        return semi_preemptible.without_rises(stored, wanted)

    def next_step(self, stored: Json, wanted: Json) -> Json:
        return semi_preemptible.next_step(stored, wanted)

    def fitted(self, gang: Gang, decision: Decision, reader: Reader) -> Gang:
        """KAI up to 0.17.0 refuses 0. With 1, a group that has no pods just waits for its first."""
        field = "minSubGroup" if gang.min_member is None else "minMember"
        with contextlib.suppress(Forbidden):
            crd = reader.get(Get(GROUP_CRD.gvk, decision.pod.namespace, self.crd_name))
            versions = (
                [each for each in crd.parts("spec.versions") if each.text("name") == self.kind.version] if crd else []
            )
            if not any(each.integer(f"{semi_preemptible.SPEC_SCHEMA}.{field}.minimum", 0) for each in versions):
                return gang
        return replace(gang, min_subgroups=1) if gang.min_member is None else replace(gang, min_member=1)

    def why_refused(self, preemptibility: str, decision: Decision, group: str, reader: Reader) -> str:
        is_semi = preemptibility == keys.SEMI_PREEMPTIBLE
        return semi_preemptible.why_unsupported(self, decision, group, reader) if is_semi else ""


def top_owner_yaml(source: Object) -> str:
    """The value of `TOP_OWNER`."""
    values = {"name": source.name, "uid": source.uid, **source.gvk._asdict()}
    return "".join([f"{field}: {_yaml_scalar(value)}\n" for field, value in values.items()])


def _yaml_scalar(text: str) -> str:
    # PyYAML leaves `y` and `1e3` unquoted, which KAI's Go parser reads as a boolean and a number.
    return text if _PLAIN.fullmatch(text) and not _NOT_A_STRING.fullmatch(text) else json.dumps(text)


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


@memoized
def _leaf_minimums(stored: Object) -> dict[str, int]:
    subgroups = stored.parts("spec.subGroups")
    parents = {each.text("parent") for each in subgroups}
    return {name: each.integer("minMember", 0) for each in subgroups if (name := each.text("name")) not in parents}
