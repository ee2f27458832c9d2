"""Runs the grouper or the binder as a process, with its logs, probes, metrics, Lease and signals."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import click
import prometheus_client
import structlog
import uvloop
from aiohttp import web

from kubeio.client import Client
from kubeio.credentials import own_namespace
from kubeio.errors import ConfigurationError
from kubeio.flag_types import ADDRESS, COUNT, POSITIVE, Address
from kubeio.leader import Election, LeaderTask, LeaseTiming, lead
from kubeio.options import namespace_option, option
from kubeio.throttle import Throttle
from podmuster import flags, logs
from podmuster.connection import connected

log = structlog.get_logger()


@dataclass(frozen=True)
class DaemonSettings:
    """The settings that the grouper and the binder both have as processes."""

    namespace: str = namespace_option(own_namespace("podmuster"))
    metrics_address: Address | None = option(
        Address("", 8080),
        "--metrics-bind-address",
        None,
        "The address at which /metrics is served. 0 turns it off.",
        ADDRESS,
    )
    probe_address: Address | None = option(
        Address("", 8081),
        "--health-probe-bind-address",
        None,
        "The address at which /healthz and /readyz are served. 0 turns them off.",
        ADDRESS,
    )
    leader_elect: bool = option(
        True,
        "--leader-elect",
        None,
        "Reconcile or bind only while holding a Lease. Turn it off only for a lone replica.",
    )
    lease_seconds: int = option(
        15,
        "--leader-elect-lease-seconds",
        None,
        "How long the other replicas wait before they replace a leader that has stopped renewing.",
        click.IntRange(min=2),
    )
    qps: float | None = option(
        None,
        "--qps",
        None,
        "A limit on background API requests a second. By default only the number in flight is limited.",
        POSITIVE,
    )
    burst: int | None = option(
        None, "--burst", None, "How many API requests may go at once above the --qps limit.", COUNT
    )
    log_format: str = option(
        "auto",
        "--log-format",
        None,
        "The format of the log. auto is text on a terminal, and JSON otherwise.",
        click.Choice(["auto", "json", "text"]),
    )
    log_level: str = option(
        "info", "--log-level", "logLevel", "The lowest level that is logged.", click.Choice(list(logs.LEVELS))
    )
    zap_devel: bool = option(True, "--zap-devel", None, "")
    zap_log_level: str = option("", "--zap-log-level", None, "", click.STRING)

    def configure_logs(self) -> None:
        """Sets up the log. KAI's operator passes the flags of Go's zap logger, and two of them are honoured."""
        style = "json" if self.log_format == "auto" and not self.zap_devel else self.log_format
        logs.configure(style, self.zap_log_level if self.zap_log_level in logs.LEVELS else self.log_level)


daemon_flags = flags.several(
    flags.kubeconfig,
    flags.of(DaemonSettings()),
    flags.ignored("--zap-encoder", "--zap-stacktrace-level", "--zap-time-encoding", "--feature-gates"),
)


class Daemon:
    """One running replica. Its command sets `is_ready` once it has started, and ends when `stopping` is set."""

    def __init__(self, name: str, settings: DaemonSettings) -> None:
        self.name = name
        self.settings = settings
        self.stopping = asyncio.Event()
        self.is_ready: Callable[[], bool] = lambda: False
        settings.configure_logs()
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

    def run(self, kubeconfig: flags.KubeconfigFlags, serve: Callable[[Client], Coroutine[Any, Any, None]]) -> None:
        """Connects to the cluster and runs `serve` until it returns.

        SIGTERM and SIGINT set `stopping`. They also cancel `serve` if it has not set `is_ready` yet, or on a second
        signal.
        """
        with contextlib.suppress(asyncio.CancelledError):
            uvloop.run(self._run(kubeconfig, serve))

    def leading(self, client: Client, task: LeaderTask) -> Coroutine[Any, Any, None]:
        """Runs `task` while this replica leads. With `--leader-elect=false` it always does."""
        if not self.settings.leader_elect:
            return lead(task, client)
        seconds = self.settings.lease_seconds
        lease = self.settings.namespace, f"podmuster-{self.name}"
        return Election(client, lease, LeaseTiming(seconds, seconds * 2 / 3, seconds * 2 / 15)).run(task)

    async def _run(
        self, kubeconfig: flags.KubeconfigFlags, serve: Callable[[Client], Coroutine[Any, Any, None]]
    ) -> None:
        main, not_started = asyncio.current_task(), self.is_ready

        def stop() -> None:
            if main and (self.is_ready is not_started or self.stopping.is_set()):
                main.cancel()
            self.stopping.set()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        throttle = Throttle(qps=self.settings.qps, burst=self.settings.burst)
        async with self._listening(), connected(kubeconfig, throttle) as client:
            log.info(f"{self.name}.starting", version=version("podmuster"), server=client.server)
            # Each garbage collection pauses to scan the caches, which hold no cycles. So collect less often.
            gc.collect()
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            await serve(client)
        log.info(f"{self.name}.stopped")

    @contextlib.asynccontextmanager
    async def _listening(self) -> AsyncIterator[None]:
        """Serves the metrics and the probes. They may share an address."""
        routes: dict[Address, list[web.RouteDef]] = {}
        if address := self.settings.metrics_address:
            routes.setdefault(address, []).append(web.get("/metrics", _metrics))
        if address := self.settings.probe_address:
            routes.setdefault(address, []).extend([web.get("/healthz", _alive), web.get("/readyz", self._readiness)])
        async with contextlib.AsyncExitStack() as stack:
            for address, served in routes.items():
                app = web.Application()
                app.add_routes(served)
                await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=1)).setup()
                stack.push_async_callback(runner.cleanup)
                try:
                    await web.TCPSite(runner, address.host or None, address.port).start()
                except OSError as error:
                    remedy = "change --metrics-bind-address or --health-probe-bind-address; 0 turns one off"
                    raise ConfigurationError(f"cannot listen on {address} ({error.strerror}); {remedy}") from error
            yield

    async def _readiness(self, _: web.Request) -> web.Response:
        if self.is_ready() and not self.stopping.is_set():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="stopping\n" if self.stopping.is_set() else "starting\n")


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(
        body=prometheus_client.generate_latest(), headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    )
