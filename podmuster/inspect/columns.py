"""Prints lists as kubectl does. A rich Table takes too long for the 20,000 rows that a cluster may have."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence

import click
import yaml

from kubeio.resources import Json
from podmuster.plain_text import printable

MACHINE_FORMATS = ("json", "yaml")


def print_data(data: Json, output: str, *, is_one_of_many: bool = False) -> None:
    """Prints one of `MACHINE_FORMATS`. In a stream, each result is one line of JSON, or one YAML document."""
    text = json.dumps(data, indent=None if is_one_of_many or output == "yaml" else 2)
    if output == "yaml":  # by way of JSON, so that both formats hold the same plain values
        plain, dumper = json.loads(text), yaml.CSafeDumper
        text = yaml.dump(plain, Dumper=dumper, sort_keys=False, explicit_start=is_one_of_many).rstrip("\n")
    click.echo(text)


class Columns:
    """It keeps its widths between calls, so that the rows of a watch line up."""

    def __init__(self, headings: Sequence[str]) -> None:
        self._headings = headings
        self._widths: list[int] = []

    def lines(self, rows: Iterable[Sequence[object]]) -> Iterator[str]:
        """The first call gives the headings too."""
        table = [*([] if self._widths else [self._headings]), *(list(map(_cell, row)) for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        self._widths = list(map(max, widths, self._widths or widths)) or self._widths
        for cells in table:
            yield "   ".join(map(str.ljust, cells, self._widths)).rstrip()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return "-" if value is None else printable(str(value))
