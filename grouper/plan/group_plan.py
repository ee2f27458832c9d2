"""The one pure function from a gang, its live members and the stored group to what is written.

The webhook, the reconciler, `explain`, `doctor --takeover` and the test kit all build a `GroupPlan` and read their
answers from it. Each answer is computed at its first use, because the webhook needs only the cheap ones for most pods.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from grouper import marks
from grouper.api import POD, Object
from grouper.model.decision import Decision, DesiredGroup, Problem, Variant
from grouper.model.groups import SHAPE, GroupResource, Minimums
from grouper.model.queues import QueueChoice
from grouper.model.requests import Demand
from grouper.model.target import PodPatch, Target
from grouper.plan import merge
from grouper.plan.affinity import Domain, domains_of
from grouper.plan.life import Progress, progress, requested_progress, understated_stages
from grouper.plan.members import Counts, MemberSet
from grouper.plan.parts import Parts
from grouper.plan.waiting import Wait, WaitReason, waits_of_pods
from kubeio.resources import Json, patched

NEVER_STALE = "-1s"
"""A scheduler that evicts short groups spares one whose staleness grace period is negative."""


def current_variants(sets: Sequence[MemberSet]) -> list[Variant]:
    """The variants that count. Pods of an earlier attempt, or of an owner that is being deleted, are about to go."""
    variants = [each.variant for each in sets if each.variant]
    if len(variants) <= 1:
        return variants
    newest = max((not each.owner_is_terminating, each.group.attempt) for each in variants)
    return [each for each in variants if (not each.owner_is_terminating, each.group.attempt) == newest]


@dataclass(eq=False)
class GroupPlan:
    """Use `replace` for a plan with other inputs, as answers are kept. It is not frozen only because that is slow."""

    target: Target
    sets: Sequence[MemberSet]
    """The live members, by what they ask for. At least one asks for something, and the earlier ones win a tie."""
    stored: Object | None
    remaining: Mapping[str | None, int] = field(default_factory=dict)
    """The plugin's answer to how many pods can still exist."""
    queue_unusable: bool = False
    """The stored group's queue does not exist, or not in its node pool."""
    earlier_baseline: Mapping[str, str] | None = None
    """The `baseline` of the last plan for this group."""
    demand: Demand = field(default_factory=Demand)
    """For a gang that an annotation asks of one workload: how many pods that workload wants."""
    parts: Parts | None = None
    """For a gang across workloads. The webhook leaves it out, as it writes no such group."""
    warnings: Sequence[tuple[Object, Problem]] = ()
    """What was found on the way to this plan, each with the workload that it is about."""

    def __post_init__(self) -> None:
        self.variants = current_variants(self.sets)

    # The group

    @property
    def resource(self) -> GroupResource:
        """Under a target without one, only the answers about pods and the queue may be asked for."""
        assert self.target.groups
        return self.target.groups

    @cached_property
    def counts(self) -> Counts:
        return Counts(each for each in self.sets if each.variant is None or self._is_current(each.variant))

    @property
    def winner(self) -> Variant:
        """Whose shape the group has. Where members disagree, the stored shape stays while any of them asks for it."""
        return self.variants[self._winner]

    @property
    def progress(self) -> Progress:
        return self._progress[self._winner]

    @property
    def manifest(self) -> Json:
        """The whole group, as it is created."""
        return self._manifests[self._winner]

    @cached_property
    def update(self) -> merge.Update:
        """How the stored group must change."""
        if self.stored is None or self.stored.terminating or self.is_foreign:
            return merge.Update()
        if self.parts and not self.parts.sets:
            is_same = self.parts.record == self.stored.annotations.get(marks.PARTS)
            return merge.Update({} if is_same else {"metadata": {"annotations": {marks.PARTS: self.parts.record}}})
        moves = self._follows_queue and self.queue != self.stored_queue
        if self._is_written_once and not moves:
            return merge.Update()
        move_to = self.queue if moves else None
        return merge.update(self.stored, self._manifests, self.resource, self.target.settings, self._hold, move_to)

    @property
    def planned(self) -> Json:
        """`manifest`, with the values that won where its members disagree."""
        if self.stored is None or len(self.variants) == 1:
            return self.manifest
        spec = patched(self.stored.data, self.update.patch)["spec"]
        fields = [name for names in self.resource.managed_fields.values() for name in names]
        kept = {name: value for name, value in self.manifest["spec"].items() if name not in fields}
        return self.manifest | {"spec": kept | {name: spec[name] for name in fields if name in spec}}

    @property
    def is_foreign(self) -> bool:
        """Somebody else made the stored group, and it is not for us to adopt."""
        return self.stored is not None and not self.target.predecessor and marks.MANAGED not in self.stored.labels

    @property
    def stored_queue(self) -> QueueChoice | None:
        return self.target.stored_queue(self.stored) if self.stored else None

    @property
    def desired_queues(self) -> list[QueueChoice]:
        return [self.target.queue_choice(each.desired) for each in self.variants]

    @property
    def queue(self) -> QueueChoice:
        """The group's queue once this plan is written. It changes only from a provisional or an unusable one."""
        stored = self.stored_queue
        if stored and (stored in self.desired_queues or not self._follows_queue):
            return stored
        return self.desired_queues[0]

    @cached_property
    def baseline(self) -> Mapping[str, str] | None:
        """What we wanted of an adopted group when we first met it running. None once no adopted pod runs in it."""
        if self.stored is None or marks.MANAGED in self.stored.labels or not self.counts.has_adopted:
            return None
        return self.earlier_baseline or merge.baseline(self._manifests[0], self.resource)

    @property
    def takes_our_shape(self) -> bool:
        """Whether this plan gives an adopted group our shape, after that was held back."""
        return self.stored is not None and SHAPE in merge.held_fields(self.stored).keys() - self.update.held.keys()

    @property
    def replan_on_member_change(self) -> bool:
        """Whether a pod that is created, bound or deleted could change this plan, though it asks for nothing new."""
        now, contested = self.progress, len(self.sets) > 1
        in_transition = now.limits or now.starting or self.baseline is not None
        needs_requests = self.resource.uses_requests and not self.counts.bound
        follows_pods = self.winner.desired.gang.is_staged or self.winner.desired.is_annotated
        return bool(follows_pods or in_transition or contested or needs_requests or self.queue_unusable)

    @cached_property
    def waiting(self) -> list[Wait]:
        """Why pods have no node, or are still to come."""
        refusals = filter(None, self.parts.refused.values()) if self.parts else ()
        found = [Wait(WaitReason.CONFLICT, f"a correction: {problem.message}") for problem in refusals]
        if self.counts.live.total() > self.counts.bound.total():
            if self.stored is None:
                found.append(Wait(WaitReason.NO_GROUP, "its PodGroup, which does not exist"))
            elif self.update.patch.get("spec", {}).keys() & self.resource.managed_fields[SHAPE]:
                found.append(Wait(WaitReason.GROUP_OUT_OF_DATE, "its PodGroup, which has other minimums"))
            if self.waits_for_earlier_attempt:
                found.append(Wait(WaitReason.EARLIER_ATTEMPT, "the pods of the attempt before, to be deleted"))
        return [*found, *waits_of_pods(self.progress, self.counts)]

    # Its pods

    def has_other_shape(self, decision: Decision) -> bool:
        """Whether the pod asked for another shape, so that its leaf must be chosen again within the winner's."""
        assert decision.desired
        return not decision.desired.part and decision.desired.gang.subgroups != self.winner.desired.gang.subgroups

    def leaf_for(self, leaf: str | None) -> str | None:
        """An adopted, running group keeps its old subgroups. A pod that names another is ignored, so it names none."""
        if leaf is None or self.stored is None or marks.MANAGED in self.stored.labels:
            return leaf
        held = self.update.held if self.counts.has_adopted else merge.held_fields(self.stored)
        return None if SHAPE in held and leaf not in (self._stored_minimums.leaves or ()) else leaf

    def domains_for(self, leaf: str | None) -> list[Domain]:
        resource = self.target.groups
        return domains_of(self.winner.desired, leaf) if resource and resource.needs_affinity_between_stages else []

    def pod_patch(self, decision: Decision) -> PodPatch:
        """All that the pod must carry. `decision.leaf` must be of the winner's shape."""
        wanted = self.target.pod_patch(decision, self.leaf_for(decision.leaf))
        wanted.labels.update((key, value) for key, value, _ in self.domains_for(decision.leaf))
        return wanted

    def needs_patch(self, decision: Decision) -> bool:
        """An adopted pod that is in the right place lacks our own mark, which alone is not worth a write."""
        wanted = self.pod_patch(decision)
        for own in (marks.GROUPED, marks.OWN_GROUP):
            wanted.annotations.pop(own, None)
        return wanted.missing_from(decision.pod)

    def gates(self, decision: Decision) -> bool:
        """Whether a new pod must be gated until the reconciler has planned with it, or part of its stage could start.

        The reconciler may be lowering a minimum just now, unseen by the webhook's cache. So pods that can follow such
        a write are gated whatever is stored: those of a restart, and those of a leaf with up-front pods. So are
        the pods of a gang across workloads, which only the reconciler can compare with the other parts.
        """
        assert decision.desired
        assert decision.group
        if self.target.groups is None:
            return False
        if decision.desired.part:
            return True
        if request := decision.desired.request:
            return self.stored is not None and self._stored_minimums.total < decision.demand.target(request.asked)
        gang = decision.desired.gang
        node = gang.by_name.get(decision.leaf) or gang
        several_follow = node.upfront is not None and (node.min_member or 0) - node.upfront > 1
        if decision.group.attempt or several_follow:
            return True
        return self.stored is not None and gang.stage_of(decision.leaf) in understated_stages(
            gang, self._stored_minimums
        )

    @property
    def waits_for_earlier_attempt(self) -> bool:
        """The scheduler would count the live pods of an earlier attempt, and start too few new ones beside them."""
        attempt = self.variants[0].group.attempt
        return any(each.variant and each.variant.group.attempt < attempt for each in self.sets)

    # The steps between

    def _is_current(self, variant: Variant) -> bool:
        return any(variant is each for each in self.variants)

    @property
    def _stored_minimums(self) -> Minimums:
        assert self.stored
        return self.resource.minimums(self.stored)

    @cached_property
    def _progress(self) -> list[Progress]:
        return [self._progress_of(each.desired) for each in self.variants]

    def _progress_of(self, desired: DesiredGroup) -> Progress:
        stored = self._stored_minimums if self.stored else None
        if desired.request:
            return requested_progress(desired.request.asked, self.demand, self.counts, stored)
        if self.parts and self.parts.roles:
            return progress(self.parts.gang, self.counts, self.parts.remaining, stored, follows_binds=True)
        return progress(desired.gang, self.counts, self.remaining, stored)

    @cached_property
    def _manifests(self) -> list[Json]:
        return [self._render(variant, now) for variant, now in zip(self.variants, self._progress, strict=True)]

    def _render(self, variant: Variant, now: Progress) -> Json:
        desired = variant.desired._replace(gang=now.gang)
        evicts = self.resource.evicts_short_groups
        is_starting = evicts and now.starting and not desired.is_annotated
        # The controllers of annotated gangs know of no gang. A Job, for one, takes its time to replace a failed pod.
        is_spared = (evicts and desired.is_annotated) or (is_starting and self.counts.bound)
        if is_spared and not desired.policy.staleness_grace_period:
            desired = desired._replace(policy=desired.policy._replace(staleness_grace_period=NEVER_STALE))
        manifest = self.resource.render(desired, self.counts.facts, self.stored)
        metadata = manifest["metadata"]
        if is_starting:
            metadata["annotations"][marks.STARTING] = "true"
        if desired.request:
            metadata["annotations"][marks.ASKED] = str(desired.request.asked)
        if self.parts:
            metadata["annotations"][marks.PARTS], metadata["ownerReferences"] = self.parts.record, self.parts.owners
        return manifest

    @property
    def _winner(self) -> int:
        return self.update.winner if len(self.variants) > 1 else 0

    @property
    def _follows_queue(self) -> bool:
        if self.stored is None or self.is_foreign:
            return False
        return merge.has_provisional_queue(self.stored, self.resource) or (
            self.queue_unusable and not self.counts.bound
        )

    @property
    def _is_written_once(self) -> bool:
        """A bare pod's labels change as it runs, and its group would be rewritten each time."""
        assert self.stored
        owner = self.variants[0].desired.owner
        is_bare = owner.gvk == POD.gvk and not owner.owner_references and self.counts.live.total() == 1
        is_its_own = any(reference["uid"] == owner.uid for reference in self.stored.owner_references)
        return is_bare and is_its_own and not self.parts and marks.PROVISIONAL not in self.stored.annotations

    @property
    def _hold(self) -> Mapping[str, str] | None:
        """The fields that stay as they are in an adopted, running group."""
        if self.baseline is None or self.stored is None or self.target.predecessor is None:
            return None
        stored, held = self._stored_minimums, dict(merge.held_fields(self.stored) or self.baseline)
        is_short = stored.is_short(self.counts.bound)
        is_starting = stored.starting or any(now.starting for now in self._progress)
        if any(each.desired.is_shared for each in self.variants):
            # Both groupers take its minimum from an annotation, so a difference is the author's doing. And it is short
            # while a rollout's new pods wait, so it then needs the grace period of a group that is starting.
            held.pop(SHAPE, None)
            is_starting |= is_short
        return self.target.predecessor.still_held(held, is_short=is_short, is_starting=is_starting)
