"""Frees the room that a held gang's waiting pods are nominated for.

A scheduler gives a pod a `status.nominatedNodeName` while it waits for the rest of its gang, and from then on keeps
that room from pods of the same priority. One that `KeepsNominations` does not try a held gang again, and so never takes
them back. The winner would find too little room, and the evictions would have been in vain.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from grouper.api import Object
from grouper.contention.gangs import LiveGang
from grouper.model.groups import KeepsNominations
from grouper.model.target import Target
from kubeio.client import Client
from kubeio.errors import Conflict, NotFound
from kubeio.resources import PODS, Json, key_of
from kubeio.tasks import gathered

_NOMINATED = {"fieldSelector": "spec.nodeName=,status.nominatedNodeName!="}


async def withdraw(client: Client, gangs: Iterable[LiveGang]) -> None:
    """Lists each namespace once. A pod that changes meanwhile is left for the next call."""
    held: dict[tuple[Target, str], set[str]] = defaultdict(set)
    for gang in gangs:
        target, (namespace, name) = gang.field.target, gang.key
        if isinstance(target.groups, KeepsNominations) and gang.status.pending:
            held[target, namespace].add(name)
    await gathered(_withdraw_from(client, *place, groups) for place, groups in held.items())


async def _withdraw_from(client: Client, target: Target, namespace: str, groups: set[str]) -> None:
    nominated = await client.list(PODS, namespace, _NOMINATED)
    await gathered(_clear(client, raw) for raw in nominated if target.group_of(Object(raw)) in groups)


async def _clear(client: Client, pod: Json) -> None:
    unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
    with contextlib.suppress(Conflict, NotFound):
        await client.patch(PODS, key_of(pod), {"metadata": unchanged, "status": {"nominatedNodeName": None}}, "status")
