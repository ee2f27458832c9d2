"""Whether a gang's queue can take it. A check that could not be made never reads as a missing queue."""

from __future__ import annotations

from grouper.api import InvalidWorkload, Object
from grouper.model.decision import Decision, Problem
from grouper.model.queues import QueueUse
from grouper.model.reads import Get, Reader, Search
from kubeio.errors import ApiError, Forbidden, NotServed
from kubeio.names import is_dns_subdomain

MISSING, NOT_LEAF, CONFLICT = "QueueMissing", "QueueNotLeaf", "QueueConflict"
OTHER_POOL, CHECK_FAILED = "QueueInOtherNodePool", "QueueCheckFailed"
UNUSABLE = (MISSING, OTHER_POOL)
"""The scheduler sees no such queue, so it has charged nothing to it."""
GROUNDS_FOR_DENIAL = (MISSING, NOT_LEAF, CONFLICT)
MAX_HIERARCHY_DEPTH = 16


def check_queue(use: QueueUse, reader: Reader) -> Problem | None:
    rules, about = use.rules, f"{use.rules.kind.kind} {use.name}"
    try:
        return _inspect(use, reader)
    except NotServed:
        cause = f"the {rules.kind.kind} CRD of {rules.kind.group} is not installed; install {rules.installer}"
        return Problem("QueueKindNotInstalled", f"{about} was not checked: {cause}")
    except Forbidden:
        cause = f"podmuster is forbidden to read {rules.kind.plural}; grant what `podmuster rbac` prints"
        return Problem("QueueCheckForbidden", f"{about} was not checked: {cause}")
    except (ApiError, InvalidWorkload) as error:
        return check_failed(about, str(error))


def check_failed(about: str, cause: str) -> Problem:
    return Problem(CHECK_FAILED, f"{about} was not checked: the API server is failing ({cause})")


def _inspect(use: QueueUse, reader: Reader) -> Problem | None:
    rules, namespace, name, node_pool = use
    gvk, about = rules.kind.gvk, f"{rules.kind.kind} {name}"
    queue = reader.get(Get(gvk, namespace, name)) if is_dns_subdomain(name) else None
    if queue is None:
        return Problem(MISSING, f"{about} does not exist, so the pods will wait; create it or name another queue")
    if node_pool and (theirs := queue.labels.get(node_pool[0]) or None) != (node_pool[1] or None):
        remedy = f"label the workload {node_pool[0]}={theirs}" if theirs else f"remove the label {node_pool[0]}"
        where = f"{about} is in {_pool(theirs)} and the group in {_pool(node_pool[1])}"
        return Problem(OTHER_POOL, f"{where}, so the pods will wait; {remedy}, or name another queue")
    if rules.parent_field:
        if children := reader.find(Search(gvk, namespace, (("spec", rules.parent_field),), (name,))):
            examples = ", ".join(sorted(child.name for child in children)[:3])
            return Problem(NOT_LEAF, f"{about} is not a leaf, and only leaves run pods; name a child ({examples})")
        if lost := _lost_ancestor(queue, Get(gvk, namespace, name), f"spec.{rules.parent_field}", reader):
            return Problem("QueueOrphaned", f"{about} is below {lost}, which is gone, so the pods will wait; create it")
    if why := rules.why_inactive(queue):
        return Problem("QueueInactive", f"{about} is inactive, so the pods will wait: {why}")
    return None


def _pool(name: str | None) -> str:
    return f"the node pool {name}" if name else "the default node pool"


def _lost_ancestor(queue: Object, read: Get, parent_path: str, reader: Reader) -> str | None:
    for _ in range(MAX_HIERARCHY_DEPTH):
        if not (name := queue.text(parent_path)):
            break
        if (parent := reader.get(read._replace(name=name))) is None:
            return name
        queue = parent
    return None


def conflict(decision: Decision, key: str, winner: str) -> Problem | None:
    """Reports objects along the chain whose `key` labels name different queues."""
    named: dict[str, Object] = {}
    for holder in (*decision.chain, decision.pod):
        if key in holder.labels:
            named.setdefault(holder.labels[key], holder)
    if len(named) < 2:
        return None
    listed = ", ".join(f"{value or 'none'} on {decision.named(holder)}" for value, holder in named.items())
    return Problem(CONFLICT, f"{key} labels conflict, and {winner or 'none'} wins: {listed}; make them agree")
