"""The ConfigMap that gives each kind a default priority and preemptibility."""

from __future__ import annotations

from functools import lru_cache

import msgspec
import structlog

from grouper.api import Object
from grouper.hub import DEFAULTS
from grouper.model.reads import Get, Reader
from kubeio.errors import Forbidden
from kubeio.resources import Key

log = structlog.get_logger()


class Entry(msgspec.Struct, rename="camel", frozen=True):
    type_name: str | None = None
    group: str | None = None
    priority_name: str | None = None
    preemptibility: str | None = None


_NO_ENTRY = Entry()


def defaults_for(owner: Object, config_map: Key | None, reader: Reader) -> Entry:
    if config_map is None:
        return _NO_ENTRY
    try:
        entries = _parse(reader.get(Get(DEFAULTS.gvk, *config_map)))
    except Forbidden:
        return _NO_ENTRY  # its cache has logged the cause
    return entries.get((owner.gvk.group, owner.kind)) or entries.get(("", owner.kind)) or _NO_ENTRY


@lru_cache(maxsize=2)
def _parse(config_map: Object | None) -> dict[tuple[str, str | None], Entry]:
    if config_map is None:
        log.warning("defaults.ignored", cause="the defaults ConfigMap does not exist")
        return {}
    try:
        entries = msgspec.json.decode(config_map.text("data.types"), type=list[Entry])
    except (ValueError, RecursionError) as error:
        log.warning("defaults.ignored", cause=f"{config_map}: data.types is not a JSON list of entries: {error}")
        return {}
    return {(entry.group or "", entry.type_name): entry for entry in entries}
