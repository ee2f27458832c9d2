"""Warnings for a workload that gets a smaller gang than it asked for, now or during a rollout."""

from __future__ import annotations

from collections.abc import Iterator

from grouper.api import JOB, Object, parse_integer
from grouper.decision.demand import DEPLOYMENT, REPLICA_SET, latest, ordinal_count, pods_at_once
from grouper.model.decision import DesiredGroup, Problem
from grouper.model.reads import Reader
from grouper.model.requests import ALL

CAPPED = "GangCapped"


def shortfalls(desired: DesiredGroup, reader: Reader) -> Iterator[Problem]:
    assert desired.request
    asked, origin, ordinals = desired.request
    # A ReplicaSet is small for much of a rollout. What its author set is on the workload above it.
    is_revision = desired.owner.gvk == REPLICA_SET.gvk and desired.owner.owner_references
    workload = latest(desired.source if is_revision else desired.owner, desired.namespace, reader)
    if ordinals:
        if 0 < (left := (count := ordinal_count(workload)) - ordinals.start) < asked:
            has = f"{workload} has {count} pods, so its last gang has {left}"
            yield Problem(CAPPED, f"the {origin} asks for gangs of {asked}, but {has}; make that a multiple of {asked}")
    elif count := pods_at_once(workload) or 0:
        if count < asked < ALL:
            field = "parallelism and completions" if workload.gvk == JOB.gvk else "replicas"
            has = f"{workload} has {count} at once, so that is its gang"
            yield Problem(CAPPED, f"the {origin} asks for {asked} pods, but {has}; lower it, or raise the {field}")
        if (step := _rollout_step(workload, count)) < min(asked, count):
            rolls = f"a rolling update of {workload} replaces {step} at a time, and those start without the others"
            remedy = "if its pods work only together, set spec.strategy.type to Recreate"
            yield Problem("GangRollsInSteps", f"its gang has {min(asked, count)} pods, but {rolls}; {remedy}")


def _rollout_step(workload: Object, replicas: int) -> int:
    """How many new pods a rollout creates before the first of them must be Ready."""
    if workload.gvk != DEPLOYMENT.gvk or workload.text("spec.strategy.type") == "Recreate":
        return replicas
    limits = workload.part("spec.strategy.rollingUpdate").data

    def hundredths(field: str) -> int:
        text = str(limits.get(field, "25%"))
        return (parse_integer(text.removesuffix("%")) or 0) * (replicas if text.endswith("%") else 100)

    return max((hundredths("maxSurge") + 99) // 100 + hundredths("maxUnavailable") // 100, 1)
