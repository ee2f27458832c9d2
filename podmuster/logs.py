"""Sets up the log, which has one line for each event: JSON in a cluster, and text on a terminal."""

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
    """Renders an event as JSON. Every pod gets a line, so this is one function and not a chain of processors."""
    if "exc_info" in event:
        event = structlog.processors.format_exc_info(logger, level, event)
    level = "error" if level == "exception" else level
    line = _encode({"timestamp": datetime.now(UTC), "level": level, "event": event["event"]} | event).decode()
    # JSON leaves the control characters beyond ASCII as they are, and `kubectl logs` would send them to the terminal.
    return line if line.isascii() else CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _for_people() -> list[Any]:
    """The processors that render an event as text, with control characters spelt out."""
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
    """Passes what libraries log, and Python's warnings, on to structlog, so that all lines have one format."""

    def emit(self, record: logging.LogRecord) -> None:
        write = structlog.get_logger().error if record.levelno >= logging.ERROR else structlog.get_logger().warning
        write("library.message", library=record.name, message=record.getMessage(), exc_info=record.exc_info)


def configure(style: str = "auto", level: str = "info") -> None:
    """Sends the log to standard error. `style` is json, text, or auto for text only on a terminal."""
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    structlog.configure(
        processors=[_json_line] if as_json else _for_people(),
        wrapper_class=structlog.make_filtering_bound_logger(LEVELS[level]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forwarder()], force=True)
    logging.captureWarnings(True)
