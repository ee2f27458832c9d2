"""Small CRDs of our own, in place of those of KAI and of the operators that the sandbox does not run."""

from __future__ import annotations

from collections.abc import Iterable

from grouper.api import Kind
from kubeio.resources import Json

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_TEXT = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 0}
_LABEL = {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
_SERVED_VERSIONS = {
    "apps.nvidia.com": ("v1alpha1",),
    "nvidia.com": ("v1alpha1", "v1beta1"),
    "ome.io": ("v1beta1",),
    "run.ai": ("v1alpha1", "v2alpha1"),
    "serving.kserve.io": ("v1alpha1", "v1alpha2", "v1beta1"),
    "workload.codeflare.dev": ("v1beta2",),
    "workloads.x-k8s.io": ("v1alpha1", "v1alpha2"),
}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def crd(
    group: str,
    kind: str,
    plural: str,
    versions: Iterable[str],
    *,
    cluster: bool = False,
    spec: Json | None = None,
    columns: Iterable[str] = (),
) -> Json:
    """With a `spec` schema it also gets a status subresource. Without one it holds anything."""
    served = {
        "served": True,
        "schema": {"openAPIV3Schema": _object(spec=spec, status=_ANYTHING) if spec else _ANYTHING},
        "subresources": {"status": {}} if spec else {},
        "additionalPrinterColumns": [
            {"name": path.rpartition(".")[2], "type": "string", "jsonPath": path} for path in columns
        ],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        },
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Cluster" if cluster else "Namespaced",
            "versions": [served | {"name": version, "storage": index == 0} for index, version in enumerate(versions)],
        },
    }


def scheduler_crds() -> list[Json]:
    topology = _object(topology=_TEXT, requiredTopologyLevel=_TEXT, preferredTopologyLevel=_TEXT)
    minimums = {"minMember": _COUNT, "minSubGroup": _COUNT, "topologyConstraint": topology}
    pod_group = _object(
        **minimums,
        **dict.fromkeys(("queue", "priorityClassName", "preemptionDelay", "stalenessGracePeriod"), _TEXT),
        preemptibility={"type": "string", "enum": ["preemptible", "non-preemptible"]},
        markUnschedulable={"type": "boolean"},
        schedulingBackoff={"type": "integer"},
        subGroups={"type": "array", "items": _object(name=_LABEL, parent=_LABEL, **minimums) | {"required": ["name"]}},
    )
    group = "scheduling.run.ai"
    return [
        crd(
            group,
            "PodGroup",
            "podgroups",
            ["v2alpha2"],
            spec=pod_group,
            columns=[".spec.queue", ".spec.minMember", ".spec.minSubGroup"],
        ),
        crd(
            group,
            "BindRequest",
            "bindrequests",
            ["v1alpha2"],
            spec=_ANYTHING,
            columns=[".spec.selectedNode", ".status.phase"],
        ),
        crd(group, "Queue", "queues", ["v2"], cluster=True, spec=_ANYTHING, columns=[".spec.parentQueue"]),
        crd("kai.scheduler", "Topology", "topologies", ["v1alpha1"], cluster=True, spec=_ANYTHING),
    ]


def workload_crds(kinds: Iterable[Kind]) -> list[Json]:
    """One for each custom kind that has a plural."""
    versions: dict[tuple[str, str, str], dict[str, None]] = {}
    for kind in kinds:
        if "." in kind.group and kind.plural:
            served = _SERVED_VERSIONS.get(kind.group, ("v1",)) if kind.version == "*" else (kind.version,)
            versions.setdefault((kind.group, kind.kind, kind.plural), {}).update(dict.fromkeys(served))
    return [crd(*names, served, cluster=names[1] == "Karta") for names, served in versions.items()]
