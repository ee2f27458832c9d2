"""What the grouper counts."""

from prometheus_client import Counter, Gauge, Histogram

ADMISSION_SECONDS = Histogram(
    "podmuster_admission_duration_seconds",
    "Time from a review's last byte to its answer.",
    ["webhook"],
    buckets=(0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 3),
)
ADMISSIONS = Counter(
    "podmuster_admissions_total",
    "Reviews. The outcome is patched, unchanged, refused, unfinished, malformed or crashed.",
    ["webhook", "outcome"],
)
DECISIONS = Counter(
    "podmuster_decisions_total",
    "Logged decisions. The stage is admission or reconcile; the outcome is grouped, skipped, waiting or invalid.",
    ["stage", "plugin", "outcome"],
)
WALKS_CUT_SHORT = Counter("podmuster_walks_cut_short_total", "Logged decisions whose owner walk ended at a 403.")
QUEUE_PROBLEMS = Counter("podmuster_queue_problems_total", "Warning events about queues, by their reason.", ["reason"])
GROUP_WRITES = Counter("podmuster_group_writes_total", "Groups created, updated or deleted.", ["target", "action"])
GANGS_WAITING = Gauge(
    "podmuster_gangs_waiting",
    "Gangs with a pod that has no node, from the leader. "
    "The reason is Queue, GroupOutOfDate, Members, Gated, NoGroup, Placement, Surplus, Stalled or Held.",
    ["target", "queue", "reason"],
)
GANG_OLDEST_WAIT = Gauge(
    "podmuster_gang_oldest_wait_seconds",
    "The age of the oldest pod without a node in those gangs.",
    ["target", "queue", "reason"],
)
GANG_START_SECONDS = Histogram(
    "podmuster_gang_start_seconds",
    "Time from a gang's first pod until its minimum has nodes, to the second, from the leader.",
    ["target", "queue"],
    buckets=(2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600),
)
GANGS_SHORT = Gauge(
    "podmuster_gangs_short",
    "Gangs that have some pods on nodes, but fewer than their minimum, from the leader.",
    ["target", "queue"],
)
GANGS_STALLED = Gauge(
    "podmuster_gangs_stalled",
    "Short gangs whose other pods have waited for the scheduler for the stall timeout, from the leader.",
    ["target", "queue"],
)
STALLED_GPUS = Gauge("podmuster_stalled_gpus", "The GPUs that those gangs hold.", ["target", "queue"])
GANG_YIELDS = Counter(
    "podmuster_gang_yields_total",
    "Times that a gang gave way. The result is used, or in_vain if no gang started in its room.",
    ["target", "result"],
)
