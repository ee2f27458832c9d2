"""Words for the parts of a gang that several schedulers cannot hold. Each follows the scheduler's name in a warning."""

from __future__ import annotations

from collections.abc import Iterator

from grouper.model.decision import SchedulingPolicy
from grouper.model.flat import Choice, Flat


def lost_order(flat: Flat) -> Iterator[str]:
    if flat.postponed:
        yield f"cannot gang the subgroups that start later ({', '.join(flat.postponed[:3])}); only the first ones wait"


def lost_choice(choice: Choice) -> str:
    where = f" of {choice.parent}" if choice.parent else ""
    return f"cannot ask for any {choice.needed} of {len(choice.options)} subgroups{where}; it counts the smallest"


def lost_policy(policy: SchedulingPolicy) -> Iterator[str]:
    lost = {
        "preemptibility": policy.preemptibility,
        "preemption delay": policy.preemption_delay,
        "staleness grace period": policy.staleness_grace_period,
    }
    if names := [name for name, value in lost.items() if value]:
        yield f"has no field for the {' or '.join(names)}, which is dropped"
