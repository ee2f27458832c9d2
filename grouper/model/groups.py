"""A scheduler's group resource, such as a PodGroup: how one is written, and what a stored one asks for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from grouper import marks
from grouper.api import Gang, Kind, Object, Topology, keys, memoized
from grouper.model.decision import DesiredGroup, Problem
from grouper.model.reads import Reader
from kubeio.resources import Json, Resource

SHAPE = "shape"
"""The entry of `GroupResource.managed_fields` that holds the minimums and the subgroups."""

Requests = tuple[tuple[str, Decimal], ...]
"""What one pod requests, by resource name."""


class MemberFacts(NamedTuple):
    """What a spec may depend on besides the desired state."""

    requests: Mapping[str | None, Counter[Requests]]
    """For each leaf, how many live pods have which requests. Filled only where `GroupResource.uses_requests`."""
    bound: int
    succeeded: int


@dataclass(frozen=True, eq=False)
class Minimums:
    """What a stored group asks for."""

    total: int
    leaves: Mapping[str, int] | None
    """None where the resource holds only their sum."""
    starting: bool

    def of(self, leaf: str | None) -> int | None:
        """A leaf that is not listed has 0. The leaf None is the group itself."""
        return self.total if leaf is None else None if self.leaves is None else self.leaves.get(leaf, 0)

    def is_short(self, bound: Counter[str | None]) -> bool:
        if self.leaves:
            return any(bound[leaf] < minimum for leaf, minimum in self.leaves.items())
        return bound.total() < self.total


class GroupResource(ABC):
    kind: ClassVar[Kind]
    managed_fields: ClassVar[Mapping[str, tuple[str, ...]]]
    """The spec fields that the reconciler keeps up to date, by their name in messages. Each entry changes as one."""
    optional_fields: ClassVar[tuple[str, ...]] = ()
    """The entries of `managed_fields` that are left as an administrator wrote them, unless the workload sets them."""
    other_fields: ClassVar[Mapping[str, tuple[str, ...] | None]] = {}
    """The rest of the spec, and what is below a managed field. If given, `doctor` reports any field beyond these."""
    minimum_fields: ClassVar[tuple[str, ...]] = ("minMember",)
    """The group's own minimums. The first one counts pods."""
    queue_field: ClassVar[str] = ""
    semi_preemptible_field: ClassVar[str] = ""
    """The spec field whose enum has `keys.SEMI_PREEMPTIBLE` in some versions of the CRD. The CRD is then read."""

    evicts_short_groups: ClassVar[bool] = False
    """The scheduler evicts a running group that stays below a minimum, unless its grace period is negative."""
    counts_succeeded: ClassVar[bool] = False
    """A pod that has succeeded counts toward the minimum for as long as it exists."""
    needs_leaf: ClassVar[bool] = False
    """In a group with subgroups, the scheduler never places a pod that is in none of them."""
    needs_affinity_between_stages: ClassVar[bool] = False
    """The scheduler places a new leaf without regard to where the rest of the group runs. See `node_label`."""
    uses_requests: bool = False
    """`spec_from_members` needs the pods' resource requests."""

    @abstractmethod
    def spec(self, desired: DesiredGroup) -> Json: ...

    def spec_from_members(self, desired: DesiredGroup, members: MemberFacts, stored: Object | None) -> Json:
        """More spec fields, which depend on the pods that exist."""
        return {}

    def annotations(self, desired: DesiredGroup) -> dict[str, str]:
        """The workload's, without those that only tell the grouper what to write."""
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

    def leaf_of(self, pod: Object, decided: str | None) -> str | None:
        """The leaf that the scheduler counts the pod in. Where the group lists no leaves, that is the decided one."""
        return decided

    def leaf_minimums(self, stored: Object) -> dict[str, int] | None:
        return None

    def node_label(self, topology: Topology, reader: Reader) -> str | Problem:
        """The node label behind a topology's required level, or why it is not known."""
        return topology.required

    def stored_gang(self, stored: Object) -> Gang:
        """What a stored group asks for, whoever wrote it. It may be malformed."""
        return Gang(stored.integer(f"spec.{self.minimum_fields[0]}", 0))

    def named_leaf(self, pod: Object) -> str | None:
        """The leaf of `stored_gang` that the pod names."""
        return self.leaf_of(pod, None)

    def source_of(self, stored: Object) -> str:
        """`Kind/name` of the workload, if the group records one apart from its owner."""
        return ""

    def idle_spec(self, minimum: int | None = None) -> Json:
        """A merge patch for a group that has no subgroups or no pods. None leaves its minimum as it is."""
        return present(**{self.minimum_fields[0]: minimum})

    # The rest follows from the above.

    @property
    def resource(self) -> Resource:
        assert self.kind.plural
        return Resource(self.kind.gvk, self.kind.plural)

    @property
    def crd_name(self) -> str:
        return f"{self.kind.plural}.{self.kind.group}"

    def minimums(self, stored: Object) -> Minimums:
        # The webhook asks for each pod, and a group may have thousands of leaves. A flat one is not worth the memory.
        is_flat = not any(isinstance(value, list) for value in stored.part("spec").data.values())
        return _minimums(stored, self) if is_flat else _kept_minimums(stored, self)

    def queue_of(self, stored: Object) -> str:
        return stored.text(f"spec.{self.queue_field}") if self.queue_field else ""

    def render(self, desired: DesiredGroup, members: MemberFacts, stored: Object | None) -> Json:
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
            "spec": {**self.spec(desired), **self.spec_from_members(desired, members, stored), **desired.spec_fields},
        }


def _minimums(stored: Object, resource: GroupResource) -> Minimums:
    total = stored.integer(f"spec.{resource.minimum_fields[0]}", 0)
    return Minimums(total, resource.leaf_minimums(stored), marks.STARTING in stored.annotations)


_kept_minimums = memoized(_minimums)


def reference_to(owner: Object) -> Json:
    return {"apiVersion": owner.gvk.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}


def group_kind(group: str, version: str, kind: str = "PodGroup", plural: str = "podgroups") -> Kind:
    return Kind(group, version, kind, plural=plural, fields=("spec",))


def present(**fields: object) -> Json:
    """The fields that have a value. Zero is one."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
