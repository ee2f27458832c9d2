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

    def __post_init__(self) -> None:
        if isinstance(self.fields, str):
            raise TypeError(f"the fields of {self.kind} must be a list of paths, such as [{self.fields!r}]")
        object.__setattr__(self, "fields", tuple(self.fields))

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
"""KAI's groups, for rules about ones that older releases made. Under any other scheduler there are none."""

JOB = Kind("batch", "v1", "Job", plural="jobs", fields=())
"""A batch Job's metadata, for the many chains that pass through one."""
