"""What a plugin declares, what it is given, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from grouper.api.gang import Gang, Group
from grouper.api.kinds import Kind
from grouper.api.objects import Fields, Object
from kubeio.flag_types import KEY_VALUE
from kubeio.names import fit_subdomain
from kubeio.options import option
from kubeio.resources import Json


class Cluster(Protocol):
    """The pod's namespace and the cluster-scoped objects, of the kinds that the plugin declares.

    Whatever is read here is watched, and the plugin is asked again when it changes.
    """

    def get(self, kind: Kind, name: str) -> Object | None: ...

    def labelled(self, kind: Kind, labels: Mapping[str, str]) -> Sequence[Object]:
        """The objects that have all these labels."""

    def prefixed(self, kind: Kind, prefix: str) -> Sequence[Object]:
        """The objects whose name starts so. This looks at every object of the kind, so prefer `labelled`."""


@dataclass(frozen=True)
class Settings:
    """The grouper's flags that concern plugins."""

    search_legacy_groups: bool = option(
        True,
        "--search-legacy-pg",
        None,
        "Keep Job and RunaiJob pods in the groups that old KAI releases made for them.",
    )
    knative_gang_schedule: bool = option(
        True,
        "--knative-gang-schedule",
        "grouper.knativeGangSchedule",
        "Give each Knative Revision one gang. If false, each of its pods gets a group.",
    )
    extra: Mapping[str, str] = option(
        {},
        "--plugin-setting",
        None,
        "A setting for third-party plugins. May be repeated. Its value is not published, so give it to `explain` too.",
        KEY_VALUE,
    )
    """Each `--plugin-setting KEY=VALUE`."""


@dataclass(frozen=True, slots=True)
class Workload:
    """What each question is asked about."""

    owner: Object
    """The top owner, with the labels and annotations that wrappers handed down. An ownerless pod is its own."""
    chain: Sequence[Object]
    """The pod's owners, nearest first, up to `owner`. A Gang is shared between pods, so it sees only `owner` here."""
    cluster: Cluster
    settings: Settings
    group: Group
    """The answer to the first question, once it has been given."""
    max_name_length: int = 253
    """Of a group, under the pod's scheduler."""

    def stored_name(self, name: str) -> str:
        """The name under which `Group(name=name)` is stored, to compare with `current_group`. Long ones are cut."""
        return fit_subdomain(name, self.max_name_length)


@dataclass(frozen=True)
class Sample:
    """A pod that the workload's operator would create, for a preview from the manifest alone."""

    template: Fields | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the operator adds to the template's labels."""
    name: str = ""
    via: Sequence[Json] = ()
    """Manifests of the owners between the pod and the workload, nearest first. They need no uids or references."""
    beside: Sequence[Json] = ()
    """Manifests of other objects that the operator would create and the plugin reads."""
    caveat: str = ""
    """What only the operator will know."""


GroupQuestion = Callable[[Workload, Object], Group]
GangQuestion = Callable[[Workload], Gang]
LeafQuestion = Callable[[Workload, Object, Gang], str | None]
Remaining = Mapping[str | None, int | None]
"""The most pods that can still exist at once, by leaf. The key None is the whole group, and the value None no limit."""

RemainingQuestion = Callable[[Workload, Gang], Remaining]
SampleQuestion = Callable[[Workload], Iterable[Sample]]
ContentsQuestion = Callable[[Workload], Iterable[Json]]


_ONE_GROUP = Group()


def _one_group(_workload: Workload, _pod: Object) -> Group:
    return _ONE_GROUP


def _no_leaf(_workload: Workload, _pod: Object, _gang: Gang) -> None:
    return None


def _from_template(workload: Workload) -> Iterable[Sample]:
    return [Sample(workload.owner.part("spec.template"))]


@dataclass(eq=False)
class Plugin:
    """Made by `plugin` or `wrapper`, and advertised in the entry-point group `podmuster.groupers`."""

    name: str
    kinds: tuple[Kind, ...]
    gang_of: GangQuestion | None
    """None for a wrapper."""
    reads: tuple[Kind, ...] = ()
    through: tuple[Kind, ...] = ()
    pod_fields: tuple[str, ...] = ()
    whole_chain: bool = False
    overrides: bool = False
    group_of: GroupQuestion = _one_group
    leaf_of: LeafQuestion = _no_leaf
    samples_of: SampleQuestion = _from_template
    remaining_of: RemainingQuestion | None = None
    default_group: bool = False
    gang_by_annotation: bool = False
    annotations: tuple[str, ...] = ()
    contents_of: ContentsQuestion | None = None
    templates: tuple[Kind, ...] = ()

    def group(self, question: GroupQuestion) -> GroupQuestion:
        """Decorates the function that says which group a pod is in. Without one, the top owner has one group."""
        self.group_of = question
        return question

    def leaf(self, question: LeafQuestion) -> LeafQuestion:
        """Decorates the function that says which leaf of the Gang a pod is in, if any."""
        self.leaf_of = question
        return question

    def remaining(self, question: RemainingQuestion) -> RemainingQuestion:
        """Decorates the function that says how many pods can still exist, once some have ended for good.

        It is asked once for a group, and again when anything that it read changes, `Kind.progress_fields` included.
        """
        self.remaining_of = question
        return question

    def samples(self, question: SampleQuestion) -> SampleQuestion:
        """Decorates the function that gives pods for a preview. It sees whole objects, not only declared fields."""
        self.samples_of = question
        return question

    def contents(self, question: ContentsQuestion) -> ContentsQuestion:
        """Decorates a wrapper's function that gives the manifests which its operator would create, for a preview."""
        self.contents_of = question
        return question

    @property
    def declared(self) -> tuple[Kind, ...]:
        return *self.kinds, *self.through, *self.reads

    def declares(self, kind: Kind) -> bool:
        """In any version."""
        return (kind.group, kind.kind) in self._declared_names

    @cached_property
    def _declared_names(self) -> frozenset[tuple[str, str]]:
        return frozenset((kind.group, kind.kind) for kind in (*self.declared, *self.templates))


def plugin(
    *kinds: Kind,
    reads: Iterable[Kind] = (),
    through: Iterable[Kind] = (),
    pod_fields: Iterable[str] = (),
    whole_chain: bool = False,
    overrides: bool = False,
    default_group: bool = False,
    gang_by_annotation: bool = False,
    annotations: Iterable[str] = (),
) -> Callable[[GangQuestion], Plugin]:
    """Turn a function that gives a workload's Gang into the plugin for `kinds`.

    reads: the other kinds that it looks up in `workload.cluster`.
    through: the kinds that stand between a pod and the workload, which the owner walk must read.
    pod_fields: what it needs of the pod besides the metadata and the fields of `POD`.
    whole_chain: take priority, preemptibility and durations from every owner, nearest first, not only the source.
    overrides: replace the built-in plugin for these kinds.
    default_group: it gives no more than an unknown kind gets, so an unknown owner above it is not looked through.
    gang_by_annotation: its pods need no gang, so a workload may ask for one with `podmuster.io/min-member`.
    annotations: the aliases of that annotation which it reads from the workload itself, with a meaning of its own.
    """
    _check(kinds)

    def declare(gang_of: GangQuestion) -> Plugin:
        return Plugin(
            gang_of.__name__,
            kinds,
            gang_of,
            tuple(reads),
            tuple(through),
            tuple(pod_fields),
            whole_chain=whole_chain,
            overrides=overrides,
            default_group=default_group,
            gang_by_annotation=gang_by_annotation,
            annotations=tuple(annotations),
        )

    return declare


def wrapper(
    name: str, *kinds: Kind, through: Iterable[Kind] = (), overrides: bool = False, templates: Iterable[Kind] = ()
) -> Plugin:
    """A plugin for kinds that only wrap a workload: the hub hands their metadata down and looks again.

    templates: the kinds that `contents` looks up. They make no pods themselves, and the grouper never reads them.
    """
    _check(kinds)
    return Plugin(name, kinds, None, through=tuple(through), overrides=overrides, templates=tuple(templates))


def _check(kinds: tuple[object, ...]) -> None:
    if not kinds or not all(isinstance(kind, Kind) for kind in kinds):
        raise TypeError('name the kinds first, as in @plugin(Kind("acme.example", "*", "Sweep"))')
