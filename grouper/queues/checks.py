"""Whether a queue can take a gang. A check that could not be made never reads as a missing queue."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from grouper.api import InvalidWorkload, Object
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Filter, Get, Reader, Search
from grouper.model.target import Target
from grouper.model.traits import HasQueues, QueueRules
from kubeio.errors import ApiError, Forbidden, NotServed
from kubeio.names import is_dns_subdomain

MAX_HIERARCHY_DEPTH = 16

NOT_CHECKED = (Reason.QUEUE_KIND_NOT_INSTALLED, Reason.QUEUE_CHECK_FORBIDDEN, Reason.QUEUE_CHECK_FAILED)
"""The reasons that say nothing against the queue."""


class QueueChoice(NamedTuple):
    """The queue that a group is charged to. Its node pool says which scheduler looks for that queue."""

    name: str
    node_pool: str | None = None

    def __str__(self) -> str:
        if not self.name:
            return _pool(self.node_pool)
        return f"the queue {self.name} of {_pool(self.node_pool)}" if self.node_pool else f"the queue {self.name}"


class QueueUse(NamedTuple):
    """A queue to look up, for a group in this namespace."""

    rules: QueueRules
    namespace: str
    name: str
    node_pool: tuple[str, str | None] | None = None
    """The key of the node pool label, and its value on the group."""

    @property
    def read(self) -> Get:
        return Get(self.rules.kind.gvk, self.namespace if self.rules.namespaced else "", self.name)

    def __str__(self) -> str:
        return f"{self.rules.kind.kind} {self.name}"


def queue_use(target: Target, namespace: str, queue: QueueChoice) -> QueueUse | None:
    """What to look up for a group in this queue. None if there is nothing to check."""
    if not (isinstance(target, HasQueues) and queue.name) or target.settings.queue_check == "off":
        return None
    node_pool = (target.settings.node_pool_label, queue.node_pool) if target.queues.has_node_pools else None
    return QueueUse(target.queues, namespace, queue.name, node_pool)


def check_queue(use: QueueUse, reader: Reader) -> Problem | None:
    """What is wrong with the queue, or why that cannot be told."""
    kind = use.rules.kind
    try:
        found = _fault(use, reader)
    except NotServed:
        cause = f"the {kind.kind} CRD of {kind.group} is not installed; install {use.rules.installer}"
        return Problem(Reason.QUEUE_KIND_NOT_INSTALLED, f"{use} was not checked: {cause}", use.name)
    except Forbidden:
        cause = f"podmuster is forbidden to read {kind.plural}; grant what `podmuster rbac` prints"
        return Problem(Reason.QUEUE_CHECK_FORBIDDEN, f"{use} was not checked: {cause}", use.name)
    except (ApiError, InvalidWorkload) as error:
        return check_failed(use, str(use), str(error))
    return Problem(found[0], f"{use} {found[1]}", use.name) if found else None


def check_failed(use: QueueUse, what: str, cause: str) -> Problem:
    """The warning for a check that got no answer."""
    return Problem(Reason.QUEUE_CHECK_FAILED, f"{what} was not checked: the API server is failing ({cause})", use.name)


def _fault(use: QueueUse, reader: Reader) -> tuple[Reason, str] | None:
    """The text follows the queue's name."""
    (rules, _, name, node_pool), read = use, use.read
    queue = _find(rules, read, reader)
    if queue is None:
        return Reason.QUEUE_MISSING, f"does not exist, so {rules.if_missing}; create it or name another queue"
    if node_pool and (theirs := queue.labels.get(node_pool[0]) or None) != (node_pool[1] or None):
        remedy = f"label the workload {node_pool[0]}={theirs}" if theirs else f"remove the label {node_pool[0]}"
        where = f"is in {_pool(theirs)} and the group in {_pool(node_pool[1])}"
        return Reason.QUEUE_IN_OTHER_NODE_POOL, f"{where}, so the pods will wait; {remedy}, or name another queue"
    if rules.parent:
        everywhere = Filter(in_any_namespace=rules.in_any_namespace)
        if children := reader.find(Search(read.gvk, read.namespace, (rules.parent,), (name,), everywhere)):
            examples = ", ".join(sorted(child.name for child in children)[:3])
            return Reason.QUEUE_NOT_LEAF, f"is not a leaf, and only leaves run pods; name a child ({examples})"
        if lost := _lost_ancestor(use, reader):
            return Reason.QUEUE_ORPHANED, f"is below {lost}, which is gone, so the pods will wait; create it"
    if why := rules.why_inactive(queue):
        return Reason.QUEUE_INACTIVE, f"is inactive, so the pods will wait: {why}"
    return None


def _find(rules: QueueRules, read: Get, reader: Reader) -> Object | None:
    if not is_dns_subdomain(read.name):
        return None
    if not rules.in_any_namespace:
        return reader.get(read)
    by_name = Search(read.gvk, "", (("metadata", "name"),), (read.name,), Filter(in_any_namespace=True))
    return next(iter(reader.find(by_name)), None)


def _pool(name: str | None) -> str:
    return f"the node pool {name}" if name else "the default node pool"


def lineage(rules: QueueRules, name: str, reader: Reader) -> Iterator[Object]:
    """A cluster-wide queue and its ancestors, as far as they exist."""
    for _ in range(MAX_HIERARCHY_DEPTH + 1):
        if not (queue := _find(rules, Get(rules.kind.gvk, "", name), reader)):
            return
        yield queue
        name = rules.parent_of(queue)


def _lost_ancestor(use: QueueUse, reader: Reader) -> str:
    """The name of the nearest ancestor that does not exist."""
    found = list(lineage(use.rules, use.name, reader))
    return use.rules.parent_of(found[-1]) if 0 < len(found) <= MAX_HIERARCHY_DEPTH else ""
