"""What a decision says. The log line, the Event and `explain` all print from this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from grouper.api import POD, Gang, Group, NotYet, Object, Plugin, Topology
from grouper.hub import Match
from grouper.model.problems import Problem
from kubeio.resources import Key

if TYPE_CHECKING:
    from grouper.model.sizing import Sizing

FIRST_STAGE = "at the start"
"""What users read for the stage None."""


class Outcome(StrEnum):
    GROUPED = "grouped"
    SKIPPED = "skipped"
    WAITING = "waiting"
    INVALID = "invalid"


class Skip(Exception):
    """The pod is not ours to group. The text says why."""


class OwnerGone(NotYet):
    """An owner has been deleted, so the garbage collector is about to delete the pod."""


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
    """What owns the group. If several workloads do, it is the one that this pod belongs to."""
    gang: Gang
    sizing: Sizing
    """The rules by which the gang's minimums follow its workload and its pods."""
    policy: SchedulingPolicy
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    source: Object
    """What it is named after and takes its metadata from. That is also its owner, unless the pod is."""
    spec_fields: Mapping[str, Any] = MappingProxyType({})
    """Fields that only this target's group has, as the workload's author stated them."""
    serves: bool = False
    survives_eviction: bool = False
    """These two are from the plugin's gang. They describe the workload, so they stay if an annotation replaces it."""
    defaulted: frozenset[str] = frozenset()
    """The fields of `policy` that nobody has stated for this pod. What another member states beats those."""

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    @property
    def owner_uid(self) -> str:
        """Empty for a pod that is a part of a gang by itself. Thousands of those are counted, and not told apart."""
        return "" if self.sizing.has_several_owners and self.owner.gvk == POD.gvk else self.owner.uid

    def agrees_with(self, other: DesiredGroup) -> bool:
        """Whether both ask for the same group. `==` would also tell two versions of one owner apart."""
        metadata = self.labels, self.annotations
        return self.has_terms_of(other) and metadata == (other.labels, other.annotations)

    def has_terms_of(self, other: DesiredGroup) -> bool:
        """Whether both ask the same of the scheduler, whatever labels and annotations they give the group."""
        return self.owner_uid == other.owner_uid and self._terms() == other._terms()

    def _terms(self) -> tuple[object, ...]:
        gang = self.gang
        shape = gang.min_member, gang.min_subgroups, gang.upfront, gang.subgroups, self.sizing
        return self.name, self.owner.gvk, shape, self.policy, self.defaulted, self.spec_fields


class Variant(NamedTuple):
    """One way in which pods ask for their group. Nearly always all its pods agree, and a group has just one."""

    desired: DesiredGroup
    group: Group
    plugin: Plugin
    owner: Object
    """What selected the plugin, with the metadata that the wrappers handed down."""
    wrappers: Sequence[Object]
    """The owners above it, outermost first."""
    workload: Object
    """What warnings are about."""
    owner_is_terminating: bool
    """An owner is being deleted, so these pods are about to be."""

    def agrees_with(self, other: Variant) -> bool:
        return self._has_life_of(other) and self.desired.agrees_with(other.desired)

    def has_terms_of(self, other: Variant) -> bool:
        return self._has_life_of(other) and self.desired.has_terms_of(other.desired)

    def _has_life_of(self, other: Variant) -> bool:
        return (self.owner_is_terminating, self.group.attempt) == (other.owner_is_terminating, other.group.attempt)


@dataclass(slots=True)
class Decision:
    """Where one pod belongs, and why. `Decider.decide` fills it in step by step."""

    pod: Object
    outcome: Outcome = Outcome.GROUPED
    reason: str = ""
    """Why the pod is not grouped."""
    chain: list[Object] = field(default_factory=list)
    """Its owners as they are stored, nearest first, wrappers included."""
    has_all_owners: bool = False
    """The pod is in scope, and the walk along its owners came to an end."""
    wrappers: list[Object] = field(default_factory=list)
    """The owners that were looked through, outermost first."""
    match: Match | None = None
    owners: Sequence[Object] = ()
    """The chain below the wrappers. The last one selected the plugin, and has the metadata that they handed down."""
    inherited: str = ""
    """How its group differs from the usual one, if it keeps a form that the scheduler's own grouper gave it."""
    group: Group | None = None
    desired: DesiredGroup | None = None
    declined: DesiredGroup | None = None
    """What the pod would have got, if the target had not declined it. It is only logged."""
    leaf: str | None = None
    part_of: tuple[str, str | None] | None = None
    """The group and leaf of a gang across workloads that it is labelled for, though it may be bound in another."""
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
        desired = self.desired
        return desired is not None and desired.owner.uid == self.pod.uid and not desired.sizing.has_several_owners

    @property
    def variant(self) -> Variant:
        """What this pod asks of its group. Only for a pod that is grouped."""
        if self._variant and self._variant.desired is self.desired:
            return self._variant
        assert self.desired
        assert self.group
        assert self.match
        # A group of the pod's own goes with the pod, so it is safe to make while the workload is being deleted.
        terminating = self.desired.owner is not self.pod and (
            self.owner_is_terminating or self.desired.owner.terminating
        )
        plugin, wrappers = self.match.plugin, tuple(self.wrappers)
        self._variant = Variant(self.desired, self.group, plugin, self.owners[-1], wrappers, self.workload, terminating)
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
            fields |= {"group": desired.name, "subgroup": self.leaf, **desired.sizing.log_fields(gang)}
            if len(gang.stages) > 1:
                fields["gang_stage"] = gang.stage_of(self.leaf) or FIRST_STAGE
            fields |= {"queue": policy.queue, "queue_from": self.origins["queue"]}
            fields |= {"priority": policy.priority, "priority_from": self.origins["priority"]}
        if self.reason:
            fields["reason"] = self.reason
        if self.notes or self.problems:
            fields["notes"] = [*self.notes, *(problem.message for problem in self.problems)]
        return fields
