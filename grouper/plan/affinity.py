"""Keeps a later stage in the rack, or other required topology level, where an earlier one runs.

Some schedulers apply a required level only to the pods that they place together, and do not tie a new leaf to those
that already run. So the pods of a staged gang get a common label, and required pod affinity to it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from grouper import marks
from grouper.api import Gang, Object, Topology, memoized
from grouper.model.decision import DesiredGroup
from grouper.model.groups import NeedsStageAffinity
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Reader
from kubeio.names import digest
from kubeio.resources import Json
from kubeio.selectors import selects_labels

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Domain(NamedTuple):
    """The pods with this label must share the required level of this topology."""

    key: str
    value: str
    topology: Topology


def domains_of(desired: DesiredGroup, leaf: str | None) -> list[Domain]:
    """A domain for the group, and for each of the leaf's ancestors, that has a required level and several stages."""
    gang = desired.gang
    if len(gang.stages) < 2:
        return []
    found = []
    for depth, name in enumerate(reversed(ancestors(gang, leaf))):
        topology = desired.policy.topology if name is None else gang.by_name[name].topology
        if topology and topology.name and topology.required and name in _spanning_stages(gang):
            key = f"{marks.TOPOLOGY_DOMAIN}-{depth}" if depth else marks.TOPOLOGY_DOMAIN
            found.append(Domain(key, digest(f"{desired.name}/{name or ''}", 20), topology))
    return found


def ancestors(gang: Gang, name: str | None) -> list[str | None]:
    """The subgroups above this one, nearest first, ending with None for the group."""
    parent = gang.by_name[name].parent if name in gang.by_name else None
    return [None] if parent is None else [parent, *ancestors(gang, parent)]


@memoized
def _spanning_stages(gang: Gang) -> frozenset[str | None]:
    stages: dict[str | None, set[str | None]] = {}
    for leaf in gang.leaves:
        for ancestor in ancestors(gang, leaf):
            stages.setdefault(ancestor, set()).add(gang.stage_of(leaf))
    return frozenset(name for name, below in stages.items() if len(below) > 1)


def affinity_terms(domains: Iterable[Domain], resource: NeedsStageAffinity, reader: Reader) -> list[Json] | Problem:
    """The pod affinity terms for these domains, or why there are none."""
    # Affinity cannot be changed later and a wrong key hangs the pod, so a level that cannot be looked up gets none.
    terms = []
    for key, value, topology in domains:
        if isinstance(node_label := resource.node_label(topology, reader), Problem):
            return _not_tied(node_label.message)
        terms.append({"labelSelector": {"matchLabels": {key: value}}, "topologyKey": node_label})
    return terms


def with_terms(affinity: Json, terms: list[Json], running: Sequence[Object]) -> Json | Problem:
    """A pod's `spec.affinity` with `terms` added. `running` is the bound members of its group."""
    pod_affinity = affinity.get("podAffinity") or {}
    own = [term for term in pod_affinity.get(REQUIRED) or () if term not in terms]
    # Kubernetes looks for one pod that matches all required terms at once. If the author's terms select pods outside
    # the gang, no pod would match ours as well, and this one could never be placed.
    if own and not any(all(_selects(term, member) for term in own) for member in running):
        why = "its own required pod affinity selects no running member; add a term for the level, on the same pods"
        return _not_tied(why) if running else affinity
    return affinity | {"podAffinity": pod_affinity | {REQUIRED: [*own, *terms]}}


def _selects(term: Json, pod: Object) -> bool:
    is_plain = not (term.keys() - {"labelSelector", "topologyKey"})
    return is_plain and term.get("labelSelector") is not None and selects_labels(term["labelSelector"], pod.labels)


def _not_tied(why: str) -> Problem:
    message = f"this pod may be placed apart from the earlier stages of its gang: {why}"
    return Problem(Reason.TOPOLOGY_NOT_ENFORCED, message, only_at_admission=True)
