"""Which container of a pod gets the GPU share, and through which ConfigMaps."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from binder import keys
from binder.keys import DEVICES_SUFFIX, container_keys, memory_keys
from kubeio.resources import Json


class Slot(NamedTuple):
    """A container, with its place in the pod."""

    position: str
    """The container's index, with an `i` in front for an init container."""
    container: Json


class Maps(NamedTuple):
    """The two ConfigMaps of a sharing container."""

    main: str
    devices_in_main: bool
    """False for pods from old releases of KAI, which read the devices through `envFrom`."""

    @property
    def extra(self) -> str:
        return f"{self.main}-evar"


def slots(pod: Json) -> Iterator[Slot]:
    """The pod's init containers, and then its containers."""
    for mark, field in (("i", "initContainers"), ("", "containers")):
        for position, container in enumerate(pod["spec"].get(field) or ()):
            yield Slot(f"{mark}{position}", container)


def ephemeral_slots(pod: Json) -> Iterator[Slot]:
    """The containers that `kubectl debug` has added. They can have no resources, and never get the share."""
    for position, container in enumerate(pod["spec"].get("ephemeralContainers") or ()):
        yield Slot(f"e{position}", container)


def annotations_of(pod: Json) -> dict[str, str]:
    return pod["metadata"].get("annotations") or {}


def share_keys(annotations: Mapping[str, str]) -> list[str]:
    """The annotations that ask for a share, whatever their values."""
    return [key for key in (keys.FRACTION, keys.MEMORY) if key in annotations] + memory_keys(annotations)


def is_fractional(pod: Json) -> bool:
    """Whether the pod asks for a share of a GPU."""
    return bool(share_keys(annotations_of(pod)))


def fraction_slot(pod: Json) -> Slot | None:
    """The container that gets the share, or None if an annotation names one that does not exist.

    If no annotation names one, it is the container that already refers to the ConfigMaps, as a later webhook may have
    put a sidecar before it. Failing that, it is the first.
    """
    annotations = annotations_of(pod)
    in_keys = (each.container for each in container_keys(annotations).values() if each.suffix != DEVICES_SUFFIX)
    if (name := annotations.get(keys.CONTAINER, next(in_keys, None))) is not None:
        return next((slot for slot in slots(pod) if slot.container.get("name") == name), None)
    prefix, candidates = annotations.get(keys.MAP_PREFIX, ""), list(slots(pod))
    # Searching a container's env is slow, and a lone container gets the share anyway.
    wired = (slot for slot in candidates if len(candidates) > 1 and _wired_maps(slot.container, prefix))
    return next(wired, None) or next((slot for slot in candidates if slot.position == "0"), None)


def maps_of(pod: Json) -> Maps | None:
    """The pod's sharing ConfigMaps, without which it cannot start. None if it has none."""
    prefix = annotations_of(pod).get(keys.MAP_PREFIX)
    if not prefix or not (slot := fraction_slot(pod)):
        return None
    return _wired_maps(slot.container, prefix) or Maps(f"{prefix}-{slot.position}", devices_in_main=False)


def has_wired_maps(pod: Json) -> bool:
    """Whether the container that gets the share refers to the pod's sharing ConfigMaps."""
    slot = fraction_slot(pod)
    return bool(slot and _wired_maps(slot.container, annotations_of(pod).get(keys.MAP_PREFIX, "")))


def map_name(entry: Json) -> str:
    """The ConfigMap that an entry of `env`, `envFrom` or `volumes` refers to, if any."""
    source = (
        (entry.get("valueFrom") or {}).get("configMapKeyRef") or entry.get("configMapRef") or entry.get("configMap")
    )
    return str(source.get("name", "")) if source else ""


def is_sharing_map(name: str, prefix: str) -> bool:
    """Whether a ConfigMap's name is one of those that admission derives from `prefix`."""
    return (
        bool(prefix) and name.startswith(prefix) and re.fullmatch(r"-i?[0-9]+(-evar)?", name[len(prefix) :]) is not None
    )


def _wired_maps(container: Json, prefix: str) -> Maps | None:
    entries = [entry for field in ("env", "envFrom") for entry in container.get(field) or () if "value" not in entry]
    wired = {entry.get("name"): name for entry in entries if is_sharing_map(name := map_name(entry), prefix)}
    if not wired:
        return None
    name = wired.get(keys.VISIBLE_DEVICES) or next(iter(wired.values()))
    return Maps(name.removesuffix("-evar"), keys.VISIBLE_DEVICES in wired)
