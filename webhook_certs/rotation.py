"""The life of the certificates as a pure function of the time, and its form in the Secret."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from kubeio.resources import Json
from webhook_certs.pki import Pair, canonical_host, new_authority, new_leaf

FORMAT = "1"
ROTATE_ANNOTATION = "podmuster.io/rotate-ca"
"""Set it on the Secret, to any value, to start a rotation now."""


@dataclass(frozen=True)
class Policy:
    authority_lifetime: timedelta = timedelta(days=3650)
    authority_margin: timedelta = timedelta(days=365)
    leaf_lifetime: timedelta = timedelta(days=365)
    leaf_margin: timedelta = timedelta(days=90)
    overlap: timedelta = timedelta(minutes=10)
    """How long every API server gets to notice a new bundle, and every replica a new certificate."""


@dataclass(frozen=True)
class State:
    """A rotation goes: publish `incoming`, wait, sign with it, wait, and only then stop trusting `outgoing`."""

    authority: Pair
    leaf: Pair
    incoming: Pair | None = None
    outgoing: Pair | None = None
    since: datetime | None = None
    """When the present wait began."""

    @property
    def bundle(self) -> bytes:
        return b"".join(pair.certificate_pem for pair in (self.authority, self.incoming, self.outgoing) if pair)

    @property
    def phase(self) -> str:
        return "publishing" if self.incoming else "retiring" if self.outgoing else "steady"


def advance(
    state: State | None, hosts: Sequence[str], now: datetime, policy: Policy, *, published: bool, rotate: bool = False
) -> State:
    """The next state, or the same one. `published` says that the webhook configurations hold this state's bundle."""
    if state is None or state.authority.expires <= now:
        authority = new_authority(now, policy.authority_lifetime)
        return State(authority, new_leaf(authority, hosts, now, policy.leaf_lifetime))
    waited = state.since is not None and now - state.since >= policy.overlap
    if incoming := state.incoming:
        if not published or state.since is None:
            state = replace(state, since=now if published else None)
        elif waited:
            state = State(incoming, state.leaf, outgoing=state.authority, since=now)
    elif state.outgoing:
        if waited or state.since is None:
            state = State(state.authority, state.leaf)
    elif rotate or state.authority.expires - now < policy.authority_margin:
        state = replace(state, incoming=new_authority(now, policy.authority_lifetime))
    leaf, wanted = state.leaf, set(map(canonical_host, hosts))
    can_last_longer = leaf.expires - now < policy.leaf_margin and leaf.expires < state.authority.expires
    if can_last_longer or not wanted <= leaf.hosts or not leaf.is_signed_by(state.authority):
        # Replicas may want different names. Keep them all, or each would replace the other's certificate for ever.
        state = replace(state, leaf=new_leaf(state.authority, sorted(wanted | leaf.hosts), now, policy.leaf_lifetime))
    return state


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
    """Raises ValueError for a Secret that is corrupt. If only the leaf is, the CA is kept and stands in for it."""
    files = {name: base64.b64decode(content) for name, content in data.items()}

    def pair(role: str) -> Pair:
        return Pair.load(files.get(f"{_STEMS[role]}.crt", b""), files.get(f"{_STEMS[role]}.key", b""))

    authority = pair("authority")
    try:
        leaf = pair("leaf")
    except ValueError:
        leaf = authority  # it names no host, so `advance` replaces it
    incoming, outgoing = (pair(role) if f"{_STEMS[role]}.crt" in files else None for role in ("incoming", "outgoing"))
    since = datetime.fromisoformat(files["since"].decode()) if "since" in files else None
    if since and since.tzinfo is None:
        raise ValueError("since has no time zone")
    return State(authority, leaf, incoming, outgoing, since)
