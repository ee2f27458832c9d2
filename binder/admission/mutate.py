"""Makes the changes that admission applies to a new pod. Each function returns a copy, with unknown fields kept."""

from __future__ import annotations

import copy
import secrets

from binder import keys
from binder.admission.settings import SharingSettings
from binder.containers import Slot, ephemeral_slots, fraction_slot, is_fractional, is_sharing_map, map_name, slots
from binder.keys import LIMIT_SUFFIX, PORTION_LIMIT_SUFFIX, REQUEST_SUFFIX, ContainerKey, SharingMode, parse_count
from kubeio.names import is_dns_subdomain, slug
from kubeio.quantities import parse_quantity
from kubeio.resources import Json

_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"  # no vowels, so no words
_MAX_BASE_LENGTH = 34  # with the index, it keeps the volume's name within 63 characters


def random_suffix() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(7))


def mutated(pod: Json, settings: SharingSettings, suffix: str) -> Json:
    """Prepares a pod for its share, and hides GPUs from other containers if the settings say so.

    The pod gets ConfigMaps of its own, named with `suffix`. Any that it came with were copied from another pod, and are
    removed.
    """
    pod = pod | {"metadata": copy.deepcopy(pod["metadata"]), "spec": copy.deepcopy(pod["spec"])}
    if is_fractional(pod):
        if slot := fraction_slot(pod):
            annotations = pod["metadata"]["annotations"]
            _unwire(pod, annotations.pop(keys.MAP_PREFIX, ""))
            annotations.pop(keys.ADMITTED_MODE, None)
            if settings.mode is SharingMode.NV_FRACTIONS:
                _annotate(annotations, slot.container.get("name", ""))
            else:
                _wire(pod, slot, f"{_base(pod, slot)}-{suffix}-shared-gpu", settings)
        if settings.runtime_class:
            pod["spec"].setdefault("runtimeClassName", settings.runtime_class)
    return blocked(pod, settings.gpu_resource) if settings.block_visible_devices else pod


def blocked(pod: Json, gpu_resource: str, old: Json | None = None) -> Json:
    """Hides the GPUs from containers that asked for none. Those of `old` cannot change, and are skipped."""
    pod = pod | {"spec": copy.deepcopy(pod["spec"])}
    sharing = fraction_slot(pod) if is_fractional(pod) else None
    existing = {container.get("name") for _, container in (*slots(old), *ephemeral_slots(old))} if old else ()
    for slot in (*slots(pod), *ephemeral_slots(pod)):
        if slot == sharing or slot.container.get("name") in existing or _asks_for_gpu(slot.container, gpu_resource):
            continue
        env = slot.container["env"] = slot.container.get("env") or []
        named = [entry for entry in env if entry.get("name") == keys.VISIBLE_DEVICES]
        for entry in named:
            if not entry.get("valueFrom"):  # validation refuses a valueFrom, and says why
                entry["value"] = "void"
        if not named:
            env.append({"name": keys.VISIBLE_DEVICES, "value": "void"})
    return pod


def _annotate(annotations: dict[str, str], container: str) -> None:
    """Prepares a pod in the mode NvFractions, by copying its share into per-container annotations.

    The node's agent reads only those. One that is there already is kept, and validation refuses the pod if it
    disagrees.
    """
    annotations[keys.ADMITTED_MODE] = SharingMode.NV_FRACTIONS.value
    annotations[keys.CONTAINER] = container  # a later webhook may put a sidecar first, which must not get the share
    memory = parse_count(annotations.get(keys.MEMORY, ""))
    translated = {
        REQUEST_SUFFIX: memory and f"{memory}Mi",
        LIMIT_SUFFIX: annotations.get(keys.MEMORY_LIMIT),
        PORTION_LIMIT_SUFFIX: annotations.get(keys.FRACTION_LIMIT),
    }
    for suffix, value in translated.items():
        if value:
            annotations.setdefault(str(ContainerKey(container, suffix)), value)


def _asks_for_gpu(container: Json, gpu_resource: str) -> bool:
    resources = container.get("resources") or {}
    asked = (resources.get("limits") or {}) | (resources.get("requests") or {})
    return any(
        (name == gpu_resource or name.startswith("nvidia.com/mig-")) and parse_quantity(amount)
        for name, amount in asked.items()
    )


def _base(pod: Json, slot: Slot) -> str:
    """The start of the ConfigMaps' names: the name of the pod's owner or its own, cut to fit."""
    metadata = pod["metadata"]
    owners = metadata.get("ownerReferences")
    name = owners[0]["name"] if owners else metadata.get("name") or metadata.get("generateName", "")
    base = str(name[: _MAX_BASE_LENGTH - len(slot.position.lstrip("i"))]).rstrip(".-")
    return base if is_dns_subdomain(base) else slug(base)[: len(base)].rstrip("-") or "pod"


def _unwire(pod: Json, prefix: str) -> None:
    """Removes every reference to the sharing ConfigMaps that have this prefix."""
    stale = {
        volume.get("name") for volume in pod["spec"].get("volumes") or () if is_sharing_map(map_name(volume), prefix)
    }
    for holder, field in [(pod["spec"], "volumes"), *((each, f) for _, each in slots(pod) for f in ("env", "envFrom"))]:
        if holder.get(field):
            holder[field] = [entry for entry in holder[field] if not is_sharing_map(map_name(entry), prefix)]
    for _, container in slots(pod):
        if container.get("volumeMounts"):
            container["volumeMounts"] = [mount for mount in container["volumeMounts"] if mount.get("name") not in stale]


def _wire(pod: Json, slot: Slot, prefix: str, settings: SharingSettings) -> None:
    """Makes the container take its GPUs and its portion from the ConfigMaps that have this prefix."""
    pod["metadata"]["annotations"][keys.MAP_PREFIX] = prefix
    name, container, spec = f"{prefix}-{slot.position}", slot.container, pod["spec"]
    sources: dict[str, Json] = {
        key: {"name": name, "key": key} for key in (keys.VISIBLE_DEVICES, *keys.PORTION_VARIABLES)
    }
    if settings.mode is SharingMode.HAMI_CORE:
        sources[keys.HAMI_LIMIT] = {"name": name, "key": keys.HAMI_LIMIT, "optional": True}
    container["env"] = [entry for entry in container.get("env") or () if entry.get("name") not in sources]
    container["env"] += [{"name": key, "valueFrom": {"configMapKeyRef": source}} for key, source in sources.items()]
    container["envFrom"] = [
        *(container.get("envFrom") or ()),
        {"configMapRef": {"name": f"{name}-evar", "optional": False}},
    ]
    volume = {"name": slug(f"{name}-vol"), "configMap": {"name": name}}
    spec["volumes"] = [*(each for each in spec.get("volumes") or () if each.get("name") != volume["name"]), volume]
