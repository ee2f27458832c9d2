"""What a reservation must tolerate. A taint that evicts it, and not its pods, would leave them on an unreserved GPU."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from kubeio.interning import Interner
from kubeio.resources import Json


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


_shared = Interner[Tolerations]().shared
"""Most pods have the same tolerations, so the cache keeps one copy for them all."""
