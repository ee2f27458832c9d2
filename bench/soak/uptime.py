"""The time in which the daemons could have acted.

An outage is not their fault, and nor is a machine so busy that each request takes seconds. So this clock ticks only
between requests to the API server, and stands still while one is unanswered or a fault keeps a leader away.
"""

import asyncio
import contextlib

from bench.soak.user import insist
from kubeio.resources import NAMESPACES

TICK_SECONDS = 0.25


class Uptime:
    def __init__(self, client):
        self._client, self._seconds, self._is_stopped = client, 0.0, False

    def __call__(self):
        return self._seconds

    async def run(self):
        while True:
            await insist(lambda: self._client.get(NAMESPACES, ("", "default")))
            await asyncio.sleep(TICK_SECONDS)
            self._seconds += 0 if self._is_stopped else TICK_SECONDS

    @contextlib.contextmanager
    def stopped(self):
        self._is_stopped = True
        try:
            yield
        finally:
            self._is_stopped = False
