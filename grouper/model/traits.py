"""What only some targets need. A target has a trait by subclassing it in place of `Target`, and may have several.

The traits of a group resource are in `grouper.model.groups`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import ClassVar, NamedTuple

from grouper import marks
from grouper.api import Gang, Group, Kind, Object
from grouper.model.decision import Decision, Variant
from grouper.model.members import Counts
from grouper.model.origins import ValueWithOrigin
from grouper.model.problems import Problem
from grouper.model.reads import Filter, Path, Reader, values_at
from grouper.model.target import PodPatch, Target, is_gated
from kubeio.resources import Json

# Queues


class GrantRules(NamedTuple):
    """What the admission policies must know of a scheduler whose queues are granted to namespaces."""

    group_annotation: str
    """The annotation by which a pod names its group, and so the queue that it is charged to."""
    omitted_queue: str = ""
    """The queue of a group that names none."""
    needs: str = ""
    """The release from which no pod can get around the policies, and why."""
    is_met: Callable[[Json], bool] = lambda _: True
    """Whether this CRD of its groups is of such a release."""


class QueueRules(NamedTuple):
    """How a target's queues are found and checked."""

    kind: Kind
    """Give its `plural`, for the RBAC rules, and as `fields` those that `why_inactive`, `parent` and `limits` read."""
    installer: str
    """What a user must install to get the CRD."""
    default: str = ""
    """The queue of a workload that names none, unless its namespace has a default. If empty, such a group has none."""
    namespaced: bool = False
    """A group is charged to the queue of that name in its own namespace."""
    in_any_namespace: bool = False
    """The objects have namespaces, but their names are unique in the cluster, and any group may use any of them."""
    parent: Path = ()
    """The keys that lead to the name of a queue's parent. Only queues without children run pods."""
    if_missing: str = "the pods will wait"
    """What follows from naming a queue that does not exist."""
    funded_by: tuple[Kind, str] | None = None
    """If a queue draws on the quota of a cluster-wide object: its kind, and the spec field that names it."""
    why_inactive: Callable[[Object], str | None] = lambda _: None
    """Why a queue that exists accepts no work, if it does not."""
    has_node_pools: bool = False
    """Each node pool has a scheduler of its own, which sees only the groups and queues with that pool's label."""
    grants: GrantRules | None = None
    """With None, `--queue-access` does not cover these queues, as when the scheduler has a control of its own."""

    def parent_of(self, queue: Object) -> str:
        return (values_at(queue, (self.parent,), Filter()) or ("",))[0] if self.parent else ""


ANY_GPU = "GPUs"
"""As the resource of a limit: all GPUs, whether they are asked for whole, by claim or by share."""


class QueueLimit(NamedTuple):
    """The most of a resource that the groups in a queue, and in those below it, may have."""

    resource: str
    most: Decimal
    among: str = "all"
    """Which of those groups share it."""


class HasQueues(Target):
    """The scheduler charges each group to a queue."""

    queues: ClassVar[QueueRules]

    @property
    def queue_label(self) -> str:
        """The label by which workloads name a queue. Override it if the scheduler has one of its own."""
        return self.settings.queue_label

    @abstractmethod
    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin | None:
        """The queue that the workload names, and where. `grouper.model.origins` has functions that give both.

        source: the object that the group is named after, which is usually the top owner.
        """

    def is_preemptible(self, group: Object, priority: int) -> bool:
        """Whether a stored group may be preempted, if that decides which limits it is held to."""
        return True

    def limits(self, queue: Object, *, is_preemptible: bool) -> Iterator[QueueLimit]:
        """The limits that a queue sets for a group. Stalled gangs give way under these as they do on nodes."""
        yield from ()

    def quota(self, queue: Object) -> Iterator[tuple[str, Decimal]]:
        """How much of each resource a queue is promised. `podmuster queues` shows the GPUs."""
        yield from ()

    def __post_init__(self) -> None:
        resource = self.groups
        if resource is None or isinstance(self, ChargesEachPod):
            return
        if not resource.queue_field or resource.queue_field in chain(*resource.managed_fields.values()):
            name = type(resource).__name__
            raise TypeError(f"{self.name} has queues, so set {name}.queue_field, to a field outside managed_fields")


class ChargesEachPod(HasQueues):
    """The scheduler reads a queue from each pod's `queue_label`, and not from its group. So pods get their group's."""

    def charge(self, patch: PodPatch, pod: Object, queue: str) -> None:
        if queue and pod.labels.get(self.queue_label) != queue:
            patch.labels[self.queue_label] = patch.annotations[marks.QUEUE] = queue

    def holders(self, decision: Decision) -> Sequence[Object]:
        """The pod and its owners, nearest first. The pod is left out if its label is only podmuster's copy."""
        pod = decision.pod
        is_copy = pod.labels.get(self.queue_label) == pod.annotations.get(marks.QUEUE, "")
        return decision.chain if is_copy else (pod, *decision.chain)


class ReportsQueueUse(HasQueues):
    """Each queue's status says what it uses, so that a pod's resize can be held to its limits."""

    @abstractmethod
    def used(self, queue: Object, limit: QueueLimit) -> Decimal:
        """How much of one of its `limits` a queue uses."""


class QuotaRequest(NamedTuple):
    """What a pod group, a lone pod or a whole workload asks of a quota system."""

    stored: Object
    """It is named after the pod group, or else owned by the pod or the workload."""
    queue: str
    amounts: Mapping[str, Decimal]
    is_admitted: bool
    why_waiting: str
    """In the quota system's own words."""


class WorkloadNews(NamedTuple):
    """What is known of the workload of a quota system's group, once the group lacks pods."""

    has_ended: bool = False
    """It is gone or has finished, and none of its pods is live."""
    wanted: int | None = None
    """How many pods it has by its spec now."""
    is_settled: bool = False
    """The group has lacked pods for more than a moment."""


class QuotaSystem(HasQueues):
    """It is no scheduler, but rations pods beside any. So its queue is checked for every pod, even while it is off."""

    enabled_by: ClassVar[str]
    """The option that turns it on."""
    namespace_labels: ClassVar[Mapping[str, str]]
    """It takes only pods in namespaces with these labels."""
    mark: ClassVar[str]
    """The annotation in which `membership` records podmuster's choice. The usual mark is left to the scheduler."""

    request_kind: ClassVar[Kind]
    """The objects in which it records what is asked of it. Only the commands read them."""

    @abstractmethod
    def request(self, stored: Object) -> QuotaRequest | None:
        """What an object of `request_kind` says. None if its workload has ended."""

    @abstractmethod
    def stated_size(self, pod: Object) -> int | None:
        """How many pods the group needs, as this member states it."""

    # A group's life. `pods` are those of one gang, with their finalizers, and each patch is a strategic merge patch.

    after_release: ClassVar[str]
    """What its groups' users must know once podmuster is gone."""

    @abstractmethod
    def gang_of(self, pod: Object) -> str:
        """The gang of a pod that `is_marked`. It stays the same when the group gets another name."""

    @abstractmethod
    def for_new_pod(self, decision: Decision, siblings: Callable[[str], Sequence[Object]]) -> PodPatch:
        """As `membership`, for a new pod. `siblings` gives the pods that a gang has already."""

    @abstractmethod
    def is_closed(self, pod: Object) -> bool:
        """Whether the pod says that its group takes no more."""

    @abstractmethod
    def upkeep(self, pods: Sequence[Object], news: WorkloadNews) -> Iterator[tuple[Object, Json]]:
        """The patch for each pod that needs one now."""

    @abstractmethod
    def release(self, pods: Sequence[Object]) -> Iterator[tuple[Object, Json]]:
        """The patches after which the group ends without podmuster."""

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        return self.for_new_pod(decision, lambda _: ())

    @property
    def enabled(self) -> bool:
        return bool(getattr(self, self.enabled_by))

    def is_marked(self, pod: Object) -> bool:
        return pod.annotations.get(self.mark, "") == self.group_of(pod)

    def pod_patch(self, decision: Decision, leaf: str | None) -> PodPatch:
        return self.membership(decision, leaf)

    @abstractmethod
    def without_group(self, decision: Decision) -> PodPatch:
        """What has a new pod that is in no group rationed by itself. Empty if that is not podmuster's to see to."""


# Which pods it takes


class Declined(NamedTuple):
    """Why a target leaves a pod ungrouped."""

    reason: str
    problems: Sequence[Problem] = ()


class Declines(Target):
    """It leaves some pods ungrouped, for reasons that show only once their owners are known."""

    @abstractmethod
    def declines(self, decision: Decision, reader: Reader) -> Declined | None:
        """Why the pod is left alone, if it is. `decision.desired` is None if no gang could be found."""


class HasPlaceholder(Target):
    """The scheduler's own controller groups every pod that names no group, so a gated pod must name a made-up one."""

    min_member_aliases: ClassVar[Sequence[str]] = ()
    """That controller's annotations that mean what `podmuster.io/min-member` does."""

    @abstractmethod
    def placeholder(self) -> PodPatch:
        """What keeps that controller away from a pod whose group is not known yet."""

    @abstractmethod
    def has_placeholder(self, pod: Object) -> bool:
        """Whether the pod has that. It then needs a group even if it is skipped, as nobody else will make one."""


class CountsGatedPods(Target):
    """The scheduler takes a gated pod of a group for one that is placed, and would start the others without it.

    So a pod gets the label `group_key` only in the write that lifts its last gate.
    """

    def group_of(self, pod: Object) -> str | None:
        is_withheld = is_gated(pod) and pod.text("spec.schedulerName") == (
            self.scheduler_name or self.usual_scheduler_name
        )
        return pod.labels.get(self.group_key) or (marks.chosen_group(pod.annotations) if is_withheld else None)


# Priorities and binding


class ReadsSchedulingPolicy(Target):
    """Operators pass a workload's own `schedulingPolicy` on to this scheduler, so the priority in it comes first."""


class InstallsPriorityClasses(Target):
    """It installs `keys.DEFAULT_PRIORITIES`, the PriorityClasses that plugins name as their kinds' defaults."""


class UsesBinder(Target):
    """Its scheduler sends BindRequests to podmuster's binder, so its pods may ask for a share of a GPU."""


# Taking over from the scheduler's own grouper


class ExistingGroup(NamedTuple):
    """A group that the scheduler's own grouper made in another form than podmuster would. The workload keeps it."""

    group: Group
    note: str
    """What is special about it, for the log, `explain` and `doctor --takeover`."""
    reshape: Callable[[Gang], Gang] = lambda gang: gang
    """From the plugin's gang to the one that this group has."""
    fixes_membership: bool = False
    """An annotation may change its minimum, but not which pods are in it."""


class Pins(NamedTuple):
    """What is left as it is stored in an adopted, running group."""

    baseline: Mapping[str, str]
    """For each entry of `managed_fields`, a digest of the value that we wanted when we first met the group."""
    entries: Mapping[str, str]
    """The part of that which is not written. If we come to want another value, the author has changed the workload,
    and the entry is written after all."""


class PinQuestion(NamedTuple):
    """What `Adoption.pins` is told of a group."""

    stored: Object
    variants: Sequence[Variant]
    counts: Counts
    is_starting: bool
    """The plan asks for pods that have no node yet, beyond what the group had."""
    digests: Callable[[], Mapping[str, str]]
    """Gives a digest of the value that we want now, for each entry of `managed_fields`."""
    earlier: Pins | None
    """The answer for the last plan of this group."""


class Adoption(ABC):
    """How podmuster takes over from the grouper that a scheduler ships with, and disturbs nothing that runs."""

    webhook_configuration: ClassVar[str]
    """The MutatingWebhookConfiguration of the scheduler's own pod admission."""
    how_to_turn_off: ClassVar[str]

    @abstractmethod
    def component_of(self, deployment: Json) -> str | None:
        """`grouper` or `binder`, if this Deployment runs the scheduler's own counterpart of that daemon."""

    @abstractmethod
    def leaves_alone(self, pod: Object) -> str | None:
        """Why the scheduler's own grouper would not group this pod. It replaces the usual rules, so none is dropped."""

    @abstractmethod
    def members(self, reader: Reader, namespace: str, group: str) -> Sequence[Object]:
        """The pods that name a group, whichever grouper put them there."""

    @abstractmethod
    def workload_of(self, stored: Object) -> str:
        """`Kind/name` of the workload that a group was made for, or nothing."""

    @abstractmethod
    def existing_group(self, decision: Decision, group: Group, reader: Reader) -> ExistingGroup | None:
        """The group to use in place of the plugin's `group`, if the workload has one in an older form."""

    @abstractmethod
    def is_hand_written(self, name: str, stored: Object | None) -> bool:
        """Whether a group that a pod names is none of a grouper's. It need not exist yet."""

    @abstractmethod
    def keeps_pod(self, decision: Decision, stored: Object) -> bool:
        """Whether an unbound pod stays in the group that it was put in, though our rules give it another."""

    @abstractmethod
    def pins(self, question: PinQuestion) -> Pins | None:
        """What must not be written. None if the group is not an adopted one, or nothing runs in it any more."""

    @abstractmethod
    def may_name_leaf(self, stored: Object, leaf: str) -> bool:
        """Whether a pod may be put in this leaf, given that the group's shape may be pinned."""


class Adopts(Target):
    """The scheduler ships with a grouper, which podmuster replaces. Under other targets, foreign groups are left be."""

    @property
    @abstractmethod
    def adoption(self) -> Adoption:
        """Use `cached_property`."""
