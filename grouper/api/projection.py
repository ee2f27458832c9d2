"""Cuts an object down to its declared fields."""

from __future__ import annotations

import marshal
from collections.abc import Iterable
from sys import intern
from typing import Any, TypeAlias

Kept: TypeAlias = "dict[str, Kept] | None"
"""A tree of field names. None keeps all that is below."""

MAX_SHARED_LENGTH = 128
MAX_SHARED_BYTES, MAX_SHARED_PARTS = 2048, 1024
METADATA = tuple(
    f"metadata.{field}"
    for field in (
        *("name", "generateName", "namespace", "uid", "labels", "annotations"),
        *("creationTimestamp", "deletionTimestamp"),
        *(f"ownerReferences.{part}" for part in ("apiVersion", "kind", "name", "uid", "controller")),
    )
)

_recent_parts: dict[bytes, Any] = {}


def tree(paths: Iterable[str]) -> Kept:
    """The tree that keeps `paths`, and what is kept of every object."""
    kept: Kept = {}
    for path in ("apiVersion", "kind", *METADATA, *paths):
        branch: Kept = None
        for field in reversed(path.split(".")):
            branch = {field: branch}
        kept = _union(kept, branch)
    return kept


def _union(one: Kept, other: Kept) -> Kept:
    if one is None or other is None:
        return None
    return {field: _union(_below(one, field), _below(other, field)) for field in one.keys() | other.keys()}


def _below(kept: dict[str, Kept], field: str) -> Kept:
    return kept.get(field, kept.get("*", {}))


def project(value: Any, kept: Kept) -> Any:
    """A copy of `value` with only the kept fields. Short strings are shared, as siblings repeat them."""
    if type(value) is not dict:
        return [project(item, kept) for item in value] if type(value) is list else value
    copy = {}
    for field, item in value.items():
        if kept is None or field in kept or "*" in kept:
            if type(item) is str:  # most are, and this runs twice for each pod, so they get no call of their own
                copy[intern(field)] = intern(item) if len(item) <= MAX_SHARED_LENGTH else item
            else:
                copy[intern(field)] = project(item, None if kept is None else _below(kept, field))
    return copy


def project_object(raw: dict[str, Any], kept: Kept) -> dict[str, Any]:
    """As `project`. Siblings have equal labels, owners and specs, which are most of a cache, so they share one copy."""
    copy: dict[str, Any] = {}
    for field, item in raw.items():
        if kept is None or field in kept or "*" in kept:
            if type(item) is str:
                copy[intern(field)] = intern(item) if len(item) <= MAX_SHARED_LENGTH else item
            else:
                cut = project_object if field == "metadata" and type(item) is dict else _shared
                copy[intern(field)] = cut(item, None if kept is None else _below(kept, field))
    return copy


def _shared(value: Any, kept: Kept) -> Any:
    """Siblings arrive together, in a list as in a burst, so only the latest parts are remembered."""
    if kept is not None:
        value = project(value, kept)
    try:
        content = marshal.dumps(value, 2)  # later formats also tell which strings are interned
    except ValueError:  # not plain JSON, as in a manifest that a plugin's test has built
        content = b""
    if (part := _recent_parts.get(content)) is None:
        part = project(value, None) if kept is None else value
        if 0 < len(content) <= MAX_SHARED_BYTES:
            if len(_recent_parts) == MAX_SHARED_PARTS:
                _recent_parts.clear()
            _recent_parts[content] = part
    return part
