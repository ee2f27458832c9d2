"""Types that make the JSON decoder skip what nobody reads, which is most of a pod: its env and its managedFields."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypedDict

Shape = Any
"""A type for msgspec that decodes to a plain dict."""

WHOLE: Shape = dict[str, Any]
METADATA = (
    *("name", "generateName", "namespace", "uid", "resourceVersion", "labels", "annotations", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp"),
)


def shape(**parts: Iterable[str] | None) -> Shape:
    """An object with its usual metadata and these top-level parts: each whole (None), or only the given fields."""
    parts["metadata"] = {*METADATA, *(parts.get("metadata") or ())}
    narrowed = {part: Any if fields is None else _object(dict.fromkeys(fields, Any)) for part, fields in parts.items()}
    return _object({"apiVersion": str, "kind": str, **narrowed})


def _object(fields: dict[str, Any]) -> Shape:
    return TypedDict("Shape", fields, total=False)  # type: ignore[operator]
