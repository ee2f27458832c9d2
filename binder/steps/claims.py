"""A step that allocates the pod's ResourceClaims as the scheduler chose, and reserves them for the pod."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from binder.model import Pod, Request
from binder.settings import CLAIMS
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Deadlines, Pass, Step, TryLater, require_filled
from binder.steps.claim_holders import ALLOCATED_HERE, EXTENDED, PROTECTION, ClaimHolders
from kubeio.cache import Cache, Index
from kubeio.decoding import shape
from kubeio.discovery import Discovery
from kubeio.errors import AlreadyExists, NotServed
from kubeio.names import digest
from kubeio.resources import PODS, Gvk, Json, Resource, key_of
from kubeio.tasks import running

RESOURCE_CLAIM = Gvk("resource.k8s.io", "v1", "ResourceClaim")  # discovery falls back to a beta version


class Claims(Step):
    name = CLAIMS
    needs_undo = True

    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._discovery = Discovery(cluster.client)
        self._holders = ClaimHolders(cluster.client, cluster.timings.lock_patience)
        self._deadlines = Deadlines(cluster.settings.steps.claim_timeout)
        self._done: set[Attempt] = set()
        self._extended: tuple[Cache[_ExtendedClaim], Index[_ExtendedClaim]] | None = None
        self._has_new_cache = asyncio.Event()

    async def run(self) -> None:
        """Runs the cache of extended-resource claims, from the first bind that needs it."""
        await self._has_new_cache.wait()
        while self._extended:
            self._has_new_cache.clear()
            async with running(self._extended[0].run()):
                await self._has_new_cache.wait()

    async def apply(self, run: Pass) -> None:
        if not (run.request.claim_allocations or run.request.extended_allocation) or run.attempt in self._done:
            return
        if (left := self._deadlines.left(run.attempt)) > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._in_served_version(partial(self._reserve, run))
                self._done.add(run.attempt)
                return
        raise BindFailed(f"the pod's resource claims were not reserved and ready within {self._deadlines.seconds:g} s")

    async def undo(self, pod: Pod, request: Request | None) -> None:
        if pod.resource_claims or _may_have_extended(pod, request):
            with contextlib.suppress(NotServed):  # without DRA there are no claims
                await self._in_served_version(partial(self._free, pod, request))

    def release(self, attempt: Attempt) -> None:
        self._deadlines.clear(attempt)
        self._done.discard(attempt)

    async def _in_served_version(self, act: Callable[[Resource], Awaitable[None]]) -> None:
        """Calls `act` with the ResourceClaim resource. If an upgrade has removed that version, it discovers another."""
        try:
            await act(await self._discovery.resolve(RESOURCE_CLAIM))
        except NotServed:
            self._discovery.forget()
            await act(await self._discovery.resolve(RESOURCE_CLAIM))

    async def _reserve(self, run: Pass, resource: Resource) -> None:
        claims = await self._named_claims(run)
        for name, allocation in claims:
            await self._holders.add(run, resource, name, allocation)
        if extended := run.request.extended_allocation:
            await self._reserve_extended(run, resource, extended)
            claims.append((run.pod.extended_claim, extended["allocation"]))
        for name, allocation in claims:
            if any(each.get("bindingConditions") for each in _results(allocation)):
                claim = await self._client.get(resource, (run.pod.namespace, name)) or {}
                if awaited := _awaited_condition(name, allocation, claim.get("status", {})):
                    raise TryLater(self._cluster.timings.device_poll, awaited)

    async def _free(self, pod: Pod, request: Request | None, resource: Resource) -> None:
        for name in filter(None, dict(pod.resource_claims).values()):
            await self._holders.remove(pod, resource, (pod.namespace, name))
        for claim in await self._extended_claims(pod, request, resource) if _may_have_extended(pod, request) else ():
            await self._holders.remove(pod, resource, key_of(claim))
            await self._client.delete(resource, key_of(claim), claim["metadata"]["uid"])
        if pod.extended_claim:
            cleared = {"metadata": {"uid": pod.uid}, "status": {"extendedResourceClaimStatus": None}}
            self._cluster.absorb_pod(await self._client.patch(PODS, pod.key, cleared, "status"))

    async def _named_claims(self, run: Pass) -> list[tuple[str, Json]]:
        """The name of each claim that the request allocates, with its allocation."""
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

    async def _reserve_extended(self, run: Pass, resource: Resource, wanted: Json) -> None:
        """Creates and reserves the claim behind the pod's extended resources, and names it in the pod's status."""
        pod = run.pod
        live = [
            claim
            for claim in await self._extended_claims(pod, run.request, resource)
            if "deletionTimestamp" not in claim["metadata"]
        ]
        name = live[0]["metadata"]["name"] if live else _extended_name(run.request)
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
        await self._holders.add(run, resource, name, wanted["allocation"])
        if pod.extended_claim != name:
            noted = {"resourceClaimName": name, "requestMappings": wanted.get("containerMappings")}
            patch = {"metadata": {"resourceVersion": pod.version}, "status": {"extendedResourceClaimStatus": noted}}
            run.pod = self._cluster.absorb_pod(await run.client.patch(PODS, pod.key, patch, "status"))

    async def _extended_claims(self, pod: Pod, request: Request | None, resource: Resource) -> list[Json]:
        """Reads all the pod's extended-resource claims live.

        The cache gives the names of those that an earlier binder left. It may lack ours, whose name can be worked out.
        """
        if self._extended is None or self._extended[0].resource != resource:
            cache = Cache(self._client, resource, _extended_claim_of, shape=shape(), optional=True)
            self._extended = cache, cache.index(lambda claim: [claim.pod_uid])
            self._has_new_cache.set()
        cache, by_pod = self._extended
        await require_filled(cache, self._cluster.timings)
        names = {
            pod.extended_claim,
            _extended_name(request) if request else "",
            *(each.name for each in by_pod[pod.uid]),
        }
        found = [await cache.refresh((pod.namespace, name)) for name in sorted(names - {""})]
        return [claim for claim in found if claim and (ours := _extended_claim_of(claim)) and ours.pod_uid == pod.uid]


def _results(allocation: Json) -> list[Json]:
    return (allocation.get("devices") or {}).get("results") or []


def _awaited_condition(claim: str, allocation: Json, status: Json) -> str:
    """What a device must still report before its pod may be bound, as when it has yet to be attached to the node."""

    def identity(device: Json) -> tuple[object, ...]:
        return tuple(map(device.get, ("driver", "pool", "device", "shareID")))

    reported = {identity(each): each.get("conditions") or () for each in status.get("devices") or ()}
    awaited = ""
    for result in _results(allocation):
        holding = {each["type"] for each in reported.get(identity(result), ()) if each["status"] == "True"}
        device = f"the device {result.get('device')} of the resource claim {claim}"
        if failed := holding.intersection(result.get("bindingFailureConditions") or ()):
            raise BindFailed(f"{device} has the condition {min(failed)}; see its driver")
        if lacking := set(result.get("bindingConditions") or ()) - holding:
            awaited = f"{device} lacks the condition {min(lacking)}"
    return awaited


class _ExtendedClaim(NamedTuple):
    name: str
    pod_uid: str


def _may_have_extended(pod: Pod, request: Request | None) -> bool:
    return bool(pod.extended_claim or (request and request.extended_allocation))


def _extended_claim_of(claim: Json) -> _ExtendedClaim | None:
    metadata = claim["metadata"]
    controller = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), None)
    is_extended = metadata.get("annotations", {}).get(EXTENDED) == "true"
    return _ExtendedClaim(metadata["name"], controller["uid"]) if controller and is_extended else None


def _extended_name(request: Request) -> str:
    """Names an attempt's extended-resource claim. It is not random, so no repeat or other binder makes a second."""
    attempt = digest(f"{request.uid}/{request.failed_attempts}", 5)
    return f"{request.pod_name[:200].rstrip('.-')}-extended-resources-{attempt}"
