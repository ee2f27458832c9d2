"""A queue in which namespaces take turns, and so do the workloads within each."""

from __future__ import annotations

import heapq
import itertools
from collections import OrderedDict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

Flow = tuple[str, str]
"""Whose work an item is: its namespace, and whatever tells its workload from the others there."""


@dataclass(slots=True)
class _Namespace(Generic[T]):
    """The queued items of one namespace.

    Each item is given a round, one after that of its workload's previous item, and items leave in the order of their
    rounds. That makes workloads take turns, with a fifth of the memory that a deque for each would take.
    """

    items: list[tuple[int, int, str, T]] = field(default_factory=list)
    """A heap of the round, the order of arrival, the workload and the item."""
    last_rounds: dict[str, int] = field(default_factory=dict)
    round: int = 0


class FairQueue(Generic[T]):
    """Items leave one namespace at a time, in rotation. Those of one flow stay in order."""

    def __init__(self) -> None:
        self._namespaces: OrderedDict[str, _Namespace[T]] = OrderedDict()
        self._arrivals = itertools.count()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def put(self, item: T, flow: Flow) -> None:
        name, workload = flow
        queue = self._namespaces.get(name) or self._namespaces.setdefault(name, _Namespace())
        turn = queue.last_rounds[workload] = queue.last_rounds.get(workload, queue.round) + 1
        heapq.heappush(queue.items, (turn, next(self._arrivals), workload, item))
        self._length += 1

    def next_namespace(self, skipped: Container[str] = ()) -> str | None:
        """The namespace whose turn it is, passing over `skipped`. None if no other has an item."""
        for name in self._namespaces:
            if name not in skipped:
                return name
        return None

    def longest(self) -> str:
        """The namespace that has the most items."""
        return max(self._namespaces, key=lambda name: len(self._namespaces[name].items))

    def pop(self, namespace: str | None = None) -> T:
        """Removes the next item of the given namespace, or else of the one whose turn it is."""
        name = next(iter(self._namespaces)) if namespace is None else namespace
        queue = self._namespaces[name]
        queue.round, _, workload, item = heapq.heappop(queue.items)
        if queue.last_rounds[workload] == queue.round:
            del queue.last_rounds[workload]
        if queue.items:
            self._namespaces.move_to_end(name)
        else:
            del self._namespaces[name]
        self._length -= 1
        return item
