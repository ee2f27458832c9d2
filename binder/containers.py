"""Which container of a pod gets the GPU share, and through which ConfigMaps."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from binder import keys
from kubeio.resources import Json


class Slot(NamedTuple):
    position: str
    """The container's index, with an `i` in front for an init container."""
    container: Json


class Maps(NamedTuple):
    main: str
    devices_in_main: bool
    """False for pods from old releases of KAI, which read the devices through `envFrom`."""

    @property
    def extra(self) -> str:
        return f"{self.main}-evar"


def slots(pod: Json) -> Iterator[Slot]:
    for mark, field in (("i", "initContainers"), ("", "containers")):
        for position, container in enumerate(pod["spec"].get(field) or ()):
            yield Slot(f"{mark}{position}", container)


def annotations_of(pod: Json) -> dict[str, str]:
    return pod["metadata"].get("annotations") or {}


def is_fractional(pod: Json) -> bool:
    return not annotations_of(pod).keys().isdisjoint((keys.FRACTION, keys.MEMORY))


def fraction_slot(pod: Json) -> Slot | None:
    """The named container, else the one that is wired already, wherever a sidecar has pushed it, else the first."""
    annotations = annotations_of(pod)
    if keys.CONTAINER in annotations:
        return next((slot for slot in slots(pod) if slot.container.get("name") == annotations[keys.CONTAINER]), None)
    prefix = annotations.get(keys.MAP_PREFIX, "")
    wired = (slot for slot in slots(pod) if _wired_maps(slot.container, prefix))
    return next(wired, None) or next((slot for slot in slots(pod) if slot.position == "0"), None)


def maps_of(pod: Json) -> Maps | None:
    """The ConfigMaps that the pod cannot start without."""
    prefix = annotations_of(pod).get(keys.MAP_PREFIX)
    if not prefix or not (slot := fraction_slot(pod)):
        return None
    return _wired_maps(slot.container, prefix) or Maps(f"{prefix}-{slot.position}", devices_in_main=False)


def map_name(entry: Json) -> str:
    """The ConfigMap that an entry of `env`, `envFrom` or `volumes` refers to, if any."""
    source = (
        (entry.get("valueFrom") or {}).get("configMapKeyRef") or entry.get("configMapRef") or entry.get("configMap")
    )
    return str(source.get("name", "")) if source else ""


def is_sharing_map(name: str, prefix: str) -> bool:
    return (
        bool(prefix) and name.startswith(prefix) and re.fullmatch(r"-i?[0-9]+(-evar)?", name[len(prefix) :]) is not None
    )


def _wired_maps(container: Json, prefix: str) -> Maps | None:
    entries = [*(container.get("env") or ()), *(container.get("envFrom") or ())]
    wired = {entry.get("name"): name for entry in entries if is_sharing_map(name := map_name(entry), prefix)}
    if not wired:
        return None
    name = wired.get(keys.VISIBLE_DEVICES) or next(iter(wired.values()))
    return Maps(name.removesuffix("-evar"), keys.VISIBLE_DEVICES in wired)
