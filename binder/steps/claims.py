"""Step: the pod's DRA claims allocated as the scheduler chose, and reserved for it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from binder.model import Pod, Request
from binder.selectors import selects_node
from binder.settings import CLAIMS
from binder.state import ClusterState
from binder.steps.base import BindFailed, Pass
from kubeio.discovery import Discovery
from kubeio.errors import AlreadyExists, Conflict, NotFound, NotServed
from kubeio.names import digest
from kubeio.resources import PODS, Gvk, Json, Key, Resource, key_of

RESOURCE_CLAIM = Gvk("resource.k8s.io", "v1", "ResourceClaim")  # discovery falls back to a beta version
EXTENDED = "resource.kubernetes.io/extended-resource-claim"
PROTECTION = "resource.kubernetes.io/delete-protection"
ALLOCATED_HERE = "podmuster.io/allocated"
"""Annotation: the allocation is the binder's, so a rollback may take it back."""
CONFLICT_TRIES = 5


class Claims:
    name = CLAIMS

    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._discovery = Discovery(cluster.client)

    async def apply(self, run: Pass) -> None:
        request, timeout = run.request, self._cluster.settings.steps.claim_timeout
        if self.name in run.attempt.done or not (request.claim_allocations or request.extended_allocation):
            return
        try:
            async with asyncio.timeout(timeout):
                resource = await self._discovery.resolve(RESOURCE_CLAIM)
                for name, allocation in await self._named_claims(run):
                    await _despite_conflicts(partial(self._reserve, run, resource, name, allocation))
                if request.extended_allocation:
                    await self._reserve_extended(run, resource, request.extended_allocation)
        except TimeoutError:
            raise BindFailed(f"the pod's resource claims were not reserved within {timeout:g} s") from None
        run.attempt.done.add(self.name)

    async def undo(self, pod: Pod, request: Request | None) -> None:
        may_have_extended = pod.extended_claim or (request and request.extended_allocation)
        if not (pod.resource_claims or may_have_extended):
            return
        with contextlib.suppress(NotServed):
            resource = await self._discovery.resolve(RESOURCE_CLAIM)
            for name in filter(None, dict(pod.resource_claims).values()):
                await _despite_conflicts(partial(self._let_go, pod, resource, (pod.namespace, name)))
            for claim in await self._extended_claims(pod, resource) if may_have_extended else ():
                await _despite_conflicts(partial(self._let_go, pod, resource, key_of(claim)))
                await self._client.delete(resource, key_of(claim), claim["metadata"]["uid"])
            if pod.extended_claim:
                cleared = {"metadata": {"uid": pod.uid}, "status": {"extendedResourceClaimStatus": None}}
                self._cluster.absorb_pod(await self._client.patch(PODS, pod.key, cleared, "status"))

    async def _named_claims(self, run: Pass) -> list[tuple[str, Json]]:
        names = dict(run.pod.resource_claims)
        if not all(names.values()) and (live := await self._cluster.live_pod(run.pod.key)):
            names = dict(live.resource_claims)  # the claim may have been made from its template just now
        named = []
        for entry in run.request.claim_allocations:
            if not (name := names.get(entry.get("name", ""))):
                raise BindFailed(f"the pod has no claim for the entry {entry.get('name')!r} of spec.resourceClaims")
            if entry.get("allocation") is None:
                raise BindFailed(f"the request has no allocation for the resource claim {name}")
            named.append((name, entry["allocation"]))
        return named

    async def _reserve(self, run: Pass, resource: Resource, name: str, allocation: Json) -> None:
        claim = await run.client.get(resource, (run.pod.namespace, name))
        if claim is None or "deletionTimestamp" in claim["metadata"]:
            raise BindFailed(f"the resource claim {name} {'is being deleted' if claim else 'does not exist'}")
        metadata, status = claim["metadata"], claim.get("status", {})
        if "allocation" in status and not selects_node(status["allocation"].get("nodeSelector"), run.node):
            raise BindFailed(
                f"the resource claim {name} is allocated to devices that the node {run.node.name} cannot reach"
            )
        if "allocation" not in status and ALLOCATED_HERE not in metadata.get("annotations", {}):
            # The finalizer goes on first, or the claim could vanish with its devices in use.
            metadata["finalizers"] = list(dict.fromkeys([*metadata.get("finalizers", ()), PROTECTION]))
            metadata["annotations"] = metadata.get("annotations", {}) | {ALLOCATED_HERE: "true"}
            claim = await run.client.replace(resource, claim)
        holders = status.get("reservedFor", [])
        if not any(holder["uid"] == run.pod.uid for holder in holders):
            holder = {"resource": "pods", "name": run.pod.name, "uid": run.pod.uid}
            status = {"allocation": allocation} | status | {"reservedFor": [*holders, holder]}
            await run.client.replace(resource, claim | {"status": status}, "status")

    async def _let_go(self, pod: Pod, resource: Resource, key: Key) -> None:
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

    async def _reserve_extended(self, run: Pass, resource: Resource, wanted: Json) -> None:
        pod = run.pod
        live = [
            claim
            for claim in await self._extended_claims(pod, resource)
            if "deletionTimestamp" not in claim["metadata"]
        ]
        # The name is derived from the attempt, so that a repeat or a second binder collides.
        attempt = digest(f"{run.request.uid}/{run.request.failed_attempts}", 5)
        name = live[0]["metadata"]["name"] if live else f"{pod.name[:200].rstrip('.-')}-extended-resources-{attempt}"
        if not live:
            metadata = {
                "namespace": pod.namespace,
                "name": name,
                "annotations": {EXTENDED: "true", ALLOCATED_HERE: "true"},
                "finalizers": [PROTECTION],
                "ownerReferences": [pod.as_owner | {"controller": True, "blockOwnerDeletion": True}],
            }
            with contextlib.suppress(AlreadyExists):
                await run.client.create(
                    resource, {"metadata": metadata, "spec": {"devices": {"requests": wanted.get("deviceRequests")}}}
                )
        if wanted.get("allocation") is None:
            raise BindFailed("the request has no allocation for the pod's extended resources")
        await _despite_conflicts(partial(self._reserve, run, resource, name, wanted["allocation"]))
        if pod.extended_claim != name:
            noted = {"resourceClaimName": name, "requestMappings": wanted.get("containerMappings")}
            patch = {"metadata": {"resourceVersion": pod.version}, "status": {"extendedResourceClaimStatus": noted}}
            run.pod = self._cluster.absorb_pod(await run.client.patch(PODS, pod.key, patch, "status"))

    async def _extended_claims(self, pod: Pod, resource: Resource) -> list[Json]:
        return [
            claim
            for claim in await self._client.list(resource, pod.namespace)
            if claim["metadata"].get("annotations", {}).get(EXTENDED) == "true"
            and any(
                each.get("controller") and each["uid"] == pod.uid
                for each in claim["metadata"].get("ownerReferences", ())
            )
        ]


async def _despite_conflicts(update: Callable[[], Awaitable[None]]) -> None:
    for _ in range(CONFLICT_TRIES - 1):
        with contextlib.suppress(Conflict):
            return await update()
    return await update()
