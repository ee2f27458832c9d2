"""How a target describes its queues, and which of them a group uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from grouper.api import Kind, Object


class QueueRules(NamedTuple):
    kind: Kind
    installer: str
    """What a user must install to get the CRD."""
    namespaced: bool = False
    parent_field: str | None = None
    """The spec field that names a queue's parent. Only queues without children run pods."""
    why_inactive: Callable[[Object], str | None] = lambda _: None
    """Why a queue that exists accepts no work, if it does not."""
    has_node_pools: bool = False
    """Each node pool has a scheduler of its own, which sees only the groups and queues with that pool's label."""


class QueueChoice(NamedTuple):
    """The queue that a group is charged to. Its node pool says which scheduler looks for that queue."""

    name: str
    node_pool: str | None


class QueueUse(NamedTuple):
    """A queue to look up."""

    rules: QueueRules
    namespace: str
    name: str
    node_pool: tuple[str, str | None] | None = None
    """The key of the node pool label, and its value on the group."""
