"""How a plugin names a kind, and the fields of it that it needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from kubeio.resources import Gvk


@dataclass(frozen=True)
class Kind:
    """`version` may be `*`, for any. The core group is the empty string."""

    group: str
    version: str
    kind: str
    _: KW_ONLY
    plural: str | None = None
    """For RBAC. Without it, `podmuster rbac` has to ask a cluster."""
    fields: Sequence[str] = ("spec",)
    """What the caches keep besides the metadata: dotted paths, which pass through lists. `*` is any key."""
    progress_fields: Sequence[str] = ()
    """More fields to keep, which only the `remaining` question may rely on, such as a count of successes.

    They change with every pod that ends, so a change asks that one question again, and not all three for each pod.
    """

    pod_label: str = ""
    """The label in which its operator gives the workload's name to all its pods. `explain` then lists only those."""

    def __post_init__(self) -> None:
        for name in ("fields", "progress_fields"):
            if isinstance(paths := getattr(self, name), str):
                raise TypeError(f"the {name} of {self.kind} must be a list of paths, such as [{paths!r}]")
            object.__setattr__(self, name, tuple(paths))

    @cached_property
    def gvk(self) -> Gvk:
        return Gvk(self.group, self.version, self.kind)

    def __str__(self) -> str:
        return str(self.gvk)


POD = Kind(
    "",
    "v1",
    "Pod",
    plural="pods",
    fields=("spec.schedulerName", "spec.nodeName", "spec.priorityClassName", "spec.schedulingGates"),
)
"""Pods, with the usual fields. A search finds only those that podmuster groups."""

POD_GROUP = Kind("scheduling.run.ai", "v2alpha2", "PodGroup", plural="podgroups")
"""KAI's groups, for a plugin whose answer depends on what is stored. Under any other scheduler there are none."""

JOB = Kind(
    "batch",
    "v1",
    "Job",
    plural="jobs",
    fields=("spec.parallelism", "spec.completions"),
    progress_fields=("status.succeeded", "status.failedIndexes", "status.conditions.type", "status.conditions.status"),
)
"""A batch Job, for the many chains that pass through one, with what `pods_remaining` reads."""
