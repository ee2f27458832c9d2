"""What podmuster would do on taking over a cluster that KAI runs. It needs only the right to read."""

from __future__ import annotations

import json
from collections.abc import Iterator

from binder.cluster import Cluster
from binder.settings import Settings
from binder.sync import surplus
from grouper import marks
from grouper.cluster.inquiry import Inquiry
from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.decision.result import Decision, Outcome
from grouper.reconcile.groups import planned_update
from grouper.reconcile.roster import Roster
from grouper.targets.base import Writer
from kubeio.client import Client
from kubeio.tasks import running
from podmuster.inspect.doctor.findings import Finding
from podmuster.inspect.gpus import binders_view


async def rehearse(client: Client, decider: Decider, binder: Settings) -> list[Finding]:
    store, findings = Store(client, decider), []
    async with running(store.run()):
        for writer in decider.writers.values():
            findings += await _grouping(store, writer)
    async with binders_view(client, binder) as cluster:
        first_sync = list(_first_sync(cluster))
        findings += first_sync or [
            Finding("ok", "first sync", f"nothing would be deleted from {len(cluster.all_groups())} GPU groups")
        ]
    return findings


async def _grouping(store: Store, writer: Writer) -> list[Finding]:
    pods, groups = store.pods(writer), store.groups(writer)
    for cache in (pods, groups):
        await cache.first_fill()
    roster, decisions = Roster(), []
    for key, pod in list(pods.items()):
        if not (pod.finished or pod.terminating):
            decisions.append(await Inquiry(store, pod).decide(writer))
            roster.seat(key, decisions[-1])
    findings, held_shapes = [], set()
    for key, circle in roster.circles.items():
        about = f"group {'/'.join(key)}"
        if (stored := groups.get(key)) is None:
            findings += [] if circle.wishes[0].ending else [Finding("warn", about, "would be created")]
            continue
        plan = planned_update(store, writer, stored, circle)
        held_shapes |= {key} if "shape" in plan.held else set()
        if plan.held:
            text = f"podmuster's rules give it another {' and '.join(plan.held)}, which is not written while it runs"
            findings.append(Finding("warn", about, text, "nothing; `podmuster explain` shows the difference"))
        if changes := list(_changes(stored.data, plan.patch)):
            findings.append(Finding("warn", about, f"would change: {'; '.join(changes)}"))
    for decision in decisions:
        is_held = decision.blueprint is not None and (decision.pod.namespace, decision.blueprint.name) in held_shapes
        findings += _pod_findings(decision, writer, is_held=is_held)
    same = f"{len(decisions)} pods in {len(roster.circles)} {writer.name} groups; {len(findings)} differences"
    return [*findings, Finding("ok", "grouping", same)]


def _changes(stored: object, patch: dict[str, object], path: str = "") -> Iterator[str]:
    for field, new in patch.items():
        old = stored.get(field) if isinstance(stored, dict) else None
        if isinstance(new, dict):
            yield from _changes(old, new, f"{path}{field}.")
        elif old != new and not field.startswith(marks.PREFIX):
            yield f"{path}{field} from {json.dumps(old)[:80]} to {json.dumps(new)[:80]}"


def _pod_findings(decision: Decision, writer: Writer, *, is_held: bool) -> Iterator[Finding]:
    pod, current = decision.pod, writer.group_of(decision.pod)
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
    elif decision.blueprint and current != decision.blueprint.name:
        yield Finding("warn", about, f"would go from the group {current or '(none)'} to {decision.blueprint.name}")
    elif (
        decision.blueprint
        and not is_held
        and writer.membership(decision.blueprint.name, decision.leaf).missing_from(pod)
    ):
        yield Finding("warn", about, f"would be put in the subgroup {decision.leaf}")


def _first_sync(cluster: Cluster) -> Iterator[Finding]:
    settings = cluster.settings
    exposed = {
        group: pods
        for group in cluster.all_groups()
        if (pods := [pod for pod in cluster.exposed(group) if pod.scheduler == settings.scheduler_name])
    }
    for group in cluster.all_groups():
        for reservation, cause in surplus(cluster, group):
            yield Finding("warn", f"reservation {reservation}", f"would be deleted as {cause}")
            if cause == "failed" and len(cluster.reservations(group)) == 1:
                exposed[group] = [pod for pod in cluster.consumers(group) if pod.phase == "Running"]
    fate = "would be deleted" if len(exposed) < settings.mass_loss else "would raise the mass-loss alarm"
    remedy = "check --resource-reservation-namespace, or start with --evict-unreserved=false"
    for group, pods in exposed.items():
        for pod in pods:
            yield Finding("fail", f"pod {pod}", f"{fate}: its GPU group {group!r} has no working reservation", remedy)
    for pod in filter(cluster.has_stray_labels, cluster.pods.values()):
        yield Finding("warn", f"pod {pod}", "has no BindRequest, so its GPU group labels and ConfigMaps would go")
