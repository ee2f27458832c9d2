"""What a binder's first sync would delete, if it started now."""

from __future__ import annotations

from typing import NamedTuple

from binder.model import Pod
from binder.state import ClusterState
from binder.sync import surplus


class Forecast(NamedTuple):
    deleted_reservations: list[tuple[Pod, str]]
    """Each with the cause."""
    unreserved_pods: dict[str, list[Pod]]
    """The running pods that have no working reservation, by GPU group."""
    is_mass_loss: bool
    pods_with_stray_labels: list[Pod]


def forecast_first_sync(state: ClusterState) -> Forecast:
    deleted, unreserved = [], {}
    for group in state.all_groups():
        doomed = list(surplus(state, group))
        deleted += doomed
        loses_its_only_one = [cause for _, cause in doomed] == ["failed"] and len(state.reservations(group)) == 1
        running = (pod for pod in state.consumers(group) if pod.phase == "Running")
        candidates = running if loses_its_only_one else state.unreserved_pods(group)
        if pods := [pod for pod in candidates if pod.scheduler == state.settings.scheduler_name]:
            unreserved[group] = pods
    stray = list(filter(state.has_stray_labels, state.pods.values()))
    return Forecast(deleted, unreserved, len(unreserved) >= state.settings.mass_loss, stray)
