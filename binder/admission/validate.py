"""Why a pod is refused. Each reason names the key, the value given and what is allowed."""

from __future__ import annotations

from collections.abc import Iterator

from binder import keys
from binder.admission.settings import SharingSettings
from binder.containers import annotations_of, fraction_slot, is_fractional, slots
from binder.gpu_groups import malformed_labels
from binder.quantities import MAX_COUNT, parse_count, parse_fraction
from kubeio.resources import Json


def refusal(pod: Json, old: Json | None, settings: SharingSettings) -> str | None:
    """An update is refused only for what it changes, so that an old pod can always be edited and deleted."""
    known = set(_faults(old, settings)) if old else set()
    return next((fault for fault in _faults(pod, settings) if fault not in known), None)


def _faults(pod: Json, settings: SharingSettings) -> Iterator[str]:
    yield from _annotation_faults(pod, settings)
    if settings.block_visible_devices:
        yield from _device_faults(pod)
    for key, value in malformed_labels(pod["metadata"].get("labels") or {}).items():
        allowed = f"only the binder sets it, as {keys.GROUP}=<id> or {keys.GROUP}/<id>=<id>"
        yield f"the label {key} is {value!r}, which is no GPU group: {allowed}; remove it"


def _annotation_faults(pod: Json, settings: SharingSettings) -> Iterator[str]:
    given = annotations_of(pod)

    def said(key: str) -> str:
        return f"the annotation {key} is {given[key][:64]!r}"

    shares = [key for key in (keys.FRACTION, keys.MEMORY) if key in given]
    needs_share = f"which is allowed only beside {keys.FRACTION} or {keys.MEMORY}"
    if shares and not settings.enabled:
        remedy = f"ask for a whole {settings.gpu_resource}, or have the grouper run with --gpu-sharing-enabled"
        yield f"{said(shares[0])}, but GPU sharing is off in this cluster; {remedy}"
    if given.get(keys.MPS) == "true" and not shares:
        yield f"{said(keys.MPS)}, {needs_share}"
    for _, container in slots(pod) if shares else ():
        if settings.gpu_resource in ((container.get("resources") or {}).get("limits") or {}):
            limit = f"the container {container.get('name')} has a limit for {settings.gpu_resource}"
            yield f"{' and '.join(map(said, shares))}, and {limit}; ask for a share or for whole GPUs, not both"
    if len(shares) > 1:
        yield f"{said(keys.MEMORY)} and {said(keys.FRACTION)}; only one of the two is allowed"
    if keys.DEVICES in given and not shares:
        yield f"{said(keys.DEVICES)}, {needs_share}"
    if keys.MEMORY in given and parse_count(given[keys.MEMORY]) is None:
        yield f"{said(keys.MEMORY)}; it must be MiB in plain digits, from 1 to {MAX_COUNT}, such as 2000"
    if keys.FRACTION in given and parse_fraction(given[keys.FRACTION]) is None:
        yield f"{said(keys.FRACTION)}; it must be a decimal above 0 and below 1, such as 0.25"
    if keys.DEVICES in given and parse_count(given[keys.DEVICES]) is None:
        yield f"{said(keys.DEVICES)}; it must be a count in plain digits, from 1 to {MAX_COUNT}"
    if shares and keys.CONTAINER in given and fraction_slot(pod) is None:
        names = ", ".join(str(container.get("name")) for _, container in slots(pod))
        yield f"{said(keys.CONTAINER)}; it must name one of the pod's containers: {names}"


def _device_faults(pod: Json) -> Iterator[str]:
    sharing = fraction_slot(pod) if is_fractional(pod) else None
    for slot in slots(pod):
        for entry in (slot.container.get("env") or ()) if slot != sharing else ():
            indirect = entry.get("valueFrom")
            if entry.get("name") == keys.VISIBLE_DEVICES and (
                indirect or entry.get("value", "") not in ("", "void", "none")
            ):
                how = "through valueFrom" if indirect else f"to {entry['value'][:64]!r}"
                yield (
                    f"the container {slot.container.get('name')} sets {keys.VISIBLE_DEVICES} {how}; this cluster "
                    f"allows only void or none there, so ask for a GPU in resources or with {keys.FRACTION}"
                )
