"""Serves certificates that something else issues, such as cert-manager, and may publish their CA."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path

import structlog

from kubeio.errors import ConfigurationError
from kubeio.tasks import together
from webhook_certs.bundle import Publisher, until_written
from webhook_certs.serving import ServingCertificate
from webhook_certs.trust import certificates

log = structlog.get_logger()


class MountedCertificate:
    """Follows the files in `folder`. With `read_ca`, it also keeps `caBundle`. Without, something else must."""

    def __init__(
        self, serving: ServingCertificate, folder: Path, publisher: Publisher, read_ca: Callable[[], bytes] | None
    ) -> None:
        self._serving = serving
        self._folder = folder
        self._publisher = publisher
        self._read_ca = read_ca
        self.bundle = b""
        self._is_published = False

    async def run(self) -> None:
        await together(self._follow(), *([self._repair()] if self._read_ca else []))

    async def _follow(self) -> None:
        """Polls the files. Unusable ones stop the start-up. Later they are only logged, and the old pair stays."""
        complaint = ""
        while True:
            try:
                await self._load()
                complaint = ""
            except (OSError, ValueError, ConfigurationError) as error:
                if not self._serving.loaded.is_set():
                    if isinstance(error, ConfigurationError):
                        raise
                    wanted = "tls.crt, tls.key and their CA" if self._read_ca else "tls.crt and tls.key"
                    raise ConfigurationError(f"cannot load {wanted} from {self._folder}: {error}") from error
                if complaint != (complaint := str(error)):
                    log.warning("certificate.unusable", folder=str(self._folder), cause=complaint)
            await asyncio.sleep(self._publisher.timings.mounted_poll)

    async def _load(self) -> None:
        pair = (self._folder / "tls.crt").read_bytes(), (self._folder / "tls.key").read_bytes()
        if self._read_ca and (bundle := b"".join(certificates(self._read_ca()))) != self.bundle:
            self.bundle, self._is_published = bundle, False
        if self._read_ca and not self._is_published:
            # If this is refused, it raises, and the certificate that the API server trusts stays in use.
            await until_written(self._publish, self._publisher.timings)
            self._is_published = True
            if self._serving.loaded.is_set():
                return  # the API server needs time to trust the new CA, so the new pair is loaded at the next poll
        self._serving.load(*pair)

    async def _repair(self) -> None:
        """Publishes the CA again whenever a webhook configuration changes."""
        await self._serving.loaded.wait()
        await self._publisher.keep(self._publish)

    async def _publish(self) -> float:
        await self._publisher.publish(await self._publisher.read(), self.bundle)
        return self._publisher.timings.resync
