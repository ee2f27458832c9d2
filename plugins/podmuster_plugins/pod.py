"""A bare pod with the pods that it owns, a Spark driver with its executors among them."""

from grouper.api import POD, Gang, Group, Object, Workload, plugin


@plugin(POD, default_group=True)
def pod(workload: Workload) -> Gang:
    return Gang(total=1 if workload.group.params["alone"] else None)


@pod.group
def _group(workload: Workload, member: Object) -> Group:
    if "spark-app-name" not in member.labels or "spark-app-selector" not in member.labels:
        return Group(params={"alone": member.uid == workload.owner.uid})
    return Group(name=member.labels["spark-app-selector"] or None, params={"alone": False})
