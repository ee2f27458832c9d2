"""The syntax of flags' values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
import msgspec

from binder.keys import SharingMode
from kubeio.names import is_dns_label, is_dns_subdomain, is_label_key, is_label_value


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Parsed(click.ParamType[Any]):
    """A value that `parse` reads, or refuses with a ValueError that says what is allowed."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)


def _address(text: str) -> Address | None:
    if text == "0":
        return None
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and int(port) < 65536):
        raise ValueError("give HOST:PORT or :PORT")
    return Address(host.strip("[]"), int(port))


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    for item in filter(None, map(str.strip, text.split(","))):
        key, equals, value = map(str.strip, item.partition("="))
        if not (equals and is_label_key(key) and (is_label_value(value) or not value)):
            raise ValueError(f"{item!r} is not key=value; only equality is allowed")
        pairs[key] = value
    return pairs


def _sharing_mode(text: str) -> SharingMode | None:
    if text and text not in tuple(SharingMode):
        raise ValueError(f"give one of {', '.join(SharingMode)}")
    return SharingMode(text) if text else None


def _checked(name: str, is_valid: Callable[[str], bool], allowed: str, *, optional: bool = False) -> Parsed:
    def parse(text: str) -> str:
        if not (is_valid(text) or (optional and not text)):
            raise ValueError(f"give {allowed}")
        return text

    return Parsed(name, parse)


ADDRESS = Parsed("address", _address)
PAIRS = Parsed("k=v,...", _pairs)
LIST = Parsed("a,b,...", lambda text: tuple(filter(None, map(str.strip, text.split(",")))))
JSON_OBJECT = Parsed("json", lambda text: msgspec.json.decode(text or "{}", type=dict[str, Any] | None) or {})
LABEL = _checked("name", is_dns_label, "a name of lower-case letters, digits and dashes")
NAME = _checked("name", is_dns_subdomain, "a valid object name")
OPTIONAL_NAME = _checked("name", is_dns_subdomain, "a valid object name, or nothing", optional=True)
LABEL_VALUE = _checked("value", is_label_value, "a valid label value")
LABEL_KEY = _checked("key", is_label_key, "a valid label key")
OPTIONAL_LABEL_KEY = _checked("key", is_label_key, "a valid label key, or nothing", optional=True)
SHARING_MODE = Parsed("mode", _sharing_mode)
POSITIVE = click.FloatRange(min=0, min_open=True)
