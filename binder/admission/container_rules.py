"""Validates the annotations that KAI 0.18 and 0.19 added: those about one container, and the limits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from binder import keys
from binder.containers import annotations_of, fraction_slot, is_fractional, slots
from binder.keys import (
    COMPUTE_MODE_SUFFIX,
    COMPUTE_MODES,
    DEVICES_SUFFIX,
    KAI_CONTAINER_PREFIX,
    LIMIT_SUFFIX,
    MAX_COUNT,
    MIB,
    PORTION_LIMIT_SUFFIX,
    REQUEST_SUFFIX,
    SUFFIXES,
    ContainerKey,
    SharingMode,
    container_keys,
    mebibytes,
    parse_count,
    parse_fraction,
)
from kubeio.names import is_label_key
from kubeio.quantities import parse_quantity
from kubeio.resources import Json

MAX_DECIMALS = 5
_A_SIZE = "it must be a quantity of at least 1Mi, with its unit, such as 8Gi"


def said(given: Mapping[str, str], key: str) -> str:
    """Quotes an annotation, as the start of a refusal."""
    return f"the annotation {key} is {given[key][:64]!r}"


def container_faults(pod: Json, mode: SharingMode) -> Iterator[str]:
    """Yields a message for each rule that the pod breaks."""
    given = annotations_of(pod)
    slot = fraction_slot(pod)
    sharing = str(slot.container.get("name")) if slot else ""
    yield from _key_faults(pod, sharing)
    yield from _memory_faults(given, sharing)
    yield from _portion_limit_faults(given, sharing)
    limits = [key for key in (keys.FRACTION_LIMIT, keys.MEMORY_LIMIT, *_portion_limits(given)) if key in given]
    if limits and mode is not SharingMode.NV_FRACTIONS:
        remedy = f"remove it, or have podmuster and KAI run in the mode {SharingMode.NV_FRACTIONS}"
        yield f"{said(given, limits[0])}, but nothing would enforce that limit in the mode {mode}; {remedy}"
    if mode is SharingMode.NV_FRACTIONS and slot and is_fractional(pod):
        longest = str(ContainerKey(sharing, PORTION_LIMIT_SUFFIX if keys.FRACTION_LIMIT in given else REQUEST_SUFFIX))
        if not is_label_key(longest):
            yield f"the share needs the annotation {longest}, which is too long; give the container a shorter name"


def _portion_limits(given: Mapping[str, str]) -> dict[str, ContainerKey]:
    return {
        key: parts
        for key, parts in container_keys(given, KAI_CONTAINER_PREFIX).items()
        if parts.suffix == PORTION_LIMIT_SUFFIX
    }


def _key_faults(pod: Json, sharing: str) -> Iterator[str]:
    given = annotations_of(pod)
    names = [str(container.get("name")) for _, container in slots(pod)]
    for key, (container, suffix) in (container_keys(given) | _portion_limits(given)).items():
        if suffix == DEVICES_SUFFIX:
            # An update is refused only for a new message. The value is quoted whole, so any change of it is refused.
            yield f"the annotation {key} is {given[key]!r}; only the binder names a pod's GPUs, so remove it"
        elif suffix not in SUFFIXES and not key.startswith(KAI_CONTAINER_PREFIX):
            allowed = f"{REQUEST_SUFFIX}, {LIMIT_SUFFIX} or {COMPUTE_MODE_SUFFIX}"
            yield f"{said(given, key)}; a container's keys end in {allowed}"
        elif container not in names:
            yield f"{said(given, key)}; its key must name one of the pod's containers: {', '.join(names)}"
        elif sharing and container != sharing:
            remedy = f"name the same one in every annotation, and in {keys.CONTAINER}"
            yield f"{said(given, key)}, but only one container can share a GPU, and that is {sharing}; {remedy}"
        elif suffix == COMPUTE_MODE_SUFFIX and given[key] not in COMPUTE_MODES:
            yield f"{said(given, key)}; it must be {' or '.join(COMPUTE_MODES)}"


def _memory_faults(given: Mapping[str, str], sharing: str) -> Iterator[str]:
    request, limit = str(ContainerKey(sharing, REQUEST_SUFFIX)), str(ContainerKey(sharing, LIMIT_SUFFIX))
    sizes = {key: parse_quantity(given[key]) for key in (request, limit, keys.MEMORY_LIMIT) if key in given}
    for key in sizes:
        if not 1 <= mebibytes(given[key]) <= MAX_COUNT or (key == keys.MEMORY_LIMIT and given[key].isdecimal()):
            yield f"{said(given, key)}; {_A_SIZE}"
    if memory := parse_count(given.get(keys.MEMORY, "")):
        sizes[keys.MEMORY] = parse_quantity(memory * MIB)
    for one, other in ((request, keys.MEMORY), (limit, keys.MEMORY_LIMIT)):
        if one in sizes and other in sizes and sizes[one] != sizes[other]:
            yield f"{said(given, one)} and {said(given, other)}; they must agree, so remove one"
    for low, high in ((request, limit), (keys.MEMORY, keys.MEMORY_LIMIT)):
        if low in sizes and high in sizes and sizes[high] < sizes[low]:
            yield f"{said(given, high)} and {said(given, low)}; a limit may not be below the request"
    if keys.MEMORY_LIMIT in given and keys.MEMORY not in given:
        yield f"{said(given, keys.MEMORY_LIMIT)}, which is allowed only beside {keys.MEMORY}"
    if limit in given and keys.FRACTION in given:
        yield f"{said(given, limit)}; beside {keys.FRACTION}, give the limit in {keys.FRACTION_LIMIT}"
    if limit in given and keys.MEMORY in given and keys.MEMORY_LIMIT not in given:
        yield f"{said(given, limit)}; beside {keys.MEMORY}, give the limit in {keys.MEMORY_LIMIT}"


def _portion_limit_faults(given: Mapping[str, str], sharing: str) -> Iterator[str]:
    long_form = str(ContainerKey(sharing, PORTION_LIMIT_SUFFIX))
    limits = [key for key in (keys.FRACTION_LIMIT, long_form) if key in given]
    fraction = parse_fraction(given.get(keys.FRACTION, "")) or 0
    for key in limits:
        if keys.FRACTION not in given:
            yield f"{said(given, key)}, which is allowed only beside {keys.FRACTION}"
        elif (parse_fraction(given[key]) or 0) <= fraction or len(given[key].partition(".")[2]) > MAX_DECIMALS:
            allowed = f"above {keys.FRACTION} and below 1, with at most {MAX_DECIMALS} decimals"
            yield f"{said(given, key)}; it must be {allowed}"
    if len({parse_fraction(given[key]) for key in limits}) > 1:
        yield f"{said(given, limits[0])} and {said(given, limits[1])}; they must agree, so remove one"
