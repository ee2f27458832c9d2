"""Reads what a `GroupPlan` needs besides the members and the stored group. Like a decision, it never waits."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial

from grouper import marks
from grouper.api import POD, InvalidWorkload, NotYet, Object
from grouper.decision.decide import Decider
from grouper.decision.demand import demand_of, latest, runs_elsewhere
from grouper.decision.plugin_call import PluginFault
from grouper.decision.shortfalls import shortfalls
from grouper.model.decision import CANNOT_GROUP, DesiredGroup, Problem
from grouper.model.reads import Get, Reader, Search
from grouper.model.requests import Demand
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan, current_variants
from grouper.plan.members import Counts, MemberSet
from grouper.plan.parts import join_parts, plan_sets
from kubeio.errors import Forbidden, NotServed
from kubeio.names import fit_subdomain
from kubeio.resources import Gvk, Json


def plan_group(
    decider: Decider, target: Target, sets: Sequence[MemberSet], stored: Object | None, reader: Reader
) -> GroupPlan:
    if part := next((each.variant.desired for each in sets if each.variant and each.variant.desired.part), None):
        rival = _rival(decider, target, part, stored, reader)
        parts = join_parts(sets, stored, target, partial(demand_of_part, part.namespace, reader), rival)
        stored = None if parts.obsolete else stored
        return GroupPlan(target, plan_sets(parts, sets), stored, parts=parts, warnings=parts.warnings)
    variants = current_variants(sets)
    variant = next((each for each in variants if each.desired.request), variants[0])
    desired = variant.desired
    try:
        if not desired.request:
            return GroupPlan(target, sets, stored, decider.remaining(variant, target, reader))
        demand = demand_of(latest(desired.owner, desired.namespace, reader), desired.request.ordinals)
        if not Counts(sets).bound and runs_elsewhere(desired, target, reader):
            demand = demand._replace(runs_elsewhere=True)
        warnings = [(variant.workload, problem) for problem in shortfalls(desired, reader)]
        return GroupPlan(target, sets, stored, demand=demand, warnings=warnings)
    except (InvalidWorkload, NotYet, PluginFault, Forbidden, NotServed) as error:
        message = f"the pods that can still exist cannot be counted, so the others may wait for too many: {error}"
        demand = demand_of(desired.owner, desired.request.ordinals) if desired.request else Demand()
        return GroupPlan(
            target, sets, stored, demand=demand, warnings=[(variant.workload, Problem(CANNOT_GROUP, message))]
        )


def demand_of_part(namespace: str, reader: Reader, reference: Json, known: Object | None) -> Demand:
    """A part that is gone, or cannot be read, wants no more pods than it has."""
    gvk = Gvk.of(reference["apiVersion"], reference["kind"])
    with contextlib.suppress(Forbidden, NotServed, InvalidWorkload):
        read = Get(gvk, namespace, reference["name"])
        found = None if gvk == POD.gvk else reader.get(read, uid=reference["uid"], confirm=False)
        if owner := found if found and found.uid == reference["uid"] else known:
            return demand_of(owner)
    return Demand(is_final=True)


def _rival(decider: Decider, target: Target, desired: DesiredGroup, stored: Object | None, reader: Reader) -> str:
    """Each scheduler has groups and a reconciler of its own, so a part that names another one is in no plan here."""

    def age_rank(group: Object, of: Target) -> tuple[str, int]:
        return group.text("metadata.creationTimestamp"), decider.targets.index(of)

    assert desired.part
    for other in (each for each in decider.reconciled if each is not target):
        name = fit_subdomain(desired.part.group_name(desired.namespace), other.max_name_length)
        with contextlib.suppress(Forbidden, NotServed):
            theirs = other.stored_group(reader, desired.namespace, name)
            if theirs and (stored is None or age_rank(theirs, other) < age_rank(stored, target)):
                marked = Search(POD.gvk, desired.namespace, (("metadata", "annotations", marks.GROUPED),), (name,))
                if any(other.group_of(pod) == name and not pod.finished for pod in reader.find(marked)):
                    return other.scheduler_name
    return ""
