"""Where commands print for people."""

import sys

from rich.console import Console


def console() -> Console:
    """Text from a cluster is never markup, and a pipe gets long lines."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
