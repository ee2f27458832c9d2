"""What a reservation must tolerate. A taint that evicts it, and not its pods, would leave them on an unreserved GPU."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec
from cachetools import LRUCache, cached

from kubeio.resources import Json

MAX_SHARED_BYTES = 256 << 10
_BYTES_EACH = 300  # the struct and its strings' headers


class Toleration(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, rename="camel"):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


Tolerations = tuple[Toleration, ...]


def tolerations_of(spec: Json) -> Tolerations:
    return _shared(msgspec.convert(spec.get("tolerations") or (), Tolerations))


def covering(tolerations: Iterable[Toleration]) -> Tolerations:
    """Each of them once, in order, and with no time limit.

    With the same limit as its pods, a reservation could be evicted first. The binder deletes it after them instead.
    """
    return tuple(dict.fromkeys(msgspec.structs.replace(each, toleration_seconds=None) for each in tolerations))


def _bytes_held(tolerations: Tolerations) -> int:
    """Roughly. A pod may have a megabyte of tolerations, so a bound on their number would bound nothing."""
    return sum(_BYTES_EACH + len(each.key) + len(each.value) for each in tolerations) or 1


@cached(LRUCache(MAX_SHARED_BYTES, _bytes_held), key=lambda tolerations: tolerations)
def _shared(tolerations: Tolerations) -> Tolerations:
    """Most pods have the same tolerations, so the cache keeps one copy for them all."""
    return tolerations
