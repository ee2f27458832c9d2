"""Merges kubeconfig files as kubectl does.

The `kubernetes` package merges differently. It lets the last file's current-context win, and so may choose another
cluster. It also refuses an empty file, and looks for a user's certificate beside the file that has the cluster.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from kubeio.errors import ConfigurationError
from kubeio.resources import Json

_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Entry(msgspec.Struct):
    name: str = ""
    cluster: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    user: dict[str, Any] | None = None


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    contexts: list[_Entry] | None = None
    users: list[_Entry] | None = None


@dataclass
class Merged:
    current_context: str = ""
    entries: dict[tuple[str, str], Json] = field(default_factory=dict)
    """The fields of each entry, by its kind ("cluster", "context" or "user") and its name."""

    def names(self, kind: str) -> list[str]:
        return sorted(name for each, name in self.entries if each == kind)


def merge(paths: Sequence[Path]) -> Merged:
    """Merges the files, skipping missing ones. The first file to give a name or a current-context wins."""
    merged = Merged()
    for path in filter(Path.exists, paths):
        try:
            with path.open("rb") as stream:
                file = msgspec.convert(next(yaml.load_all(stream, _LOADER), None) or {}, _File)
            merged.entries = _entries(file, path.absolute().parent) | merged.entries
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise ConfigurationError(f"cannot read the kubeconfig {path}: {error}; correct it") from error
        merged.current_context = merged.current_context or file.current_context or ""
    return merged


def _entries(file: _File, folder: Path) -> dict[tuple[str, str], Json]:
    entries = {}
    for kind, listed in (("cluster", file.clusters), ("context", file.contexts), ("user", file.users)):
        for entry in listed or ():
            if (kind, entry.name) in entries:
                raise ValueError(f"two {kind}s have the name {entry.name!r}")
            entries[kind, entry.name] = _resolved(getattr(entry, kind) or {}, folder)
    return entries


def _resolved(fields: Json, folder: Path) -> Json:
    """Drops empty fields, and makes each path absolute, starting from the folder of the file that gives it."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    given |= {name: str(folder / str(given[name])) for name in _PATH_FIELDS if name in given}
    if isinstance(plugin := given.get("exec"), dict) and os.sep in (command := str(plugin.get("command"))):
        given["exec"] = plugin | {"command": str(folder / command)}
    return given
