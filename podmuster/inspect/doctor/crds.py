"""Whether each CRD that podmuster needs is served, with the fields that it writes and none that it does not know."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from binder.model import BIND_REQUESTS, REQUEST_FIELDS
from grouper.model.groups import VariesByRelease
from grouper.model.traits import HasQueues, UsesBinder
from kubeio.discovery import Discovery
from kubeio.errors import NotServed
from kubeio.resources import CRDS, Gvk, Json
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from podmuster.schedulers import missing_schedulers

KnownFields = Mapping[str, Sequence[str] | None]


class Wanted(NamedTuple):
    gvk: Gvk
    installer: str
    namespaced: bool = True
    written: Sequence[str] = ()
    known: KnownFields | None = None
    """Every field of the spec, each with those below it if they matter. None if the schema is not followed."""
    if_unknown: str = ""
    """What comes of a field that is not known."""


async def check_crds(expected: Expected) -> Findings:
    wanted, targets = [], list(expected.decider.enabled) if "grouper" in expected.components else []
    async for missing in missing_schedulers(expected.decider, Discovery(expected.client)):
        if missing.target in targets:
            targets.remove(missing.target)
            yield Finding("fail", "CRDs", missing.cause, missing.remedy)
    for target in targets:
        if groups := target.groups:
            managed = [field for fields in groups.managed_fields.values() for field in fields]
            known = (
                dict.fromkeys((*managed, groups.queue_field)) | dict(groups.other_fields)
                if isinstance(groups, VariesByRelease)
                else None
            )
            written = [f"spec.{field}" for field in managed]
            wanted.append(Wanted(groups.kind.gvk, target.name, True, written, known, "no workload can set that"))
        if isinstance(target, HasQueues):
            wanted.append(
                Wanted(target.queues.kind.gvk, target.name, target.queues.namespaced or target.queues.in_any_namespace)
            )
    if "binder" in expected.components:
        installer = next(target.name for target in expected.decider.targets if isinstance(target, UsesBinder))
        ignored, status = expected.binder.ignored_fields, ("status.phase", "status.reason", "status.failedAttempts")
        known = {
            field: below and (*below, *(each.partition(".")[2] for each in ignored if each.startswith(f"{field}.")))
            for field, below in (dict.fromkeys(ignored) | dict(REQUEST_FIELDS)).items()
        }
        wanted.append(Wanted(BIND_REQUESTS.gvk, installer, True, status, known, "a request that sets that fails"))
    for each in wanted:
        async for finding in _check(expected, each):
            yield finding


async def _check(expected: Expected, wanted: Wanted) -> Findings:
    gvk, installer = wanted.gvk, wanted.installer
    try:
        resource = await Discovery(expected.client).resolve(gvk)
    except NotServed:
        yield Finding("fail", "CRDs", f"{gvk} is not installed", f"install {installer}, or turn it off in podmuster")
        return
    if gvk.version not in ("*", resource.gvk.version):
        text = f"{resource} is served as {resource.gvk.version}, not {gvk.version}"
        yield Finding("fail", "CRDs", text, f"upgrade {installer}")
        return
    if resource.namespaced != wanted.namespaced:
        text = f"{resource} is {'namespaced' if resource.namespaced else 'cluster-scoped'}, which {installer}'s is not"
        yield Finding("fail", "CRDs", text, f"install {installer}'s own CRD")
        return
    crd = await expected.client.get(CRDS, ("", str(resource)))
    versions = crd["spec"]["versions"] if crd else []
    schema: Json = next(
        (each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == resource.gvk.version), {}
    )
    if lacking := [field for field in wanted.written if crd and not _keeps(schema, field)]:
        yield Finding(
            "warn", "CRDs", f"{resource} would drop {', '.join(lacking)}", f"upgrade {installer} and its CRDs"
        )
    if unknown := list(_unknown(schema, wanted.known) if wanted.known else ()):
        text = f"{resource} has {', '.join(unknown)}, which podmuster does not know, so {wanted.if_unknown}"
        yield Finding("warn", "CRDs", text, f"this {installer} is newer than podmuster; upgrade podmuster")
    if not (lacking or unknown):
        yield Finding("ok", "CRDs", f"{resource} is served, with the right scope and fields")


def _unknown(schema: Json, known: KnownFields) -> Iterator[str]:
    for field, part in _properties(_properties(schema).get("spec", {})).items():
        if field not in known:
            yield f"spec.{field}"
        elif below := known[field]:
            yield from (f"spec.{field}.{name}" for name in _properties(part) if name not in below)


def _properties(schema: Json) -> Json:
    """Those of an object, or of the items of a list."""
    properties: Json = schema.get("items", schema).get("properties", {})
    return properties


def _keeps(schema: Json, path: str) -> bool:
    for field in path.split("."):
        if field not in schema.get("properties", {}):
            return bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        schema = schema["properties"][field]
    return True
