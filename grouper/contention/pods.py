"""Turns Nodes and pods into the numbers and constraints that `room` counts with. Nothing here does I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from grouper import marks
from grouper.contention.devices import Devices
from grouper.contention.room import EXCLUSIVE, ONE, PODS, Avoidance, Node, Pod, Share, Tie
from grouper.plan.affinity import REQUIRED
from kubeio.quantities import parse_quantity, pod_requests
from kubeio.resources import Json
from kubeio.selectors import selects_labels, selects_node, tolerates

SPEC_FIELDS = (
    *("nodeName", "priority", "containers", "initContainers", "resources", "overhead", "resourceClaims"),
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
)
STATUS_FIELDS = ("phase", "conditions", "resourceClaimStatuses")


class Sharing(NamedTuple):
    """How pods ask for a part of a GPU. That is the binder's knowledge, so the command hands it in."""

    share_of: Callable[[Json], Share | None] = lambda _: None
    is_reservation: Callable[[Json], bool] = lambda _: False
    """Whether the pod only stands for a GPU that others share."""
    gpu_memory: Callable[[Json], int] = lambda _: 0
    """The MiB of each GPU of a Node."""


class Member(NamedTuple):
    """A pod of a gang."""

    raw: Json
    leaf: str
    ties: Sequence[Tie]
    """Those that the required levels of its group and subgroups give."""


class Translator:
    def __init__(self, nodes: Sequence[Json], devices: Devices, sharing: Sharing) -> None:
        self.nodes = {raw["metadata"]["name"]: _node(raw, devices, sharing) for raw in nodes}
        self._open = {raw["metadata"]["name"]: _barring_taints(raw) for raw in nodes if _takes_pods(raw)}
        self._devices, self._sharing = devices, sharing
        self._eligible: dict[bytes, frozenset[str]] = {}

    def pod(self, raw: Json) -> Pod:
        """What a pod takes, wherever it is."""
        metadata, spec = raw["metadata"], raw["spec"]
        requests = {} if self._sharing.is_reservation(raw) else pod_requests(spec)
        amounts = {name: int(amount * ONE) for name, amount in requests.items() if amount}
        amounts |= {name: count * ONE for name, count in self._devices.claimed_by(raw).items()}
        amounts |= dict.fromkeys((PODS, *_host_ports(spec)), ONE)
        share, labels = self._sharing.share_of(raw), metadata.get("labels") or {}
        return Pod(amounts, spec.get("nodeName", ""), share, namespace=metadata["namespace"], labels=labels)

    def gang(self, members: Sequence[Member], pool: tuple[str, str | None] | None) -> tuple[list[Pod], set[str]]:
        """The members, with where each may go, and the node labels by which their operator pins some of them.

        pool: a node label, and the value that the gang's nodes have. None is no value.
        """
        pods = [self.pod(each.raw) for each in members]
        by_affinity = _ties_by_affinity(members)
        ties = _nested([[*each.ties, *own] for each, own in zip(members, by_affinity, strict=True)])
        pinned_by: set[str] = set()
        for pod, (raw, leaf, _), its_ties, own in zip(pods, members, ties, by_affinity, strict=True):
            selector = raw["spec"].get("nodeSelector") or {}
            # Under exclusive placement only the first pod has affinity, and the rest get its domain as a selector.
            pins = set() if _authors_terms(raw) else {tie.label for tie in own} & selector.keys()
            pinned_by |= pins
            pins |= steered_labels(raw["metadata"].get("annotations") or {})
            unpinned = {label: value for label, value in selector.items() if label not in pins}
            pod.nodes, pod.nodes_if_moved = (self._nodes_for(pod, raw, each, pool) for each in (selector, unpinned))
            pod.leaf, pod.ties, pod.avoids = leaf, its_ties, list(_avoidances(raw))
        return pods, pinned_by

    def _nodes_for(
        self, pod: Pod, raw: Json, selector: Mapping[str, str], pool: tuple[str, str | None] | None
    ) -> frozenset[str]:
        affinity = ((raw["spec"].get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED)
        tolerations = raw["spec"].get("tolerations") or ()
        needs = {name: amount for name, amount in pod.amounts.items() if not name.startswith(EXCLUSIVE)}
        needs |= {pod.share.resource: ONE} if pod.share else {}

        def takes_it(node: Node) -> bool:
            return (
                selector.items() <= node.labels.items()
                and (pool is None or (node.labels.get(pool[0]) or None) == (pool[1] or None))
                and all(node.allocatable.get(name, 0) >= amount for name, amount in needs.items())
                and selects_node(affinity, node.name, node.labels)
                and all(tolerates(tolerations, taint) for taint in self._open[node.name])
            )

        if (key := msgspec.json.encode((selector, pool, needs, affinity, tolerations))) not in self._eligible:
            self._eligible[key] = frozenset(name for name in self._open if takes_it(self.nodes[name]))
        return self._eligible[key]


def steered_labels(annotations: Mapping[str, str]) -> set[str]:
    """The keys of a pod's node selector that the webhook added for a move."""
    return set(annotations.get(marks.STEERED, "").split(",")) - {""}


def is_unsure(raw: Json) -> bool:
    """Whether a pod has needs that the count follows only in part: the selectors of claims, and a spread."""
    spreads = raw["spec"].get("topologySpreadConstraints") or ()
    return bool(raw["spec"].get("resourceClaims")) or any(e["whenUnsatisfiable"] == "DoNotSchedule" for e in spreads)


def gpus_of(pod: Pod, node: Node | None, gpu_resource: str = "") -> int:
    """The thousandths of a GPU that a pod takes on this node, whether whole, by claim or by share."""
    whole = sum(amount for name, amount in pod.amounts.items() if is_gpu(name) or name == gpu_resource)
    if pod.share and (node or pod.share.fraction):
        return whole + pod.share.portion(node) * pod.share.devices
    return whole


def is_gpu(resource: str) -> bool:
    return resource.endswith("/gpu") or resource.startswith("gpu.")  # as nvidia.com/gpu, and its driver gpu.nvidia.com


def _node(raw: Json, devices: Devices, sharing: Sharing) -> Node:
    name, amounts = raw["metadata"]["name"], raw.get("status", {}).get("allocatable") or {}
    allocatable = {resource: int(parse_quantity(amount) * ONE) for resource, amount in amounts.items()}
    allocatable |= {resource: count * ONE for resource, count in devices.on(name).items()}
    return Node(name, raw["metadata"].get("labels") or {}, allocatable, sharing.gpu_memory(raw))


def _takes_pods(node: Json) -> bool:
    conditions = node.get("status", {}).get("conditions") or ()
    is_down = any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)
    return not (is_down or node.get("spec", {}).get("unschedulable"))


def _barring_taints(node: Json) -> list[Json]:
    return [each for each in node.get("spec", {}).get("taints") or () if each["effect"] != "PreferNoSchedule"]


def _host_ports(spec: Json) -> Iterator[str]:
    for port in (port for container in spec["containers"] for port in container.get("ports") or ()):
        if port.get("hostPort"):
            yield f"{EXCLUSIVE}{port.get('protocol', 'TCP')}:{port['hostPort']}"


def _required_terms(raw: Json, kind: str) -> list[Json]:
    terms = ((raw["spec"].get("affinity") or {}).get(kind) or {}).get(REQUIRED) or ()
    return [term for term in terms if term.get("labelSelector") is not None]


def _authors_terms(raw: Json) -> list[Json]:
    """A pod's required affinity, without the terms that podmuster derived from its group's required levels."""
    return [
        term
        for term in _required_terms(raw, "podAffinity")
        if not any(key.startswith(marks.TOPOLOGY_DOMAIN) for key in term["labelSelector"].get("matchLabels") or ())
    ]


def _avoidances(raw: Json) -> Iterator[Avoidance]:
    for term in _required_terms(raw, "podAntiAffinity"):
        namespaces = None if "namespaceSelector" in term else term.get("namespaces") or [raw["metadata"]["namespace"]]
        yield Avoidance(term["topologyKey"], term["labelSelector"], namespaces)


def _ties_by_affinity(members: Sequence[Member]) -> list[list[Tie]]:
    """For each member, the ties that required affinity within the gang gives. Affinity to other pods is not counted."""
    having: dict[bytes, tuple[Json, set[int]]] = {}
    for number, each in enumerate(members):
        for term in _authors_terms(each.raw):
            having.setdefault(msgspec.json.encode(term), (term, set()))[1].add(number)
    ties: list[list[Tie]] = [[] for _ in members]
    labels = [each.raw["metadata"].get("labels") or {} for each in members]
    for name, (term, holders) in having.items():
        if selected := {number for number, each in enumerate(labels) if selects_labels(term["labelSelector"], each)}:
            for number in selected | holders:
                ties[number].append(Tie(name.decode(), term["topologyKey"]))
    return ties


def _nested(ties: Sequence[Sequence[Tie]]) -> list[list[Tie]]:
    """Each member's ties, with those that have the most members first."""
    sizes = Counter(tie for own in ties for tie in own)
    return [sorted(own, key=lambda tie: (-sizes[tie], tie)) for own in ties]
