"""Which volume each claim of a pod gets on one node. These are pure functions of claims, volumes and classes."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal

from binder.model import Node, Pod
from binder.steps.base import BindFailed
from kubeio.quantities import parse_quantity
from kubeio.resources import Json
from kubeio.selectors import selects_labels

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
NO_PROVISIONER = "kubernetes.io/no-provisioner"


def name_of(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def annotation(obj: Json, key: str) -> str | None:
    value: str | None = obj["metadata"].get("annotations", {}).get(key)
    return value


def class_of(obj: Json) -> str:
    named = annotation(obj, CLASS_ANNOTATION)
    return str(obj["spec"].get("storageClassName") or "") if named is None else named


def is_bound(claim: Json) -> bool:
    return bool(claim["spec"].get("volumeName")) and annotation(claim, BIND_COMPLETED) is not None


def requested(claim: Json) -> Decimal:
    return parse_quantity(claim["spec"].get("resources", {}).get("requests", {}).get("storage", 0))


def usable_claim(name: str, claim: Json | None, pod: Pod, *, ephemeral: bool) -> Json:
    """Returns the claim if the pod can use it, and otherwise raises BindFailed."""
    if claim is None or "deletionTimestamp" in claim["metadata"]:
        raise BindFailed(f"the volume claim {name} {'is being deleted' if claim else 'does not exist'}")
    if claim.get("status", {}).get("phase") == "Lost":
        raise BindFailed(f"the volume claim {name} has lost its volume")
    owners = claim["metadata"].get("ownerReferences", ())
    if ephemeral and not any(owner.get("controller") and owner["uid"] == pod.uid for owner in owners):
        raise BindFailed(f"the volume claim {name} was not made for this pod's ephemeral volume; delete it")
    return claim


def check_reachable(volume: Json, node: Node) -> None:
    if not admits(volume, node):
        raise BindFailed(f"the volume {name_of(volume)} cannot be reached from the node {node.name}")


def admits(volume: Json, node: Node) -> bool:
    return node.matches(volume["spec"].get("nodeAffinity", {}).get("required"))


def first_consumer_class(claim: Json, storage_class: Json | None) -> Json:
    """Returns the class of an unbound claim. Raises BindFailed unless its mode is WaitForFirstConsumer."""
    if storage_class is None or storage_class.get("volumeBindingMode") != "WaitForFirstConsumer":
        why = f"its class {class_of(claim)!r} {'binds at once' if storage_class else 'does not exist'}"
        raise BindFailed(f"the volume claim {name_of(claim)} is not bound, and {why}")
    return storage_class


def names_claim(volume: Json, claim: Json) -> bool:
    """Whether the volume's `claimRef` points at the claim."""
    reference, metadata = volume["spec"].get("claimRef") or {}, claim["metadata"]
    is_named = (reference.get("namespace"), reference.get("name")) == (metadata["namespace"], metadata["name"])
    return is_named and reference.get("uid", "") in ("", metadata["uid"])


def static_match(claim: Json, volumes: Iterable[Json], node: Node) -> Json | None:
    """Picks the volume that names the claim, or else the smallest free one that fits."""
    spec, free = claim["spec"], []
    for volume in volumes:
        offered = volume["spec"]
        if (
            class_of(volume) != class_of(claim)
            or _size(volume) < requested(claim)
            or "deletionTimestamp" in volume["metadata"]
            or offered.get("volumeMode", "Filesystem") != spec.get("volumeMode", "Filesystem")
            or (offered.get("volumeAttributesClassName") or "") != (spec.get("volumeAttributesClassName") or "")
        ):
            continue
        if names_claim(volume, claim):
            return volume if admits(volume, node) else None
        if (
            not offered.get("claimRef")
            and volume.get("status", {}).get("phase") == "Available"
            and selects_labels(spec.get("selector") or {}, volume["metadata"].get("labels", {}))
            and set(spec.get("accessModes", ())) <= set(offered.get("accessModes", ()))
            and admits(volume, node)
        ):
            free.append(volume)
    return min(free, key=lambda volume: (_size(volume), name_of(volume)), default=None)


def check_provisionable(claim: Json, storage_class: Json, node: Node, capacities: Iterable[Json] | None) -> None:
    """Raises BindFailed unless the class can make a volume on the node. `capacities` is None if none are reported."""
    about = f"no free volume on {node.name} fits the claim {name_of(claim)}, and the class {name_of(storage_class)}"
    if storage_class.get("provisioner", NO_PROVISIONER) == NO_PROVISIONER:
        raise BindFailed(f"{about} cannot make one")
    terms = [
        {"matchExpressions": term.get("matchLabelExpressions")} for term in storage_class.get("allowedTopologies") or ()
    ]
    if terms and not node.matches({"nodeSelectorTerms": terms}):
        raise BindFailed(f"{about} does not allow that node")
    if capacities is not None and not any(
        each["storageClassName"] == name_of(storage_class)
        and each.get("nodeTopology") is not None
        and selects_labels(each["nodeTopology"], node.labels)
        and parse_quantity(each.get("maximumVolumeSize") or each.get("capacity", 0)) >= requested(claim)
        for each in capacities
    ):
        raise BindFailed(f"{about} has too little capacity there")


def _size(volume: Json) -> Decimal:
    return parse_quantity(volume["spec"].get("capacity", {}).get("storage", 0))
