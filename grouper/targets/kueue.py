"""Kueue, which rations quota beside any scheduler. It has no group resource: a pod group is keys on its pods."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from grouper import marks
from grouper.api import Gang, Kind, Object, parse_integer
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.flat import flatten
from grouper.model.origins import ValueWithOrigin, first_label
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Reader
from grouper.model.target import Joining, PodPatch
from grouper.model.traits import Declined, Declines, QueueRules, QuotaRequest, QuotaSystem
from kubeio.options import option
from kubeio.quantities import parse_quantity, pod_requests

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
WORKLOAD_LABELS = (QUEUE_LABEL, "kueue.x-k8s.io/priority-class", "kueue.x-k8s.io/max-exec-time-seconds")
"""What authors put on a workload for Kueue. For a pod group, Kueue reads them from the pods."""
GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
TOTAL_ANNOTATION = "kueue.x-k8s.io/pod-group-total-count"

CHOSEN = f"{marks.PREFIX}kueue-group"
"""Pod annotation: the pod group that podmuster chose."""
OPT_IN = f"{marks.PREFIX}kueue-pod-groups"

LOCAL_QUEUE = Kind(
    "kueue.x-k8s.io", "*", "LocalQueue", plural="localqueues", fields=("spec.stopPolicy", "status.conditions")
)
CLUSTER_QUEUE = Kind("kueue.x-k8s.io", "*", "ClusterQueue", plural="clusterqueues")
WORKLOAD = Kind("kueue.x-k8s.io", "*", "Workload", plural="workloads")
DEFAULT_INTEGRATIONS = (
    "Job.batch",
    "JobSet.jobset.x-k8s.io",
    "MPIJob.kubeflow.org",
    "TrainJob.trainer.kubeflow.org",
    "RayJob.ray.io",
    "RayCluster.ray.io",
    "RayService.ray.io",
    "AppWrapper.workload.codeflare.dev",
    "Deployment.apps",
    "StatefulSet.apps",
    "LeaderWorkerSet.leaderworkerset.x-k8s.io",
)


def _why_inactive(queue: Object) -> str | None:
    if (policy := queue.text("spec.stopPolicy")) in ("Hold", "HoldAndDrain"):
        return f"its stopPolicy is {policy}"
    for condition in queue.parts("status.conditions"):
        if condition.text("type") == "Active":
            return None if condition.text("status") == "True" else condition.text("message") or "it is not Active"
    return "Kueue has not marked it Active"


@dataclass(frozen=True, eq=False)
class Kueue(QuotaSystem, Declines):
    pod_groups: bool = option(
        False, "--kueue-pod-groups", "kueue.podGroups", f"Make Kueue pod groups, in namespaces labelled {OPT_IN}=true."
    )
    managed_kinds: tuple[str, ...] = option(
        DEFAULT_INTEGRATIONS,
        "--kueue-managed-kinds",
        "kueue.managedKinds",
        "Each Kind.group that Kueue admits as a whole. The default is the default integrations of Kueue v0.19.",
        chart_default=(),
        show_default=False,
    )

    name = "Kueue"
    enabled_by = "pod_groups"
    namespace_labels = {OPT_IN: "true"}
    joining = Joining.AT_CREATION  # Kueue's webhook must see the keys, to add its gate
    max_name_length = 63
    queues = QueueRules(
        LOCAL_QUEUE, "Kueue", namespaced=True, funded_by=(CLUSTER_QUEUE, "clusterQueue"), why_inactive=_why_inactive
    )
    request_kind = WORKLOAD
    mark = CHOSEN

    @property
    def queue_label(self) -> str:
        return QUEUE_LABEL

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(GROUP_NAME) or pod.labels.get(GROUP_NAME) or None

    def stated_size(self, pod: Object) -> int | None:
        return parse_integer(pod.annotations.get(TOTAL_ANNOTATION))

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin | None:
        return _outermost_label(QUEUE_LABEL, decision)

    def quota(self, queue: Object) -> Iterator[tuple[str, Decimal]]:
        for flavor in (each for group in queue.parts("spec.resourceGroups") for each in group.parts("flavors")):
            for resource in flavor.parts("resources"):
                yield resource.text("name"), parse_quantity(resource.data.get("nominalQuota"))

    def request(self, stored: Object) -> QuotaRequest | None:
        conditions = {each.text("type"): each for each in stored.parts("status.conditions")}
        holding = {name for name, each in conditions.items() if each.text("status") == "True"}
        if "Finished" in holding:
            return None
        amounts: dict[str, Decimal] = defaultdict(Decimal)
        for pod_set in stored.parts("spec.podSets"):
            for resource, amount in pod_requests(pod_set.part("template.spec").data).items():
                amounts[resource] += amount * pod_set.integer("count", 1)
        lacking = (conditions[name] for name in ("QuotaReserved", "Admitted") if name in conditions.keys() - holding)
        why = next((each.text("message") for each in lacking), "")
        return QuotaRequest(stored, stored.text("spec.queueName"), amounts, "QuotaReserved" in holding, why)

    def declines(self, decision: Decision, reader: Reader) -> Declined | None:
        if not _outermost_label(QUEUE_LABEL, decision):
            return Declined(f"neither the pod nor an owner has the label {QUEUE_LABEL}")
        for owner in decision.chain:
            if f"{owner.kind}.{owner.gvk.group}" in self.managed_kinds:
                return Declined(f"Kueue manages {owner} itself")
        if decision.desired and (decision.desired.gang.total or _stands_alone(decision)):
            return None
        why = _why_no_total(decision.workload, decision.desired) if decision.desired else decision.reason
        problem = Problem(Reason.NO_QUOTA_GROUP, f"no Kueue pod group is made: {why}")
        return Declined(problem.message, [problem])

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        desired = decision.variant.desired
        labels = {key: found[0] for key in WORKLOAD_LABELS if (found := _outermost_label(key, decision))}
        if _stands_alone(decision):
            return PodPatch(labels)
        annotations = {TOTAL_ANNOTATION: str(desired.gang.total), CHOSEN: desired.name}
        return PodPatch(labels | {GROUP_NAME: desired.name}, annotations)

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        if (minimum := flatten(desired.gang).minimum) < (desired.gang.total or 0):
            yield f"has no minimum, so it needs quota for {desired.gang.total} pods, not {minimum}"


def _outermost_label(key: str, decision: Decision) -> ValueWithOrigin | None:
    """The label on the outermost object that has it, which also wins where Kueue manages the workload."""
    return first_label(key, (*reversed(decision.chain), decision.pod), decision)


def _stands_alone(decision: Decision) -> bool:
    """Whether the pod is a workload by itself, which Kueue admits without a pod group."""
    desired, group = decision.variant.desired, decision.variant.group
    return group.per_pod or (desired.owner is decision.pod and bool(desired.gang.total))


def _why_no_total(workload: Object, desired: DesiredGroup) -> str:
    if why := desired.sizing.why_no_total(workload):
        return why
    if desired.gang.is_staged:
        return f"{workload} creates its pods in stages, and Kueue would hold the first until the last exists"
    return f"the number of pods of {workload} is not fixed, and Kueue deletes surplus pods"
