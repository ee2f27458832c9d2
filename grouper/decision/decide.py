"""The decision function. The webhook, the reconciler, `explain` and the test kit all call `Decider.decide`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from grouper import marks, sizing
from grouper.api import POD, POD_GROUP, Group, InvalidWorkload, Kind, NotYet, Object, Plugin
from grouper.decision import scope, tasks
from grouper.decision.gang_cache import GangCache
from grouper.decision.metadata import group_metadata
from grouper.decision.plugin_call import PluginCall
from grouper.decision.policy import PolicyRules
from grouper.decision.walk import walk
from grouper.decision.wrappers import latest_owner, runs_in_flat_group, unwrapped
from grouper.hub import ALONE, DEFAULT, FLAT, KARTA, NAMESPACE, PRIORITY_CLASS, Hub, Match, Registration
from grouper.karta.lookup import karta_for
from grouper.model.decision import Decision, DesiredGroup, Outcome, Skip, Variant
from grouper.model.groups import NeedsStageAffinity, VariesByRelease
from grouper.model.problems import PluginFault
from grouper.model.reads import PluginView, Reader, latest
from grouper.model.target import Target
from grouper.model.traits import Adopts, HasPlaceholder, HasQueues, QuotaSystem
from kubeio.errors import ConfigurationError, Forbidden, NotServed
from kubeio.names import fit_subdomain

NewSuffix = Callable[[], str]

_NOT_GROUPED = Skip, NotYet, Forbidden, NotServed, InvalidWorkload, PluginFault


def _no_suffix() -> str:
    return ""


class Decider:
    def __init__(self, targets: Sequence[Target], registrations: Iterable[Registration]) -> None:
        """`targets` are all that exist, enabled or not. They share their settings."""
        self.settings = targets[0].settings
        self.targets = targets
        self.enabled = [each for each in targets if each.enabled]
        self.by_scheduler = _by_scheduler(self.enabled)
        self.reconciled = [each for each in self.enabled if each.groups]
        """The targets that have a group resource, whose pods and groups are watched."""
        core = [PRIORITY_CLASS, KARTA, *sizing.COUNTED_KINDS, NAMESPACE]
        core += [kind for each in targets if each.enabled or isinstance(each, QuotaSystem) for kind in _kinds_of(each)]
        self.hub = Hub(registrations, core, [field for target in self.enabled for field in target.pod_fields])
        self.gangs = GangCache()

    def decide(self, pod: Object, target: Target, reader: Reader, *, new_suffix: NewSuffix = _no_suffix) -> Decision:
        """Where `pod` belongs, and why. It raises only what `reader` raises for a read that cannot be answered now.

        new_suffix: a pod under admission has no uid yet, so a group of its own gets a name that ends in this instead.
        """
        decision = Decision(pod)
        try:
            scope.skip_if_out_of_scope(pod, target, reader)
            walk(decision, reader)
            decision.has_all_owners = True
            self._choose_plugin(decision, target, reader)
            self._group(decision, target, reader, new_suffix)
        except _NOT_GROUPED as error:
            _record_outcome(decision, error)
        try:
            scope.skip_if_declined(decision, target, reader)
        except _NOT_GROUPED as error:
            _record_outcome(decision, error)
        is_skipped = decision.outcome is Outcome.SKIPPED
        if is_skipped and pod.uid and isinstance(target, HasPlaceholder) and target.has_placeholder(pod):
            return self.alone(decision, f"it gets a group of one, as {decision.reason}", target, reader)
        return decision

    def leaf_within(self, decision: Decision, winner: Variant, target: Target, reader: Reader) -> str | None:
        """The pod's leaf in the gang that its group has, which differs from its own if the members disagree."""
        own, gang = decision.variant, winner.desired.gang
        if own.desired.sizing.has_several_owners or own.desired.gang.subgroups == gang.subgroups:
            return decision.leaf
        call = self.call(own.plugin, decision.owners, decision.pod.namespace, target, reader)
        try:
            return (
                call.leaf(decision.pod, replace(own.group, params=winner.group.params), gang)
                if gang.subgroups
                else None
            )
        except _NOT_GROUPED:
            return None

    def remaining(self, variant: Variant, target: Target, reader: Reader) -> dict[str | None, int]:
        """How many pods of a group can still exist, by leaf. Raises what its plugin does."""
        if variant.plugin.remaining_of is None:
            return {}
        namespace, source = variant.desired.namespace, variant.group.source
        owner = latest_owner(variant, reader)
        source = source and (owner if source.uid == owner.uid else latest(source, namespace, reader))
        call = self.call(variant.plugin, [owner], namespace, target, reader)
        return call.remaining(replace(variant.group, source=source), variant.desired.gang)

    def call(
        self, plugin: Plugin, owners: Sequence[Object], namespace: str, target: Target, reader: Reader
    ) -> PluginCall:
        """Prepare questions to a plugin. `owners` ends with the one that selected it."""
        sees_pod_groups = target.groups is not None and target.groups.kind.gvk == POD_GROUP.gvk
        view = PluginView(reader, plugin, namespace, sees_pod_groups=sees_pod_groups)
        return PluginCall(plugin, owners[-1], owners, view, target)

    def match(self, owner: Object, decision: Decision, reader: Reader) -> Match | None:
        """The owner's plugin, or else its Karta. What is wrong with a Karta is noted in `decision`."""
        return self.hub.match(owner.gvk) or (karta_for(owner, decision, reader) if self.settings.karta else None)

    def has_gang(self, owner: Object, reader: Reader) -> bool:
        """Whether it gets more than the default group, which an unknown owner above it would take from it."""
        match = self.match(owner, Decision(owner), reader)
        return match is not None and not match.plugin.default_group

    def _choose_plugin(self, decision: Decision, target: Target, reader: Reader) -> None:
        """Peel wrappers off the top of the chain until an owner selects a plugin. Sets `match` and `owners`."""
        owners = list(decision.chain) or [decision.pod]
        while True:
            top = owners[-1]
            match = self.match(top, decision, reader)
            if match and (match.plugin.gang_of or top.gvk == POD.gvk):
                break
            workload = next((each for each in reversed(owners[:-1]) if self.has_gang(each, reader)), None)
            if not (match or workload):
                match = DEFAULT
                break
            below = owners[-2] if len(owners) > 1 else top
            if runs_in_flat_group(workload or below, top, target, reader):
                decision.notes.append(f"{top} already has one flat group, and it stays flat while that group has pods")
                match = FLAT
                break
            decision.wrappers.append(owners.pop())
            owners.append(unwrapped(owners.pop() if owners else decision.pod, top, decision.pod, target, reader))
        decision.match, decision.owners = match, owners

    def _group(self, decision: Decision, target: Target, reader: Reader, new_suffix: NewSuffix) -> None:
        """Ask the plugin, apply gang annotations and the common rules, and set `desired` and `leaf`."""
        pod, match, owners = decision.pod, decision.match, decision.owners
        assert match
        call = self.call(match.plugin, owners, pod.namespace, target, reader)

        # Which group?
        group = call.group(pod)
        if existing := target.adoption.existing_group(decision, group, reader) if isinstance(target, Adopts) else None:
            group, decision.inherited = existing.group, existing.note
            decision.notes.append(existing.note)
        source, annotated = group.source or owners[-1], None
        if match is not ALONE and match is not FLAT:
            is_fixed = existing is not None and existing.fixes_membership
            annotated = sizing.read_annotations(decision, group, target, is_fixed=is_fixed)
        decision.group, owner = group, pod if group.per_pod else source
        if annotated:
            goes_when_empty, owner = annotated.delete_when_empty, annotated.owner
            decision.group = Group(group.source, annotated.name, params=group.params, delete_when_empty=goes_when_empty)
        owner = pod if owner.gvk == POD.gvk and owner.uid == pod.uid else owner
        name = decision.group.name or _name_after(owner, pod, target, reader, new_suffix)
        name = sys.intern(fit_subdomain(name, target.max_name_length))  # the pod and its group hold it too
        decision.part_of = (name, annotated.part_of[1]) if annotated and annotated.part_of else None
        is_task = match.plugin.default_group and not (annotated or existing or match is FLAT or owner.gvk == POD.gvk)
        if not is_task:
            scope.check_move(decision, name, target, reader)

        # What gang, and on which terms?
        full_gang = call.gang(group, self.gangs)
        gang = existing.reshape(full_gang) if existing else full_gang
        if isinstance(target.groups, VariesByRelease) and 0 in (gang.min_member, gang.min_subgroups):
            gang = full_gang = target.groups.fitted(gang, decision, reader)
        rules = PolicyRules(decision, source, owners if match.plugin.whole_chain else [source], target, reader)
        labels, annotations = group_metadata(source, gang.inherits, pod, self.settings.node_pool_label)
        if decision.group.delete_when_empty:
            annotations = {**annotations, marks.DELETE_WHEN_EMPTY: "true"}
        if not annotated and (gang.subgroups or gang is full_gang):
            decision.leaf = call.leaf(pod, group, gang)
            if gang.subgroups and decision.leaf is None:
                decision.notes.append("the pod fits no leaf of its gang")
        policy = rules.policy(gang, name)
        desired = DesiredGroup(
            *(pod.namespace, name, owner, gang, sizing.FROM_PLUGIN, policy, labels, annotations, source),
            serves=gang.serves,
            survives_eviction=gang.survives_eviction,
            defaulted=rules.defaulted(policy),
        )
        if annotated:
            desired = annotated.sizing.applied(decision, desired, target, reader)
        if is_task:
            desired = tasks.on_its_own_terms(decision, desired, target, reader)
            scope.check_move(decision, desired.name, target, reader)
        decision.desired = target.adjust(decision, desired)

    def alone(self, usual: Decision, note: str, target: Target, reader: Reader) -> Decision:
        """A group of one in place of the usual decision, for a pod that would get a group from nobody else."""
        pod, chain = usual.pod, usual.chain
        # Its owners are looked through, so that it is still charged to the queue that they name.
        decision = Decision(pod, chain=chain, has_all_owners=True, wrappers=chain[::-1], match=ALONE, owners=[pod])
        decision.notes.append(note)
        try:
            self._group(decision, target, reader, _no_suffix)
        except _NOT_GROUPED as error:
            _record_outcome(decision, error)
        return decision


def _by_scheduler(targets: Iterable[Target]) -> dict[str, Target]:
    found: dict[str, Target] = {}
    for target in targets:
        if (name := target.scheduler_name) and (other := found.setdefault(name, target)) is not target:
            raise ConfigurationError(f"{other.name} and {target.name} both have the scheduler name {name}; change one")
    return found


def _kinds_of(target: Target) -> list[Kind]:
    """The kinds that the grouper reads for a target."""
    kinds = [target.groups.kind] if target.groups else []
    kinds += [target.groups.topology_kind] if isinstance(target.groups, NeedsStageAffinity) else []
    return kinds + ([target.queues.kind] if isinstance(target, HasQueues) else [])


def _record_outcome(decision: Decision, error: Exception) -> None:
    """Turn each way in which a pod can fail to be grouped into the decision's outcome and reason."""
    decision.desired = None
    if isinstance(error, Skip):
        decision.outcome, decision.reason = Outcome.SKIPPED, str(error)
    elif isinstance(error, Forbidden | NotServed):
        remedy = "grant what `podmuster rbac` prints" if isinstance(error, Forbidden) else "install its CRD"
        decision.outcome, decision.reason = Outcome.WAITING, f"a read failed: {error}; {remedy}"
    else:
        decision.outcome = Outcome.WAITING if isinstance(error, NotYet) else Outcome.INVALID
        decision.reason, decision.error = str(error), error


def _name_after(owner: Object, pod: Object, target: Target, reader: Reader, new_suffix: NewSuffix) -> str:
    """The name of the group that `owner` owns. A pod keeps the name that it was given before it had a uid."""
    if not owner.uid:
        return f"pg-{(owner.name or owner.generate_name).rstrip('-.')[:200]}-{new_suffix()}"
    namespace, _, generated = owner.annotations.get(marks.OWN_GROUP, "").partition("/")
    if owner.gvk == POD.gvk and namespace == pod.namespace and generated.startswith("pg-"):
        # A pod that was copied while the webhook was down has the original's mark, but does not own that group.
        group = target.stored_group(reader, namespace, generated)
        if group is None or any(reference["uid"] == owner.uid for reference in group.owner_references):
            return generated
    return Group.usual_name(owner)
