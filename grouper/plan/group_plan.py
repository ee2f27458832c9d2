"""What is written for a group that pods ask for. `settle` makes one. Each answer is computed at its first use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from grouper import marks
from grouper.api import POD, Object
from grouper.model.decision import Decision, DesiredGroup, Variant
from grouper.model.flat import flatten
from grouper.model.groups import NEVER_STALE, EvictsShortGroups, GroupResource, ReservesResources
from grouper.model.members import Counts, MemberSet, current_variants
from grouper.model.sizing import Progress, Survey
from grouper.model.standing import standing_of
from grouper.model.target import Target
from grouper.model.traits import Adopts, ChargesEachPod, PinQuestion, Pins
from grouper.plan import merge
from grouper.plan.placement import Placement
from grouper.queues.checks import QueueChoice
from grouper.queues.choice import desired_queue, stored_queue
from kubeio.resources import Json, patched


def is_foreign(stored: Object, target: Target) -> bool:
    """Whether somebody else made the group, and it is not for us to adopt."""
    return marks.MANAGED not in stored.labels and not isinstance(target, Adopts)


def first_manifest(decision: Decision, target: Target, siblings: MemberSet | None = None) -> Json:
    """The group as the webhook creates it, from one new pod's decision and with nothing more read."""
    desired = decision.variant.desired
    survey = Survey(desired.sizing, [MemberSet.of_new_pod(decision, target), *filter(None, [siblings])])
    return GroupPlan(target, survey, None, desired_queue(target, desired)).manifest


@dataclass(eq=False)
class GroupPlan:
    target: Target
    survey: Survey
    """The members and their sizing. At least one asks for something, and the earlier ones win a tie."""
    stored: Object | None
    queue: QueueChoice
    """The group's queue once this plan is written."""
    earlier_pins: Pins | None = None
    """The `pins` of the last plan for this group."""

    def __post_init__(self) -> None:
        assert self.target.groups
        self.resource: GroupResource = self.target.groups
        self.variants = current_variants(self.survey.sets)
        current = set(map(id, self.variants))
        self.counts = Counts(each for each in self.survey.sets if each.variant is None or id(each.variant) in current)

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

    @property
    def creates(self) -> bool:
        """Whether `manifest` is to be created."""
        return self.stored is None and not (self.survey.is_vacant or self.winner.owner_is_terminating)

    @cached_property
    def update(self) -> merge.Update:
        """How the stored group must change."""
        stored = self.stored
        if stored is None or stored.terminating or is_foreign(stored, self.target):
            return merge.Update()
        if self.survey.is_vacant:
            wanted = self.survey.sizing.metadata(self.variants[0].desired).get("annotations", {})
            is_same = wanted.items() <= stored.annotations.items()
            return merge.Update(self.resource.end_of_wake(stored) if is_same else {"metadata": {"annotations": wanted}})
        move_to = self.queue if self.queue != stored_queue(self.target, stored) else None
        if self._is_written_once(stored) and not move_to:
            return merge.Update(self.resource.end_of_wake(stored))
        pinned = self.pins.entries if self.pins else {}
        return merge.update(stored, self._manifests, self.target, pinned=pinned, move_to=move_to)

    @cached_property
    def pins(self) -> Pins | None:
        """What stays as it is stored, in a running group that the scheduler's own grouper made."""
        if self.stored is None or not isinstance(self.target, Adopts):
            return None
        is_starting = any(now.starting for now in self._progress)
        digests = partial(merge.digests, self._manifests[0], self.resource)
        question = PinQuestion(self.stored, self.variants, self.counts, is_starting, digests, self.earlier_pins)
        return self.target.adoption.pins(question)

    @property
    def planned(self) -> Json:
        """`manifest`, with the values that won where its members disagree."""
        if self.stored is None or len(self.variants) == 1:
            return self.manifest
        spec = patched(self.stored.data, self.update.patch)["spec"]
        fields = [name for names in self.resource.managed_fields.values() for name in names]
        kept = {name: value for name, value in self.manifest["spec"].items() if name not in fields}
        return self.manifest | {"spec": kept | {name: spec[name] for name in fields if name in spec}}

    @cached_property
    def placement(self) -> Placement:
        """Where its pods go, once this plan is written."""
        written = self.stored and Object(patched(self.stored.data, self.update.patch))
        return Placement(self.target, self.winner, written)

    @property
    def desired_queues(self) -> list[QueueChoice]:
        return [desired_queue(self.target, self._with_stated(each.desired)) for each in self.variants]

    @property
    def is_interim(self) -> bool:
        """Whether the scheduler takes the change only in steps, and this is not the last."""
        return bool(self.manifest["spec"] != self._wanted[self._winner]["spec"])

    @property
    def waits_for_earlier_attempt(self) -> bool:
        """Whether pods from before a restart are left. The scheduler would count them, and start too few new ones."""
        attempt = self.variants[0].group.attempt
        return any(each.variant and each.variant.group.attempt < attempt for each in self.survey.sets)

    @property
    def replan_on_member_change(self) -> bool:
        """Whether a pod that is created, bound or deleted could change this plan, though it asks for nothing new."""
        now, resource = self.progress, self.resource
        follows_pods = self.winner.desired.gang.is_staged or not self.survey.sizing.operator_knows_gang
        in_transition = now.limits or now.starting or self.pins
        is_contested = len(self.survey.sets) > 1 or self.queue not in self.desired_queues
        sums_requests = isinstance(resource, ReservesResources) and resource.reserves and not self.counts.bound
        desired = self.winner.desired
        is_spared_once_bound = desired.serves and not self.counts.bound and flatten(desired.gang).minimum > 1
        return bool(follows_pods or in_transition or is_contested or sums_requests or is_spared_once_bound)

    @property
    def _winner(self) -> int:
        return self.update.winner if len(self.variants) > 1 else 0

    @cached_property
    def _progress(self) -> list[Progress]:
        minimums = self.resource.minimums(self.stored) if self.stored else None
        return [self.survey.sizing.progress(each.desired, self.counts, minimums) for each in self.variants]

    @cached_property
    def _wanted(self) -> list[Json]:
        return [self._render(variant, now) for variant, now in zip(self.variants, self._progress, strict=True)]

    @cached_property
    def _manifests(self) -> list[Json]:
        if self.stored is None:
            return self._wanted
        spec = self.stored.part("spec").data
        return [each | {"spec": self.resource.next_step(spec, each["spec"])} for each in self._wanted]

    def _with_stated(self, desired: DesiredGroup) -> DesiredGroup:
        """`desired`, with what other members state in place of its own defaults."""
        if len(self.variants) == 1:
            return desired
        return desired._replace(
            policy=desired.policy._replace(**{k: v for k, v in self._stated.items() if k in desired.defaulted})
        )

    @cached_property
    def _stated(self) -> dict[str, Any]:
        """For each field of the policy that some member states, the first such value."""
        desired = [each.desired for each in reversed(self.variants)]
        return {k: v for each in desired for k, v in each.policy._asdict().items() if k not in each.defaulted}

    def _render(self, variant: Variant, now: Progress) -> Json:
        desired, is_starting = self._with_stated(variant.desired)._replace(gang=now.gang), False
        if isinstance(self.resource, EvictsShortGroups):
            is_starting = now.starting and desired.sizing.operator_knows_gang
            if self._is_spared(desired, is_starting=is_starting):
                desired = desired._replace(policy=desired.policy._replace(staleness_grace_period=NEVER_STALE))
        manifest = self.resource.render(
            desired, self.counts.facts, self.stored and self.resource.without_hold(self.stored)
        )
        if self.stored and self.counts.bound and not now.starting:
            stored_spec = self.resource.without_hold(self.stored).part("spec").data
            manifest["spec"] = self.resource.beside_running_pods(stored_spec, manifest["spec"])
        if isinstance(self.target, ChargesEachPod) and desired.policy.queue:
            manifest["metadata"]["labels"][marks.QUEUE] = desired.policy.queue
        if self.counts.leaving:
            manifest = patched(manifest, self.resource.raised_by(manifest["spec"], self.counts.leaving))
        if standing_of(self.stored).hold:
            manifest["spec"] = self.resource.held(manifest["spec"])
        if is_starting:
            manifest["metadata"]["annotations"][marks.STARTING] = "true"
        if added := self.survey.sizing.metadata(desired):
            manifest["metadata"] = patched(manifest["metadata"], added)
        return manifest

    def _is_spared(self, desired: DesiredGroup, *, is_starting: bool) -> bool:
        """Whether the scheduler must be kept from evicting the group for being short."""
        own_period, has_pods = desired.policy.staleness_grace_period, bool(self.counts.bound)
        if is_starting and has_pods:  # an author's period is for pods that were lost, and not for a stage that waits
            return not own_period.startswith("-")
        serves_short = desired.serves and has_pods and flatten(desired.gang).minimum > 1
        return not own_period and (serves_short or not desired.sizing.operator_knows_gang)

    def _is_written_once(self, stored: Object) -> bool:
        """Whether it is a bare pod's own group. That pod's labels change as it runs, and each would cost a write."""
        desired = self.variants[0].desired
        owner = desired.owner
        is_bare = owner.gvk == POD.gvk and not owner.owner_references and self.counts.live.total() == 1
        is_its_own = not desired.sizing.has_several_owners and owner.uid in (
            ref["uid"] for ref in stored.owner_references
        )
        return is_bare and is_its_own and marks.PROVISIONAL not in stored.annotations
