"""A target is a scheduler, or a quota system, that podmuster writes gangs for.

A subclass of `Target` describes its scheduler whole. The webhook, the reconciler, the commands, RBAC and the chart read
only that description, and never test for a scheduler by name. `grouper.model.traits` has what only some schedulers
need. The subclasses are in `grouper.targets`, and CONTRIBUTING.md says how to add one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar

from grouper import marks
from grouper.api import Object
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import GroupResource
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from grouper.settings import GrouperSettings
from kubeio.resources import Json


@dataclass
class PodPatch:
    """What a pod must carry."""

    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    spec: Json = field(default_factory=dict)
    """Top-level fields of the pod's spec. A spec is immutable, so only the webhook sets them."""
    stale_labels: Sequence[str] = ()
    """What a stored pod must lose as it moves to another group."""

    @property
    def metadata(self) -> dict[str, dict[str, str]]:
        return {"labels": self.labels, "annotations": self.annotations}

    def ungating(self, pod: Object, version: str) -> Json:
        """The strategic merge patch that gives this to a stored pod of this version, and lifts its gate."""
        labels = dict.fromkeys(self.stale_labels) | self.labels
        gate = {"spec": {"schedulingGates": [{"$patch": "delete", "name": marks.GATE}]}} if is_gated(pod) else {}
        return {"metadata": {"resourceVersion": version, "labels": labels, "annotations": self.annotations}} | gate

    def missing_from(self, pod: Object) -> bool:
        """Whether the pod lacks any of the labels and annotations."""
        return not (self.labels.items() <= pod.labels.items() and self.annotations.items() <= pod.annotations.items())


class UngroupedPod(Enum):
    """What the scheduler does with a pod that is in no group."""

    WAITS = auto()
    STARTS_ALONE = auto()


class Joining(Enum):
    """When a pod can be put in a group."""

    UNTIL_BOUND = auto()
    AT_CREATION = auto()


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Decorate a subclass with `@dataclass(frozen=True, eq=False)`, and declare its settings with `option`."""

    settings: GrouperSettings

    # Every target gives these five.

    scheduler_name: str = ""
    """It takes the pods with this schedulerName, and is off without one. Declare it again as an `option`."""
    name: ClassVar[str]
    """As users read it. In lower case it also names its webhook, its work queues and the value of `--target`."""

    @property
    def groups(self) -> GroupResource | None:
        """Its group resource, as a `cached_property`. With None a group is only keys on pods, and is not reconciled."""
        return None

    @abstractmethod
    def group_of(self, pod: Object) -> str | None:
        """The group that the pod names now."""

    @abstractmethod
    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        """What tells the scheduler that the pod is in the group `decision.desired`, and in this leaf."""

    # These eight have defaults.

    usual_scheduler_name: ClassVar[str] = ""
    """The schedulerName that it is shipped with. The chart value `scheduler` turns it on under this name."""
    joining: ClassVar[Joining] = Joining.UNTIL_BOUND
    ungrouped_pod: ClassVar[UngroupedPod] = UngroupedPod.STARTS_ALONE
    group_key: ClassVar[str] = ""
    """The label or annotation that `group_of` reads. A pod that comes with it is admitted while the grouper is down."""
    max_name_length: ClassVar[int] = 253
    """Of a group. It is 63 if pods name their group in a label."""

    @property
    def pod_fields(self) -> Sequence[str]:
        """The fields of a pod that it reads, besides the metadata and those of `grouper.api.POD`."""
        return ()

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        """Add the scheduler's own settings, from the pod and its owners. Report bad ones in `decision.problems`."""
        return desired

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        """What the scheduler cannot hold of this gang. Each text follows the target's name in a warning."""
        yield from ()

    # The rest follows from the above. Only traits override it.

    @classmethod
    def key(cls) -> str:
        return cls.name.lower()

    @property
    def enabled(self) -> bool:
        return bool(self.scheduler_name)

    @property
    def gates_ungrouped_pods(self) -> bool:
        """Whether a pod without its group gets a gate. That helps only if a reconciler can group it later."""
        can_finish_later = self.groups is not None and self.joining is Joining.UNTIL_BOUND
        return can_finish_later and self.ungrouped_pod is UngroupedPod.STARTS_ALONE

    def is_marked(self, pod: Object) -> bool:
        """Whether the group that the pod names was podmuster's choice."""
        chosen = pod.annotations.get(marks.GROUPED), pod.annotations.get(marks.OWN_GROUP, "").partition("/")[2]
        return bool(current := self.group_of(pod)) and current in chosen

    def pod_patch(self, decision: Decision, leaf: str | None) -> PodPatch:
        """The membership, and the mark that `is_marked` reads."""
        desired, patch = decision.variant.desired, self.membership(decision, leaf)
        if decision.has_own_group:
            patch.annotations[marks.OWN_GROUP] = f"{desired.namespace}/{desired.name}"
        else:
            patch.annotations[marks.GROUPED] = desired.name
        return patch

    def stored_group(self, reader: Reader, namespace: str, name: str, *, confirm: bool = False) -> Object | None:
        return reader.get(Get(self.groups.kind.gvk, namespace, name), confirm=confirm) if self.groups else None

    def loss_problems(self, desired: DesiredGroup) -> list[Problem]:
        return [Problem(Reason.GANG_REDUCED, f"{self.name} {loss}") for loss in self.losses(desired)]


def gates_of(pod: Object) -> list[str]:
    """The names of the pod's scheduling gates."""
    return [gate.get("name", "") for gate in pod.data["spec"].get("schedulingGates") or () if isinstance(gate, dict)]


def is_gated(pod: Object) -> bool:
    """Whether the pod has podmuster's scheduling gate."""
    return {"name": marks.GATE} in (pod.data["spec"].get("schedulingGates") or ())


def is_live(pod: Object) -> bool:
    """Whether the pod has neither finished nor is being deleted."""
    return not (pod.finished or pod.terminating)


def is_bound(pod: Object) -> bool:
    """Whether the pod is live and has a node."""
    return bool(pod.text("spec.nodeName")) and is_live(pod)
