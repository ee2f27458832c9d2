"""The binder's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

BINDS = Counter(
    "podmuster_binds_total",
    "Attempts that ended, by the step at which, and as bound, failed or withdrawn.",
    ["step", "result"],
)
BIND_SECONDS = Histogram(
    "podmuster_bind_duration_seconds",
    "Time from the start of an attempt to its Binding.",
    buckets=(0.01, 0.05, 0.25, 1, 2.5, 5, 10, 40, 120),
)
RESERVED_GPUS = Gauge(
    "podmuster_reserved_gpus", "GPUs that a working reservation holds, as of the last sweep.", ["node"]
)
ALLOCATED_GPUS = Gauge(
    "podmuster_allocated_gpu_shares", "The shares of bound pods in GPUs, as of the last sweep.", ["node"]
)
SHARES = Gauge(
    "podmuster_gpu_share",
    "With --share-metrics: the part of one GPU that a pod holds, as of the last sweep. UUID is as in DCGM's metrics.",
    ["namespace", "pod", "queue", "node", "UUID"],
)
MALFORMED_GROUPS = Counter("podmuster_malformed_gpu_groups_total", "Sightings of an empty or malformed GPU group id.")
RESERVATIONS_DELETED = Counter(
    "podmuster_reservations_deleted_total", "Reservations deleted as unused, failed, duplicate or silent.", ["cause"]
)
UNRESERVED_GROUPS = Gauge("podmuster_unreserved_gpu_groups", "Groups whose running pods have no reservation.")
EVICTIONS = Counter("podmuster_evictions_total", "Running pods deleted because their reservation was gone.")
MASS_LOSS = Gauge(
    "podmuster_reservation_mass_loss", "1 while evictions are stopped because many reservations are gone."
)
