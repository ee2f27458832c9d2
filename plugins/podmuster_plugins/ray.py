"""RayCluster, RayJob and RayService: the head, and a leaf for each worker group.

A replica with several hosts is useless in part. So unless it starts with the head, it is a gang of its own.
"""

from collections.abc import Iterator, Sequence

from grouper.api import (
    JOB,
    POD,
    Fields,
    Gang,
    Group,
    Kind,
    NotYet,
    Object,
    Remaining,
    Sample,
    Subgroup,
    Topology,
    Workload,
    current_group,
    keys,
    parse_integer,
    plugin,
    subgroup_name,
)

GROUP_LABEL = "ray.io/group"
CLUSTER_LABEL = "ray.io/cluster"
REPLICA_LABEL, REPLICA_INDEX_LABEL = "ray.io/worker-group-replica-name", "ray.io/worker-group-replica-index"
FAULT_TOLERANT = "ray.io/ft-enabled"
PRIORITY_LABEL = "ray.io/priority-class-name"
HEAD = "headgroup"
WORKER_FIELDS = ("groupName", "replicas", "minReplicas", "maxReplicas", "numOfHosts", "suspend", "suspended")
FIELDS = {
    "RayCluster": (
        "spec.enableInTreeAutoscaling",
        "spec.gcsFaultToleranceOptions",
        "spec.headGroupSpec.template.metadata.annotations",
        *(f"spec.workerGroupSpecs.{field}" for field in (*WORKER_FIELDS, "template.metadata.annotations")),
    ),
    "RayJob": ("status.rayClusterName",),
    "RayService": ("status.activeServiceStatus.rayClusterName", "status.pendingServiceStatus.rayClusterName"),
}
KINDS = {
    (kind, version): Kind(
        "ray.io",
        version,
        kind,
        plural=plural,
        fields=FIELDS[kind],
        pod_label="ray.io/cluster" if kind == "RayCluster" else "",
    )
    for kind, plural in (("RayCluster", "rayclusters"), ("RayJob", "rayjobs"), ("RayService", "rayservices"))
    for version in ("v1", "v1alpha1")
}


@plugin(*KINDS.values(), through=[JOB], reads=[POD])
def ray(workload: Workload) -> Gang:
    priority = workload.owner.labels.get(PRIORITY_LABEL)
    if workload.group.per_pod:
        return Gang(priority=priority)
    cluster: Object = workload.group.params["cluster"]
    is_fault_tolerant = cluster.annotations.get(FAULT_TOLERANT, "").lower() == "true"
    serves = workload.owner.kind == "RayService" or is_fault_tolerant or cluster.has("spec.gcsFaultToleranceOptions")
    survives = workload.owner.kind == "RayCluster"  # a RayJob fails when it loses its head
    if "workers" in workload.group.params:
        workers = dict(_worker_groups(cluster))[workload.group.params["workers"]]
        hosts, topology = workers.integer("numOfHosts"), _placement(workers)
        return Gang(hosts, topology=topology, priority=priority, serves=serves, survives_eviction=survives)
    autoscaled = cluster.flag("spec.enableInTreeAutoscaling")
    leaves = [Subgroup(HEAD, 1, topology=_placement(cluster.part("spec.headGroupSpec")))]
    for name, workers in _worker_groups(cluster):
        pods = _fewest_replicas(workers, autoscaled=autoscaled) * workers.integer("numOfHosts", 1)
        if (pods or autoscaled) and not (workers.flag("suspend") or workers.flag("suspended")):
            leaves.append(Subgroup(subgroup_name(name), pods, topology=_placement(workers)))
    minimum = sum(leaf.min_member or 0 for leaf in leaves)
    return Gang(minimum, subgroups=leaves, priority=priority, serves=serves, survives_eviction=survives)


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
    if REPLICA_LABEL in pod.labels and _is_a_gang_of_its_own(workload, cluster, pod):
        params = {"cluster": cluster, "workers": pod.labels[GROUP_LABEL]}
        return Group(name=_replica_group(workload, cluster, pod), params=params, delete_when_empty=True)
    is_apart = owner.kind == "RayService" and _starts_beside_another(workload, cluster, pod)
    return Group(
        name=Group.usual_name(cluster) if is_apart else None,
        params={"cluster": cluster},
        delete_when_empty=owner.kind != "RayCluster",
    )


def _replica_group(workload: Workload, cluster: Object, pod: Object) -> str:
    return workload.stored_name(f"{Group.usual_name(cluster)}-{pod.labels.get(REPLICA_LABEL, '')}")


def _is_a_gang_of_its_own(workload: Workload, cluster: Object, pod: Object) -> bool:
    """Whether the pod's replica has several hosts, and is not one of those that start with the head."""
    name, replica = pod.labels.get(GROUP_LABEL, ""), pod.labels[REPLICA_LABEL]
    workers = dict(_worker_groups(cluster)).get(name)
    # A level that the whole cluster requires would not tie a second group to the head's domain.
    if workers is None or workers.integer("numOfHosts", 1) < 2 or workload.owner.annotations.get(keys.REQUIRED_LEVEL):
        return False
    own = _replica_group(workload, cluster, pod)
    # A pod that is settled need not look at its siblings, whose every change would have it decided again.
    if pod.uid and (current := current_group(pod)):
        return current == own
    others = _live_pods(workload, cluster, name)
    for host in others:
        if host.labels.get(REPLICA_LABEL) == replica and (current := current_group(host)):
            return current == own
    if _has_bound_head(workload, cluster):
        return True
    # The watch may not show the replicas that were created just before this one, so a new pod goes by its index.
    ahead = {each.labels.get(REPLICA_LABEL) for each in others if current_group(each) or _index(each) < _index(pod)}
    place = len(ahead) if pod.uid else max(len(ahead), _index(pod))
    if place < _fewest_replicas(workers, autoscaled=cluster.flag("spec.enableInTreeAutoscaling")):
        return False
    raise NotYet(f"its replica is beyond the minimum of {cluster}, so it waits until the head has a node")


def _index(pod: Object) -> int:
    return parse_integer(pod.labels.get(REPLICA_INDEX_LABEL)) or 0


def _live_pods(workload: Workload, cluster: Object, group: str) -> Sequence[Object]:
    found = workload.cluster.labelled(POD, {CLUSTER_LABEL: cluster.name, GROUP_LABEL: group})
    return [pod for pod in found if not (pod.finished or pod.terminating)]


def _has_bound_head(workload: Workload, cluster: Object) -> bool:
    return any(pod.text("spec.nodeName") for pod in _live_pods(workload, cluster, HEAD))


@ray.remaining
def _without_replicas_of_their_own(workload: Workload, gang: Gang) -> Remaining:
    """A replica that started with the head may be removed or replaced, and its place in the leaf then stays empty."""
    if not gang.subgroups:
        return {}
    cluster: Object = workload.group.params["cluster"]
    remaining: dict[str | None, int | None] = {}
    for name, workers in _worker_groups(cluster):
        hosts, leaf = workers.integer("numOfHosts", 1), gang.leaf(subgroup_name(name))
        pods = _live_pods(workload, cluster, name) if hosts > 1 and leaf else ()
        apart = [pod for pod in pods if current_group(pod) == _replica_group(workload, cluster, pod)]
        inside = sum(bool(current_group(pod)) for pod in pods) - len(apart)
        if any(REPLICA_LABEL in pod.labels for pod in pods) and _has_bound_head(workload, cluster):
            remaining[leaf] = inside
        elif apart:
            replicas = len({pod.labels.get(REPLICA_LABEL) for pod in apart})
            remaining[leaf] = max((gang.by_name[leaf].min_member or 0) - replicas * hosts, inside)
    return remaining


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
        named = current_group(sibling)
        if named == own or (
            named not in (None, _replica_group(workload, cluster, sibling)) and sibling.text("spec.nodeName")
        ):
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
