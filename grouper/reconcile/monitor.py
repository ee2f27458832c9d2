"""Keeps the metrics about gangs, and warns of a gang that has been incomplete or short for too long.

It also tells `grouper.contention` which gangs wait for the scheduler, and `history` how each gang stands.

It writes no group and no pod. A watch event only notes which gang changed, and those gangs are looked at once a second,
so a burst of pods costs one look at each gang. Only gangs that wait, are short or are just starting are remembered.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from grouper import metrics, report
from grouper.api import Object, keys
from grouper.cluster.store import Store
from grouper.model.decision import Variant
from grouper.model.flat import shortfall
from grouper.model.groups import EvictsShortGroups
from grouper.model.problems import Problem, Reason
from grouper.model.target import Target
from grouper.plan.membership import MembershipIndex
from grouper.plan.status import GangStatus, Waiting, WaitReason, status_of, waits, waits_only_for_room
from grouper.queues.checks import QueueChoice
from grouper.queues.choice import stored_queue
from grouper.reconcile.history import GangHistory
from kubeio.clock import unix_now, unix_time
from kubeio.events import Recorder
from kubeio.metrics import publish
from kubeio.resources import Key
from kubeio.tasks import in_turns

MAX_WARNED_PARTS = 10

Labels = tuple[str, ...]


@dataclass(slots=True)
class _Trouble:
    queue: str
    reason: str
    """Empty if no pod waits."""
    waiting_since: float
    """As a Unix time. The other two are on the monotonic clock, so a new leader starts them again."""
    incomplete_since: float | None
    short_since: float | None
    warned_at: float | None
    bound: int


@dataclass(slots=True)
class _Binds:
    count: int
    oldest_pod: float
    last_at: float


class GangMonitor:
    def __init__(self, store: Store, target: Target, index: MembershipIndex, events: Recorder) -> None:
        self._store = store
        self._target = target
        self._index = index
        self._timings = store.timings
        self._events = events
        self._changed: set[Key] = set()
        self._troubles: dict[Key, _Trouble] = {}
        self._binds: dict[Key, _Binds] = {}
        # What `_troubles` adds up to, by the labels of the metrics.
        self._waiting: Counter[Labels] = Counter()
        self._waiting_since: dict[Labels, float] = {}
        self._short: Counter[Labels] = Counter()
        self._timed: list[Key] = []
        """The gangs that are incomplete or short, and so may become due for a warning."""
        self.waiting = Waiting()
        self._history = GangHistory(target, index, events, self._timings.gang_loss)

    async def run(self) -> None:
        pods, groups = self._store.pods(self._target), self._store.groups(self._target)
        with pods.observed_by(self._on_pod), groups.observed_by(lambda key, *_: self._changed.add(key)):
            async for key in in_turns(pods.keys()):
                self._on_pod(key, None, pods.get(key))
            resynced = time.monotonic()
            try:
                await self._tick()
                while True:
                    await asyncio.sleep(self._timings.monitor_tick)
                    if time.monotonic() - resynced > self._timings.monitor_resync:
                        self._changed, resynced = self._changed | self._troubles.keys(), time.monotonic()
                    await self._tick()
            finally:
                self._waiting, self._waiting_since, self._short = Counter(), {}, Counter()
                self._publish()  # a replica that no longer leads must not be counted beside the one that does

    def _on_pod(self, key: Key, old: Object | None, new: Object | None) -> None:
        self._history.note_pod(old, new)
        for pod in (old, new):
            if pod and (name := self._target.group_of(pod)):
                self._changed.add((key[0], name))
        is_bind = old and new and new.data["spec"].get("nodeName") and not old.data["spec"].get("nodeName")
        if new and is_bind and (name := self._target.group_of(new)):
            created = unix_time(new.text("metadata.creationTimestamp"))
            before = self._binds.get((key[0], name)) or _Binds(0, created, 0)
            self._binds[key[0], name] = _Binds(before.count + 1, min(before.oldest_pod, created), unix_now())

    async def _tick(self) -> None:
        changed, self._changed = self._changed | self._history.undecided, set()
        # Thousands of gangs may wait in one queue.
        check = cache(partial(self._store.watched_queue_problems, self._target))
        async for key in in_turns(changed):
            self._look_at(key, check)
        self.waiting.is_known = True
        if changed:
            await self._count()
        self._publish()
        now = time.monotonic()
        async for key in in_turns(self._timed):
            trouble = self._troubles[key]
            is_due = _has_lasted(trouble.incomplete_since, self._timings.gang_incomplete, now)
            is_due |= _has_lasted(trouble.short_since, self._timings.gang_below_minimum, now)
            if is_due and (trouble.warned_at is None or now - trouble.warned_at > self._timings.monitor_resync):
                trouble.warned_at = now  # the recorder folds repeats, and lets one through before the last expires
                self._warn(key, trouble, now)

    def _status(self, key: Key) -> tuple[Object | None, GangStatus]:
        stored = self._store.groups(self._target).get(key)
        return stored, status_of(self._target, stored, self._store.pods_naming(self._target, *key))

    def _look_at(self, key: Key, check_queue: Callable[[str, QueueChoice], list[Problem]]) -> None:
        (stored, status), before, now = self._status(key), self._troubles.pop(key, None), time.monotonic()
        choice = stored_queue(self._target, stored) if stored else None
        queue = choice.name if choice else ""
        self._observe_start(key, status, queue)
        (self._history.look_at if self.waiting.is_known else self._history.take_as_found)(key, stored, status)
        problems = check_queue(key[0], choice) if choice and status.pending else []
        if stored is None and (refusal := self._store.refusals.lacking_grant(self._target, key)):
            queue, problems = refusal.queue or "", [refusal]
        if wait := next(iter(waits(status, queue_problems=problems)), None):
            is_incomplete = wait.reason is WaitReason.MEMBERS
            self._troubles[key] = _Trouble(
                queue,
                wait.reason if status.pending else "",
                unix_time(status.waiting_since) if status.pending else 0,
                ((before and before.incomplete_since) or now) if is_incomplete else None,
                ((before and before.short_since) or now) if status.is_short else None,
                before.warned_at if before else None,
                status.bound.total(),
            )
        self._note_waiting(key, status, problems, before)

    def _note_waiting(self, key: Key, status: GangStatus, problems: list[Problem], before: _Trouble | None) -> None:
        """Keep `waiting` up to date. A hold does not stop a gang's clock, or each round would put off the next."""
        since = self.waiting.since.pop(key, None)
        self.waiting.short.discard(key)
        if status.pending and waits_only_for_room(status, problems):
            if since is None or (before and before.bound != status.bound.total()):  # it then lacks other pods
                since = unix_now()
            self.waiting.since[key] = max(since, unix_time(status.waiting_since))
            self.waiting.short |= {key} if status.bound else set()

    def _observe_start(self, key: Key, status: GangStatus, queue: str) -> None:
        """Record how long the gang waited, if it has just started. Binds beside older pods are not a start."""
        if (binds := self._binds.pop(key, None)) is None or status.bound.total() > binds.count:
            return
        if status.is_short:
            self._binds[key] = binds
        elif status.is_running or status.ended:
            waited = max(binds.last_at - binds.oldest_pod, 0)
            metrics.GANG_START_SECONDS.labels(self._target.name, queue).observe(waited)

    async def _count(self) -> None:
        name = self._target.name
        self._waiting, self._waiting_since, self._short, self._timed = Counter(), {}, Counter(), []
        async for key in in_turns(self._troubles):
            trouble = self._troubles[key]
            if trouble.reason:
                self._waiting[labels := (name, trouble.queue, trouble.reason)] += 1
                self._waiting_since[labels] = min(self._waiting_since.get(labels, math.inf), trouble.waiting_since)
            if trouble.short_since:
                self._short[name, trouble.queue] += 1
            if trouble.short_since or trouble.incomplete_since:
                self._timed.append(key)

    def _publish(self) -> None:
        now = unix_now()
        oldest = {labels: max(now - since, 0) for labels, since in self._waiting_since.items()}
        publish(metrics.GANGS_WAITING, self._waiting)
        publish(metrics.GANG_OLDEST_WAIT, oldest)
        publish(metrics.GANGS_SHORT, self._short)

    def _warn(self, key: Key, trouble: _Trouble, now: float) -> None:
        state = self._index.groups.get(key)
        variants = [each.variant for each in state.sets if each.variant] if state else []
        for variant in variants[:MAX_WARNED_PARTS]:
            report.warn(self._events, variant.workload, self._problems(key, variant, trouble, now))

    def _problems(self, key: Key, variant: Variant, trouble: _Trouble, now: float) -> Iterator[Problem]:
        status, sizing = self._status(key)[1], variant.desired.sizing
        if status.gang is None or variant.owner_is_terminating:
            return
        if _has_lasted(trouble.incomplete_since, self._timings.gang_incomplete, now):
            advice = "See the workload's events, and the namespace's ResourceQuota"
            advice += f". {sizing.advice_if_incomplete}" if sizing.advice_if_incomplete else ""
            lacks = shortfall(status.gang, status.present)
            message = f"too few pods of the group {key[1]} exist for it to start: {lacks}. {advice}"
            yield Problem(Reason.GANG_INCOMPLETE, message)
        if not sizing.operator_knows_gang and _has_lasted(trouble.short_since, self._timings.gang_below_minimum, now):
            advice = "Restart the workload if its pods work only together"
            if isinstance(self._target.groups, EvictsShortGroups):
                advice += f", or set {keys.STALENESS_GRACE_PERIOD} to have {self._target.name} evict such a gang"
            runs = f"runs with too few pods, and holds their GPUs: {shortfall(status.gang, status.bound)}"
            yield Problem(Reason.GANG_BELOW_MINIMUM, f"the group {key[1]} {runs} on a node. {advice}")


def _has_lasted(since: float | None, seconds: float, now: float) -> bool:
    return since is not None and now - since >= seconds
