"""The CEL match conditions of the sharing webhooks.

Those webhooks fail closed, so the conditions send them only the pods that a rule concerns. Other pods, and ordinary
updates of sharing pods, then go through while the grouper is down.
"""

from __future__ import annotations

import json

from binder import keys
from binder.admission.settings import SharingSettings

_NEW, _OLD = "object.metadata", "oldObject.metadata"
_CHECKED = json.dumps(
    [keys.FRACTION, keys.MEMORY, keys.DEVICES, keys.CONTAINER, keys.MPS, keys.FRACTION_LIMIT, keys.MEMORY_LIMIT]
)
_OLD_ANNOTATION = f"(oldObject == null ? optional.none() : {_OLD}.?annotations[?k])"

_FRACTIONAL = (
    f'has({_NEW}.annotations) && {_NEW}.annotations.exists(k, k in ["{keys.FRACTION}", "{keys.MEMORY}"]'
    f' || k.startsWith("{keys.CONTAINER_PREFIX}")'
    f' && (k.endsWith(".{keys.REQUEST_SUFFIX}") || k.endsWith(".{keys.LIMIT_SUFFIX}")))'
)
# The API server evaluates these for every new pod, so each begins with its cheapest test.
_SETS_A_CHECKED_KEY = (
    f"has({_NEW}.annotations) && {_NEW}.annotations.exists(k, "
    f'(k in {_CHECKED} || k.startsWith("{keys.CONTAINER_PREFIX}") || k.startsWith("{keys.KAI_CONTAINER_PREFIX}"))'
    f" && {_NEW}.?annotations[?k] != {_OLD_ANNOTATION})"
)
_DROPS_A_CHECKED_KEY = f"oldObject != null && {_CHECKED}.exists(k, {_NEW}.?annotations[?k] != {_OLD}.?annotations[?k])"
_SETS_A_MALFORMED_GROUP = (
    f'has({_NEW}.labels) && {_NEW}.labels.exists(k, k.startsWith("{keys.GROUP}") && '
    f'(k == "{keys.GROUP}" ? {_NEW}.labels[k] == ""'
    f' : k.startsWith("{keys.GROUP}/") && k != "{keys.GROUP}/" + {_NEW}.labels[k])'
    f" && (oldObject == null || {_OLD}.?labels[?k] != {_NEW}.?labels[?k]))"
)
_FORGES_A_GROUP = (
    f'has({_NEW}.labels) && {_NEW}.labels.exists(k, k.startsWith("{keys.GROUP}")'
    f" && (oldObject == null || {_OLD}.?labels[?k] != {_NEW}.?labels[?k]))"
    f" && (!({_FRACTIONAL}) || has(object.spec.nodeName))"
)
_DROPS_A_GROUP = (
    f"oldObject != null && has(oldObject.spec.nodeName) && has({_OLD}.labels)"
    f' && {_OLD}.labels.exists(k, k.startsWith("{keys.GROUP}") && {_OLD}.?labels[?k] != {_NEW}.?labels[?k])'
)
_NAMES_A_DEVICE = (
    f'has({_NEW}.annotations) && {_NEW}.annotations.exists(k, k.startsWith("{keys.NRI_DEVICES_PREFIX}")'
    f" && {_NEW}.?annotations[?k] != {_OLD_ANNOTATION})"
)
_ADDS_A_CONTAINER = "oldObject == null || object.spec.?ephemeralContainers != oldObject.spec.?ephemeralContainers"


def for_mutation(settings: SharingSettings) -> dict[str, str]:
    """The mutating webhook's conditions, by name."""
    return {} if settings.block_visible_devices else {"shares-a-gpu": _FRACTIONAL}


def for_validation(settings: SharingSettings) -> dict[str, str]:
    """The validating webhook's conditions, by name."""
    cases = [_ADDS_A_CONTAINER, _NAMES_A_DEVICE] if settings.block_visible_devices else []
    cases += [_SETS_A_CHECKED_KEY, _DROPS_A_CHECKED_KEY, _SETS_A_MALFORMED_GROUP, _FORGES_A_GROUP, _DROPS_A_GROUP]
    return {"sets-a-checked-key": " || ".join(cases)}
