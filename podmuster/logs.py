"""One line for each event: JSON in a cluster, readable on a terminal."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any, TextIO

import msgspec
import structlog

from podmuster.plain_text import CONTROLS, printable, printable_traceback

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_encode = msgspec.json.Encoder(enc_hook=str).encode


def _json_line(logger: object, level: str, event: Any) -> str:
    """In one step, as each pod gets a line."""
    if "exc_info" in event:
        event = structlog.processors.format_exc_info(logger, level, event)
    level = "error" if level == "exception" else level
    line = _encode({"timestamp": datetime.now(UTC), "level": level, "event": event["event"]} | event).decode()
    # JSON escapes only C0, and `kubectl logs` shows the rest raw. A string knows whether it is ASCII without a scan.
    return line if line.isascii() else CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _for_people() -> list[Any]:
    console = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), sort_keys=False, pad_event_to=20, exception_formatter=_write_traceback
    )
    for column in console.columns:
        if isinstance(formatter := column.formatter, structlog.dev.KeyValueColumnFormatter):
            formatter.value_repr = partial(_printable_value, formatter.value_repr)
    return [structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False), console]


def _printable_value(show: Callable[[object], str], value: object) -> str:
    return printable(show(value))


def _write_traceback(stream: TextIO, exc_info: structlog.typing.ExcInfo) -> None:
    stream.write("\n" + printable_traceback(exc_info[1]))


class _Forwarder(logging.Handler):
    """Gives what aiohttp and asyncio log, and Python's warnings, the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        write = structlog.get_logger().error if record.levelno >= logging.ERROR else structlog.get_logger().warning
        write("library.message", library=record.name, message=record.getMessage(), exc_info=record.exc_info)


def configure(style: str = "auto", level: str = "info") -> None:
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    structlog.configure(
        processors=[_json_line] if as_json else _for_people(),
        wrapper_class=structlog.make_filtering_bound_logger(LEVELS[level]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forwarder()], force=True)
    logging.captureWarnings(True)
