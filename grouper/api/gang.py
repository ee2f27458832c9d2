"""A plugin's answers: the Group that a pod belongs to, and that group's Gang. They are the same for every scheduler."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from grouper.api import keys
from grouper.api.objects import Object

MAX_SUBGROUPS = 10_000
"""The most leaves that a count in a workload may expand to. Check it before building them."""


class Topology(NamedTuple):
    """Where pods must, or should, be together: a topology's name, and levels of it."""

    name: str = ""
    required: str = ""
    preferred: str = ""

    @classmethod
    def placement(cls, annotations: Mapping[str, str]) -> Topology:
        """From the three placement annotations, unchecked."""
        get = annotations.get
        return cls(get(keys.TOPOLOGY, ""), get(keys.REQUIRED_LEVEL, ""), get(keys.PREFERRED_LEVEL, ""))

    @classmethod
    def segments(cls, annotations: Mapping[str, str]) -> Topology:
        """From the annotations that place each segment, unchecked."""
        wanted = keys.TOPOLOGY, keys.SEGMENT_REQUIRED_LEVEL, keys.SEGMENT_PREFERRED_LEVEL
        return cls(*(annotations.get(key, "") for key in wanted))

    @property
    def has_level(self) -> bool:
        return bool(self.required or self.preferred)

    def filled_from(self, other: Topology) -> Topology:
        return Topology(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))

    def if_complete(self) -> Topology | None:
        """Itself if it has a name and a level."""
        return self if self.name and self.has_level else None


@dataclass(frozen=True, slots=True)
class Subgroup:
    """A leaf has `min_member`. A subgroup that others name as their `parent` has `min_subgroups` instead."""

    name: str
    min_member: int | None = None
    min_subgroups: int | None = None
    parent: str | None = None
    topology: Topology | None = None
    later: bool = False
    """A scheduler without subgroups leaves it out of the minimum. `stage` does more, and under every scheduler."""
    stage: str | None = None
    """For a leaf whose pods are created only after others have started or finished. None is the first stage.

    Leaves with the same text are created, and must start, together. Users read it: "after server is Ready".
    """
    upfront: int | None = None
    """For a leaf: how many of its pods are created first, if the operator holds back the rest until those run."""
    restarts_alone: bool = False
    """For a leaf: its operator may create all its pods again while the other leaves run on."""


class StatedPolicy(NamedTuple):
    """What a workload's own spec tells Volcano or coscheduling, as Kubeflow's `schedulingPolicy` does."""

    queue: str = ""
    priority: str = ""
    min_resources: tuple[tuple[str, str], ...] = ()
    """Pairs of a resource's name and a quantity."""
    timeout_seconds: int | None = None


@dataclass(frozen=True)
class Gang:
    """What must start together. Give `min_member` or `min_subgroups`; with neither, one pod is enough.

    Describe the full gang, with all its stages. The grouper works out what to ask of the scheduler at each moment.

    Where `priority`, `preemptibility`, a duration or `topology` is None, the common rules supply it. Any other value
    is final, and an empty one means unset.
    """

    min_member: int | None = None
    min_subgroups: int | None = None
    subgroups: Sequence[Subgroup] = ()
    total: int | None = None
    """How many pods there are, only if that is fixed and all of them are created at once."""
    default_priority: str = "train"
    """If nothing names a priority. One of `keys.DEFAULT_PRIORITIES` is left out where the scheduler lacks it."""
    priority: str | None = None
    preemptibility: str | None = None
    preemption_delay: str | None = None
    staleness_grace_period: str | None = None
    topology: Topology | None = None
    inherits: Object | None = None
    """An object whose labels and annotations the group also gets, where the source lacks the key."""
    upfront: int | None = None
    """As `Subgroup.upfront`, for a gang without subgroups."""
    stated: StatedPolicy = field(default_factory=StatedPolicy)
    serves: bool = False
    """Its pods are of use without the others. So the minimum is only for starting, and it is never evicted for it."""
    survives_eviction: bool = False
    """If all its pods are evicted, its operator creates them again and the workload goes on.
    Only such a gang gives way when it is stalled."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "subgroups", tuple(self.subgroups))
        if self.min_member is None and self.min_subgroups is None:
            object.__setattr__(self, "min_member", 1)

    @cached_property
    def children(self) -> Mapping[str | None, Sequence[Subgroup]]:
        """The subgroups by their parent's name. None is the group itself."""
        children: dict[str | None, list[Subgroup]] = {}
        for subgroup in self.subgroups:
            children.setdefault(subgroup.parent, []).append(subgroup)
        return children

    @cached_property
    def leaves(self) -> frozenset[str]:
        return frozenset(subgroup.name for subgroup in self.subgroups if subgroup.name not in self.children)

    @cached_property
    def stages(self) -> Mapping[str | None, Sequence[Subgroup]]:
        """The leaves by their stage: the first one, and then the others in the order given."""
        stages: dict[str | None, list[Subgroup]] = {None: []}
        for subgroup in self.subgroups:
            if subgroup.name in self.leaves:
                stages.setdefault(subgroup.stage, []).append(subgroup)
        return {stage: leaves for stage, leaves in stages.items() if leaves}

    @cached_property
    def by_name(self) -> Mapping[str | None, Subgroup]:
        return {subgroup.name: subgroup for subgroup in self.subgroups}

    @cached_property
    def is_staged(self) -> bool:
        """Whether some of its pods are created only after others."""
        with_upfront = self.upfront is not None or any(each.upfront is not None for each in self.subgroups)
        return with_upfront or len(self.stages) > 1

    def stage_of(self, leaf: str | None) -> str | None:
        """A pod in no leaf counts toward the first stage."""
        return self.by_name[leaf].stage if leaf in self.leaves else next(iter(self.stages), None)

    def leaf(self, name: str | None) -> str | None:
        """`name` if it is one of the leaves."""
        return name if name in self.leaves else None

    def __hash__(self) -> int:
        return hash((self.min_member, self.min_subgroups, len(self.subgroups), self.subgroups[:1]))


@dataclass(frozen=True, slots=True)
class Group:
    """Which group a pod is in. Pods that give equal Groups share one computed Gang."""

    source: Object | None = None
    """What the group is named after, is owned by and takes its metadata from. By default, the top owner."""
    name: str | None = None
    """By default `pg-<source name>-<source uid>`. One that is no valid object name is made into one."""
    per_pod: bool = False
    """Each pod gets a group of its own, named after it and owned by it. The metadata is still the source's."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """All that the Gang needs to know of the pod or its chain. The values must be hashable."""
    attempt: int = 0
    """How often the operator had replaced all the group's pods when it made this one.

    The pods of a new attempt wait until those of earlier ones have gone, and then start as a whole gang.
    """
    delete_when_empty: bool = False
    """The group stands for a replica or a cluster that can go while its source stays, so it goes with its last pod."""

    @property
    def identity(self) -> Hashable:
        return self.source, self.name, self.per_pod, self.attempt, tuple(self.params.items())

    @staticmethod
    def usual_name(source: Object) -> str:
        return f"pg-{source.name}-{source.uid}"
