"""The time-outs, back-offs and periods of the code that talks to the API server."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timings:
    """All in seconds. `connect` takes one, and whatever is built on that client reads it as `client.timings`."""

    request_timeout: float = 60.0
    """How long one request may take in all. Watches are exempt."""
    connect_timeout: float = 10.0
    hung_request: float = 2.0
    """After this, a request frees its throttle slot. It is probably stuck in a webhook, and would stall others."""
    max_retry_after: float = 30.0
    """The longest `Retry-After` that the client obeys. A longer one is cut to this."""
    server_restart: float = 30.0
    """For this long after a failure, a 403 may come from an API server that has not loaded its roles yet."""
    credentials_reread: float = 60.0
    """How often the token and the client certificate are read again."""
    discovery_ttl: float = 1.0
    """How long a discovery document is trusted, and so how long a new CRD can go unnoticed."""

    watch_idle: float = 70.0
    """A watch that is silent for this long is replaced. The API server sends a bookmark every minute."""
    watch_batch: float = 0.05
    """In a burst, watch events gather for this long. Handled in batches, each costs about half as much."""
    watch_retry: float = 0.1
    """The first delay after a list or a watch has failed. It doubles up to `watch_retry_max`."""
    watch_retry_max: float = 10.0
    """Keep it below `server_restart`, so that every watch tries again within that time."""

    event_fold: float = 600.0
    """For this long, an object does not get the same warning again."""
    event_retry: float = 0.5
    """The first delay after the write of an Event has failed. It doubles up to `event_retry_max`."""
    event_retry_max: float = 5.0
