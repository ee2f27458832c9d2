"""Keeps users' text from commanding a terminal or forging a line.

Names, annotations and messages come from anyone who can create a pod, so whatever writes for people goes through here.
"""

from __future__ import annotations

import re
import traceback

import click

CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f"  # C0 and C1
    r"\u2028\u2029"  # the line and paragraph separators
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # those that reorder bidirectional text
    r"\ud800-\udfff]"  # surrogates, which are written as raw bytes or not at all
)
"""Narrower than `str.isprintable`, which also refuses the spaces and joiners of ordinary Japanese or Persian."""


def printable(text: str) -> str:
    """With each control character spelt out, as in `\\x1b`."""
    return text if text.isprintable() else CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_traceback(error: BaseException) -> str:
    """Each line is behind a bar, so that a message with a newline cannot pass for a line of the log."""
    lines = "".join(traceback.format_exception(error)).removesuffix("\n").split("\n")
    return "\n".join(f"  | {printable(line)}" for line in lines)


def warn(message: str) -> None:
    """One line on standard error."""
    click.echo(f"podmuster: {printable(message)}", err=True)
