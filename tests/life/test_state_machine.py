"""Every kind of gang meets every event, in a seeded order, on the real API server. `invariants` has what must hold."""

import itertools
import os
from collections import Counter

import pytest

from grouper.cluster import eviction
from grouper.decision.decide import Decider
from grouper.plan import group_plan
from grouper.plan.placement import Placement
from grouper.sizing import across_workloads, life, parts
from grouper.sizing.demand import Demand
from tests.life.invariants import Violation
from tests.life.workloads import Deployment, JobSet, Parts, PyTorchJob, Shards, WholeJob
from tests.life.world import run

SEEDS = range(*map(int, os.environ.get("PODMUSTER_TEST_SEEDS", "0:18").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_invariants_hold(admin, proxy, seed):
    await run(admin, proxy, seed)


def without_strays(*arguments, counted=across_workloads._counted):
    return counted(*arguments)[0], Counter()


def without_an_end(*arguments, demand_of_part=across_workloads._demand_of_part):
    found = demand_of_part(*arguments)
    return found._replace(demand=Demand(2)) if found.demand.is_final else found


FAULTS = {
    "an earlier run's pods count": (Parts, across_workloads, "_counted", without_strays, "all or nothing"),
    "a part that has ended is waited for": (Parts, across_workloads, "_demand_of_part", without_an_end, "no hang"),
    "parts are not compared": (Parts, parts._Terms, "difference", lambda *_, **__: "", "all or nothing"),
    "the first pod's default stays": (
        PyTorchJob,
        group_plan.GroupPlan,
        "_with_stated",
        lambda _, desired: desired,
        "what is stated wins",
    ),
    "an empty workload asks for 1": (
        Deployment,
        Demand,
        "minimum",
        lambda self, asked, *_: min(asked, self.wanted or 1),
        "all or nothing",
    ),
    "a corrected StatefulSet asks for all": (Shards, Demand, "step", lambda *_, **__: None, "no hang"),
    "no pod is gated": (JobSet, Placement, "gates", lambda *_: False, "all or nothing"),
    "ended pods are counted": (JobSet, Decider, "remaining", lambda *_, **__: {}, "no hang"),
    "a waiting stage is not protected": (JobSet, group_plan, "NEVER_STALE", "", "no eviction"),
    "growth is asked for whole": (JobSet, life._Leaf, "is_starting", True, "what fits is added"),
    "a Job counts its evictions": (WholeJob, eviction, "JOB_FINALIZER", "another", "no workload fails"),
}


@pytest.mark.parametrize(("kind", "owner", "name", "broken", "invariant"), FAULTS.values(), ids=FAULTS)
async def test_a_grouper_that_is_broken_on_purpose_is_caught(
    admin, proxy, monkeypatch, kind, owner, name, broken, invariant
):
    """One fault can violate several invariants, and timing decides which comes first. So the others are passed over."""
    monkeypatch.setattr(owner, name, broken)
    for seed in itertools.count():
        try:
            await run(admin, proxy, seed, kind)
        except Violation as violation:
            if violation.invariant == invariant:
                return
        assert seed < 60, f"no run violated {invariant!r}"
