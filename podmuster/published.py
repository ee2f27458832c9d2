"""Each daemon's effective settings, in a ConfigMap that every authenticated user may read.

`explain` must decide as the grouper does, and most of its users may read neither podmuster's Deployments nor the name
of its namespace. So the ConfigMaps are in kube-public, the namespace that Kubernetes keeps for such facts.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Generic, TypeVar

import msgspec
import structlog

from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.resources import CONFIG_MAPS, Key
from kubeio.tasks import backoff

NAMESPACE = "kube-public"
RESYNC_SECONDS = 600.0

S = TypeVar("S")

log = structlog.get_logger()


@dataclass(frozen=True)
class PluginRecord:
    name: str
    package: str
    kinds: tuple[str, ...]
    """Each as `Kind.group`."""


@dataclass(frozen=True)
class Published(Generic[S]):
    settings: S
    """The defaults, if there is a `problem`."""
    version: str = ""
    plugins: tuple[PluginRecord, ...] = ()
    problem: str = ""
    """Why the daemon's settings are not known, in words for the user."""
    is_installed: bool = True
    """False only if the ConfigMap is known not to exist. The chart makes one for each daemon that it enables."""


def config_map_of(daemon: str) -> Key:
    return NAMESPACE, f"podmuster-{daemon}"


async def keep_published(client: Client, daemon: str, settings: object, plugins: Sequence[PluginRecord] = ()) -> None:
    """Runs for as long as this replica leads. A failure costs only `explain`, `doctor` and `gpus` their accuracy."""
    data = {"version": version("podmuster"), "settings": _as_json(settings), "plugins": _as_json(plugins)}
    failures = 0
    while True:
        try:
            await _write(client, config_map_of(daemon), data)
            failures, seconds = 0, RESYNC_SECONDS
        except ApiError as error:
            if not failures:
                remedy = "upgrade the chart, or apply what `podmuster rbac` prints"
                log.warning("settings.unpublished", cause=str(error), **({} if error.transient else {"remedy": remedy}))
            failures += 1
            seconds = backoff(failures, 1, RESYNC_SECONDS)
        await asyncio.sleep(seconds)


async def read_published(client: Client, daemon: str, defaults: S) -> Published[S]:
    key = config_map_of(daemon)

    def unknown(cause: str, *, is_installed: bool = True) -> Published[S]:
        problem = f"the {daemon}'s settings are not known, so the defaults and this command's flags are used: {cause}"
        return Published(defaults, problem=problem, is_installed=is_installed)

    name = f"the ConfigMap {'/'.join(key)}"
    try:
        stored = await client.get(CONFIG_MAPS, key)
    except ApiError as error:
        return unknown(f"{name} cannot be read ({error}); ask an administrator to upgrade podmuster's roles")
    if stored is None:
        return unknown(f"{name} does not exist; install or upgrade podmuster", is_installed=False)
    if not (data := stored.get("data")):
        return unknown(f"{name} is empty; see whether the {daemon} runs")
    try:
        settings = msgspec.json.decode(data.get("settings", ""), type=type(defaults))
        plugins = msgspec.json.decode(data.get("plugins", ""), type=tuple[PluginRecord, ...])
    except ValueError as error:
        return unknown(f"{name} is not understood ({error}); use podmuster {data.get('version', 'of its version')}")
    return Published(settings, data.get("version", ""), plugins)


async def _write(client: Client, key: Key, data: dict[str, str]) -> None:
    stored = await client.get(CONFIG_MAPS, key)
    if stored is None:  # the chart makes it, so this is a daemon that runs with other rights, outside a cluster
        await client.create(CONFIG_MAPS, {"metadata": {"namespace": key[0], "name": key[1]}, "data": data})
    elif stored.get("data") != data:
        await client.patch(CONFIG_MAPS, key, {"data": dict.fromkeys(stored.get("data") or ()) | data})


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
