"""Reads the labels and annotations by which a workload asks for a gang, in place of the one from its plugin.

A setting that cannot be followed never refuses a pod. The pod gets its usual group, and its author a warning.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from grouper.api import JOB, MAX_SUBGROUPS, POD, Group, Object, Plugin, Topology, keys, parse_integer
from grouper.marks import GANG_LABEL, GANG_ROLES, GANG_SIZE, MIN_MEMBER, ROLE_LABEL
from grouper.model.decision import Decision
from grouper.model.origins import first_label
from grouper.model.problems import Problem, Reason
from grouper.model.target import Target
from grouper.model.traits import HasPlaceholder
from grouper.sizing.across_workloads import HAS_OWN_SHAPE, AcrossWorkloads
from grouper.sizing.demand import REPLICA_SET, is_counted, is_ordered, pods_at_once
from grouper.sizing.ordinals import STATEFUL_SET, ordinal_of
from grouper.sizing.parts import Part, Roles
from grouper.sizing.requested import ALL, Requested
from grouper.sizing.rollouts import is_outdated
from kubeio.names import fit_subdomain, is_label_value

IGNORED, UNSAFE = Reason.SETTING_IGNORED, Reason.NO_SAFE_GANG
_ORDERED = "creates each pod only when the one before is Ready; create it again with podManagementPolicy: Parallel"
_EMPTY_IT = "scale it to 0, wait until its pods have gone, and scale it up again"


class AnnotatedGroup(NamedTuple):
    """What replaces the plugin's group. `sizing.applied` then replaces the plugin's gang."""

    name: str
    owner: Object
    sizing: Requested | AcrossWorkloads
    delete_when_empty: bool = False

    @property
    def part_of(self) -> tuple[str, str | None] | None:
        """The group and the leaf, if they are those of a gang across workloads."""
        return (self.name, self.sizing.part.leaf) if isinstance(self.sizing, AcrossWorkloads) else None


def read_annotations(decision: Decision, group: Group, target: Target, *, is_fixed: bool) -> AnnotatedGroup | None:
    """The gang that the pod or its owners ask for, or None if the plugin's `group` stands.

    Whatever is ignored is added to the decision's problems. With `is_fixed`, a setting may change the group's minimum,
    but not which pods are in it.
    """
    assert decision.match
    annotations, found = _gang_annotations(type(target)), None
    for holder in (*decision.owners, decision.pod):
        if GANG_LABEL in holder.labels or not annotations.isdisjoint(holder.annotations):
            found = _Reading(
                decision, decision.match.plugin, group, decision.owners, target, is_fixed
            ).annotated_group()
            break
    return found if is_fixed else _apart_if_outdated(decision, found, target)


def _apart_if_outdated(decision: Decision, usual: AnnotatedGroup | None, target: Target) -> AnnotatedGroup | None:
    """The group for a waiting pod of a revision that is being replaced, if it would share one with its replacements.

    A scheduler may try a group's oldest pod first, so one that fits nowhere would keep the corrected ones waiting.
    """
    assert decision.match
    pod, direct = decision.pod, decision.owners[0]
    has_all_revisions = usual.owner is not direct or direct.gvk == STATEFUL_SET if usual else direct.gvk == STATEFUL_SET
    if not (has_all_revisions and target.groups and (usual or decision.match.plugin.default_group)):
        return usual
    owner, asked = usual.owner if usual else direct, usual.sizing if usual else Requested(1, "")
    is_whole = not isinstance(asked, Requested) or asked.ordinals is None
    name = f"{Group.usual_name(owner) if is_whole or not usual else usual.name}-outdated"
    if pod.text("spec.nodeName"):
        is_apart = target.group_of(pod) == fit_subdomain(name, target.max_name_length)
    else:
        is_apart = is_outdated(pod, decision.owners)
    if not is_apart:
        return usual
    decision.notes.append(f"it is of a revision that {owner} is replacing, so it waits apart from the new pods")
    asked = asked if isinstance(asked, Requested) else Requested(ALL, "")
    sizing = Requested(1 if asked.asked == 1 else ALL, asked.origin, asked.ordinals, is_outdated=True)
    return AnnotatedGroup(name, owner, sizing, delete_when_empty=True)


def _min_member_keys(target: type[Target]) -> tuple[str, ...]:
    """The annotations that give a minimum, in the order in which they count."""
    own = target.min_member_aliases if issubclass(target, HasPlaceholder) else ()
    return MIN_MEMBER, keys.MIN_MEMBER, "kai.scheduler/min-member", *own


@cache
def _gang_annotations(target: type[Target]) -> frozenset[str]:
    return frozenset((*_min_member_keys(target), GANG_SIZE, GANG_ROLES, keys.REQUIRED_LEVEL))


class _Setting(NamedTuple):
    key: str
    holder: Object
    origin: str

    @property
    def value(self) -> str:
        return self.holder.annotations[self.key]


class _Unusable(Exception):
    def __init__(self, reason: Reason, setting: _Setting, why: str) -> None:
        self.problem = Problem(reason, f"the {setting.origin} is {setting.value[:80]!r}, and is ignored: {why}")


@dataclass
class _Reading:
    """The gang labels and annotations of one pod and its owners."""

    decision: Decision
    plugin: Plugin
    group: Group
    """The one that the plugin gave."""
    owners: Sequence[Object]
    """Nearest first, up to the one that selected the plugin."""
    target: Target
    is_fixed: bool

    def annotated_group(self) -> AnnotatedGroup | None:
        try:
            gang = first_label(GANG_LABEL, self._holders, self.decision)
            if gang is None:
                self._ignore(self._settings(GANG_ROLES), f"it needs the label {GANG_LABEL}, which names the gang")
            elif self.is_fixed:
                self._ignore_gang(*gang, f"{self._source} has a group that {self.target.name} made; {_EMPTY_IT}")
            else:
                return self._part_of(*gang)
            return self._gang_of_its_own() if self.target.groups else None
        except _Unusable as unusable:
            self.decision.problems.append(unusable.problem)
            return None

    # Reading

    @property
    def _source(self) -> Object:
        return self.group.source or self.owners[-1]

    @property
    def _holders(self) -> list[Object]:
        """Whose settings count: the owners, nearest first, and then the pod, which stands for its template.

        A Deployment copies its annotations to its ReplicaSets and never removes them there, so those do not count.
        """
        below = [each for each in self.owners[:-1] if each.gvk != REPLICA_SET.gvk]
        return [*below, self.owners[-1], self.decision.pod]

    def _settings(self, *wanted: str) -> list[_Setting]:
        """Each place where one of these annotations is set. The one that counts is first."""
        return [
            _Setting(key, holder, f"annotation {key} on {self.decision.named(holder)}")
            for holder in dict.fromkeys(self._holders)
            for key in wanted
            if key in holder.annotations
        ]

    def _ignore(self, settings: Sequence[_Setting], why: str) -> None:
        self.decision.problems += [_Unusable(IGNORED, each, why).problem for each in settings[:1]]

    def _ignore_gang(self, gang: str, origin: str, why: str) -> None:
        self.decision.problems.append(Problem(IGNORED, f"the {origin} is {gang!r}, and is ignored: {why}"))

    def _is_read_by_plugin(self, setting: _Setting) -> bool:
        """Whether the plugin has given this annotation its own meaning, so that it is not applied here."""
        uids = [each.uid for each in self.owners]
        up_to_source = uids[: uids.index(self._source.uid) + 1] if self._source.uid in uids else uids
        return setting.key in self.plugin.annotations and setting.holder.uid in up_to_source

    # A gang of one workload

    def _gang_of_its_own(self) -> AnnotatedGroup | None:
        minimums, sizes = self._settings(*_min_member_keys(type(self.target))), self._settings(GANG_SIZE)
        if minimums and sizes:
            raise _Unusable(IGNORED, sizes[0], f"it cannot go with the {minimums[0].origin}; remove one of them")
        if not (minimums or sizes):
            return self._implied_by_its_level()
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

    def _implied_by_its_level(self) -> AnnotatedGroup | None:
        """All the workload's pods, if it requires a topology level. With a minimum of 1, a domain is picked for one."""
        holders = self.owners if self.plugin.whole_chain else [self._source]
        source = next((each for each in reversed(holders) if keys.REQUIRED_LEVEL in each.annotations), self._source)
        topology = Topology.placement(source.annotations)
        is_open = self.plugin.gang_by_annotation and not self.group.name and is_counted(source)
        if not (topology.name and topology.required and is_open) or pods_at_once(source) == 1:
            return None
        origin = f"annotation {keys.REQUIRED_LEVEL} on {source}"
        if self.group.per_pod:
            why = f"each pod has a group of its own; set {MIN_MEMBER}: all, to keep them together"
        elif is_ordered(source):
            why = f"{source} {_ORDERED}"
        else:
            return AnnotatedGroup(Group.usual_name(source), source, Requested(ALL, origin))
        message = f"the {origin} picks a domain for one pod, which may be too small for the rest, as {why}"
        self.decision.problems.append(Problem(Reason.TOPOLOGY_NOT_ENFORCED, message))
        return None

    def _whole(self, setting: _Setting, asked: int) -> AnnotatedGroup:
        # Each ReplicaSet is a gang of its own. In one group for all revisions, new pods that fit nowhere would block
        # the replacement of old ones.
        is_of_direct_owner = setting.holder is not self.owners[-1] and is_counted(self.owners[0])
        owner = self.owners[0] if self.group.per_pod or (is_of_direct_owner and not self.is_fixed) else self._source
        if asked == ALL and pods_at_once(owner) is None:
            raise _Unusable(UNSAFE, setting, f"{owner} has no spec.replicas; set it to a number of pods")
        return AnnotatedGroup(Group.usual_name(owner), owner, Requested(asked, setting.origin))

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
        sizing = Requested(size, setting.origin, range(block * size, (block + 1) * size))
        return AnnotatedGroup(f"{Group.usual_name(owner)}-{block}", owner, sizing, delete_when_empty=True)

    # A gang across workloads

    def _part_of(self, gang: str, origin: str) -> AnnotatedGroup | None:
        stated, minimums = self._settings(GANG_ROLES), self._settings(*_min_member_keys(type(self.target)))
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
        part = Part(gang, roles, role, self._obstacle(roles, role))
        return AnnotatedGroup(part.group_name(self.decision.pod.namespace), self._source, AcrossWorkloads(part))

    def _obstacle(self, roles: Roles, role: str) -> str:
        """Why the workload cannot be a part, if its plugin's group or its role shows that."""
        group = self.group
        if not self.plugin.gang_by_annotation and (group.name or group.source or group.per_pod):
            return HAS_OWN_SHAPE
        if role not in dict(roles):
            has = f"is {role!r}" if role else "is missing"
            return f"its label {ROLE_LABEL} {has}; set it to one of {', '.join(dict(roles))}"
        return ""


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
