"""What becomes of the group of an annotated gang while no pod asks for it.

Such a group outlives its pods, as when a workload is scaled to 0. The next pods may be stored before the grouper has
seen the new size, so the group must already ask for so many that only the reconciler's next write lets them start.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from grouper import marks
from grouper.api import JOB, Object, parse_integer
from grouper.model.reads import Reader
from grouper.model.target import Target
from grouper.plan.inputs import demand_of_part
from grouper.plan.parts import join_parts
from kubeio.resources import Json


def is_annotated(group: Object) -> bool:
    return marks.ASKED in group.annotations or marks.PARTS in group.annotations


def idle_patch(stored: Object, pods: Sequence[Object], target: Target, reader: Reader) -> Json:
    """`pods` are those that name the group. The patch is empty if nothing has to change."""
    assert target.groups
    if marks.PROVISIONAL in stored.annotations or stored.terminating:
        return {}  # its first pods are on their way, or it is on its way out
    minimum, asked = target.groups.minimums(stored).total, parse_integer(stored.annotations.get(marks.ASKED))
    demand_of = partial(demand_of_part, stored.namespace, reader)
    if live := [pod for pod in pods if not (pod.finished or pod.terminating)]:
        # Bound pods stay here when their annotation is removed, and their replacements go elsewhere. The group must
        # not be left short of those.
        is_left_behind = asked and minimum > 1 and all(pod.text("spec.nodeName") for pod in live)
        return {"spec": target.groups.idle_spec(1)} if is_left_behind else {}
    if marks.PARTS in stored.annotations:
        record = join_parts([], stored, target, demand_of).record
        is_same = record == stored.annotations[marks.PARTS]
        return (
            {} if is_same else {"metadata": {"annotations": {marks.PARTS: record}}, "spec": target.groups.idle_spec()}
        )
    if not asked or not stored.owner_references:
        return {}
    owner = stored.owner_references[0]
    if (owner["apiVersion"], owner["kind"]) == (JOB.gvk.api_version, JOB.kind) and demand_of(owner, None).wanted != 0:
        return {}  # it has finished, or is between two pods, and its size is as before
    spec = target.groups.idle_spec(asked)
    return {"spec": spec} if any(stored.part("spec").data.get(field) != spec[field] for field in spec) else {}
