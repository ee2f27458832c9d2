"""What a decision says. The log line, the Event and `explain` all print from this."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from grouper.api import Gang, Group, Object, Topology
from grouper.hub import Match


class Outcome(StrEnum):
    GROUPED = "grouped"
    SKIPPED = "skipped"
    WAITING = "waiting"
    INVALID = "invalid"


class Problem(NamedTuple):
    """Something that the workload's author should hear of. `reason` is the Event's."""

    reason: str
    message: str


class Terms(NamedTuple):
    """The conditions under which a gang is scheduled. An empty one is unset."""

    queue: str
    priority: str
    preemptibility: str
    preemption_delay: str
    staleness_grace_period: str
    topology: Topology


class Blueprint(NamedTuple):
    """A group as one pod asks for it. Members that agree have equal blueprints."""

    namespace: str
    name: str
    owner: Object
    gang: Gang
    terms: Terms
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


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
    stays_flat: bool = False
    """A wrapper is not looked through, because KAI did not."""
    group: Group | None = None
    blueprint: Blueprint | None = None
    leaf: str | None = None
    origins: dict[str, str] = field(default_factory=dict)
    """Where each of the terms came from."""
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    error: Exception | None = None
    """What `reason` was taken from."""

    @property
    def workload(self) -> Object:
        """The outermost object, which is the one that its author applied."""
        return self.chain[-1] if self.chain else self.pod

    @property
    def ending(self) -> bool:
        """Whether an owner is on its way out, so that no group may be made."""
        return any(owner.terminating for owner in self.chain)

    def named(self, holder: Object) -> str:
        """What messages call the pod or one of its owners."""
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
        if self.blueprint:
            gang, terms = self.blueprint.gang, self.blueprint.terms
            fields |= {"group": self.blueprint.name, "subgroup": self.leaf}
            fields |= (
                {"min_subgroups": gang.min_subgroups} if gang.min_member is None else {"min_member": gang.min_member}
            )
            fields |= {"queue": terms.queue, "queue_from": self.origins["queue"]}
            fields |= {"priority": terms.priority, "priority_from": self.origins["priority"]}
        if self.reason:
            fields["reason"] = self.reason
        if self.notes or self.problems:
            fields["notes"] = [*self.notes, *(problem.message for problem in self.problems)]
        return fields
