"""Finds all that the webhooks would refuse or warn of in manifests, and all that would silently do nothing."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence

from binder.admission.mutate import mutated, random_suffix
from binder.admission.settings import SharingSettings
from binder.admission.validate import refusal
from binder.containers import is_fractional
from grouper import marks
from grouper.api import Topology, keys
from grouper.decision.decide import Decider
from grouper.decision.scope import DEFAULT_SCHEDULER
from grouper.hub import BUILT_IN
from grouper.model.decision import Decision, Outcome
from grouper.model.flat import flatten
from grouper.model.traits import QuotaSystem, UsesBinder
from grouper.preview import Previewed
from kubeio.resources import Gvk, Json
from podmuster.inspect.explain.explanation import Explanation
from podmuster.inspect.explain.misplaced_keys import Use, misplaced, pod_templates, uses_in
from podmuster.schedulers import how_to_serve


def problems(
    decider: Decider,
    manifests: Sequence[Json],
    pods: Sequence[Previewed],
    explanation: Explanation,
    sharing: SharingSettings,
) -> list[str]:
    uses = [use for raw in manifests for use in uses_in(raw)]
    found = [*misplaced(uses, decider), *_unread_levels(uses, explanation), *_missed_kinds(manifests, decider)]
    binders = [each.scheduler_name for each in decider.enabled if isinstance(each, UsesBinder)]
    for pod in pods:
        found += (
            f"{pod.decision.workload}: {text}" for text in (*_of_scheduler(pod, decider), *_of_share(pod, sharing))
        )
    for raw in manifests:  # not every template has a sample
        for template in pod_templates(raw):
            if template["metadata"].get("annotations") and template["spec"].get("schedulerName") in binders:
                found += (
                    f"{raw['kind']}/{raw['metadata'].get('name')}: {text}" for text in _refusals(template, sharing)
                )
    for decision in explanation.ungrouped:
        found += (problem.message for problem in decision.problems)
        found += [decision.reason] if decision.outcome is Outcome.INVALID else []
    targets: dict[tuple[str, str], set[str]] = {}
    for group in explanation.groups:
        found += [*group.warnings, *group.dropped]
        targets.setdefault(group.desired.key, set()).add(group.target.name)
        if len(names := targets[group.desired.key]) > 1:
            split = f"its pods name the schedulers of {' and '.join(sorted(names))}, so neither gets the whole gang"
            found.append(f"{group.decision.workload}: {split}; name the same one in each pod template")
    return list(dict.fromkeys(found))


def _missed_kinds(manifests: Sequence[Json], decider: Decider) -> Iterator[str]:
    """A plugin of the user's own that misspells its kind is never called, and the workload gets no gang."""
    for gvk in dict.fromkeys(Gvk.of(raw["apiVersion"], raw["kind"]) for raw in manifests):
        claimed = {each.kind: by for each, by in decider.hub.claims.items() if each.group == gvk.group}
        for kind in () if decider.hub.declares(gvk) else difflib.get_close_matches(gvk.kind, claimed, 1, 0.8):
            if claimed[kind].package != BUILT_IN:
                yield f"the plugin {claimed[kind]} is for the kind {kind}, and not for {gvk.kind}; correct one of them"


def _of_scheduler(pod: Previewed, decider: Decider) -> Iterator[str]:
    """A gang or a share that is asked of a scheduler which would not give it."""
    raw = pod.raw
    # A sample without containers is made up, and its operator may well name the scheduler.
    if pod.if_served is None or not raw.get("spec", {}).get("containers"):
        return
    if pod.if_served.pod.labels.get(marks.SCHEDULER) == DEFAULT_SCHEDULER:
        return
    quota_labels = {each.queue_label for each in decider.targets if isinstance(each, QuotaSystem)}
    is_rationed = any(quota_labels & each.labels.keys() for each in (pod.if_served.pod, *pod.if_served.chain))
    lost = (
        "no share of a GPU" if is_fractional(raw) else "no gang" if _is_gang(pod.if_served) and not is_rationed else ""
    )
    if lost:
        scheduler, served = raw["spec"].get("schedulerName") or DEFAULT_SCHEDULER, next(iter(decider.by_scheduler))
        remedy = how_to_serve(decider, scheduler) or f"set schedulerName: {served} in each pod template"
        if scheduler == DEFAULT_SCHEDULER:
            remedy += f", or label the namespace {marks.SCHEDULER}={served} (here: --namespace-scheduler)"
        yield f"pods with the scheduler {scheduler} get {lost}; {remedy}"


def _is_gang(decision: Decision) -> bool:
    desired = decision.desired
    return desired is not None and bool(desired.sizing.asked_by or flatten(desired.gang).minimum > 1)


def _of_share(pod: Previewed, sharing: SharingSettings) -> Iterator[str]:
    if isinstance(pod.target, UsesBinder):
        yield from _refusals(pod.raw, sharing)
    elif pod.raw and pod.target and not isinstance(pod.target, QuotaSystem) and is_fractional(pod.raw):
        yield f"{pod.target.name} gives no share of a GPU, so the pods would get none; ask for a whole one"


def _refusals(pod: Json, sharing: SharingSettings) -> Iterator[str]:
    try:
        reason = "containers" in pod.get("spec", ()) and refusal(mutated(pod, sharing, random_suffix()), None, sharing)
    except (AttributeError, KeyError, TypeError):  # no API server has checked the template's types
        reason = "its containers or its annotations have the wrong types; correct the pod template"
    if reason:
        yield f"its pods would be refused: {reason}"


def _unread_levels(uses: Sequence[Use], explanation: Explanation) -> Iterator[str]:
    """Where a level may stand depends on the kind. So this only sees whether any gang has got it."""
    placements: list[Topology | None] = []
    for group in explanation.groups:
        placements += (group.desired.policy.topology, *(each.topology for each in group.desired.gang.subgroups))
    got = {level for each in placements if each and each.name for level in (each.required, each.preferred)}
    level_keys = keys.REQUIRED_LEVEL, keys.PREFERRED_LEVEL, keys.SEGMENT_REQUIRED_LEVEL, keys.SEGMENT_PREFERRED_LEVEL
    for use in uses if explanation.groups else ():
        if use.key in level_keys and use.field == "annotations" and use.value and str(use.value) not in got:
            remedy = f"put it on the workload, beside {keys.TOPOLOGY}"
            yield f"the annotation {use.key} on {use.where} does nothing; {remedy}"
