"""Evicts pods so that their workloads do not count it as a failure.

A Job counts each evicted pod against its `backoffLimit`, unless the pod has lost the Job's finalizer. So that is taken
off first. The same write marks the pod, so that whoever finds it still there can put the finalizer back.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from grouper import marks
from grouper.api import Object
from kubeio.client import Client
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.resources import PODS, Json, has_condition, key_of
from kubeio.tasks import gathered

JOB_FINALIZER = "batch.kubernetes.io/job-tracking"
MAX_CONFLICTS = 5


async def rehearse(client: Client, pods: Sequence[Object]) -> None:
    """Raise the cluster's refusal to evict any of these pods, and evict none."""
    await gathered(_request(client, pod.data, dry_run=True) for pod in pods)


async def still_live(client: Client, pods: Sequence[Object]) -> list[Json]:
    """Those of the pods that have not ended and are not being deleted, as they are stored now."""
    return list(filter(None, await gathered(_live(client, pod) for pod in pods)))


async def evict(client: Client, pods: Sequence[Json]) -> None:
    """Evict pods that `still_live` gave. After an error, `restore` must follow."""
    # A budget lets an unready pod go only while enough others are ready, so those go first.
    for is_ready in (False, True):
        await gathered(_evict(client, raw) for raw in pods if has_condition(raw, "Ready") == is_ready)


async def replace_waiting(client: Client, pod: Object) -> None:
    """Evict one pod that has no node, so that its controller creates another."""
    await rehearse(client, [pod])
    try:
        await evict(client, [raw for raw in await still_live(client, [pod]) if not raw["spec"].get("nodeName")])
    except ApiError:
        await restore(client, [pod])
        raise


async def restore(client: Client, pods: Sequence[Object]) -> None:
    """Give the Job's finalizer back to those of the pods that lost it and were not evicted after all."""

    def restored(raw: Json) -> Json:
        metadata = raw["metadata"]
        if marks.UNTRACKED not in (metadata.get("annotations") or {}):
            return {}
        # Anyone can write the mark on a pod, and nobody would take this finalizer off one that has no Job.
        has_job = any(each["kind"] == "Job" for each in metadata.get("ownerReferences") or ())
        finalizers = dict.fromkeys([*metadata.get("finalizers", ()), *([JOB_FINALIZER] if has_job else [])])
        return {"finalizers": list(finalizers), "annotations": {marks.UNTRACKED: None}}

    await gathered(_patch(client, raw, restored) for raw in await still_live(client, pods))


def is_untracked(pod: Object) -> bool:
    return marks.UNTRACKED in pod.annotations and not pod.terminating


async def _evict(client: Client, raw: Json) -> None:
    def untracked(raw: Json) -> Json:
        finalizers = raw["metadata"].get("finalizers") or []
        rest = [each for each in finalizers if each != JOB_FINALIZER]
        return {"finalizers": rest, "annotations": {marks.UNTRACKED: "true"}} if rest != finalizers else {}

    if await _patch(client, raw, untracked):
        await _request(client, raw)


async def _patch(client: Client, raw: Json | None, change: Callable[[Json], Json]) -> bool:
    """Change the metadata of a pod for as long as it is live. Returns whether it is.

    The version makes sure of that. A pod that has just succeeded must keep its finalizer, or it would run again.
    """
    conflicts = 0
    while raw and (metadata := change(raw)):
        version = {"resourceVersion": raw["metadata"]["resourceVersion"]}
        try:
            await client.patch(PODS, key_of(raw), {"metadata": metadata | version})
        except (Conflict, NotFound):
            if (conflicts := conflicts + 1) > MAX_CONFLICTS:
                raise
            raw = await _live(client, Object(raw))
        else:
            break
    return raw is not None


async def _live(client: Client, pod: Object) -> Json | None:
    """The pod as it is stored now, unless it has ended or is being deleted."""
    raw = await client.get(PODS, (pod.namespace, pod.name))
    if raw is None or raw["metadata"]["uid"] != pod.uid or "deletionTimestamp" in raw["metadata"]:
        return None
    return None if raw["status"].get("phase") in ("Succeeded", "Failed") else raw


async def _request(client: Client, raw: Json, *, dry_run: bool = False) -> None:
    try:
        await client.evict(key_of(raw), raw["metadata"]["uid"], dry_run=dry_run)
    except (Conflict, NotFound):
        if await _live(client, Object(raw)):  # else its operator has deleted it, as the rest of its gang has gone
            raise
