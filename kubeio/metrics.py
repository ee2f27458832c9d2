"""The Prometheus metrics of the client, the caches, the queues and the Lease."""

from collections.abc import Mapping
from functools import cache
from typing import TypeVar

from prometheus_client import Counter, Gauge, Histogram

M = TypeVar("M", Counter, Histogram)

REQUESTS = Counter(
    "podmuster_api_requests_total", "API requests, watches aside. Code 0 is no answer.", ["method", "code"]
)
CACHE_FAILING = Gauge("podmuster_cache_failing", "1 while the list or watch of a resource fails.", ["resource"])
EVENTS_DROPPED = Counter("podmuster_events_dropped_total", "Events that were never written.", ["type"])
QUEUE_DEPTH = Gauge("podmuster_work_queue_depth", "Keys that wait for a worker.", ["queue"])
LEADER = Gauge("podmuster_leader", "1 while this replica reconciles or binds.")


_published: dict[Gauge, set[tuple[str, ...]]] = {}


def publish(gauge: Gauge, values: Mapping[tuple[str, ...], float]) -> None:
    """Gives a gauge exactly these series, by their labels."""
    for gone in _published.get(gauge, set()) - values.keys():
        gauge.remove(*gone)
    for labels, value in values.items():
        gauge.labels(*labels).set(value)
    _published[gauge] = set(values)


@cache
def series(metric: M, *labels: object) -> M:
    """A memoized `metric.labels(...)`, for hot paths. That call costs several times as much as counting does."""
    return metric.labels(*labels)
