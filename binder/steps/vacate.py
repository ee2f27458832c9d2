"""A step with the one rule for when a node's free GPUs may be bound.

Each shared GPU there must have both its reservation and a pod that needs it. Otherwise the kubelet and the scheduler
disagree on which GPUs are free:

- A reservation outlasts its last pod. The scheduler gives its GPU to a new pod, which the kubelet then rejects.
- Pods outlast their reservation. The kubelet gives their GPU to a new pod, and both use it.

The binder's sync ends both, unless it spares the pods. A share of a GPU that is reserved already does not wait.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from binder.model import Pod, Request
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Pass, Step, TryLater, Wake
from kubeio.resources import Key
from kubeio.tasks import running


class Vacate(Step):
    name = "vacate"

    def __init__(self, cluster: ClusterState, wake: Wake) -> None:
        self._cluster = cluster
        self._wake = wake
        self._delayed: dict[str, set[Attempt]] = {}  # by node
        self._confirmed: set[Attempt] = set()
        """The attempts that have asked the API server which of their node's GPU groups are in use."""
        cluster.pods.on_change(self._on_pod)
        cluster.requests.on_change(self._on_request)

    async def apply(self, run: Pass) -> None:
        request, attempt = run.request, run.attempt
        opens_a_group = not all(map(self._cluster.working_or_starting, request.groups))
        if not (opens_a_group or request.takes_whole_gpus):
            return
        groups = self._cluster.groups_on(request.node)
        if request.takes_whole_gpus and attempt not in self._confirmed:
            # Our cache may still show a reservation that is lost, or a pod that the scheduler has seen end.
            # A user's pod that the kubelet then rejects is lost, so this asks the API server. A reservation that is
            # rejected is just created again, so for that the cache is good enough.
            async with running() as reads:
                for group in groups:
                    reads.create_task(self._confirm_in_use(group, request.node))
            self._confirmed.add(attempt)
        if obstacle := next((each for group in groups for each in self._obstacles(group, request.node)), None):
            timeout = self._cluster.settings.reservations.timeout
            if (left := attempt.began + timeout - time.monotonic()) <= 0:
                raise BindFailed(f"after {timeout:g} s, {obstacle}; see `podmuster gpus`")
            self._delayed.setdefault(request.node, set()).add(attempt)
            raise TryLater(min(left, self._cluster.timings.vacate_resync), obstacle)

    def release(self, attempt: Attempt) -> None:
        self._confirmed.discard(attempt)
        if delayed := self._delayed.get(node := attempt.request.node):
            delayed.discard(attempt)
            if not delayed:
                del self._delayed[node]

    def _on_pod(self, _: Key, old: Pod | None, new: Pod | None) -> None:
        for pod in (old, new) if self._delayed else ():
            if pod and self._cluster.groups_of(pod):
                self._wake_binds_on(pod.node)

    def _on_request(self, _: Key, old: Request | None, new: Request | None) -> None:
        if new and new.groups and old is None:  # the new request may need a reservation that was unused
            self._wake_binds_on(new.node)

    def _wake_binds_on(self, node: str) -> None:
        for attempt in self._delayed.pop(node, ()):
            self._wake(attempt.request.pod_key)

    async def _confirm_in_use(self, group: str, node: str) -> None:
        """Reads the group's reservation live, and its pods until one needs that. Each reply updates the cache."""
        cluster = self._cluster
        read = [await cluster.live_pod(each.key) for each in cluster.reservations(group) if each.node == node]
        is_reserved = any(each and each.is_active for each in read)
        for cached in cluster.consumers(group):
            pod = await cluster.live_pod(cached.key) if cached.node == node else None
            if is_reserved and pod and pod.uid == cached.uid and pod.is_active:
                return

    def _obstacles(self, group: str, node: str) -> Iterator[str]:
        """Says in words what keeps the group's GPU from being as free as the scheduler believes."""
        cluster = self._cluster
        consumers = cluster.consumers(group)
        holding = [each for each in cluster.reservations(group) if each.node == node and each.is_active]
        if holding and not cluster.open_requests(group) and all(map(cluster.has_stray_labels, consumers)):
            yield f"the unused reservation pod {holding[0]} still holds a GPU of the node"
        for pod in () if holding else consumers:
            if pod.node == node and (pod.has_running_container if pod.terminating else pod.is_running):
                yield f"the pod {pod} still runs on a GPU of the node that has lost its reservation"
