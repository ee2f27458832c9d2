"""Explains what would become of manifests, without a cluster."""

from __future__ import annotations

from collections.abc import Sequence

from binder.admission.settings import SharingSettings
from binder.keys import SharingMode
from grouper.decision.decide import Decider
from grouper.model.decision import Decision, Outcome
from grouper.model.members import MemberSet
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.membership import GroupMembers, members_by_group
from grouper.plan.settle import settle
from grouper.plan.status import Basis, GangStatus, waits
from grouper.preview import Preview
from grouper.queues.checker import QueueChecker
from grouper.queues.choice import desired_queue
from kubeio.resources import Json
from podmuster.inspect.explain.explanation import Explanation
from podmuster.inspect.explain.review import problems

SHARING_ON = SharingSettings(SharingMode.NON_MEMORY_ENFORCED)


def from_manifests(
    decider: Decider,
    manifests: Sequence[Json],
    namespace: str,
    target: Target | None,
    *,
    scheduler: str = "",
    sharing: SharingSettings = SHARING_ON,
) -> Explanation:
    """`scheduler` stands for the label of each namespace that is not among the manifests."""
    preview, explanation = Preview(decider, manifests, namespace, scheduler), Explanation()
    samples, queues, pods = set(), QueueChecker(decider.targets), preview.decisions(target)
    for each in pods:
        decision = each.decision
        samples |= {decision.pod.uid} if each.is_sample else set()
        if group := explanation.add(decision, each.target):
            queue = desired_queue(group.target, decision.variant.desired)
            group.warn(queues.conflicts(decision, group.target, queue))
            group.note(each.caveat, "" if group.target.groups else _pod_keys(decision, group.target))
            if each.is_sample and decision.group and decision.group.per_pod:
                group.note("each pod gets a group like this, of its own")
        elif decision.outcome is Outcome.INVALID or (decision.outcome is Outcome.WAITING and not each.is_sample):
            explanation.failed = True
    for group in explanation.groups:
        if group.target.groups:
            plan = group.plan = _first_plan(decider, group.target, group.decisions, samples, preview)
            group.warn(problem for _, problem in plan.survey.warnings)
            group.warnings += (problem.message for problem in plan.survey.refused.values() if problem)
            group.waits = waits(GangStatus(None, Basis.PREVIEW), plan=plan)
    explanation.problems = problems(decider, manifests, pods, explanation, sharing)
    if explanation.groups:
        explanation.notes.append(
            "The UIDs in names are placeholders, unless the manifests have them. No queue was checked."
        )
    if preview.assumed_classes:
        explanation.notes.append(f"These PriorityClasses are assumed to exist: {', '.join(preview.assumed_classes)}.")
    if preview.templates and not explanation.decisions:
        explanation.notes.append(f"These make no pods until a workload uses them: {', '.join(preview.templates)}.")
    if preview.ignored:
        explanation.notes.append(f"Ignored, because no plugin knows them to make pods: {', '.join(preview.ignored)}.")
    return explanation


def _first_plan(
    decider: Decider, target: Target, decisions: list[Decision], samples: set[str], preview: Preview
) -> GroupPlan:
    """The plan for the pods in the manifests. A sample is not one of them, and only says what its workload asks for."""
    real = members_by_group(target, (each for each in decisions if each.pod.uid not in samples))
    sets = [*real.get(decisions[0].variant.desired.key, GroupMembers()).sets]
    sets += [MemberSet(each.variant) for each in decisions if each.pod.uid in samples]
    if not any(each.variant for each in sets):  # they have all ended
        sets = [MemberSet(decisions[0].variant)]
    plan = settle(decider, target, GroupMembers(sets), None, preview.reader)
    assert isinstance(plan, GroupPlan)
    return plan


def _pod_keys(decision: Decision, target: Target) -> str:
    patch = target.pod_patch(decision, decision.leaf)
    keys = patch.labels | patch.annotations | {f"spec.{field}": value for field, value in patch.spec.items()}
    return "each pod gets " + ", ".join(f"{key}={value}" for key, value in keys.items())
