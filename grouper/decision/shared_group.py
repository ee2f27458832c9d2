"""Finds the group that a scheduler's own grouper made for all the pods of a workload, where we make one for each.

If new pods went elsewhere, that group would fall below its minimum, and the scheduler would evict the pods left in it.
"""

from __future__ import annotations

from grouper.api import POD, Group, Object
from grouper.model.reads import Reader, Search
from grouper.model.target import Target
from kubeio.errors import Forbidden, NotServed
from kubeio.names import fit_subdomain


def joins_shared_group(pod: Object, workload: Object, target: Target, reader: Reader) -> bool:
    """Whether the workload has such a group, with a pod that has not finished."""
    if not (target.predecessor and target.predecessor.shares_group(workload)):
        return False
    name = fit_subdomain(Group.usual_name(workload), target.max_name_length)
    if target.group_of(pod) == name:
        return True  # with a search, each member's event would have all the others decided again
    try:
        # The group is older than our first list of groups, so a miss is not worth a request for every workload.
        if target.stored_group(reader, pod.namespace, name, confirm=False) is None:
            return False
    except (Forbidden, NotServed):
        return False  # no group can be written either, and the pod is decided again once one can
    path = "metadata", "annotations", target.predecessor.group_annotation
    return any(not member.finished for member in reader.find(Search(POD.gvk, pod.namespace, (path,), (name,))))
