"""Turns the bytes of a watch into events."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from kubeio.decoding import decode
from kubeio.errors import Expired, from_status
from kubeio.resources import Json
from kubeio.shapes import WHOLE, Shape

MAX_EVENT_BYTES = 16 << 20  # etcd holds 1.5 MiB an object by default, and JSON escapes can multiply that by six


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


_EVENT = msgspec.json.Decoder(_Event)


class EventStream:
    """Splits chunks on newlines itself, as aiohttp's line reader gives up on long lines."""

    def __init__(self, shape: Shape = WHOLE) -> None:
        self._tail = bytearray()
        self._objects = msgspec.json.Decoder(shape)

    def feed(self, chunk: bytes) -> Iterator[tuple[str, Json]]:
        """The events that `chunk` completes. An ERROR event is raised, and so is anything unreadable."""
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
