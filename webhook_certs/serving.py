"""The TLS context of the webhook server, whose certificate can change while it serves."""

from __future__ import annotations

import asyncio
import ssl
import tempfile

import structlog
from cryptography import x509
from prometheus_client import Gauge

from kubeio.errors import ConfigurationError

EXPIRY = Gauge(
    "podmuster_certificate_expiry_timestamp_seconds",
    "When the serving certificate (leaf) or the CA expires.",
    ["certificate"],
)

log = structlog.get_logger()


class ServingCertificate:
    """Holds the TLS context. With `client_ca_file`, only a client with a certificate from that CA may connect."""

    def __init__(self, client_ca_file: str | None = None) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.num_tickets = 0  # the API server never resumes a session, so tickets would only cost time
        self.loaded = asyncio.Event()
        self._pem = b""
        if client_ca_file:
            try:
                self.context.load_verify_locations(client_ca_file)
            except OSError as error:
                raise ConfigurationError(f"cannot load --webhook-client-ca-file {client_ca_file}: {error}") from error
            self.context.verify_mode = ssl.CERT_REQUIRED

    def load(self, certificate_pem: bytes, key_pem: bytes) -> None:
        """Serves this pair from the next handshake. A bad pair raises OSError or ValueError, and the old one stays."""
        pem = certificate_pem + b"\n" + key_pem
        if pem == self._pem:
            return
        expires = x509.load_pem_x509_certificate(certificate_pem).not_valid_after_utc
        with tempfile.NamedTemporaryFile() as file:  # the ssl module reads only files
            file.write(pem)
            file.flush()
            # A failed load could leave the real context broken, so the pair is tried on a spare one first.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file.name)
            self.context.load_cert_chain(file.name)
        self._pem = pem
        EXPIRY.labels("leaf").set(expires.timestamp())
        log.info("certificate.loaded", expires=expires.isoformat())
        self.loaded.set()
