"""What a binder's first sync would delete, if it started now."""

from __future__ import annotations

from typing import NamedTuple

from binder.evictions import has_vanished_reservation
from binder.model import Pod
from binder.state import ClusterState
from binder.sync import surplus


class Forecast(NamedTuple):
    deleted_reservations: list[tuple[Pod, str]]
    """Each with the cause."""
    unreserved_pods: dict[str, list[Pod]]
    """The running pods that have no working reservation, by GPU group."""
    mass_loss: set[str]
    """The groups among those whose pods would be spared, as they are too many."""
    pods_with_stray_labels: list[Pod]


def forecast_first_sync(state: ClusterState) -> Forecast:
    deleted: list[tuple[Pod, str]] = []
    unreserved = {}
    for group in state.all_groups():
        deleted += surplus(state, group)
        if pods := [pod for pod in state.unreserved_pods(group) if pod.scheduler == state.settings.scheduler_name]:
            unreserved[group] = pods
    vanished = {group for group in unreserved if has_vanished_reservation(state, group)}
    stray = list(filter(state.has_stray_labels, state.pods.values()))
    return Forecast(deleted, unreserved, vanished if len(vanished) >= state.settings.mass_loss else set(), stray)
