"""Decodes what the API server sends."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from kubeio.shapes import Shape

MAX_DEPTH = 100

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(?P<opens>[\[{])|(?P<closes>[\]}])')


def decode(data: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[Shape]) -> Any:
    """The API server stores JSON that is nested deeper than Python can follow.

    One such object must not fail the list or the watch that it shares with all others, so its deep values become null.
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
