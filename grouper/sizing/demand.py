"""How many pods a workload wants, by the rules of its controller. A gang that asks for more would wait for ever."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from grouper.api import JOB, POD, InvalidWorkload, Kind, Object, parse_integer, pods_remaining
from grouper.api.jobs import index_ranges
from grouper.model.decision import DesiredGroup
from grouper.model.reads import OWNER_UID, Get, Path, Reader, Search
from grouper.model.target import Target, is_bound
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import Gvk, Json

_REPLICAS = ("spec.replicas",)
REPLICA_SET = Kind("apps", "v1", "ReplicaSet", fields=(), progress_fields=_REPLICAS)
DEPLOYMENT = Kind("apps", "v1", "Deployment", fields=(), progress_fields=(*_REPLICAS, "spec.strategy"))
STATEFUL_SET = Kind(
    "apps", "v1", "StatefulSet", fields=("spec.podManagementPolicy", "spec.ordinals"), progress_fields=_REPLICAS
)
COUNTED_JOB = replace(
    JOB,
    fields=(*JOB.fields, "spec.completionMode"),
    progress_fields=(*JOB.progress_fields, "spec.suspend", "status.completedIndexes"),
)
COUNTED_KINDS = (REPLICA_SET, DEPLOYMENT, STATEFUL_SET, COUNTED_JOB)
"""The kinds whose controllers' rules are known, with the fields that this module reads."""

POD_INDEX: Path = ("metadata", "labels", "apps.kubernetes.io/pod-index")
JOB_INDEX: Path = ("metadata", "annotations", "batch.kubernetes.io/job-completion-index")


class Demand(NamedTuple):
    """How many pods a workload's controller keeps in existence."""

    wanted: int | None = None
    """None if the workload does not say."""
    is_exact: bool = True
    """If not, we do not know the controller's rules, and some of the wanted pods may have ended for good."""
    is_final: bool = False
    """It creates no more pods."""
    held_back: int = 0
    """Further pods, which it creates only once the wanted ones are Ready."""

    def pods(self, live: int, bound: int) -> int | None:
        """How many pods there will be, given how many there are. None if that is not known."""
        if self.is_final or (bound and not self.is_exact):
            return live if self.wanted is None else min(self.wanted, live)
        return self.wanted

    def minimum(self, asked: int, live: int = 1, bound: int = 0) -> int:
        """What was asked, but no more than there will be.

        While no pod is wanted, it is all that was asked. A minimum that falls late only delays the gang, but one that
        rises late lets part of it start.
        """
        return min(asked, self.pods(live, bound) or asked)


def is_counted(owner: Object) -> bool:
    """Whether the rules of its controller are known."""
    return any(owner.gvk == kind.gvk for kind in COUNTED_KINDS)


def is_ordered(owner: Object) -> bool:
    """Whether it is a StatefulSet that creates each pod only when the one before is Ready."""
    return owner.gvk == STATEFUL_SET.gvk and owner.text("spec.podManagementPolicy") != "Parallel"


def pods_at_once(owner: Object) -> int | None:
    """How many pods the workload runs at once, by its spec alone. None if that does not say."""
    if owner.gvk == JOB.gvk:
        parallelism = owner.integer("spec.parallelism", 1)
        return min(parallelism, owner.integer("spec.completions", parallelism))
    if is_counted(owner):
        return owner.integer("spec.replicas", 1)
    spec = owner.data.get("spec")  # of any kind, so the field may mean something else, and that is no error
    replicas = spec.get("replicas") if isinstance(spec, dict) else None
    return replicas if type(replicas) is int and replicas >= 0 else None


def ordinal_count(owner: Object) -> int:
    """How many ordinals a StatefulSet or an Indexed Job has."""
    return owner.integer("spec.completions" if owner.gvk == JOB.gvk else "spec.replicas", 1)


def ordinal_of(pod: Object, owner: Object) -> int | None:
    """The pod's ordinal, counted from 0. None unless the owner is a StatefulSet or an Indexed Job."""
    if owner.gvk == STATEFUL_SET.gvk and (index := parse_integer(pod.labels.get(POD_INDEX[-1]))) is not None:
        return max(index - _first_index(owner), 0)
    if owner.gvk == JOB.gvk and owner.text("spec.completionMode") == "Indexed":
        index = parse_integer(pod.annotations.get(JOB_INDEX[-1]))
        return None if index is None else max(index, 0)
    return None


def _first_index(owner: Object) -> int:
    return owner.integer("spec.ordinals.start", 0) if owner.gvk == STATEFUL_SET.gvk else 0


def demand_of(owner: Object, ordinals: range | None = None) -> Demand:
    """The demand of the whole workload, or only of these ordinals."""
    if owner.gvk == POD.gvk or owner.terminating:
        return Demand(is_final=True)
    if owner.gvk == JOB.gvk:
        return _demand_of_job(owner, ordinals)
    replicas = pods_at_once(owner)
    if replicas and is_ordered(owner):
        return Demand(1, held_back=replicas - 1)
    if ordinals:
        return Demand(_overlap(ordinals, range(replicas or 0)))
    return Demand(replicas, is_exact=is_counted(owner))


def demand_by_reference(namespace: str, reader: Reader, reference: Json, known: Object | None = None) -> Demand:
    """The demand of the owner that a reference names. `known` is an older copy, for when it is not in the cache.

    One that is gone, or cannot be read, wants no more pods than it has.
    """
    gvk = Gvk.of(reference["apiVersion"], reference["kind"])
    with contextlib.suppress(Forbidden, NotServed, InvalidWorkload):
        read = Get(gvk, namespace, reference["name"])
        found = None if gvk == POD.gvk else reader.get(read, uid=reference["uid"], confirm=False)
        if owner := found if found and found.uid == reference["uid"] else known:
            return demand_of(owner)
    return Demand(is_final=True)


def _demand_of_job(job: Object, ordinals: range | None) -> Demand:
    wanted = pods_remaining(job)
    if ordinals and wanted != 0:
        ended = (each for field in ("completedIndexes", "failedIndexes") for each in index_ranges(job, field))
        wanted = _overlap(ordinals, range(ordinal_count(job))) - sum(_overlap(ordinals, each) for each in ended)
    if wanted is not None and wanted <= 0:
        return Demand(is_final=True)
    if job.flag("spec.suspend"):
        return Demand(0)
    return Demand(pods_at_once(job) if wanted is None else wanted)


def _overlap(one: range, other: range) -> int:
    return max(min(one.stop, other.stop) - max(one.start, other.start), 0)


def rollout_step(workload: Object, replicas: int) -> int:
    """How many new pods a rollout creates before the first of them must be Ready."""
    if workload.gvk != DEPLOYMENT.gvk or workload.text("spec.strategy.type") == "Recreate":
        return replicas
    limits = workload.part("spec.strategy.rollingUpdate").data

    def hundredths(field: str) -> int:
        text = str(limits.get(field, "25%"))
        return (parse_integer(text.removesuffix("%")) or 0) * (replicas if text.endswith("%") else 100)

    return max((hundredths("maxSurge") + 99) // 100 + hundredths("maxUnavailable") // 100, 1)


def runs_elsewhere(desired: DesiredGroup, ordinals: range | None, target: Target, reader: Reader) -> bool:
    """Whether pods of the same workload, and of the same ordinals, are bound in other groups."""
    return any(
        is_bound(pod) and target.group_of(pod) != desired.name
        for search in _searches_for_pods(desired, ordinals, reader)
        for pod in reader.find(search)
    )


def _searches_for_pods(desired: DesiredGroup, ordinals: range | None, reader: Reader) -> Iterator[Search]:
    owner, namespace = desired.owner, desired.namespace
    if ordinals:
        # One search for each ordinal. With one for all, each pod's event would have every group planned again.
        path = JOB_INDEX if owner.gvk == JOB.gvk else POD_INDEX
        for ordinal in ordinals:
            yield Search(POD.gvk, namespace, (OWNER_UID, path), (owner.uid, str(_first_index(owner) + ordinal)))
        return
    revisions: tuple[Object, ...] = ()
    if owner.gvk == REPLICA_SET.gvk and owner.owner_references:
        revisions = reader.find(Search(owner.gvk, namespace, (OWNER_UID,), (owner.owner_references[0]["uid"],)))
    elif owner.gvk == DEPLOYMENT.gvk:
        revisions = reader.find(Search(REPLICA_SET.gvk, namespace, (OWNER_UID,), (owner.uid,)))
    for uid in {owner.uid, *(each.uid for each in revisions)}:
        yield Search(POD.gvk, namespace, (OWNER_UID,), (uid,))
