"""The reads behind each decision or plan, so that a change wakes only those that rest on it."""

from __future__ import annotations

from collections.abc import Collection

from grouper.model.reads import Read
from kubeio.resources import Key


class Dependencies:
    """The readers are pods, or groups."""

    def __init__(self) -> None:
        self._reads: dict[Key, tuple[Read, ...]] = {}
        # A read of a pod's own group has one reader, and a set for each would be a tenth of the grouper's memory.
        self._only_reader: dict[Read, Key] = {}
        self._readers: dict[Read, tuple[Read, set[Key]]] = {}  # one copy of a read is shared by its readers

    def readers(self, read: Read) -> Collection[Key]:
        if read in self._only_reader:
            return (self._only_reader[read],)
        return self._readers[read][1] if read in self._readers else ()

    def replace(self, reader: Key, reads: Collection[Read]) -> None:
        before = self._reads.pop(reader, ())
        kept = [read for read in before if read in reads]
        if len(kept) < len(before):
            for read in before:
                if read not in reads:
                    self._remove(read, reader)
        if len(kept) < len(reads):
            kept += [self._add(read, reader) for read in set(reads).difference(kept)]
        if kept:
            self._reads[reader] = tuple(kept)

    def _add(self, read: Read, reader: Key) -> Read:
        if shared := self._readers.get(read):
            shared[1].add(reader)
            return shared[0]
        if first := self._only_reader.pop(read, None):
            self._readers[read] = read, {first, reader}
        else:
            self._only_reader[read] = reader
        return read

    def _remove(self, read: Read, reader: Key) -> None:
        if self._only_reader.pop(read, None) is None:
            self._readers[read][1].remove(reader)
            if not self._readers[read][1]:
                del self._readers[read]
