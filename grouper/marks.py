"""podmuster's own labels, annotations and gate. Every later release must go on reading them (docs/architecture.md)."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

T = TypeVar("T")

PREFIX = "podmuster.io/"

GROUPED = "podmuster.io/group"
"""Pod annotation: the group that podmuster chose, which tells our choice from anybody else's."""

OWN_GROUP = "podmuster.io/own-group"
"""Pod annotation, in place of GROUPED: `namespace/name` of a group that this pod owns."""

LEFT_ALONE = "podmuster.io/left-alone"
"""Pod annotation: the webhook saw the pod and gave it no group, so the admission policy lets it pass."""

GATE = "podmuster.io/grouping"
"""Scheduling gate on a pod that would otherwise start alone, or with only part of its stage."""

MANAGED = "podmuster.io/managed"
"""Group label: podmuster made or has taken over this group."""

PROVISIONAL = "podmuster.io/provisional"
"""Group annotation: made at admission, with no stored member yet. The JSON value lists what the webhook chose."""

PINNED = "podmuster.io/held"
"""Group annotation: the fields of an adopted, running group that are left as they are, with digests of our values."""

STARTING = "podmuster.io/starting"
"""Group annotation: a minimum was raised for pods that have no node yet. It is removed once they have."""

DELETE_WHEN_EMPTY = "podmuster.io/delete-when-empty"
"""Group annotation: the group is deleted soon after its last pod."""

ASKED = "podmuster.io/asked"
"""Group annotation: the number of pods that the workload's annotation asks for, which applies while it has none."""

PARTS = "podmuster.io/parts"
"""Group annotation of a gang across workloads: its roles, those of each owner, and whether it has started."""

CONTENTION = "podmuster.io/contention"
"""Group annotation: whether the gang is stalled, held or moving, and what it has won and lost (`Standing`)."""

RAISED_BY = "podmuster.io/raised-by"
"""Group annotation: by how much its minimum is above the real one just now, for its scheduler's sake."""
STEERED = "podmuster.io/steered"
"""Pod annotation: the keys of its node selector that the webhook added, to move its gang to other domains."""

UNTRACKED = "podmuster.io/untracked"
"""Pod annotation: its Job's finalizer was taken off for an eviction, and must be put back if the pod stays."""

TOPOLOGY_DOMAIN = "podmuster.io/topology-domain"
"""Pod label, with `-N` added for a subgroup N levels down: the pods that must share a required topology level."""

QUEUE = "podmuster.io/queue"
"""Event annotation: the queue that a warning is about. Group label: its queue, if its resource has no field for one.
Pod annotation: the queue that podmuster has put in the pod's own queue label."""

# What authors write on a workload to ask for a gang. docs/gangs.md explains them.

MIN_MEMBER = "podmuster.io/min-member"
GANG_SIZE = "podmuster.io/gang-size"
GANG_LABEL = "podmuster.io/gang"
ROLE_LABEL = "podmuster.io/role"
GANG_ROLES = "podmuster.io/gang-roles"

SCHEDULER = "podmuster.io/scheduler"
"""Namespace label: the scheduler of its pods that name none. On a pod, the value default-scheduler opts out."""


def chosen_group(annotations: Mapping[str, str]) -> str | None:
    """The group that the marks on a pod name."""
    return annotations.get(GROUPED) or annotations.get(OWN_GROUP, "").partition("/")[2] or None


def read(annotations: Mapping[str, str], key: str, shape: type[T]) -> T | None:
    """The JSON in one of the annotations. None if it is absent, or somebody has broken it."""
    try:
        return msgspec.json.decode(annotations[key], type=shape) if key in annotations else None
    except (ValueError, RecursionError):
        return None
