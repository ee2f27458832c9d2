"""What it costs a daemon to start on what a cluster holds. Times are the daemon's own CPU, whatever else is running."""

import asyncio
import contextlib
import re
import time
from collections import Counter
from pathlib import Path

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from bench import news
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import free_port, until

PROBE_SECONDS = 0.1
REST_SECONDS = 3.0
PATIENCE_SECONDS = 1800


class Run:
    """One process of a daemon, under its shipped role."""

    def __init__(self, bench, name, http):
        self.longest_pause = 0.0
        """The most CPU that it has spent while a probe waited. Admission and the Lease would have waited as long."""
        self.slowest_news = 0.0
        """The most CPU that it has spent while a new gang waited."""
        self.gets_news = False
        self._bench, self._name, self._http = bench, name, http
        self._process = psutil.Process(bench.plane.processes[name].pid)

    def cpu(self):
        return sum(self._process.cpu_times()[:2])

    def mib(self, field):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())[1]) >> 10

    def peaks(self):
        return {"peak_mib": self.mib("VmHWM"), "longest_pause_seconds": round(self.longest_pause, 2)}

    async def probe(self, path):
        """The answer, if it is a good one."""
        self._bench.plane.check()
        await asyncio.sleep(PROBE_SECONDS)
        before = self.cpu()
        with contextlib.suppress(aiohttp.ClientConnectionError):
            async with self._http.get(path) as reply:
                self.longest_pause = max(self.longest_pause, self.cpu() - before)
                return await reply.text() if reply.ok else None
        return None

    async def total(self, metric):
        families = text_string_to_metric_families(await self.probe("/metrics"))
        return sum(each.value for family in families for each in family.samples if each.name == metric)

    async def ready(self):
        # A binder that does not lead yet says that it is ready, and has read nothing.
        await until(f"{self._name} answers", lambda: self.probe("/healthz"), PATIENCE_SECONDS)
        while not await self.total("podmuster_leader"):
            pass
        await until(f"{self._name} is ready", lambda: self.probe("/readyz"), PATIENCE_SECONDS)

    async def rest(self):
        """Waits until it has no work queued and hardly uses the CPU, and returns what it had used by then."""
        while True:
            if self.gets_news:
                began = self.cpu()
                await news.submit(self._bench.admin)
                self.slowest_news = max(self.slowest_news, self.cpu() - began)
            before = self.cpu()
            await self.watch(REST_SECONDS)
            if self.cpu() - before < REST_SECONDS * 0.03 and not await self.total("podmuster_work_queue_depth"):
                return before

    async def watch(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            await self.probe("/healthz")


async def stop(plane, name):
    """As a rollout does, so that the Lease is free for the next."""
    plane.processes[name].terminate()
    await asyncio.to_thread(plane.processes[name].wait)
    plane.kill(name)


@contextlib.asynccontextmanager
async def started(bench, name, *more):
    """With the same settings each time."""
    plane, account, port = bench.plane, f"podmuster-{name}", free_port()
    kubeconfig = plane.kubeconfig(account, await setup.account_token(bench.admin, account))
    flags = [f"--{kind}-bind-address=127.0.0.1:{port}" for kind in ("metrics", "health-probe")]
    if name == "grouper":
        flags += ["--gpu-sharing-enabled", *setup.webhook_at(bench.webhook_port)]
    plane.spawn(name, setup.podmuster(name, f"--kubeconfig={kubeconfig}", *flags, *more))
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        yield Run(bench, name, http)
    await stop(plane, name)


async def settle(bench, name):
    """A first run, which publishes the daemon's settings. Only a later one is a restart."""
    async with started(bench, name) as run:
        await run.ready()
        await run.rest()


@contextlib.asynccontextmanager
async def restarted(bench, name, watch_seconds=0):
    """The run, once it is at rest, and its figures."""
    before = len(bench.requests())
    async with started(bench, name) as run:
        await run.ready()
        run.gets_news = name == "grouper" and bool(watch_seconds)
        figures = {"ready_cpu_seconds": round(run.cpu(), 1), "rest_cpu_seconds": round(await run.rest(), 1)}
        figures |= {"news_cpu_seconds": round(run.slowest_news, 2)} if run.gets_news else {}
        if watch_seconds:
            cpu = run.cpu()
            await run.watch(watch_seconds)
            figures["idle_millicores"] = round((run.cpu() - cpu) / watch_seconds * 1000)
        figures |= run.peaks()
        writes = (each["objectRef"] for each in bench.requests()[before:] if each["verb"] not in ("get", "list"))
        written = Counter(each["resource"] for each in writes if each.get("namespace") != news.NAMESPACE)
        yield run, figures | {"writes": written}
