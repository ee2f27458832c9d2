"""Tells when a gang starts, loses pods that it needs, and recovers: in one event on its workload, and one log line.

Nothing is stored for this. A new leader takes each gang as it finds it, and tells only of the changes that it sees.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

import structlog

from grouper import marks, report
from grouper.api import Object
from grouper.model.decision import Variant
from grouper.model.flat import shortfall
from grouper.model.target import Target, is_bound
from grouper.plan.membership import MembershipIndex
from grouper.plan.status import GangStatus, pods_text
from kubeio.events import Recorder
from kubeio.resources import Key

STARTED, SHORT, RECOVERED = "GangStarted", "GangShort", "GangRecovered"

log = structlog.get_logger()


@dataclass(slots=True)
class _Run:
    """What is remembered of a gang that has started."""

    lost_pod: str = ""
    """The last pod that failed or was deleted, if the gang has not been whole since."""
    lacking_since: float | None = None
    is_short: bool = False
    """Its loss has been told."""
    was_empty: bool = False


class GangHistory:
    def __init__(self, target: Target, index: MembershipIndex, events: Recorder, patience: float) -> None:
        """`patience` is how long a gang must lack pods. It does for a moment whenever it is scaled down or deleted."""
        self._target, self._index, self._events, self._patience = target, index, events, patience
        self._runs: dict[Key, _Run] = {}
        self.undecided: set[Key] = set()
        """The gangs that must be looked at again, though nothing changes."""

    def note_pod(self, old: Object | None, new: Object | None) -> None:
        is_kept = old and new and new.uid == old.uid and (new.succeeded or is_bound(new))
        run = self._runs.get((old.namespace, self._target.group_of(old) or "")) if old else None
        if run and old and is_bound(old) and not is_kept:
            run.lost_pod = f"{old.name} on {old.text('spec.nodeName')}"

    def take_as_found(self, key: Key, stored: Object | None, status: GangStatus) -> None:
        if stored and status.gang and status.bound and (status.gang.subgroups or self._is_gang(status, None)):
            awaits_a_stage = bool(status.gang.subgroups) and marks.STARTING in stored.annotations
            self._runs[key] = _Run(is_short=status.is_short and not awaits_a_stage)

    def look_at(self, key: Key, stored: Object | None, status: GangStatus) -> None:
        self.undecided.discard(key)
        run = self._runs.get(key)
        if stored is None or status.gang is None:
            self._runs.pop(key, None)
        elif status.is_running:
            self._while_running(key, status, run)
        elif run and not status.live:  # it has ended or is suspended, or its pods are about to be created again
            run.was_empty, run.lacking_since = bool(run.lost_pod), None
        elif run and run.lost_pod and not run.is_short:
            run.lacking_since = run.lacking_since or time.monotonic()
            if time.monotonic() - run.lacking_since < self._patience:
                self.undecided.add(key)
            elif variant := self._variant(key):
                run.is_short = True
                lacks = shortfall(status.gang, status.bound)
                self._tell(variant, SHORT, f"has lost the pod {run.lost_pod}, and is short: {lacks} on a node", status)

    def _while_running(self, key: Key, status: GangStatus, run: _Run | None) -> None:
        if run and not (run.is_short or run.was_empty):
            run.lost_pod, run.lacking_since = "", None
        elif (variant := self._variant(key)) and self._is_gang(status, variant):
            self._runs[key], pods = _Run(), f"with {pods_text(status.bound.total())} on nodes"
            if run and run.is_short:
                self._tell(variant, RECOVERED, f"has recovered, {pods}", status)
            else:
                self._tell(variant, STARTED, f"has started, {pods}", status)

    def _variant(self, key: Key) -> Variant | None:
        """What its pods ask for. None if the group is not podmuster's, or its workload is being deleted."""
        if not self._index.is_complete(key):
            self.undecided.add(key)
            return None
        state = self._index.groups.get(key)
        variant = next((each.variant for each in state.sets if each.variant), None) if state else None
        return None if variant is None or variant.owner_is_terminating else variant

    @staticmethod
    def _is_gang(status: GangStatus, variant: Variant | None) -> bool:
        """Whether the group is for more than one pod."""
        pods = max(status.live.total() + status.ended, status.needs or 0)
        return pods > 1 or bool(variant and variant.desired.gang.is_staged)

    def _tell(self, variant: Variant, reason: str, what: str, status: GangStatus) -> None:
        namespace, group = variant.desired.key
        self._events.normal(report.subject_of(variant.workload), reason, f"the group {group} {what}")
        line = {STARTED: log.info, SHORT: log.warning, RECOVERED: log.info}[reason]
        line(
            f"gang.{reason.removeprefix('Gang').lower()}",
            target=self._target.name,
            namespace=namespace,
            group=group,
            workload=str(variant.workload),
            bound=status.bound.total(),
            needs=status.needs,
        )
