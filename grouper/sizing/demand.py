"""How many pods a workload wants, by the rules of its controller. A gang that asks for more would wait for ever."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from grouper.api import JOB, POD, Kind, Object, memoized, pods_remaining
from grouper.model.reads import Get, Reader
from grouper.sizing.ordinals import open_ordinals
from kubeio.resources import Gvk, Json

_REPLICAS = ("spec.replicas",)
REPLICA_SET = Kind("apps", "v1", "ReplicaSet", fields=(), progress_fields=_REPLICAS)
DEPLOYMENT = Kind("apps", "v1", "Deployment", fields=(), progress_fields=(*_REPLICAS, "spec.strategy"))
STATEFUL_SET = Kind(
    *("apps", "v1", "StatefulSet"),
    fields=("spec.podManagementPolicy", "spec.ordinals", "spec.updateStrategy", "status.updateRevision"),
    progress_fields=(*_REPLICAS, "status.currentRevision", "status.replicas", "status.updatedReplicas"),
)
COUNTED_JOB = replace(
    JOB,
    fields=(*JOB.fields, "spec.completionMode"),
    progress_fields=(*JOB.progress_fields, "spec.suspend", "status.completedIndexes"),
)
COUNTED_KINDS = (REPLICA_SET, DEPLOYMENT, STATEFUL_SET, COUNTED_JOB)
"""The kinds whose controllers' rules are known, with the fields that this module reads."""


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
    is_rolling: bool = False
    """It wants pods of several revisions."""
    runs_elsewhere: bool = False
    """Some of its pods are bound, and are no members of this group."""

    def pods(self, live: int, bound: int) -> int | None:
        """How many pods there will be, given how many there are. None if that is not known."""
        if self.is_final or (bound and not self.is_exact):
            return live if self.wanted is None else min(self.wanted, live)
        return self.wanted

    def step(self, live: int, *, bound: int, has_started: bool) -> int | None:
        """How many pods a workload that starts in steps needs for now. None if it is not one."""
        if not (self.is_rolling or self.runs_elsewhere) or self.wanted == 0:
            return None
        return bound if has_started or self.runs_elsewhere else live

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


def demand_of(owner: Object, block: range | None = None) -> Demand:
    """The demand of the whole workload, or only of one block of its ordinals."""
    if owner.gvk == POD.gvk or owner.terminating:
        return Demand(is_final=True)
    if owner.gvk == JOB.gvk:
        return _demand_of_job(owner, block)
    replicas = pods_at_once(owner)
    if replicas and is_ordered(owner):
        return Demand(1, held_back=replicas - 1)
    return Demand(open_ordinals(owner).count_in(block)) if block else Demand(replicas, is_exact=is_counted(owner))


def owner_by_reference(namespace: str, reader: Reader, reference: Json, known: Object | None) -> Object | None:
    """The owner that a reference names. `known` is an older copy, for when it is not in the cache."""
    read = Get(Gvk.of(reference["apiVersion"], reference["kind"]), namespace, reference["name"])
    found = None if read.gvk == POD.gvk else reader.get(read, uid=reference["uid"], confirm=False)
    return found if found and found.uid == reference["uid"] else known


def _demand_of_job(job: Object, block: range | None) -> Demand:
    wanted = _pods_remaining(job)
    if block and wanted != 0:
        wanted = open_ordinals(job).count_in(block)
    if wanted is not None and wanted <= 0:
        return Demand(is_final=True)
    if job.flag("spec.suspend"):
        return Demand(0)
    return Demand(pods_at_once(job) if wanted is None else wanted)


_pods_remaining = memoized(pods_remaining)
