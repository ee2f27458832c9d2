"""Prints gangs in columns, as kubectl does. A rich Table takes too long for the 20,000 rows that a cluster may have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from grouper.sizing import minimum_text
from kubeio.clock import age
from kubeio.resources import Json
from podmuster.inspect.gangs.listing import GangRow
from podmuster.plain_text import printable

MAX_REASON_LENGTH = 240
_COLUMNS = ("NAMESPACE", "NAME", "WORKLOAD", "QUEUE", "NEEDS", "HAS", "BOUND", "AGE", "STATE", "WAITING FOR")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def as_json(row: GangRow) -> Json:
    status, wait = row.status, row.wait
    said = wait and row.scheduler_says(wait)
    return {
        "namespace": row.namespace,
        "name": row.name,
        "target": row.target.name,
        "workload": row.workload,
        "queue": row.queue.name,
        "needs": status.needs,
        "has": status.live.total(),
        "bound": status.bound.total(),
        "state": row.state,
        "reason": wait.message + (f"; the scheduler says: {said}" if said else "") if wait else "",
        "reasonCode": wait.reason if wait else "",
        "created": row.created,
        "waitingSince": status.waiting_since or None,
    }


class GangTable:
    """It keeps its columns' widths between calls, so that the rows of a watch line up."""

    def __init__(self, *, with_namespace: bool) -> None:
        self._first_column = 0 if with_namespace else 1
        self._widths: list[int] = []

    def lines(self, gangs: Sequence[Json]) -> Iterator[str]:
        """`gangs` are from `as_json`. The first call gives the heading too."""
        rows = [each[self._first_column :] for each in (*([] if self._widths else [_COLUMNS]), *map(_cells, gangs))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        self._widths = list(map(max, widths, self._widths or widths)) or self._widths
        for cells in rows:
            yield "   ".join(map(str.ljust, cells, self._widths)).rstrip()


def _cells(gang: Json) -> tuple[str, ...]:
    reason = gang["reason"] if len(gang["reason"]) <= MAX_REASON_LENGTH else f"{gang['reason'][:MAX_REASON_LENGTH]}..."
    names = (printable(gang[field]) or "-" for field in ("namespace", "name", "workload", "queue"))
    needs = "-" if gang["needs"] is None else minimum_text(gang["needs"])
    return *names, needs, str(gang["has"]), str(gang["bound"]), _age(gang["created"]), gang["state"], printable(reason)


def _age(stamp: str) -> str:
    seconds = max(int(age(stamp)), 0)
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds}s")
