"""Read-only views of API objects, whose accessors check types and name the field when they refuse."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar, overload

from grouper.api.errors import InvalidWorkload, UndeclaredRead
from grouper.api.projection import Kept
from kubeio.resources import Gvk, Json

D = TypeVar("D")

INT32_MAX = 2**31 - 1
_REQUIRED: Any = object()
_NOTHING: Mapping[str, str] = MappingProxyType({})
_INTEGER = re.compile(r"[+-]?[0-9]{1,64}")


def parse_integer(text: str | None) -> int | None:
    """A signed 32-bit integer in ASCII decimal, or None. `int()` would take blanks and underscores too."""
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return number if -INT32_MAX - 1 <= (number := int(text)) <= INT32_MAX else None


class Fields:
    """A JSON object. Paths are dotted, and a null counts as absent."""

    __slots__ = ("_kept", "_where", "data")

    def __init__(self, data: Json, kept: Kept = None, where: str = "") -> None:
        self.data = data
        """The JSON itself. It is shared, so never change it."""
        self._kept = kept
        self._where = where

    def has(self, path: str) -> bool:
        return self._find(path)[0] is not None

    @overload
    def integer(self, path: str, *, minimum: int = 0) -> int: ...
    @overload
    def integer(self, path: str, default: D, *, minimum: int = 0) -> int | D: ...
    def integer(self, path: str, default: Any = _REQUIRED, *, minimum: int = 0) -> Any:
        """A count. Without a default it is required."""
        value = self._find(path)[0]
        if value is None and default is not _REQUIRED:
            return default
        if type(value) is not int or not minimum <= value <= INT32_MAX:
            raise self._wrong(path, f"an integer from {minimum} to {INT32_MAX}", value)
        return value

    def text(self, path: str, *, required: bool = False) -> str:
        """A string, which is empty if absent."""
        value = self._typed(path, str, "a string")[0] or ""
        if required and not value:
            raise self._wrong(path, "a name", None)
        return value

    def flag(self, path: str) -> bool:
        return bool(self._typed(path, bool, "true or false")[0])

    def texts(self, path: str) -> list[str]:
        values = self._typed(path, list, "a list of strings")[0] or []
        if not all(isinstance(value, str) for value in values):
            raise self._wrong(path, "a list of strings", values)
        return values

    def strings(self, path: str) -> Mapping[str, str]:
        """A map of strings, such as a template's labels."""
        values = self._typed(path, dict, "a map of strings")[0] or {}
        if not all(isinstance(value, str) for value in values.values()):
            raise self._wrong(path, "a map of strings", values)
        return MappingProxyType(values)

    def part(self, path: str) -> Fields:
        """A nested object, which is empty if absent."""
        value, kept = self._typed(path, dict, "an object")
        return Fields(value or {}, kept, f"{self.where(path)}.")

    def parts(self, path: str) -> list[Fields]:
        """A list of objects, which is empty if absent."""
        values, kept = self._typed(path, list, "a list")
        return [self._element(f"{path}[{index}]", value, kept) for index, value in enumerate(values or ())]

    def entries(self, path: str) -> dict[str, Fields]:
        """A map of objects, which is empty if absent."""
        values, kept = self._typed(path, dict, "a map")
        return {
            key: self._element(f"{path}.{key}", value, kept and kept.get(key, kept.get("*")))
            for key, value in (values or {}).items()
        }

    def integer_annotation(self, key: str, *, minimum: int = 0) -> int | None:
        """An annotation of this object or template that must be a count if it is there."""
        text = self.strings("metadata.annotations").get(key)
        number = parse_integer(text)
        if text is not None and (number is None or number < minimum):
            raise self._wrong(f"metadata.annotations[{key}]", f"an integer from {minimum} to {INT32_MAX}", text)
        return number

    def invalid(self, path: str, problem: str) -> InvalidWorkload:
        """The error to raise about a field, named with its object and its whole path."""
        return InvalidWorkload(self.where(path), problem)

    def where(self, path: str) -> str:
        return self._where + path

    def _element(self, path: str, value: object, kept: Kept) -> Fields:
        if not isinstance(value, dict):
            raise self._wrong(path, "an object", value)
        return Fields(value, kept, f"{self.where(path)}.")

    def _typed(self, path: str, expected: type[D], described: str) -> tuple[D | None, Kept]:
        value, kept = self._find(path)
        if value is not None and not isinstance(value, expected):
            raise self._wrong(path, described, value)
        return value, kept

    def _find(self, path: str) -> tuple[Any, Kept]:
        value: Any = self.data
        kept = self._kept
        fields = path.split(".")
        for depth, field in enumerate(fields):
            if kept is not None:
                if field not in kept and "*" not in kept:
                    raise UndeclaredRead(f"{self.where(path)} is not among the fields that the plugin declares")
                kept = kept[field if field in kept else "*"]
            if isinstance(value, dict):
                value = value.get(field)
            elif value is not None:
                raise self._wrong(".".join(fields[:depth]), "an object", value)
        return value, kept

    def _wrong(self, path: str, expected: str, value: object) -> InvalidWorkload:
        if value is None:
            return self.invalid(path, f"is missing; set it to {expected}")
        return self.invalid(path, f"is {reprlib.repr(value)}; set it to {expected}")


class Object(Fields):
    """One version of an API object. Objects compare by identity, so they make cheap cache keys.

    A pod under admission has no uid, and no name if it uses `generateName`.
    """

    __slots__ = ("_memos", "annotations", "finished", "gvk", "labels", "name", "namespace", "succeeded", "uid")

    def __init__(self, data: Json, kept: Kept = None, *, finished: bool = False, succeeded: bool = False) -> None:
        super().__init__(data, kept)
        metadata = data["metadata"]
        self.gvk = Gvk.of(data["apiVersion"], data["kind"])
        self.name: str = metadata.get("name") or ""
        self.namespace: str = metadata.get("namespace") or ""
        self.uid: str = metadata.get("uid") or ""
        self.labels: Mapping[str, str] = metadata.get("labels") or _NOTHING
        self.annotations: Mapping[str, str] = metadata.get("annotations") or _NOTHING
        self.finished = finished
        """Whether this is a pod that has succeeded or failed."""
        self.succeeded = succeeded

    @property
    def kind(self) -> str:
        return self.gvk.kind

    @property
    def generate_name(self) -> str:
        return str(self.data["metadata"].get("generateName") or "")

    @property
    def terminating(self) -> bool:
        return bool(self.data["metadata"].get("deletionTimestamp"))

    @property
    def owner_references(self) -> Sequence[Json]:
        return self.data["metadata"].get("ownerReferences") or ()

    def changed(self, api_version: str | None = None, **metadata: object) -> Object:
        """A copy with another apiVersion, or other metadata fields."""
        changes = {"apiVersion": api_version or self.gvk.api_version, "metadata": self.data["metadata"] | metadata}
        return Object(self.data | changes, self._kept, finished=self.finished, succeeded=self.succeeded)

    def same_as(self, other: Object) -> bool:
        return self.finished == other.finished and self.data == other.data

    def where(self, path: str) -> str:
        return f"{self}: {path}"

    def __repr__(self) -> str:
        return f"{self.kind}/{self.name or self.generate_name + '*'}"


def in_phase_of(raw: Json, data: Json | None = None, kept: Kept = None) -> Object:
    """A pod that knows whether it has ended. `data` is what is kept of it, if not all."""
    phase = (raw.get("status") or {}).get("phase")
    return Object(data or raw, kept, finished=phase in ("Succeeded", "Failed"), succeeded=phase == "Succeeded")
