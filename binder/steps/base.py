"""What the steps of a bind have in common: the `Step` interface, the state that they share, and their exceptions."""

# ruff: noqa: B027 - the empty methods of Step are defaults

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from binder.model import Node, Pod, Request, device_of
from binder.timings import BinderTimings
from kubeio.cache import Cache
from kubeio.client import Client, Guard
from kubeio.resources import Key

Wake = Callable[[Key], None]
"""Starts the next pass for this pod now, if an attempt for it is under way."""


class BindFailed(Exception):
    """The attempt cannot succeed. The text becomes the request's `status.reason`."""


class PermanentBindError(BindFailed):
    """No later attempt can succeed either, whatever `backoffLimit` allows."""


class Withdrawn(Exception):
    """The request has failed for good, or was deleted or replaced, so nothing more may be written for it."""


class TryLater(Exception):
    """A step cannot finish until another object changes. The worker moves on, and all steps run again later."""

    def __init__(self, seconds: float, cause: str = "") -> None:
        self.seconds = seconds
        """The longest time until the next pass. A `Wake` may start it sooner."""
        self.cause = cause
        """What to log. It is empty for a delay that is normal, such as for a new reservation to start."""


class Phase(Enum):
    """How far an attempt has come."""

    PREPARING = auto()
    """Nothing has been written that a rollback would undo."""
    WRITING = auto()
    """A pass has reached a step that must be undone if the request is withdrawn. A later pass may stop earlier."""
    ROLLING_BACK = auto()
    """It has failed. No step runs again, and the failure is reported once the rollback is complete."""
    REPAIRING = auto()
    """The pod was found on its node without its GPU share. The steps run, and no Binding follows."""
    REPAIR_FAILED = auto()
    """The repair has failed, and that is still to be reported. A bound pod is never rolled back."""
    BOUND = auto()
    """The pod is bound, and that is still to be reported."""


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at a request, over as many passes as it takes. A crash may lose it, as every step can be repeated."""

    request: Request
    phase: Phase = Phase.PREPARING
    step: str = "checks"
    """Where the last pass stopped, for logs and metrics."""
    began: float = field(default_factory=time.monotonic)
    bound_at: float = 0.0
    errors: int = 0
    """How many passes have ended in an API error."""
    reservations: dict[str, Pod] = field(default_factory=dict)
    """The reservation of each GPU group, whether it works already or is still starting."""
    logged_delay: str = ""
    """The cause of the last `TryLater`, so that it is logged only once."""
    failure: BindFailed | None = None
    """What to report in the phases ROLLING_BACK and REPAIR_FAILED."""

    def fail(self, failure: BindFailed) -> None:
        self.phase = Phase.REPAIR_FAILED if self.phase is Phase.REPAIRING else Phase.ROLLING_BACK
        self.failure = failure


@dataclass(slots=True)
class Pass:
    """One run through the steps."""

    attempt: Attempt
    pod: Pod
    """The pod as last seen. The Binding is sent for exactly this version."""
    node: Node
    require_open: Guard
    """Raises Withdrawn once the request is known to be withdrawn."""
    client: Client
    """A client that calls `require_open` before each write."""
    annotations: dict[str, str] = field(default_factory=dict)
    """What the steps want the Binding to put on the pod."""

    @property
    def request(self) -> Request:
        return self.attempt.request

    @property
    def devices(self) -> list[str]:
        """The ids of the reserved GPUs, in the request's order."""
        return [device_of(self.attempt.reservations[group]) for group in self.request.groups]


class Step(ABC):
    """Something that must be in place before the Binding. Only `name` and `apply` are required."""

    name: str
    needs_undo = False
    """Whether `apply` writes something that `undo` must take back."""

    def check(self, pod: Pod, request: Request) -> None:
        """Raises BindFailed if `apply` is sure to fail. It runs before any step is applied, and does no I/O."""

    @abstractmethod
    async def apply(self, run: Pass) -> None:
        """Does the step's work, or raises TryLater or BindFailed. Every pass calls it, so it must be repeatable."""

    def recheck(self, attempt: Attempt) -> None:
        """Raises BindFailed if what `apply` did no longer holds. It runs just before the Binding is sent."""

    async def undo(self, pod: Pod, request: Request | None) -> None:
        """Takes back what `apply` did for an unbound pod. Another process may have done it, so ask the API server."""

    def release(self, attempt: Attempt) -> None:
        """Drops what the step keeps in memory for the attempt. It may be called more than once.

        By then, either the pod cache shows the Binding, or no Binding can take effect any more.
        """


class Deadlines:
    """A step's time-out. For each attempt, it starts when the step first asks how much is left."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._due: dict[Attempt, float] = {}

    def left(self, attempt: Attempt) -> float:
        now = time.monotonic()
        return self._due.setdefault(attempt, now + self.seconds) - now

    def clear(self, attempt: Attempt) -> None:
        self._due.pop(attempt, None)


async def require_filled(cache: Cache[Any], timings: BinderTimings) -> None:
    """Returns if the cache has been listed, and raises the list's error if that failed.

    A first list may take a minute, and many binds may need it. So until it ends, this raises TryLater.
    """
    if not cache.tried.is_set():
        raise TryLater(timings.first_list_poll, f"the {cache.resource} have not been listed yet")
    await cache.first_fill()
