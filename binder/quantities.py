"""Numbers as the scheduler and the API server read them. Python's own parsers take blanks and underscores too."""

from __future__ import annotations

import re
from decimal import Decimal

MAX_COUNT = 2**63 - 1

_DIGITS = re.compile(r"0*+([0-9]{1,19})")  # possessive, so that a long text is refused in one pass
_NUMBER = r"[+-]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)"
_DECIMAL = re.compile(rf"{_NUMBER}(?:[eE][+-]?[0-9]++)?")
_QUANTITY = re.compile(rf"({_NUMBER})(?:[eE]([+-]?[0-9]{{1,3}})|([KMGTPE]i|[numkMGTPE]))?")
_SUFFIXES = {suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)} | {
    f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)
}


def parse_count(text: str) -> int | None:
    """Plain digits worth 1 to 2^63-1, or None."""
    digits = _DIGITS.fullmatch(text)
    return number if digits and 1 <= (number := int(digits[1])) <= MAX_COUNT else None


def parse_fraction(text: str) -> float | None:
    """A decimal strictly between 0 and 1, or None."""
    return number if _DECIMAL.fullmatch(text) and 0 < (number := float(text)) < 1 else None


def parse_quantity(value: object) -> Decimal:
    """A resource quantity such as `5Gi`. Anything else counts as 0, as the API server stores no such thing."""
    parts = _QUANTITY.fullmatch(str(value))
    return Decimal(parts[1]).scaleb(int(parts[2] or 0)) * _SUFFIXES[parts[3] or ""] if parts else Decimal(0)
