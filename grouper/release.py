"""Lets go of whatever a grouper that has been removed was holding, so that no pod waits for it for ever.

It releases held groups, lifts gates, and gives back the finalizers that were taken for an eviction. A pod that names
a group which does not exist gets a group of one. A quota system's groups are told to end
with their pods. Running pods are not disturbed.
"""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Coroutine
from functools import partial
from typing import Any, NamedTuple

from grouper import marks
from grouper.api import POD, Object
from grouper.cluster import eviction
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.contention.gangs import standing_patch
from grouper.model.standing import UNREMARKABLE
from grouper.model.target import PodPatch, Target, is_bound, is_gated, is_live
from grouper.model.traits import CountsGatedPods, HasPlaceholder
from grouper.plan.group_plan import first_manifest
from kubeio.client import STRATEGIC_PATCH, Client
from kubeio.decoding import shape
from kubeio.errors import AlreadyExists, ApiError, NotFound, NotServed
from kubeio.resources import PODS, Json, Key, key_of


class Step(NamedTuple):
    """One thing that was let go, or could not be."""

    about: str
    what: str
    error: ApiError | None = None
    advice: str = ""
    """What its owner must know from now on."""


class Release:
    def __init__(self, client: Client, store: Store) -> None:
        """`store` need not be running."""
        self._client, self._store = client, store

    async def once(self) -> AsyncIterator[Step]:
        """Go over every group and pod. One that fails does not stop the others."""
        for target in self._store.decider.reconciled:
            groups: set[Key] = set()
            with contextlib.suppress(NotServed):
                async for raw in self._groups(target):
                    groups.add(key_of(raw))
                    if Object(raw).annotations.keys() & {marks.CONTENTION, marks.RAISED_BY}:
                        yield await _step(Object(raw), "released", self._release_group(target, raw))
            async for step in self._release_pods(target, groups):
                yield step
        for system, pods in self._store.watches.rationed.items():
            await pods.fill()
            await pods.first_fill()
            for pod, patch in system.release(list(pods.values())):
                write = self._client.patch(PODS, (pod.namespace, pod.name), patch, style=STRATEGIC_PATCH)
                yield (await _step(pod, f"left to {system.name}", write))._replace(advice=system.after_release)

    async def _groups(self, target: Target) -> AsyncIterator[Json]:
        assert target.groups
        async for _, page in self._client.pages(target.groups.resource, shape=shape(spec=None)):
            for raw in page:
                yield raw

    async def _release_group(self, target: Target, raw: Json) -> None:
        assert target.groups
        patch = standing_patch(target.groups, Object(raw), UNREMARKABLE)
        patch["metadata"]["resourceVersion"] = raw["metadata"]["resourceVersion"]
        await self._client.patch(target.groups.resource, key_of(raw), patch)

    async def _release_pods(self, target: Target, groups: set[Key]) -> AsyncIterator[Step]:
        hub, query = self._store.decider.hub, {"fieldSelector": f"spec.schedulerName={target.scheduler_name}"}
        steered: list[Object] = []
        started: set[tuple[str, str | None]] = set()
        async for _, page in self._client.pages(PODS, "", query, hub.shape(POD.gvk)):
            for raw in page:
                pod, version = hub.project(raw), raw["metadata"]["resourceVersion"]
                name = target.group_of(pod)
                if eviction.is_untracked(pod):
                    yield await _step(pod, "tracked by its Job again", eviction.restore(self._client, [pod]))
                if marks.STEERED in pod.annotations and is_bound(pod):
                    started.add((pod.namespace, name))
                if is_bound(pod) or not is_live(pod):
                    continue
                has_placeholder = isinstance(target, HasPlaceholder) and target.has_placeholder(pod)
                if has_placeholder or (target.is_marked(pod) and (pod.namespace, name) not in groups):
                    yield await _step(pod, "given a group of one", self._give_own_group(target, pod, version))
                elif is_gated(pod):
                    withheld = {target.group_key: name} if name and isinstance(target, CountsGatedPods) else {}
                    yield await _step(pod, "ungated", self._patch(pod, PodPatch(withheld), version))
                if marks.STEERED in pod.annotations:
                    steered.append(pod)
        for pod in (pod for pod in steered if (pod.namespace, target.group_of(pod)) not in started):
            yield await _step(
                pod, "evicted, as it waits for a domain that may be full", eviction.replace_waiting(self._client, pod)
            )

    async def _give_own_group(self, target: Target, pod: Object, version: str) -> None:
        assert target.groups
        reader, decider = CachedReader(self._store, pod), self._store.decider
        usual = await reader.answer(partial(decider.decide, pod, target, reader))
        decision = await reader.answer(partial(decider.alone, usual, "podmuster is being removed", target, reader))
        if decision.desired is None:
            raise ApiError(422, decision.reason)
        with contextlib.suppress(AlreadyExists):
            await self._client.create(target.groups.resource, first_manifest(decision, target))
        await self._patch(pod, target.pod_patch(decision, None), version)

    async def _patch(self, pod: Object, wanted: PodPatch, version: str) -> None:
        await self._client.patch(PODS, (pod.namespace, pod.name), wanted.ungating(pod, version), style=STRATEGIC_PATCH)


async def _step(about: Object, what: str, work: Coroutine[Any, Any, object]) -> Step:
    step = Step(f"{about} in {about.namespace}", what)
    try:
        with contextlib.suppress(NotFound):
            await work
    except ApiError as error:
        return step._replace(error=error)
    return step
