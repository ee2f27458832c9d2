"""What one pod must carry to be in its group. It needs no other member, so it costs the same in a gang of any size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from grouper import marks
from grouper.api import Object
from grouper.model.decision import Decision, Variant
from grouper.model.groups import NeedsStageAffinity
from grouper.model.standing import standing_of
from grouper.model.target import PodPatch, Target, gates_of
from grouper.model.traits import Adopts, ChargesEachPod, CountsGatedPods, HasQueues
from grouper.plan.affinity import Domain, domains_of
from grouper.queues.choice import stored_queue


class Placement(NamedTuple):
    target: Target
    winner: Variant
    """Whose shape the group has. The webhook knows only the new pod's."""
    stored: Object | None

    def leaf_for(self, leaf: str | None) -> str | None:
        """The leaf that a pod names, given the one that it belongs in. An adopted group may not have that yet."""
        if leaf and self.stored and isinstance(self.target, Adopts):
            return leaf if self.target.adoption.may_name_leaf(self.stored, leaf) else None
        return leaf

    def domains_for(self, leaf: str | None) -> list[Domain]:
        """The topology domains that a pod of this leaf must share with the earlier stages."""
        return domains_of(self.winner.desired, leaf) if isinstance(self.target.groups, NeedsStageAffinity) else []

    def steering_for(self, leaf: str | None) -> Mapping[str, str]:
        """The node selector that a new pod of this leaf gets while its gang moves to other domains."""
        move = standing_of(self.stored).move
        return move.domains.get(leaf or "", {}) if move else {}

    def pod_patch(self, decision: Decision) -> PodPatch:
        """All that the pod must carry. `decision.leaf` must be of the winner's shape."""
        wanted = self.target.pod_patch(decision, self.leaf_for(decision.leaf))
        wanted.labels.update((key, value) for key, value, _ in self.domains_for(decision.leaf))
        if isinstance(self.target, ChargesEachPod) and not decision.pod.text("spec.nodeName"):
            queue = stored_queue(self.target, self.stored).name if self.stored else self.winner.desired.policy.queue
            self.target.charge(wanted, decision.pod, queue)
        return wanted

    def needs_patch(self, decision: Decision) -> bool:
        """Whether a stored pod lacks more than podmuster's own mark, which alone is not worth a write."""
        wanted = self.pod_patch(decision)
        for own in (marks.GROUPED, marks.OWN_GROUP):
            wanted.annotations.pop(own, None)
        return wanted.missing_from(decision.pod)

    def gates(self, decision: Decision) -> bool:
        """Whether a new pod must be gated until the reconciler has planned with it."""
        if (resource := self.target.groups) is None:
            return False
        if self.awaits_other_gates(decision.pod):
            return True
        desired = decision.variant.desired
        # The group may be about to leave its default queue for the one that this pod names.
        names_queue = isinstance(self.target, HasQueues) and "queue" not in desired.defaulted
        if self.stored and names_queue and resource.queue_of(self.stored) != desired.policy.queue:
            return True
        return desired.sizing.gates(decision, resource.minimums(self.stored) if self.stored else None)

    def awaits_other_gates(self, pod: Object) -> bool:
        """Whether podmuster's gate must outlast those that other controllers have put on the pod."""
        return isinstance(self.target, CountsGatedPods) and any(name != marks.GATE for name in gates_of(pod))
