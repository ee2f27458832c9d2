"""AIBrix's StormService: a group for each PodSet, which is a replica on several nodes, and one for each other pod."""

from collections.abc import Iterator
from typing import Any

from grouper.api import Gang, Group, Kind, Object, Sample, Workload, plugin, wrapper

GROUP, VERSION = "orchestration.aibrix.ai", "v1alpha1"
ROLE_SET = Kind(GROUP, VERSION, "RoleSet", plural="rolesets", fields=())
POD_SET = Kind(GROUP, VERSION, "PodSet", plural="podsets", fields=["spec.podGroupSize"])

storm_service = wrapper("storm_service", Kind(GROUP, VERSION, "StormService", plural="stormservices", fields=()))


@plugin(ROLE_SET, POD_SET)
def role_set(workload: Workload) -> Gang:
    if (pod_set := workload.group.source) is None:
        return Gang(default_priority="inference", serves=True)
    size = max(pod_set.integer("spec.podGroupSize", 1), 1)
    return Gang(size, total=size, default_priority="inference", survives_eviction=True)


@role_set.group
def _group(workload: Workload, _pod: Object) -> Group:
    nearest = workload.chain[0]
    return Group(nearest) if nearest.kind == POD_SET.kind else Group(per_pod=True)


@role_set.samples
def _a_replica_of_each_role(workload: Workload) -> Iterator[Sample]:
    owner = workload.owner
    if owner.kind == POD_SET.kind:
        yield Sample(owner.part("spec.template"))
    for role in owner.parts("spec.roles"):
        name, size = f"{owner.name}-{role.text('name', required=True)}-0", role.integer("podGroupSize", 1)
        pod_sets = [_manifest(POD_SET, name, {"podGroupSize": size})] if size > 1 else []
        yield Sample(role.part("template"), via=pod_sets)


@storm_service.contents
def _first_role_set(workload: Workload) -> Iterator[dict[str, Any]]:
    yield _manifest(ROLE_SET, f"{workload.owner.name}-roleset", workload.owner.part("spec.template.spec").data)


def _manifest(kind: Kind, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": kind.kind, "metadata": {"name": name}, "spec": spec}
