"""RayCluster, RayJob and RayService: the head, and a leaf for each worker group."""

from collections.abc import Iterator

from grouper.api import (
    JOB,
    POD_GROUP,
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
    plugin,
    subgroup_name,
)

GROUP_LABEL = "ray.io/group"
PRIORITY_LABEL = "ray.io/priority-class-name"
HEAD = "headgroup"
WORKER_FIELDS = ("groupName", "replicas", "minReplicas", "numOfHosts", "suspend", "suspended")
FIELDS = {
    "RayCluster": (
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


@plugin(*KINDS.values(), through=[JOB], reads=[POD_GROUP])
def ray(workload: Workload) -> Gang:
    cluster: Object = workload.group.params["cluster"]
    leaves = [Subgroup(HEAD, 1, topology=_placement(cluster.part("spec.headGroupSpec")))]
    for name, workers in _worker_groups(cluster):
        replicas = workers.integer("minReplicas", 0) or workers.integer("replicas", 0)
        if replicas and not (workers.flag("suspend") or workers.flag("suspended")):
            pods = replicas * (workers.integer("numOfHosts", 1) or 1)
            leaves.append(Subgroup(subgroup_name(name), pods, topology=_placement(workers)))
    stored = workload.cluster.get(POD_GROUP, Group.usual_name(workload.owner))
    is_legacy = stored is not None and not stored.part("spec").data.get("subGroups")
    return Gang(
        sum(leaf.min_member or 0 for leaf in leaves),
        subgroups=() if is_legacy else leaves,
        priority=workload.owner.labels.get(PRIORITY_LABEL),
    )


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
def _sizing_cluster(workload: Workload, _: Object) -> Group:
    owner = workload.owner
    if owner.kind == "RayCluster":
        return Group(params={"cluster": owner})
    own = next((each for each in workload.chain if each.kind == "RayCluster"), None)
    name = next(filter(None, map(owner.text, FIELDS[owner.kind])), "")
    # A cached status may lag, so the pod's own cluster stands in while it names none.
    cluster = workload.cluster.get(KINDS["RayCluster", owner.gvk.version], name) if name else own
    if cluster is None:
        missing = f"RayCluster/{name} does not exist yet" if name else f"the status of {owner} names no RayCluster yet"
        raise NotYet(f"{missing}; if that lasts, see the KubeRay operator's log")
    return Group(params={"cluster": cluster})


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
