"""An attempt to bind one pod, and the shape of a step in it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Protocol

from binder.model import Node, Pod, Request, device_of
from kubeio.cache import Cache
from kubeio.client import Client, Guard

FILL_SECONDS = 0.25


class BindFailed(Exception):
    """The attempt cannot succeed. The text becomes the request's reason."""


class PermanentBindError(BindFailed):
    """No later attempt can succeed either, whatever `backoffLimit` allows."""


class Withdrawn(Exception):
    """The request has failed for good, or was deleted or replaced, so nothing more may be written for it."""


class Waiting(Exception):
    """A step waits for another object. The worker moves on, and all steps run again when that changes."""

    def __init__(self, seconds: float, cause: str = "") -> None:
        self.seconds = seconds
        """When to look again at the latest."""
        self.cause = cause
        """For the log, if the wait is not part of every such bind."""


async def require_filled(cache: Cache[Any]) -> None:
    """Raises why the cache's first list failed, or Waiting: that list may take a minute, and many binds may need it."""
    if not cache.tried.is_set():
        raise Waiting(FILL_SECONDS, f"the {cache.resource} have not been listed yet")
    await cache.first_fill()


@dataclass(slots=True, eq=False)
class Attempt:
    """The state of one bind between passes through the steps. A crash may lose it: the next binder repeats them."""

    request: Request
    step: str = "checks"
    began: float = field(default_factory=time.monotonic)
    errors: int = 0
    done: set[str] = field(default_factory=set)
    reservations: dict[str, Pod] = field(default_factory=dict)
    """By group: the reservation that is awaited or used."""
    reserving_since: float | None = None
    volumes_since: float | None = None
    claims_since: float | None = None
    matched_volumes: dict[str, str | None] = field(default_factory=dict)
    """By claim: the volume that was offered to it, or None if it is being provisioned."""
    waiting_for: str = ""
    failure: BindFailed | None = None
    bound: bool = False
    needs_undo: bool = False
    """A pass has come as far as the steps that write for the pod. A later pass may stop short of them."""
    repairing: bool = False
    """The pod was found on its node without its GPU share, so having a node does not mean that the bind is done."""


@dataclass(slots=True)
class Pass:
    """One run through the steps."""

    attempt: Attempt
    pod: Pod
    """As last seen. The Binding is sent for exactly this version."""
    node: Node
    require_open: Guard
    """Raises once the request is known to be withdrawn."""
    client: Client
    """It refuses to write once the request is known to be withdrawn."""
    annotations: dict[str, str] = field(default_factory=dict)
    """What the steps want the Binding to put on the pod."""

    @property
    def request(self) -> Request:
        return self.attempt.request

    @property
    def devices(self) -> list[str]:
        """The reserved GPUs, in the request's order."""
        return [device_of(self.attempt.reservations[group]) for group in self.request.groups]


class Step(Protocol):
    name: str

    async def apply(self, run: Pass) -> None:
        """Raises Waiting or BindFailed if it cannot finish now."""

    async def undo(self, pod: Pod, request: Request | None) -> None:
        """Take back what `apply` did for this unbound pod, judging by the server's state alone."""
