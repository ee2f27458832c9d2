"""Declares a setting once, as a field of a frozen dataclass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T", bool, str, tuple[str, ...], Mapping[str, str])


class Option(NamedTuple):
    """One of a target's own settings, as users meet it."""

    flag: str
    chart_value: str
    """Its dotted path in the chart's values."""
    help: str


def option(default: T, flag: str, chart_value: str, help: str) -> T:  # noqa: A002
    """A field of a Target. Its flag, its chart value and their documentation are generated from this."""
    return field(default_factory=lambda: default, metadata={Option: Option(flag, chart_value, help)})


def options_of(settings: Any) -> dict[str, Option]:
    """The options of a dataclass or of its instance, by the name of the field."""
    return {each.name: each.metadata[Option] for each in fields(settings) if Option in each.metadata}
