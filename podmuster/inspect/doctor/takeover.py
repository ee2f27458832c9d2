"""What podmuster would do on taking over a cluster that KAI runs. It needs only the right to read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from binder.settings import BinderSettings
from binder.state import ClusterState, read_state
from binder.sync import forecast_first_sync
from grouper import marks
from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.hub import FLAT
from grouper.model.decision import Decision, Outcome
from grouper.model.groups import SHAPE, counted_leaf
from grouper.model.sizing import Limit
from grouper.model.target import Target, is_live
from grouper.plan.group_plan import GroupPlan
from grouper.plan.membership import members_by_group
from grouper.plan.settle import settle
from kubeio.client import Client
from kubeio.resources import Key
from kubeio.tasks import running
from podmuster.inspect.doctor.findings import Finding


async def dry_run(client: Client, decider: Decider, binder: BinderSettings) -> list[Finding]:
    store, findings = Store(client, decider), []
    async with running(store.run()):
        for target in decider.reconciled:
            findings += await _grouping(store, target)
    async with read_state(client, binder) as cluster:
        first_sync = list(_first_sync(cluster))
        findings += first_sync or [
            Finding("ok", "first sync", f"nothing would be deleted from {len(cluster.all_groups())} GPU groups")
        ]
    return findings


async def _grouping(store: Store, target: Target) -> list[Finding]:
    pods, groups = store.pods(target), store.groups(target)
    for cache in (pods, groups):
        await cache.first_fill()
    decisions = [await _decide(store, target, pod) for pod in list(pods.values())]
    plans: dict[Key, GroupPlan] = {}
    for key, members in members_by_group(target, decisions).items():
        if members.decisions:
            reader = CachedReader(store, members.decisions[0].variant.owner)
            plan = await reader.answer(partial(settle, store.decider, target, members, groups.get(key), reader))
            plans |= {key: plan} if isinstance(plan, GroupPlan) else {}
    findings: list[Finding] = []
    for key, plan in plans.items():
        findings += _group_findings(f"group {'/'.join(key)}", plan)
    decisions = [each for each in decisions if is_live(each.pod)]
    for decision in decisions:
        findings += _pod_findings(decision, target, plans.get(decision.desired.key) if decision.desired else None)
    findings = list(dict.fromkeys(findings))
    differences = sum(finding.level != "ok" for finding in findings)
    same = f"{len(decisions)} pods in {len(plans)} {target.name} groups; {differences} differences"
    return [*findings, Finding("ok", "grouping", same)]


async def _decide(store: Store, target: Target, pod: Object) -> Decision:
    return await CachedReader(store, pod).decide(target) if is_live(pod) else Decision(pod, Outcome.SKIPPED)


def _group_findings(about: str, plan: GroupPlan) -> Iterator[Finding]:
    if plan.stored is None:
        if plan.creates:
            yield Finding("warn", about, "would be created")
        return
    if held := plan.update.pinned:
        text = f"podmuster's rules give it another {' and '.join(held)}, which is not written while it runs"
        yield Finding("warn", about, text, "nothing; `podmuster explain` shows the difference")
    if Limit.GROWING in plan.progress.limits.values() and SHAPE not in held:
        text = "podmuster's rules give it a larger minimum, which is not written until that many pods run"
        yield Finding("warn", about, text, "nothing")
    if changes := list(_changes(plan.stored.data, plan.update.patch)):
        yield Finding("warn", about, f"would change: {'; '.join(changes)}")


def _changes(stored: object, patch: dict[str, object], path: str = "") -> Iterator[str]:
    for field, new in patch.items():
        old = stored.get(field) if isinstance(stored, dict) else None
        if isinstance(new, dict):
            yield from _changes(old, new, f"{path}{field}.")
        elif old != new and not field.startswith(marks.PREFIX):
            yield f"{path}{field} from {json.dumps(old)[:80]} to {json.dumps(new)[:80]}"


def _pod_findings(decision: Decision, target: Target, plan: GroupPlan | None) -> Iterator[Finding]:
    pod, current = decision.pod, target.group_of(decision.pod)
    about = f"pod {pod.namespace}/{pod.name}"
    for problem in decision.problems:
        yield Finding("warn", about, problem.message)
    if decision.match is FLAT:
        text = f"podmuster would look through {decision.workload}, but its group stays flat"
        yield Finding("warn", about, text, "nothing")
    if decision.inherited and decision.desired:
        yield Finding("ok", f"group {'/'.join(decision.desired.key)}", decision.inherited)
    if decision.outcome is Outcome.SKIPPED and decision.group:
        yield Finding("warn", about, f"podmuster's rules give it another group, but {decision.reason}", "nothing")
    elif decision.outcome in (Outcome.WAITING, Outcome.INVALID):
        yield Finding("warn", about, f"cannot be grouped, and would be left as it is: {decision.reason}")
    elif decision.desired and current != decision.desired.name:
        yield Finding("warn", about, f"would go from the group {current or '(none)'} to {decision.desired.name}")
    elif plan and (leaf := plan.placement.leaf_for(decision.leaf)) not in (
        None,
        counted_leaf(plan.resource, pod, leaf),
    ):
        yield Finding("warn", about, f"would be put in the subgroup {leaf}")


def _first_sync(state: ClusterState) -> Iterator[Finding]:
    forecast = forecast_first_sync(state)
    for reservation, cause in forecast.deleted_reservations:
        yield Finding("warn", f"reservation {reservation}", f"would be deleted as {cause}")
    for group, pods in forecast.unreserved_pods.items():
        for pod in pods:
            remedy, evicts = "check --resource-reservation-namespace", state.settings.evict_unreserved
            if not evicts or state.is_cordoned(pod.node):
                fate = "would be reported"
            elif group in forecast.mass_loss:
                fate = "would raise the mass-loss alarm"
            else:
                fate, remedy = "would be deleted", f"{remedy}, or start with --evict-unreserved=false"
            text = f"{fate}: its GPU group {group!r} has no working reservation"
            yield Finding("fail" if evicts else "warn", f"pod {pod}", text, remedy)
    for pod in forecast.pods_with_stray_labels:
        yield Finding("warn", f"pod {pod}", "has no BindRequest, so its GPU group labels and ConfigMaps would go")
