"""Whether the API server can trust the certificate that the grouper serves, and for how long."""

from __future__ import annotations

import asyncio
import contextlib
import ssl
from datetime import timedelta
from urllib.parse import urlsplit

from cryptography import x509

from grouper.admission.hooks import CONFIGURATIONS, TIMEOUT_SECONDS
from kubeio import clock
from kubeio.resources import SECRETS
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from webhook_certs.pki import is_signed
from webhook_certs.trust import decoded, hooks_of, service_host

TOPIC = "certificate"
EXPIRY_WARNING = timedelta(days=30)


async def check_certificates(expected: Expected) -> Findings:
    client, webhook = expected.client, expected.webhook
    hooks = hooks_of([await client.get(resource, ("", name)) for resource, name in CONFIGURATIONS])
    remedy = "the grouper repairs this itself; see its log"
    if not webhook.own_secret:
        remedy = f"renew it where it is issued, and give its CA in webhook.caBundle, or in {webhook.secret_name}"
    bundles = {hook["name"]: decoded(hook["clientConfig"].get("caBundle", "")) for hook in hooks}
    if empty := [name for name, bundle in bundles.items() if not bundle]:
        yield Finding("fail", TOPIC, f"the CA is missing or unreadable in {', '.join(empty)}", remedy)
    address = hooks[0]["clientConfig"] if hooks else {}
    chain = await _served_at(address["url"]) if "url" in address and not webhook.own_secret else []
    if webhook.own_secret or "service" in address:
        secret = await client.get(SECRETS, (expected.decider.settings.namespace, webhook.secret_name))
        if not (chain := decoded((secret or {}).get("data", {}).get("tls.crt", ""))):
            yield Finding("fail", TOPIC, "the serving certificate is missing or unreadable", remedy)
    if not chain:
        return
    yield _expiry("the serving certificate", chain[0], remedy)
    signers = {name: _signer(chain, bundle) for name, bundle in bundles.items() if bundle}
    if untrusting := [name for name, signer in signers.items() if signer is None]:
        text = f"no CA in the caBundle of {', '.join(untrusting)} signs the serving certificate"
        yield Finding("fail", TOPIC, text, remedy)
    elif signer := next(iter(signers.values()), None):
        yield _expiry("the CA that signs it", signer, remedy)
    service = address.get("service")
    if service and not _names(chain[0], host := service_host(service["name"], service["namespace"])):
        yield Finding("fail", TOPIC, f"the serving certificate is not for {host}", remedy)


async def _served_at(url: str) -> list[x509.Certificate]:
    """Nothing if it cannot be reached from here. The dry run tells whether the API server reaches it."""
    parts = urlsplit(url)
    with contextlib.suppress(OSError):
        address = str(parts.hostname), parts.port or 443
        pem = await asyncio.to_thread(ssl.get_server_certificate, address, timeout=TIMEOUT_SECONDS)
        return x509.load_pem_x509_certificates(pem.encode())
    return []


def _signer(chain: list[x509.Certificate], bundle: list[x509.Certificate]) -> x509.Certificate | None:
    """The certificate of the bundle that the chain leads to. The chain may hold intermediates after its leaf."""
    for certificate, issuer in zip(chain, [*chain[1:], None], strict=True):
        if found := [each for each in bundle if each == certificate or is_signed(certificate, each)]:
            return max(found, key=lambda each: each.not_valid_after_utc)
        if not (issuer and is_signed(certificate, issuer)):
            break
    return None


def _names(certificate: x509.Certificate, host: str) -> bool:
    with contextlib.suppress(x509.ExtensionNotFound):
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return not {host, f"*.{host.partition('.')[2]}"}.isdisjoint(names.get_values_for_type(x509.DNSName))
    return False


def _expiry(name: str, certificate: x509.Certificate, remedy: str) -> Finding:
    expires = certificate.not_valid_after_utc
    if (left := expires - clock.now()) > EXPIRY_WARNING:
        return Finding("ok", TOPIC, f"{name} is valid until {expires:%Y-%m-%d}")
    return Finding("warn" if left > timedelta() else "fail", TOPIC, f"{name} expires on {expires:%Y-%m-%d}", remedy)
