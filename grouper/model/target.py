"""A target is a scheduler, or a quota system, that podmuster writes gangs for.

Targets differ in many small ways, and a test for one of them in shared code is a bug for the next. So a subclass of
`Target` describes its scheduler whole, and the webhook, the reconciler, the commands, RBAC and the chart read only that
description. The subclasses are in `grouper.targets`. An instance holds the values of the target's own flags.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar, NamedTuple

from grouper import marks
from grouper.api import Gang, Kind, Object
from grouper.model import requests
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.model.groups import GroupResource
from grouper.model.origins import UNSET, ValueWithOrigin, queue_from_label
from grouper.model.queues import QueueChoice, QueueRules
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

    def missing_from(self, pod: Object) -> bool:
        return not (self.labels.items() <= pod.labels.items() and self.annotations.items() <= pod.annotations.items())


class UngroupedPod(Enum):
    """What the scheduler does with a pod that is in no group."""

    WAITS = auto()
    STARTS_ALONE = auto()


class Joining(Enum):
    """When a pod can be put in a group."""

    UNTIL_BOUND = auto()
    AT_CREATION = auto()


class Declined(NamedTuple):
    """Why a target leaves a pod ungrouped."""

    reason: str
    problems: Sequence[Problem] = ()


class Predecessor(ABC):
    """The grouper that a scheduler ships with. podmuster adopts its groups, and must not disturb those that run."""

    group_annotation: ClassVar[str]
    """The annotation by which its pods name their group."""
    group_kind: ClassVar[Kind]
    """Plugins read this kind to recognise the groups that it left. Under any other target they find none."""
    webhook_configuration: ClassVar[str]
    how_to_turn_off: ClassVar[str]

    @abstractmethod
    def component_of(self, deployment: Json) -> str | None:
        """`grouper` or `binder`, if this Deployment runs its counterpart of that daemon."""

    @abstractmethod
    def keeps_pod(self, decision: Decision, group: Object) -> bool:
        """Whether an unbound pod stays in the group that the predecessor chose, though our rules give it another."""

    def shares_group(self, workload: Object) -> bool:
        """Whether it may have put all the pods of this workload in one group, though our rules give each its own."""
        return False

    @abstractmethod
    def still_held(self, held: Mapping[str, str], *, is_short: bool, is_starting: bool) -> dict[str, str]:
        """Which entries of `GroupResource.managed_fields` stay as they are in a running group that it made."""


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Decorate a subclass with `@dataclass(frozen=True, eq=False)`, and declare its settings with `option`."""

    settings: GrouperSettings
    scheduler_name: str = ""
    """It takes the pods with this schedulerName. If it is enabled without one, it takes pods of any scheduler."""

    name: ClassVar[str]
    """As users read it. In lower case it also names its webhook, its work queues and the value of `--target`."""
    enabled_by: ClassVar[str] = "scheduler_name"
    """The option that turns it on."""
    namespace_labels: ClassVar[Mapping[str, str]] = {}
    """It takes only pods in namespaces with these labels."""
    joining: ClassVar[Joining] = Joining.UNTIL_BOUND
    ungrouped_pod: ClassVar[UngroupedPod] = UngroupedPod.STARTS_ALONE
    max_name_length: ClassVar[int] = 253
    queues: ClassVar[QueueRules | None] = None
    default_queue: ClassVar[str] = ""
    rations_all_pods: ClassVar[bool] = False
    """Its quota applies beside any scheduler. So its queue is checked for every pod, also while it is not enabled."""
    has_default_priorities: ClassVar[bool] = False
    """It installs `keys.DEFAULT_PRIORITIES`, the PriorityClasses that plugins name as their kinds' defaults."""
    uses_binder: ClassVar[bool] = False
    """Its scheduler sends BindRequests to podmuster's binder, so its pods may ask for a share of a GPU."""
    reads: ClassVar[Sequence[Kind]] = ()
    """The kinds that it reads besides its groups and queues."""
    predecessor: ClassVar[Predecessor | None] = None
    min_member_aliases: ClassVar[Sequence[str]] = ()
    """Its own annotations that mean what `podmuster.io/min-member` does."""

    @property
    def groups(self) -> GroupResource | None:
        """None if a group is only keys on its pods. Nothing is then watched or reconciled. Use `cached_property`."""
        return None

    @property
    def pod_fields(self) -> Sequence[str]:
        """The fields of a pod that it reads, besides the metadata and those of `grouper.api.POD`."""
        return ()

    @property
    def queue_label(self) -> str:
        return self.settings.queue_label

    @abstractmethod
    def group_of(self, pod: Object) -> str | None:
        """The group that the pod names now."""

    @abstractmethod
    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        """What tells the scheduler that the pod is in the group `decision.desired`, and in this leaf."""

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin:
        """The queue that the workload names. With `UNSET`, the namespace's default applies, or `default_queue`."""
        return queue_from_label(self.queue_label, decision, source) or UNSET

    def stated_priority(self, source: Object, gang: Gang) -> ValueWithOrigin | None:
        """A PriorityClass that the workload names for this scheduler. It comes before the common rules."""
        return None

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        """Adds the scheduler's own settings, from the pod and its owners. Report bad ones in `decision.problems`."""
        return desired

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        """What the scheduler cannot hold of this gang. Each text follows the target's name in a warning."""
        yield from ()

    def leaves_alone(self, pod: Object) -> str | None:
        """Why this pod is not to be grouped, as far as the pod itself tells."""
        if (current := self.group_of(pod)) is not None and not self.is_marked(pod):
            return f"it already names the group {current}"
        if pod.namespace in self.settings.webhook_exemptions:
            return "its namespace is exempt"
        if pod.text("spec.nodeName") and current is None:
            return "it has a node already"
        return None

    def declines(self, decision: Decision, reader: Reader) -> Declined | None:
        """As `leaves_alone`, once the owners are known. `decision.desired` is None if no gang could be found."""
        return None

    def stated_size(self, pod: Object) -> int | None:
        """For a target without a group resource: how many pods the group needs, as this member states it."""
        return None

    def placeholder(self) -> PodPatch:
        """For a gated pod whose group is not known yet: whatever keeps other controllers from grouping it meanwhile."""
        return PodPatch()

    def has_placeholder(self, pod: Object) -> bool:
        """Such a pod needs a group from podmuster even if it turns out to be skipped, as nobody else will make one."""
        return False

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

    # The rest follows from the above.

    @classmethod
    def key(cls) -> str:
        return cls.name.lower()

    @property
    def enabled(self) -> bool:
        return bool(getattr(self, self.enabled_by))

    @property
    def kinds(self) -> list[Kind]:
        """All that it has the grouper read."""
        return [*(each.kind for each in (self.groups, self.queues) if each), *self.reads]

    @property
    def gates_ungrouped_pods(self) -> bool:
        """A scheduling gate helps only where a reconciler can group the pod later, and then lift it."""
        can_finish_later = self.groups is not None and self.joining is Joining.UNTIL_BOUND
        return can_finish_later and self.ungrouped_pod is UngroupedPod.STARTS_ALONE

    @cached_property
    def min_member_keys(self) -> tuple[str, ...]:
        """In the order in which they count."""
        return requests.MIN_MEMBER, *requests.MIN_MEMBER_ALIASES, *self.min_member_aliases

    @cached_property
    def gang_annotations(self) -> frozenset[str]:
        return frozenset((*self.min_member_keys, requests.GANG_SIZE, requests.GANG_ROLES))

    def stored_queue(self, group: Object) -> QueueChoice:
        assert self.groups
        return QueueChoice(self.groups.queue_of(group), group.labels.get(self.settings.node_pool_label))

    def queue_choice(self, desired: DesiredGroup) -> QueueChoice:
        name = desired.policy.queue if self.queues else ""
        return QueueChoice(name, desired.labels.get(self.settings.node_pool_label))

    def stored_group(self, reader: Reader, namespace: str, name: str, *, confirm: bool = False) -> Object | None:
        return reader.get(Get(self.groups.kind.gvk, namespace, name), confirm=confirm) if self.groups else None

    def loss_problems(self, desired: DesiredGroup) -> list[Problem]:
        return [Problem("GangReduced", f"{self.name} {loss}") for loss in self.losses(desired)]


def is_gated(pod: Object) -> bool:
    """Whether the pod has podmuster's scheduling gate."""
    return {"name": marks.GATE} in (pod.data["spec"].get("schedulingGates") or ())
