"""How a group's minimums follow its workload over time: the interface. `grouper.sizing` has the three kinds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, NamedTuple

from grouper.api import Gang, Object
from grouper.model.decision import Decision, DesiredGroup, Variant
from grouper.model.groups import Minimums
from grouper.model.members import Counts, MemberSet
from grouper.model.problems import Problem
from grouper.model.reads import Reader
from grouper.model.target import Target
from kubeio.resources import Json


class StageState(StrEnum):
    LATER = "not created yet"
    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"


class Stage(NamedTuple):
    name: str
    state: StageState
    needs: int
    live: int
    bound: int


class Limit(StrEnum):
    """Why a minimum is below that of the full gang."""

    UPFRONT = "the rest are created once these run"
    ENDED = "the rest have ended"
    GROWING = "the rest are added as they fit"
    ROLLING = "the workload is between two revisions or groups, so these start in steps"


@dataclass(frozen=True)
class Progress:
    """What a gang asks of the scheduler at this moment of its life."""

    gang: Gang
    """With only the subgroups that are listed now, and their present minimums."""
    stages: Sequence[Stage]
    limits: Mapping[str | None, Limit]
    """By leaf. None is the group itself."""
    starting: bool
    """Pods that have no node yet were asked for beyond what the group already had."""

    @property
    def stages_to_come(self) -> int:
        """How many more times its operator will add pods, whose size is not known until then."""
        return sum(each.state is StageState.LATER for each in self.stages) + (Limit.UPFRONT in self.limits.values())


class Surroundings(NamedTuple):
    """What a sizing may consult besides a group's members."""

    target: Target
    reader: Reader
    schedulers: Sequence[Target]
    """Every enabled target that has a group resource, this one included."""
    remaining: Callable[[Variant], Mapping[str | None, int]]
    """Asks the variant's plugin how many pods can still exist."""


Applicant = tuple[str, "Sizing"]
"""The pods of one owner that ask to be in a group on the same terms: that owner's uid, and those terms."""


def applicant(desired: DesiredGroup) -> Applicant:
    return desired.owner_uid, desired.sizing


@dataclass
class Survey:
    """What a sizing has found out about a group, for one plan."""

    sizing: Sizing
    """A copy that knows what was read."""
    sets: Sequence[MemberSet]
    """The members that count toward the group."""
    warnings: Sequence[tuple[Object, Problem]] = ()
    """Each with the workload that it is about."""
    refused: Mapping[Applicant, Problem | None] = field(default_factory=dict)
    """The pods that may not join, and so stay gated. There is no problem to report if their owner is being deleted."""
    is_vacant: bool = False
    """Every pod that asks for the group is refused. The group is not created, and only its marks are kept up."""
    missing: Sequence[str] = ()
    """The pods that the gang needs and no known workload will create, in words for the user."""
    block: range | None = None
    """The ordinals of the group's pods, if it is one block of its workload."""
    obsolete: Object | None = None
    """The stored group, if it belongs to a run that has ended. It is deleted, and a new one takes its place."""
    counts_on: Sequence[Object] = ()
    """The plan is right only if these workloads still exist. The API server is asked, as a cache may be late."""
    has_strays: bool = False
    """The scheduler counts pods in the group that are no part of the gang, and the minimums are raised by them."""


class Sizing(ABC):
    """One kind of gang: from a plugin, requested by an annotation, or across workloads.

    Each decision carries one. It is a value, and pods agree on their group only if their sizings are equal.
    """

    precedence: ClassVar[int]
    """If a group's members have different kinds, the plan uses the highest."""
    operator_knows_gang: ClassVar[bool] = False
    """The workload's operator treats these pods as a gang, so it copes if the scheduler evicts them all for being too
    few. A Job's controller, for one, does not: it takes its time to replace a pod, and counts each eviction."""
    has_several_owners: ClassVar[bool] = False
    """Several workloads own the group. No single pod's decision says enough to create it, or to choose its shape."""

    @abstractmethod
    def survey(
        self, variant: Variant, sets: Sequence[MemberSet], stored: Object | None, around: Surroundings
    ) -> Survey:
        """Read what the minimums depend on now. `variant` is the one that has this sizing."""

    @abstractmethod
    def progress(self, desired: DesiredGroup, counts: Counts, stored: Minimums | None) -> Progress:
        """The minimums to write. Before a survey, they rest only on what the pod's decision knew."""

    @abstractmethod
    def gates(self, decision: Decision, stored: Minimums | None) -> bool:
        """Whether a new pod must be gated until the reconciler has planned with it, or part of its gang could start."""

    def metadata(self, desired: DesiredGroup) -> Json:
        """The `annotations` to add to the group, and any `ownerReferences` to use in place of `desired.owner`."""
        return {}

    def conflict(self, variant: Variant, stored: Object | None, target: Target) -> Problem | None:
        """Why a new pod will be refused by the group as it is stored, as far as that can be told without a survey."""
        return None

    # Words for users

    advice_if_incomplete: ClassVar[str] = ""
    """Added to the warning that too few of the gang's pods exist."""

    @property
    def asked_by(self) -> str:
        """The annotation that gives this gang's size, and its holder."""
        return ""

    @property
    def role(self) -> str:
        """What this pod's workload is in a gang of several."""
        return ""

    def log_fields(self, gang: Gang) -> dict[str, object]:
        return {"min_subgroups": gang.min_subgroups} if gang.min_member is None else {"min_member": gang.min_member}

    def why_no_total(self, workload: Object) -> str:
        """Why the gang has no fixed number of pods, if that follows from its kind."""
        return ""

    def caveats(self, desired: DesiredGroup) -> Iterator[str]:
        """The moments in the workload's life at which its pods do not start together."""
        yield from ()
