"""Finds the credentials for the API server, and keeps them fresh as tokens and certificates rotate."""

from __future__ import annotations

import asyncio
import os
import ssl
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import structlog

from kubeio.access import Access
from kubeio.errors import ConfigurationError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

log = structlog.get_logger()


class Credentials:
    """Holds what `read` returned, and calls it again periodically and after the API server has answered 401."""

    def __init__(self, read: Callable[[], Access]) -> None:
        self._read = read
        self._read_at = time.monotonic()
        self._rereading: asyncio.Task[None] | None = None
        try:
            self.access = read()
            self.tls = ssl.create_default_context(cafile=self.access.ca_file)
            self._load_client_certificate()
        except OSError as error:
            raise ConfigurationError(f"cannot load the cluster's credentials: {error}") from error
        # Many cluster CAs lack the extensions that Python 3.13 began to insist on.
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        # kubectl accepts an intermediate or the server's own certificate as the CA, so we must too.
        self.tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if not self.access.verify:
            self.tls.check_hostname = False
            self.tls.verify_mode = ssl.CERT_NONE

    @classmethod
    def find(cls, kubeconfig: str | None = None, context: str | None = None) -> Credentials:
        """Takes the first of: the given file, $KUBECONFIG, the pod's service account and ~/.kube/config.

        A service account has no contexts, so it is skipped if `context` is given.
        """
        listed = kubeconfig or os.environ.get("KUBECONFIG")
        if not (listed or context) and "KUBERNETES_SERVICE_HOST" in os.environ:
            return cls(in_cluster)
        # Imported here: the `kubernetes` package costs half a second and 20 MiB, which a pod need not pay.
        from kubeio.kubeconfig import Kubeconfig  # noqa: PLC0415

        is_one_file = kubeconfig and os.access(kubeconfig, os.F_OK)  # a file named after an ARN has colons
        paths = [str(kubeconfig)] if is_one_file else (listed or "~/.kube/config").split(os.pathsep)
        return cls(Kubeconfig(paths, context).read)

    def current(self, max_age: float) -> Access:
        """Returns what was read last. If that is older than `max_age` seconds, a new read starts in the background."""
        if time.monotonic() - self._read_at > max_age:
            self._start_rereading()
        return self.access

    async def refresh(self) -> None:
        """Reads the credentials again now. Callers that ask at the same time share one read."""
        await asyncio.shield(self._start_rereading())

    def _start_rereading(self) -> asyncio.Task[None]:
        if self._rereading is None or self._rereading.done():
            self._read_at = time.monotonic()
            self._rereading = asyncio.create_task(self._reread())
        return self._rereading

    async def _reread(self) -> None:
        try:
            self._renew(await asyncio.to_thread(self._read))
            self._load_client_certificate()
        except Exception as error:  # noqa: BLE001 - nobody awaits a periodic reading, so this is its only report
            log.warning("credentials.stale", cause=str(error))

    def _renew(self, read: Access) -> None:
        """Takes the new token and client certificate. The server may not change, as caches and Lease are tied to it."""
        if read.server != self.access.server:
            raise ConfigurationError(f"the server is now {read.server}, not {self.access.server}; restart to use it")
        self.access = replace(
            self.access, authorization=read.authorization, cert_file=read.cert_file, key_file=read.key_file
        )

    def _load_client_certificate(self) -> None:
        if self.access.cert_file:
            self.tls.load_cert_chain(self.access.cert_file, self.access.key_file)


def in_cluster(folder: Path = SERVICE_ACCOUNT) -> Access:
    """Reads the service account of the pod that this process runs in."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Access(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        authorization=f"Bearer {(folder / 'token').read_text().strip()}",
        ca_file=str(folder / "ca.crt"),
        namespace=own_namespace("default"),
    )


def own_namespace(default: str) -> str:
    """The namespace of the pod that this process runs in, if it runs in one."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return default
