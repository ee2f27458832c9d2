"""The queue that a workload asks for, and the one that its group has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from grouper import marks
from grouper.api import Gang, Object
from grouper.hub import NAMESPACE
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import FirstWrite
from grouper.model.members import Counts, MemberSet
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


def named_queue(decision: Decision, source: Object, gang: Gang, target: Target) -> ValueWithOrigin | None:
    """The queue that the pod or any of its owners names."""
    if not isinstance(target, HasQueues):
        # It is still looked up, so that the target can tell the author that it is dropped.
        return stated_queue(gang, source) or queue_from_label(target.settings.queue_label, decision, source)
    return target.queue(decision, source, gang) or first_label(target.queue_label, decision.chain, decision)


def default_queue(target: Target, namespace: str, reader: Reader, problems: list[Problem]) -> ValueWithOrigin:
    """The queue of a workload that names none. What is ignored is added to `problems`."""
    # A quota system takes only the workloads that name one of its queues, so it has no default.
    if not isinstance(target, HasQueues) or isinstance(target, QuotaSystem):
        return UNSET
    of_scheduler = (target.queues.default, "the default") if target.queues.default else UNSET
    return _default_of_namespace(namespace, reader, problems) or of_scheduler


def empty_label(decision: Decision, target: Target, chosen: ValueWithOrigin) -> Iterator[Problem]:
    """An empty label, as from an unset Helm value, names no queue. Its author most likely meant to name one."""
    key = queue_label_of(target)
    for holder in (*reversed(decision.chain), decision.pod) if chosen[0] and isinstance(target, HasQueues) else ():
        if holder.labels.get(key) == "":
            instead = f"the queue is {chosen[0]}, from {chosen[1]}"
            message = f"the label {key} on {decision.named(holder)} is empty, so {instead}; name a queue or remove it"
            yield Problem(Reason.SETTING_IGNORED, message)
            return


def _default_of_namespace(of: str, reader: Reader, problems: list[Problem]) -> ValueWithOrigin | None:
    namespace = reader.get(Get(NAMESPACE.gvk, "", of))
    if not (namespace and (name := namespace.annotations.get(DEFAULT_QUEUE))):
        return None
    origin = f"annotation {DEFAULT_QUEUE} on {namespace}"
    if is_dns_subdomain(name):
        return name, origin
    message = f"the {origin} is ignored: it is {name[:40]!r}; set it to the name of a queue"
    problems.append(Problem(Reason.SETTING_IGNORED, message))
    return None


def desired_queue(target: Target, desired: DesiredGroup) -> QueueChoice:
    """The queue that a pod asks for."""
    name = desired.policy.queue if isinstance(target, HasQueues) else ""
    return QueueChoice(name, desired.labels.get(target.settings.node_pool_label))


def stored_queue(target: Target, group: Object) -> QueueChoice:
    """The queue that a stored group is in."""
    assert target.groups
    return QueueChoice(target.groups.queue_of(group), group.labels.get(target.settings.node_pool_label))


class Running(NamedTuple):
    """Which of a group's pods are bound."""

    any_pod: bool
    any_that_names_a_queue: bool

    @classmethod
    def of(cls, sets: Sequence[MemberSet]) -> Running:
        naming = (each for each in sets if not (each.variant and "queue" in each.variant.desired.defaulted))
        return cls(bool(Counts(sets).bound), bool(Counts(naming).bound))


def queue_of_group(
    target: Target,
    stored: Object | None,
    asking: Sequence[DesiredGroup],
    running: Callable[[], Running],
    reader: Reader,
) -> QueueChoice:
    """The queue that a group should be in, given what its members ask for.

    A group that moved would take its usage along, behind the scheduler's back. So it leaves only a queue that the
    webhook chose before later webhooks had their say, or, while none of its pods is bound, one that does not exist.
    It also leaves the default queue for one that is named by pods which are all yet to start.
    """
    naming = [each for each in asking if "queue" not in each.defaulted]
    wanted = [desired_queue(target, each) for each in naming or asking]
    if stored is None:
        return wanted[0]
    if (present := stored_queue(target, stored)) in wanted:
        return present
    first_write = marks.read(stored.annotations, marks.PROVISIONAL, FirstWrite)
    may_leave = first_write is not None and first_write.queue == present.name
    may_leave = may_leave or (_is_unseen(target, stored.namespace, present, reader) and not running().any_pod)
    if naming and not may_leave and present.node_pool == wanted[0].node_pool:
        is_default = present.name == default_queue(target, stored.namespace, reader, [])[0]
        may_leave = is_default and not running().any_that_names_a_queue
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
