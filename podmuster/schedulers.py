"""Says which of the schedulers that podmuster is told to serve are missing, and how to serve one that is there."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import NamedTuple

from grouper.decision.decide import Decider
from grouper.model.target import Target
from kubeio.discovery import Discovery
from kubeio.errors import NotServed
from kubeio.options import options_of


class Missing(NamedTuple):
    target: Target
    cause: str
    remedy: str


async def missing_schedulers(decider: Decider, discovery: Discovery) -> AsyncIterator[Missing]:
    present = [target for target in decider.targets if await _is_installed(target, discovery)]
    choices = " or ".join(f"scheduler={each.key()} for the {each.name} that is installed" for each in present)
    for target in (each for each in decider.reconciled if each.groups and each not in present):
        assert target.groups
        cause = f"{target.name} is not installed: the cluster has no {target.groups.resource}"
        otherwise = f"set the chart value {choices}" if choices else "pick another with the chart value scheduler"
        yield Missing(target, cause, f"install {target.name}, or {otherwise}")


async def _is_installed(target: Target, discovery: Discovery) -> bool:
    try:
        return bool(target.groups and await discovery.resolve(target.groups.kind.gvk))
    except NotServed:
        return False


def how_to_serve(decider: Decider, scheduler: str) -> str:
    """What an administrator must set so that the pods of this scheduler get gangs. Empty if it is not a known one."""
    for target in decider.targets:
        if scheduler and scheduler == target.usual_scheduler_name:
            setting = options_of(target)["scheduler_name"]
            return (
                f"turn {target.name} on with the chart value {setting.chart_value}={scheduler} (the flag "
                f"{setting.flag}), or with scheduler={target.key()} if it is the only one"
            )
    return ""
