"""The ordinals of a StatefulSet's or an Indexed Job's pods. Each answer costs the same however many there are."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from grouper.api import JOB, POD, Object, memoized, parse_integer
from grouper.api.jobs import index_ranges
from grouper.model.reads import OWNER_UID, Filter, Path, Search
from kubeio.resources import Gvk

STATEFUL_SET = Gvk("apps", "v1", "StatefulSet")

POD_INDEX: Path = ("metadata", "labels", "apps.kubernetes.io/pod-index")
JOB_INDEX: Path = ("metadata", "annotations", "batch.kubernetes.io/job-completion-index")

BUCKET_WIDTHS = (1, 16, 256, 4096)
"""A block is searched by the widest buckets that fit in it. Each width costs an index, so there are few."""


class Ordinals:
    """A set of ordinals, held as the sorted points at which its runs begin and end."""

    def __init__(self, edges: Sequence[int]) -> None:
        self._edges = edges
        self._before = [0, *accumulate(stop - start for start, stop in zip(edges[::2], edges[1::2], strict=True))]

    def count_in(self, block: range) -> int:
        return self._below(block.stop) - self._below(block.start)

    def _below(self, point: int) -> int:
        runs, is_inside = divmod(bisect_right(self._edges, point), 2)
        return self._before[runs] + (point - self._edges[2 * runs] if is_inside else 0)


def ordinal_count(owner: Object) -> int:
    """How many ordinals a StatefulSet or an Indexed Job has."""
    return owner.integer("spec.completions" if owner.gvk == JOB.gvk else "spec.replicas", 1)


def ordinal_of(pod: Object, owner: Object) -> int | None:
    """The pod's ordinal, counted from 0. None unless the owner is a StatefulSet or an Indexed Job."""
    if owner.gvk == STATEFUL_SET and (index := parse_integer(pod.labels.get(POD_INDEX[-1]))) is not None:
        return max(index - _first_index(owner), 0)
    if owner.gvk == JOB.gvk and owner.text("spec.completionMode") == "Indexed":
        index = parse_integer(pod.annotations.get(JOB_INDEX[-1]))
        return None if index is None else max(index, 0)
    return None


@memoized  # each of its thousands of blocks asks
def open_ordinals(owner: Object) -> Ordinals:
    """Those that the workload still runs pods for: a Job's that have not ended, or all of a StatefulSet's."""
    fields = ("completedIndexes", "failedIndexes") if owner.gvk == JOB.gvk else ()
    ended = sorted((run.start, run.stop) for field in fields for run in index_ranges(owner, field))
    edges, start, count = list[int](), 0, ordinal_count(owner)
    for first, stop in (*ended, (count, count)):
        if start < min(first, count):
            edges += start, min(first, count)
        start = max(start, stop)
    return Ordinals(edges)


def searches_for_bound_pods(owner: Object, block: range) -> Iterator[Search]:
    """Searches that find the block's bound pods, and a few of its neighbours'.

    With one search for the whole workload, each bind would have all its blocks planned again.
    """
    path, first = JOB_INDEX if owner.gvk == JOB.gvk else POD_INDEX, _first_index(owner)
    width = max(each for each in BUCKET_WIDTHS if each <= len(block))
    for bucket in range((first + block.start) // width, (first + block.stop - 1) // width + 1):
        yield Search(POD.gvk, owner.namespace, (OWNER_UID, path), (owner.uid, str(bucket)), Filter(True, width))


def _first_index(owner: Object) -> int:
    return owner.integer("spec.ordinals.start", 0) if owner.gvk == STATEFUL_SET else 0
