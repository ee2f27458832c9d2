"""The binder's view of pods, BindRequests and nodes: only the fields that it reads."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from enum import StrEnum

import msgspec

from binder import keys
from binder.containers import Maps, fraction_slot, is_fractional, maps_of
from binder.keys import COMPUTE_MODES, CONTAINER_PREFIX, KAI_CONTAINER_PREFIX, TIME_SLICING, group_labels
from kubeio.events import Subject
from kubeio.interning import Interner
from kubeio.resources import Gvk, Json, Key, Resource
from kubeio.selectors import selects_node

BIND_REQUESTS = Resource(Gvk("scheduling.run.ai", "v1alpha2", "BindRequest"), "bindrequests")
POD_BOUND = "PodBound"
SUCCEEDED, FAILED = "Succeeded", "Failed"

RESOURCE_TYPES = ("Regular", "Fraction", "MigInstance")
REQUEST_FIELDS: Mapping[str, tuple[str, ...] | None] = {
    **dict.fromkeys(("podName", "selectedNode", "receivedResourceType", "selectedGPUGroups", "backoffLimit")),
    **dict.fromkeys(("predictedNUMAZones", "predictedNUMAMemoryGroups")),
    "receivedGPU": ("count", "portion"),
    "selectedFractionalGpuGroups": ("id", "computeSharingMode"),
    "resourceClaimAllocations": ("name", "allocation"),
    "extendedResourceClaimAllocation": ("allocation", "deviceRequests", "containerMappings"),
}
"""The fields of a BindRequest's spec that the binder knows. Each has its known subfields, or None if any will do."""

MAX_TROUBLE_LENGTH = 400
_KEPT_ANNOTATIONS = frozenset((
    keys.FRACTION, keys.FRACTION_LIMIT, keys.MEMORY, keys.MEMORY_LIMIT, keys.DEVICES, keys.DEVICE_ID,
    keys.RECEIVED_TYPE, keys.NUMA_PLACEMENT, keys.NUMA_MEMORY_GROUPS,
))  # fmt: skip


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
    """The fields of `_Stored`. A pod, its request and the caches' keys repeat these strings, so they are interned."""
    metadata = raw["metadata"]
    namespace, name, uid = map(sys.intern, (metadata.get("namespace", ""), metadata["name"], metadata["uid"]))
    return namespace, name, uid, metadata["resourceVersion"], "deletionTimestamp" in metadata


class Toleration(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, rename="camel"):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


Tolerations = tuple[Toleration, ...]
_tolerations: Interner[Tolerations] = Interner()


def tolerations_of(spec: Json) -> Tolerations:
    """Reads a pod's tolerations. Most pods have the same ones, so they share one copy."""
    return _tolerations.shared(msgspec.convert(spec.get("tolerations") or (), Tolerations))


class Pod(_Stored, frozen=True, gc=False):
    created: str
    scheduler: str
    node: str
    phase: str
    trouble: str
    """For a pod in a GPU group: what the kubelet says is wrong, if anything."""
    is_crash_looping: bool
    has_running_container: bool
    controller_kind: str
    controller_uid: str
    """Kept only if that is a Node, as in a reservation that 0.1.0 made."""
    app: str
    gpu_group_labels: Mapping[str, str]
    annotations: Mapping[str, str]
    bound_status: str
    bound_message: str
    """The message of the condition `PodBound`, if that is False."""
    maps: Maps | None
    sharing_container: str
    tolerations: Tolerations
    """Kept only for pods that share a GPU or reserve one."""
    volume_claims: tuple[tuple[str, bool], ...]
    """Each claim's name, and whether it is an ephemeral volume's."""
    resource_claims: tuple[tuple[str, str], ...]
    """Each entry's name, and the name of its claim. That is empty until a claim has been made from its template."""
    extended_claim: str

    @classmethod
    def of(cls, raw: Json) -> Pod:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        bound: Json = next((each for each in status.get("conditions", ()) if each["type"] == POD_BOUND), {})
        made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses", ())}
        containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        controller: Json = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), {})
        groups, slot = group_labels(labels), fraction_slot(raw) if is_fractional(raw) else None
        return cls(
            *_identity(raw),
            created=metadata["creationTimestamp"],
            scheduler=sys.intern(spec.get("schedulerName", "")),
            node=sys.intern(spec.get("nodeName", "")),
            phase=sys.intern(status.get("phase", "Pending")),
            trouble=_trouble(status, containers) if groups else "",
            is_crash_looping=any(map(_is_crash_looping, containers)),
            has_running_container=any("running" in each.get("state", ()) for each in containers),
            controller_kind=sys.intern(controller.get("kind", "")),
            controller_uid=controller.get("uid", "") if controller.get("kind") == "Node" else "",
            app=sys.intern(labels.get("app", "")),
            gpu_group_labels=groups,
            annotations={
                sys.intern(key): sys.intern(value)
                for key, value in annotations.items()
                if key in _KEPT_ANNOTATIONS
                or key.startswith((CONTAINER_PREFIX, KAI_CONTAINER_PREFIX))
                or (slot and key == keys.POD_GROUP)
            },
            bound_status=sys.intern(bound.get("status", "")),
            bound_message=bound.get("message", "") if bound.get("status") == "False" else "",
            maps=maps_of(raw),
            sharing_container=sys.intern(slot.container["name"]) if slot else "",
            tolerations=tolerations_of(spec) if slot or groups else (),
            volume_claims=tuple(volume_claims(metadata["name"], spec)),
            resource_claims=tuple(
                (each["name"], each.get("resourceClaimName") or made.get(each["name"]) or "")
                for each in spec.get("resourceClaims", ())
            ),
            extended_claim=status.get("extendedResourceClaimStatus", {}).get("resourceClaimName", ""),
        )

    @property
    def groups(self) -> list[str]:
        return list(self.gpu_group_labels.values())

    @property
    def is_active(self) -> bool:
        """Whether the pod has not ended. It may be terminating."""
        return self.phase not in (SUCCEEDED, FAILED)

    @property
    def is_running(self) -> bool:
        """Whether it may be using its GPU. A pod whose init container runs is still in the phase Pending."""
        return self.phase == "Running" or (self.is_active and self.has_running_container)

    @property
    def subject(self) -> Subject:
        return Subject("v1", "Pod", self.namespace, self.name, self.uid)

    @property
    def as_owner(self) -> Json:
        return {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.uid}


def _trouble(status: Json, containers: list[Json]) -> str:
    """Says in one line why a pod is not running, or returns an empty string.

    A container's last line of output is preferred to the kubelet's `CrashLoopBackOff`, which names no cause.
    """
    said = [status.get("message"), status.get("reason")]
    for container in containers:
        ended, waiting = _last_exit(container), container.get("state", {}).get("waiting", {})
        if ended.get("exitCode"):
            last_line = ended.get("message", "").strip().rpartition("\n")[2]
            said.append(last_line or f"{ended.get('reason', 'Error')}, exit code {ended['exitCode']}")
        said.append(": ".join(filter(None, (waiting.get("reason"), waiting.get("message")))))
    return next(filter(None, said), "")[:MAX_TROUBLE_LENGTH]


def _last_exit(container: Json) -> Json:
    return container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated") or {}


def _is_crash_looping(container: Json) -> bool:
    """Whether the container has failed more than once. A single failure may be transient."""
    state = container.get("state", {})
    has_failed_again = state.get("terminated", {}).get("exitCode") and container.get("restartCount")
    return bool(has_failed_again) or state.get("waiting", {}).get("reason") == "CrashLoopBackOff"


def volume_claims(pod_name: str, spec: Json) -> list[tuple[str, bool]]:
    """The name of each PersistentVolumeClaim that a pod mounts, and whether it is an ephemeral volume's."""
    claims = {}
    for volume in spec.get("volumes", ()):
        if "persistentVolumeClaim" in volume:
            claims[volume["persistentVolumeClaim"]["claimName"]] = False
        elif "ephemeral" in volume:
            claims[f"{pod_name}-{volume['name']}"] = True
    return list(claims.items())


class Health(StrEnum):
    """The state of a reservation pod."""

    WORKING = "working"
    STARTING = "starting"
    FAILED = "failed"
    TERMINATING = "terminating"


def device_of(reservation: Pod) -> str:
    """The id of the GPU that a reservation's agent has reported. It is empty until then."""
    return reservation.annotations.get(keys.DEVICE_ID, "")


def has_named_gpu(reservation: Pod) -> bool:
    """Whether the agent has reported a GPU. KAI's agent reports `-1` when it finds none."""
    return device_of(reservation) not in ("", "-1")


def health(reservation: Pod) -> Health:
    """The state of a reservation pod.

    The kubelet keeps a pod's GPU through restarts of its container. So crashes count only until the GPU is reported.
    """
    if reservation.terminating:
        return Health.TERMINATING
    if not reservation.is_active:
        return Health.FAILED
    if device_of(reservation):
        return Health.WORKING if has_named_gpu(reservation) else Health.FAILED
    return Health.FAILED if reservation.is_crash_looping else Health.STARTING


class Request(_Stored, frozen=True, gc=False):
    """A BindRequest: the scheduler's decision to put a pod on a node."""

    pod_name: str
    pod_uid: str
    node: str
    type: str
    portion: str
    gpus: int
    groups: tuple[str, ...]
    compute_modes: tuple[str, ...]
    """The compute mode of each group, in the same order."""
    unknown_fields: tuple[str, ...]
    claim_allocations: tuple[Json, ...]
    extended_allocation: Json | None
    numa_zones: str
    numa_memory_groups: str
    backoff_limit: int | None
    phase: str
    reason: str
    failed_attempts: int

    @classmethod
    def of(cls, raw: Json) -> Request:
        spec, status = raw.get("spec", {}), raw.get("status", {})
        owners = raw["metadata"].get("ownerReferences", ())
        kind, zones = sys.intern(spec.get("receivedResourceType", "")), spec.get("predictedNUMAZones")
        memory_groups = spec.get("predictedNUMAMemoryGroups")
        # KAI 0.18 deprecated the list of bare ids, and may stop filling it.
        groups = spec.get("selectedFractionalGpuGroups") or [{"id": each} for each in spec.get("selectedGPUGroups", ())]
        groups = groups if kind == "Fraction" else []
        return cls(
            *_identity(raw),
            pod_name=sys.intern(spec.get("podName", "")),
            pod_uid=next((sys.intern(owner["uid"]) for owner in owners if owner["kind"] == "Pod"), ""),
            node=sys.intern(spec.get("selectedNode", "")),
            type=kind,
            portion=sys.intern(spec.get("receivedGPU", {}).get("portion", "")),
            gpus=spec.get("receivedGPU", {}).get("count", 0),
            groups=tuple(each.get("id", "") for each in groups),
            compute_modes=tuple(sys.intern(each.get("computeSharingMode") or TIME_SLICING) for each in groups),
            unknown_fields=tuple(dict.fromkeys(_unknown_fields(spec))),
            claim_allocations=tuple(spec.get("resourceClaimAllocations", ())),
            extended_allocation=spec.get("extendedResourceClaimAllocation"),
            numa_zones=_compact([{"zone": each["zone"], "amount": each["amount"]} for each in zones]) if zones else "",
            numa_memory_groups=_compact(memory_groups) if memory_groups else "",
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
    def takes_whole_gpus(self) -> bool:
        return bool(self.gpus) and not self.is_fraction

    def compute_mode(self, group: str) -> str:
        return self.compute_modes[self.groups.index(group)]

    @property
    def unknown_values(self) -> list[str]:
        """The values in the spec that this binder does not know, in words."""
        types = [f"receivedResourceType {self.type!r}"] if self.type not in ("", *RESOURCE_TYPES) else []
        return types + [f"computeSharingMode {mode!r}" for mode in self.compute_modes if mode not in COMPUTE_MODES]

    @property
    def is_open(self) -> bool:
        """Whether the request is still to be carried out: it has not succeeded, failed for good or been deleted."""
        is_dead = self.phase == FAILED and self.failed_attempts >= (self.backoff_limit or 0)
        return not (is_dead or self.terminating or self.phase == SUCCEEDED)

    @property
    def pod_annotations(self) -> dict[str, str]:
        """The annotations that the Binding puts on the pod."""
        predicted = {keys.NUMA_PLACEMENT: self.numa_zones, keys.NUMA_MEMORY_GROUPS: self.numa_memory_groups}
        return {keys.RECEIVED_TYPE: self.type} | {key: value for key, value in predicted.items() if value}

    @property
    def subject(self) -> Subject:
        return Subject(BIND_REQUESTS.gvk.api_version, BIND_REQUESTS.gvk.kind, self.namespace, self.name, self.uid)

    @property
    def pod_subject(self) -> Subject:
        return Subject("v1", "Pod", self.namespace, self.pod_name, self.pod_uid)


def _unknown_fields(spec: Json) -> Iterator[str]:
    """The fields of a request's spec that this binder does not know. Empty ones ask for nothing, and are left out."""
    for field, value in spec.items():
        if value and field not in REQUEST_FIELDS:
            yield field
        elif value and (known := REQUEST_FIELDS[field]):
            for part in value if isinstance(value, list) else [value]:
                yield from (f"{field}.{name}" for name in part if part[name] and name not in known)


def _compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Node(msgspec.Struct, frozen=True, gc=False):
    name: str
    labels: Mapping[str, str]
    uid: str
    is_cordoned: bool = False

    @classmethod
    def of(cls, raw: Json) -> Node:
        metadata = raw["metadata"]
        labels = {sys.intern(key): sys.intern(value) for key, value in metadata.get("labels", {}).items()}
        return cls(metadata["name"], labels, metadata["uid"], bool(raw.get("spec", {}).get("unschedulable")))

    @property
    def awaits_gpu_pods(self) -> bool:
        """Whether the GPU Operator is evicting the node's GPU pods, to upgrade its driver."""
        return self.labels.get(keys.DRIVER_UPGRADE_STATE) == "pod-deletion-required"

    def matches(self, selector: Json | None) -> bool:
        """Whether a NodeSelector admits this node."""
        return selects_node(selector, self.name, self.labels)
