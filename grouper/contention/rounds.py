"""Carries out a deal: hold, look again, evict, release.

A round lives in its groups' standings, so any leader can end it. Invariants:

- No pod is evicted until every victim and bystander is held, and every winner has its turn.
- A round that a leader only finds goes on if some victim has lost a pod already. Otherwise it is called off.
- No hold is released while a pod of its gang lacks the finalizer that was taken from it.
- Every step can be repeated, and every wait has an end.
"""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import structlog
from msgspec.structs import replace

from grouper import metrics, report
from grouper.api import Object
from grouper.cluster import eviction
from grouper.cluster.store import Store
from grouper.contention import nominations
from grouper.contention.census import Entry
from grouper.contention.choice import Contender, Deal
from grouper.contention.gangs import LiveGang, Role
from grouper.contention.pods import steered_labels
from grouper.model.problems import Problem, Reason
from grouper.model.standing import Backoff, Hold, Move, Standing, Turn
from grouper.model.target import is_live
from grouper.plan.status import pods_text
from grouper.queues.choice import stored_queue
from kubeio.client import Client
from kubeio.clock import unix_now, unix_time
from kubeio.errors import ApiError, Conflict
from kubeio.events import Recorder
from kubeio.resources import Json
from kubeio.tasks import backoff, gathered, running, wait_briefly

# In stall timeouts:
TO_USE_THE_ROOM = 2
"""How long the winners have, once the victims' pods have ended."""
LONGEST_HOLD = 10
FIRST_BACKOFF = 10

MAX_NAMED = 3
MAX_SPARED_NAMESPACES = 50
MAX_WARNED_WORKLOADS = 10

log = structlog.get_logger()


class Round:
    def __init__(self, client: Client, store: Store, events: Recorder, name: str, gangs: Collection[LiveGang]) -> None:
        """`gangs` are those whose standings name the round, or are about to."""
        self.name, self.gangs = name, gangs
        self._client, self._events = client, events
        self._timings, self._timeout = store.timings, store.decider.settings.stall_timeout
        self._began = min([unix_now(), *(hold.since for hold in self._holds().values())])
        self._is_evicting = any(len(gang.bound) < hold.pods for gang, hold in self._holds().items())
        self._started: set[LiveGang] = set()
        """The winners that have been seen to start."""
        self._may_have_untracked = True
        """Whether an eviction may have stopped between its two steps."""
        self._yielded: set[LiveGang] = set()
        self._movers: dict[LiveGang, str] = {}
        """With the uid of each one's workload."""
        self.is_preparing = False
        """Its gangs' standings may not show it yet."""

    def start(self, deal: Deal, entries: Mapping[Contender, Entry]) -> Coroutine[Any, Any, None]:
        """Carry a deal out from its beginning."""

        async def run() -> None:
            try:
                await self._prepare(deal, entries)
            except (_CalledOff, ApiError) as cause:
                log.info("round.called_off", round=self.name, cause=str(cause))
            finally:
                self.is_preparing = False
            await self._finish()

        self.is_preparing, self._may_have_untracked = True, False
        return run()

    async def resume(self) -> None:
        """Finish, or call off, a round that another leader began."""
        log.info("round.found", round=self.name, is_evicting=self._is_evicting)
        found_at = unix_now()
        while not self._has_lasted(found_at, 1):  # a new leader first has to decide the gangs' pods
            if all(gang.field.index.is_complete(gang.key) for gang in self.gangs):
                break
            await asyncio.sleep(self._timings.referee_tick)
        await self._finish()

    async def _finish(self) -> None:
        if self._is_evicting and self._timeout:
            await self._evict()
            async with running(self._withdraw_nominations()):
                await self._await_winners()
        for gang, workload in self._movers.items():
            if gang in self._yielded and gang not in self._started and not gang.status.live:
                gang.field.lost_moves[workload] = self._longer(gang.field.lost_moves.get(workload), free=0)
        await self._persist(self._end_turns)
        for gang in self._yielded:
            metrics.GANG_YIELDS.labels(gang.field.target.name, "used" if self._started else "in_vain").inc()
        await gathered(self._release(gang, hold) for gang, hold in self._holds().items())

    # Holding, and looking again

    async def _prepare(self, deal: Deal, entries: Mapping[Contender, Entry]) -> None:
        victims, winners = ([entries[each] for each in side] for side in (deal.victims, deal.winners))
        await gathered(self._give_turn(each.gang) for each in winners)
        await gathered(
            self._hold(each, winners, deal) for each in (*victims, *map(entries.__getitem__, deal.bystanders))
        )

        await asyncio.sleep(self._timings.group_settling)  # the scheduler may be binding pods that it placed before
        await gathered(self._unless_refused(each.gang, eviction.rehearse(self._client, each.bound)) for each in victims)
        for each in (*victims, *winners):
            is_as_counted = {pod.uid for pod in each.gang.bound} == {pod.uid for pod in each.bound}
            if not (is_as_counted and each.gang.standing.round == self.name and _still_waits(each.gang)):
                raise _CalledOff(f"{each.gang} has changed since it was counted")

        movers = (entries[each].gang for each in deal.moves)
        self._movers = {gang: gang.variant.workload.uid for gang in movers if gang.variant}
        moves = ((entries[each].gang, Move(int(unix_now()), domains)) for each, domains in deal.moves.items())
        await gathered(self._unless_refused(gang, gang.amend(self._client, move=move)) for gang, move in moves)
        self._is_evicting = True

    async def _give_turn(self, gang: LiveGang) -> None:
        turn = Turn(self.name, gang.state.stages_to_come)
        await self._unless_refused(gang, gang.amend(self._client, turn=turn), "winner")

    async def _hold(self, entry: Entry, winners: Sequence[Entry], deal: Deal) -> None:
        gang, target = entry.gang, entry.gang.field.target
        assert target.groups
        others = [each for each in winners if each is not entry]
        purposes = [_elsewhere(deal.moves[entry.contender])] if entry.contender in deal.moves else []
        hold = Hold(
            self.name,
            int(self._began),
            _listed([*purposes, *(each.gang for each in others)]),
            tuple(sorted({each.stored.namespace for each in others})),
            any(_tenant(each) != _tenant(entry) for each in others),
        )
        if entry.contender in deal.victims:
            stages = {gang.stage_of(target.groups.named_leaf(pod)) for pod in entry.bound}
            hold = replace(hold, pods=len(entry.bound), stages=tuple(sorted(stages)), pinned_by=tuple(entry.pinned_by))
        await self._unless_refused(gang, gang.amend(self._client, hold=hold))

    async def _unless_refused(self, gang: LiveGang, step: Coroutine[Any, Any, None], role: Role = "held") -> None:
        """Take a step. If the cluster refuses it, or it keeps failing, the next counts do without this gang."""
        try:
            await step
        except ApiError as error:
            may_pass = error.transient or isinstance(error, Conflict)
            gang.field.refused[gang.key, role] = self._longer(
                gang.field.refused.get((gang.key, role)), free=int(may_pass)
            )
            raise

    # Evicting

    async def _evict(self) -> None:
        """Evict every victim's bound pods, and try again until the time is up. Stop if the cluster lets none go."""
        while True:
            try:
                victims = self._victims().items()
                await gathered(self._unless_refused(gang, self._evict_gang(gang, hold)) for gang, hold in victims)
            except ApiError as error:
                log.warning("round.eviction_failed", round=self.name, cause=str(error))
            else:
                return
            self._may_have_untracked = True
            await self._persist(self._take_stock)
            if not self._is_evicting or self._has_lasted(self._began, LONGEST_HOLD):
                return
            await asyncio.sleep(self._timeout / 3)

    async def _evict_gang(self, gang: LiveGang, hold: Hold) -> None:
        # A tenant can write a hold on its own group, so what must never be evicted is checked here too.
        if not (gang.status.is_running or (gang.bound and gang.why_it_stays)):
            await eviction.evict(self._client, await eviction.still_live(self._client, gang.bound))
            self._announce(gang, hold)

    async def _take_stock(self) -> None:
        """After a failure: restore the pods that are left, and find out whether any has gone."""
        for gang, hold in self._victims().items():
            await eviction.restore(self._client, gang.bound)
            if len(await eviction.still_live(self._client, gang.bound)) < hold.pods:
                self._announce(gang, hold)
        self._is_evicting = bool(self._yielded)

    def _announce(self, gang: LiveGang, hold: Hold) -> None:
        if gang in self._yielded:
            return
        self._yielded.add(gang)
        log.info("gang.yielded", round=self.name, namespace=gang.key[0], group=gang.key[1], to=hold.purpose)
        stalled = f"the group {gang.key[1]} was stalled, with {pods_text(hold.pods)} on nodes and no room for the rest"
        message = f"{stalled}. It was evicted to make room for {hold.purpose}, and starts again by itself"
        workloads = {each.variant.workload.uid: each.variant.workload for each in gang.state.sets if each.variant}
        for workload in list(workloads.values())[:MAX_WARNED_WORKLOADS]:
            report.warn(self._events, workload, [Problem(Reason.GANG_YIELDED, message)])

    # Waiting, and releasing

    async def _await_winners(self) -> None:
        """Wait until the winners have started, or have had their time."""
        ended_at, changed = unix_now(), asyncio.Event()
        with contextlib.ExitStack() as stack:
            # A gang may be whole for less than a tick, as a short Job is, and has used its room all the same.
            for gang in self._turns():
                stack.enter_context(gang.observed_by(changed.set))
            while self._is_evicting:
                await wait_briefly(changed, self._timings.referee_tick)
                changed.clear()
                for gang, hold in self._victims().items():
                    if any(pod.terminating for pod in _on_nodes(gang)):
                        ended_at = unix_now()
                    elif gang.standing.turn and not gang.bound:  # it moves, and cannot start while it is held
                        await self._release(gang, hold)
                self._started.update(filter(_has_started, self._turns()))
                waiting = [gang for gang in self._turns() if gang not in self._started]
                is_late = self._has_lasted(ended_at, TO_USE_THE_ROOM) or self._has_lasted(self._began, LONGEST_HOLD)
                if is_late or not any(gang.standing.move or gang.status.live for gang in waiting):
                    return
                await asyncio.sleep(self._timings.watch_batch)

    async def _withdraw_nominations(self) -> None:
        """Again and again, as the scheduler may have been trying a gang when its hold came."""
        while True:
            try:
                await nominations.withdraw(self._client, self._holds())
            except ApiError as error:
                log.warning("round.step_failed", round=self.name, cause=str(error))
            await asyncio.sleep(self._timeout / 3)

    async def _end_turns(self) -> None:
        def ended(gang: LiveGang, standing: Standing) -> Standing:
            turn = standing.turn
            if turn is None or not self._is_evicting:
                return replace(standing, turn=None)
            if gang in self._started and not turn.stages_to_come:
                return replace(standing, turn=None, stall=None, helped=Backoff(), helped_with_stages_to_come=0)
            # One that has started, with a stage to come, may yet stall and lose it all. That too must come to rest.
            helped = self._longer(standing.helped, free=0)
            return replace(standing, turn=None, helped=helped, helped_with_stages_to_come=turn.stages_to_come)

        await gathered(gang.restate(self._client, partial(ended, gang)) for gang in self._turns())

    async def _release(self, gang: LiveGang, hold: Hold) -> None:
        if hold.pods and self._is_evicting and self._timeout:
            await self._await_return(gang, hold)
        if hold.pods and self._may_have_untracked:
            await self._persist(lambda: eviction.restore(self._client, list(filter(is_live, gang.pods))))
        is_in_vain = self._is_evicting and not (self._started or gang.standing.turn)
        counts_against_rivals = is_in_vain or (self._is_evicting and hold.is_for_others and hold.pods > 0)

        def released(standing: Standing) -> Standing:
            if standing.hold != hold:
                return standing
            rivals = hold.rivals if counts_against_rivals else ()
            spared = standing.spared | {name: self._longer(standing.spared.get(name), free=1) for name in rivals}
            latest = sorted(spared.items(), key=lambda each: each[1].until)[-MAX_SPARED_NAMESPACES:]
            return replace(standing, hold=None, spared=dict(latest))

        await self._persist(partial(gang.restate, self._client, released))
        log.info("gang.released", round=self.name, namespace=gang.key[0], group=gang.key[1])

    async def _await_return(self, gang: LiveGang, hold: Hold) -> None:
        """Wait until a victim can start whole: its old pods have gone, and its evicted stages have new ones."""
        since, is_unpinned = self._began, False
        while gang.stored and not gang.bound and not self._has_lasted(since, LONGEST_HOLD):
            if leaving := _on_nodes(gang):  # their own grace period may be longer than any hold
                since = max(since, *(unix_time(pod.text("metadata.deletionTimestamp")) for pod in leaving))
            elif (is_unpinned := is_unpinned or await self._unpin(gang, hold)) and _has_its_stages(gang, hold):
                return
            await asyncio.sleep(self._timings.referee_tick)

    async def _unpin(self, gang: LiveGang, hold: Hold) -> bool:
        """Evict the waiting pods that are tied to a domain which the gang has left. Returns whether that is done."""
        move, resource = gang.standing.move or Move(0), gang.field.target.groups

        def is_pinned(raw: Json) -> bool:
            pod, selector = Object(raw), raw["spec"].get("nodeSelector") or {}
            wanted = move.domains.get((resource and resource.named_leaf(pod)) or "", {})
            labels = selector.keys() & {*hold.pinned_by, *steered_labels(pod.annotations)}
            return any(selector[label] != wanted.get(label) for label in labels)

        suspects = [pod for pod in gang.status.pending if hold.pinned_by or steered_labels(pod.annotations)]
        try:
            await eviction.evict(
                self._client, list(filter(is_pinned, await eviction.still_live(self._client, suspects)))
            )
        except ApiError as error:
            log.warning("round.eviction_failed", round=self.name, cause=str(error))
            self._may_have_untracked = True
            await asyncio.sleep(self._timeout / 3)
            return False
        return True

    # Small helpers

    def _holds(self) -> dict[LiveGang, Hold]:
        return {gang: hold for gang in self.gangs if (hold := gang.standing.hold) and hold.round == self.name}

    def _victims(self) -> dict[LiveGang, Hold]:
        return {gang: hold for gang, hold in self._holds().items() if hold.pods}

    def _turns(self) -> list[LiveGang]:
        return [gang for gang in self.gangs if (turn := gang.standing.turn) and turn.round == self.name]

    def _has_lasted(self, since: float, timeouts: int) -> bool:
        return unix_now() - since > timeouts * self._timeout

    def _longer(self, before: Backoff | None, *, free: int) -> Backoff:
        """The next back-off. The first `free` ones have no length."""
        times = min((before or Backoff()).times + 1, 20)
        timeouts = FIRST_BACKOFF * 2 ** (times - free - 1) if times > free else 0
        return Backoff(times, int(unix_now() + timeouts * self._timeout))

    async def _persist(self, step: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Repeat a step that must not be left undone, until it works."""
        failures = 0
        while True:
            try:
                return await step()
            except ApiError as error:
                log.warning("round.step_failed", round=self.name, cause=str(error))
            await asyncio.sleep(backoff(failures := failures + 1, self._timings.referee_tick, 60))


class _CalledOff(Exception):
    pass


def new_name() -> str:
    return uuid.uuid4().hex[:12]


def _has_started(winner: LiveGang) -> bool:
    """Whether it has reached the size that room was made for."""
    turn, status = winner.standing.turn, winner.status
    if turn and status.is_running:
        return winner.state.stages_to_come <= turn.stages_to_come
    return not status.live and any(pod.succeeded for pod in winner.pods)


def _still_waits(gang: LiveGang) -> bool:
    status = gang.status
    return bool(status.pending) and not status.is_running


def _on_nodes(gang: LiveGang) -> list[Object]:
    """Its bound pods, and those that are still terminating."""
    return [pod for pod in gang.pods if pod.text("spec.nodeName") and not pod.finished]


def _has_its_stages(gang: LiveGang, hold: Hold) -> bool:
    """Whether the group asks for the evicted stages again, so that no later one can start without them."""
    live = {
        gang.stage_of(member.leaf) for each in gang.state.sets for member in each.members if member.state == "pending"
    }
    latest = max([*live, *hold.stages[:1]], default=0)
    return gang.is_planned and all(stage in live for stage in hold.stages if stage <= latest)


def _tenant(entry: Entry) -> tuple[str, str]:
    return entry.stored.namespace, stored_queue(entry.gang.field.target, entry.stored).name


def _elsewhere(domains: Mapping[str, Mapping[str, str]]) -> str:
    places = sorted({f"{label}={value}" for selector in domains.values() for label, value in selector.items()})
    return f"all of it, in {_listed(places)}"


def _listed(names: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    more = len(distinct) - MAX_NAMED
    return ", ".join(distinct[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
