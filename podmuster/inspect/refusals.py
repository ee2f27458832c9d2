"""Which pods wait because their namespace may not use their queue.

Their group was never stored, and few users may create a SubjectAccessReview. So this reads the grouper's events.
"""

from __future__ import annotations

from collections.abc import Iterable

from grouper import marks, report
from grouper.api import Object
from grouper.model.problems import Problem, Reason
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.resources import EVENTS, Json


class RefusalEvents:
    def __init__(self, client: Client, namespace: str) -> None:
        selector = f"source={report.COMPONENT},reason={Reason.QUEUE_FORBIDDEN},involvedObject.kind=Pod"
        self.events: Cache[Json] = Cache(client, EVENTS, dict, namespace=namespace, query={"fieldSelector": selector})
        """The caller fills it, or runs it."""
        self._by_pod = self.events.index(lambda event: [event["involvedObject"].get("uid")])

    def of(self, pods: Iterable[Object]) -> Problem | None:
        """The latest refusal of any of these pods. An earlier one may be of a queue that they no longer ask for."""
        events = [event for pod in pods for event in self._by_pod[pod.uid]]
        latest = max(events, key=lambda event: event.get("lastTimestamp") or "", default=None)
        if latest is None:
            return None
        queue = (latest["metadata"].get("annotations") or {}).get(marks.QUEUE, "")
        return Problem(Reason.QUEUE_FORBIDDEN, latest.get("message", ""), queue)
