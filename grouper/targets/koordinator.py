"""Koordinator. Its PodGroup is an early form of the coscheduling plugin's, and each pod names its own ElasticQuota."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from grouper.api import Gang, InvalidWorkload, Kind, Object
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import HELD_BY, CountsTerminatingPods, KeepsNominations, group_kind
from grouper.model.origins import ValueWithOrigin, first_label, queue_from_label, stated_queue
from grouper.model.target import PodPatch
from grouper.model.traits import ChargesEachPod, CountsGatedPods, QueueLimit, QueueRules
from grouper.targets.coscheduling import Coscheduling, CoschedulingPodGroups
from kubeio.names import is_label_value
from kubeio.options import option
from kubeio.quantities import parse_quantity

GANG, QUOTA = "gang.scheduling.koordinator.sh/", "quota.scheduling.koordinator.sh/"
ELASTIC_QUOTA = Kind("scheduling.sigs.k8s.io", "v1alpha1", "ElasticQuota", plural="elasticquotas", fields=("spec",))


class KoordinatorPodGroups(CoschedulingPodGroups, CountsTerminatingPods, KeepsNominations):
    kind = group_kind("scheduling.sigs.k8s.io", "v1alpha1")
    raise_to_wake = HELD_BY  # it tries one pod of a group whenever the group comes to have enough

    def annotations(self, desired: DesiredGroup) -> dict[str, str]:
        # By default a group is a gang only the first time, and the pods of a restart would start one by one.
        return super().annotations(desired) | {f"{GANG}match-policy": "waiting-and-running"}


@dataclass(frozen=True, eq=False)
class Koordinator(CountsGatedPods, Coscheduling, ChargesEachPod):
    scheduler_name: str = option(
        "",
        "--koordinator-scheduler-name",
        "koordinator.schedulerName",
        "The schedulerName of Koordinator's pods. Empty turns its groups off.",
    )

    name = "Koordinator"
    usual_scheduler_name = "koord-scheduler"
    group_key = "pod-group.scheduling.sigs.k8s.io"
    queues = QueueRules(
        ELASTIC_QUOTA,
        installer="Koordinator",
        in_any_namespace=True,
        parent=("metadata", "labels", f"{QUOTA}parent"),
        if_missing="the pods run on Koordinator's default quota",
    )

    @cached_property
    def groups(self) -> KoordinatorPodGroups:
        return KoordinatorPodGroups()

    @property
    def queue_label(self) -> str:
        return f"{QUOTA}name"

    def group_of(self, pod: Object) -> str | None:
        """Koordinator also makes gangs from keys on pods alone, with no PodGroup."""
        return super().group_of(pod) or pod.labels.get(f"{self.group_key}/name") or pod.annotations.get(f"{GANG}name")

    def membership(self, decision: Decision, leaf: str | None) -> PodPatch:
        patch = super().membership(decision, leaf)
        if decision.variant.desired.policy.preemptibility == "non-preemptible":
            patch.labels[f"{QUOTA}preemptible"] = "false"
        return patch

    def queue(self, decision: Decision, source: Object, gang: Gang) -> ValueWithOrigin | None:
        found = (
            stated_queue(gang, source)
            or first_label(self.queue_label, self.holders(decision), decision)
            or queue_from_label(self.settings.queue_label, decision, source)
            or first_label(self.settings.queue_label, decision.chain, decision)
        )
        if found and not is_label_value(found[0]):
            raise InvalidWorkload(f"the queue, from {found[1]},", f"is {found[0]!r}; name an ElasticQuota")
        return found

    def limits(self, queue: Object, *, is_preemptible: bool) -> Iterator[QueueLimit]:
        return (QueueLimit(name, parse_quantity(most)) for name, most in queue.part("spec.max").data.items())

    def quota(self, queue: Object) -> Iterator[tuple[str, Decimal]]:
        return ((name, parse_quantity(least)) for name, least in queue.part("spec.min").data.items())

    def losses(self, desired: DesiredGroup) -> Iterator[str]:
        return super().losses(desired._replace(policy=desired.policy._replace(queue="", preemptibility="")))
