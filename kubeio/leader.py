"""Leader election on a Lease."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import socket
import time
import uuid
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import structlog

from kubeio import metrics
from kubeio.client import Client
from kubeio.clock import micro_time
from kubeio.errors import AlreadyExists, ApiError, Conflict, Unreachable
from kubeio.resources import LEASES, Json, Key
from kubeio.tasks import running

LeaderTask = Callable[[Client], Coroutine[Any, Any, None]]
"""What only the leader does. It starts afresh each term, and must write through the client that it is given."""

log = structlog.get_logger()


@dataclass(frozen=True)
class LeaseTiming:
    """In seconds, as in client-go: the Lease's length, how long a leader may fail to renew it, and how often to try."""

    lease: int = 15
    renew_deadline: float = 10.0
    retry: float = 2.0


class Election:
    """Competes for one Lease, and runs a task for each term in which this replica holds it."""

    def __init__(self, client: Client, lease: Key, timing: LeaseTiming | None = None) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._client = client
        self._urgent = client.urgent()
        self._key = lease
        self._timing = timing or LeaseTiming()
        self._lease: Json | None = None
        self._unchanged_since = 0.0
        self._safe_until = 0.0

    async def run(self, task: LeaderTask) -> None:
        """Runs `task` whenever this replica holds the Lease. On cancellation, it stops the task and then releases."""
        try:
            while True:
                while not await self._claim(self._timing.renew_deadline):  # noqa: ASYNC110 - a Lease is polled
                    await asyncio.sleep(self._timing.retry)
                log.info("lease.acquired", lease="/".join(self._key), identity=self.identity)
                term = self._safe_until
                async with running(lead(task, self._client.guarded(self._fence))):
                    while term > time.monotonic():
                        await asyncio.sleep(min(self._timing.retry, term - time.monotonic()))
                        if (left := term - time.monotonic()) > 0:
                            await self._claim(left)
                            term = self._safe_until
                log.warning("lease.lost", lease="/".join(self._key), holder=self._holder())
                # The term's queues and handlers form cycles, which would stay in memory until a rare full collection.
                gc.collect()
        finally:
            await self._release()

    def _fence(self) -> None:
        """Stops a write once the Lease may have passed to another replica."""
        # Cancelling the task is not enough: after a pause of the process, workers can write before any timer fires.
        if time.monotonic() >= self._safe_until:
            raise Unreachable("not sent: this replica no longer holds the Lease")

    def _holder(self) -> str:
        return str((self._lease or {}).get("spec", {}).get("holderIdentity") or "")

    async def _claim(self, seconds: float) -> bool:
        """Tries for at most `seconds` to acquire or renew the Lease, and returns whether that worked."""
        began = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                claimed = await self._write_if_free()
        except (Conflict, AlreadyExists):
            return False
        except (ApiError, TimeoutError) as error:
            log.warning("lease.unavailable", lease="/".join(self._key), cause=str(error) or "timed out")
            return False
        self._safe_until = began + self._timing.renew_deadline if claimed else 0.0
        return claimed

    async def _write_if_free(self) -> bool:
        lease = await self._urgent.get(LEASES, self._key)
        if lease is not None and lease != self._lease:
            # Expiry is judged on our own clock, as the holder's may be off.
            self._lease, self._unchanged_since = lease, time.monotonic()
        spec = dict((self._lease or {}).get("spec", {}))
        if self._holder() != self.identity:
            held_for = spec.get("leaseDurationSeconds", self._timing.lease)
            if self._holder() and time.monotonic() - self._unchanged_since < held_for:
                return False
            spec |= {"acquireTime": micro_time(), "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self.identity, "leaseDurationSeconds": self._timing.lease, "renewTime": micro_time()}
        if lease is None:
            metadata = {"namespace": self._key[0], "name": self._key[1]}
            self._lease = await self._urgent.create(LEASES, {"metadata": metadata, "spec": spec})
        else:
            self._lease = await self._urgent.replace(LEASES, lease | {"spec": spec})
        return True

    async def _release(self) -> None:
        self._safe_until = 0.0
        if self._lease and self._holder() == self.identity:
            with contextlib.suppress(ApiError, TimeoutError):  # if this fails, the Lease expires by itself
                async with asyncio.timeout(2):
                    spec = self._lease["spec"] | {"holderIdentity": ""}
                    await self._urgent.replace(LEASES, self._lease | {"spec": spec})


async def lead(task: LeaderTask, client: Client) -> None:
    """Runs `task`, with the leader gauge at 1 meanwhile."""
    metrics.LEADER.set(1)
    try:
        await task(client)
    finally:
        metrics.LEADER.set(0)
