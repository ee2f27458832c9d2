"""A gang as JSON, and as a row of `podmuster gangs`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from grouper.sizing import minimum_text
from kubeio.clock import age_text
from kubeio.resources import Json
from podmuster.inspect.columns import Columns
from podmuster.inspect.gangs.listing import GangRow

MAX_REASON_LENGTH = 240
MAX_NODES_NAMED = 4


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
        "gpus": row.gpus,
        "gpusWaiting": row.gpus_waiting,
        "nodes": sorted({pod.data["spec"]["nodeName"] for pod in row.holders}),
        "state": row.state(wait),
        "reason": wait.message
        + (f"; {row.target.name if row.quota_says else 'the scheduler'} says: {said}" if said else "")
        if wait
        else "",
        "reasonCode": wait.reason if wait else "",
        "created": row.created,
        "waitingSince": status.waiting_since or None,
    }


class GangTable:
    def __init__(self, *, with_namespace: bool, wide: bool = False) -> None:
        self._first_column, self._wide = 0 if with_namespace else 1, wide
        headings = ["NAMESPACE", "NAME", "WORKLOAD", "QUEUE", "NEEDS", "HAS", "BOUND", "GPUS", "AGE", "STATE"]
        headings += ["SCHEDULER", "GPUS WANTED", "NODES"] if wide else []
        self._columns = Columns([*headings, "WAITING FOR"][self._first_column :])

    def lines(self, gangs: Sequence[Json]) -> Iterator[str]:
        """`gangs` are from `as_json`. The first call gives the heading too."""
        return self._columns.lines(self._cells(gang)[self._first_column :] for gang in gangs)

    def _cells(self, gang: Json) -> list[object]:
        cells = [gang[field] or None for field in ("namespace", "name", "workload", "queue")]
        cells += [gang["needs"] and minimum_text(gang["needs"]), gang["has"], gang["bound"], gang["gpus"]]
        cells += [age_text(gang["created"]), gang["state"]]
        reason, nodes = gang["reason"], gang["nodes"]
        if not self._wide:
            return [*cells, reason if len(reason) <= MAX_REASON_LENGTH else f"{reason[:MAX_REASON_LENGTH]}..."]
        more = [f"+{len(nodes) - MAX_NODES_NAMED}"] if len(nodes) > MAX_NODES_NAMED else []
        return [*cells, gang["target"], gang["gpusWaiting"], ",".join(nodes[:MAX_NODES_NAMED] + more) or None, reason]
