"""A gang that labels make of several workloads. Each is a *part*, and fills a role. `parts` says which may join."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from grouper import marks
from grouper.api import JOB, POD, Gang, InvalidWorkload, Object
from grouper.model.decision import Decision, DesiredGroup, Variant
from grouper.model.flat import flatten
from grouper.model.groups import USER, ListsLeaves, Minimums
from grouper.model.members import Counts, Member, MemberSet
from grouper.model.problems import Problem
from grouper.model.reads import Reader, Search
from grouper.model.sizing import Progress, Sizing, Surroundings, Survey
from grouper.model.target import Target
from grouper.queues.choice import queue_label_of
from grouper.sizing import life, rollouts
from grouper.sizing.demand import Demand, demand_of, owner_by_reference
from grouper.sizing.parts import Applying, Part, PartDemand, Parts, conflict_with, gang_of_roles, join_parts
from kubeio.errors import Forbidden, NotServed
from kubeio.names import fit_subdomain
from kubeio.resources import Json, Key

HAS_OWN_SHAPE = f"it has subgroups, stages or several groups of its own; remove the label {marks.GANG_LABEL}"
"""Why a workload cannot be a part."""


@dataclass(frozen=True)
class AcrossWorkloads(Sizing):
    part: Part
    parts: Parts | None = field(default=None, compare=False)
    """The whole gang, once it has been surveyed."""
    own: Counts = field(default_factory=Counts, compare=False)
    """The pods of its parts."""
    strays: Counter[Member] = field(default_factory=Counter, compare=False)
    """The other pods that the scheduler counts in its group, such as those of an earlier run or of a part that left.

    Each raises its minimum by one. So none stands in for a pod of this run, and none keeps this run waiting.
    """

    precedence = 2
    has_several_owners = True
    advice_if_incomplete = (
        "Create any part that is missing. One that is created only after another runs, as by a Helm hook or an Argo "
        "step, never comes"
    )

    def applied(self, decision: Decision, desired: DesiredGroup, target: Target, reader: Reader) -> DesiredGroup:
        """`desired` with this gang in place of the plugin's. The decision gets the leaf of the pod's role."""
        has_own_shape = desired.gang.subgroups or desired.gang.is_staged
        part = self.part._replace(obstacle=HAS_OWN_SHAPE) if has_own_shape else self.part
        gang = gang_of_roles(part.roles)
        decision.leaf = gang.leaf(part.leaf)
        # The group takes only the labels that schedulers read. The rest describe one part, and not the gang.
        kept = USER, queue_label_of(target), target.settings.node_pool_label
        labels = {marks.GANG_LABEL: part.gang} | {key: desired.labels[key] for key in kept if key in desired.labels}
        return desired._replace(gang=gang, sizing=AcrossWorkloads(part), labels=labels, annotations={})

    def survey(
        self, variant: Variant, sets: Sequence[MemberSet], stored: Object | None, around: Surroundings
    ) -> Survey:
        namespace = variant.desired.namespace
        applying = [
            Applying(each, each.variant, each.variant.desired.sizing.part)
            for each in sets
            if each.variant and isinstance(each.variant.desired.sizing, AcrossWorkloads)
        ]
        rest = [
            each for each in sets if not (each.variant and isinstance(each.variant.desired.sizing, AcrossWorkloads))
        ]
        parts = join_parts(
            applying,
            stored,
            around.target,
            partial(_demand_of_part, variant.desired.key, around.target, around.reader),
            absent={member.leaf for each in rest for member in each.members if member.state == "absent"},
            rival=self._rival(namespace, stored, around),
        )
        own, strays = _counted(parts, sets, around.target)
        return Survey(
            replace(self, parts=parts, own=Counts(own), strays=strays),
            [*(own or [MemberSet(variant)]), MemberSet(None, strays)],
            parts.warnings,
            refused=parts.refused,
            is_vacant=not parts.sets,
            missing=parts.unfilled,
            obsolete=parts.obsolete,
            counts_on=parts.counts_on,
            has_strays=bool(strays),
        )

    def progress(self, desired: DesiredGroup, counts: Counts, stored: Minimums | None) -> Progress:
        if not (self.parts and self.parts.roles):
            return life.progress(desired.gang, counts, {}, stored)
        strays: Counter[str | None] = Counter()
        for member, count in self.strays.items():
            strays[member.leaf] += count
        gang, before = gang_of_roles(self.parts.roles), stored and _without(stored, strays)
        now = life.progress(gang, self.own, self.parts.remaining, before, follows_binds=True)
        return replace(now, gang=_on_top_of(now.gang, strays)) if strays else now

    def gates(self, decision: Decision, stored: Minimums | None) -> bool:
        """Gate every pod, as only the reconciler can compare its part with the others."""
        return True

    def metadata(self, desired: DesiredGroup) -> Json:
        return _metadata(self.parts) if self.parts else {}

    def conflict(self, variant: Variant, stored: Object | None, target: Target) -> Problem | None:
        return conflict_with(variant, self.part, stored, target)

    @property
    def role(self) -> str:
        return self.part.role

    def why_no_total(self, workload: Object) -> str:
        return f"{workload} is part of the gang {self.part.gang}, whose workloads come and go one by one"

    def _rival(self, namespace: str, stored: Object | None, around: Surroundings) -> str:
        """The name of another scheduler that has an older group of this gang, with pods.

        Each scheduler has groups and a reconciler of its own, so a part that names another one is in no plan here.
        """

        def age_rank(group: Object, of: Target) -> tuple[str, int]:
            return group.text("metadata.creationTimestamp"), around.schedulers.index(of)

        for other in (each for each in around.schedulers if each is not around.target):
            name = fit_subdomain(self.part.group_name(namespace), other.max_name_length)
            with contextlib.suppress(Forbidden, NotServed):
                theirs = other.stored_group(around.reader, namespace, name)
                if theirs and (stored is None or age_rank(theirs, other) < age_rank(stored, around.target)):
                    marked = around.reader.find(Search.annotated(POD.gvk, namespace, marks.GROUPED, name))
                    if any(other.group_of(pod) == name and not pod.finished for pod in marked):
                        return other.scheduler_name
        return ""


def while_idle(stored: Object, live: Sequence[Object], target: Target, reader: Reader) -> Json:
    """Keep the record of the parts up to date, so that the group knows when its run has ended."""
    assert target.groups
    if live:
        return {}
    record = join_parts(
        [], stored, target, partial(_demand_of_part, (stored.namespace, stored.name), target, reader)
    ).record
    if record == stored.annotations[marks.PARTS]:
        return {}
    return {"metadata": {"annotations": {marks.PARTS: record}}, "spec": target.groups.idle_spec()}


def _metadata(parts: Parts) -> Json:
    """A gang of pods without owners has a group without owners, which the garbage collector would never delete."""
    goes_with_its_pods = {} if parts.owners else {marks.DELETE_WHEN_EMPTY: "true"}
    return {"annotations": {marks.PARTS: parts.record, **goes_with_its_pods}, "ownerReferences": parts.owners}


def _demand_of_part(
    group: Key, target: Target, reader: Reader, reference: Json, known: Object | None, members: Counts
) -> PartDemand:
    """What a listed part wants. One that has gone, has left, or cannot be read wants no more pods than it has."""
    with contextlib.suppress(Forbidden, NotServed, InvalidWorkload):
        if owner := owner_by_reference(group[0], reader, reference, known):
            demand = demand_of(owner)
            has_succeeded = owner.gvk == JOB.gvk and owner.integer("status.succeeded", 0) > 0
            if members.live:
                runs_elsewhere = len(rollouts.bound_pods(owner, None, reader)) > members.bound.total()
                demand = demand._replace(is_rolling=rollouts.is_rolling(owner, reader), runs_elsewhere=runs_elsewhere)
            elif not demand.is_final and rollouts.has_left(owner, group[1], target, reader):
                demand = Demand(is_final=True)
            return PartDemand(demand, has_succeeded)
    return PartDemand(Demand(is_final=True))


def _counted(parts: Parts, sets: Sequence[MemberSet], target: Target) -> tuple[list[MemberSet], Counter[Member]]:
    """The members of the parts, and the strays. Parts may be thousands, so those that ask the same are merged."""
    merged: list[MemberSet] = []
    listed, strays = set(parts.sets), Counter[Member]()
    leaves = gang_of_roles(parts.roles).leaves if parts.roles and isinstance(target.groups, ListsLeaves) else ()
    for each in sets:
        if each in listed:
            same = next((other for other in merged if _terms(other) == _terms(each)), None)
            if same is None:
                merged.append(same := MemberSet(each.variant))
            same.members.update(each.members)
            continue
        for member, count in each.members.items():
            leaf = member.bound_in if member.state == "bound" else member.leaf
            is_counted = member.state == "bound" or (member.is_let_in and member.state != "absent")
            if is_counted and (leaf in leaves or not leaves):
                strays[member._replace(leaf=leaf if leaves else None, is_stray=False)] += count
    return merged, strays


def _without(stored: Minimums, strays: Counter[str | None]) -> Minimums:
    """The stored minimums, as far as they are for the gang's own pods."""
    leaves = stored.leaves and {leaf: max(minimum - strays[leaf], 0) for leaf, minimum in stored.leaves.items()}
    return Minimums(max(stored.total - strays[None], 0), leaves, stored.starting)


def _on_top_of(gang: Gang, strays: Counter[str | None]) -> Gang:
    """The gang with its minimums raised by the strays. Those in no leaf raise its total."""
    if strays[None]:
        return replace(gang, min_member=flatten(gang).minimum + strays[None], min_subgroups=None)
    raised = [replace(each, min_member=(each.min_member or 0) + strays[each.name]) for each in gang.subgroups]
    return replace(gang, subgroups=raised)


def _terms(members: MemberSet) -> tuple[object, ...]:
    assert members.variant
    desired = members.variant.desired
    return desired.policy, desired.defaulted, desired.labels, desired.annotations, desired.spec_fields
