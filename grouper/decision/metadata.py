"""The labels and annotations of a group."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from grouper import marks
from grouper.api import Object, keys, memoized
from grouper.model.groups import USER

READ_BY_SCHEDULERS = ("kai.scheduler/", "volcano.sh/", "scheduling.volcano.sh/")
"""A group gets no other annotation of its workload. Tools keep whole manifests in those, secrets included."""
MAX_VALUE_LENGTH = 1024
"""A Deployment has a group for each pod."""
_NONE: Mapping[str, str] = MappingProxyType({})


def group_metadata(
    source: Object, inherits: Object | None, pod: Object, node_pool_label: str
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """The labels and the annotations. The maps are shared between groups, so nobody may change them."""
    from_pod = tuple((key, pod.labels[key]) for key in (USER, node_pool_label) if key in pod.labels)
    has_annotations = USER in pod.annotations or any(map(_is_read_by_schedulers, source.annotations))
    if not (from_pod or inherits or has_annotations or any(map(_is_mark, source.labels))):
        return source.labels, _NONE  # a cluster may have a Job for each pod, so these are not copied
    return _metadata(source, None if inherits is source else inherits, from_pod, pod.annotations.get(USER))


@memoized
def _metadata(
    source: Object, inherits: Object | None, pod_labels: tuple[tuple[str, str], ...], pod_user: str | None
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    ours = {} if pod_user is None else {USER: pod_user}
    labels = {**(inherits.labels if inherits else {}), **dict(pod_labels), **source.labels}
    annotations = {**(inherits.annotations if inherits else {}), **ours, **source.annotations}
    kept = {key: value for key, value in annotations.items() if _is_read_by_schedulers(key)}
    return _without_marks(labels), {key: value for key, value in kept.items() if len(value) <= MAX_VALUE_LENGTH}


def _without_marks(entries: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if not _is_mark(key)}


def _is_mark(key: str) -> bool:
    return key == keys.GROUP_NAME or key.startswith(marks.PREFIX)


def _is_read_by_schedulers(key: str) -> bool:
    return key == USER or key.startswith(READ_BY_SCHEDULERS)
