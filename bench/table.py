"""The Markdown form of the loads' figures: a table of medians, and notes on what a median hides."""

import itertools
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Column(NamedTuple):
    title: str
    decimals: int


COLUMNS = {
    "seconds": Column("Seconds", 1),
    "requests_a_pod": Column("API requests a pod", 2),
    "cpu_ms_a_pod": Column("CPU ms a pod", 1),
    "mib": Column("Memory, MiB", 0),
}
CELLS = "Each cell is "


class Load(NamedTuple):
    """Each subject has the figures of each of its runs."""

    name: str
    description: str
    podmuster: Sequence[dict]
    peer: Sequence[dict] = ()
    floor: Sequence[dict] = ()

    def cell(self, summary, field, decimals=0):
        return " / ".join(summary(values(runs, field), decimals) for runs in (self.podmuster, self.peer) if runs)


def values(runs, field):
    return [each[field] for each in runs]


def median(figures, decimals=0):
    return f"{statistics.median(figures):.{decimals}f}"


def spread(figures, decimals=0):
    return " to ".join(dict.fromkeys(f"{each:.{decimals}f}" for each in (min(figures), max(figures))))


def markdown(loads, pods, peer_name):
    has_peer, runs = any(each.peer for each in loads), len(loads[0].podmuster)
    subjects = f"podmuster / {peer_name}" if has_peer else "podmuster"
    origin = f"the median of {runs} runs" if runs > 1 else "from one run"
    yield f"Each load is a burst of {pods:,} pods, and each figure is {origin}. {CELLS}{subjects}.\n"
    seconds, *others = (each.title for each in COLUMNS.values())
    header = ["Load", "What it is", seconds, *["Ratio"] * has_peer, *others]
    yield _row(header)
    yield "|---" * len(header) + "|"
    for load in loads:
        seconds, *others = (load.cell(median, field, column.decimals) for field, column in COLUMNS.items())
        yield _row([f"`{load.name}`", load.description, seconds, *[_ratio(load)] * has_peer, *others])
    yield ""
    for load in loads:
        yield f"- `{load.name}`: {' '.join(_notes(load))}"


def _row(cells):
    return f"| {' | '.join(cells)} |"


def _ratio(load):
    if not load.peer:
        return ""
    ours, theirs = (statistics.median(values(runs, "seconds")) for runs in (load.podmuster, load.peer))
    return f"{ours / theirs:.2f}"


def _notes(load):
    if has_spread := len(load.podmuster) > 1:
        yield f"Single runs took {load.cell(spread, 'seconds', 1)} s."
    if has_spread and load.peer:
        pairs = zip(load.podmuster, load.peer, strict=True)
        yield f"Single pairs gave a ratio of {spread([a['seconds'] / b['seconds'] for a, b in pairs], 2)}."
    if load.floor:
        p50, p99 = (max(values(load.podmuster, f"webhook_p{q}_under_ms")) for q in (50, 99))
        yield f"With nothing grouping the pods, it takes {spread(values(load.floor, 'seconds'), 1)} s."
        yield f"The median pod is in its group {load.cell(median, 'median_pod_ms')} ms after its creation begins."
        yield f"A pod's status update costs {load.cell(median, 'requests_a_status_update', 2)} requests."
        yield f"With warm caches, the webhook's own time is under {p50:g} ms at the median and {p99:g} ms at p99."
    else:
        yield f"In a run, {load.cell(spread, 'failed_binds')} requests failed"
        yield f"and {load.cell(spread, 'unusable_pods')} pods were left unusable."
        yield f"podmuster dropped {spread(values(load.podmuster, 'dropped_events'))} events."


def parse(text):
    """The subjects of the first table in `text`, and each load's cells by their column's title."""
    subjects = re.search(rf"{CELLS}(.*?)\.\s", text)[1].split(" / ")
    text = text[text.index(CELLS) :]
    lines = itertools.takewhile(lambda line: line.startswith("|"), text[text.index("\n|") + 1 :].splitlines())
    header, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines)
    return subjects, {row[0]: dict(zip(header, row, strict=True)) for row in rows}
