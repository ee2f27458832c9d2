"""Ends the steering of a gang that was sent to other domains.

While its group records a move, the webhook gives its new pods a node selector. That cannot be taken off a pod, so if
the room has gone meanwhile, the steered pods are evicted, and their replacements may go anywhere.
"""

from __future__ import annotations

import asyncio

from msgspec.structs import replace

from grouper import marks, report
from grouper.cluster import eviction
from grouper.contention.gangs import LiveGang
from grouper.contention.rounds import TO_USE_THE_ROOM
from grouper.model.problems import Problem, Reason
from grouper.model.standing import Move
from kubeio.client import Client
from kubeio.clock import timestamp, unix_now
from kubeio.errors import Forbidden
from kubeio.events import Recorder


def is_due(gang: LiveGang, move: Move, timeout: float) -> bool:
    """Whether the gang has arrived, or has had its time. Its turn ends two timeouts after its old pods have."""
    standing = gang.standing
    is_late = not standing.round and (bool(gang.bound) or unix_now() - move.since > TO_USE_THE_ROOM * timeout)
    return is_late or (not standing.hold and _has_arrived(gang, move))


async def end(client: Client, gang: LiveGang, events: Recorder) -> None:
    if (move := gang.standing.move) and not _has_arrived(gang, move):
        await gang.amend(client, move=replace(move, domains={}))
        await asyncio.sleep(gang.field.store.timings.group_settling)  # every replica's webhook must have seen that
        steered = [] if _has_arrived(gang, move) else [p for p in gang.status.pending if marks.STEERED in p.annotations]
        try:
            await eviction.rehearse(client, steered)
            await eviction.evict(client, await eviction.still_live(client, steered))
        except Forbidden as error:  # as when the feature has been turned off
            message = f"pods of the group {gang.key[1]} are tied to a domain that may be full; delete them: {error}"
            if variant := gang.variant:
                report.warn(events, variant.workload, [Problem(Reason.GANG_YIELDED, message)])
    await eviction.restore(client, list(filter(eviction.is_untracked, gang.pods)))
    await gang.amend(client, move=None)


def _has_arrived(gang: LiveGang, move: Move) -> bool:
    """Whether a pod that was created for the move has a node."""
    since = timestamp(move.since)
    return any(
        marks.STEERED in pod.annotations and pod.text("metadata.creationTimestamp") >= since for pod in gang.bound
    )
