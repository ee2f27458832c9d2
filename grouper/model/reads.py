"""The reads that a decision can make, as plain values that serve as keys for memos and for change tracking."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from grouper.api import POD, POD_GROUP, Kind, Object, Plugin, UndeclaredRead, parse_integer
from kubeio.resources import Gvk

Path = tuple[str, ...]
"""The keys that lead to a field. Where it meets a list, it follows the first element."""

OWNER_UID: Path = ("metadata", "ownerReferences", "uid")


class Detail(IntEnum):
    """How much of an object is read. More than its declared fields is only for a Karta's expressions."""

    DECLARED = 0
    WITHOUT_STATUS = 1
    """All the rest, so that a status update changes nothing."""
    WHOLE = 2


class Get(NamedTuple):
    gvk: Gvk
    namespace: str
    name: str
    detail: Detail = Detail.DECLARED


class Filter(NamedTuple):
    """How a search differs from a plain comparison."""

    only_bound: bool = False
    bucket_width: int = 1
    """The last field is an integer, and what is compared is that divided by this."""
    in_any_namespace: bool = False
    """The search has no namespace, though the kind has them."""


class Search(NamedTuple):
    """The objects whose fields at `paths` have these values."""

    gvk: Gvk
    namespace: str
    paths: tuple[Path, ...]
    values: tuple[str, ...]
    filter: Filter = Filter()

    @classmethod
    def labelled(cls, gvk: Gvk, namespace: str, labels: Mapping[str, str]) -> Search:
        ordered = sorted(labels)
        paths = tuple(("metadata", "labels", key) for key in ordered)
        return cls(gvk, namespace, paths, tuple(labels[key] for key in ordered))

    @classmethod
    def annotated(cls, gvk: Gvk, namespace: str, key: str, value: str) -> Search:
        return cls(gvk, namespace, (("metadata", "annotations", key),), (value,))

    def finds(self, candidate: Object) -> bool:
        return values_at(candidate, self.paths, self.filter) == self.values


class Prefix(NamedTuple):
    """The objects whose name starts with `prefix`."""

    gvk: Gvk
    namespace: str
    prefix: str

    def finds(self, candidate: Object) -> bool:
        return candidate.name.startswith(self.prefix)


class Evaluate(NamedTuple):
    """The results of a jq expression on an object. With no object, it is only compiled."""

    expression: str
    subject: Object | None
    workload: str = ""
    """The uid of the owner that it is run for, which bears the penalty if it is slow."""


Read = Get | Search | Prefix
"""A question whose answer can change."""


def values_at(candidate: Object, paths: tuple[Path, ...], how: Filter) -> tuple[str, ...] | None:
    """What a search compares of an object. None if it cannot find it."""
    if how.only_bound and (candidate.finished or candidate.terminating or not candidate.data["spec"].get("nodeName")):
        return None
    values = []
    for path in paths:
        value: Any = candidate.data
        for field in path:
            value = value[0] if value and isinstance(value, list) else value
            value = value.get(field) if isinstance(value, dict) else None
        if not isinstance(value, str):
            return None
        values.append(value)
    if how.bucket_width > 1:
        values[-1] = str((parse_integer(values[-1]) or 0) // how.bucket_width)
    return tuple(values)


class Unresolved(BaseException):
    """No cache can answer the read. The caller fetches the object, and runs the decision again.

    It is not an Exception, so that an `except Exception` in a plugin cannot swallow it.
    """

    def __init__(self, read: Read | Evaluate) -> None:
        self.read = read


class Reader(Protocol):
    """Answers reads without waiting. A read that the server refused raises its ApiError."""

    def get(self, read: Get, *, uid: str | None = None, confirm: bool = True) -> Object | None:
        """The object, or None. A miss, or another uid than expected, is confirmed live unless `confirm` is false."""

    def find(self, read: Search | Prefix) -> tuple[Object, ...]: ...

    def evaluate(self, read: Evaluate) -> list[Any]:
        """The results of a jq expression. Raises JqError if it fails."""


def latest(known: Object, namespace: str, reader: Reader) -> Object:
    """The newest version of an owner, or `known` if it is gone.

    Pods are not decided again when only an owner's progress changes, so a decision's copy of it may be old.
    """
    found = reader.get(Get(known.gvk, namespace, known.name), uid=known.uid, confirm=False)
    return found if found and found.uid == known.uid else known


class PluginView:
    """The `Cluster` of one plugin for one pod. It notes each answer, so that a memo can be checked later."""

    def __init__(self, reader: Reader, plugin: Plugin, namespace: str, *, sees_pod_groups: bool) -> None:
        """Without `sees_pod_groups`, the pod's scheduler has another kind of group, and no `POD_GROUP` is found."""
        self._reader = reader
        self._plugin = plugin
        self._namespace = namespace
        self._sees_pod_groups = sees_pod_groups
        self.answers: dict[Read, object] = {}

    def get(self, kind: Kind, name: str) -> Object | None:
        found: Object | None = self.read(Get(kind.gvk, self._namespace, name)) if self._exists(kind) and name else None
        return found

    def labelled(self, kind: Kind, labels: Mapping[str, str]) -> Sequence[Object]:
        return self.read(Search.labelled(kind.gvk, self._namespace, labels)) if self._exists(kind) else ()

    def prefixed(self, kind: Kind, prefix: str) -> Sequence[Object]:
        return self.read(Prefix(kind.gvk, self._namespace, prefix)) if self._exists(kind) else ()

    def read(self, read: Read | Evaluate) -> Any:
        if isinstance(read, Evaluate):
            return self._reader.evaluate(read)  # jq is pure, so there is nothing to check later
        answer = self.answers[read] = self._reader.get(read) if isinstance(read, Get) else self._reader.find(read)
        return answer

    def _exists(self, kind: Kind) -> bool:
        if not self._plugin.declares(kind):
            hint = "POD" if kind == POD else "POD_GROUP" if kind == POD_GROUP else "its Kind"
            raise UndeclaredRead(f"it reads {kind} without declaring it; add {hint} to reads=[...]")
        return self._sees_pod_groups or kind.gvk != POD_GROUP.gvk
