"""A step that checks that the pod fits on each of its shared GPUs, and then gives it the group labels."""

from __future__ import annotations

from binder.keys import malformed_labels
from binder.model import Pod, Request
from binder.shares import capacity, holds_share, overfill, wanted_labels
from binder.state import ClusterState
from binder.steps.base import Attempt, BindFailed, Pass, Step
from kubeio.resources import PODS


class Share(Step):
    name = "share"
    needs_undo = True

    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._under_way: dict[str, dict[Attempt, Pod]] = {}
        """By GPU group: the pods that have been given room, and that the cache may not show as bound yet."""

    async def apply(self, run: Pass) -> None:
        for group in run.request.groups:
            if run.attempt not in self._under_way.get(group, ()):
                await self._take_place(run, group)
        wanted = wanted_labels(run.pod, run.request)
        if run.pod.gpu_group_labels != wanted:
            # After a crash, the next binder finds half-done binds by these labels, so they are written first.
            metadata = {"resourceVersion": run.pod.version, "labels": dict.fromkeys(run.pod.gpu_group_labels) | wanted}
            run.pod = self._cluster.absorb_pod(await run.client.patch(PODS, run.pod.key, {"metadata": metadata}))

    async def undo(self, pod: Pod, request: Request | None) -> None:  # noqa: ARG002
        if ours := pod.gpu_group_labels.keys() - malformed_labels(pod.gpu_group_labels).keys():
            patch = {"metadata": {"uid": pod.uid, "labels": dict.fromkeys(ours)}}
            self._cluster.absorb_pod(await self._cluster.client.patch(PODS, pod.key, patch))

    def release(self, attempt: Attempt) -> None:
        for group in attempt.request.groups:
            if self._under_way.get(group, {}).pop(attempt, None) and not self._under_way[group]:
                del self._under_way[group]

    async def _take_place(self, run: Pass, group: str) -> None:
        """Counts the pod on the GPU. If it does not fit, the API server must confirm the other pods before it fails."""
        confirmed: dict[str, Pod | None] = {}  # by uid; None for one that holds no share after all
        has_asked = False
        if not self._cluster.pods.has_reached(run.pod.version):
            # The request has overtaken the pod watch, which may then also lack a pod that took this GPU just before.
            await self._cluster.live_pods_on(run.node.name)
        while True:
            cached = self._holders(group, run.pod)
            others = [pod for each in cached if (pod := confirmed.get(each.uid, each))]
            if not (figures := overfill(run.pod, others, capacity(run.node))):
                # No await between the capacity check and this entry, so concurrent binds cannot both pass.
                self._under_way.setdefault(group, {})[run.attempt] = run.pod
                return
            if has_asked and all(each.uid in confirmed for each in others):
                raise BindFailed(f"GPU group {group} has no room: {figures}")
            run.node, has_asked = await self._cluster.live_node(run.node.name) or run.node, True
            for each in others:
                live = await self._cluster.live_pod(each.key)
                confirmed[each.uid] = live if live and live.uid == each.uid and holds_share(live) else None

    def _holders(self, group: str, newcomer: Pod) -> list[Pod]:
        """The other pods that take room on the GPU, whether they are bound or about to be."""
        holders = {pod.uid: pod for pod in self._under_way.get(group, {}).values()}
        holders |= {pod.uid: pod for pod in self._cluster.consumers(group) if pod.node}
        return [pod for pod in holders.values() if pod.uid != newcomer.uid and holds_share(pod)]
