"""What the grouper and the binder have in common as processes: logs, probes, metrics, the Lease and signals."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from importlib.metadata import version
from typing import Any

import prometheus_client
import structlog
import uvloop
from aiohttp import web

from kubeio.client import Client
from kubeio.errors import ConfigurationError
from kubeio.leader import Election, LeaderTask, LeaseTiming, lead
from kubeio.throttle import Throttle
from podmuster.connection import connected
from podmuster.daemon_flags import DaemonSettings
from podmuster.flag_types import Address
from podmuster.flags import KubeconfigFlags

log = structlog.get_logger()


class Daemon:
    def __init__(self, name: str, settings: DaemonSettings) -> None:
        self.name = name
        self.settings = settings
        self.stopping = asyncio.Event()
        self.is_ready: Callable[[], bool] = lambda: False
        settings.configure_logs()
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

    def run(self, serve: Callable[[Client], Coroutine[Any, Any, None]]) -> None:
        """`serve` returns once `stopping` is set. Until it has set `is_ready`, a signal just cancels it."""
        with contextlib.suppress(asyncio.CancelledError):
            uvloop.run(self._run(serve))

    def leading(self, client: Client, task: LeaderTask) -> Coroutine[Any, Any, None]:
        if not self.settings.leader_elect:
            return lead(task, client)
        seconds = self.settings.lease_seconds
        lease = self.settings.namespace, f"podmuster-{self.name}"
        return Election(client, lease, LeaseTiming(seconds, seconds * 2 / 3, seconds * 2 / 15)).run(task)

    async def _run(self, serve: Callable[[Client], Coroutine[Any, Any, None]]) -> None:
        main, not_started = asyncio.current_task(), self.is_ready

        def stop() -> None:
            if main and (self.is_ready is not_started or self.stopping.is_set()):
                main.cancel()
            self.stopping.set()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        throttle = Throttle(qps=self.settings.qps, burst=self.settings.burst)
        kubeconfig = KubeconfigFlags(self.settings.kubeconfig, self.settings.context)
        async with self._listening(), connected(kubeconfig, throttle) as client:
            log.info(f"{self.name}.starting", version=version("podmuster"), server=client.server)
            # The caches are large and hold no cycles, so frequent collections would only add pauses.
            gc.collect()
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            await serve(client)
        log.info(f"{self.name}.stopped")

    @contextlib.asynccontextmanager
    async def _listening(self) -> AsyncIterator[None]:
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
