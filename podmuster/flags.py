"""Kinds of flag, and the flags that several commands share. KAI's keep their spelling and their defaults."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click
import msgspec

from kubeio.names import is_dns_label, is_dns_subdomain, is_label_key, is_label_value

Decorator = Callable[[Any], Any]
Flags = dict[str, Any]
Address = tuple[str, int]


class Parsed(click.ParamType[Any]):
    """A value that `parse` reads, or refuses with a ValueError that says what is allowed."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)


def _address(text: str) -> Address | tuple[()]:
    if text == "0":
        return ()
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and int(port) < 65536):
        raise ValueError("give HOST:PORT or :PORT")
    return host.strip("[]"), int(port)


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    for item in filter(None, map(str.strip, text.split(","))):
        key, equals, value = map(str.strip, item.partition("="))
        if not (equals and is_label_key(key) and (is_label_value(value) or not value)):
            raise ValueError(f"{item!r} is not key=value; only equality is allowed")
        pairs[key] = value
    return pairs


def _checked(name: str, is_valid: Callable[[str], bool], allowed: str, *, optional: bool = False) -> Parsed:
    def parse(text: str) -> str:
        if not (is_valid(text) or (optional and not text)):
            raise ValueError(f"give {allowed}")
        return text

    return Parsed(name, parse)


ADDRESS = Parsed("address", _address)
PAIRS = Parsed("k=v,...", _pairs)
LIST = Parsed("a,b,...", lambda text: tuple(filter(None, map(str.strip, text.split(",")))))
JSON_OBJECT = Parsed("json", lambda text: msgspec.json.decode(text or "{}", type=dict[str, Any] | None) or {})
LABEL = _checked("name", is_dns_label, "a name of lower-case letters, digits and dashes")
NAME = _checked("name", is_dns_subdomain, "a valid object name")
OPTIONAL_NAME = _checked("name", is_dns_subdomain, "a valid object name, or nothing", optional=True)
LABEL_VALUE = _checked("value", is_label_value, "a valid label value")
LABEL_KEY = _checked("key", is_label_key, "a valid label key")
OPTIONAL_LABEL_KEY = _checked("key", is_label_key, "a valid label key, or nothing", optional=True)
POSITIVE = click.FloatRange(min=0, min_open=True)


def switch(name: str, *, default: bool, help: str, hidden: bool = False) -> Decorator:  # noqa: A002
    """A boolean as Go programs take it: bare, or with `=true` or `=false`."""
    return click.option(
        name,
        type=click.BOOL,
        default=default,
        is_flag=False,
        flag_value="true",
        metavar="[=BOOL]",
        help=help,
        hidden=hidden,
    )


def ignored(*names: str) -> Decorator:
    """Flags that KAI's operator may pass, and that mean nothing here."""
    return several(
        *(click.option(name, is_flag=False, flag_value="", hidden=True, expose_value=False) for name in names)
    )


def several(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


kubeconfig = click.option(
    "--kubeconfig", metavar="FILE", help="Else $KUBECONFIG, the pod's service account, or ~/.kube/config."
)
output = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The form of the result."
)
scheduler_name = click.option(
    "--scheduler-name",
    type=OPTIONAL_NAME,
    default="kai-scheduler",
    help="The schedulerName of KAI's pods. Empty is off.",
)
own_namespace = click.option(
    "--namespace", type=LABEL, help="Where podmuster's Secret and Leases are. By default its own, else podmuster."
)
gpu_resource = click.option(
    "--gpu-resource-name", type=LABEL_KEY, default="nvidia.com/gpu", help="The resource of a whole GPU."
)

daemon = several(
    kubeconfig,
    own_namespace,
    click.option("--metrics-bind-address", type=ADDRESS, default=":8080", help="Serves /metrics. 0 is off."),
    click.option(
        "--health-probe-bind-address", type=ADDRESS, default=":8081", help="Serves /healthz and /readyz. 0 is off."
    ),
    switch(
        "--leader-elect",
        default=False,
        help="Reconcile or bind only while holding a Lease. Needed with several replicas.",
    ),
    click.option(
        "--leader-elect-lease-seconds",
        type=click.IntRange(min=2),
        default=15,
        help="How long a dead leader is waited for.",
    ),
    click.option(
        "--qps",
        type=POSITIVE,
        help="A limit on background requests a second. By default only their number in flight is bounded.",
    ),
    click.option("--burst", type=click.IntRange(min=1), help="How far --qps may be passed in a burst."),
    click.option("--max-concurrent-reconciles", type=click.IntRange(min=1), help="Workers; 32 if not given."),
    click.option(
        "--log-format", type=click.Choice(["auto", "json", "text"]), default="auto", help="auto is text on a terminal."
    ),
    click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"]),
        default="info",
        help="The least that is logged.",
    ),
    switch("--zap-devel", default=True, help="", hidden=True),
    click.option("--zap-log-level", hidden=True),
    ignored("--zap-encoder", "--zap-stacktrace-level", "--zap-time-encoding", "--feature-gates"),
)
