"""The step after the plugin: the gang that a workload's labels and annotations ask for.

A setting that cannot be followed never refuses a pod. The pod gets its usual group, and its author a warning.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grouper.api import JOB, MAX_SUBGROUPS, POD, Gang, Group, Object, Plugin, parse_integer
from grouper.decision.demand import REPLICA_SET, demand_of, is_counted, is_ordered, ordinal_of, pods_at_once
from grouper.decision.metadata import part_labels
from grouper.decision.shortfalls import shortfalls
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.model.origins import first_label
from grouper.model.reads import Reader
from grouper.model.requests import (
    ALL,
    GANG_LABEL,
    GANG_ROLES,
    GANG_SIZE,
    MIN_MEMBER,
    ROLE_LABEL,
    GangRequest,
    Part,
    Roles,
    gang_of_roles,
)
from grouper.model.target import Target
from kubeio.names import is_label_value

IGNORED, UNSAFE = "GangSettingIgnored", "NoSafeGang"
_ORDERED = "creates each pod only when the one before is Ready; create it again with podManagementPolicy: Parallel"
_EMPTY_IT = "scale it to 0, wait until its pods have gone, and scale it up again"


class AnnotatedGroup(NamedTuple):
    """What replaces the plugin's group. It has a `request` or a `part`."""

    name: str
    owner: Object
    request: GangRequest | None = None
    part: Part | None = None


class _Setting(NamedTuple):
    key: str
    holder: Object
    origin: str

    @property
    def value(self) -> str:
        return self.holder.annotations[self.key]


class _Unusable(Exception):
    def __init__(self, reason: str, setting: _Setting, why: str) -> None:
        self.problem = Problem(reason, f"the {setting.origin} is {setting.value[:80]!r}, and is ignored: {why}")


def has_gang_keys(holders: Sequence[Object], target: Target) -> bool:
    """Most pods have none, and this is all that they pay."""
    keys = target.gang_annotations
    return any(GANG_LABEL in each.labels or not keys.isdisjoint(each.annotations) for each in holders)


@dataclass
class GangAnnotations:
    decision: Decision
    plugin: Plugin
    group: Group
    """The plugin's."""
    owners: Sequence[Object]
    """Nearest first, up to the one that selected the plugin."""
    target: Target
    is_shared: bool = False
    """As `DesiredGroup.is_shared`. A setting may then change the group's minimum, but not which pods are in it."""

    def annotated_group(self) -> AnnotatedGroup | None:
        """None if the plugin's group stands. What is ignored is added to the decision's problems."""
        try:
            gang = first_label(GANG_LABEL, self._holders, self.decision)
            if gang is None:
                self._ignore(self._settings(GANG_ROLES), f"it needs the label {GANG_LABEL}, which names the gang")
            elif self.is_shared:
                self._ignore_gang(*gang, f"{self._source} has a group that {self.target.name} made; {_EMPTY_IT}")
            else:
                return self._part_of(*gang)
            return self._gang_of_its_own() if self.target.groups else None
        except _Unusable as unusable:
            self.decision.problems.append(unusable.problem)
            return None

    def applied(self, annotated: AnnotatedGroup, desired: DesiredGroup, reader: Reader) -> DesiredGroup:
        """`desired` still has the gang that the plugin gives the workload."""
        decision = self.decision
        if request := annotated.request:
            desired = desired._replace(gang=Gang(request.asked), request=request)
            decision.demand = demand_of(desired.owner, request.ordinals)
            decision.problems += shortfalls(desired, reader)
            return desired
        assert annotated.part
        part = self._with_obstacle(annotated.part, desired.gang)
        gang, labels = gang_of_roles(part.roles), part_labels(desired.labels, part.gang, self.target.settings)
        decision.leaf = gang.leaf(part.leaf)
        return desired._replace(gang=gang, labels=labels, annotations={}, part=part)

    # Reading

    @property
    def _source(self) -> Object:
        return self.group.source or self.owners[-1]

    @property
    def _holders(self) -> list[Object]:
        """The workload, and then the pod, which stands for its template.

        A Deployment copies its annotations to its ReplicaSets and never removes them there, so those do not count.
        """
        below = [each for each in self.owners[:-1] if each.gvk != REPLICA_SET.gvk]
        return [*below, self.owners[-1], self.decision.pod]

    def _settings(self, *keys: str) -> list[_Setting]:
        """The one that counts is first."""
        return [
            _Setting(key, holder, f"annotation {key} on {self.decision.named(holder)}")
            for holder in dict.fromkeys(self._holders)
            for key in keys
            if key in holder.annotations
        ]

    def _ignore(self, settings: Sequence[_Setting], why: str) -> None:
        self.decision.problems += [_Unusable(IGNORED, each, why).problem for each in settings[:1]]

    def _ignore_gang(self, gang: str, origin: str, why: str) -> None:
        self.decision.problems.append(Problem(IGNORED, f"the {origin} is {gang!r}, and is ignored: {why}"))

    def _is_read_by_plugin(self, setting: _Setting) -> bool:
        uids = [each.uid for each in self.owners]
        up_to_source = uids[: uids.index(self._source.uid) + 1] if self._source.uid in uids else uids
        return setting.key in self.plugin.annotations and setting.holder.uid in up_to_source

    # A gang of one workload

    def _gang_of_its_own(self) -> AnnotatedGroup | None:
        minimums, sizes = self._settings(*self.target.min_member_keys), self._settings(GANG_SIZE)
        if minimums and sizes:
            raise _Unusable(IGNORED, sizes[0], f"it cannot go with the {minimums[0].origin}; remove one of them")
        if not (minimums or sizes):
            return None
        setting, *others = minimums or sizes
        is_plugins = self._is_read_by_plugin(setting)
        beaten = [each for each in others if each.value != setting.value]
        beaten = [each for each in beaten if not (is_plugins and self._is_read_by_plugin(each))]
        self._ignore(beaten, f"the {setting.origin} comes first; remove one of them")
        if is_plugins:
            return None
        if self._source.gvk == POD.gvk:
            why = f"the pod has no workload to form a gang with; give all the gang's pods the label {GANG_LABEL}"
            raise _Unusable(UNSAFE, setting, why)
        if not self.plugin.gang_by_annotation or self.group.name:
            raise _Unusable(
                IGNORED, setting, f"the gang of {self.owners[-1]} follows from its spec; remove the annotation"
            )
        asked = _count(setting, MAX_SUBGROUPS) if sizes else _count(setting, ALL, or_all=True)
        if asked > 1 and is_ordered(self.owners[0]):
            raise _Unusable(UNSAFE, setting, f"{self.owners[0]} {_ORDERED}")
        return self._block(setting, asked) if sizes else self._whole(setting, asked)

    def _whole(self, setting: _Setting, asked: int) -> AnnotatedGroup:
        # Each ReplicaSet is a gang of its own. In one group for all revisions, new pods that fit nowhere would block
        # the replacement of old ones.
        is_of_direct_owner = setting.holder is not self.owners[-1] and is_counted(self.owners[0])
        owner = self.owners[0] if self.group.per_pod or (is_of_direct_owner and not self.is_shared) else self._source
        if asked == ALL and pods_at_once(owner) is None:
            raise _Unusable(UNSAFE, setting, f"{owner} has no spec.replicas; set it to a number of pods")
        return AnnotatedGroup(Group.usual_name(owner), owner, GangRequest(asked, setting.origin))

    def _block(self, setting: _Setting, size: int) -> AnnotatedGroup:
        owner = self.owners[0]
        if (ordinal := ordinal_of(self.decision.pod, owner)) is None:
            why = f"only the pods of a StatefulSet or an Indexed Job have ordinals; use one of those, or {MIN_MEMBER}"
            raise _Unusable(UNSAFE, setting, why)
        if owner.gvk == JOB.gvk and size > (parallelism := owner.integer("spec.parallelism", 1)):
            raise _Unusable(
                UNSAFE, setting, f"{owner} runs only {parallelism} at once; raise its parallelism to {size}"
            )
        block = ordinal // size
        request = GangRequest(size, setting.origin, range(block * size, (block + 1) * size))
        return AnnotatedGroup(f"{Group.usual_name(owner)}-{block}", owner, request)

    # A gang across workloads

    def _part_of(self, gang: str, origin: str) -> AnnotatedGroup | None:
        stated, minimums = self._settings(GANG_ROLES), self._settings(*self.target.min_member_keys)
        role = (first_label(ROLE_LABEL, self._holders, self.decision) or ("",))[0]
        if stated:
            roles = _roles(stated[0])
            role = role or (roles[0][0] if len(roles) == 1 else "")
            self._ignore(minimums, f"{GANG_ROLES} gives the size of the gang {gang}; remove one of them")
        elif minimums:
            roles, role = (("", _count(minimums[0], ALL)),), ""
        else:
            remedy = f"add the annotation {GANG_ROLES}, such as trainer=4,store=2, or {MIN_MEMBER}"
            self._ignore_gang(gang, origin, f"nothing gives the gang's size; {remedy}")
            return None
        self._ignore(self._settings(GANG_SIZE), f"the workload is part of the gang {gang}; remove one of them")
        if is_ordered(self.owners[0]):
            problem = f"{self.owners[0]} counts as 1 pod in the gang {gang}, as it {_ORDERED}"
            self.decision.problems.append(Problem(UNSAFE, problem))
        part = Part(gang, roles, role)
        return AnnotatedGroup(part.group_name(self.decision.pod.namespace), self._source, part=part)

    def _with_obstacle(self, part: Part, own_gang: Gang) -> Part:
        group = self.group
        has_several_groups = not self.plugin.gang_by_annotation and (group.name or group.source or group.per_pod)
        if own_gang.subgroups or own_gang.is_staged or has_several_groups:
            why = f"it has subgroups, stages or several groups of its own; remove the label {GANG_LABEL}"
        elif part.role not in dict(part.roles):
            has = f"is {part.role!r}" if part.role else "is missing"
            why = f"its label {ROLE_LABEL} {has}; set it to one of {', '.join(dict(part.roles))}"
        else:
            return part
        return part._replace(obstacle=why)


def _count(setting: _Setting, most: int, *, or_all: bool = False) -> int:
    text = setting.value.strip().lower()
    number = ALL if or_all and text == "all" else parse_integer(text)
    if number is None or not 1 <= number <= most:
        raise _Unusable(IGNORED, setting, f"set it to {'all or ' if or_all else ''}a number of pods from 1 to {most}")
    return number


def _roles(setting: _Setting) -> Roles:
    entries = [entry.partition("=") for entry in setting.value.split(",") if entry.strip()]
    roles = {role.strip(): parse_integer(count.strip()) or 0 for role, _, count in entries}
    if not 0 < len(entries) == len(roles) <= MAX_SUBGROUPS or not all(
        is_label_value(role) and 1 <= count <= ALL for role, count in roles.items()
    ):
        remedy = "name each role once, with a number of pods from 1 up, as in trainer=4,store=2"
        raise _Unusable(IGNORED, setting, f"{remedy}. Until then this workload starts outside the gang")
    return tuple(sorted(roles.items()))
