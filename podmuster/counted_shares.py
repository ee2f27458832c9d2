"""Lets the grouper count shares of a GPU by the binder's rules, when it looks for room for a stalled gang."""

from __future__ import annotations

from binder import keys, shares
from binder.containers import is_fractional
from binder.model import Node, Pod
from grouper.contention.pods import Sharing
from grouper.contention.room import Share
from kubeio.resources import Json


def counted_shares(gpu_resource: str) -> Sharing:
    def share_of(raw: Json) -> Share | None:
        if not is_fractional(raw):
            return None
        pod = Pod.of(raw)
        devices = keys.parse_count(pod.annotations.get(keys.DEVICES, "")) or 1
        return Share(gpu_resource, shares.fraction_asked(pod), shares.memory_asked(pod), devices, tuple(pod.groups))

    def is_reservation(raw: Json) -> bool:
        return bool(keys.group_labels(raw["metadata"].get("labels") or {})) and not is_fractional(raw)

    return Sharing(share_of, is_reservation, lambda node: shares.capacity(Node.of(node)))
