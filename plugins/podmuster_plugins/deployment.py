"""Deployment: replicas serve on their own, so each gets its own group."""

from grouper.api import Gang, Group, Kind, Object, Workload, plugin


@plugin(
    Kind("apps", "v1", "Deployment", plural="deployments", fields=()),
    through=[Kind("apps", "v1", "ReplicaSet", plural="replicasets", fields=())],
)
def deployment(_: Workload) -> Gang:
    return Gang(default_priority="inference")


@deployment.group
def _group(_workload: Workload, _pod: Object) -> Group:
    return Group(per_pod=True)
