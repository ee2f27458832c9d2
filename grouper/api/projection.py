"""Cuts an object down to its declared fields."""

from __future__ import annotations

from collections.abc import Iterable
from sys import intern
from typing import Any, TypeAlias

Kept: TypeAlias = "dict[str, Kept] | None"
"""A tree of field names. None keeps all that is below."""

MAX_SHARED_LENGTH = 64
METADATA = tuple(
    f"metadata.{field}"
    for field in (
        *("name", "generateName", "namespace", "uid", "labels", "annotations"),
        *("creationTimestamp", "deletionTimestamp"),
        *(f"ownerReferences.{part}" for part in ("apiVersion", "kind", "name", "uid", "controller")),
    )
)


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
