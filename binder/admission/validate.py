"""Decides whether a pod is refused. Each reason names the key, the value given and what is allowed."""

from __future__ import annotations

from collections.abc import Iterator

from binder import keys
from binder.admission.container_rules import container_faults, said
from binder.admission.settings import SharingSettings
from binder.containers import (
    annotations_of,
    ephemeral_slots,
    fraction_slot,
    has_wired_maps,
    is_fractional,
    is_sharing_map,
    map_name,
    share_keys,
    slots,
)
from binder.keys import MAX_COUNT, SharingMode, group_labels, malformed_labels, parse_count, parse_fraction
from kubeio.resources import Json

_UNWIRED = (
    "the pod asks for a GPU share that podmuster's mutating webhooks did not see, so it could never be bound; ask for "
    "the share and name the scheduler as the pod is created, in its manifest or in a webhook that runs before theirs"
)


def refusal(pod: Json, old: Json | None, settings: SharingSettings) -> str | None:
    """Why the pod is refused, or None.

    An update is refused only for a fault that `old` did not have, so an existing pod can always be edited and deleted.
    """
    known = set(_faults(old, settings)) if old else set()
    found = next((fault for fault in _faults(pod, settings) if fault not in known), None)
    found = found or _forged_group(pod, old)
    if found is None and old is None and pod["spec"].get("nodeName") and is_fractional(pod):
        cause = (
            "a pod with spec.nodeName passes by the scheduler and the binder, so nothing would give it its GPU share"
        )
        return f"{cause}; use a nodeSelector on kubernetes.io/hostname instead"
    return found


def _forged_group(pod: Json, old: Json | None) -> str | None:
    """Why the change to the pod's GPU group labels cannot be a binder's. That labels a share, before it starts."""
    labels, before = _groups(pod), _groups(old) if old else {}
    if labels == before:
        return None
    if labels and not is_fractional(pod):
        return f"the label {min(labels)} is only for a pod with a GPU share; remove it"
    if old and old["spec"].get("nodeName") and (before or (old.get("status") or {}).get("phase") == "Running"):
        return f"the pod has its GPUs, so its {keys.GROUP} labels may not change; create the pod again instead"
    return None


def _groups(pod: Json) -> dict[str, str]:
    labels = group_labels(pod["metadata"].get("labels") or {})
    return {key: value for key, value in labels.items() if key not in malformed_labels(labels)}


def is_unwired(pod: Json) -> bool:
    """Whether the pod asks for a share, and mutation has not prepared it for one.

    Either mode's preparation counts. During a change of mode, one replica may validate what another has mutated.
    """
    is_annotated = annotations_of(pod).get(keys.ADMITTED_MODE) == SharingMode.NV_FRACTIONS
    return is_fractional(pod) and bool(fraction_slot(pod)) and not (is_annotated or has_wired_maps(pod))


def late_refusal(pod: Json, old: Json | None, settings: SharingSettings) -> str | None:
    """As `refusal`, for the pod after all mutating webhooks. It also refuses a share that ours did not see."""
    if reason := refusal(pod, old, settings):
        return reason
    needs_wiring = settings.mode is not SharingMode.NV_FRACTIONS  # in that mode, the binder adds what is missing
    return _UNWIRED if needs_wiring and is_unwired(pod) and not (old and is_unwired(old)) else None


def _faults(pod: Json, settings: SharingSettings) -> Iterator[str]:
    yield from _annotation_faults(pod, settings)
    yield from container_faults(pod, settings.mode)
    if settings.block_visible_devices:
        yield from _device_faults(pod)
    for key, value in malformed_labels(pod["metadata"].get("labels") or {}).items():
        allowed = f"only the binder sets it, as {keys.GROUP}=<id> or {keys.GROUP}/<id>=<id>"
        yield f"the label {key} is {value!r}, which is no GPU group: {allowed}; remove it"


def _annotation_faults(pod: Json, settings: SharingSettings) -> Iterator[str]:
    given = annotations_of(pod)
    shares = share_keys(given)
    needs_share = f"which is allowed only beside {keys.FRACTION} or {keys.MEMORY}"
    if shares and not settings.is_on:
        flags = "--gpu-sharing-enabled or another --gpu-sharing-mode"
        remedy = f"ask for a whole {settings.gpu_resource}, or have the grouper run with {flags}"
        yield f"{said(given, shares[0])}, but GPU sharing is off in this cluster; {remedy}"
    if given.get(keys.MPS) == "true" and not shares:
        yield f"{said(given, keys.MPS)}, {needs_share}"
    for _, container in slots(pod) if shares else ():
        if settings.gpu_resource in ((container.get("resources") or {}).get("limits") or {}):
            limit = f"the container {container.get('name')} has a limit for {settings.gpu_resource}"
            asked = " and ".join(said(given, key) for key in shares)
            yield f"{asked}, and {limit}; ask for a share or for whole GPUs, not both"
    if keys.FRACTION in given and keys.MEMORY in given:
        yield f"{said(given, keys.MEMORY)} and {said(given, keys.FRACTION)}; only one of the two is allowed"
    if keys.DEVICES in given and not shares:
        yield f"{said(given, keys.DEVICES)}, {needs_share}"
    if keys.MEMORY in given and parse_count(given[keys.MEMORY]) is None:
        yield f"{said(given, keys.MEMORY)}; it must be MiB in plain digits, from 1 to {MAX_COUNT}, such as 2000"
    if keys.FRACTION in given and parse_fraction(given[keys.FRACTION]) is None:
        yield f"{said(given, keys.FRACTION)}; it must be a decimal above 0 and below 1, such as 0.25"
    if keys.DEVICES in given and parse_count(given[keys.DEVICES]) is None:
        yield f"{said(given, keys.DEVICES)}; it must be a count in plain digits, from 1 to {MAX_COUNT}"
    if shares and keys.CONTAINER in given and fraction_slot(pod) is None:
        names = ", ".join(str(container.get("name")) for _, container in slots(pod))
        yield f"{said(given, keys.CONTAINER)}; it must name one of the pod's containers: {names}"


def _device_faults(pod: Json) -> Iterator[str]:
    sharing = fraction_slot(pod) if is_fractional(pod) else None
    prefix = annotations_of(pod).get(keys.MAP_PREFIX, "")
    for key, value in annotations_of(pod).items():
        if key.startswith(keys.NRI_DEVICES_PREFIX):
            yield f"the annotation {key} names the GPUs {value[:64]!r}, which only the binder may do here; remove it"
    for slot in (*slots(pod), *ephemeral_slots(pod)):
        for entry in slot.container.get("env") or ():
            if slot == sharing and is_sharing_map(map_name(entry), prefix):
                continue
            indirect = entry.get("valueFrom")
            if entry.get("name") == keys.VISIBLE_DEVICES and (
                indirect or entry.get("value", "") not in ("", "void", "none")
            ):
                how = "through valueFrom" if indirect else f"to {entry['value'][:64]!r}"
                yield (
                    f"the container {slot.container.get('name')} sets {keys.VISIBLE_DEVICES} {how}; this cluster "
                    f"allows only void or none there, so remove it; a GPU comes from resources or {keys.FRACTION}"
                )
