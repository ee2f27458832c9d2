"""What a decision says. The log line, the Event and `explain` all print from this."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from grouper.api import Gang, Group, Object, Plugin, Topology
from grouper.hub import Match
from grouper.model.queues import QueueUse
from grouper.model.requests import Demand, GangRequest, Part

CANNOT_GROUP = "PodGrouperWarning"
"""The reason of a warning that has no better one."""

FIRST_STAGE = "at the start"
"""What users read for the stage None."""


class Outcome(StrEnum):
    GROUPED = "grouped"
    SKIPPED = "skipped"
    WAITING = "waiting"
    INVALID = "invalid"


class Problem(NamedTuple):
    """Something that the workload's author should hear of. `reason` is the Event's."""

    reason: str
    message: str


class SchedulingPolicy(NamedTuple):
    """The conditions under which a gang is scheduled. An empty one is unset."""

    queue: str
    priority: str
    preemptibility: str
    preemption_delay: str
    staleness_grace_period: str
    topology: Topology


class DesiredGroup(NamedTuple):
    """The desired state of a group, as one pod asks for it. It has the full gang, with all its stages.

    `grouper.plan` turns it into what is written now.
    """

    namespace: str
    name: str
    owner: Object
    gang: Gang
    policy: SchedulingPolicy
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    source: Object
    """What it is named after and takes its metadata from. That is also its owner, unless the pod is."""
    spec_fields: Mapping[str, Any] = MappingProxyType({})
    """Fields that only this target's group has, as the workload's author stated them."""
    request: GangRequest | None = None
    """If an annotation asks for the gang. `gang` then has the number that was asked, which may be too many."""
    part: Part | None = None
    """If the gang has several workloads. `owner` is then the one that this pod belongs to."""
    is_shared: bool = False
    """The scheduler's own grouper made it for all the pods of a workload, where our rules give each its own."""

    @property
    def is_annotated(self) -> bool:
        return self.request is not None or self.part is not None

    def agrees_with(self, other: DesiredGroup) -> bool:
        """Objects compare by identity, and siblings may hold different versions of one owner, so `==` is too strict."""
        return self.owner.uid == other.owner.uid and self._compared() == other._compared()

    def _compared(self) -> tuple[object, ...]:
        gang = self.gang
        shape = gang.min_member, gang.min_subgroups, gang.upfront, gang.subgroups, self.request, self.part
        return self.name, self.owner.gvk, shape, self.policy, self.labels, self.annotations, self.spec_fields


class Variant(NamedTuple):
    """One way in which pods ask for their group. Nearly always all its pods agree, and a group has just one."""

    desired: DesiredGroup
    group: Group
    plugin: Plugin
    owner: Object
    """What selected the plugin."""
    workload: Object
    """What warnings are about."""
    owner_is_terminating: bool
    """An owner is being deleted, so these pods are about to be."""

    def agrees_with(self, other: Variant) -> bool:
        same_life = (self.owner_is_terminating, self.group.attempt) == (other.owner_is_terminating, other.group.attempt)
        return same_life and self.desired.agrees_with(other.desired)


@dataclass(slots=True)
class Decision:
    pod: Object
    outcome: Outcome = Outcome.GROUPED
    reason: str = ""
    """Why the pod is not grouped."""
    chain: list[Object] = field(default_factory=list)
    """Its owners as they are stored, nearest first, wrappers included."""
    wrappers: list[Object] = field(default_factory=list)
    match: Match | None = None
    owner: Object | None = None
    """The owner that selected the plugin, with what was handed down to it."""
    stays_flat: bool = False
    """An owner is not looked through, because it already has one group for all its pods."""
    group: Group | None = None
    desired: DesiredGroup | None = None
    declined: DesiredGroup | None = None
    """What the pod would have got, if the target had not declined it. It is only logged."""
    leaf: str | None = None
    demand: Demand = field(default_factory=Demand)
    """For a gang that an annotation asks for: what the workload wanted when the pod was decided."""
    replaces_group: Problem | None = None
    """The warning for a pod that came with the name of another group. It is among `problems` too."""
    quota_queues: list[tuple[str, QueueUse]] = field(default_factory=list)
    """The queues that the pod names in quota systems which apply beside any scheduler, each with its label's key."""
    origins: dict[str, str] = field(default_factory=dict)
    """Where each field of the scheduling policy came from."""
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    error: Exception | None = None
    """What `reason` was taken from."""
    _variant: Variant | None = field(default=None, repr=False, compare=False)

    @property
    def workload(self) -> Object:
        """The outermost object, which is the one that its author applied."""
        return self.chain[-1] if self.chain else self.pod

    @property
    def owner_is_terminating(self) -> bool:
        """Whether an owner is on its way out, and the pod most likely with it."""
        return any(owner.terminating for owner in self.chain)

    @property
    def has_own_group(self) -> bool:
        """Whether the pod is the only member and the owner of its group."""
        return self.desired is not None and self.desired.owner.uid == self.pod.uid and not self.desired.part

    @property
    def variant(self) -> Variant:
        """Only for a pod that is grouped."""
        if self._variant and self._variant.desired is self.desired:
            return self._variant
        assert self.desired
        assert self.group
        assert self.match
        assert self.owner
        # A group of the pod's own goes with the pod, so it is safe to make while the workload is being deleted.
        terminating = self.desired.owner is not self.pod and (
            self.owner_is_terminating or self.desired.owner.terminating
        )
        self._variant = Variant(self.desired, self.group, self.match.plugin, self.owner, self.workload, terminating)
        return self._variant

    def named(self, holder: Object) -> str:
        """How messages name the pod or one of its owners."""
        return "the pod" if holder is self.pod else str(holder)

    def log_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "namespace": self.pod.namespace,
            "pod": self.pod.name or f"{self.pod.generate_name}*",
            "chain": [str(owner) for owner in self.chain],
            "wrappers": [str(wrapper) for wrapper in self.wrappers],
        }
        if self.match:
            fields |= {"plugin": self.match.plugin.name, "match": self.match.how}
        if desired := self.desired or self.declined:
            gang, policy = desired.gang, desired.policy
            fields |= {"group": desired.name, "subgroup": self.leaf}
            if desired.request:
                request = desired.request
                fields |= {"min_member": self.demand.target(request.asked), "min_member_from": request.origin}
            elif gang.min_member is None:
                fields |= {"min_subgroups": gang.min_subgroups}
            else:
                fields |= {"min_member": gang.min_member}
            if len(gang.stages) > 1:
                fields["gang_stage"] = gang.stage_of(self.leaf) or FIRST_STAGE
            fields |= {"queue": policy.queue, "queue_from": self.origins["queue"]}
            fields |= {"priority": policy.priority, "priority_from": self.origins["priority"]}
        if self.reason:
            fields["reason"] = self.reason
        if self.notes or self.problems:
            fields["notes"] = [*self.notes, *(problem.message for problem in self.problems)]
        return fields
