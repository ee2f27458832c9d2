"""Kueue, which rations quota beside any scheduler. It has no group object: a pod group is keys on its pods."""

from __future__ import annotations

from collections.abc import Iterator

from grouper import marks
from grouper.api import Gang, Kind, Object
from grouper.decision.policy import ValueWithOrigin
from grouper.decision.queues import QueueRules
from grouper.model.decision import Decision, Outcome, Problem
from grouper.targets.base import PodPatch, Target
from grouper.targets.flat import flatten

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
TOTAL_ANNOTATION = "kueue.x-k8s.io/pod-group-total-count"
CHOSEN = f"{marks.PREFIX}kueue-group"

LOCAL_QUEUE = Kind(
    "kueue.x-k8s.io", "*", "LocalQueue", plural="localqueues", fields=("spec.stopPolicy", "status.conditions")
)


def _inactive(queue: Object) -> str | None:
    if (policy := queue.text("spec.stopPolicy")) in ("Hold", "HoldAndDrain"):
        return f"its stopPolicy is {policy}"
    for condition in queue.parts("status.conditions"):
        if condition.text("type") == "Active":
            return None if condition.text("status") == "True" else condition.text("message") or "it is not Active"
    return "Kueue has not marked it Active"


LOCAL_QUEUES = QueueRules(LOCAL_QUEUE, installer="Kueue", inactive=_inactive)


def local_queue(decision: Decision) -> ValueWithOrigin:
    """The outermost label wins, as it does where Kueue manages the workload."""
    for holder in (*reversed(decision.chain), decision.pod):
        if name := holder.labels.get(QUEUE_LABEL):
            return name, f"label {QUEUE_LABEL} on {decision.named(holder)}"
    return "", "unset"


class Kueue(Target):
    name = "Kueue"
    max_name_length = 63

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(GROUP_NAME) or pod.labels.get(GROUP_NAME) or None

    def is_marked(self, pod: Object) -> bool:
        return pod.annotations.get(CHOSEN, "") == self.group_of(pod)

    def queue(self, decision: Decision, source: Object) -> ValueWithOrigin:  # noqa: ARG002
        return local_queue(decision)

    def place(self, decision: Decision) -> tuple[PodPatch | None, list[Problem]]:
        """The pod's keys, and what its author should hear. If it gets none, the decision is changed to say why."""
        problems = []
        if not local_queue(decision)[0]:
            why = f"neither the pod nor an owner has the label {QUEUE_LABEL}"
        elif managed := self._managed_ancestor(decision):
            why = f"Kueue manages {managed} itself"
        elif isinstance(keys := self._keys(decision), Problem):
            why, problems = keys.message, [keys]
        else:
            return keys, list(self.losses(decision))
        decision.outcome, decision.reason = Outcome.SKIPPED, why
        return None, problems

    def _managed_ancestor(self, decision: Decision) -> Object | None:
        """An owner that Kueue admits as a whole, so that its pods must get no keys."""
        managed = self.settings.kueue_managed_kinds
        return next((owner for owner in decision.chain if f"{owner.kind}.{owner.gvk.group}" in managed), None)

    def _keys(self, decision: Decision) -> PodPatch | Problem:
        queue, desired = local_queue(decision)[0], decision.desired
        if desired is None:
            return _no_group(decision.reason)
        if (decision.group and decision.group.per_pod) or (desired.owner is decision.pod and desired.gang.total):
            return PodPatch({QUEUE_LABEL: queue}, {})  # a pod on its own needs no group
        if not desired.gang.total:
            why = "its size is not fixed, or its pods do not all start at once, and Kueue deletes surplus pods"
            return _no_group(f"{decision.workload} has no total: {why}")
        return PodPatch(
            {QUEUE_LABEL: queue, GROUP_NAME: desired.name},
            {TOTAL_ANNOTATION: str(desired.gang.total), CHOSEN: desired.name},
        )

    def losses(self, decision: Decision) -> Iterator[Problem]:
        gang = decision.desired.gang if decision.desired else Gang()
        if (minimum := flatten(gang).minimum) < (gang.total or 0):
            yield Problem(
                "GangReduced", f"Kueue has no minimum, so it needs quota for {gang.total} pods, not {minimum}"
            )


def _no_group(why: str) -> Problem:
    return Problem("NoKueuePodGroup", f"no Kueue pod group is made: {why}")
