"""Decodes what the API server sends: single objects, lists and watch streams.

A `Shape` makes the decoder skip what nobody reads, which is most of a pod: its env and its managedFields.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

import msgspec

from kubeio.errors import Expired, from_status
from kubeio.resources import Json

Shape = Any
"""A type for msgspec that decodes to a plain dict."""

WHOLE: Shape = dict[str, Any]
METADATA = (
    *("name", "generateName", "namespace", "uid", "resourceVersion", "labels", "annotations", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp"),
)
MAX_DEPTH = 100
MAX_EVENT_BYTES = 16 << 20  # etcd holds 1.5 MiB an object by default, and JSON escapes can multiply that by six

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(?P<opens>[\[{])|(?P<closes>[\]}])')


def shape(**parts: Iterable[str] | None) -> Shape:
    """Builds a Shape: the usual metadata and the given top-level parts, each whole (None) or only some fields.

    If a part's fields are a mapping, it gives the type that each is narrowed to.
    """
    parts["metadata"] = {*METADATA, *(parts.get("metadata") or ())}
    narrowed = {
        part: Any if fields is None else _object(fields if isinstance(fields, dict) else dict.fromkeys(fields, Any))
        for part, fields in parts.items()
    }
    return _object({"apiVersion": str, "kind": str, **narrowed})


def _object(fields: dict[str, Any]) -> Shape:
    return TypedDict("Shape", fields, total=False)  # type: ignore[operator]


def decode(data: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[Shape]) -> Any:
    """Decodes JSON. If it is nested deeper than Python can follow, the values below MAX_DEPTH become null.

    The API server stores such objects, and one of them must not fail the list or the watch that it shares with all
    others.
    """
    try:
        return decoder.decode(data)
    except RecursionError:
        return decoder.decode(_without_deep_values(bytes(data)))


def _without_deep_values(data: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token["opens"]:
            if (depth := depth + 1) == MAX_DEPTH + 1:
                kept += [data[start : token.start()], b"null"]
        elif token["closes"] and (depth := depth - 1) == MAX_DEPTH:
            start = token.end()
    return b"".join([*kept, data[start:] if depth <= MAX_DEPTH else b""])


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


_EVENT = msgspec.json.Decoder(_Event)


class EventStream:
    """Turns the bytes of a watch into events. It splits lines itself, as aiohttp gives up on long ones."""

    def __init__(self, shape: Shape = WHOLE) -> None:
        self._tail = bytearray()
        self._objects = msgspec.json.Decoder(shape)

    def feed(self, chunk: bytes) -> Iterator[tuple[str, Json]]:
        """Yields the events that `chunk` completes. An ERROR event, or anything unreadable, raises an ApiError."""
        *lines, rest = chunk.split(b"\n")
        if lines and self._tail:
            lines[0] = bytes(self._tail) + lines[0]
            self._tail.clear()
        self._tail += rest
        yield from (self._parse(line) for line in lines if line and not line.isspace())
        if len(self._tail) > MAX_EVENT_BYTES:
            raise _unreadable(f"it is over {MAX_EVENT_BYTES >> 20} MiB")

    def _parse(self, line: bytes) -> tuple[str, Json]:
        try:
            event = decode(line, _EVENT)
            if event.type == "ERROR":
                raise from_status(msgspec.json.decode(event.object, type=WHOLE))
            raw = decode(event.object, self._objects)
        except (ValueError, RecursionError) as error:
            raise _unreadable(str(error)) from error
        metadata = raw.get("metadata")
        needed = ("resourceVersion",) if event.type == "BOOKMARK" else ("resourceVersion", "name")
        if not isinstance(metadata, dict) or not all(isinstance(metadata.get(field), str) for field in needed):
            raise _unreadable("its object has no name or version")
        return event.type, raw


def _unreadable(why: str) -> Expired:
    # Resuming would meet the same event again, so ask for a new list.
    return Expired(410, f"unreadable watch event: {why}")
