"""Volcano: which pods it takes, and the settings that its own controller would have read from them.

Volcano's controller gives a group to every pod that names none. Once podmuster names one, that controller leaves the
pod alone. So whatever it would have copied into its group must be copied here, or it would be lost without a word.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from grouper.api import POD, Gang, InvalidWorkload, Kind, Object, keys, parse_integer
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.model.groups import present
from grouper.model.origins import ValueWithOrigin, first_annotation, first_label, queue_from_label
from grouper.model.queues import QueueRules
from grouper.model.reads import Reader, Search
from grouper.model.target import Declined, PodPatch, Target, is_gated, option
from grouper.targets.volcano_groups import ROLE, VolcanoPodGroups, has_one_template
from kubeio.names import is_dns_subdomain
from kubeio.quantities import REQUEST_FIELDS
from kubeio.resources import Json

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
QUEUE_ANNOTATION = "scheduling.volcano.sh/queue-name"
QUEUE_LABEL = "volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
TOPOLOGY_MODE, HIGHEST_TIER = "volcano.sh/network-topology-mode", "volcano.sh/network-topology-highest-tier"
OWNER_PREFIX = "volcano.sh/"
"""The annotations of a pod's direct owner that Volcano copies to its group."""
POD_LABELS = ("volcano.sh/preemptable", "volcano.sh/cooldown-time")
POD_ANNOTATIONS = (
    *POD_LABELS,
    *("volcano.sh/revocable-zone", "volcano.sh/jdb-min-available", "volcano.sh/jdb-max-unavailable"),
)

PLACEHOLDER = "podmuster-not-grouped-yet"
"""The name of a group that does not exist. Volcano's controller would give a pod without a name a group of one."""

QUEUE = Kind("scheduling.volcano.sh", "v1beta1", "Queue", plural="queues", fields=("spec.parent", "status.state"))


def _why_inactive(queue: Object) -> str | None:
    state = queue.text("status.state")
    return None if state == "Open" else f"its state is {state or 'not set yet'}, not Open"


@dataclass(frozen=True, eq=False)
class Volcano(Target):
    scheduler_name: str = option(
        "",
        "--volcano-scheduler-name",
        "volcano.schedulerName",
        "The schedulerName of Volcano's pods. Empty turns Volcano's groups off.",
    )
    topology_tiers: Mapping[str, str] = option(
        {},
        "--volcano-topology-tiers",
        "volcano.topologyTiers",
        "The name of Volcano's HyperNode tier for each topology level that workloads require.",
    )
    min_resources: bool = option(
        True,
        "--volcano-min-resources",
        "volcano.minResources",
        "Write minResources on Volcano's groups. Turn it off if Volcano's resourcequota plugin counts pods twice.",
    )

    name = "Volcano"
    queues = QueueRules(QUEUE, installer="Volcano", parent_field="parent", why_inactive=_why_inactive)
    default_queue = "default"

    @cached_property
    def groups(self) -> VolcanoPodGroups:
        return VolcanoPodGroups(self.topology_tiers, uses_requests=self.min_resources)

    @property
    def pod_fields(self) -> Sequence[str]:
        return REQUEST_FIELDS if self.min_resources else ()

    def group_of(self, pod: Object) -> str | None:
        name = pod.annotations.get(GROUP_ANNOTATION)
        return name if name and not self.has_placeholder(pod) else None

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        # If the pod came with an annotation of this key, that would beat the label. So both are written.
        role = {ROLE: leaf} if leaf else {}
        return PodPatch(role, {GROUP_ANNOTATION: decision.variant.desired.name, **role})

    def placeholder(self) -> PodPatch:
        return PodPatch(annotations={GROUP_ANNOTATION: PLACEHOLDER})

    def has_placeholder(self, pod: Object) -> bool:
        """A pod that an earlier release gated without one is in the group that Volcano's controller made meanwhile."""
        name = pod.annotations.get(GROUP_ANNOTATION, "")
        if name.startswith("podgroup-") and is_gated(pod):
            return name.removeprefix("podgroup-") in (pod.uid, *(each["uid"] for each in pod.owner_references))
        return name == PLACEHOLDER

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin:
        holders = decision.pod, *decision.chain
        name, origin = (
            ((gang.stated.queue, f"the spec of {source}") if gang.stated.queue else None)
            or first_annotation(QUEUE_ANNOTATION, holders, decision)
            or first_label(QUEUE_LABEL, holders, decision)
            or queue_from_label(self.queue_label, decision, source)
            or ("", "")
        )
        if name and not is_dns_subdomain(name):
            raise InvalidWorkload(f"the queue, from {origin},", f"is {name!r}; name a queue")
        return (name, origin) if name else (self.default_queue, "Volcano's default")

    def stated_priority(self, source: Object, gang: Gang) -> ValueWithOrigin | None:
        return (gang.stated.priority, f"the spec of {source}") if gang.stated.priority else None

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        pod, gang = decision.pod, desired.gang
        owners = decision.chain[0].annotations if decision.chain else {}
        labels = {key: pod.labels[key] for key in POD_LABELS if key in pod.labels}
        annotations = {key: value for key, value in owners.items() if key.startswith(OWNER_PREFIX)}
        annotations |= {key: pod.annotations[key] for key in POD_ANNOTATIONS if key in pod.annotations}
        return desired._replace(
            gang=_with_stated_minimum(decision, desired),
            labels={**desired.labels, **labels} if labels else desired.labels,
            annotations={**desired.annotations, **annotations} if annotations else desired.annotations,
            spec_fields=present(
                networkTopology=_network_topology(decision), minResources=dict(gang.stated.min_resources)
            ),
        )

    def declines(self, decision: Decision, reader: Reader) -> Declined | None:
        """Volcano's controller gangs the pods of each ReplicaSet, where podmuster has a group for each pod."""
        pod, desired = decision.pod, decision.desired
        if not (desired and _only_volcano_can_gang(decision, desired)):
            return None
        # A pod that was left to Volcano could never complete a gang whose other pods are in our groups.
        if self.has_placeholder(pod) or self.is_marked(pod) or self._has_grouped_sibling(pod, desired, reader):
            decision.problems.append(_ignored(decision.chain[0], "podmuster has already grouped some of its pods"))
            return None
        return Declined(f"{decision.chain[0]} has the annotation {MIN_MEMBER}, so Volcano's own controller gangs it")

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        return self.groups.losses(desired)

    def _has_grouped_sibling(self, pod: Object, desired: DesiredGroup, reader: Reader) -> bool:
        if revision := pod.labels.get("pod-template-hash"):
            siblings = reader.find(Search.labelled(POD.gvk, pod.namespace, {"pod-template-hash": revision}))
            return any(self.is_marked(each) and not each.finished for each in siblings)
        return self.stored_group(reader, desired.namespace, desired.name) is not None


def _stated_minimum(decision: Decision) -> int | None:
    """Volcano reads it from the pod's direct owner, and only from one that has a single pod template."""
    if not (decision.chain and has_one_template(decision.chain[0])):
        return None
    minimum = parse_integer(decision.chain[0].annotations.get(MIN_MEMBER))
    return minimum if minimum is not None and minimum >= 0 else None


def _only_volcano_can_gang(decision: Decision, desired: DesiredGroup) -> bool:
    asks_for_one = desired.gang.min_member == 1 and not desired.gang.subgroups
    return (_stated_minimum(decision) or 0) > 1 and asks_for_one and desired.owner.uid != decision.chain[0].uid


def _with_stated_minimum(decision: Decision, desired: DesiredGroup) -> Gang:
    gang = desired.gang
    holder = next((each for each in (*decision.chain, decision.pod) if MIN_MEMBER in each.annotations), None)
    if holder is None or _only_volcano_can_gang(decision, desired):
        return gang
    text, minimum = holder.annotations[MIN_MEMBER], _stated_minimum(decision)
    if (number := parse_integer(text)) is None or number < 0:
        why = f"it is {text[:40]!r}; set it to a number of pods"
    elif number == gang.min_member:
        return gang
    elif minimum is None:
        why = "it counts only on the Job, StatefulSet, Deployment or DaemonSet that makes the pods; move it there"
    elif desired.owner.uid != holder.uid or gang.subgroups:
        why = f"the gang is that of {decision.workload}"
    elif holder.kind == "Job" and keys.MIN_MEMBER in holder.annotations:
        why = f"{keys.MIN_MEMBER} comes first; remove one of them"
    else:
        return replace(gang, min_member=minimum)
    decision.problems.append(_ignored(holder, why))
    return gang


def _ignored(holder: Object, why: str) -> Problem:
    return Problem("GangSettingIgnored", f"the annotation {MIN_MEMBER} on {holder} is ignored: {why}")


def _network_topology(decision: Decision) -> Json:
    holders = decision.pod, *decision.chain
    mode, tier = (first_annotation(key, holders, decision) for key in (TOPOLOGY_MODE, HIGHEST_TIER))
    if not (mode or tier):
        return {}
    topology: Json = {"mode": "hard"}
    if mode and mode[0].lower() in ("hard", "soft"):
        topology["mode"] = mode[0].lower()
    elif mode:
        decision.problems.append(_bad_value(mode, "hard or soft"))
    if tier and (number := parse_integer(tier[0])) is not None and number >= 0:
        topology["highestTierAllowed"] = number
    elif tier:
        decision.problems.append(_bad_value(tier, "the number of a tier"))
    return topology


def _bad_value(found: ValueWithOrigin, allowed: str) -> Problem:
    return Problem("GangSettingIgnored", f"the {found[1]} is ignored: it is {found[0][:40]!r}; set it to {allowed}")
