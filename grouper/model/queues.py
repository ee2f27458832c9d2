"""How a target describes its queues, and which of them a group uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from grouper.api import Kind, Object
from kubeio.resources import Json


class GrantRules(NamedTuple):
    """What the admission policies must know of a scheduler whose queues are granted to namespaces."""

    group_annotation: str
    """The annotation by which a pod names its group, and so the queue that it is charged to."""
    omitted_queue: str = ""
    """The queue of a group that names none."""
    needs: str = ""
    """The release from which no pod can get around the policies, and why."""
    is_met: Callable[[Json], bool] = lambda _: True
    """Whether this CRD of its groups is of such a release."""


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
    grants: GrantRules | None = None
    """None if the scheduler has its own control of who may use a queue."""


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
