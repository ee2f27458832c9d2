"""Counts whether pods fit on nodes and within their queues' limits. It only forecasts: the scheduler still places.

Amounts are in thousandths. The fit is greedy, with the largest pods first, so it can miss a tight packing.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from kubeio.resources import Json
from kubeio.selectors import selects_labels

ONE = 1000
PODS = "pods"
EXCLUSIVE = "exclusive:"
"""Begins the name of a resource that each node has one of, such as a host port."""


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    labels: Mapping[str, str]
    allocatable: Mapping[str, int]
    gpu_memory: int = 0
    """The MiB of each of its GPUs."""


class Share(NamedTuple):
    """A part of each of some GPUs."""

    resource: str
    """What a whole GPU is asked for by."""
    fraction: float = 0
    mebibytes: int = 0
    """Counts if there is no fraction."""
    devices: int = 1
    gpus: tuple[str, ...] = ()
    """The ids of the GPUs that a bound pod has."""

    def portion(self, node: Node | None) -> int:
        """Only a fraction can do without the node."""
        return int(ONE * (self.fraction or self.mebibytes / max(node.gpu_memory if node else 0, 1)))


class Tie(NamedTuple):
    """The pods of a gang that have the same tie must be on nodes with the same value of this label."""

    name: str
    label: str


class Avoidance(NamedTuple):
    """A required anti-affinity: no pod that the selector picks may be on a node with the same value of the label."""

    label: str
    selector: Json
    namespaces: Collection[str] | None
    """None for all."""

    def selects(self, pod: Pod) -> bool:
        is_in_scope = self.namespaces is None or pod.namespace in self.namespaces
        return is_in_scope and selects_labels(self.selector, pod.labels)


@dataclass(eq=False, slots=True)
class Pod:
    amounts: Mapping[str, int]
    node: str = ""
    share: Share | None = None
    charges: Mapping[Hashable, int] = field(default_factory=dict)
    """What it takes of each limit of its queues."""
    namespace: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    # The rest is known only for a pod that may have to be placed.
    nodes: frozenset[str] = frozenset()
    """Those that would take it if they were empty."""
    nodes_if_moved: frozenset[str] = frozenset()
    """The same for the pod that replaces it, which no operator has pinned to a domain yet."""
    ties: Sequence[Tie] = ()
    """The widest first."""
    avoids: Sequence[Avoidance] = ()
    leaf: str = ""

    @property
    def devices(self) -> list[str]:
        """The GPUs and other extended resources that it asks for."""
        return [name for name in self.amounts if "/" in name] + ([self.share.resource] if self.share else [])

    @property
    def size(self) -> tuple[int, int]:
        return sum(self.amounts.get(name, 0) for name in self.devices), self.amounts.get("cpu", 0)


class _Seat(NamedTuple):
    node: str
    gpus: Sequence[Hashable] = ()


class _Search(NamedTuple):
    anchors: Mapping[Tie, str]
    is_move: bool


class Room:
    """What is free. Every change can be taken back."""

    def __init__(self, nodes: Iterable[Node], pods: Iterable[Pod], limits: Mapping[Hashable, int]) -> None:
        """`pods` are all that are bound to these nodes, or charged to these limits."""
        self.nodes = {node.name: node for node in nodes}
        self._free = {name: Counter(node.allocatable) for name, node in self.nodes.items()}
        self._with_free: dict[str, dict[str, None]] = {}
        """By resource, the nodes that have some left. In a full cluster they are few, which keeps a search short."""
        for name, free in self._free.items():
            for resource in +free:
                self._with_free.setdefault(resource, {})[name] = None
        self._left = dict(limits)
        self._shared: dict[str, dict[Hashable, list[int]]] = {}
        """By node and GPU: the portions that pods have."""
        self._residents: dict[str, set[Pod]] = {name: set() for name in self.nodes}
        self._domains: dict[str, dict[str | None, list[str]]] = {}
        self._seats: dict[Pod, _Seat] = {}
        self._new_gpu = count()
        self._changes: list[tuple[Pod, _Seat, int]] = []
        for pod in pods:
            self._book(pod, _Seat(pod.node, pod.share.gpus if pod.share else ()), 1)

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Take back all that the block changes."""
        mark = len(self._changes)
        try:
            yield
        finally:
            self._undo(mark)

    def node_of(self, pod: Pod) -> str:
        return self._seats[pod].node

    def remove(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            self._change(pod, self._seats[pod], -1)

    def fill(self, resources: Collection[str]) -> None:
        """Use up all that is free of these resources."""
        for resource in resources:
            for name in list(self._with_free.get(resource, ())):
                self._change(Pod({resource: self._free[name][resource]}), _Seat(name), 1)

    def place(self, pods: Sequence[Pod], anchors: Mapping[Tie, str], *, is_move: bool = False) -> bool:
        """Place all the pods, or none. `anchors` gives the domain of each tie that has a bound pod."""
        charges: Counter[Hashable] = Counter()
        for pod in pods:
            charges.update(pod.charges)
        if any(amount > self._left[limit] for limit, amount in charges.items() if amount):
            return False
        ordered = sorted(pods, key=lambda pod: pod.size, reverse=True)
        return self._place_tied(ordered, None, 0, _Search(anchors, is_move))

    def _place_tied(self, pods: Sequence[Pod], within: Collection[str] | None, depth: int, search: _Search) -> bool:
        """Place pods that have their first `depth` ties in common, on the nodes `within`. None is all nodes."""
        mark = len(self._changes)
        by_tie: dict[Tie | None, list[Pod]] = {}
        for pod in pods:
            by_tie.setdefault(pod.ties[depth] if depth < len(pod.ties) else None, []).append(pod)
        for tie, tied in sorted(by_tie.items(), key=lambda each: (each[0] is None, -len(each[1]))):
            if tie is None:
                is_placed = self._place_each(tied, within, search)
            else:
                domains = self._domains_for(tie, tied[0], within, search)
                is_placed = any(self._place_tied(tied, each, depth + 1, search) for each in domains)
            if not is_placed:
                self._undo(mark)
                return False
        return True

    def _domains_for(
        self, tie: Tie, pod: Pod, within: Collection[str] | None, search: _Search
    ) -> Iterator[Collection[str]]:
        """The nodes of each domain that is worth a try for the tie, of which `pod` is a member."""
        values = (self.nodes[name].labels.get(tie.label) for name in self._candidates(pod, within, search))
        for value in [search.anchors[tie]] if tie in search.anchors else dict.fromkeys(filter(None, values)):
            yield dict.fromkeys(name for name in self._domain(tie.label, value) if within is None or name in within)

    def _place_each(self, pods: Sequence[Pod], within: Collection[str] | None, search: _Search) -> bool:
        for pod in pods:
            seat = next(filter(None, (self._seat(pod, name) for name in self._candidates(pod, within, search))), None)
            if seat is None:
                return False
            self._change(pod, seat, 1)
        return True

    def _candidates(self, pod: Pod, within: Collection[str] | None, search: _Search) -> Iterator[str]:
        """The nodes that may have room for the pod, in an order that is the same on every run."""
        allowed = pod.nodes_if_moved if search.is_move else pod.nodes
        pools: list[Collection[str]] = [self.nodes if within is None else within]
        pools += (self._with_free.get(name, {}) for name in pod.amounts if not name.startswith(EXCLUSIVE))
        return (name for name in min(pools, key=len) if name in allowed and name in pools[0])

    def _seat(self, pod: Pod, name: str) -> _Seat | None:
        free = self._free[name]
        for resource, amount in pod.amounts.items():
            if free[resource] + (ONE if resource.startswith(EXCLUSIVE) else 0) < amount:
                return None
        if any(self._is_repelled(each, self.nodes[name]) for each in pod.avoids):
            return None
        if pod.share is None:
            return _Seat(name)
        portion, devices = pod.share.portion(self.nodes[name]), pod.share.devices
        gpus = [gpu for gpu, taken in self._shared.get(name, {}).items() if sum(taken) + portion <= ONE][:devices]
        if portion > ONE or (devices - len(gpus)) * ONE > max(free[pod.share.resource], 0):
            return None
        return _Seat(name, gpus + [next(self._new_gpu) for _ in range(devices - len(gpus))])

    def _is_repelled(self, avoidance: Avoidance, node: Node) -> bool:
        value = node.labels.get(avoidance.label)
        domain = () if value is None else self._domain(avoidance.label, value)
        return any(avoidance.selects(other) for name in domain for other in self._residents[name])

    def _domain(self, label: str, value: str) -> Sequence[str]:
        if label not in self._domains:
            self._domains[label] = {}
            for name, node in self.nodes.items():
                self._domains[label].setdefault(node.labels.get(label), []).append(name)
        return self._domains[label].get(value, ())

    def _change(self, pod: Pod, seat: _Seat, sign: int) -> None:
        self._changes.append((pod, seat, sign))
        self._book(pod, seat, sign)

    def _undo(self, mark: int) -> None:
        while len(self._changes) > mark:
            pod, seat, sign = self._changes.pop()
            self._book(pod, seat, -sign)

    def _book(self, pod: Pod, seat: _Seat, sign: int) -> None:
        """Put a pod on its seat, or with a sign of -1, take it off."""
        if sign > 0:
            self._seats[pod] = seat
        else:
            del self._seats[pod]
        for limit, amount in pod.charges.items():
            self._left[limit] -= sign * amount
        if seat.node not in self.nodes:  # the Node has been deleted, and its pods not yet
            return
        (self._residents[seat.node].add if sign > 0 else self._residents[seat.node].remove)(pod)
        for resource, amount in pod.amounts.items():
            self._take(seat.node, resource, sign * amount)
        if pod.share:
            self._book_share(pod.share, seat, sign)

    def _book_share(self, share: Share, seat: _Seat, sign: int) -> None:
        """A GPU that has any share is taken as a whole one."""
        shared, portion = self._shared.setdefault(seat.node, {}), share.portion(self.nodes[seat.node])
        in_use = len(shared)
        for gpu in seat.gpus:
            portions = shared.setdefault(gpu, [])
            (portions.append if sign > 0 else portions.remove)(portion)
            if not portions:
                del shared[gpu]
        self._take(seat.node, share.resource, (len(shared) - in_use) * ONE)

    def _take(self, node: str, resource: str, amount: int) -> None:
        self._free[node][resource] -= amount
        if self._free[node][resource] > 0:
            self._with_free.setdefault(resource, {})[node] = None
        else:
            self._with_free.get(resource, {}).pop(node, None)
