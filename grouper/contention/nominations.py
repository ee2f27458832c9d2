"""Frees the room that a held gang's waiting pods are nominated for.

A scheduler gives a pod a `status.nominatedNodeName` while it waits for the rest of its gang, and from then on keeps
that room from pods of the same priority. One that `KeepsNominations` does not try a held gang again, and so never takes
them back. The winner would find too little room, and the evictions would have been in vain.
"""

from __future__ import annotations

import contextlib

from grouper.api import Object
from grouper.contention.gangs import LiveGang
from grouper.model.groups import KeepsNominations
from kubeio.client import Client
from kubeio.errors import Conflict, NotFound
from kubeio.resources import PODS, key_of

_NOMINATED = {"fieldSelector": "spec.nodeName=,status.nominatedNodeName!="}


async def withdraw(client: Client, gang: LiveGang) -> None:
    """A pod that changes meanwhile is left for the next call."""
    target, (namespace, name) = gang.field.target, gang.key
    if not (isinstance(target.groups, KeepsNominations) and gang.status.pending):
        return
    for raw in await client.list(PODS, namespace, _NOMINATED):
        if target.group_of(Object(raw)) == name:
            unchanged = {"resourceVersion": raw["metadata"]["resourceVersion"]}
            with contextlib.suppress(Conflict, NotFound):
                await client.patch(
                    PODS, key_of(raw), {"metadata": unchanged, "status": {"nominatedNodeName": None}}, "status"
                )
