"""Whether each CRD that podmuster needs is served, with the right scope and fields."""

from __future__ import annotations

from collections.abc import Iterable

from binder.model import BIND_REQUESTS
from kubeio.discovery import Discovery
from kubeio.errors import NotServed
from kubeio.resources import Gvk, Json, Resource
from podmuster.inspect.doctor.findings import Expected, Finding, Findings

CRDS = Resource(
    Gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition"), "customresourcedefinitions", namespaced=False
)


async def check_crds(expected: Expected) -> Findings:
    wanted: list[tuple[Gvk, bool, Iterable[str], str]] = []
    for target in expected.decider.enabled if "grouper" in expected.components else ():
        if groups := target.groups:
            fields = [f"spec.{field}" for fields in groups.managed_fields.values() for field in fields]
            wanted.append((groups.kind.gvk, True, fields, target.name))
        if target.queues:
            wanted.append((target.queues.kind.gvk, target.queues.namespaced, (), target.name))
    if "binder" in expected.components:
        installer = next(target.name for target in expected.decider.targets if target.uses_binder)
        wanted.append((BIND_REQUESTS.gvk, True, ("status.phase", "status.reason", "status.failedAttempts"), installer))
    for each in wanted:
        yield await _crd(expected, *each)


async def _crd(expected: Expected, gvk: Gvk, namespaced: bool, fields: Iterable[str], installer: str) -> Finding:  # noqa: FBT001
    try:
        resource = await Discovery(expected.client).resolve(gvk)
    except NotServed:
        return Finding("fail", "CRDs", f"{gvk} is not installed", f"install {installer}, or turn it off in podmuster")
    if gvk.version not in ("*", resource.gvk.version):
        return Finding(
            "fail", "CRDs", f"{resource} is served as {resource.gvk.version}, not {gvk.version}", f"upgrade {installer}"
        )
    if resource.namespaced != namespaced:
        scope = "namespaced" if resource.namespaced else "cluster-scoped"
        return Finding(
            "fail", "CRDs", f"{resource} is {scope}, which {installer}'s is not", f"install {installer}'s own CRD"
        )
    crd = await expected.client.get(CRDS, ("", str(resource)))
    versions = crd["spec"]["versions"] if crd else []
    schema: Json = next(
        (each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == resource.gvk.version), {}
    )
    if crd and (lacking := [field for field in fields if not _keeps(schema, field)]):
        return Finding(
            "warn", "CRDs", f"{resource} would drop {', '.join(lacking)}", f"upgrade {installer} and its CRDs"
        )
    return Finding("ok", "CRDs", f"{resource} is served, with the right scope and fields")


def _keeps(schema: Json, path: str) -> bool:
    for field in path.split("."):
        if field not in schema.get("properties", {}):
            return bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        schema = schema["properties"][field]
    return True
