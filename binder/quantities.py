"""Numbers as the scheduler and the API server read them. Python's own parsers take blanks and underscores too."""

from __future__ import annotations

import re

from kubeio.quantities import NUMBER

MAX_COUNT = 2**63 - 1

_DIGITS = re.compile(r"0*+([0-9]{1,19})")  # possessive, so that a long text is refused in one pass
_DECIMAL = re.compile(rf"{NUMBER}(?:[eE][+-]?[0-9]++)?")


def parse_count(text: str) -> int | None:
    """Plain digits worth 1 to 2^63-1, or None."""
    digits = _DIGITS.fullmatch(text)
    return number if digits and 1 <= (number := int(digits[1])) <= MAX_COUNT else None


def parse_fraction(text: str) -> float | None:
    """A decimal strictly between 0 and 1, or None."""
    return number if _DECIMAL.fullmatch(text) and 0 < (number := float(text)) < 1 else None
