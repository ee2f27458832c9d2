"""The little that the binder keeps of each pod, request and node."""

from __future__ import annotations

import sys
from collections.abc import Mapping

import msgspec

from binder import keys
from binder.containers import Maps, maps_of
from binder.gpu_groups import group_labels
from kubeio.events import Subject
from kubeio.resources import Gvk, Json, Key, Resource

BIND_REQUESTS = Resource(Gvk("scheduling.run.ai", "v1alpha2", "BindRequest"), "bindrequests")
POD_BOUND = "PodBound"
SUCCEEDED, FAILED = "Succeeded", "Failed"

_KEPT_ANNOTATIONS = (keys.FRACTION, keys.MEMORY, keys.DEVICES, keys.DEVICE_ID, keys.RECEIVED_TYPE, keys.NUMA_PLACEMENT)


class _Stored(msgspec.Struct, frozen=True, gc=False):
    namespace: str
    name: str
    uid: str
    version: str
    terminating: bool

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def _identity(raw: Json) -> tuple[str, str, str, str, bool]:
    metadata = raw["metadata"]
    namespace = sys.intern(metadata.get("namespace", ""))
    return namespace, metadata["name"], metadata["uid"], metadata["resourceVersion"], "deletionTimestamp" in metadata


class Pod(_Stored, frozen=True, gc=False):
    created: str
    scheduler: str
    node: str
    phase: str
    trouble: str
    """What the kubelet says is wrong, if anything."""
    app: str
    labels: Mapping[str, str]
    """Only the group labels."""
    annotations: Mapping[str, str]
    bound_status: str
    bound_message: str
    maps: Maps | None
    tolerations: tuple[Json, ...]
    volume_claims: tuple[tuple[str, bool], ...]
    """Each claim's name, and whether it is an ephemeral volume's."""
    resource_claims: tuple[tuple[str, str], ...]
    """Each entry's name and its claim's, which is empty until one has been made from the template."""
    extended_claim: str

    @classmethod
    def of(cls, raw: Json) -> Pod:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        bound: Json = next((each for each in status.get("conditions", ()) if each["type"] == POD_BOUND), {})
        made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses", ())}
        waiting = (
            each.get("state", {}).get("waiting", {}).get("reason") for each in status.get("containerStatuses", ())
        )
        maps = maps_of(raw)
        return cls(
            *_identity(raw),
            created=metadata["creationTimestamp"],
            scheduler=sys.intern(spec.get("schedulerName", "")),
            node=sys.intern(spec.get("nodeName", "")),
            phase=sys.intern(status.get("phase", "Pending")),
            trouble=status.get("message") or status.get("reason") or next(filter(None, waiting), ""),
            app=labels.get("app", ""),
            labels=group_labels(labels),
            annotations={key: annotations[key] for key in _KEPT_ANNOTATIONS if key in annotations},
            bound_status=sys.intern(bound.get("status", "")),
            bound_message=bound.get("message", "") if bound.get("status") == "False" else "",
            maps=maps,
            tolerations=tuple(spec.get("tolerations", ())) if maps and not spec.get("nodeName") else (),
            volume_claims=tuple(_volume_claims(metadata["name"], spec)),
            resource_claims=tuple(
                (each["name"], each.get("resourceClaimName") or made.get(each["name"]) or "")
                for each in spec.get("resourceClaims", ())
            ),
            extended_claim=status.get("extendedResourceClaimStatus", {}).get("resourceClaimName", ""),
        )

    @property
    def groups(self) -> list[str]:
        return list(self.labels.values())

    @property
    def is_active(self) -> bool:
        return self.phase not in (SUCCEEDED, FAILED)

    @property
    def subject(self) -> Subject:
        return Subject("v1", "Pod", self.namespace, self.name, self.uid)

    @property
    def as_owner(self) -> Json:
        return {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.uid}


def _volume_claims(pod_name: str, spec: Json) -> list[tuple[str, bool]]:
    claims = {}
    for volume in spec.get("volumes", ()):
        if "persistentVolumeClaim" in volume:
            claims[volume["persistentVolumeClaim"]["claimName"]] = False
        elif "ephemeral" in volume:
            claims[f"{pod_name}-{volume['name']}"] = True
    return list(claims.items())


class Request(_Stored, frozen=True, gc=False):
    pod_name: str
    pod_uid: str
    node: str
    type: str
    portion: str
    groups: tuple[str, ...]
    claim_allocations: tuple[Json, ...]
    extended_allocation: Json | None
    numa_zones: str
    backoff_limit: int | None
    phase: str
    reason: str
    failed_attempts: int

    @classmethod
    def of(cls, raw: Json) -> Request:
        spec, status = raw.get("spec", {}), raw.get("status", {})
        owners = raw["metadata"].get("ownerReferences", ())
        kind, zones = sys.intern(spec.get("receivedResourceType", "")), spec.get("predictedNUMAZones")
        return cls(
            *_identity(raw),
            pod_name=spec.get("podName", ""),
            pod_uid=next((owner["uid"] for owner in owners if owner["kind"] == "Pod"), ""),
            node=sys.intern(spec.get("selectedNode", "")),
            type=kind,
            portion=sys.intern(spec.get("receivedGPU", {}).get("portion", "")),
            groups=tuple(spec.get("selectedGPUGroups", ())) if kind == "Fraction" else (),
            claim_allocations=tuple(spec.get("resourceClaimAllocations", ())),
            extended_allocation=spec.get("extendedResourceClaimAllocation"),
            numa_zones=_compact([{"zone": each["zone"], "amount": each["amount"]} for each in zones]) if zones else "",
            backoff_limit=spec.get("backoffLimit"),
            phase=sys.intern(status.get("phase", "")),
            reason=status.get("reason", ""),
            failed_attempts=status.get("failedAttempts", 0),
        )

    @property
    def pod_key(self) -> Key:
        return self.namespace, self.pod_name

    @property
    def is_fraction(self) -> bool:
        return self.type == "Fraction"

    @property
    def is_open(self) -> bool:
        """Whether the scheduler still waits for the pod to be bound."""
        is_dead = self.phase == FAILED and self.failed_attempts >= (self.backoff_limit or 0)
        return not (is_dead or self.terminating or self.phase == SUCCEEDED)

    @property
    def pod_annotations(self) -> dict[str, str]:
        return {keys.RECEIVED_TYPE: self.type} | ({keys.NUMA_PLACEMENT: self.numa_zones} if self.numa_zones else {})

    @property
    def subject(self) -> Subject:
        return Subject(BIND_REQUESTS.gvk.api_version, BIND_REQUESTS.gvk.kind, self.namespace, self.name, self.uid)

    @property
    def pod_subject(self) -> Subject:
        return Subject("v1", "Pod", self.namespace, self.pod_name, self.pod_uid)


def _compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Node(msgspec.Struct, frozen=True, gc=False):
    name: str
    labels: Mapping[str, str]

    @classmethod
    def of(cls, raw: Json) -> Node:
        labels = raw["metadata"].get("labels", {})
        return cls(raw["metadata"]["name"], {sys.intern(key): sys.intern(value) for key, value in labels.items()})
