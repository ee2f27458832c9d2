"""The coscheduling plugin of scheduler-plugins, which keeps one number."""

from __future__ import annotations

from collections.abc import Iterator

from grouper.api import Object
from grouper.decision.policy import ValueWithOrigin, labelled_queue
from grouper.model.decision import Decision, DesiredGroup
from grouper.targets.base import PodPatch, Writer, group_kind
from grouper.targets.flat import flatten, lost_choice, lost_order, lost_terms
from kubeio.resources import Json

GROUP_LABEL = "scheduling.x-k8s.io/pod-group"


class Coscheduling(Writer):
    name = "coscheduling"
    max_name_length = 63
    kind = group_kind("scheduling.x-k8s.io", "v1alpha1")
    managed_fields = {"shape": ("minMember",)}

    def group_of(self, pod: Object) -> str | None:
        return pod.labels.get(GROUP_LABEL) or None

    def queue(self, decision: Decision, source: Object) -> ValueWithOrigin:
        return labelled_queue(decision, source, self.settings) or ("", "unset")

    def membership(self, name: str, leaf: str | None) -> PodPatch:  # noqa: ARG002
        return PodPatch({GROUP_LABEL: name}, {})

    def spec(self, desired: DesiredGroup) -> Json:
        return {"minMember": max(flatten(desired.gang).minimum, 1)}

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
        if policy.priority != gang.default_priority:
            yield f"uses each pod's own priority, so the group's ({policy.priority}) is dropped"
        yield from lost_terms(policy)
