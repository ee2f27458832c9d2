"""The queue that a workload asks for, and the one that its group has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from grouper import marks
from grouper.api import Gang, Object
from grouper.hub import NAMESPACE
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import FirstWrite, read_mark
from grouper.model.origins import UNSET, ValueWithOrigin, first_label, queue_from_label, stated_queue
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from grouper.model.target import Target
from grouper.model.traits import HasQueues, QuotaSystem
from grouper.queues.checks import QueueChoice, check_queue, queue_use
from kubeio.names import is_dns_subdomain

DEFAULT_QUEUE = "podmuster.io/default-queue"
"""Namespace annotation: the queue of workloads that name none, as a scheduler's own default is seldom granted."""

_UNSEEN = (Reason.QUEUE_MISSING, Reason.QUEUE_IN_OTHER_NODE_POOL)
"""The scheduler sees no such queue, so it has charged nothing to it."""


def queue_label_of(target: Target) -> str:
    """The label by which workloads name their queue for this target."""
    return target.queue_label if isinstance(target, HasQueues) else target.settings.queue_label


def choose_queue(decision: Decision, source: Object, gang: Gang, target: Target, reader: Reader) -> ValueWithOrigin:
    """The queue that the workload names, or else the default. Labels that are ignored go in the decision's problems."""
    if not isinstance(target, HasQueues):
        # It is still looked up, so that the target can tell the author that it is dropped.
        return stated_queue(gang, source) or queue_from_label(target.settings.queue_label, decision, source) or UNSET
    # A quota system takes only the workloads that name one of its queues, so it has no default.
    if not (chosen := target.queue(decision, source, gang)) and not isinstance(target, QuotaSystem):
        chosen = _default_of_namespace(decision, reader)
        chosen = chosen or ((target.queues.default, "the default") if target.queues.default else None)
        # A CronJob's Jobs do not get its labels, for one, and their pods would go to another queue without a word.
        unread = first_label(target.queue_label, reversed(decision.chain), decision)
        if unread and unread[0] != (chosen or UNSET)[0]:
            why = f"the group takes its settings from {source}; put the label in the pod template"
            decision.problems.append(Problem(Reason.SETTING_IGNORED, f"the {unread[1]} is ignored, as {why}"))
    if chosen:
        decision.problems += _empty_label(decision, target.queue_label, chosen)
    return chosen or UNSET


def _empty_label(decision: Decision, key: str, chosen: ValueWithOrigin) -> Iterator[Problem]:
    """An empty label, as from an unset Helm value, names no queue. Its author most likely meant to name one."""
    for holder in (*reversed(decision.chain), decision.pod):
        if holder.labels.get(key) == "":
            instead = f"the queue is {chosen[0]}, from {chosen[1]}"
            message = f"the label {key} on {decision.named(holder)} is empty, so {instead}; name a queue or remove it"
            yield Problem(Reason.SETTING_IGNORED, message)
            return


def _default_of_namespace(decision: Decision, reader: Reader) -> ValueWithOrigin | None:
    namespace = reader.get(Get(NAMESPACE.gvk, "", decision.pod.namespace))
    if not (namespace and (name := namespace.annotations.get(DEFAULT_QUEUE))):
        return None
    origin = f"annotation {DEFAULT_QUEUE} on {namespace}"
    if is_dns_subdomain(name):
        return name, origin
    message = f"the {origin} is ignored: it is {name[:40]!r}; set it to the name of a queue"
    decision.problems.append(Problem(Reason.SETTING_IGNORED, message))
    return None


def desired_queue(target: Target, desired: DesiredGroup) -> QueueChoice:
    """The queue that a pod asks for."""
    name = desired.policy.queue if isinstance(target, HasQueues) else ""
    return QueueChoice(name, desired.labels.get(target.settings.node_pool_label))


def stored_queue(target: Target, group: Object) -> QueueChoice:
    """The queue that a stored group is in."""
    assert target.groups
    return QueueChoice(target.groups.queue_of(group), group.labels.get(target.settings.node_pool_label))


def queue_of_group(
    target: Target, stored: Object | None, wanted: Sequence[QueueChoice], is_running: Callable[[], bool], reader: Reader
) -> QueueChoice:
    """The queue that a group should be in, given those that its members ask for.

    A group that moved would take its usage along, behind the scheduler's back. So it leaves only a queue that the
    webhook chose before later webhooks had their say, or, while none of its pods is bound, one that does not exist.
    """
    if stored is None:
        return wanted[0]
    if (present := stored_queue(target, stored)) in wanted:
        return present
    first_write = read_mark(stored, marks.PROVISIONAL, FirstWrite)
    is_provisional = first_write is not None and first_write.queue == present.name
    may_leave = is_provisional or (_is_unseen(target, stored.namespace, present, reader) and not is_running())
    return wanted[0] if may_leave else present


def _is_unseen(target: Target, namespace: str, queue: QueueChoice, reader: Reader) -> bool:
    if not queue.name:
        return isinstance(target, HasQueues) and not (target.queues.grants and target.queues.grants.omitted_queue)
    problem = (use := queue_use(target, namespace, queue)) and check_queue(use, reader)
    return problem is not None and problem.reason in _UNSEEN


def label_conflict(decision: Decision, key: str, winner: str) -> Problem | None:
    """The warning for a pod and its owners whose `key` labels name different queues."""
    named: dict[str, Object] = {}
    for holder in (*decision.chain, decision.pod):
        if name := holder.labels.get(key):
            named.setdefault(name, holder)
    if len(named) < 2:
        return None
    listed = ", ".join(f"{name} on {decision.named(holder)}" for name, holder in named.items())
    message = f"{key} labels conflict, and {winner or 'none'} wins: {listed}; make them agree"
    return Problem(Reason.QUEUE_CONFLICT, message, winner)
