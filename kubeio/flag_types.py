"""The types of flags. Each reads a value from a command line, and says what is allowed if it cannot."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import click
import msgspec

from kubeio.names import is_dns_label, is_dns_subdomain, is_label_key, is_label_value
from kubeio.resources import Json


def as_text(value: object) -> str:
    """Writes a value as a user would type it after a flag."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, tuple):
        return ",".join(value)
    if isinstance(value, Mapping):
        return ",".join(f"{key}={each}" for key, each in value.items())
    return "" if value is None else str(value)


class Parsed(click.ParamType[Any]):
    """A type that click does not have.

    `parse` reads the flag's text, or raises a ValueError that says what is allowed. `write` is its inverse. `schema`
    is the JSON Schema of the same value in the chart, and a string by default.
    """

    def __init__(
        self,
        name: str,
        parse: Callable[[str], object],
        schema: Json | None = None,
        write: Callable[[Any], str] = as_text,
    ) -> None:
        self.name = name
        self.schema = schema or {"type": "string"}
        self.write = write
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)


@dataclass(frozen=True)
class Address:
    """Where a server listens. An empty host means every interface."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _address(text: str) -> Address | None:
    if text == "0":
        return None
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and int(port) < 65536):
        raise ValueError("give HOST:PORT or :PORT")
    return Address(host.strip("[]"), int(port))


def _items(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    for item in _items(text):
        key, equals, value = map(str.strip, item.partition("="))
        if not (equals and is_label_key(key) and (is_label_value(value) or not value)):
            raise ValueError(f"{item!r} is not key=value; only equality is allowed")
        pairs[key] = value
    return pairs


def _key_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ValueError("give KEY=VALUE")
    return key, value


def _checked(name: str, is_valid: Callable[[str], bool], allowed: str, *, optional: bool = False) -> Parsed:
    def parse(text: str) -> str:
        if not (is_valid(text) or (optional and not text)):
            raise ValueError(f"give {allowed}")
        return text

    return Parsed(name, parse, {"type": "string"} if optional else {"type": "string", "minLength": 1})


def json_object(check: Callable[[Json], object] = lambda _: None) -> Parsed:
    """A JSON object. `check` may refuse its content with a ValueError."""

    def parse(text: str) -> Json:
        check(given := msgspec.json.decode(text or "{}", type=dict[str, Any] | None) or {})
        return given

    return Parsed("json", parse, {"type": "object"}, lambda given: msgspec.json.encode(given).decode())


ADDRESS = Parsed("address", _address, write=lambda address: str(address or 0))
LIST = Parsed("a,b,...", _items, {"type": "array", "items": {"type": "string"}})
PAIRS = Parsed("k=v,...", _pairs, {"type": "object", "additionalProperties": {"type": "string"}})
KEY_VALUE = Parsed("key=value", _key_value)
"""For a flag that may be repeated, and that gives one entry of a map each time. Its values may hold commas."""
FILE = Parsed("file", str)
FILES = Parsed("file", str)
"""As `KEY_VALUE` is, this is the type of a flag that may be repeated."""
FOLDER = Parsed("folder", str)
LABEL = _checked("name", is_dns_label, "a name of lower-case letters, digits and dashes")
NAME = _checked("name", is_dns_subdomain, "a valid object name")
OPTIONAL_NAME = _checked("name", is_dns_subdomain, "a valid object name, or nothing", optional=True)
LABEL_VALUE = _checked("value", is_label_value, "a valid label value")
LABEL_KEY = _checked("key", is_label_key, "a valid label key")
OPTIONAL_LABEL_KEY = _checked("key", is_label_key, "a valid label key, or nothing", optional=True)
COUNT = click.IntRange(min=1)
POSITIVE = click.FloatRange(min=0, min_open=True)
