"""An asyncio client for the API server that deals in plain JSON."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import math
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL
from zlib_ng import zlib_ng

from kubeio import clock, metrics
from kubeio.credentials import Credentials
from kubeio.decoding import WHOLE, EventStream, Shape, decode
from kubeio.errors import ApiError, Conflict, Forbidden, NotFound, Unreachable, from_reply
from kubeio.resources import PODS, Json, Key, Resource, is_addressable
from kubeio.throttle import Throttle
from kubeio.timings import Timings

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

PAGE_SIZE = 500
MAX_RETRIES = 5

T = TypeVar("T")
Query = Mapping[str, str]
Guard = Callable[[], None]
"""A check that runs just before a write is sent, and before each retry of it. It raises to stop the write."""


class _ListMeta(msgspec.Struct):
    version: str = msgspec.field(name="resourceVersion", default="")
    token: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct, Generic[T]):
    metadata: _ListMeta
    items: list[T] | None = None


class _Outage:
    """When a request last got no answer or a 5xx, on the monotonic clock."""

    last_seen = -math.inf


_OBJECT = msgspec.json.Decoder(dict)
_UNTHROTTLED = contextlib.nullcontext()

# The API server compresses large lists, and Python's own zlib takes longer to unpack one than msgspec to decode it.
aiohttp.set_zlib_backend(zlib_ng)


class Client:
    """Sends requests to the API server. They pass through the throttle, except watches and those of `urgent()`."""

    def __init__(
        self, http: aiohttp.ClientSession, credentials: Credentials, timings: Timings, throttle: Throttle | None
    ) -> None:
        self.timings = timings
        self._timeout = aiohttp.ClientTimeout(total=timings.request_timeout, sock_connect=timings.connect_timeout)
        self._http = http
        self._credentials = credentials
        self._throttle = throttle
        self._guards: tuple[Guard, ...] = ()
        self._max_retries = MAX_RETRIES
        self._outage = _Outage()  # shared with the copies that `urgent` and `guarded` make

    @property
    def server(self) -> str:
        return self._credentials.access.server

    @property
    def namespace(self) -> str:
        """The default namespace: the kubeconfig context's, or that of the pod that this runs in."""
        return self._credentials.access.namespace

    def urgent(self) -> Client:
        """A copy that bypasses the throttle, so that admission and the Lease never queue behind other work."""
        other = copy.copy(self)
        other._throttle = None
        return other

    def best_effort(self) -> Client:
        """A copy that gives up at a 429. That may be one namespace's own limit, so it pauses no other request."""
        other = copy.copy(self)
        other._max_retries = 0
        return other

    def guarded(self, guard: Guard) -> Client:
        """A copy that also calls `guard` just before each write."""
        other = copy.copy(self)
        other._guards = (*self._guards, guard)
        return other

    async def get(self, resource: Resource, key: Key) -> Json | None:
        """Reads one object. None means that it does not exist."""
        if not is_addressable(key[1]):
            return None
        try:
            return await self.request("GET", resource.path(*key))
        except NotFound:
            return None

    async def pages(
        self, resource: Resource, namespace: str = "", query: Query | None = None, shape: Shape = WHOLE
    ) -> AsyncIterator[tuple[str, Iterator[Json]]]:
        """Lists a resource, and yields each page's resourceVersion and items. `limit` in `query` sets the page size."""
        paging = {"limit": str(PAGE_SIZE), **(query or {})}
        types = {"apiVersion": resource.gvk.api_version, "kind": resource.gvk.kind}  # built-in lists omit them
        decoder = msgspec.json.Decoder(_Page[shape])
        while True:
            page = _decode(await self._exchange("GET", resource.path(namespace), paging, None, JSON), decoder)
            yield page.metadata.version, (item | types for item in page.items or ())
            if not page.metadata.token:
                return
            paging["continue"] = page.metadata.token

    async def list(self, resource: Resource, namespace: str = "", query: Query | None = None) -> list[Json]:
        return [item async for _, items in self.pages(resource, namespace, query) for item in items]

    async def create(self, resource: Resource, body: Json, query: Query | None = None) -> Json:
        return await self.request("POST", resource.path(body["metadata"].get("namespace", "")), body, query=query)

    async def replace(self, resource: Resource, body: Json, subresource: str = "") -> Json:
        metadata = body["metadata"]
        return await self.request(
            "PUT", resource.path(metadata.get("namespace", ""), metadata["name"], subresource), body
        )

    async def patch(
        self, resource: Resource, key: Key, body: object, subresource: str = "", style: str = MERGE_PATCH
    ) -> Json:
        return await self.request("PATCH", resource.path(*key, subresource), body, content_type=style)

    async def delete(
        self, resource: Resource, key: Key, uid: str, *, version: str | None = None, grace: int | None = None
    ) -> Json | None:
        """Deletes the object with this uid. None means that it was gone already, or is no longer at `version`."""
        options: Json = {"preconditions": {"uid": uid} | ({"resourceVersion": version} if version else {})}
        if grace is not None:
            options["gracePeriodSeconds"] = grace
        try:
            return await self.request("DELETE", resource.path(*key), options)
        except (NotFound, Conflict):
            return None

    async def evict(self, key: Key, uid: str, *, dry_run: bool = False) -> None:
        """Evicts the pod with this uid, within its disruption budgets."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": key[0], "name": key[1]},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        await self.request("POST", PODS.path(*key, "eviction"), eviction, query={"dryRun": "All"} if dry_run else None)

    async def request(
        self, method: str, path: str, body: object = None, *, query: Query | None = None, content_type: str = JSON
    ) -> Json:
        """Sends a request to any path, and decodes the JSON reply."""
        data = None if body is None else msgspec.json.encode(body)
        reply: Json = _decode(await self._exchange(method, path, query, data, content_type), _OBJECT)
        return reply

    async def text(self, path: str) -> str:
        """GETs one of the few paths that do not answer in JSON, such as /readyz."""
        return (await self._exchange("GET", path, None, None, JSON)).decode(errors="replace")

    async def watch(
        self, resource: Resource, version: str, namespace: str = "", query: Query | None = None, shape: Shape = WHOLE
    ) -> AsyncGenerator[tuple[str, Json] | None]:
        """Watches from `version`. It yields None once the stream is open, and then each event's type and object.

        It ends without an error when the server or a time-out closes the stream.
        """
        seconds = random.randint(300, 600)
        query = {
            **(query or {}),
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        connecting, idle, batch = self.timings.connect_timeout, self.timings.watch_idle, self.timings.watch_batch
        timeout = aiohttp.ClientTimeout(total=seconds + connecting, sock_connect=connecting, sock_read=idle)
        try:
            async with self._open("GET", resource.path(namespace), query, None, JSON, timeout) as reply:
                if reply.status != 200:
                    if reply.status == 401:
                        await self._credentials.refresh()
                    raise await self._refusal(reply, await reply.read())
                yield None
                stream, last_chunk = EventStream(shape), 0.0
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    async for chunk in reply.content.iter_any():
                        for event in stream.feed(chunk):
                            yield event
                        if (now := time.monotonic()) - last_chunk < 2 * batch:
                            await asyncio.sleep(batch)
                        last_chunk = now
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(error) from error

    async def _exchange(
        self, method: str, path: str, query: Query | None, data: bytes | None, content_type: str
    ) -> bytes:
        """Sends a request and returns the reply's body. It retries after a 401, a 429, or a 5xx with `Retry-After`."""
        retries = 0
        while True:
            try:
                async with self._throttle.slot(self.timings.hung_request) if self._throttle else _UNTHROTTLED:
                    return await self._send(method, path, query, data, content_type)
            except ApiError as error:
                if error.status == 401 and not retries:
                    await self._credentials.refresh()
                elif "DisruptionBudget" in error.causes:  # a refused eviction is a 429 too, and no sign of overload
                    raise
                elif retries < self._max_retries and (
                    error.status == 429 or (error.status >= 500 and error.retry_after)
                ):
                    delay = min(error.retry_after or 1, self.timings.max_retry_after)
                    if self._throttle and error.status == 429:
                        self._throttle.pause(delay)
                    await asyncio.sleep(delay * random.uniform(1, 1.25))
                else:
                    raise
                retries += 1

    async def _send(self, method: str, path: str, query: Query | None, data: bytes | None, content_type: str) -> bytes:
        if method != "GET":
            for guard in self._guards:
                guard()
        sent = time.monotonic()
        try:
            async with self._open(method, path, query, data, content_type, self._timeout) as reply:
                body = await reply.read()
        except (aiohttp.ClientError, OSError) as error:
            metrics.REQUESTS.labels(method, 0).inc()
            raise self._unreachable(error) from error
        metrics.series(metrics.REQUESTS, method, reply.status).inc()
        if reply.status >= 300:
            raise await self._refusal(reply, body)
        # An error may come from a proxy whose clock is off, so only a success corrects the time.
        clock.SERVER.correct(reply.headers.get("Date"), sent)
        return body

    async def _refusal(self, reply: aiohttp.ClientResponse, body: bytes) -> ApiError:
        """Turns an error reply into an exception.

        An API server that is starting answers 403 until it has loaded its roles, and callers take a 403 as final. So
        soon after an outage, a 403 becomes a 503 unless the server says that it is ready.
        """
        error = from_reply(reply.status, body, reply.headers.get("Retry-After"))
        follows_outage = time.monotonic() - self._outage.last_seen < self.timings.server_restart
        if error.status >= 500:
            self._outage.last_seen = time.monotonic()
        elif isinstance(error, Forbidden) and follows_outage and not await self._is_server_ready():
            return ApiError(503, f"the API server is not ready, so its refusal may not last: {error}")
        return error

    async def _is_server_ready(self) -> bool:
        try:
            async with self._open("GET", "/readyz", None, None, JSON, self._timeout) as reply:
                return reply.status == 200
        except (aiohttp.ClientError, OSError):
            return False

    def _open(
        self,
        method: str,
        path: str,
        query: Query | None,
        data: bytes | None,
        content_type: str,
        timeout: aiohttp.ClientTimeout,
    ) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        access = self._credentials.current(self.timings.credentials_reread)
        headers = [("Content-Type", content_type), *access.impersonation]
        if access.authorization:
            headers.append(("Authorization", access.authorization))
        return self._http.request(
            method,
            URL(f"{access.server}{path}?{urlencode(query)}" if query else access.server + path, encoded=True),
            data=data,
            headers=headers,
            timeout=timeout,
            allow_redirects=False,
            server_hostname=access.server_name,
            proxy=access.proxy,
        )

    def _unreachable(self, error: Exception) -> Unreachable:
        self._outage.last_seen = time.monotonic()
        cause = str(error) or "timed out"
        if isinstance(error, aiohttp.ClientHttpProxyError):  # the error's text would show the proxy's password
            cause = f"the proxy answered {error.status} {error.message}"
        return Unreachable(f"no answer from the API server at {self.server}: {cause}")


def _decode(body: bytes, decoder: msgspec.json.Decoder[Shape]) -> Any:
    try:
        return decode(body, decoder)
    except ValueError as error:
        raise ApiError(502, f"the reply is not what an API server sends: {error}") from error


@contextlib.asynccontextmanager
async def connect(
    credentials: Credentials, timings: Timings | None = None, *, throttle: Throttle | None = None
) -> AsyncIterator[Client]:
    """Opens a client, and closes its connections at the end. Nothing is sent until it is used."""
    # The pool is unbounded so that watches and urgent requests never wait for a connection.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=credentials.tls, limit=0, keepalive_timeout=60),
        read_bufsize=1 << 20,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "podmuster", "Accept": JSON},
    ) as http:
        yield Client(http, credentials, timings or Timings(), throttle or Throttle())
