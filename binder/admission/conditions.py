"""CEL that keeps every pod away from the fail-closed webhooks unless a rule concerns it.

That is what lets existing pods bind, finish and be deleted while the grouper is down.
"""

from __future__ import annotations

import json

from binder import keys
from binder.admission.settings import SharingSettings

_CHECKED = json.dumps([keys.FRACTION, keys.MEMORY, keys.DEVICES, keys.CONTAINER, keys.MPS])
_NEW, _OLD = "object.metadata", "oldObject.metadata"

_FRACTIONAL = (
    f'has({_NEW}.annotations) && ("{keys.FRACTION}" in {_NEW}.annotations || "{keys.MEMORY}" in {_NEW}.annotations)'
)
_SETS_A_CHECKED_KEY = (
    f"{_CHECKED}.exists(k, {_NEW}.?annotations[?k] != (oldObject == null ? optional.none() : {_OLD}.?annotations[?k]))"
)
_SETS_A_MALFORMED_GROUP = (
    f"has({_NEW}.labels) && {_NEW}.labels.exists(k, "
    f'(k == "{keys.GROUP}" ? {_NEW}.labels[k] == ""'
    f' : k.startsWith("{keys.GROUP}/") && k != "{keys.GROUP}/" + {_NEW}.labels[k])'
    f" && (oldObject == null || {_OLD}.?labels[?k] != {_NEW}.?labels[?k]))"
)


def for_mutation(settings: SharingSettings) -> dict[str, str]:
    return {} if settings.block_visible_devices else {"shares-a-gpu": _FRACTIONAL}


def for_validation(settings: SharingSettings) -> dict[str, str]:
    every_new_pod = "oldObject == null || " if settings.block_visible_devices else ""
    return {"sets-a-checked-key": f"{every_new_pod}{_SETS_A_CHECKED_KEY} || {_SETS_A_MALFORMED_GROUP}"}
