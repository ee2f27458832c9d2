"""The reads behind each decision or plan, so that a change wakes only those that rest on it."""

from __future__ import annotations

from collections.abc import Collection

from grouper.model.reads import Read
from kubeio.resources import Key


class Dependencies:
    """The readers are pods, or groups."""

    def __init__(self) -> None:
        self._reads: dict[Key, tuple[Read, ...]] = {}
        self._readers: dict[Read, tuple[Read, set[Key]]] = {}  # the first copy of a read is shared by all its readers

    def readers(self, read: Read) -> Collection[Key]:
        return self._readers[read][1] if read in self._readers else ()

    def replace(self, reader: Key, reads: Collection[Read]) -> None:
        for read in self._reads.pop(reader, ()):
            if read not in reads:
                self._readers[read][1].discard(reader)
                if not self._readers[read][1]:
                    del self._readers[read]
        shared = []
        for read in reads:
            first, readers = self._readers.get(read) or self._readers.setdefault(read, (read, set()))
            readers.add(reader)
            shared.append(first)
        if shared:
            self._reads[reader] = tuple(shared)
