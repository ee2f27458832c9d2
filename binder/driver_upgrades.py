"""Lets NVIDIA's driver upgrades through.

The GPU Operator evicts only the pods that request a GPU. A reservation does, and its disruption budget refuses for as
long as pods share its GPU. Those request none, so the upgrade would stop at the first such node. So the binder evicts
them, on the operator's default terms: within their own budgets, and only if a controller will replace them.
"""

from __future__ import annotations

import structlog

from binder.state import ClusterState
from kubeio.errors import ApiError, Conflict, NotFound
from kubeio.events import Recorder

log = structlog.get_logger()


async def clear_for_driver_upgrade(cluster: ClusterState, events: Recorder, group: str) -> bool:
    """Evicts the group's pods if an upgrade waits for them. Returns False if an eviction should be tried again."""
    is_done = True
    for pod in cluster.consumers(group):
        node = cluster.nodes.get(("", pod.node))
        if pod.terminating or not (node and node.awaits_gpu_pods):
            continue
        waits = f"The GPU Operator waits for this pod, to upgrade the driver of {pod.node}"
        if not pod.controller_kind:
            events.warning(pod.subject, "DriverUpgrade", f"{waits}. Nothing would replace it, so delete it yourself")
            continue
        try:
            await cluster.client.evict(pod.key, pod.uid)
        except (NotFound, Conflict):
            continue
        except ApiError as error:
            events.warning(pod.subject, "DriverUpgrade", f"{waits}, and it cannot be evicted: {error}")
            is_done = False
        else:
            events.warning(pod.subject, "DriverUpgrade", f"{waits}. The pod is evicted")
            log.info("pod.evicted_for_driver", namespace=pod.namespace, pod=pod.name, node=pod.node)
    return is_done
