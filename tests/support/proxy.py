"""Stands between a daemon and the real API server, for the faults that a real server will not produce on demand."""

import asyncio
import contextlib
import math
import re
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import aiohttp
from aiohttp import web

from kubeio.credentials import Access, Credentials
from podmuster.sandbox.control_plane import free_port

WRITES = r"^(POST|PUT|PATCH|DELETE) (?!.*/(events|leases))"


@dataclass
class Fault:
    """Applies to requests whose `METHOD /path?query` matches. A watch's method is WATCH."""

    pattern: str
    status: int = 0
    body: str | None = None
    retry_after: int | None = None
    times: float = math.inf
    skip: int = 0
    chance: Callable[[], bool] = lambda: True
    delay: float = 0
    hold: asyncio.Event | None = None
    """A request, or a watch's events, wait until this is set."""
    lose_reply: bool = False
    afterwards: Callable[[], None] | None = None
    hits: int = 0


class _Resuming(ssl.SSLContext):
    """Each watch needs a connection of its own, and full handshakes took a sixth of a test's time."""

    _last = _session = None

    def wrap_bio(self, incoming, outgoing, **options):
        if self._session is None and self._last and self._last.version():
            self._session = self._last.session
        self._last = super().wrap_bio(incoming, outgoing, **options | {"session": self._session})
        return self._last


@cache
def _resuming_tls(ca_file):
    tls = _Resuming(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(ca_file)
    tls.maximum_version = ssl.TLSVersion.TLSv1_2  # 1.3 exchanges keys again when it resumes
    return tls


class Proxy:
    def __init__(self, plane):
        self.plane, self.url = plane, f"http://127.0.0.1:{free_port()}"
        self.faults, self.seen, self._accepted = [], [], []
        self.watches = set()
        self._ca_file = plane.credentials().access.ca_file

    def credentials(self, token):
        """With a CA that plain HTTP never uses, as loading all those of the system would take 12 ms."""
        return Credentials(lambda: Access(self.url, f"Bearer {token}", self._ca_file))

    def add(self, pattern, **how):
        self.faults.append(Fault(pattern, **how))
        return self.faults[-1]

    def heal(self):
        for fault in self.faults:
            if fault.hold:
                fault.hold.set()
        self.faults.clear()

    def cut_watches(self):
        for task in self.watches:
            task.cancel()

    def matching(self, pattern):
        return [line for line in self.seen if re.search(pattern, line)]

    def accepted(self, pattern):
        return [line for line in self._accepted if re.search(pattern, line)]

    @contextlib.asynccontextmanager
    async def serving(self):
        connector = aiohttp.TCPConnector(ssl=_resuming_tls(self._ca_file), limit=0)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as self._http:
            app = web.Application(client_max_size=1 << 24)
            app.router.add_route("*", "/{path:.*}", self._forward)
            runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", int(self.url.rpartition(":")[2])).start()
            try:
                yield self
            finally:
                await runner.cleanup()

    def _fault_for(self, line):
        for fault in self.faults:
            if fault.hits < fault.times and re.search(fault.pattern, line) and fault.chance():
                fault.skip -= 1
                if fault.skip < 0:
                    fault.hits += 1
                    return fault
        return Fault("")

    async def _forward(self, request):
        is_watch = "watch" in request.query
        self.seen.append(line := f"{'WATCH' if is_watch else request.method} {request.path_qs}")
        fault, body = self._fault_for(line), await request.read()
        if fault.status:
            return _refusal(fault)
        if not is_watch:
            await _wait_out(fault, time.monotonic())
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        try:
            async with self._http.request(
                request.method, self.plane.url + request.raw_path, data=body, headers=headers
            ) as reply:
                if is_watch and reply.status == 200:
                    return await self._relay(request, line, reply)
                passed_on = {name: reply.headers[name] for name in ("Retry-After", "Date") if name in reply.headers}
                response = web.Response(body=await reply.read(), status=reply.status, headers=passed_on)
        except aiohttp.ClientError:
            return web.Response(status=503, text="the API server is down")
        if response.status < 300:
            self._accepted.append(line)
        if fault.afterwards:
            fault.afterwards()
        if fault.lose_reply and request.transport:
            request.transport.abort()
        return response

    async def _relay(self, request, line, reply):
        response = web.StreamResponse()
        self.watches.add(task := asyncio.current_task())
        try:
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                arrived = time.monotonic()
                for fault in [each for each in self.faults if re.search(each.pattern, line)]:
                    await _wait_out(fault, arrived)
                await response.write(chunk)
        except (ConnectionError, aiohttp.ClientError):
            pass
        finally:
            self.watches.discard(task)
        return response


async def _wait_out(fault, since):
    if fault.hold:
        await fault.hold.wait()
    if fault.delay:
        await asyncio.sleep(since + fault.delay - time.monotonic())


def _refusal(fault):
    headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
    if fault.body is not None:
        return web.Response(status=fault.status, text=fault.body, headers=headers)
    status = {"kind": "Status", "code": fault.status, "message": f"injected {fault.status}"}
    return web.json_response(status, status=fault.status, headers=headers)
