"""The HTTPS server that the API server calls."""

from __future__ import annotations

import contextlib
import ssl
import time
from collections.abc import AsyncIterator, Sequence

import structlog
from aiohttp import web

from grouper import metrics
from grouper.admission.hooks import TIMEOUT_SECONDS, Handler, Hook
from grouper.admission.paths import Paths
from grouper.admission.review import MAX_REVIEW_BYTES, MalformedReview, Review, Verdict, answer, parse
from kubeio.errors import ConfigurationError
from kubeio.metrics import series

log = structlog.get_logger()


class AdmissionServer:
    def __init__(self, handlers: Sequence[tuple[Hook, Handler]], paths: Paths, client_name: str = "") -> None:
        """With `client_name`, the caller's certificate must have that common name."""
        self.draining = False
        """Close each connection after its reply, so that the API server moves to another replica."""
        self._handlers = {hook.name: handler for hook, handler in handlers}
        self._paths = paths
        self._client_name = client_name

    @contextlib.asynccontextmanager
    async def serving(self, address: tuple[str, int], tls: ssl.SSLContext) -> AsyncIterator[None]:
        host, port = address
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=TIMEOUT_SECONDS)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host or None, port, ssl_context=tls, backlog=1024).start()
            except OSError as error:
                remedy = "choose another --webhook-bind-address"
                raise ConfigurationError(f"cannot listen on {host}:{port} ({error.strerror}); {remedy}") from error
            yield
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._client_name and not self._is_api_server(request):
            response = web.Response(status=403, text="the client certificate is not the API server's\n")
        elif (hook := self._paths.hook_at(request.path)) is None:
            response = web.Response(status=404, text="no webhook is at this path\n")
        elif request.method != "POST":
            response = web.Response(status=405, text="send an AdmissionReview by POST\n")
        elif (body := await _read(request)) is None:
            response = web.Response(status=413, text=f"a review may hold at most {MAX_REVIEW_BYTES >> 20} MiB\n")
        else:
            response = await self._review(body, hook, self._handlers[hook.name])
        if self.draining:
            response.force_close()
        return response

    async def _review(self, body: bytes, hook: Hook, handler: Handler) -> web.Response:
        began = time.perf_counter()
        try:
            review = parse(body)
            verdict, outcome = await _judge(review, hook, handler)
        except MalformedReview as error:
            metrics.ADMISSIONS.labels(hook.name, "malformed").inc()
            log.warning("review.malformed", webhook=hook.name, cause=str(error))
            return web.Response(status=400, text=f"{error}\n")
        reply = answer(review, verdict)
        series(metrics.ADMISSIONS, hook.name, outcome).inc()
        series(metrics.ADMISSION_SECONDS, hook.name).observe(time.perf_counter() - began)
        return web.Response(body=reply, content_type="application/json")

    def _is_api_server(self, request: web.BaseRequest) -> bool:
        subject = (request.get_extra_info("peercert") or {}).get("subject", ())
        return any(("commonName", self._client_name) in names for names in subject)


async def _judge(review: Review, hook: Hook, handler: Handler) -> tuple[Verdict, str]:
    """The verdict, and its outcome for the metrics. A fault of ours fails open or closed, as an outage would."""
    try:
        verdict = await handler(review)
    except MalformedReview:
        raise
    except Exception as error:
        log.exception("review.crashed", webhook=hook.name, namespace=review.namespace)
        message = f"podmuster failed on this pod ({error!r}); see the grouper's log"
        return Verdict(refusal=message) if hook.fail_closed else Verdict(warnings=[message]), "crashed"
    outcome = "patched" if verdict.patch else "unchanged"
    return verdict, "refused" if verdict.refusal else "unfinished" if verdict.unfinished else outcome


async def _read(request: web.BaseRequest) -> bytes | None:
    """The body, or None if it is too large. aiohttp's own limit of 1 MiB would let a large pod past us."""
    if (request.content_length or 0) > MAX_REVIEW_BYTES:
        return None
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_REVIEW_BYTES:
            return None
    return b"".join(chunks)
