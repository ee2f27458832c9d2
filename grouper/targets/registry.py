"""Which writers are on."""

from __future__ import annotations

from grouper.settings import GrouperSettings
from grouper.targets.base import Writer
from grouper.targets.coscheduling import Coscheduling
from grouper.targets.kai import Kai
from grouper.targets.volcano import Volcano
from kubeio.errors import ConfigurationError


def writers(settings: GrouperSettings) -> dict[str, Writer]:
    """By scheduler name. An empty name turns a writer off."""
    named: list[tuple[str, Writer]] = [
        (settings.scheduler_name, Kai(settings)),
        (settings.volcano_scheduler_name, Volcano(settings)),
        (settings.coscheduling_scheduler_name, Coscheduling(settings)),
    ]
    chosen: dict[str, Writer] = {}
    for scheduler, writer in named:
        if scheduler and (rival := chosen.setdefault(scheduler, writer)) is not writer:
            raise ConfigurationError(
                f"{rival.name} and {writer.name} both have the scheduler name {scheduler}; change one"
            )
    return chosen
