"""Declares each setting once, as a field of a frozen dataclass.

    max_flocks: int = option(100, "--max-flocks", "grouper.maxFlocks", "How many flocks a namespace may have.")

That line gives the flag and its entry in the daemon's published settings. `make generate` then derives the chart's
value, its schema, the container's argument and the row in docs/reference.md.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, TypeVar

import click

from kubeio.flag_types import COUNT, FILES, KEY_VALUE, LABEL, LIST, OPTIONAL_NAME, PAIRS, POSITIVE, Parsed, as_text

T = TypeVar("T")

FlagText = str | list[str]
"""What follows a flag on a command line. It is a list for a flag that may be repeated."""

_TYPE_OF_DEFAULT: dict[type, click.ParamType[Any]] = {
    bool: click.BOOL,
    int: COUNT,
    float: POSITIVE,
    str: OPTIONAL_NAME,
    tuple: LIST,
    dict: PAIRS,
}
_OPTIONS_BY_KEY = "options by key"


@dataclass(frozen=True)
class Option:
    """A setting as users meet it. `option` explains the fields."""

    default: Any
    flag: str
    chart_value: str | None
    help: str
    type: click.ParamType[Any]
    chart_default: Any
    chart_help: str
    older_flag: str | None
    show_default: bool

    @property
    def is_repeatable(self) -> bool:
        return self.type in (KEY_VALUE, FILES)

    def collect(self, values: Iterable[Any]) -> Any:
        """The setting that the values of a repeated flag add up to."""
        return dict(values) if self.type is KEY_VALUE else tuple(values)

    def write(self, value: Any) -> FlagText:
        """The text that gives this flag `value`."""
        if self.is_repeatable:
            return [f"{key}={each}" for key, each in value.items()] if self.type is KEY_VALUE else list(value)
        return self.type.write(value) if isinstance(self.type, Parsed) else as_text(value)

    def read(self, text: FlagText) -> Any:
        """The inverse of `write`. Raises click.BadParameter for text that the flag would refuse."""
        if text == self.write(self.default):  # a default that means "not set" is often no valid text
            return self.default
        if isinstance(text, list) != self.is_repeatable:
            raise click.BadParameter(f"{text!r} has the wrong form")
        return self.collect(map(self.type, text)) if self.is_repeatable else self.type(text)


def option(
    default: T,
    flag: str,
    chart_value: str | None,
    help: str,  # noqa: A002
    type: click.ParamType[Any] | None = None,  # noqa: A002
    *,
    chart_default: T | None = None,
    chart_help: str = "",
    older_flag: str | None = None,
    show_default: bool = True,
) -> T:
    """Declares a dataclass field as a setting.

    - `chart_value` is its dotted path in the chart's values, or None if the chart has no value for it.
    - `help` is its documentation. An empty one hides the flag.
    - `type` is a click type, or one from `kubeio.flag_types`. Without it the default decides: a boolean, a count of 1
      or more (int), a number above 0 (float), an object name or nothing (str), a list (tuple), or labels (dict).
    - `chart_default` and `chart_help` are for a chart value that differs from the flag in these.
    - `older_flag` is a hidden second name. `flag` wins if both are given.
    """
    declared = Option(
        default=default,
        flag=flag,
        chart_value=chart_value,
        help=help,
        type=type or _TYPE_OF_DEFAULT[default.__class__],
        chart_default=default if chart_default is None else chart_default,
        chart_help=chart_help or help,
        older_flag=older_flag,
        show_default=show_default,
    )
    if isinstance(default, dict):  # a dataclass takes a mutable default only from a factory
        return field(default_factory=lambda: default, metadata={Option: declared})
    return field(default=default, metadata={Option: declared})


def namespace_option(default: str) -> str:
    """Declares `--namespace`, which both the daemons' and the grouper's settings hold."""
    text = "The namespace of podmuster's Secret and Leases. By default the one that it runs in, else podmuster."
    return option(default, "--namespace", None, text, LABEL, show_default=False)


def options_of(settings: Any) -> dict[str, Option]:
    """The options that a dataclass, or its instance, declares itself, by the name of the field."""
    return {each.name: each.metadata[Option] for each in fields(settings) if Option in each.metadata}


def options_by_key(classes: Mapping[str, type]) -> Mapping[str, Mapping[str, Any]]:
    """Declares a field that holds the settings of classes that are built later: by key, then by the name of a field."""
    declared = {key: options_of(each) for key, each in classes.items()}
    defaults = {key: {name: each.default for name, each in options.items()} for key, options in declared.items()}
    return field(default_factory=lambda: defaults, metadata={_OPTIONS_BY_KEY: declared})


def values_in(settings: Any) -> Iterator[tuple[Option, Any]]:
    """Each option with its value, in `settings` and in the settings nested in it."""
    for each in fields(settings):
        value = getattr(settings, each.name)
        if Option in each.metadata:
            yield each.metadata[Option], value
        elif _OPTIONS_BY_KEY in each.metadata:
            for key, options in each.metadata[_OPTIONS_BY_KEY].items():
                yield from ((one, value.get(key, {}).get(name, one.default)) for name, one in options.items())
        elif is_dataclass(value):
            yield from values_in(value)


def with_values(settings: T, by_flag: Mapping[str, Any]) -> T:
    """A copy of `settings` with these values. Flags that it does not declare are passed over."""

    def given(options: Mapping[str, Option]) -> dict[str, Any]:
        return {name: by_flag[each.flag] for name, each in options.items() if each.flag in by_flag}

    holder: Any = settings
    changes = given(options_of(holder))
    for each in fields(holder):
        value = getattr(holder, each.name)
        if _OPTIONS_BY_KEY in each.metadata:
            declared = each.metadata[_OPTIONS_BY_KEY]
            changes[each.name] = {key: {**value.get(key, {}), **given(options)} for key, options in declared.items()}
        elif is_dataclass(value) and Option not in each.metadata:
            changes[each.name] = with_values(value, by_flag)
    changed: T = replace(holder, **changes)
    return changed
