"""What PodDisruptionBudgets allow. The Eviction API tells that only pod by pod, which could leave half a gang."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

from kubeio.resources import Json, has_condition, key_of
from kubeio.selectors import selects_labels


def allowed(budget: Json) -> int:
    """How many evictions a budget allows now. It allows none until its controller has seen its latest spec."""
    status = budget.get("status", {})
    is_current = status.get("observedGeneration", 0) >= budget["metadata"].get("generation", 0)
    return int(status.get("disruptionsAllowed", 0)) if is_current else 0


def used_by(pods: Iterable[Json], budgets: Iterable[Json]) -> Counter[Hashable]:
    """How many evictions of each budget these pods of its namespace would use."""
    running = [pod for pod in pods if pod["status"].get("phase") == "Running"]
    return Counter(key_of(budget) for budget in budgets for pod in running if _protects(budget, pod))


def _protects(budget: Json, pod: Json) -> bool:
    spec, status = budget["spec"], budget.get("status", {})
    if spec.get("selector") is None or not selects_labels(spec["selector"], pod["metadata"].get("labels") or {}):
        return False
    is_met = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
    return has_condition(pod, "Ready") or not (is_met or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow")
