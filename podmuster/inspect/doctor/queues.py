"""Whether a workload that names no queue gets one that it can use."""

from __future__ import annotations

from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.model.queues import QueueUse
from podmuster.inspect.doctor.findings import Expected, Finding, Findings


async def check_default_queues(expected: Expected) -> Findings:
    store = Store(expected.client, expected.decider)
    reader = CachedReader(store, Object({"apiVersion": "v1", "kind": "Pod", "metadata": {}}))
    for target in expected.decider.enabled:
        if target.queues and target.default_queue:
            use = QueueUse(target.queues, "default", target.default_queue)
            if problem := await reader.check_queue(use):
                yield Finding("warn", "queue", problem.message, "or give every workload a queue label")
            else:
                yield Finding("ok", "queue", f"{target.name}'s default queue, {use.name}, exists and is open")
