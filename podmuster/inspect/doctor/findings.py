"""What a check is given, and what it says. Every finding that is not fine comes with its remedy."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from binder.admission.settings import SharingSettings
from binder.keys import SharingMode
from binder.settings import BinderSettings
from grouper.decision.decide import Decider
from kubeio.client import Client
from podmuster.grouper_config import WebhookSettings


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "fail"]
    topic: str
    text: str
    remedy: str = ""


Findings = AsyncIterator[Finding]
MAX_NAMED = 5


def some_of(names: list[str]) -> str:
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")


@dataclass
class Expected:
    """The installation that the flags describe, and the cluster in which to look for it."""

    client: Client
    decider: Decider
    sharing: SharingSettings
    binder: BinderSettings
    webhook: WebhookSettings
    components: set[str]
    """Which of grouper and binder are meant to run."""
    lease_patience: float = 3.0
    """A Lease that was renewed within this many seconds is alive. An older one is watched for at least as long."""

    @property
    def sharing_mode(self) -> SharingMode:
        return self.sharing.mode if "grouper" in self.components else self.binder.mode

    @property
    def shares_gpus(self) -> bool:
        return self.sharing_mode is not SharingMode.DISABLED
