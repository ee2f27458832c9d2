"""One line for each event: JSON in a cluster, readable on a terminal."""

from __future__ import annotations

import logging
import sys
from typing import Any

import msgspec
import structlog

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_encode = msgspec.json.Encoder(enc_hook=str).encode


def _json_line(_logger: object, _method: str, event: Any) -> str:
    first = {key: event.pop(key) for key in ("timestamp", "level", "event")}
    return _encode(first | event).decode()


class _Forwarder(logging.Handler):
    """Gives what aiohttp and asyncio log the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        write = structlog.get_logger().error if record.levelno >= logging.ERROR else structlog.get_logger().warning
        write("library.message", library=record.name, message=record.getMessage(), exc_info=record.exc_info)


def configure(style: str = "auto", level: str = "info") -> None:
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    stamp = structlog.processors.TimeStamper(fmt="iso" if as_json else "%H:%M:%S", utc=as_json)
    console = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), sort_keys=False, pad_event_to=20, exception_formatter=structlog.dev.plain_traceback
    )
    rendering: list[Any] = [structlog.processors.format_exc_info, _json_line] if as_json else [console]
    structlog.configure(
        processors=[structlog.processors.add_log_level, stamp, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(LEVELS[level]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forwarder()], force=True)
