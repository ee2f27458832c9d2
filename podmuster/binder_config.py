"""What the binder's flags set, and which of those flags other commands take too."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from binder.keys import SharingMode
from binder.plugins_flag import parse_plugins
from binder.settings import BinderSettings
from kubeio.flag_types import Parsed, json_object
from kubeio.options import option
from kubeio.resources import Json
from podmuster import flags


def _sharing_mode(text: str) -> SharingMode | None:
    if text and text not in tuple(SharingMode):
        raise ValueError(f"give one of {', '.join(SharingMode)}")
    return SharingMode(text) if text else None


def sharing_mode_option() -> SharingMode | None:
    """Declares `--gpu-sharing-mode`, which both daemons take."""
    return option(
        None,
        "--gpu-sharing-mode",
        "gpuSharing.mode",
        "How GPUs are shared: NonMemoryEnforced, HamiCore, NvFractions or Disabled. Give both daemons the scheduler's "
        "mode. It wins over --gpu-sharing-enabled, --hami-core-enabled and the sharing steps in --plugins.",
        Parsed("mode", _sharing_mode, {"enum": ["", *map(str, SharingMode)]}),
        chart_help="As KAI's global.gpuSharingMode: NonMemoryEnforced, HamiCore, NvFractions or Disabled. It wins over "
        "enabled and hami.",
    )


@dataclass(frozen=True)
class BinderConfig:
    """The binder's flags as they were given. `binder` is what they add up to."""

    binding: BinderSettings = field(default_factory=BinderSettings)
    given_mode: SharingMode | None = sharing_mode_option()
    plugins: Json = option(
        {},
        "--plugins",
        None,
        "The steps of a bind, in the format of KAI's binder plugins. It has no bearing on grouper plugins.",
        json_object(parse_plugins),
    )

    @property
    def binder(self) -> BinderSettings:
        """The binder's settings, with the steps and the one sharing mode filled in."""
        steps, implied_mode = parse_plugins(self.plugins)
        return replace(self.binding, steps=steps, mode=self.given_mode or implied_mode)


DEFAULTS = BinderConfig()

scheduler_flag = flags.picked(DEFAULTS, "--scheduler-name")
reservation_flags = flags.picked(
    DEFAULTS,
    "--resource-reservation-namespace",
    "--resource-reservation-service-account",
    "--resource-reservation-app-label",
)
"""The flags by which reservation pods are found."""
eviction_flags = flags.picked(DEFAULTS, "--evict-unreserved", "--mass-loss-threshold")
