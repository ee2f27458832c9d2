"""Which pods podmuster hands to Kueue, and the keys that it gives them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from grouper import marks
from grouper.api import POD, Gang, Kind, Object
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.flat import flatten
from grouper.model.origins import ValueWithOrigin, first_label
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Reader
from grouper.model.target import Joining, PodPatch
from grouper.model.traits import Declined, Declines, QueueRules, QuotaRequest, QuotaSystem
from grouper.targets.kueue import pod_groups as life
from grouper.targets.kueue.pod_groups import CHOSEN, GROUP_NAME
from kubeio.names import digest
from kubeio.options import option
from kubeio.quantities import REQUEST_FIELDS, parse_quantity, pod_requests

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
WORKLOAD_LABELS = (QUEUE_LABEL, "kueue.x-k8s.io/priority-class", "kueue.x-k8s.io/max-exec-time-seconds")
"""What authors put on a workload for Kueue. For a pod group, Kueue reads them from the pods."""
MANAGED_LABEL, SUSPENDING_PARENT = "kueue.x-k8s.io/managed", "kueue.x-k8s.io/pod-suspending-parent"
REQUIRED_LEVEL, POD_SET_GROUP = "kueue.x-k8s.io/podset-required-topology", "kueue.x-k8s.io/podset-group-name"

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
    max_name_length = life.MAX_NAME_LENGTH
    group_key = GROUP_NAME
    queues = QueueRules(
        LOCAL_QUEUE, "Kueue", namespaced=True, funded_by=(CLUSTER_QUEUE, "clusterQueue"), why_inactive=_why_inactive
    )
    request_kind = WORKLOAD
    mark = CHOSEN
    after_release = (
        "Kueue frees each group's quota once none of its pods runs. It evicts a group in which a pod has succeeded 30 "
        "minutes later, unless its waitForPodsReady.recoveryTimeout is 0s. New pods get no queue, so put the label "
        f"{QUEUE_LABEL} in their templates"
    )

    @property
    def queue_label(self) -> str:
        return QUEUE_LABEL

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(GROUP_NAME) or pod.labels.get(GROUP_NAME) or None

    def stated_size(self, pod: Object) -> int | None:
        return life.size_of(pod)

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

    @property
    def pod_fields(self) -> Sequence[str]:
        return REQUEST_FIELDS

    def declines(self, decision: Decision, reader: Reader) -> Declined | None:
        if why := self._why_not_ours(decision):
            return Declined(why)
        if decision.desired and (decision.desired.gang.total or _stands_alone(decision)):
            return None
        why = _why_no_total(decision.workload, decision.desired) if decision.desired else decision.reason
        problem = Problem(Reason.NO_QUOTA_GROUP, f"no Kueue pod group is made, so each pod is admitted alone: {why}")
        return Declined(problem.message, [problem])

    def _why_not_ours(self, decision: Decision) -> str:
        if not _outermost_label(QUEUE_LABEL, decision):
            return f"neither the pod nor an owner has the label {QUEUE_LABEL}"
        managed = (owner for owner in decision.chain if owner.gvk.group_kind in self.managed_kinds)
        return next((f"Kueue manages {owner} itself" for owner in managed), "")

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        if not desired.gang.total:
            return desired
        own = self.group_of(decision.pod) if decision.pod.uid and self.is_marked(decision.pod) else None
        return desired._replace(
            name=own or life.name_for(desired.name, desired.gang.total), spec_fields={"gang": desired.name}
        )

    def without_group(self, decision: Decision) -> PodPatch:
        if self._why_not_ours(decision) or decision.pod.text("spec.nodeName"):
            return PodPatch()
        patch = PodPatch({key: found[0] for key in WORKLOAD_LABELS if (found := _outermost_label(key, decision))})
        # Kueue does not gate a pod below one that names a queue, as it takes that one for its manager.
        if parent := next((owner for owner in decision.chain if owner.gvk == POD.gvk), None):
            patch.labels[MANAGED_LABEL], patch.annotations[SUSPENDING_PARENT] = "true", parent.name
        return patch

    def for_new_pod(self, decision: Decision, siblings: Callable[[str], Sequence[Object]]) -> PodPatch:
        desired, patch = decision.variant.desired, self.without_group(decision)
        if _stands_alone(decision) or not desired.gang.total:
            return patch
        gang = desired.spec_fields["gang"]
        if group := life.joining(gang, desired.gang.total, siblings(gang)):
            patch.labels |= group.labels
            patch.annotations |= group.annotations | (_placement(decision) if life.SIZE in group.annotations else {})
        return patch

    gang_of = staticmethod(life.gang_of)
    is_closed = staticmethod(life.is_closed)
    upkeep = staticmethod(life.upkeep)
    release = staticmethod(life.release)

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        if (minimum := flatten(desired.gang).minimum) < (desired.gang.total or 0):
            yield f"has no minimum, so it needs quota for {desired.gang.total} pods, not {minimum}"
        if (
            desired.policy.topology.required
            and len(desired.gang.leaves) > 1
            and not _is_leader_with_workers(desired.gang)
        ):
            yield "holds only the pods that are alike to one domain, so the roles may be placed apart"
        if desired.policy.topology.preferred:
            yield "never admits a group with a level if its queue has no topology, so the preferred one is dropped"


def _placement(decision: Decision) -> dict[str, str]:
    """The annotations that hold a group to its required level. Kueue places each set of like pods by itself."""
    desired = decision.variant.desired
    if not (level := desired.policy.topology.required):
        return {}
    if not _is_leader_with_workers(desired.gang):
        return {REQUIRED_LEVEL: level}
    # Kueue trusts a role's hash, so a replacement that asked for more would run on the old quota.
    role = digest(f"{decision.leaf} {sorted(pod_requests(decision.pod.data['spec']).items())}")
    return {REQUIRED_LEVEL: level, POD_SET_GROUP: "gang", life.ROLE_HASH: role}


def _is_leader_with_workers(gang: Gang) -> bool:
    return len(gang.leaves) == 2 and any(gang.by_name[leaf].min_member == 1 for leaf in gang.leaves)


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
