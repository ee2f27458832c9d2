"""Durations as Go reads and prints them, since a Go scheduler reads what we write."""

from __future__ import annotations

import re

_SECOND = 10**9
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "µs": 10**3,
    "μs": 10**3,
    "ms": 10**6,
    "s": _SECOND,
    "m": 60 * _SECOND,
    "h": 3600 * _SECOND,
}
_TERM = re.compile(r"([0-9]*)(?:\.([0-9]*))?(ns|us|µs|μs|ms|s|m|h)")
MAX_TEXT_LENGTH = 256


def canonical_duration(text: str, *, negative: bool = True) -> str | None:
    """`150s` as `2m30s`. None if the text is no duration, or is below zero and `negative` is false."""
    nanoseconds = _parse(text)
    if nanoseconds is None or (nanoseconds < 0 and not negative):
        return None
    return f"-{_format(-nanoseconds)}" if nanoseconds < 0 else _format(nanoseconds)


def seconds_in(text: str) -> float | None:
    """The length of a duration. None if the text is none."""
    nanoseconds = _parse(text)
    return None if nanoseconds is None else nanoseconds / _SECOND


def _parse(text: str) -> int | None:
    sign = -1 if text.startswith("-") else 1
    body = text[1:] if text.startswith(("+", "-")) else text
    if body == "0":
        return 0
    if not body or len(body) > MAX_TEXT_LENGTH:
        return None
    total = position = 0
    while position < len(body):
        term = _TERM.match(body, position)
        if not term or not (term[1] or term[2]):
            return None
        whole, fraction, unit = term[1] or "0", term[2] or "0", _UNITS[term[3]]
        total += int(whole) * unit + int(fraction) * unit // 10 ** len(fraction)
        position = term.end()
    return sign * total if -(2**63) <= sign * total < 2**63 else None


def _format(nanoseconds: int) -> str:
    if 0 < nanoseconds < _SECOND:
        unit = next(name for name in ("ms", "µs", "ns") if nanoseconds >= _UNITS[name])
        return _decimal(nanoseconds, _UNITS[unit]) + unit
    minutes, rest = divmod(nanoseconds, _UNITS["m"])
    hours, minutes = divmod(minutes, 60)
    prefix = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{prefix}{_decimal(rest, _SECOND)}s"


def _decimal(amount: int, unit: int) -> str:
    whole, fraction = divmod(amount, unit)
    return f"{whole}.{str(unit + fraction)[1:]}".rstrip("0").rstrip(".")
