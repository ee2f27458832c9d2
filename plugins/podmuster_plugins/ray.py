"""RayCluster, RayJob and RayService: the head, and a leaf for each worker group."""

from collections.abc import Iterator

from grouper.api import (
    JOB,
    POD,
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
    current_group,
    plugin,
    subgroup_name,
)

GROUP_LABEL = "ray.io/group"
CLUSTER_LABEL = "ray.io/cluster"
PRIORITY_LABEL = "ray.io/priority-class-name"
HEAD = "headgroup"
WORKER_FIELDS = ("groupName", "replicas", "minReplicas", "maxReplicas", "numOfHosts", "suspend", "suspended")
FIELDS = {
    "RayCluster": (
        "spec.enableInTreeAutoscaling",
        "spec.headGroupSpec.template.metadata.annotations",
        *(f"spec.workerGroupSpecs.{field}" for field in (*WORKER_FIELDS, "template.metadata.annotations")),
    ),
    "RayJob": ("status.rayClusterName",),
    "RayService": ("status.activeServiceStatus.rayClusterName", "status.pendingServiceStatus.rayClusterName"),
}
KINDS = {
    (kind, version): Kind("ray.io", version, kind, plural=plural, fields=FIELDS[kind])
    for kind, plural in (("RayCluster", "rayclusters"), ("RayJob", "rayjobs"), ("RayService", "rayservices"))
    for version in ("v1", "v1alpha1")
}


@plugin(*KINDS.values(), through=[JOB], reads=[POD])
def ray(workload: Workload) -> Gang:
    priority = workload.owner.labels.get(PRIORITY_LABEL)
    if workload.group.per_pod:
        return Gang(priority=priority)
    cluster: Object = workload.group.params["cluster"]
    autoscaled = cluster.flag("spec.enableInTreeAutoscaling")
    leaves = [Subgroup(HEAD, 1, topology=_placement(cluster.part("spec.headGroupSpec")))]
    for name, workers in _worker_groups(cluster):
        pods = _fewest_replicas(workers, autoscaled=autoscaled) * workers.integer("numOfHosts", 1)
        if (pods or autoscaled) and not (workers.flag("suspend") or workers.flag("suspended")):
            leaves.append(Subgroup(subgroup_name(name), pods, topology=_placement(workers)))
    return Gang(sum(leaf.min_member or 0 for leaf in leaves), subgroups=leaves, priority=priority)


def _fewest_replicas(workers: Fields, *, autoscaled: bool) -> int:
    """How many replicas of a worker group must start with the head."""
    # The CRD defaults `minReplicas` to 0, so that is taken at its word only where the autoscaler sets `replicas`.
    least = workers.integer("minReplicas", 0)
    wanted = least if least or autoscaled else workers.integer("replicas", 0)
    return min(wanted, workers.integer("maxReplicas", wanted))


def _worker_groups(cluster: Fields) -> Iterator[tuple[str, Fields]]:
    for position, workers in enumerate(cluster.parts("spec.workerGroupSpecs")):
        yield workers.text("groupName") or f"worker-group-{position}", workers


def _placement(group: Fields) -> Topology | None:
    topology = Topology.placement(group.strings("template.metadata.annotations"))
    if topology.has_level and not topology.name:
        raise group.invalid(
            "template.metadata.annotations", "has a placement level; add kai.scheduler/topology beside it"
        )
    return topology.if_complete()


@ray.group
def _group(workload: Workload, pod: Object) -> Group:
    owner = workload.owner
    if workload.chain[0].kind == JOB.kind:
        return Group(per_pod=True)  # a submitter comes after its cluster, and a Redis clean-up after it has gone
    cluster = next((each for each in workload.chain if each.kind == "RayCluster"), None) or _named_cluster(workload)
    is_apart = owner.kind == "RayService" and _starts_beside_another(workload, cluster, pod)
    return Group(
        name=Group.usual_name(cluster) if is_apart else None,
        params={"cluster": cluster},
        delete_when_empty=owner.kind != "RayCluster",
    )


def _named_cluster(workload: Workload) -> Object:
    owner = workload.owner
    name = next(filter(None, map(owner.text, FIELDS[owner.kind])), "")
    if cluster := workload.cluster.get(KINDS["RayCluster", owner.gvk.version], name):
        return cluster
    missing = f"RayCluster/{name} does not exist yet" if name else f"the status of {owner} names no RayCluster yet"
    raise NotYet(f"{missing}; if that lasts, see the KubeRay operator's log")


def _starts_beside_another(workload: Workload, cluster: Object, pod: Object) -> bool:
    """Whether this is the new one of the two clusters that an upgrade runs, which needs a group of its own.

    The service's status changes when the new cluster takes over, so a cluster that has begun keeps to its pods' group.
    """
    own, current = workload.stored_name(Group.usual_name(cluster)), current_group(pod) if pod.uid else None
    is_beside = workload.owner.text(FIELDS["RayService"][0]) not in ("", cluster.name)
    # A pod that is settled need not look at its siblings, whose every change would have it decided again.
    if current == own or (current and (pod.text("spec.nodeName") or not is_beside)):
        return current == own
    for sibling in workload.cluster.labelled(POD, {CLUSTER_LABEL: cluster.name}):
        if (named := current_group(sibling)) == own or (named and sibling.text("spec.nodeName")):
            return named == own
    return is_beside


@ray.leaf
def _leaf(_: Workload, pod: Object, gang: Gang) -> str | None:
    return gang.leaf(subgroup_name(pod.labels[GROUP_LABEL])) if GROUP_LABEL in pod.labels else None


@ray.samples
def _one_of_each_group(workload: Workload) -> Iterator[Sample]:
    owner, via = workload.owner, []
    cluster: Fields = owner
    if owner.kind != "RayCluster":
        field = "spec.rayClusterSpec" if owner.kind == "RayJob" else "spec.rayClusterConfig"
        if not owner.has(field):
            raise NotYet(f"{owner} has no {field}, so only KubeRay will know its cluster")
        name = next(filter(None, map(owner.text, FIELDS[owner.kind])), f"{owner.name}-cluster")
        identity = {"apiVersion": owner.gvk.api_version, "kind": "RayCluster", "metadata": {"name": name}}
        cluster = Fields(identity | {"spec": owner.part(field).data})
        via = [cluster.data]
    for name, group in [(HEAD, cluster.part("spec.headGroupSpec")), *_worker_groups(cluster)]:
        yield Sample(group.part("template"), {GROUP_LABEL: name}, via=via)
