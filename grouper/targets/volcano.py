"""Volcano: which pods it takes, and the settings that its own controller would have read from them.

Volcano's controller gives a group to every pod that names none. Once podmuster names one, that controller leaves the
pod alone. So whatever it would have copied into its group must be copied here, or it would be lost without a word.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from grouper.api import POD, Gang, InvalidWorkload, Kind, Object, parse_integer
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import present
from grouper.model.origins import ValueWithOrigin, first_annotation, first_label, queue_from_label, stated_queue
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Reader, Search
from grouper.model.target import PodPatch, is_gated, is_live
from grouper.model.traits import (
    Declined,
    Declines,
    GrantRules,
    HasPlaceholder,
    HasQueues,
    QueueLimit,
    QueueRules,
    ReadsSchedulingPolicy,
)
from grouper.targets.volcano_groups import ROLE, VolcanoPodGroups
from kubeio.names import is_dns_subdomain
from kubeio.options import option
from kubeio.quantities import REQUEST_FIELDS, parse_quantity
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

DEFAULT_QUEUE = "default"
QUEUE = Kind(
    "scheduling.volcano.sh",
    "v1beta1",
    "Queue",
    plural="queues",
    fields=("spec.parent", "spec.capability", "status.state"),
)


def _why_inactive(queue: Object) -> str | None:
    state = queue.text("status.state")
    return None if state == "Open" else f"its state is {state or 'not set yet'}, not Open"


@dataclass(frozen=True, eq=False)
class Volcano(HasQueues, HasPlaceholder, Declines, ReadsSchedulingPolicy):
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
    usual_scheduler_name = "volcano"
    group_key = GROUP_ANNOTATION
    queues = QueueRules(
        QUEUE,
        installer="Volcano",
        default=DEFAULT_QUEUE,
        parent=("spec", "parent"),
        why_inactive=_why_inactive,
        grants=GrantRules(GROUP_ANNOTATION, omitted_queue=DEFAULT_QUEUE),
    )
    min_member_aliases = (MIN_MEMBER,)

    @cached_property
    def groups(self) -> VolcanoPodGroups:
        return VolcanoPodGroups(self.topology_tiers, reserves=self.min_resources)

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
        name = pod.annotations.get(GROUP_ANNOTATION, "")
        # The earliest 0.1.0 gated pods without a placeholder, and Volcano's controller gave them a group meanwhile.
        if name.startswith("podgroup-") and is_gated(pod):
            return name.removeprefix("podgroup-") in (pod.uid, *(each["uid"] for each in pod.owner_references))
        return name == PLACEHOLDER

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin | None:
        holders = decision.pod, *decision.chain
        found = (
            stated_queue(gang, source)
            or first_annotation(QUEUE_ANNOTATION, holders, decision)
            or first_label(QUEUE_LABEL, holders, decision)
            or queue_from_label(self.queue_label, decision, source)
        )
        if found and not is_dns_subdomain(found[0]):
            raise InvalidWorkload(f"the queue, from {found[1]},", f"is {found[0]!r}; name a queue")
        return found

    def limits(self, queue: Object, *, is_preemptible: bool) -> Iterator[QueueLimit]:
        # Volcano's scheduler gives the root queue a capability of its own, which is just what the nodes have.
        capability = {} if queue.name == "root" else queue.part("spec.capability").data
        return (QueueLimit(resource, parse_quantity(most)) for resource, most in capability.items())

    def quota(self, queue: Object) -> Iterator[tuple[str, Decimal]]:
        promised = queue.part("spec.guarantee.resource").data | queue.part("spec.deserved").data
        return ((resource, parse_quantity(amount)) for resource, amount in promised.items())

    def adjust(self, decision: Decision, desired: DesiredGroup) -> DesiredGroup:
        pod, gang = decision.pod, desired.gang
        owners = decision.chain[0].annotations if decision.chain else {}
        labels = {key: pod.labels[key] for key in POD_LABELS if key in pod.labels}
        annotations = {key: value for key, value in owners.items() if key.startswith(OWNER_PREFIX)}
        annotations |= {key: pod.annotations[key] for key in POD_ANNOTATIONS if key in pod.annotations}
        return desired._replace(
            labels={**desired.labels, **labels} if labels else desired.labels,
            annotations={**desired.annotations, **annotations} if annotations else desired.annotations,
            spec_fields=present(
                networkTopology=_network_topology(decision), minResources=dict(gang.stated.min_resources)
            ),
        )

    def declines(self, decision: Decision, reader: Reader) -> Declined | None:
        """Leave a workload to Volcano's controller if that has already ganged some of its pods.

        It does so by its own annotation, for pods that came before podmuster did or during an outage. If the rest went
        to our group, neither group could be completed.
        """
        pod, desired = decision.pod, decision.desired
        if not (desired and desired.sizing.asked_by and MIN_MEMBER in desired.owner.annotations):
            return None
        theirs = f"podgroup-{desired.owner.uid}"
        naming = Search.annotated(POD.gvk, pod.namespace, GROUP_ANNOTATION, theirs)
        has_members = any(is_live(each) and not is_gated(each) for each in reader.find(naming))
        if not has_members or self.has_placeholder(pod) or self.is_marked(pod):
            return None
        return Declined(f"Volcano's own controller has ganged the other pods of {desired.owner}, by {MIN_MEMBER}")

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        return self.groups.losses(desired)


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
    return Problem(Reason.SETTING_IGNORED, f"the {found[1]} is ignored: it is {found[0][:40]!r}; set it to {allowed}")
