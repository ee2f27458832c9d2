"""Converts the certificates to and from their Secret. Every later release must be able to read this form."""

from __future__ import annotations

import base64
from datetime import datetime

from kubeio.resources import Json
from webhook_certs.pki import Pair
from webhook_certs.rotation import State

FORMAT = "1"
_STEMS = {"authority": "signing-ca", "leaf": "tls", "incoming": "incoming-ca", "outgoing": "outgoing-ca"}


def to_data(state: State) -> Json:
    files = {"format": FORMAT.encode(), "phase": state.phase.encode(), "ca.crt": state.bundle}
    if state.since:
        files["since"] = state.since.isoformat().encode()
    for role, stem in _STEMS.items():
        if pair := getattr(state, role):
            files |= {f"{stem}.crt": pair.certificate_pem, f"{stem}.key": pair.key_pem}
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def from_data(data: Json) -> State:
    """Reads a Secret's data, or raises ValueError if it is corrupt. If only the leaf is corrupt, the CA is kept."""
    files = {name: base64.b64decode(content) for name, content in data.items()}

    def pair(role: str) -> Pair:
        return Pair.load(files.get(f"{_STEMS[role]}.crt", b""), files.get(f"{_STEMS[role]}.key", b""))

    authority = pair("authority")
    try:
        leaf = pair("leaf")
    except ValueError:
        leaf = authority  # a placeholder: it names no host, so `advance` issues a new leaf
    incoming, outgoing = (pair(role) if f"{_STEMS[role]}.crt" in files else None for role in ("incoming", "outgoing"))
    since = datetime.fromisoformat(files["since"].decode()) if "since" in files else None
    if since and since.tzinfo is None:
        raise ValueError("since has no time zone")
    return State(authority, leaf, incoming, outgoing, since)
