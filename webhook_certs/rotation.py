"""Decides when certificates are issued, renewed and rotated. It does no I/O, and is told the time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from webhook_certs.pki import Pair, canonical_host, new_authority, new_leaf

ROTATE_ANNOTATION = "podmuster.io/rotate-ca"
"""Set it on the Secret, to any value, to start a rotation now."""


@dataclass(frozen=True)
class Policy:
    """How long the CA and the serving certificate (the leaf) last, and how long before expiry each is replaced."""

    authority_lifetime: timedelta = timedelta(days=3650)
    authority_margin: timedelta = timedelta(days=365)
    leaf_lifetime: timedelta = timedelta(days=365)
    leaf_margin: timedelta = timedelta(days=90)
    overlap: timedelta = timedelta(minutes=10)
    """How long every API server gets to notice a new bundle, and every replica a new certificate."""


@dataclass(frozen=True)
class State:
    """The certificates, and how far a rotation of the CA has come.

    A rotation publishes the `incoming` CA and waits for the overlap. It then signs with that CA and waits again. Only
    then does it stop trusting the `outgoing` one.
    """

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
    """Returns the next state, which is the same one if nothing is due.

    `published` says whether the webhook configurations hold this state's bundle. `rotate` starts a rotation now.
    """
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
