"""What Kubernetes accepts as a name or a label, and stable ways to make a string fit."""

from __future__ import annotations

import hashlib
import re

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_LABEL = re.compile(_LABEL)
_DNS_SUBDOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_DIGEST_LENGTH = 10


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and _DNS_LABEL.fullmatch(text) is not None


def is_dns_subdomain(text: str) -> bool:
    return len(text) <= 253 and _DNS_SUBDOMAIN.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    """Whether `text` is a label value other than the empty one."""
    return len(text) <= 63 and _LABEL_VALUE.fullmatch(text) is not None


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return is_label_value(name) and (not slash or is_dns_subdomain(prefix))


def digest(text: str, length: int = _DIGEST_LENGTH) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def slug(text: str) -> str:
    """`text` in lower case, with each run of other characters turned into one dash."""
    return re.sub(r"[^a-z0-9-]+", "-", text.lower()).strip("-")


def fit_subdomain(text: str, max_length: int = 253) -> str:
    """`text` itself if it is a valid object name, else a valid one that ends in a digest of the text."""
    return text if len(text) <= max_length and is_dns_subdomain(text) else _derived(text, max_length)


def fit_label(text: str) -> str:
    """`text` itself if it is a DNS label, else a DNS label that ends in a digest of the text."""
    return text if is_dns_label(text) else _derived(text, 63)


def _derived(text: str, max_length: int) -> str:
    stem = slug(text)[: max_length - _DIGEST_LENGTH - 1].rstrip("-")
    return f"{stem}-{digest(text)}" if stem else digest(text)
