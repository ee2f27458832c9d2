"""Workloads whose pods are being replaced, or run in other groups.

A controller replaces a few pods at a time, and waits for those to be Ready before it goes on. A gang that asked for all
its pods would stop that for ever. So while a workload is between two revisions or two groups, its pods start in steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from grouper.api import POD, Object, parse_integer
from grouper.model.reads import OWNER_UID, Filter, Reader, Search
from grouper.model.target import Target, is_live
from grouper.sizing.demand import DEPLOYMENT, REPLICA_SET
from grouper.sizing.ordinals import STATEFUL_SET, ordinal_of, searches_for_bound_pods

REVISION_ANNOTATIONS = "deployment.kubernetes.io/revision", "rollout.argoproj.io/revision"
REVISION_LABEL = "controller-revision-hash"


def rollout_step(workload: Object, replicas: int) -> int:
    """How many new pods a rollout creates before the first of them must be Ready."""
    if workload.gvk != DEPLOYMENT.gvk or workload.text("spec.strategy.type") == "Recreate":
        return replicas
    limits = workload.part("spec.strategy.rollingUpdate").data

    def hundredths(field: str) -> int:
        text = str(limits.get(field, "25%"))
        return (parse_integer(text.removesuffix("%")) or 0) * (replicas if text.endswith("%") else 100)

    return max((hundredths("maxSurge") + 99) // 100 + hundredths("maxUnavailable") // 100, 1)


def is_outdated(pod: Object, owners: Sequence[Object]) -> bool:
    """Whether the pod is of a revision that its controller is replacing. `owners` has the nearest first."""
    direct = owners[0]
    if direct.gvk == STATEFUL_SET:
        newest = direct.text("status.updateRevision")
        return bool(newest) and pod.labels.get(REVISION_LABEL, newest) != newest and _replaces_all_pods(direct)
    return direct.gvk == REPLICA_SET.gvk and len(owners) > 1 and 0 < _revision(direct) < _revision(owners[1])


def is_rolling(owner: Object, reader: Reader) -> bool:
    """Whether the workload, or the one that this ReplicaSet belongs to, wants pods of several revisions."""
    if owner.gvk == STATEFUL_SET:
        return has_old_pods(owner)
    return sum(each.integer("spec.replicas", 1) > 0 for each in _revisions(owner, reader)) > 1


def has_old_pods(stateful_set: Object) -> bool:
    is_updating = stateful_set.text("status.currentRevision") != stateful_set.text("status.updateRevision")
    pods, updated = (stateful_set.integer(f"status.{each}", 0) for each in ("replicas", "updatedReplicas"))
    return is_updating and pods > updated and _replaces_all_pods(stateful_set)


def bound_pods(owner: Object, block: range | None, reader: Reader) -> list[Object]:
    """Those of the whole workload, in whichever group, or only those of this block."""
    if block:
        found = (pod for search in searches_for_bound_pods(owner, block) for pod in reader.find(search))
        return [pod for pod in found if (ordinal_of(pod, owner) or 0) in block]
    pods: list[Object] = []
    for search in _searches_for_pods(owner, reader):
        pods += reader.find(search._replace(filter=Filter(only_bound=True)))
    return pods


def has_left(owner: Object, group: str, target: Target, reader: Reader) -> bool:
    """Whether a workload that has no member in this group has pods all the same, which run or name another."""
    pods = (pod for search in _searches_for_pods(owner, reader) for pod in reader.find(search) if is_live(pod))
    return any(pod.text("spec.nodeName") or target.group_of(pod) not in (None, group) for pod in pods)


def _replaces_all_pods(stateful_set: Object) -> bool:
    strategy = stateful_set.part("spec.updateStrategy")
    return strategy.text("type") != "OnDelete" and not strategy.integer("rollingUpdate.partition", 0)


def _revision(holder: Object) -> int:
    return max(parse_integer(holder.annotations.get(key)) or 0 for key in REVISION_ANNOTATIONS)


def _revisions(owner: Object, reader: Reader) -> Sequence[Object]:
    """The ReplicaSets of a workload, or the siblings of one."""
    if owner.gvk == REPLICA_SET.gvk:
        parent = next((each["uid"] for each in owner.owner_references), "")
    else:
        parent = owner.uid if owner.gvk == DEPLOYMENT.gvk or _revision(owner) else ""
    return reader.find(Search(REPLICA_SET.gvk, owner.namespace, (OWNER_UID,), (parent,))) if parent else ()


def _searches_for_pods(owner: Object, reader: Reader) -> Iterator[Search]:
    for uid in {owner.uid, *(each.uid for each in _revisions(owner, reader))}:
        yield Search(POD.gvk, owner.namespace, (OWNER_UID,), (uid,))
