"""RoleBasedGroup: a group for each instance of a role, with a leaf for each of its components.

A role that is a Deployment, a StatefulSet or a LeaderWorkerSet is left to that kind's plugin.
"""

import json
from collections.abc import Iterator
from typing import Any

from grouper.api import Fields, Gang, Kind, Object, Sample, Subgroup, Workload, plugin, subgroup_name, wrapper

GROUP = "workloads.x-k8s.io"
COMPONENT_LABEL = "rbg.workloads.x-k8s.io/component-name"
DEPENDS_ON = "rolebasedgroup.workloads.x-k8s.io/component-depends-on"
COMPONENTS = "spec.components"
ROLE_INSTANCE = Kind(
    GROUP,
    "*",
    "RoleInstance",
    plural="roleinstances",
    fields=[f"{COMPONENTS}.{field}" for field in ("name", "size", "annotations", "template.metadata.annotations")],
)

role_based_group = wrapper(
    "role_based_group",
    *(
        Kind(GROUP, "*", kind, plural=f"{kind.lower()}s", fields=())
        for kind in ("RoleBasedGroup", "RoleBasedGroupSet", "RoleInstanceSet")
    ),
)


@plugin(ROLE_INSTANCE)
def role_instance(workload: Workload) -> Gang:
    leaves = [
        Subgroup(subgroup_name(each.text("name", required=True)), each.integer("size", 1), stage=_stage(each))
        for each in workload.owner.parts(COMPONENTS)
        if each.integer("size", 1)
    ]
    pods = sum(leaf.min_member or 0 for leaf in leaves)
    return Gang(
        max(pods, 1),
        subgroups=leaves if len(leaves) > 1 else (),
        total=None if any(leaf.stage for leaf in leaves) else pods or None,
        default_priority="inference",
        survives_eviction=True,
    )


def _stage(component: Fields) -> str | None:
    annotations = {**component.strings("template.metadata.annotations"), **component.strings("annotations")}
    try:
        awaited = sorted(json.loads(annotations.get(DEPENDS_ON) or "{}").get("startAfter") or ())
        return f"after {' and '.join(awaited)} is Ready" if awaited else None
    except (ValueError, TypeError, AttributeError, RecursionError):
        remedy = 'give JSON such as {"startAfter": ["leader"]}'
        raise component.invalid("annotations", f"has a {DEPENDS_ON} that cannot be read; {remedy}") from None


@role_instance.leaf
def _leaf(_workload: Workload, pod: Object, gang: Gang) -> str | None:
    name = pod.labels.get(COMPONENT_LABEL)
    return gang.leaf(subgroup_name(name)) if name else None


@role_instance.samples
def _a_pod_of_each_component(workload: Workload) -> Iterator[Sample]:
    for each in workload.owner.parts(COMPONENTS):
        yield Sample(each.part("template"), {COMPONENT_LABEL: each.text("name")})


@role_based_group.contents
def _first_instances(workload: Workload) -> Iterator[dict[str, Any]]:
    """Of each role that has one of the three patterns. Its other instances are alike."""
    owner = workload.owner
    shared = {each.text("name"): each.part("template").data for each in owner.parts("spec.roleTemplates")}
    for role in owner.parts("spec.roles"):
        pattern = role.part("leaderWorkerPattern" if role.has("leaderWorkerPattern") else "standalonePattern")
        template = pattern.part("template").data or shared.get(pattern.text("templateRef.name"))
        sizes = {"leader": 1, "worker": pattern.integer("size", 1) - 1} if template else {}
        components = [each.data for each in role.parts("customComponentsPattern.components")]
        components += [{"name": name, "size": size, "template": template} for name, size in sizes.items() if size]
        if components:
            metadata = {"name": f"{owner.name}-{role.text('name', required=True)}-0"}
            kind = {"apiVersion": owner.gvk.api_version, "kind": ROLE_INSTANCE.kind}
            yield kind | {"metadata": metadata, "spec": {"components": components}}
