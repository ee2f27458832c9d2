"""Where the API server is and who we are to it, kept fresh as tokens rotate."""

from __future__ import annotations

import asyncio
import logging
import logging.handlers
import os
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from kubeio.errors import ConfigurationError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60.0

log = structlog.get_logger()


@dataclass(frozen=True)
class Access:
    """One reading of the credentials."""

    server: str
    authorization: str | None = None
    ca_file: str | None = None
    verify: bool = True
    cert_file: str | None = None
    key_file: str | None = None
    server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"


class Credentials:
    """Reads its source again every minute, and whenever the server has refused what it gave."""

    def __init__(self, read: Callable[[], Access]) -> None:
        self._read = read
        self._due = time.monotonic() + REREAD_SECONDS
        self._rereading: asyncio.Task[None] | None = None
        try:
            self.access = read()
            self.tls = ssl.create_default_context(cafile=self.access.ca_file)
            self._load_client_certificate()
        except OSError as error:
            raise ConfigurationError(f"cannot load the cluster's credentials: {error}") from error
        # Many cluster CAs lack the extensions that Python 3.13 began to insist on.
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not self.access.verify:
            self.tls.check_hostname = False
            self.tls.verify_mode = ssl.CERT_NONE

    @classmethod
    def find(cls, kubeconfig: str | None = None) -> Credentials:
        """From the given file, else $KUBECONFIG, else the pod's service account, else ~/.kube/config."""
        path = kubeconfig or os.environ.get("KUBECONFIG")
        if not path and "KUBERNETES_SERVICE_HOST" in os.environ:
            return cls(in_cluster)
        return cls(partial(from_kubeconfig, path or str(Path.home() / ".kube/config")))

    def current(self) -> Access:
        """What was read last. No request waits for a periodic reading."""
        if time.monotonic() > self._due:
            self._start_rereading()
        return self.access

    async def refresh(self) -> None:
        await asyncio.shield(self._start_rereading())

    def _start_rereading(self) -> asyncio.Task[None]:
        if self._rereading is None or self._rereading.done():
            self._due = time.monotonic() + REREAD_SECONDS
            self._rereading = asyncio.create_task(self._reread())
        return self._rereading

    async def _reread(self) -> None:
        try:
            self.access = await asyncio.to_thread(self._read)
            self._load_client_certificate()
        except (ConfigurationError, OSError) as error:
            log.warning("credentials.stale", cause=str(error))

    def _load_client_certificate(self) -> None:
        if self.access.cert_file:
            self.tls.load_cert_chain(self.access.cert_file, self.access.key_file)


def in_cluster(folder: Path = SERVICE_ACCOUNT) -> Access:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Access(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        authorization=f"Bearer {(folder / 'token').read_text().strip()}",
        ca_file=str(folder / "ca.crt"),
        namespace=own_namespace("default"),
    )


def from_kubeconfig(paths: str) -> Access:
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        raise ConfigurationError(f"no kubeconfig at {paths}; pass --kubeconfig or set KUBECONFIG")
    # Imported here: it costs half a second and 20 MiB, which a pod in a cluster need not pay.
    from kubernetes import client, config  # noqa: PLC0415

    loaded = client.Configuration()
    # The loader only logs a failed exec plugin, and would go on anonymously.
    complaints = logging.handlers.BufferingHandler(capacity=100)
    complaints.addFilter(lambda record: record.module == "kube_config" and record.levelno >= logging.ERROR)
    logging.getLogger().addHandler(complaints)
    try:
        config.load_kube_config(paths, client_configuration=loaded, persist_config=False)
        context = config.list_kube_config_contexts(paths)[1]["context"]
    except Exception as error:
        raise ConfigurationError(f"cannot use the kubeconfig {paths}: {' '.join(str(error).split())}") from error
    finally:
        logging.getLogger().removeHandler(complaints)
    if complaints.buffer:
        cause = " ".join(complaints.buffer[0].getMessage().split())
        raise ConfigurationError(f"the credential plugin of the kubeconfig {paths} failed: {cause}")
    return Access(
        server=loaded.host,
        authorization=loaded.api_key.get("BearerToken"),
        ca_file=loaded.ssl_ca_cert,
        verify=loaded.verify_ssl,
        cert_file=loaded.cert_file,
        key_file=loaded.key_file,
        server_name=loaded.tls_server_name,
        proxy=loaded.proxy,
        namespace=context.get("namespace") or "default",
    )


def own_namespace(default: str) -> str:
    """The namespace of the pod that this process runs in, if it runs in one."""
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return default
