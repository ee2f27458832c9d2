"""The groups that the admission policy has refused for their queue, until they are worth another try.

No watch tells of a grant, and a Deployment can have thousands of such groups. So one review asks for all the groups of
a namespace and a queue, and they are written again when it says yes.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from grouper.cluster.grants import Grants
from grouper.model.queues import QueueUse
from kubeio.resources import Key

REVIEW_SECONDS = 10.0
RETRY_SECONDS = 60.0
"""A group is tried this often whatever the review says, as the policy may have gone, or reviews may be failing."""


class RefusedGroups:
    def __init__(self, grants: Grants, retry: Callable[[Key], None]) -> None:
        self._grants = grants
        self._retry = retry
        self._refused: dict[Key, tuple[QueueUse, float]] = {}

    def add(self, group: Key, use: QueueUse) -> None:
        self._refused[group] = use, time.monotonic()
        self._grants.note_refusal(use)

    def lacking(self, group: Key) -> QueueUse | None:
        """The grant that the group waits for."""
        return self._refused[group][0] if group in self._refused else None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(REVIEW_SECONDS)
            asked = {use for use, _ in self._refused.values()}
            granted = {use for use in asked if await self._grants.check(use, afresh=True) is None}
            overdue = time.monotonic() - RETRY_SECONDS + REVIEW_SECONDS
            for group, (use, since) in list(self._refused.items()):
                if use in granted or since <= overdue:
                    del self._refused[group]
                    self._retry(group)
