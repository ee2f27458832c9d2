"""The Gangs that plugins have lately computed, so that a gang is built once for its group and not for each pod."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec
from cachetools import TTLCache

from grouper.api import Gang, Object
from grouper.model.reads import Read

MAX_BYTES = 16 << 20
SECONDS = 30.0
"""Nobody tells the cache of a deleted workload, so each entry expires."""

# Estimates of memory in use, with the indexes that a Gang builds on demand.
_ENTRY_BYTES, _SUBGROUP_BYTES, _BYTES_PER_JSON_BYTE = 2000, 350, 6


class Computed(NamedTuple):
    gang: Gang
    inputs: tuple[object, ...]
    """The plugin, and the versions of the owner and the source that it was given."""
    answers: Mapping[Read, object]
    """What else it read."""


class GangCache:
    """A key names a group and no version, so that an update of a workload replaces its entry."""

    def __init__(self) -> None:
        self._recent: TTLCache[Hashable, Computed] = TTLCache(MAX_BYTES, SECONDS, getsizeof=_size)
        self._in_use: WeakValueDictionary[Hashable, Gang] = WeakValueDictionary()

    def get(self, key: Hashable) -> Computed | None:
        try:
            return self._recent[key]
        except KeyError:
            return None

    def keep(self, key: Hashable, computed: Computed) -> Gang:
        """Returns the Gang to use, which shares its subgroups with the group's last one if they are equal.

        Each pod's gang is compared with its siblings'. Unless they hold the very same subgroups, that is slow.
        """
        gang = computed.gang
        if gang.subgroups:
            if (last := self._in_use.get(key)) and last.subgroups == gang.subgroups:
                gang = replace(gang, subgroups=last.subgroups)
                gang = last if gang == last else gang
            self._in_use[key] = gang
        self._recent[key] = computed._replace(gang=gang)
        return gang

    def expire(self) -> None:
        self._recent.expire()


def _size(computed: Computed) -> int:
    """The objects count too, as the entry keeps them in memory after they have changed or gone."""
    held = {*computed.inputs}
    for answer in computed.answers.values():
        held.update(answer if isinstance(answer, tuple) else [answer])
    json_bytes = sum(len(msgspec.json.encode(each.data)) for each in held if isinstance(each, Object))
    subgroups = len(computed.gang.subgroups)
    # An entry that is too large must still be kept, or its gang would be built for each pod.
    return min(_ENTRY_BYTES + subgroups * _SUBGROUP_BYTES + json_bytes * _BYTES_PER_JSON_BYTE, MAX_BYTES // 2)
