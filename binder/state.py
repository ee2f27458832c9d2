"""The binder's informer caches. They also hold its own writes and live reads, until the watches catch up."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

from binder.keys import group_labels, malformed_labels
from binder.model import BIND_REQUESTS, SUCCEEDED, Health, Node, Pod, Request, health
from binder.settings import BinderSettings
from binder.timings import BinderTimings
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.resources import NODES, PODS, Json, Key, key_of
from kubeio.tasks import running, together


class ClusterState:
    """Pods, BindRequests and nodes. The `live_*` methods ask the API server, and all others answer from the caches."""

    def __init__(self, client: Client, settings: BinderSettings, timings: BinderTimings | None = None) -> None:
        self.client = client
        self.settings = settings
        self.timings = timings or BinderTimings()
        # No selector can match the labels `runai-gpu-group/<id>`, so this watches all pods. A single watch also shows
        # the changes of pods and of their reservations in order.
        self.pods: Cache[Pod] = Cache(client, PODS, self._pod_of_interest, shape=shape(spec=None, status=None))
        self.requests: Cache[Request] = Cache(
            client, BIND_REQUESTS, self._request_of_interest, shape=shape(spec=None, status=None)
        )
        self.nodes: Cache[Node] = Cache(client, NODES, Node.of, shape=shape(spec=["unschedulable"]))
        self._caches = self.pods, self.requests, self.nodes
        self._by_group = self.pods.index(self.groups_of)
        self._grouped_by_node = self.pods.index(lambda pod: [pod.node] if pod.node and self.groups_of(pod) else ())
        self._requests_by_pod = self.requests.index(lambda request: [request.pod_key])
        self._open_by_group = self.requests.index(lambda request: request.groups if request.is_open else ())

    async def run(self) -> None:
        await together(*(cache.run() for cache in self._caches))

    async def filled(self) -> None:
        await asyncio.gather(*(cache.filled.wait() for cache in self._caches))

    def is_reservation(self, pod: Pod) -> bool:
        ours = self.settings.reservations
        return pod.namespace == ours.namespace and (bool(pod.gpu_group_labels) or pod.app == ours.app_label)

    def groups_of(self, pod: Pod) -> list[str]:
        """The pod's groups. A reservation without a label is put in the group "", so that the sync still sees it."""
        return pod.groups or ([""] if self.is_reservation(pod) else [])

    def all_groups(self) -> list[str]:
        return [str(group) for group in self._by_group.known_terms()]

    def groups_on(self, node: str) -> list[str]:
        return list(dict.fromkeys(group for pod in self._grouped_by_node[node] for group in self.groups_of(pod)))

    def is_cordoned(self, node: str) -> bool:
        return bool((found := self.nodes.get(("", node))) and found.is_cordoned)

    def reservations(self, group: str) -> list[Pod]:
        """The group's reservations in any state, the oldest first."""
        return sorted(filter(self.is_reservation, self._by_group[group]), key=lambda pod: (pod.created, pod.name))

    def working_or_starting(self, group: str) -> list[Pod]:
        """The reservations that a bind can use, the working ones first."""
        found = self.reservations(group)
        return [each for wanted in (Health.WORKING, Health.STARTING) for each in found if health(each) is wanted]

    def failed_reservation(self, group: str, node: str) -> Pod | None:
        failed = (each for each in self.reservations(group) if health(each) is Health.FAILED)
        return next((each for each in failed if each.node == node), None)

    def consumers(self, group: str) -> list[Pod]:
        """The pods that rightly have the group's label and have not ended, bound or not. Reservations are left out."""
        labelled = (pod for pod in self._by_group[group] if pod.is_active and not self.is_reservation(pod))
        return [pod for pod in labelled if not (pod.node and self._is_forged(pod, group))]

    def _is_forged(self, pod: Pod, group: str) -> bool:
        """Whether a bound pod's label is its author's work. Authors can write pods, but no BindRequests."""
        served = [each for each in self.requests_for(pod.key) if each.pod_uid == pod.uid and each.phase == SUCCEEDED]
        return not any(group in each.groups for each in served) if served else not pod.sharing_container

    def open_requests(self, group: str) -> list[Request]:
        """Those that may need the group. A success is reported late in a burst, and its pod may have ended by then."""
        return [each for each in self._open_by_group[group] if not self._has_ended(each)]

    def _has_ended(self, request: Request) -> bool:
        pod = self.pods.get(request.pod_key)
        return pod is not None and pod.uid == request.pod_uid and not pod.is_active

    def is_wanted(self, group: str) -> bool:
        """Whether any pod or open request needs the group's reservation."""
        return bool(self.consumers(group) or self.open_requests(group))

    def reserves(self, pod: Pod, group: str) -> bool:
        """Whether the pod is a reservation for the group that has not failed."""
        return self.is_reservation(pod) and group in self.groups_of(pod) and health(pod) is not Health.FAILED

    def unreserved_pods(self, group: str) -> list[Pod]:
        """The group's running pods that have no reservation on their node, or only a failed one."""
        reserved = {each.node for each in self._by_group[group] if self.reserves(each, group)}
        running = (pod for pod in self.consumers(group) if pod.is_running and not pod.terminating)
        return [pod for pod in running if pod.node not in reserved]

    def has_stray_labels(self, pod: Pod) -> bool:
        """Whether an unbound pod of our scheduler has group labels and no open request.

        Malformed labels do not count, as no binder wrote them.
        """
        if (
            pod.node
            or pod.scheduler != self.settings.scheduler_name
            or pod.gpu_group_labels == malformed_labels(pod.gpu_group_labels)
        ):
            return False
        return not any(request.is_open for request in self.requests_for(pod.key))

    def requests_for(self, pod: Key) -> list[Request]:
        return self._requests_by_pod[pod]

    def absorb_pod(self, raw: Json) -> Pod:
        """Puts a reply into the pod cache, and returns the pod exactly as the reply shows it."""
        self.pods.absorb(raw)
        cached = self.pods.get(key_of(raw))
        return cached if cached and cached.version == raw["metadata"]["resourceVersion"] else Pod.of(raw)

    async def live_pod(self, key: Key) -> Pod | None:
        raw = await self.pods.refresh(key)
        return Pod.of(raw) if raw else None

    async def live_request(self, key: Key) -> Request | None:
        raw = await self.requests.refresh(key)
        return Request.of(raw) if raw else None

    async def live_node(self, name: str) -> Node | None:
        raw = await self.nodes.refresh(("", name))
        return Node.of(raw) if raw else None

    async def live_pods_on(self, node: str, namespace: str = "") -> list[Pod]:
        """Lists a node's pods. The API server indexes pods by node, so this is cheap in a large cluster too."""
        listed = await self.client.list(PODS, namespace, {"fieldSelector": f"spec.nodeName={node}"})
        return [self.absorb_pod(raw) for raw in listed]

    def _pod_of_interest(self, raw: Json) -> Pod | None:
        is_ours = raw["spec"].get("schedulerName") == self.settings.scheduler_name
        return Pod.of(raw) if is_ours or self._may_be_in_a_group(raw) else None

    def _may_be_in_a_group(self, pod: Json) -> bool:
        metadata = pod["metadata"]
        return metadata["namespace"] == self.settings.reservations.namespace or bool(
            group_labels(metadata.get("labels", {}))
        )

    def _request_of_interest(self, raw: Json) -> Request | None:
        return Request.of(raw)


class _SharingState(ClusterState):
    """Leaves out the pods and the finished requests that have nothing to do with a shared GPU, which is most."""

    def _pod_of_interest(self, raw: Json) -> Pod | None:
        return Pod.of(raw) if self._may_be_in_a_group(raw) else None

    def _request_of_interest(self, raw: Json) -> Request | None:
        is_done = raw.get("status", {}).get("phase") == SUCCEEDED
        return None if is_done and raw["spec"].get("receivedResourceType") != "Fraction" else Request.of(raw)


@contextlib.asynccontextmanager
async def read_state(client: Client, settings: BinderSettings) -> AsyncIterator[ClusterState]:
    """Gives what a binder would know of shared GPUs at its start, for tools that only read."""
    cluster = _SharingState(client, settings)
    async with running(cluster.run()):
        for cache in (cluster.pods, cluster.nodes, cluster.requests):
            await cache.first_fill()
        yield cluster
