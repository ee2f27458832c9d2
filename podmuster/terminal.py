"""Where commands print for people: rich, with every string taken as text.

Control characters are spelt out before rich measures a string, so that columns still line up.
"""

from __future__ import annotations

import sys
from typing import Any

import click
import rich.text
from rich.console import Console
from rich.style import Style

from podmuster.plain_text import printable


class Text(rich.text.Text):
    """One line of styled text. A lint rule keeps rich's own, which lets escape codes through, out of other modules."""

    def __init__(self, text: str = "", style: str | Style = "", **options: Any) -> None:
        super().__init__(printable(text), style, **options)

    def append(self, text: rich.text.Text | str, style: str | Style | None = None) -> rich.text.Text:
        return super().append(printable(text) if isinstance(text, str) else text, style)

    @classmethod
    def assemble(cls, *parts: Any, **options: Any) -> Text:
        text = super().assemble(*parts, **options)
        assert isinstance(text, Text)
        return text


class _Console(Console):
    def render_str(self, text: str, **options: Any) -> rich.text.Text:
        return super().render_str(printable(text), **options)

    def print(self, *objects: Any, **options: Any) -> None:
        """Without the spaces with which rich pads a table's last column."""
        with self.capture() as drawn:
            super().print(*objects, **options)
        click.echo("\n".join(line.rstrip(" ") for line in drawn.get().split("\n")), nl=False, color=True)


def console() -> Console:
    """Text from a cluster is never markup, and a pipe gets long lines."""
    return _Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
