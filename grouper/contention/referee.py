"""The leader's loop: it notices stalled gangs, has them counted, and starts a round for each deal.

While no gang is stalled and no group has a standing, it sends no request.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Coroutine, Iterator, Sequence
from functools import partial
from typing import Any

import structlog
from msgspec.structs import replace

from grouper import marks, metrics
from grouper.api import Object
from grouper.cluster.store import Store
from grouper.contention import moves, rounds
from grouper.contention.census import Census, Count, Entry, entry_for
from grouper.contention.choice import Contender
from grouper.contention.gangs import Field, LiveGang
from grouper.contention.pods import Sharing
from grouper.contention.rounds import Round
from grouper.model.standing import UNREMARKABLE, Backoff, Stall, Standing
from grouper.plan.group_plan import is_foreign
from grouper.queues.choice import stored_queue
from kubeio.client import Client
from kubeio.clock import timestamp, unix_now
from kubeio.errors import ApiError
from kubeio.events import Recorder
from kubeio.metrics import publish
from kubeio.resources import Key
from kubeio.tasks import in_turns, running

COUNTS_PER_TIMEOUT = 3
QUICK_COUNT_SECONDS, REST_PER_SLOW_SECOND = 2, 10
"""In a very large cluster a count takes many seconds, and each one beyond the first few puts the next count off."""

log = structlog.get_logger()


class Referee:
    """There is one for all targets, as their gangs want the same nodes."""

    def __init__(
        self, client: Client, store: Store, events: Recorder, fields: Sequence[Field], sharing: Sharing
    ) -> None:
        self._client, self._store, self._events = client, store, events
        self._fields, self._sharing = fields, sharing
        self._timeout = store.decider.settings.stall_timeout
        self._with_standing: set[LiveGang] = set()
        self._tasks: dict[object, asyncio.Task[None]] = {}
        """What is under way: a round by its name, or one gang's write."""
        self._rounds: list[Round] = []
        """Those of the last counts."""
        self._fits_since: dict[LiveGang, float] = {}
        self._next_count = 0.0
        self._last_count_seconds = 0.0

    async def run(self) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(self._publish, ())  # a replica that no longer leads must not be counted too
            for field in self._fields:
                groups = self._store.groups(field.target)
                stack.enter_context(groups.observed_by(partial(self._on_group, field)))
                async for key in in_turns(groups.keys()):
                    self._on_group(field, key, None, groups.get(key))
            async with running() as self._group:
                while True:
                    await asyncio.sleep(self._store.timings.referee_tick)
                    await self._tend()
                    if self._timeout and time.monotonic() >= self._next_count and "count" not in self._tasks:
                        self._count_if_stalled()

    def _on_group(self, field: Field, key: Key, _old: Object | None, new: Object | None) -> None:
        if new and marks.CONTENTION in new.annotations:
            self._with_standing.add(LiveGang(field, key))
        elif self._with_standing:
            self._with_standing.discard(LiveGang(field, key))

    def _spawn(self, name: object, job: Coroutine[Any, Any, None]) -> None:
        """Run a job beside the loop. One tenant's slow or broken objects then delay only the job that they are in."""

        async def guarded() -> None:
            try:
                await job
            except ApiError as error:
                log.warning("contention.failed", about=str(name), cause=str(error))
                await asyncio.sleep(self._timeout / COUNTS_PER_TIMEOUT)
            except Exception:
                log.exception("contention.crashed", about=str(name))
                await asyncio.sleep(self._timeout / COUNTS_PER_TIMEOUT)

        self._tasks[name] = self._group.create_task(guarded())
        self._tasks[name].add_done_callback(lambda _: (self._tasks.pop(name), job.close()))

    # Groups that have a standing

    async def _tend(self) -> None:
        """Take up the rounds that no task carries out, end moves, and remove what is out of date."""
        by_round: dict[str, list[LiveGang]] = {}
        async for gang in in_turns(self._with_standing):
            standing = gang.standing
            by_round.setdefault(standing.round, []).append(gang)
            if gang in self._tasks or not gang.field.waiting.is_known:
                continue
            if standing.move and moves.is_due(gang, standing.move, self._timeout):
                self._spawn(gang, moves.end(self._client, gang, self._events))
            elif standing == UNREMARKABLE or self._tidied(gang, standing) != standing:  # the first is a broken record
                self._spawn(gang, gang.restate(self._client, partial(self._tidied, gang)))
        for name, gangs in by_round.items():
            if name and name not in self._tasks and all(gang.field.waiting.is_known for gang in gangs):
                self._spawn(name, Round(self._client, self._store, self._events, name, gangs).resume())

    def _tidied(self, gang: LiveGang, standing: Standing) -> Standing:
        """The standing without a stall that has ended. Once the gang is whole, none of its past counts."""
        if standing.round or (self._timeout and gang.key in gang.field.waiting.since):
            return standing
        is_whole = gang.is_planned and not gang.state.stages_to_come and gang.status.is_running
        return UNREMARKABLE if (is_whole or not self._timeout) and not standing.move else replace(standing, stall=None)

    # Counting

    def _short(self) -> Iterator[LiveGang]:
        return (LiveGang(field, key) for field in self._fields for key in field.waiting.short)

    def _has_waited(self, gang: LiveGang) -> bool:
        return unix_now() - gang.field.waiting.since.get(gang.key, math.inf) >= self._timeout

    def _is_stalled(self, gang: LiveGang) -> bool:
        return gang.key in gang.field.waiting.short and self._has_waited(gang)

    def _count_if_stalled(self) -> None:
        if any(self._is_stalled(gang) for gang in self._short()):
            self._spawn("count", self._count())
        else:
            self._publish(())
            self._fits_since = {}

    async def _await_late_stalls(self) -> None:
        """Gangs that began together stall seconds apart. One count must see them all, to pick the last-ranked."""
        dues = (gang.field.waiting.since[gang.key] + self._timeout - unix_now() for gang in self._short())
        await asyncio.sleep(max((due for due in dues if due <= self._timeout / COUNTS_PER_TIMEOUT), default=0) + 0.01)

    async def _count(self) -> None:
        await self._await_late_stalls()
        began = time.monotonic()
        self._next_count = began + self._timeout / COUNTS_PER_TIMEOUT
        stalled = [gang for gang in self._short() if self._is_stalled(gang)]
        everyone = [LiveGang(field, key) for field in self._fields for key in field.waiting.since]
        may_deal = any(not gang.why_it_stays for gang in stalled)
        self._rounds = [each for each in self._rounds if each.is_preparing]
        taken = {gang for each in self._rounds for gang in each.gangs}
        free = [gang for gang in (everyone if may_deal else stalled) if gang not in taken]
        entries = [each async for gang in in_turns(free) if (each := self._entry(gang))]
        count = await Census(self._client, self._store, self._sharing).take(entries)
        self._rest_if_slow(time.monotonic() - began)

        for deal in count.choice.deals:
            gangs = [count.entries[each].gang for each in {*deal.winners, *deal.victims, *deal.bystanders}]
            self._rounds.append(new := Round(self._client, self._store, self._events, rounds.new_name(), gangs))
            self._spawn(new.name, new.start(deal, count.entries))
        self._note(count)

    def _rest_if_slow(self, seconds: float) -> None:
        # A hiccup of the API server slows one count, and must not leave every deadlock in place ten times as long.
        # A large cluster slows them all, so the quicker of the last two decides.
        usual, self._last_count_seconds = min(seconds, self._last_count_seconds), seconds
        self._next_count += max(usual - QUICK_COUNT_SECONDS, 0) * REST_PER_SLOW_SECOND

    def _entry(self, gang: LiveGang) -> Entry | None:
        """The gang as the choice must see it, as far as the caches tell. None if it plays no part."""
        stored, standing, now = gang.stored, gang.standing, unix_now()
        if stored is None or is_foreign(stored, gang.field.target) or standing.hold:
            return None
        is_short, stages_to_come = gang.key in gang.field.waiting.short, gang.state.stages_to_come
        is_refused = gang.is_refused_as("held")
        until = standing.helped.until if stages_to_come >= standing.helped_with_stages_to_come else 0
        until = max(
            until, gang.field.lost_moves.get(gang.variant.workload.uid if gang.variant else "", Backoff()).until
        )
        again = f"room was made for it already, and it is not helped again before {timestamp(until)}"
        unwritable = "its group could not be written lately" if gang.is_refused_as("winner") else ""
        contender = Contender(
            *gang.key,
            priority=0,
            created=stored.text("metadata.creationTimestamp"),
            bound=(),
            lacking=(),
            is_waiter=self._has_waited(gang) and (is_short or not stages_to_come),
            is_stalled=self._is_stalled(gang),
            why_it_stays=gang.why_it_stays or ("could not be held or evicted lately" if is_refused else ""),
            why_not_helped=again if until > now else unwritable,
            has_turn=standing.turn is not None,
            may_stand_aside=gang.may_be_held and not is_refused and (is_short or stages_to_come > 0),
            spared_from={namespace for namespace, backoff in standing.spared.items() if backoff.until > now},
            is_doubted=now - self._fits_since.get(gang, now) >= self._timeout,
        )
        return entry_for(gang, contender) if contender.is_waiter or contender.may_stand_aside else None

    def _note(self, count: Count) -> None:
        """Keep what the count found, for the next one and for people."""
        fitting = (count.entries[each] for each, nodes in count.choice.fitting.items() if not nodes & count.draining)
        self._fits_since = {each.gang: self._fits_since.get(each.gang, unix_now()) for each in fitting}
        stalled = [entry for contender, entry in count.entries.items() if contender.is_stalled]
        self._publish(stalled)
        for field in self._fields:
            for key in [key for key in field.refused if LiveGang(field, key[0]).stored is None]:
                del field.refused[key]
        in_rounds = {gang for each in self._rounds for gang in each.gangs}
        for entry in stalled:
            gang, why = entry.gang, count.choice.reasons.get(entry.contender, "")
            before = gang.standing.stall
            if gang not in in_rounds and gang not in self._tasks and why != (before.why if before else ""):
                since = before.since if before else int(gang.field.waiting.since.get(gang.key, unix_now()))
                log.info("gang.stalled", namespace=gang.key[0], group=gang.key[1], gpus=entry.gpus, why=why)
                self._spawn(gang, gang.amend(self._client, stall=Stall(since, why)))

    def _publish(self, stalled: Sequence[Entry]) -> None:
        gangs, gpus = Counter[tuple[str, ...]](), dict[tuple[str, ...], float]()
        for each in stalled:
            target = each.gang.field.target
            gangs[labels := (target.name, stored_queue(target, each.stored).name)] += 1
            gpus[labels] = gpus.get(labels, 0) + each.gpus
        publish(metrics.GANGS_STALLED, gangs)
        publish(metrics.STALLED_GPUS, gpus)
