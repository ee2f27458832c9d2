"""Publishes each daemon's settings in a ConfigMap, and reads them back.

`explain` must decide as the grouper does. Most of its users cannot read podmuster's Deployments, and do not know its
namespace, so the ConfigMaps are in kube-public, where the chart's `settingsReaders` may read them.

The key `flags` holds a JSON map from each flag to its value, written as on a command line. Flags keep their names and
their syntax from release to release, so a command of one version can read what a daemon of another has published.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Generic, TypeVar

import click
import msgspec
import structlog

from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.options import FlagText, values_in, with_values
from kubeio.resources import CONFIG_MAPS, Key
from kubeio.tasks import backoff
from podmuster import plugin_files, published_v0_1

NAMESPACE = "kube-public"
RESYNC_SECONDS = 600.0
PLUGIN_SETTING = "--plugin-setting"

S = TypeVar("S")

log = structlog.get_logger()


@dataclass(frozen=True)
class PluginRecord:
    """A plugin that is installed in the grouper's image."""

    name: str
    package: str
    kinds: tuple[str, ...]
    """Each as `Kind.group`."""


@dataclass(frozen=True)
class Published(Generic[S]):
    """What a command has learnt of a daemon."""

    settings: S
    """Any setting that could not be read has its default."""
    version: str = ""
    """Empty if the daemon has published nothing."""
    plugins: tuple[PluginRecord, ...] = ()
    withheld: tuple[str, ...] = ()
    """The keys of its plugin settings."""
    problem: str = ""
    """Why some or all of the settings are not known, in words for the user."""
    is_installed: bool = True
    """False only if the ConfigMap is known not to exist. The chart makes one for each daemon that it enables."""

    @property
    def is_misread(self) -> bool:
        """Whether the daemon has published settings that this version cannot read in full."""
        return bool(self.version and self.problem)


def config_map_of(daemon: str) -> Key:
    return NAMESPACE, f"podmuster-{daemon}"


def to_data(settings: object, plugins: Sequence[PluginRecord] = ()) -> dict[str, str]:
    """The content of the ConfigMap."""
    flags = {option.flag: option.write(value) for option, value in values_in(settings)}
    flags.pop(plugin_files.FLAG, None)
    withheld = " ".join(each.partition("=")[0] for each in flags.pop(PLUGIN_SETTING, ()))  # a value may be a secret
    data = {"version": version("podmuster"), "flags": _as_json(flags), "plugins": _as_json(plugins)}
    return data | ({"withheld": withheld} if withheld else {})


def from_data(daemon: str, data: Mapping[str, str], defaults: S) -> Published[S]:
    """Reads the content of the ConfigMap. A flag or a value that this version does not know becomes the `problem`."""
    their_version = data.get("version", "")
    remedy = f"use podmuster {their_version or 'of its version'}"
    try:
        if "settings" in data:
            flags = published_v0_1.as_flags(msgspec.json.decode(data["settings"], type=dict[str, Any]))
        else:
            flags = msgspec.json.decode(data.get("flags", ""), type=dict[str, FlagText])
        plugins = msgspec.json.decode(data.get("plugins", ""), type=tuple[PluginRecord, ...])
    except (ValueError, TypeError) as error:
        return Published(defaults, their_version, problem=_unknown(daemon, f"is not understood ({error}); {remedy}"))
    values = _values(flags, defaults)
    published = Published(
        with_values(defaults, values), their_version, plugins, tuple(data.get("withheld", "").split())
    )
    if unread := ", ".join(f"{flag}={text}" for flag, text in flags.items() if flag not in values):
        problem = f"the {daemon} has settings that this command does not understand, and ignores: {unread}; {remedy}"
        return replace(published, problem=problem)
    return published


def from_arguments(arguments: Sequence[str], defaults: S) -> S:
    """The settings of a daemon that has yet to publish any, from arguments as the chart writes them: --flag=value."""
    given: dict[str, list[str]] = {}
    for flag, _, text in (each.partition("=") for each in arguments):
        given.setdefault(flag, []).append(text)
    options = (option for option, _ in values_in(defaults) if option.flag in given)
    flags: dict[str, FlagText] = {
        each.flag: given[each.flag] if each.is_repeatable else given[each.flag][-1] for each in options
    }
    return with_values(defaults, _values(flags, defaults))


def _values(flags: dict[str, FlagText], defaults: object) -> dict[str, object]:
    """Those of the flags that can be read."""
    flags.pop(plugin_files.FLAG, None)  # nothing in the cluster may have a command run a file of its user's
    values = {}
    for option, _ in values_in(defaults):
        with contextlib.suppress(KeyError, click.BadParameter):
            values[option.flag] = option.read(flags[option.flag])
    return values


async def keep_published(client: Client, daemon: str, settings: object, plugins: Sequence[PluginRecord] = ()) -> None:
    """Keeps the ConfigMap written until it is cancelled. The daemon works without it, so a failure only warns."""
    data = to_data(settings, plugins)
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
    """Reads a daemon's ConfigMap. If that fails, it gives `defaults` and the reason."""
    try:
        stored = await client.get(CONFIG_MAPS, config_map_of(daemon))
    except ApiError as error:
        cause = f"cannot be read ({error}); ask an administrator to add your group to the chart's settingsReaders"
        return Published(defaults, problem=_unknown(daemon, cause))
    if stored is None:
        cause = "does not exist; install or upgrade podmuster"
        return Published(defaults, problem=_unknown(daemon, cause), is_installed=False)
    if not stored.get("data"):
        return Published(defaults, problem=_unknown(daemon, f"is empty; see whether the {daemon} runs"))
    return from_data(daemon, stored["data"], defaults)


def _unknown(daemon: str, cause: str) -> str:
    return (
        f"the {daemon}'s settings are not known, so the defaults and this command's flags are used: "
        f"the ConfigMap {'/'.join(config_map_of(daemon))} {cause}"
    )


async def _write(client: Client, key: Key, data: dict[str, str]) -> None:
    stored = await client.get(CONFIG_MAPS, key)
    if stored is None:  # the chart creates it, so this daemon was installed in another way
        await client.create(CONFIG_MAPS, {"metadata": {"namespace": key[0], "name": key[1]}, "data": data})
    elif stored.get("data") != data:
        await client.patch(CONFIG_MAPS, key, {"data": dict.fromkeys(stored.get("data") or ()) | data})


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
