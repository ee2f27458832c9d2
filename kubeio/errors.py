"""The API server's refusals, as types that callers can tell apart."""

from __future__ import annotations

import msgspec

from kubeio.resources import Json


class ConfigurationError(Exception):
    """A setting, file or installation that the user must correct. The text names the remedy."""


class ApiError(Exception):
    """A request to the API server failed. `status` is the HTTP status, or 0 if there was no answer."""

    def __init__(self, status: int, message: str, causes: tuple[str, ...] = (), retry_after: float | None = None):
        super().__init__(message)
        self.status = status
        self.causes = causes
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        """Whether the same request may work later. A write that failed in this way may still have happened."""
        return self.status in (0, 401, 408, 429) or self.status >= 500


class Unreachable(ApiError):
    """The API server did not answer, or the request was not sent."""

    def __init__(self, message: str) -> None:
        super().__init__(0, message)


class Forbidden(ApiError):
    """A 403. It does not show whether the object exists."""


class NotFound(ApiError):
    """The resource is served, and the object does not exist."""


class NotServed(ApiError):
    """The resource itself is unknown: no CRD, or not in this version."""


class AlreadyExists(ApiError):
    """A create met an object of the same name."""


class Conflict(ApiError):
    """A uid or resourceVersion precondition failed."""


class TooLarge(ApiError):
    """The object is over a size limit, of the API server or of etcd."""


class Expired(ApiError):
    """A resourceVersion or a continue token is too old or unusable, so the list must start again."""


def from_reply(status: int, body: bytes, retry_after: str | None = None) -> ApiError:
    """The error for an HTTP reply, whose body need not be JSON."""
    try:
        parsed = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict) and parsed.get("kind") == "Status":
        error = from_status(parsed, status)
    else:
        text = " ".join(body[:200].decode(errors="replace").split())
        error = _TYPES.get(status, ApiError)(status, f"HTTP {status}: {text}")
    if retry_after and retry_after.isdecimal():
        error.retry_after = float(retry_after)
    return error


class _Cause(msgspec.Struct):
    reason: str = ""
    field: str = ""


class _Details(msgspec.Struct, rename="camel"):
    name: str = ""
    causes: list[_Cause] = []
    retry_after_seconds: int | None = None


class _Status(msgspec.Struct):
    code: int = 500
    reason: str = ""
    message: str = ""
    details: _Details | None = None


_TYPES: dict[int, type[ApiError]] = {403: Forbidden, 404: NotServed, 409: Conflict, 410: Expired, 413: TooLarge}
_TOO_LARGE = "etcdserver: request is too large", "larger than max"
"""Texts of a 500 that means "too large". They come from etcd and its gRPC client, and no retry can help."""


def from_status(raw: Json, code: int = 0) -> ApiError:
    """The error for a Status object, from a reply or from inside a watch."""
    try:
        status = msgspec.convert(raw, _Status)
    except msgspec.ValidationError:
        status = _Status(message="the server sent a malformed Status")
    code, details = code or status.code, status.details or _Details()
    causes = tuple(cause.reason for cause in details.causes)
    if code == 500 and any(text in status.message for text in _TOO_LARGE):
        code = 413
    kind = _TYPES.get(code, ApiError)
    if code == 404 and details.name:
        kind = NotFound
    elif status.reason == "AlreadyExists":
        kind = AlreadyExists
    elif "ResourceVersionTooLarge" in causes:
        kind = Expired
    elif code == 422 and any(cause.field == "metadata.uid" for cause in details.causes):
        kind = Conflict  # a patch that names a uid fails like this if the object has been replaced
    return kind(code, status.message or f"HTTP {code}", causes, details.retry_after_seconds)
