"""A step that finds or creates a reservation for each of the request's GPU groups, and waits until all work."""

from __future__ import annotations

from binder.model import Health, Pod, health
from binder.reservations import Reservations, compute_mode_of
from binder.shares import holds_share
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Deadlines, Pass, Step, TryLater


class Reserve(Step):
    """It has no `undo`. Other pods may share a reservation, so the sync deletes it once no pod needs it."""

    name = "reservation"

    def __init__(self, cluster: ClusterState, reservations: Reservations) -> None:
        self._cluster = cluster
        self._reservations = reservations
        self._deadlines = Deadlines(cluster.settings.reservations.timeout)

    async def apply(self, run: Pass) -> None:
        # Every reservation is created before any is waited for, so that they start side by side.
        awaited = [group for group in run.request.groups if not await self._advance(run, group)]
        if not awaited:
            return
        if (left := self._deadlines.left(run.attempt)) > 0:
            raise TryLater(left)
        timeout = self._deadlines.seconds
        silent = run.attempt.reservations.get(awaited[0])
        if silent is None:
            raise BindFailed(f"an old reservation of GPU group {awaited[0]} did not go away in {timeout:g} s")
        async with self._reservations.locks.hold_or_try_later(awaited[0], f"GPU group {awaited[0]}"):
            await self._reservations.delete(silent, "silent", unless_changed=True)
        if (kept := self._cluster.pods.get(silent.key)) and kept.uid == silent.uid and health(kept) is Health.WORKING:
            raise TryLater(0)  # it had reported its GPU, and our cache was behind
        why = silent.trouble or "see its events and its log"
        raise BindFailed(f"the reservation pod {silent} named no GPU within {timeout:g} s ({why})")

    def recheck(self, attempt: Attempt) -> None:
        """Fails the bind if a reservation has failed or been deleted while the later steps ran."""
        for group, used in attempt.reservations.items():
            if health(self._current(group, used)) is not Health.WORKING:
                raise BindFailed(f"the reservation pod {used} stopped working during the bind")

    def release(self, attempt: Attempt) -> None:
        self._deadlines.clear(attempt)

    async def _advance(self, run: Pass, group: str) -> bool:
        """Finds or creates the group's reservation, and returns whether it works yet."""
        known = run.attempt.reservations
        async with self._reservations.locks.hold_or_try_later(group, f"GPU group {group}"):
            found = self._current(group, known[group]) if group in known else await self._find_or_create(run, group)
        if found is None:
            return False
        known[group] = found
        if health(found) in (Health.FAILED, Health.TERMINATING):
            raise BindFailed(f"the reservation pod {found} has {_ending(found)}")
        if (held := compute_mode_of(found)) != (wanted := run.request.compute_mode(group)):
            raise BindFailed(f"GPU group {group} is shared by {held}, and this pod asks for {wanted}")
        return health(found) is Health.WORKING

    def _current(self, group: str, known: Pod) -> Pod:
        """The latest version of a reservation. Raises BindFailed if it is gone."""
        for candidate in self._cluster.reservations(group):
            if candidate.uid == known.uid:
                return candidate
        why = self._reservations.last_trouble.get(known.uid)
        raise BindFailed(f"the reservation pod {known} has {f'failed ({why})' if why else 'been deleted'}")

    async def _find_or_create(self, run: Pass, group: str) -> Pod | None:
        """Returns the group's reservation, or None while the sync has yet to delete one that ended earlier."""
        node = run.request.node
        if usable := self._cluster.working_or_starting(group):
            if here := next((each for each in usable if each.node == node), None):
                return here
            raise BindFailed(f"GPU group {group} is reserved on the node {usable[0].node}, not on {node}")
        await self._refuse_if_lost(run, group)
        if self._cluster.reservations(group):
            return None
        if seconds := self._reservations.seconds_to_back_off(node):
            self._deadlines.clear(run.attempt)  # the time-out is for the reservation, which does not exist yet
            raise TryLater(seconds, "the last reservation pod on the node failed, so the next one backs off")
        return await self._reservations.create(run.client, run.node, group, run.pod, run.request.compute_mode(group))

    async def _refuse_if_lost(self, run: Pass, group: str) -> None:
        """Fails the bind if the group has pods on a node, but no reservation.

        A new reservation could get another GPU, and would hide that those pods run on an unreserved one.
        """
        for cached in self._cluster.consumers(group):
            if cached.node and cached.uid != run.pod.uid and holds_share(cached):
                pod = await self._cluster.live_pod(cached.key)
                if pod and pod.uid == cached.uid and holds_share(pod):
                    await self._cluster.live_pods_on(pod.node, self._cluster.settings.reservations.namespace)
                    if self._cluster.working_or_starting(group):
                        raise TryLater(0)  # our cache was behind
                    raise BindFailed(f"GPU group {group} has lost its reservation while {pod} uses it")


def _ending(reservation: Pod) -> str:
    return "been deleted" if reservation.terminating else f"failed ({reservation.trouble or 'it found no GPU'})"
