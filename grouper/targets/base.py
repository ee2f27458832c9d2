"""What the decision function and the reconciler need to know of a scheduler."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from grouper import marks
from grouper.api import Kind, Object
from grouper.decision.policy import ValueWithOrigin
from grouper.decision.queues import QueueRules
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.model.reads import Get, Reader
from grouper.settings import GrouperSettings
from kubeio.resources import Json


class PodPatch(NamedTuple):
    """What a pod must carry."""

    labels: dict[str, str]
    annotations: dict[str, str]

    def missing_from(self, pod: Object) -> bool:
        return not (self.labels.items() <= pod.labels.items() and self.annotations.items() <= pod.annotations.items())


@dataclass(frozen=True, eq=False)
class Minimums:
    """What a stored group asks for."""

    total: int
    leaves: Mapping[str, int] | None
    """None where the scheduler's group tells only their sum."""
    starting: bool

    def of(self, leaf: str | None) -> int | None:
        """A leaf that is not listed has 0. The leaf None is the group itself."""
        return self.total if leaf is None else None if self.leaves is None else self.leaves.get(leaf, 0)

    def is_short(self, bound: Counter[str | None]) -> bool:
        if self.leaves:
            return any(bound[leaf] < minimum for leaf, minimum in self.leaves.items())
        return bound.total() < self.total


class Target(ABC):
    """Something that takes gangs."""

    name: ClassVar[str]
    max_name_length: ClassVar[int] = 253
    succeeds_kai: ClassVar[bool] = False
    """KAI's own grouper may have been here first, so its groups are taken over and its legacy rules apply."""

    def __init__(self, settings: GrouperSettings) -> None:
        self.settings = settings

    @abstractmethod
    def group_of(self, pod: Object) -> str | None:
        """The group that the pod names now."""

    @abstractmethod
    def queue(self, decision: Decision, source: Object) -> ValueWithOrigin: ...

    def stored_group(self, reader: Reader, namespace: str, name: str, *, confirm: bool = False) -> Object | None:  # noqa: ARG002
        return None

    def is_marked(self, pod: Object) -> bool:
        """Whether the group that the pod names was podmuster's choice."""
        chosen = pod.annotations.get(marks.GROUPED), pod.annotations.get(marks.OWN_GROUP, "").partition("/")[2]
        return bool(current := self.group_of(pod)) and current in chosen

    def leaves_alone(self, pod: Object) -> str | None:
        """Why this pod is not to be grouped."""
        if (current := self.group_of(pod)) is not None and not self.is_marked(pod):
            return f"it already names the group {current}"
        if pod.namespace in self.settings.webhook_exemptions:
            return "its namespace is exempt"
        if pod.text("spec.nodeName") and current is None:
            return "it has a node already"
        return None


class Writer(Target):
    """A scheduler with a group object of its own."""

    kind: ClassVar[Kind]
    queues: ClassVar[QueueRules | None] = None
    managed_fields: ClassVar[Mapping[str, tuple[str, ...]]]
    """The spec fields that are kept up to date. Those of one aspect change together."""
    evicts_short_groups: ClassVar[bool] = False
    """It evicts a running group that stays below a minimum, unless the staleness grace period is negative."""
    counts_succeeded: ClassVar[bool] = False
    """A pod that has succeeded counts toward the minimum for as long as it exists."""
    ties_stages_by_affinity: ClassVar[bool] = False
    """It would place a new leaf without regard to where the rest of the group runs."""

    @property
    def kinds(self) -> list[Kind]:
        return [self.kind, self.queues.kind] if self.queues else [self.kind]

    @abstractmethod
    def membership(self, name: str, leaf: str | None) -> PodPatch:
        """The scheduler's own keys that put a pod in a group."""

    @abstractmethod
    def spec(self, desired: DesiredGroup) -> Json: ...

    def losses(self, desired: DesiredGroup) -> Iterator[str]:  # noqa: ARG002
        """What the scheduler cannot hold of this gang."""
        yield from ()

    def comparable(self, value: Any) -> Any:
        """A spec value without what makes no difference: empty parts, and the order of named entries."""
        if isinstance(value, dict):
            return {k: v for k, raw in value.items() if (v := self.comparable(raw)) is not None} or None
        if isinstance(value, list):
            entries = [self.comparable(entry) for entry in value]
            return sorted(entries, key=lambda entry: entry.get("name", "") if isinstance(entry, dict) else "") or None
        return None if value == "" else value

    def stored_group(self, reader: Reader, namespace: str, name: str, *, confirm: bool = False) -> Object | None:
        return reader.get(Get(self.kind.gvk, namespace, name), confirm=confirm)

    def leaf_of(self, pod: Object, decided: str | None) -> str | None:  # noqa: ARG002
        """The leaf that the scheduler sees the pod in. Where pods name none, ours is as good as any."""
        return decided

    def minimums(self, stored: Object) -> Minimums:
        return _minimums(self, stored)

    def leaf_minimums(self, stored: Object) -> dict[str, int] | None:  # noqa: ARG002
        return None

    def states(self, aspect: str, spec: Json) -> bool:
        """False where we have no opinion, so that what an administrator wrote stays."""
        return aspect != "topology" or any(field in spec for field in self.managed_fields[aspect])

    def marks(self, desired: DesiredGroup, pod: Object, leaf: str | None) -> PodPatch:
        """The membership, and the mark that says that podmuster chose it."""
        wanted = self.membership(desired.name, leaf)
        if desired.owner.uid == pod.uid:
            wanted.annotations[marks.OWN_GROUP] = f"{desired.namespace}/{desired.name}"
        else:
            wanted.annotations[marks.GROUPED] = desired.name
        return wanted

    def render(self, desired: DesiredGroup) -> Json:
        owner = desired.owner
        return {
            "apiVersion": self.kind.gvk.api_version,
            "kind": self.kind.kind,
            "metadata": {
                "name": desired.name,
                "namespace": desired.namespace,
                "labels": {**desired.labels, marks.MANAGED: "true"},
                "annotations": dict(desired.annotations),
                "ownerReferences": [
                    {"apiVersion": owner.gvk.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
                ],
            },
            "spec": self.spec(desired),
        }

    def loss_problems(self, desired: DesiredGroup) -> list[Problem]:
        return [Problem("GangReduced", f"{self.name} {loss}") for loss in self.losses(desired)]


@lru_cache(maxsize=1024)  # the webhook asks for each pod, and a group may have thousands of leaves
def _minimums(writer: Writer, stored: Object) -> Minimums:
    starting = marks.STARTING in stored.annotations
    return Minimums(stored.integer("spec.minMember", 0), writer.leaf_minimums(stored), starting)


def is_gated(pod: Object) -> bool:
    return {"name": marks.GATE} in (pod.data["spec"].get("schedulingGates") or ())


def group_kind(group: str, version: str) -> Kind:
    return Kind(group, version, "PodGroup", plural="podgroups", fields=("spec", "metadata.creationTimestamp"))


def present(**fields: object) -> Json:
    """The fields that have a value. Zero is one."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
