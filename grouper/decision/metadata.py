"""The labels and annotations of a group."""

from __future__ import annotations

from collections.abc import Mapping

from grouper import marks
from grouper.api import Object, keys, memoized
from grouper.model.groups import USER

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
MAX_ANNOTATION_BYTES = 4096
"""How much of a workload's annotations its group gets. A Deployment has a group for each pod, and tools like kubectl
keep a whole manifest in an annotation."""


def group_metadata(
    source: Object, inherits: Object | None, pod: Object, node_pool_label: str
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """The labels and the annotations. The maps are shared between groups, so nobody may change them."""
    from_pod = tuple((key, pod.labels[key]) for key in (USER, node_pool_label) if key in pod.labels)
    return _metadata(source, None if inherits is source else inherits, from_pod, pod.annotations.get(USER))


@memoized
def _metadata(
    source: Object, inherits: Object | None, pod_labels: tuple[tuple[str, str], ...], pod_user: str | None
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    ours = {} if pod_user is None else {USER: pod_user}
    labels = {**(inherits.labels if inherits else {}), **dict(pod_labels), **source.labels}
    annotations = {**(inherits.annotations if inherits else {}), **ours, **source.annotations}
    return _without_marks(labels), _smallest(_without_marks(annotations))


def _smallest(annotations: dict[str, str]) -> dict[str, str]:
    """As many annotations as fit, shortest first, since those that a scheduler reads are short."""
    annotations.pop(LAST_APPLIED, None)
    room = MAX_ANNOTATION_BYTES
    for size, key in sorted((len(key) + len(value), key) for key, value in annotations.items()):
        if (room := room - size) < 0:
            del annotations[key]
    return annotations


def _without_marks(entries: dict[str, str]) -> dict[str, str]:
    return {k: v for k, v in entries.items() if k != keys.GROUP_NAME and not k.startswith(marks.PREFIX)}
