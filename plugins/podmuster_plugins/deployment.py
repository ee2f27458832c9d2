"""Deployment, and the kinds that stand in for it: replicas serve on their own, so each gets its own group."""

from collections.abc import Iterator

from grouper.api import Gang, Group, Kind, NotYet, Object, Sample, Workload, plugin

DEPLOYMENT = Kind("apps", "v1", "Deployment", plural="deployments", fields=())
CLONE_SET = Kind("apps.kruise.io", "v1alpha1", "CloneSet", plural="clonesets", fields=())
OWN_GROUP = Group(per_pod=True)


@plugin(
    DEPLOYMENT,
    Kind("argoproj.io", "v1alpha1", "Rollout", plural="rollouts", fields=()),
    CLONE_SET,
    through=[Kind("apps", "v1", "ReplicaSet", plural="replicasets", fields=())],
    gang_by_annotation=True,
)
def deployment(_: Workload) -> Gang:
    return Gang(default_priority="inference", serves=True)


@deployment.group
def _group(_workload: Workload, _pod: Object) -> Group:
    return OWN_GROUP


@deployment.samples
def _replica(workload: Workload) -> Iterator[Sample]:
    owner = workload.owner
    holder: Object | None = owner
    if name := owner.text("spec.workloadRef.name"):
        holder = workload.cluster.get(DEPLOYMENT, name)
    if holder is None:
        raise NotYet(f"{owner} takes its pod template from the Deployment {name}; add that to the input")
    revision = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": f"{owner.name}-xxxxx"},
        "spec": {"replicas": owner.integer("spec.replicas", 1)},
    }
    yield Sample(holder.part("spec.template"), via=[] if owner.kind == CLONE_SET.kind else [revision])
