"""How many pods a gang needs at each moment. Nothing here does I/O.

There are three kinds of gang, and each is a `grouper.model.sizing.Sizing`:

- `from_plugin`: the workload's plugin gives the gang.
- `requested`: an annotation asks for a gang of one workload's pods.
- `across_workloads`: labels join several workloads into one gang.

`annotations` tells which kind a pod has, and `life` has the rules that all three follow. Other packages import only
this module, so none can tell the kinds apart.
"""

from __future__ import annotations

from collections.abc import Sequence

from grouper import marks
from grouper.api import Object
from grouper.model.reads import Reader
from grouper.model.target import Target
from grouper.sizing import across_workloads, requested
from grouper.sizing.annotations import read_annotations
from grouper.sizing.demand import COUNTED_KINDS, is_counted, pods_at_once
from grouper.sizing.from_plugin import FROM_PLUGIN
from grouper.sizing.parts import group_of_gang
from grouper.sizing.requested import awaits_its_size, blocks_concerned, minimum_text
from kubeio.resources import Json

__all__ = [
    "COUNTED_KINDS",
    "FROM_PLUGIN",
    "awaits_its_size",
    "blocks_concerned",
    "changes_while_idle",
    "group_of_gang",
    "idle_patch",
    "is_counted",
    "minimum_text",
    "pods_at_once",
    "read_annotations",
]

_WHILE_IDLE = {marks.PARTS: across_workloads.while_idle, marks.ASKED: requested.while_idle}
"""With no pod to ask, a group's kind is known by the mark that its sizing left on it."""


def changes_while_idle(group: Object) -> bool:
    """Whether `idle_patch` may have something to write."""
    return any(mark in group.annotations for mark in _WHILE_IDLE)


def idle_patch(stored: Object, live: Sequence[Object], target: Target, reader: Reader) -> Json:
    """How a group that no pod asks for must change, as a merge patch. `live` is the live pods that still name it."""
    while_idle = next((function for mark, function in _WHILE_IDLE.items() if mark in stored.annotations), None)
    return while_idle(stored, live, target, reader) if while_idle else {}
