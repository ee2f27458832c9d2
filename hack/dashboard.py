"""The Grafana dashboard. Its JSON is mostly layout, so only the panels are written here."""

import json
from typing import NamedTuple

PANELS_IN_A_LINE, HEIGHT = 3, 8
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
GANGS = 'target=~"$target",queue=~"$queue"'
OR_0 = "or on () vector(0)"
SHARES = 'podmuster_gpu_share{queue=~"$queue"}'


class Panel(NamedTuple):
    title: str
    unit: str
    queries: dict[str, str]
    """By legend."""


def _quantile(quantile, histogram, by="", selector=""):
    rate = f"rate({histogram}_bucket{f'{{{selector}}}' if selector else ''}[$__rate_interval])"
    return f"histogram_quantile({quantile}, sum by ({', '.join(filter(None, ('le', by)))}) ({rate}))"


def _rate(counter, by):
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


ROWS = {
    "Gangs": [
        Panel("Waiting, by reason", "short", {"{{reason}}": f"sum by (reason) (podmuster_gangs_waiting{{{GANGS}}})"}),
        Panel("Waiting, by queue", "short", {"{{queue}}": f"sum by (queue) (podmuster_gangs_waiting{{{GANGS}}})"}),
        Panel("Oldest wait", "s", {"{{queue}}": f"max by (queue) (podmuster_gang_oldest_wait_seconds{{{GANGS}}})"}),
        Panel(
            "Time to start",
            "s",
            {
                "median": _quantile(0.5, "podmuster_gang_start_seconds", selector=GANGS),
                "p95": _quantile(0.95, "podmuster_gang_start_seconds", selector=GANGS),
            },
        ),
        Panel("Starts", "ops", {"{{queue}}": _rate(f"podmuster_gang_start_seconds_count{{{GANGS}}}", "queue")}),
        Panel("Running short", "short", {"{{queue}}": f"sum by (queue) (podmuster_gangs_short{{{GANGS}}})"}),
        Panel(
            "GPUs of stalled gangs",
            "short",
            {"{{queue}}": f"sum by (queue) (podmuster_stalled_gpus{{{GANGS}}}) {OR_0}"},
        ),
        Panel(
            "Gangs that gave way",
            "short",
            {"{{result}}": f"sum by (result) (increase(podmuster_gang_yields_total[1h])) {OR_0}"},
        ),
    ],
    "GPU shares": [
        Panel(
            "Shared GPUs",
            "short",
            {
                "reserved": "sum(max by (node) (podmuster_reserved_gpus))",
                "allocated": "sum(max by (node) (podmuster_allocated_gpu_shares))",
            },
        ),
        Panel("Shares, by queue", "short", {"{{queue}}": f"sum by (queue) ({SHARES})"}),
        Panel("Shares, by namespace", "short", {"{{namespace}}": f"sum by (namespace) ({SHARES})"}),
        Panel("Shares, by GPU", "percentunit", {"{{node}} {{UUID}}": f"topk(20, sum by (node, UUID) ({SHARES}))"}),
        Panel("Binds", "ops", {"{{result}}": _rate("podmuster_binds_total", "result")}),
        Panel(
            "Lost reservations",
            "short",
            {
                "GPU groups without one": "max(podmuster_unreserved_gpu_groups)",
                "pods evicted in an hour": "sum(increase(podmuster_evictions_total[1h]))",
            },
        ),
    ],
    "Health": [
        Panel("Leaders", "short", {"{{container}}": "sum by (container) (podmuster_leader)"}),
        Panel(
            "Admission time, p99",
            "s",
            {"{{webhook}}": _quantile(0.99, "podmuster_admission_duration_seconds", "webhook")},
        ),
        Panel("Admissions", "ops", {"{{outcome}}": _rate("podmuster_admissions_total", "outcome")}),
        Panel("API requests", "reqps", {"{{code}}": _rate("podmuster_api_requests_total", "code")}),
        Panel("Work queues", "short", {"{{queue}}": "max by (queue) (podmuster_work_queue_depth)"}),
        Panel("Failing watches", "short", {"resources": "sum(max by (resource) (podmuster_cache_failing))"}),
    ],
}


def _panels():
    top, width = 0, 24 // PANELS_IN_A_LINE
    for title, panels in ROWS.items():
        yield {"type": "row", "title": title, "gridPos": {"x": 0, "y": top, "w": 24, "h": 1}}
        for index, panel in enumerate(panels):
            line, column = divmod(index, PANELS_IN_A_LINE)
            queries = zip("ABCD", panel.queries.items(), strict=False)
            yield {
                "type": "timeseries",
                "title": panel.title,
                "datasource": SOURCE,
                "gridPos": {"x": column * width, "y": top + 1 + line * HEIGHT, "w": width, "h": HEIGHT},
                "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
                "targets": [{"refId": ref, "legendFormat": legend, "expr": query} for ref, (legend, query) in queries],
            }
        top += 1 + (line + 1) * HEIGHT


def _variable(label):
    gangs = '{__name__=~"podmuster_gangs_waiting|podmuster_gangs_short|podmuster_gang_start_seconds_count"}'
    return {
        "type": "query",
        "name": label,
        "datasource": SOURCE,
        "query": f"label_values({gangs}, {label})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def as_json():
    variables = [
        {"type": "datasource", "name": "datasource", "query": "prometheus"},
        *map(_variable, ("target", "queue")),
    ]
    dashboard = {
        "uid": "podmuster",
        "title": "podmuster",
        "schemaVersion": 39,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": variables},
        "panels": [panel | {"id": number} for number, panel in enumerate(_panels(), 1)],
    }
    return json.dumps(dashboard, indent=2) + "\n"
