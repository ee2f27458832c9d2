"""The one list of targets. Their flags, RBAC, webhooks and chart values are all generated from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from grouper.model.target import Target
from grouper.settings import GrouperSettings
from grouper.targets.coscheduling import Coscheduling
from grouper.targets.kai import Kai
from grouper.targets.koordinator import Koordinator
from grouper.targets.kueue import Kueue
from grouper.targets.volcano import Volcano

TARGETS: list[type[Target]] = [Kai, Volcano, Coscheduling, Koordinator, Kueue]
"""The first one is enabled by default, and is the one that the plugin test kit writes for."""

TargetOptions = Mapping[str, Mapping[str, Any]]
"""The targets' own settings: by the target's key, and then by the name of the field."""


def configured(settings: GrouperSettings, options: TargetOptions | None = None) -> list[Target]:
    """Builds every target, enabled or not. A setting that `options` leaves out has its default."""
    return [target(settings, **(options or {}).get(target.key(), {})) for target in TARGETS]
