"""A gang that labels make of several workloads. Each is a *part*, and fills a role. `parts` says which may join."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from grouper import marks
from grouper.api import POD, Object
from grouper.model.decision import Decision, DesiredGroup, Variant
from grouper.model.groups import USER, Minimums
from grouper.model.members import Counts, MemberSet
from grouper.model.problems import Problem
from grouper.model.reads import Reader, Search
from grouper.model.sizing import Progress, Sizing, Surroundings, Survey
from grouper.model.target import Target
from grouper.queues.choice import queue_label_of
from grouper.sizing import life
from grouper.sizing.demand import demand_by_reference
from grouper.sizing.parts import Applying, Part, Parts, conflict_with, gang_of_roles, join_parts
from kubeio.errors import Forbidden, NotServed
from kubeio.names import fit_subdomain
from kubeio.resources import Json

HAS_OWN_SHAPE = f"it has subgroups, stages or several groups of its own; remove the label {marks.GANG_LABEL}"
"""Why a workload cannot be a part."""


@dataclass(frozen=True)
class AcrossWorkloads(Sizing):
    part: Part
    parts: Parts | None = field(default=None, compare=False)
    """The whole gang, once it has been surveyed."""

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
        parts = join_parts(
            applying,
            stored,
            around.target,
            partial(demand_by_reference, namespace, around.reader),
            is_running=bool(Counts(sets).bound),
            rival=self._rival(namespace, stored, around),
        )
        return Survey(
            replace(self, parts=parts),
            _counted(parts, sets),
            parts.warnings,
            refused=parts.refused,
            is_vacant=not parts.sets,
            missing=parts.unfilled,
            obsolete=parts.obsolete,
        )

    def progress(self, desired: DesiredGroup, counts: Counts, stored: Minimums | None) -> Progress:
        if self.parts and self.parts.roles:
            gang = gang_of_roles(self.parts.roles)
            return life.progress(gang, counts, self.parts.remaining, stored, follows_binds=True)
        return life.progress(desired.gang, counts, {}, stored)

    def gates(self, decision: Decision, stored: Minimums | None) -> bool:
        """Gate every pod, as only the reconciler can compare its part with the others."""
        return True

    def metadata(self, desired: DesiredGroup) -> Json:
        parts = self.parts
        return {"annotations": {marks.PARTS: parts.record}, "ownerReferences": parts.owners} if parts else {}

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
    record = join_parts([], stored, target, partial(demand_by_reference, stored.namespace, reader)).record
    if record == stored.annotations[marks.PARTS]:
        return {}
    return {"metadata": {"annotations": {marks.PARTS: record}}, "spec": target.groups.idle_spec()}


def _counted(parts: Parts, sets: Sequence[MemberSet]) -> list[MemberSet]:
    """The members as a plan needs them. A gang may have thousands of parts, so those that ask the same are merged."""
    merged: list[MemberSet] = []
    listed = set(parts.sets)
    for each in (each for each in sets if each in listed):
        same = next((other for other in merged if _terms(other) == _terms(each)), None)
        if same is None:
            merged.append(same := MemberSet(each.variant))
        same.members.update(each.members)
    # The scheduler counts any pod that has a node, but none that is gated.
    others = MemberSet(None)
    for each in (each for each in sets if each not in listed):
        others.members.update({member: n for member, n in each.members.items() if member.state != "pending"})
    return [*(merged or [MemberSet(next(each.variant for each in sets if each.variant))]), others]


def _terms(members: MemberSet) -> tuple[object, ...]:
    assert members.variant
    desired = members.variant.desired
    is_leaving = members.variant.owner_is_terminating
    return is_leaving, desired.policy, desired.labels, desired.annotations, desired.spec_fields
