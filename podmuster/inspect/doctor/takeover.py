"""What podmuster would do on taking over a cluster that KAI runs. It needs only the right to read."""

from __future__ import annotations

import json
from collections.abc import Iterator

from binder.settings import BinderSettings
from binder.state import ClusterState, read_state
from binder.sync import forecast_first_sync
from grouper import marks
from grouper.cluster.planner import Planner, reassign_leaf_for_winner
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.model.decision import Decision, Outcome
from grouper.model.groups import SHAPE
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.life import Limit
from grouper.reconcile.membership import MembershipIndex
from kubeio.client import Client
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
    index, decisions = MembershipIndex(target), {}
    for key, pod in list(pods.items()):
        if not (pod.finished or pod.terminating):
            decisions[key] = await CachedReader(store, pod).decide(target)
        index.record(key, pod, decisions.get(key))
    plans = {
        key: await Planner(store, target).plan(state.sets) for key, state in index.groups.items() if state.is_wanted
    }
    findings = [finding for key, plan in plans.items() for finding in _group_findings(f"group {'/'.join(key)}", plan)]
    for key, decision in decisions.items():
        if plan := plans[index.pods[key].group] if decision.desired else None:
            await reassign_leaf_for_winner(decision, plan, CachedReader(store, decision.pod))
        findings += _pod_findings(decision, target, plan)
    differences = sum(finding.level != "ok" for finding in findings)
    same = f"{len(decisions)} pods in {len(plans)} {target.name} groups; {differences} differences"
    return [*findings, Finding("ok", "grouping", same)]


def _group_findings(about: str, plan: GroupPlan) -> Iterator[Finding]:
    if plan.stored is None:
        if not plan.winner.owner_is_terminating:
            yield Finding("warn", about, "would be created")
        return
    if (desired := plan.winner.desired).is_shared:
        text = f"is shared by all pods of {desired.owner}, and new ones would join it for as long as it has pods"
        yield Finding("ok", about, text)
    if held := plan.update.held:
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
    if decision.stays_flat:
        yield Finding(
            "warn", about, f"podmuster would look through {decision.workload}, but its group stays flat", "nothing"
        )
    if decision.outcome is Outcome.SKIPPED and decision.group:
        yield Finding("warn", about, f"podmuster's rules give it another group, but {decision.reason}", "nothing")
    elif decision.outcome in (Outcome.WAITING, Outcome.INVALID):
        yield Finding("warn", about, f"cannot be grouped, and would be left as it is: {decision.reason}")
    elif decision.desired and current != decision.desired.name:
        yield Finding("warn", about, f"would go from the group {current or '(none)'} to {decision.desired.name}")
    elif plan and (leaf := plan.leaf_for(decision.leaf)) not in (None, plan.resource.leaf_of(pod, leaf)):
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
