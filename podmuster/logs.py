"""One line for each event: JSON in a cluster, readable on a terminal."""

from __future__ import annotations

import logging
import sys
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_encode = msgspec.json.Encoder(enc_hook=str).encode


def _json_line(_logger: object, level: str, event: Any) -> str:
    """In one step, as each pod gets a line."""
    level = "error" if level == "exception" else level
    return _encode({"timestamp": datetime.now(UTC), "level": level, "event": event["event"]} | event).decode()


def _for_people() -> list[Any]:
    console = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), sort_keys=False, pad_event_to=20, exception_formatter=structlog.dev.plain_traceback
    )
    return [structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False), console]


class _Forwarder(logging.Handler):
    """Gives what aiohttp and asyncio log the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        write = structlog.get_logger().error if record.levelno >= logging.ERROR else structlog.get_logger().warning
        write("library.message", library=record.name, message=record.getMessage(), exc_info=record.exc_info)


def configure(style: str = "auto", level: str = "info") -> None:
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    structlog.configure(
        processors=[structlog.processors.format_exc_info, _json_line] if as_json else _for_people(),
        wrapper_class=structlog.make_filtering_bound_logger(LEVELS[level]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forwarder()], force=True)
