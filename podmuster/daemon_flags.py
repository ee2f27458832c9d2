"""The settings and flags that the grouper and the binder share as processes."""

from __future__ import annotations

from dataclasses import dataclass, field

import click

from kubeio.credentials import own_namespace
from podmuster import flags, logs
from podmuster.flag_types import ADDRESS, LABEL, POSITIVE, Address


@dataclass(frozen=True)
class DaemonSettings:
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str = field(default_factory=lambda: own_namespace("podmuster"))
    metrics_address: Address | None = field(default_factory=lambda: Address("", 8080))
    probe_address: Address | None = field(default_factory=lambda: Address("", 8081))
    leader_elect: bool = False
    lease_seconds: int = 15
    qps: float | None = None
    burst: int | None = None
    log_format: str = "auto"
    log_level: str = "info"
    zap_devel: bool = True
    zap_log_level: str = ""

    def configure_logs(self) -> None:
        """KAI's operator passes the flags of Go's zap logger, which are honoured where they have a counterpart."""
        style = "json" if self.log_format == "auto" and not self.zap_devel else self.log_format
        logs.configure(style, self.zap_log_level if self.zap_log_level in logs.LEVELS else self.log_level)


DEFAULTS = DaemonSettings()
_flag = flags.FlagsFor(DEFAULTS)

daemon = flags.several(
    _flag("--kubeconfig", "kubeconfig", metavar="FILE", help=flags.KUBECONFIG_HELP),
    _flag("--context", "context", metavar="NAME", help=flags.CONTEXT_HELP),
    _flag("--namespace", "namespace", LABEL, help=flags.NAMESPACE_HELP, show_default=False),
    _flag(
        "--metrics-bind-address",
        "metrics_address",
        ADDRESS,
        help="The address at which /metrics is served. 0 turns it off.",
    ),
    _flag(
        "--health-probe-bind-address",
        "probe_address",
        ADDRESS,
        help="The address at which /healthz and /readyz are served. 0 turns them off.",
    ),
    _flag(
        "--leader-elect",
        "leader_elect",
        help="Reconcile or bind only while holding a Lease. Needed with several replicas.",
    ),
    _flag(
        "--leader-elect-lease-seconds",
        "lease_seconds",
        click.IntRange(min=2),
        help="How long the other replicas wait before they replace a leader that has stopped renewing.",
    ),
    _flag(
        "--qps",
        "qps",
        POSITIVE,
        help="A limit on background API requests a second. By default only the number in flight is limited.",
    ),
    _flag(
        "--burst", "burst", click.IntRange(min=1), help="How many API requests may go at once above the --qps limit."
    ),
    _flag(
        "--log-format",
        "log_format",
        click.Choice(["auto", "json", "text"]),
        help="The format of the log. auto is text on a terminal, and JSON otherwise.",
    ),
    _flag(
        "--log-level",
        "log_level",
        click.Choice(list(logs.LEVELS)),
        help="The lowest level that is logged.",
    ),
    _flag("--zap-devel", "zap_devel", help="", hidden=True),
    _flag("--zap-log-level", "zap_log_level", help="", hidden=True),
    flags.ignored("--zap-encoder", "--zap-stacktrace-level", "--zap-time-encoding", "--feature-gates"),
)
