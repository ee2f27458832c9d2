"""The one list of targets. Their flags, RBAC, webhooks and chart values are all generated from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from grouper.model.target import Target
from grouper.settings import GrouperSettings
from grouper.targets.coscheduling import Coscheduling
from grouper.targets.kai import Kai
from grouper.targets.kueue import Kueue
from grouper.targets.volcano import Volcano
from kubeio.options import options_of

TARGETS: list[type[Target]] = [Kai, Volcano, Coscheduling, Kueue]
"""The first one is enabled by default, and is the one that the plugin test kit writes for."""

TargetOptions = Mapping[str, Mapping[str, Any]]
"""By the target's key, and then by the option's field."""


def configured(settings: GrouperSettings, options: TargetOptions | None = None) -> list[Target]:
    """Every target, enabled or not. Unknown options are ignored, as a newer grouper may have published them."""
    targets = []
    for target in TARGETS:
        given = (options or {}).get(target.key(), {})
        targets.append(target(settings, **{name: given[name] for name in given.keys() & options_of(target).keys()}))
    return targets
