"""Where commands print for people."""

import sys

from rich.console import Console


def console() -> Console:
    """Text from a cluster is never markup, and a pipe gets long lines."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def printable(text: str) -> str:
    """Text from a cluster, with each control character spelt out, so that it cannot command the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
