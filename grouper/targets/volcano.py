"""Volcano, which keeps the minimum of each role, the queue and the priority."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, ClassVar

from grouper.api import Gang, Kind, Object, Topology
from grouper.decision.policy import ValueWithOrigin, labelled_queue
from grouper.decision.queues import QueueRules
from grouper.model.decision import Decision, DesiredGroup
from grouper.targets.base import PodPatch, Writer, group_kind, present
from grouper.targets.flat import Choice, flatten, lost_choice, lost_order, lost_terms
from kubeio.names import is_dns_subdomain
from kubeio.resources import Json

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
QUEUE_ANNOTATION = "scheduling.volcano.sh/queue-name"
ROLE = "volcano.sh/task-spec"


def _closed(queue: Object) -> str | None:
    state = queue.text("status.state")
    return None if state == "Open" else f"its state is {state or 'not set yet'}, not Open"


class Volcano(Writer):
    name = "Volcano"
    counts_succeeded = True
    kind = group_kind("scheduling.volcano.sh", "v1beta1")
    queues: ClassVar[QueueRules] = QueueRules(
        Kind("scheduling.volcano.sh", "v1beta1", "Queue", plural="queues", fields=("spec.parent", "status.state")),
        installer="Volcano",
        parent_field="parent",
        inactive=_closed,
    )
    managed_fields = {
        "shape": ("minMember", "minTaskMember", "subGroupPolicy"),
        "priority": ("priorityClassName",),
        "topology": ("networkTopology",),
    }

    def group_of(self, pod: Object) -> str | None:
        return pod.annotations.get(GROUP_ANNOTATION) or None

    def queue(self, decision: Decision, source: Object) -> ValueWithOrigin:
        for holder in (decision.pod, *decision.chain):
            if name := holder.annotations.get(QUEUE_ANNOTATION):
                if not is_dns_subdomain(name):
                    raise holder.invalid(f"metadata.annotations[{QUEUE_ANNOTATION}]", f"is {name!r}; name a queue")
                return name, f"annotation {QUEUE_ANNOTATION} on {decision.named(holder)}"
        labelled = labelled_queue(decision, source, self.settings)
        if labelled and labelled[0] and not is_dns_subdomain(labelled[0]):
            raise source.invalid(labelled[1], f"is {labelled[0]!r}; name a queue")
        return labelled if labelled and labelled[0] else ("default", "Volcano's default")

    def membership(self, name: str, leaf: str | None) -> PodPatch:
        # An annotation with the role's key would beat the label, so both are written.
        role = {ROLE: leaf} if leaf else {}
        return PodPatch(role, {GROUP_ANNOTATION: name, **role})

    def spec(self, desired: DesiredGroup) -> Json:
        gang, policy, flat = desired.gang, desired.policy, flatten(desired.gang)
        policies = self._policies(gang)
        return present(
            minMember=flat.minimum,
            minTaskMember=None if policies else dict(flat.required),
            subGroupPolicy=policies,
            queue=policy.queue,
            priorityClassName=policy.priority,
            networkTopology=self._tier(policy.topology),
        )

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        gang, flat = desired.gang, flatten(desired.gang)
        yield from (lost_choice(choice) for choice in flat.choices if not _is_uniform(choice))
        yield from lost_order(flat)
        leaf_topologies, nested_topology = _topologies(gang)
        if nested_topology:
            yield "has no nested subgroups, so the topology of those with children is dropped"
        topologies = {desired.policy.topology, *leaf_topologies}
        if (
            unknown := {each.required for each in topologies if each.required}
            - self.settings.volcano_topology_tiers.keys()
        ):
            yield f"drops the required level {', '.join(sorted(unknown))}; name its tier in --volcano-topology-tiers"
        if any(each.preferred for each in topologies):
            yield "has no preferred level; without a required one, pods are just kept as close as they can be"
        yield from lost_terms(desired.policy)

    def comparable(self, value: Any) -> Any:
        # Its scheduler writes the whole object back, without the zeros.
        return super().comparable(value) or None

    def _policies(self, gang: Gang) -> list[Json]:
        """Only where `minTaskMember`, which older releases know too, would lose something."""
        flat = flatten(gang)
        choices = [choice for choice in flat.choices if _is_uniform(choice)]
        if not choices and not any(self._tier(topology) for topology in _topologies(gang)[0]):
            return []
        policies = [
            self._policy(
                f"any-of-{choice.parent or 'all'}",
                [option.name for option in choice.options],
                choice.options[0].min_member or 0,
                choice.needed,
                choice.options[0].topology,
            )
            for choice in choices
        ]
        chosen = {option.name for choice in choices for option in choice.options}
        return policies + [
            self._policy(leaf.name, [leaf.name], leaf.min_member, int(leaf.name in flat.required), leaf.topology)
            for leaf in gang.subgroups
            if leaf.min_member is not None and leaf.name not in chosen
        ]

    def _policy(self, name: str, leaves: Sequence[str], size: int, needed: int, topology: Topology | None) -> Json:
        return present(
            name=name,
            labelSelector={"matchExpressions": [{"key": ROLE, "operator": "In", "values": leaves}]},
            matchLabelKeys=[ROLE],  # without it, no pod matches
            subGroupSize=size or 1,
            minSubGroups=needed if size else 0,
            networkTopology=topology and self._tier(topology),
        )

    def _tier(self, topology: Topology) -> Json | None:
        if tier := self.settings.volcano_topology_tiers.get(topology.required):
            return {"mode": "hard", "highestTierName": tier}
        return {"mode": "soft"} if topology.preferred else None


def _is_uniform(choice: Choice) -> bool:
    first = choice.options[0]
    return first.min_member is not None and all(
        (option.min_member, option.topology) == (first.min_member, first.topology) for option in choice.options
    )


@lru_cache(maxsize=256)
def _topologies(gang: Gang) -> tuple[frozenset[Topology], bool]:
    """The distinct topologies of the leaves, and whether any other subgroup has one."""
    placed = [(subgroup.topology, subgroup.name in gang.leaves) for subgroup in gang.subgroups if subgroup.topology]
    return frozenset(topology for topology, is_leaf in placed if is_leaf), not all(is_leaf for _, is_leaf in placed)
