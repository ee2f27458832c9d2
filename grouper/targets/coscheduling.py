"""The coscheduling plugin of scheduler-plugins, which keeps one number."""

from __future__ import annotations

from collections.abc import Iterator

from grouper.api import Object
from grouper.decision.result import Blueprint, Decision
from grouper.decision.terms import Sourced, labelled_queue
from grouper.targets.base import Marks, Writer, group_kind
from grouper.targets.flat import flatten, lost_choice, lost_order, lost_terms
from kubeio.resources import Json

GROUP_LABEL = "scheduling.x-k8s.io/pod-group"


class Coscheduling(Writer):
    name = "coscheduling"
    longest_name = 63
    kind = group_kind("scheduling.x-k8s.io", "v1alpha1")
    aspects = {"shape": ("minMember",)}

    def group_of(self, pod: Object) -> str | None:
        return pod.labels.get(GROUP_LABEL) or None

    def queue(self, decision: Decision, source: Object) -> Sourced:
        return labelled_queue(decision, source, self.settings) or ("", "unset")

    def membership(self, name: str, leaf: str | None) -> Marks:  # noqa: ARG002
        return Marks({GROUP_LABEL: name}, {})

    def spec(self, blueprint: Blueprint) -> Json:
        return {"minMember": max(flatten(blueprint.gang).minimum, 1)}

    def losses(self, blueprint: Blueprint) -> Iterator[str]:
        gang, terms, flat = blueprint.gang, blueprint.terms, flatten(blueprint.gang)
        if not flat.minimum:
            yield "has no minimum of 0, so it is 1"
        if len(gang.leaves) > 1:
            yield "counts all pods alike, so the minimum of each subgroup is dropped"
        yield from map(lost_choice, flat.choices)
        yield from lost_order(flat)
        if terms.topology.has_level or flat.has_topology:
            yield "has no topology, so the placement is dropped"
        if terms.queue:
            yield f"has no queues, so {terms.queue} is dropped"
        if terms.priority != gang.default_priority:
            yield f"uses each pod's own priority, so the group's ({terms.priority}) is dropped"
        yield from lost_terms(terms)
