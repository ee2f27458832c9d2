"""Explains what would become of manifests, without a cluster."""

from __future__ import annotations

from collections.abc import Sequence

from grouper.decision.decide import Decider
from grouper.model.decision import Decision, Outcome
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.members import MemberSet
from grouper.plan.waiting import Wait, WaitReason
from grouper.preview import Preview
from grouper.reconcile.membership import MembershipIndex
from kubeio.resources import Json
from podmuster.inspect.explain.explanation import Explanation


def from_manifests(decider: Decider, manifests: Sequence[Json], namespace: str, target: Target | None) -> Explanation:
    preview, explanation = Preview(decider, manifests, namespace), Explanation()
    samples = set()
    for each in preview.decisions(target):
        decision = each.decision
        samples |= {decision.pod.uid} if each.is_sample else set()
        if group := explanation.add(decision, each.target):
            group.note(each.caveat, "" if group.target.groups else _pod_keys(decision, group.target))
            if each.is_sample and decision.group and decision.group.per_pod:
                group.note("each pod gets a group like this, of its own")
        elif decision.outcome is Outcome.INVALID or (decision.outcome is Outcome.WAITING and not each.is_sample):
            explanation.failed = True
    for group in explanation.groups:
        if group.target.groups:
            plan = group.plan = _first_plan(group.decisions, samples, group.target, preview)
            group.note(*(problem.message for _, problem in plan.warnings))
            if plan.parts:
                group.waits = [wait for wait in plan.waiting if wait.reason is WaitReason.CONFLICT]
                group.waits += [
                    Wait(WaitReason.MEMBERS, f"a part that is not in the input: {text}") for text in plan.parts.unfilled
                ]
                group.waiting = [wait.message for wait in group.waits]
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


def _first_plan(decisions: list[Decision], samples: set[str], target: Target, preview: Preview) -> GroupPlan:
    """A sample stands for pods of any stage, and not for one that exists. Without real pods this is the first write."""
    index = MembershipIndex(target)
    for decision in decisions:
        if decision.pod.uid not in samples:
            index.record((decision.pod.namespace, decision.pod.name), decision.pod, decision)
    sets = next((state.sets for state in index.groups.values() if state.is_wanted), [])
    sets += [MemberSet(each.variant) for each in decisions if each.pod.uid in samples and each.variant.desired.part]
    return preview.plan(target, sets or [MemberSet(decisions[0].variant)])


def _pod_keys(decision: Decision, target: Target) -> str:
    patch = target.pod_patch(decision, decision.leaf)
    keys = patch.labels | patch.annotations | {f"spec.{field}": value for field, value in patch.spec.items()}
    return "each pod gets " + ", ".join(f"{key}={value}" for key, value in keys.items())
