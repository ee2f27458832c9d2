"""A scheduler's group resource, such as a PodGroup: how one is written, and what a stored one asks for.

A target's resource subclasses `GroupResource`, and sets `kind`, `managed_fields` and `spec`. If its scheduler has one
of the behaviours that follow that class here, the resource subclasses that one too.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

import msgspec

from grouper import marks
from grouper.api import Gang, Kind, Object, Topology, keys, memoized, parse_integer
from grouper.api.objects import INT32_MAX
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.problems import Problem
from grouper.model.reads import Reader
from grouper.model.standing import standing_of
from kubeio.resources import Json, Resource, changes

SHAPE = "shape"
"""The entry of `GroupResource.managed_fields` that holds the minimums and the subgroups."""

USER = "user"
"""The label, or annotation, by which a group names who submitted it."""

HELD_BY = 1_000_000
"""What a hold adds to each minimum."""

NEVER_STALE = "-1s"
"""A scheduler that evicts short groups spares one whose staleness grace period is negative."""

PodResources = tuple[tuple[str, Decimal], ...]
"""The resource requests of one pod, by name."""


class MemberFacts(NamedTuple):
    """What a spec may depend on besides the desired state."""

    resources: Mapping[str | None, Counter[PodResources]]
    """For each leaf, how many live pods request which resources. They are known only under `ReservesResources`."""
    bound: int
    succeeded: int


@dataclass(frozen=True, slots=True)
class Minimums:
    """What a stored group asks for."""

    total: int
    leaves: Mapping[str, int] | None
    """None where the resource holds only their sum."""
    starting: bool

    def of(self, leaf: str | None) -> int | None:
        """The minimum of a leaf, which is 0 if it is not listed. The leaf None is the group itself."""
        return self.total if leaf is None else None if self.leaves is None else self.leaves.get(leaf, 0)

    def exceed(self, other: Minimums) -> bool:
        """Whether some minimum is higher than in the other."""
        return any((self.of(leaf) or 0) > (other.of(leaf) or 0) for leaf in (None, *(self.leaves or ())))

    def is_short(self, bound: Counter[str | None]) -> bool:
        """Whether these bound pods are fewer than some minimum."""
        if self.leaves:
            return any(bound[leaf] < minimum for leaf, minimum in self.leaves.items())
        return bound.total() < self.total


class GroupResource(ABC):
    """The object that tells a scheduler of a gang."""

    kind: ClassVar[Kind]
    """Make it with `group_kind`."""
    managed_fields: ClassVar[Mapping[str, tuple[str, ...]]]
    """The spec fields that the reconciler keeps up to date, by their name in messages. `SHAPE` is required. The fields
    of one entry change together. Name the entry for a topology "topology", so that the reconciler removes one that
    the webhook wrote in error. Leave `queue_field` out, as a group moves to another queue by rules of its own."""
    minimum_fields: ClassVar[tuple[str, ...]] = ("minMember",)
    """The spec fields that hold the group's own minimums. The first one counts pods."""
    optional_fields: ClassVar[tuple[str, ...]] = ()
    """The entries of `managed_fields` that are left as an administrator wrote them, unless the workload sets them."""
    queue_field: ClassVar[str] = ""
    """The spec field in which `spec` writes `desired.policy.queue`. Without one, the queue is only a label."""

    @abstractmethod
    def spec(self, desired: DesiredGroup) -> Json:
        """The spec to write. `desired.gang` has the minimums of this moment, and `flatten` sums up its subgroups."""

    # These suit a resource with one minimum, which nobody else rewrites. Override them where yours differs.

    def annotations(self, desired: DesiredGroup) -> dict[str, str]:
        """The group's annotations: the workload's, without those that only tell the grouper what to write."""
        return {key: value for key, value in desired.annotations.items() if not key.startswith(keys.PREFIX)}

    def owns(self, entry: str, spec: Json, stored: Object) -> bool:
        """Whether `spec` replaces the stored value of an entry of `managed_fields`."""
        return entry not in self.optional_fields or any(field in spec for field in self.managed_fields[entry])

    def comparable(self, value: Any) -> Any:
        """A spec value without what makes no difference: empty parts, and the order of named entries."""
        if isinstance(value, dict):
            return {k: v for k, raw in value.items() if (v := self.comparable(raw)) is not None} or None
        if isinstance(value, list):
            entries = [self.comparable(entry) for entry in value]
            return sorted(entries, key=lambda entry: entry.get("name", "") if isinstance(entry, dict) else "") or None
        return None if value == "" else value

    def stored_gang(self, stored: Object) -> Gang:
        """What a stored group asks for, whoever wrote it. It may be malformed."""
        return Gang(stored.integer(f"spec.{self.minimum_fields[0]}", 0))

    def named_leaf(self, pod: Object) -> str | None:
        """The leaf of `stored_gang` that the pod names."""
        return None

    def raised(self, spec: Json, by: Callable[[int], int]) -> Json:
        """The spec with each minimum of pods changed by a function. That is how a group is held, and released."""
        return spec | {self.minimum_fields[0]: by(spec.get(self.minimum_fields[0], 0))}

    def beside_running_pods(self, stored: Json, wanted: Json) -> Json:
        """The spec `wanted`, without the growth that the scheduler refuses while a group runs as `stored`."""
        return wanted

    def next_step(self, stored: Json, wanted: Json) -> Json:
        """The spec `wanted`, or one on the way to it, if the scheduler refuses to go there in one write."""
        return wanted

    # The rest follows from the above.

    def held(self, spec: Json) -> Json:
        """The spec with minimums that cannot be met. The real ones can be worked out from it, by any later release."""
        spec = self.raised(spec, lambda minimum: min(minimum + HELD_BY, INT32_MAX))
        if isinstance(self, ReservesResources):
            spec.pop(self.reserved_field, None)
        return spec | ({self.grace_period_field: NEVER_STALE} if isinstance(self, EvictsShortGroups) else {})

    def without_hold(self, stored: Object) -> Object:
        """The group with its real minimums."""
        is_raised = standing_of(stored).hold or marks.RAISED_BY in stored.annotations
        return _without_hold(stored, self) if is_raised else stored

    def raised_by(self, spec: Json, pods: int) -> Json:
        """The parts of a group whose minimum is this much above that of `spec`. `without_hold` undoes it."""
        raised = self.raised(spec, lambda minimum: min(minimum + pods, INT32_MAX))
        return {"metadata": {"annotations": {marks.RAISED_BY: str(pods)}}, "spec": raised}

    def is_being_woken(self, stored: Object) -> bool:
        raised_by = stored.annotations.get(marks.RAISED_BY)
        return isinstance(self, ForgetsWaitingPods) and raised_by == str(self.raise_to_wake)

    def end_of_wake(self, stored: Object) -> Json:
        """The merge patch that undoes a wake, for a group whose minimum is not planned anew. Empty if there is none."""
        if not self.is_being_woken(stored):
            return {}
        spec, raised_by = stored.part("spec").data, int(stored.annotations[marks.RAISED_BY])
        lowered = self.raised(spec, lambda minimum: minimum - raised_by * (minimum >= raised_by))
        return {"metadata": {"annotations": {marks.RAISED_BY: None}}, "spec": changes(spec, lowered)}

    @property
    def resource(self) -> Resource:
        assert self.kind.plural
        return Resource(self.kind.gvk, self.kind.plural)

    @property
    def crd_name(self) -> str:
        return f"{self.kind.plural}.{self.kind.group}"

    def minimums(self, stored: Object) -> Minimums:
        stored = self.without_hold(stored)
        total = stored.integer(f"spec.{self.minimum_fields[0]}", 0)
        leaves = self.leaf_minimums(stored) if isinstance(self, ListsLeaves) else None
        return Minimums(total, leaves, marks.STARTING in stored.annotations)

    def queue_of(self, stored: Object) -> str:
        return stored.text(f"spec.{self.queue_field}") if self.queue_field else stored.labels.get(marks.QUEUE, "")

    def render(self, desired: DesiredGroup, members: MemberFacts, stored: Object | None) -> Json:
        """The whole manifest."""
        reserved = self.reserved(desired, members, stored) if isinstance(self, ReservesResources) else {}
        return {
            "apiVersion": self.kind.gvk.api_version,
            "kind": self.kind.kind,
            "metadata": {
                "name": desired.name,
                "namespace": desired.namespace,
                "labels": {**desired.labels, marks.MANAGED: "true"},
                "annotations": self.annotations(desired),
                "ownerReferences": [reference_to(desired.owner)],
            },
            "spec": {**self.spec(desired), **reserved, **desired.spec_fields},
        }

    def idle_spec(self, minimum: int | None = None) -> Json:
        """A merge patch of the spec, for a group that no pod asks for. None leaves its minimum as it is."""
        released = {self.reserved_field: None} if isinstance(self, ReservesResources) else {}
        return present(**{self.minimum_fields[0]: minimum}) | released


class ListsLeaves(GroupResource):
    """The group lists its leaves, each with a minimum, and the scheduler places no pod that is in none of them."""

    @abstractmethod
    def leaf_minimums(self, stored: Object) -> Mapping[str, int]:
        """The minimum of each leaf that a stored group lists. The webhook asks for each pod, so remember many."""


class EvictsShortGroups(GroupResource):
    """The scheduler evicts a running group that stays below a minimum, unless its grace period is negative."""

    grace_period_field: ClassVar[str]


class CountsSucceededPods(GroupResource):
    """A pod that has succeeded counts toward the minimum for as long as it exists."""


class CountsTerminatingPods(GroupResource):
    """A pod that is being deleted counts toward the minimum until it is gone, so the minimum is raised for it."""


class ForgetsWaitingPods(GroupResource):
    """The scheduler may leave a pod waiting beside free room, until its group is changed and changed back."""

    raise_to_wake: ClassVar[int] = 0
    """By how much that change must raise the minimum. With 0, any change will do."""


class KeepsNominations(GroupResource):
    """The scheduler keeps the room for each pod that it nearly placed, even once that pod's group is held."""


class ReservesResources(GroupResource):
    """The group states what its pods request in all, and the scheduler keeps that much of the queue free for it."""

    reserved_field: ClassVar[str]
    """The spec field. It is removed from a group without pods, which would keep the room from others."""
    reserves: bool = True
    """False if a setting has turned this off."""

    @abstractmethod
    def reserved(self, desired: DesiredGroup, members: MemberFacts, stored: Object | None) -> Json:
        """The spec fields that follow from the pods which exist."""


class NeedsStageAffinity(GroupResource):
    """The scheduler places a new stage without regard to where the earlier ones run, so pods get affinity to them."""

    topology_kind: ClassVar[Kind]
    """The kind that `node_label` reads."""

    @abstractmethod
    def node_label(self, topology: Topology, reader: Reader) -> str | Problem:
        """The node label behind a topology's required level, or why it is not known."""


class VariesByRelease(GroupResource):
    """Its CRD differs between the scheduler's releases, so the grouper reads the installed one."""

    other_fields: ClassVar[Mapping[str, tuple[str, ...] | None]]
    """The unmanaged spec fields, and those below a managed one. `doctor` reports any further field that the CRD has."""

    @abstractmethod
    def fitted(self, gang: Gang, decision: Decision, reader: Reader) -> Gang:
        """A gang whose minimum is 0, with 1 in its place if the CRD refuses that."""

    @abstractmethod
    def why_refused(self, preemptibility: str, decision: Decision, group: str, reader: Reader) -> str:
        """Why the group of this name cannot have this preemptibility, and the remedy. Empty if it can."""


@memoized
def _without_hold(stored: Object, resource: GroupResource) -> Object:
    added = max(parse_integer(stored.annotations.get(marks.RAISED_BY)) or 0, 0)
    added += HELD_BY if standing_of(stored).hold else 0
    spec = resource.raised(stored.part("spec").data, lambda minimum: minimum - added * (minimum >= added))
    return Object(stored.data | {"spec": spec})


def counted_leaf(resource: GroupResource, pod: Object, decided: str | None) -> str | None:
    """The leaf that the scheduler counts the pod in. Where the group lists no leaves, that is the decided one."""
    return resource.named_leaf(pod) if isinstance(resource, ListsLeaves) else decided


class FirstWrite(msgspec.Struct):
    """The value of `marks.PROVISIONAL`: what the webhook chose, so that a correction replaces only that."""

    queue: str = ""
    topology: str = ""
    labels: list[str] = []
    annotations: list[str] = []


def pinned_entries(stored: Object) -> Mapping[str, str]:
    """The value of `marks.PINNED`: the entries of `managed_fields` that are not written, with digests of our values."""
    return marks.read(stored.annotations, marks.PINNED, dict[str, str]) or {}


def reference_to(owner: Object) -> Json:
    return {"apiVersion": owner.gvk.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}


def group_kind(group: str, version: str, kind: str = "PodGroup", plural: str = "podgroups") -> Kind:
    return Kind(group, version, kind, plural=plural, fields=("spec",))


def present(**fields: object) -> Json:
    """The fields that have a value. Zero is one."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
