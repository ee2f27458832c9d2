"""Cuts an object down to its declared fields."""

from __future__ import annotations

import marshal
from collections.abc import Iterable
from sys import intern
from typing import Any, TypeAlias

from kubeio.interning import RecentValues, compact

Kept: TypeAlias = "dict[str, Kept] | None"
"""A tree of field names. None keeps all that is below."""

MAX_SHARED_LENGTH = 128
METADATA = tuple(
    f"metadata.{field}"
    for field in (
        *("name", "generateName", "namespace", "uid", "labels", "annotations"),
        *("creationTimestamp", "deletionTimestamp"),
        *(f"ownerReferences.{part}" for part in ("apiVersion", "kind", "name", "uid", "controller")),
    )
)

_recent_parts: RecentValues[bytes, Any] = RecentValues(1024)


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
            if type(item) is str:  # the common case, inlined because this runs twice for each pod
                copy[intern(field)] = intern(item) if len(item) <= MAX_SHARED_LENGTH else item
            else:
                copy[intern(field)] = project(item, None if kept is None else _below(kept, field))
    return copy


def project_object(raw: dict[str, Any], kept: Kept) -> dict[str, Any]:
    """Projects a whole object, sharing its parts with other objects.

    Sibling pods have equal labels, owners and specs, and those are most of a cache's memory.
    """
    copy: dict[str, Any] = {}
    for field, item in raw.items():
        if kept is None or field in kept or "*" in kept:
            if type(item) is str:
                copy[intern(field)] = intern(item) if len(item) <= MAX_SHARED_LENGTH else item
            else:
                cut = project_object if field == "metadata" and type(item) is dict else _shared
                copy[intern(field)] = cut(item, None if kept is None else _below(kept, field))
    return compact(copy)


def _shared(value: Any, kept: Kept) -> Any:
    """Projects one part of an object, and returns an equal part that was seen lately if there is one."""
    if kept is not None:
        value = project(value, kept)
    try:
        content = marshal.dumps(value, 2)  # in later formats, equal values differ by which strings are interned
    except ValueError:  # not plain JSON, as in a manifest that a plugin's test has built
        content = b""
    if (part := _recent_parts.get(content)) is None:
        part = project(value, None) if kept is None else value
        if type(part) is dict:
            part = compact(part)
        elif type(part) is list:
            part = list(tuple(compact(each) if type(each) is dict else each for each in part))  # noqa: C414 - no spare room
        if content:
            _recent_parts.remember(content, part, len(content))
    return part
