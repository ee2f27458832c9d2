"""The periods and back-offs with which the certificates are kept. Their lifetimes are in `rotation.Policy`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CertificateTimings:
    """All in seconds."""

    mounted_poll: float = 5.0
    """How often the files of a mounted certificate are read."""
    resync: float = 3600.0
    """How often the Secret and `caBundle` are checked when no watch reports a change."""
    start_retry: float = 1.0
    """The delay after a write has failed during start-up."""
    retry_max: float = 10.0
    """The longest delay after a later write has failed."""
