"""Records the reads behind each decision or plan, so that a change wakes only those that depend on it."""

from __future__ import annotations

from collections.abc import Collection

from grouper.model.reads import Read
from kubeio.multimap import MultiMap
from kubeio.resources import Key


class Dependencies:
    """Which reader made which reads. The readers are all pods, or all groups."""

    def __init__(self) -> None:
        self._reads: dict[Key, tuple[Read, ...]] = {}
        self._readers: MultiMap[Read, Key, None] = MultiMap(lambda _: None)

    def readers(self, read: Read) -> Collection[Key]:
        return self._readers.members(read)

    def replace(self, reader: Key, reads: Collection[Read]) -> None:
        """Records that the reader now depends on exactly these reads."""
        before = self._reads.pop(reader, ())
        kept = [read for read in before if read in reads]
        if len(kept) < len(before):
            for read in before:
                if read not in reads:
                    self._readers.remove(read, reader)
        if len(kept) < len(reads):
            kept += [self._readers.add(read, reader) for read in set(reads).difference(kept)]
        if kept:
            self._reads[reader] = tuple(kept)
