"""Adds pods to a ResourceClaim's `reservedFor`, and takes them out again.

A gang may share one claim. If each pod wrote it alone, all but one would conflict in every round. So each claim has a
lock, and the bind that holds it also adds the pods of the binds that are queued behind it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from binder.model import Pod
from binder.steps.base import BindFailed, Pass, Withdrawn
from binder.steps.locks import Locks
from kubeio.client import Client
from kubeio.errors import Conflict, NotFound
from kubeio.resources import Json, Key, Resource

EXTENDED = "resource.kubernetes.io/extended-resource-claim"
PROTECTION = "resource.kubernetes.io/delete-protection"
ALLOCATED_HERE = "podmuster.io/allocated"
"""An annotation which says that the binder made the allocation, so a rollback may take it back."""
CONFLICT_TRIES = 5
MAX_HOLDERS = 256  # the API server's limit


@dataclass(eq=False)
class _Joiner:
    """A bind whose pod is to be added to a claim."""

    run: Pass
    is_added: bool = False

    def may_join(self, allocation: Json) -> bool:
        """Whether another bind may add this pod. If not, this bind finds out why when it gets the lock."""
        try:
            self.run.require_open()
        except Withdrawn:
            return False
        return self.run.node.matches(allocation.get("nodeSelector"))


class ClaimHolders:
    def __init__(self, client: Client, lock_patience: float) -> None:
        self._client = client
        self._locks: Locks[Key] = Locks(lock_patience)
        self._joiners: dict[Key, list[_Joiner]] = {}

    async def add(self, run: Pass, resource: Resource, name: str, allocation: Json) -> None:
        """Reserves the claim for the pod, and gives it `allocation` if it has none."""
        key, joiner = (run.pod.namespace, name), _Joiner(run)
        self._joiners.setdefault(key, []).append(joiner)
        try:
            async with self._locks.hold_or_try_later(key, f"the resource claim {key[1]}"):
                if not joiner.is_added:
                    await _despite_conflicts(lambda: self._add_all(joiner, resource, key, allocation))
        finally:
            self._joiners[key].remove(joiner)
            if not self._joiners[key]:
                del self._joiners[key]

    async def remove(self, pod: Pod, resource: Resource, key: Key) -> None:
        """Takes the pod out. If it was the last and the binder allocated the claim, the allocation goes too.

        This needs the lock, as a write that is under way for another pod may be adding this one.
        """
        async with self._locks.hold_or_try_later(key, f"the resource claim {key[1]}"):
            await _despite_conflicts(lambda: self._remove(pod, resource, key))

    async def _add_all(self, first: _Joiner, resource: Resource, key: Key, allocation: Json) -> None:
        run, name = first.run, key[1]
        claim = await run.client.get(resource, key)
        if claim is None or "deletionTimestamp" in claim["metadata"]:
            raise BindFailed(f"the resource claim {name} {'is being deleted' if claim else 'does not exist'}")
        metadata, status = claim["metadata"], claim.get("status", {})
        if "allocation" in status and not run.node.matches(status["allocation"].get("nodeSelector")):
            raise BindFailed(
                f"the resource claim {name} is allocated to devices that the node {run.node.name} cannot reach"
            )
        if "allocation" not in status and ALLOCATED_HERE not in metadata.get("annotations", {}):
            # The finalizer goes on first, or the claim could vanish with its devices in use.
            metadata["finalizers"] = list(dict.fromkeys([*metadata.get("finalizers", ()), PROTECTION]))
            metadata["annotations"] = metadata.get("annotations", {}) | {ALLOCATED_HERE: "true"}
            claim = await run.client.replace(resource, claim)
        status = {"allocation": allocation} | status
        holders = {holder["uid"]: holder for holder in status.get("reservedFor", ())}
        others = (each for each in self._joiners[key] if each is not first and each.may_join(status["allocation"]))
        batch, client = [first, *others][: max(MAX_HOLDERS - len(holders), 1)], self._client
        for each in batch:
            pod, client = each.run.pod, client.guarded(each.run.require_open)
            holders.setdefault(pod.uid, {"resource": "pods", "name": pod.name, "uid": pod.uid})
        if len(holders) > len(status.get("reservedFor", ())):
            await client.replace(resource, claim | {"status": status | {"reservedFor": [*holders.values()]}}, "status")
        for each in batch:
            each.is_added = True

    async def _remove(self, pod: Pod, resource: Resource, key: Key) -> None:
        if (claim := await self._client.get(resource, key)) is None:
            return
        status, annotations = claim.get("status", {}), claim["metadata"].get("annotations", {})
        others = [holder for holder in status.get("reservedFor", ()) if holder["uid"] != pod.uid]
        is_ours = not others and (ALLOCATED_HERE in annotations or EXTENDED in annotations)
        with contextlib.suppress(NotFound):
            if len(others) < len(status.get("reservedFor", ())):
                left = {} if is_ours else status | {"reservedFor": others}
                claim = await self._client.replace(resource, claim | {"status": left}, "status")
            if is_ours and "allocation" not in claim.get("status", {}):
                metadata = claim["metadata"]
                metadata["finalizers"] = [each for each in metadata.get("finalizers", ()) if each != PROTECTION]
                metadata["annotations"].pop(ALLOCATED_HERE, None)
                await self._client.replace(resource, claim)


async def _despite_conflicts(update: Callable[[], Awaitable[None]]) -> None:
    for _ in range(CONFLICT_TRIES - 1):
        with contextlib.suppress(Conflict):
            return await update()
    return await update()
