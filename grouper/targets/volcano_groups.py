"""Volcano's PodGroup, which holds the minimum of each role, the queue, the priority and the resources to reserve."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from grouper.api import Gang, Object, Subgroup, Topology, memoized
from grouper.model.decision import DesiredGroup
from grouper.model.flat import Choice, flatten
from grouper.model.groups import (
    SHAPE,
    CountsSucceededPods,
    MemberFacts,
    PodResources,
    ReservesResources,
    group_kind,
    present,
)
from grouper.targets.kai.pod_groups import TOP_OWNER
from grouper.targets.losses import lost_choice, lost_order, lost_policy
from kubeio.quantities import format_quantity, parse_quantity
from kubeio.resources import Json

ROLE = "volcano.sh/task-spec"


def has_one_template(owner: Object) -> bool:
    """Whether all the workload's pods request the same resources."""
    kind = owner.gvk.group, owner.kind
    return kind in (("batch", "Job"), ("apps", "StatefulSet"), ("apps", "ReplicaSet"), ("apps", "DaemonSet"))


class VolcanoPodGroups(ReservesResources, CountsSucceededPods):
    kind = group_kind("scheduling.volcano.sh", "v1beta1")
    managed_fields = {
        SHAPE: ("minMember", "minTaskMember", "subGroupPolicy"),
        "priority": ("priorityClassName",),
        "topology": ("networkTopology",),
        "minimum resources": ("minResources",),
    }
    optional_fields = ("topology",)
    queue_field = "queue"
    reserved_field = "minResources"

    def __init__(self, tiers: Mapping[str, str], *, reserves: bool) -> None:
        self._tiers = tiers
        self.reserves = reserves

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

    def reserved(self, desired: DesiredGroup, members: MemberFacts, stored: Object | None) -> Json:
        """`minResources`. Volcano checks it against the queue only while the group is Pending.

        A value that is too high keeps a gang waiting for ever, and one that is too low does no harm. So a pod whose
        requests are not known counts as nothing. To avoid a write for each pod, a stored value changes only together
        with the minimum, or once all the pods are known and none is bound.
        """
        if not self.reserves:
            return {}
        amounts, is_complete = _least_resources(desired, members)
        has_same_minimum = stored and stored.integer("spec.minMember", 0) == flatten(desired.gang).minimum
        if stored and has_same_minimum and (members.bound or not is_complete):
            return present(minResources=stored.part("spec.minResources").data)
        return present(minResources={name: format_quantity(each) for name, each in sorted(amounts.items()) if each})

    def stored_gang(self, stored: Object) -> Gang:
        roles = stored.part("spec.minTaskMember").data
        leaves = [Subgroup(role, minimum) for role, minimum in roles.items()]
        return Gang(stored.integer("spec.minMember", 0), subgroups=leaves)

    def named_leaf(self, pod: Object) -> str | None:
        return pod.annotations.get(ROLE) or pod.labels.get(ROLE)

    def owns(self, entry: str, spec: Json, stored: Object) -> bool:
        # Earlier releases wrote KAI's default priority here, and marked the group with KAI's annotation. Removing that
        # priority from a running group would let others preempt it.
        if entry == "priority" and TOP_OWNER in stored.annotations:
            return "priorityClassName" in spec
        return super().owns(entry, spec, stored)

    def comparable(self, value: Any) -> Any:
        # Volcano's scheduler writes the whole object back, without the zeros and with its own spelling of amounts.
        if isinstance(value, dict) and (amounts := value.get("minResources")):
            value = value | {"minResources": {k: format_quantity(parse_quantity(v)) for k, v in amounts.items()}}
        return super().comparable(value) or None

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        gang, flat = desired.gang, flatten(desired.gang)
        yield from (lost_choice(choice) for choice in flat.choices if not _is_uniform(choice))
        yield from lost_order(flat)
        leaf_topologies, nested_topology = _topologies(gang)
        if nested_topology:
            yield "has no nested subgroups, so the topology of those with children is dropped"
        topologies = {desired.policy.topology, *leaf_topologies}
        if unknown := {each.required for each in topologies if each.required} - self._tiers.keys():
            yield f"drops the required level {', '.join(sorted(unknown))}; name its tier in --volcano-topology-tiers"
        if any(each.preferred for each in topologies):
            yield "has no preferred level; without a required one, pods are just kept as close as they can be"
        if "networkTopology" in desired.spec_fields and self._tier(desired.policy.topology):
            yield "has one topology for a group, so its own annotations win over the workload's topology level"
        yield from lost_policy(desired.policy)

    def _policies(self, gang: Gang) -> list[Json]:
        """The `subGroupPolicy`. It is empty if `minTaskMember`, which older releases know too, says it all."""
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
            matchLabelKeys=[ROLE],  # Volcano matches no pod to a policy that lacks this
            subGroupSize=size or 1,
            minSubGroups=needed if size else 0,
            networkTopology=topology and self._tier(topology),
        )

    def _tier(self, topology: Topology) -> Json | None:
        if tier := self._tiers.get(topology.required):
            return {"mode": "hard", "highestTierName": tier}
        return {"mode": "soft"} if topology.preferred else None


def _is_uniform(choice: Choice) -> bool:
    first = choice.options[0]
    return first.min_member is not None and all(
        (option.min_member, option.topology) == (first.min_member, first.topology) for option in choice.options
    )


@memoized
def _topologies(gang: Gang) -> tuple[frozenset[Topology], bool]:
    """The distinct topologies of the leaves, and whether any other subgroup has one."""
    placed = [(subgroup.topology, subgroup.name in gang.leaves) for subgroup in gang.subgroups if subgroup.topology]
    return frozenset(topology for topology, is_leaf in placed if is_leaf), not all(is_leaf for _, is_leaf in placed)


def _least_resources(desired: DesiredGroup, members: MemberFacts) -> tuple[dict[str, Decimal], bool]:
    """The least that any pods which satisfy the gang request, and whether the requests of all those are known."""
    gang = desired.gang
    names = {name for pods in members.resources.values() for requests in pods for name, _ in requests}
    if gang.subgroups:
        is_complete = all(leaf in members.resources or not gang.by_name[leaf].min_member for leaf in gang.leaves)
        return {name: _least_below(gang, None, gang.min_subgroups, name, members) for name in names}, is_complete
    pods, needed = members.resources.get(None, Counter()), max((gang.min_member or 0) - members.succeeded, 0)
    if has_one_template(desired.owner):
        return {name: needed * _amounts(pods, name)[0] for name in names}, bool(pods)
    # The pods may have different roles, such as a launcher without a GPU, so none can stand for another.
    return {name: sum(_amounts(pods, name)[:needed], Decimal(0)) for name in names}, pods.total() >= needed


def _least_below(gang: Gang, parent: str | None, needed: int | None, name: str, members: MemberFacts) -> Decimal:
    costs = [
        _least_below(gang, child.name, child.min_subgroups, name, members)
        if child.min_member is None
        else child.min_member * min(_amount(each, name) for each in members.resources.get(child.name) or [()])
        for child in gang.children.get(parent, ())
    ]
    return sum(sorted(costs)[:needed], Decimal(0))


def _amounts(pods: Counter[PodResources], name: str) -> list[Decimal]:
    """What each pod requests of a resource, the smallest first."""
    ordered = sorted((_amount(requests, name), count) for requests, count in pods.items())
    return [amount for amount, count in ordered for _ in range(count)] or [Decimal(0)]


def _amount(requests: PodResources, name: str) -> Decimal:
    return dict(requests).get(name, Decimal(0))
