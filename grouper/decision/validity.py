"""Whether the cluster would accept a gang. Checking here keeps a bad plugin's fault with its own pods."""

from __future__ import annotations

from collections.abc import Iterator

from grouper.api import MAX_SUBGROUPS, Gang, Object, Subgroup, Topology, canonical_duration, keys
from grouper.api.objects import INT32_MAX
from kubeio.names import is_dns_label

MAX_TREE_DEPTH = 32


def faults(gang: Gang) -> Iterator[str]:
    """Why the gang is not acceptable. Take only the first: later checks assume that earlier ones passed."""
    if gang.min_member is not None and gang.min_subgroups is not None:
        yield "it has both min_member and min_subgroups"
    if gang.subgroups and gang.upfront is not None:
        yield "it has subgroups, so give upfront on its leaves"
    yield from _own_faults("the group", gang)
    yield from _term_faults(gang)
    if len(gang.subgroups) > 2 * MAX_SUBGROUPS:
        yield f"it has {len(gang.subgroups)} subgroups, and the limit is {2 * MAX_SUBGROUPS}"
    names: set[str] = set()
    for subgroup in gang.subgroups:
        if not isinstance(subgroup, Subgroup):
            yield f"{subgroup!r} is not a Subgroup"
        if not isinstance(subgroup.name, str) or not is_dns_label(subgroup.name):
            yield f"the subgroup name {subgroup.name!r} is not a DNS label"
        if subgroup.name in names:
            yield f"two subgroups are called {subgroup.name}"
        names.add(subgroup.name)
    for subgroup in gang.subgroups:
        yield from _subgroup_faults(subgroup, gang, names)
    level, reached = gang.children.get(None, ()), 0
    for _ in range(MAX_TREE_DEPTH):
        reached += len(level)
        level = [child for parent in level for child in gang.children.get(parent.name, ())]
    if reached < len(names):
        yield f"its subgroups' parents form a cycle, or a tree deeper than {MAX_TREE_DEPTH}"


def _subgroup_faults(subgroup: Subgroup, gang: Gang, names: set[str]) -> Iterator[str]:
    about = f"the subgroup {subgroup.name}"
    yield from _own_faults(about, subgroup)
    if subgroup.parent is not None and subgroup.parent not in names:
        yield f"{about} has the unknown parent {subgroup.parent!r}"
    if not isinstance(subgroup.stage, str | None):
        yield f"{about} has the stage {subgroup.stage!r}, which is not a string"
    if subgroup.name in gang.children:
        if subgroup.stage is not None or subgroup.upfront is not None:
            yield f"{about} has children, so give stage and upfront on its leaves"
        if subgroup.min_member is not None:
            yield f"{about} has children, so it takes min_subgroups and not min_member"
    elif subgroup.min_member is None or subgroup.min_subgroups is not None:
        yield f"{about} is a leaf, so it takes min_member and not min_subgroups"


def _own_faults(about: str, node: Gang | Subgroup) -> Iterator[str]:
    for minimum in (node.min_member, node.min_subgroups):
        if minimum is not None and (type(minimum) is not int or not 0 <= minimum <= INT32_MAX):
            yield f"{about} has the minimum {minimum!r}, which is not an integer from 0 to {INT32_MAX}"
    if node.upfront is not None and (type(node.upfront) is not int or node.upfront < 1):
        yield f"{about} has upfront={node.upfront!r}, which is not an integer from 1 up"
    if node.topology is not None and not (
        isinstance(node.topology, Topology) and all(isinstance(part, str) for part in node.topology)
    ):
        yield f"{about} has a topology that is not a Topology of strings"


def _term_faults(gang: Gang) -> Iterator[str]:
    if gang.total is not None and (type(gang.total) is not int or gang.total < 0):
        yield f"its total {gang.total!r} is not a count"
    if not isinstance(gang.default_priority, str) or not isinstance(gang.priority, str | None):
        yield "its priority is not a string"
    if gang.preemptibility not in (None, *keys.ALL_PREEMPTIBILITY_VALUES):
        yield f"its preemptibility {gang.preemptibility!r} is not preemptible, non-preemptible or semi-preemptible"
    for duration in (gang.preemption_delay, gang.staleness_grace_period):
        if duration not in (None, "") and not (isinstance(duration, str) and canonical_duration(duration)):
            yield f"{duration!r} is not a duration"
    if not isinstance(gang.inherits, Object | None):
        yield "what it inherits from is not an Object"
