"""Reads which CAs a webhook configuration trusts, and which name it expects in the certificate."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterable

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from kubeio.resources import Json


def certificates(pem: bytes) -> list[bytes]:
    """Splits PEM data into single certificates, in a form that can be compared. Raises ValueError if it has none."""
    return [each.public_bytes(Encoding.PEM) for each in x509.load_pem_x509_certificates(pem)]


def decoded(encoded: str) -> list[x509.Certificate]:
    """The certificates in a `caBundle`, or in a field of a Secret. There are none if it is unreadable."""
    with contextlib.suppress(ValueError):
        return x509.load_pem_x509_certificates(base64.b64decode(encoded))
    return []


def trusted_by(hook: Json) -> list[bytes]:
    """The CAs in a webhook's `caBundle`, in the form that `certificates` gives."""
    return [each.public_bytes(Encoding.PEM) for each in decoded(hook["clientConfig"].get("caBundle", ""))]


def service_host(name: str, namespace: str) -> str:
    """The name that the API server expects in the certificate behind a Service."""
    return f"{name}.{namespace}.svc"


def hooks_of(configurations: Iterable[Json | None]) -> list[Json]:
    return [hook for each in configurations if each for hook in each.get("webhooks") or ()]


def holds(configurations: Iterable[Json | None], bundle: bytes) -> bool:
    """Whether every webhook of the configurations trusts every CA of the bundle."""
    return all(set(certificates(bundle)) <= set(trusted_by(hook)) for hook in hooks_of(configurations))
