"""The real grouper behind a proxy, as a leader and perhaps a standby. The test calls their webhooks itself."""

import contextlib
import json

from grouper.admission.review import parse
from grouper.app import Grouper
from kubeio.client import connect
from kubeio.tasks import running
from tests.support.cluster import eventually
from tests.support.contention import QUICK
from tests.support.deciding import decider_with
from tests.support.grouping import RunningGrouper

STALL_TIMEOUT = 0.3


class Replica(RunningGrouper):
    def __init__(self, admin):
        super().__init__(admin, port=None)
        self._process = contextlib.AsyncExitStack()
        self.stop = self._process.aclose

    async def start(self, credentials):
        self._client = await self._process.enter_async_context(connect(credentials))
        decider = decider_with(karta=False, queue_check="off", stall_timeout=STALL_TIMEOUT)
        self.app = Grouper(self._client, decider, QUICK)
        await self._process.enter_async_context(running(self.app.observe()))
        await eventually(lambda: self.app.store.watches.ready)

    async def lead(self):
        await self._process.enter_async_context(running(self.app.reconcile(self._client)))
        await eventually(lambda: self.app._loops)

    async def admitted(self, new, namespace):
        request = {"uid": "u", "namespace": namespace, "object": new}
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        (_, handler), *_ = self.app.webhooks()
        new = json.loads(json.dumps(new))
        for change in (await handler(parse(json.dumps(body).encode()))).patch:
            *parents, last = (part.replace("~1", "/") for part in change["path"].split("/")[1:])
            holder = new
            for part in parents:
                holder = holder[part]
            holder[last] = change["value"]
        return new
