"""The API server's time, for whatever is compared with a timestamp that another machine wrote.

This machine's clock may be minutes off, and an object would then look older or younger than it is. Every reply has the
server's time in its `Date` header, so all replicas can agree on that. Durations within a process use `time.monotonic`.
"""

from __future__ import annotations

import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


class ServerClock:
    """Estimates the API server's time. It starts from this machine's, and moves only as far as replies prove needed."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def time(self) -> float:
        return time.monotonic() + self._offset

    def correct(self, date: str | None, sent: float) -> None:
        """Moves the clock into the range that a reply's `Date` header allows.

        The header is cut to a whole second. The server wrote it between `sent`, on the monotonic clock, and now.
        """
        if date and (second := _parsed(date)) is not None:
            self._offset = min(max(self._offset, second - time.monotonic()), second + 1 - sent)


SERVER = ServerClock()
"""A process talks to one cluster, so all its clients correct one clock."""


def unix_now() -> float:
    return SERVER.time()


def now() -> datetime:
    return datetime.fromtimestamp(unix_now(), UTC)


def unix_time(stamp: str) -> float:
    """Reads an API timestamp."""
    return datetime.fromisoformat(stamp).timestamp()


def age(stamp: str) -> float:
    """Seconds since an API timestamp."""
    return unix_now() - unix_time(stamp)


def age_text(stamp: str) -> str:
    """The age as kubectl prints it, such as 90s or 3h."""
    seconds, units = max(int(age(stamp)), 0), (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds // size}{unit}" for unit, size in units if seconds >= 2 * size), f"{seconds}s")


def timestamp(moment: float | None = None) -> str:
    """A Unix time, by default the present one, in the form of an API timestamp."""
    return (now() if moment is None else datetime.fromtimestamp(moment, UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


def micro_time(moment: datetime | None = None) -> str:
    """Formats a time with exactly six fractional digits, as Leases require."""
    return (moment or now()).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _parsed(date: str) -> float | None:
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return None
