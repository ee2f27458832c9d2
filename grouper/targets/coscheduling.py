"""The coscheduling plugin of scheduler-plugins. Its PodGroup holds one minimum, and it counts all pods alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from grouper.api import Object
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.flat import flatten
from grouper.model.groups import SHAPE, ForgetsWaitingPods, GroupResource, group_kind, present
from grouper.model.target import PodPatch
from grouper.model.traits import ReadsSchedulingPolicy
from grouper.targets.losses import lost_choice, lost_order, lost_policy
from kubeio.options import option
from kubeio.resources import Json


class CoschedulingPodGroups(ForgetsWaitingPods):
    """Once the plugin has turned a gang down, new room does not wake it, and it would wait for five minutes."""

    kind = group_kind("scheduling.x-k8s.io", "v1alpha1")
    managed_fields = {
        SHAPE: ("minMember",),
        "minimum resources": ("minResources",),
        "timeout": ("scheduleTimeoutSeconds",),
    }
    optional_fields = ("minimum resources", "timeout")

    def spec(self, desired: DesiredGroup) -> Json:
        return {"minMember": max(flatten(desired.gang).minimum, 1)}


@dataclass(frozen=True, eq=False)
class Coscheduling(ReadsSchedulingPolicy):
    scheduler_name: str = option(
        "",
        "--coscheduling-scheduler-name",
        "coscheduling.schedulerName",
        "The schedulerName of the pods that the coscheduling plugin places. Empty turns its groups off.",
    )

    name = "coscheduling"
    usual_scheduler_name = "scheduler-plugins-scheduler"
    group_key = "scheduling.x-k8s.io/pod-group"
    max_name_length = 63  # pods name their group in a label

    @cached_property
    def groups(self) -> GroupResource:
        return CoschedulingPodGroups()

    def group_of(self, pod: Object) -> str | None:
        return pod.labels.get(self.group_key) or None

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        return PodPatch({self.group_key: decision.variant.desired.name})

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        stated, policy = desired.gang.stated, desired.policy
        if policy.priority and policy.priority == decision.pod.text("spec.priorityClassName"):
            policy, decision.origins["priority"] = policy._replace(priority=""), "each pod's own"
        own_fields = present(minResources=dict(stated.min_resources), scheduleTimeoutSeconds=stated.timeout_seconds)
        return desired._replace(policy=policy, spec_fields=own_fields)

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        gang, policy, flat = desired.gang, desired.policy, flatten(desired.gang)
        if not flat.minimum:
            yield "has no minimum of 0, so it is 1"
        if len(gang.leaves) > 1:
            yield "counts all pods alike, so the minimum of each subgroup is dropped"
        yield from map(lost_choice, flat.choices)
        yield from lost_order(flat)
        if policy.topology.has_level or flat.has_topology:
            yield "has no topology, so the placement is dropped"
        if policy.queue:
            yield f"has no queues, so {policy.queue} is dropped"
        if policy.priority:
            yield f"uses each pod's own priority, so the group's ({policy.priority}) is dropped"
        yield from lost_policy(policy)
