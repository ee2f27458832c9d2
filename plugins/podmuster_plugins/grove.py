"""Grove: one group for each PodGang, with a subgroup for each clique."""

from collections.abc import Iterator
from typing import Any

from grouper.api import (
    Fields,
    Gang,
    Group,
    Kind,
    NotYet,
    Object,
    Sample,
    Subgroup,
    Topology,
    Workload,
    canonical_duration,
    keys,
    memoized,
    plugin,
    subgroup_name,
)

GANG_LABEL = "grove.io/podgang"
CLIQUE_LABEL = "grove.io/podclique"
TOPOLOGY_ANNOTATION = "grove.io/topology-name"
POD_GANG = Kind("scheduler.grove.io", "v1alpha1", "PodGang", plural="podgangs")
POD_CLIQUE = Kind("grove.io", "v1alpha1", "PodClique", plural="podcliques", fields=())


@plugin(
    Kind("grove.io", "v1alpha1", "PodCliqueSet", plural="podcliquesets", fields=()),
    Kind("grove.io", "v1alpha1", "PodGangSet", plural="podgangsets", fields=()),
    through=[
        POD_CLIQUE,
        Kind("grove.io", "v1alpha1", "PodCliqueScalingGroup", plural="podcliquescalinggroups", fields=()),
    ],
    reads=[POD_GANG],
)
def grove(workload: Workload) -> Gang:
    clique_set = workload.owner
    pod_gang = workload.group.source or clique_set
    labels = {**clique_set.labels, **pod_gang.labels}
    annotations = {**clique_set.annotations, **pod_gang.annotations}
    preemptibility = labels.get(keys.PREEMPTIBILITY)
    if preemptibility not in (None, *keys.ALL_PREEMPTIBILITY_VALUES):
        remedy = "set it to preemptible, non-preemptible or semi-preemptible"
        raise clique_set.invalid(f"the label {keys.PREEMPTIBILITY}", f"is {preemptibility!r}; {remedy}")
    subgroups = list(_subgroups(pod_gang))
    return Gang(
        sum(subgroup.min_member or 0 for subgroup in subgroups),
        subgroups=subgroups,
        priority=labels.get(keys.PRIORITY, pod_gang.text("spec.priorityClassName") or None),
        preemptibility=preemptibility,
        preemption_delay=canonical_duration(annotations.get(keys.PREEMPTION_DELAY, ""), negative=False),
        topology=(_packing(pod_gang.part("spec"), pod_gang) or Topology()).filled_from(Topology.placement(annotations)),
        inherits=clique_set,
    )


def _subgroups(pod_gang: Object) -> Iterator[Subgroup]:
    parents: dict[str, str] = {}
    for config in pod_gang.parts("spec.topologyConstraintGroupConfigs"):
        name = subgroup_name(config.text("name", required=True))
        if cliques := config.texts("podGroupNames"):
            parents |= dict.fromkeys(cliques, name)
            yield Subgroup(name, min_subgroups=len(cliques), topology=_packing(config, pod_gang))
    for clique in pod_gang.parts("spec.podgroups"):
        name, minimum = clique.text("name", required=True), clique.integer("minReplicas")
        yield Subgroup(subgroup_name(name), minimum, parent=parents.get(name), topology=_packing(clique, pod_gang))


def _packing(holder: Fields, pod_gang: Object) -> Topology | None:
    pack = holder.part("topologyConstraint.packConstraint")
    name = pod_gang.annotations.get(TOPOLOGY_ANNOTATION) or pod_gang.annotations.get(keys.TOPOLOGY, "")
    topology = Topology(name, pack.text("required"), pack.text("preferred"))
    if topology.has_level and not name:
        raise holder.invalid("topologyConstraint", f"needs a topology; annotate the PodGang with {TOPOLOGY_ANNOTATION}")
    return topology.if_complete()


@grove.group
def _pod_gang(workload: Workload, pod: Object) -> Group:
    if not (name := pod.labels.get(GANG_LABEL)):
        raise pod.invalid(f"the label {GANG_LABEL}", "is missing; let Grove create the pod")
    if pod_gang := workload.cluster.get(POD_GANG, name):
        return Group(source=pod_gang)
    raise NotYet(f"PodGang/{name} does not exist yet; if it never comes, see the Grove operator's log")


@grove.leaf
def _clique(workload: Workload, pod: Object, gang: Gang) -> str | None:
    # A new pod is not listed yet, so its label stands in.
    clique = _listed_pods(workload.group.source or workload.owner).get(pod.name) or pod.labels.get(CLIQUE_LABEL)
    return gang.leaf(subgroup_name(clique)) if clique else None


@memoized
def _listed_pods(pod_gang: Object) -> dict[str, str]:
    listed: dict[str, str] = {}
    for clique in pod_gang.parts("spec.podgroups"):
        if not clique.has("podReferences"):
            raise clique.invalid("podReferences", "is missing; set it to a list, which may be empty")
        for reference in clique.parts("podReferences"):
            if reference.text("namespace", required=True) != pod_gang.namespace:
                raise reference.invalid("namespace", f"must be the PodGang's own, {pod_gang.namespace}")
            listed.setdefault(reference.text("name", required=True), clique.text("name"))
    return listed


@grove.samples
def _samples(workload: Workload) -> Iterator[Sample]:
    owner = workload.owner
    given = [
        pod_gang
        for pod_gang in workload.cluster.labelled(POD_GANG, {})
        if any(reference["uid"] == owner.uid for reference in pod_gang.owner_references)
    ]
    for pod_gang in given:
        for name in [clique.text("name") for clique in pod_gang.parts("spec.podgroups")] or [""]:
            clique = workload.cluster.get(POD_CLIQUE, name)
            yield Sample(labels={**(clique.labels if clique else {}), GANG_LABEL: pod_gang.name, CLIQUE_LABEL: name})
    if not given:
        yield from _base_gang(owner)


def _base_gang(clique_set: Object) -> Iterator[Sample]:
    """What Grove makes for the set's first replica."""
    template, name = clique_set.part("spec.template"), f"{clique_set.name}-0"
    prefixes = {
        clique: [f"{name}-{group.text('name')}-{index}" for index in range(min(group.integer("minAvailable", 1), 100))]
        for group in template.parts("podCliqueScalingGroups")
        for clique in group.texts("cliqueNames")
    }
    cliques = {
        f"{prefix}-{clique.text('name')}": clique
        for clique in template.parts("cliques")
        for prefix in prefixes.get(clique.text("name"), [name])
    }
    entries = [
        {"name": each, "minReplicas": clique.integer("spec.minAvailable", clique.integer("spec.replicas", 1))}
        for each, clique in cliques.items()
    ]
    pod_gang: dict[str, Any] = {
        "apiVersion": POD_GANG.gvk.api_version,
        "kind": POD_GANG.kind,
        "metadata": {"name": name, "labels": dict(clique_set.labels)},  # Grove copies them, the queue included
        "spec": {
            "priorityClassName": template.text("priorityClassName"),
            "podgroups": [entry | {"podReferences": []} for entry in entries],
        },
    }
    caveat = "Grove writes the PodGangs: this is the base gang of one replica, without the topology that Grove adds"
    for each, clique in (cliques or {"": template}).items():
        labels = {**clique.strings("labels"), GANG_LABEL: name, CLIQUE_LABEL: each}
        yield Sample(Fields({"spec": clique.part("spec.podSpec").data}), labels, beside=[pod_gang], caveat=caveat)
