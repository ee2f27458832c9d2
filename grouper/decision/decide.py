"""The decision function. The webhook, the reconciler, `explain` and the test kit all call `Decider.decide`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from grouper import marks
from grouper.api import POD, Gang, Group, InvalidWorkload, NotYet, Object, Plugin, keys, memoized
from grouper.decision.annotated import IGNORED, GangAnnotations, has_gang_keys
from grouper.decision.defaults import defaults_for
from grouper.decision.demand import COUNTED_KINDS, latest
from grouper.decision.gang_cache import GangCache
from grouper.decision.metadata import group_metadata
from grouper.decision.plugin_call import PluginCall, PluginFault
from grouper.decision.policy import PolicyRules, class_exists
from grouper.decision.semi_preemptible import nothing_to_reclaim
from grouper.decision.shared_group import joins_shared_group
from grouper.decision.walk import Skip, skip_if_opted_out, walk
from grouper.hub import ALONE, DEFAULT, KARTA, NAMESPACE, PRIORITY_CLASS, Hub, Match, Registration
from grouper.karta.lookup import karta_for
from grouper.model.decision import Decision, DesiredGroup, Outcome, Problem, Variant
from grouper.model.queues import QueueUse
from grouper.model.reads import Get, PluginView, Reader, Search
from grouper.model.requests import GANG_LABEL
from grouper.model.target import Joining, Target
from kubeio.errors import ConfigurationError, Forbidden, NotServed
from kubeio.names import fit_subdomain

NewSuffix = Callable[[], str]

_ANY_GANG = Gang()
_NOT_GROUPED = Skip, NotYet, Forbidden, NotServed, InvalidWorkload, PluginFault


class Decider:
    def __init__(self, targets: Sequence[Target], registrations: Iterable[Registration]) -> None:
        """`targets` are all that exist, enabled or not. They share their settings."""
        self.settings = targets[0].settings
        self.targets = targets
        self.enabled = [each for each in targets if each.enabled]
        self.by_scheduler = _by_scheduler(self.enabled)
        self.reconciled = [each for each in self.enabled if each.groups]
        """The targets that have a group resource, whose pods and groups are watched."""
        self._quota_systems = [each for each in targets if each.rations_all_pods]
        predecessors = {each: each.predecessor.group_kind.gvk for each in targets if each.predecessor}
        self._hidden_kinds = {
            target: [gvk for other, gvk in predecessors.items() if other is not target] for target in targets
        }
        core = [PRIORITY_CLASS, KARTA, *COUNTED_KINDS, NAMESPACE]
        core += [kind for target in (*self.enabled, *self._quota_systems) for kind in target.kinds]
        self.hub = Hub(registrations, core, [field for target in self.enabled for field in target.pod_fields])
        self.gangs = GangCache()

    def decide(
        self,
        pod: Object,
        target: Target,
        reader: Reader,
        *,
        new_suffix: NewSuffix = str,
        group_params: Group | None = None,
    ) -> Decision:
        """Where `pod` belongs, and why. It raises only what `reader` raises for a read that cannot be answered now.

        new_suffix: a pod under admission has no uid yet, so a group of its own gets a name that ends in this instead.
        group_params: when the pods of a group disagree on its shape, the stored shape wins. Pass the winning Group, so
            that this pod's subgroup is chosen within that shape.
        """
        decision = Decision(pod)
        try:
            self._check_scope(pod, target, reader)
            walk(decision, reader)
            self._find_quota_queues(decision)
            self._group(decision, target, reader, self._look_up(decision, target, reader), new_suffix, group_params)
        except _NOT_GROUPED as error:
            _record_outcome(decision, error)
        try:
            if decision.outcome is not Outcome.SKIPPED:
                _skip_if_declined(decision, target, reader)
        except _NOT_GROUPED as error:
            _record_outcome(decision, error)
        if decision.outcome is Outcome.SKIPPED and pod.uid and target.has_placeholder(pod):
            decision = Decision(pod, notes=[f"it gets a group of one, as {decision.reason}"])
            try:
                self._group(decision, target, reader, (ALONE, [pod]), new_suffix, None)
            except _NOT_GROUPED as error:
                _record_outcome(decision, error)
        return decision

    def call(
        self, plugin: Plugin, owners: Sequence[Object], namespace: str, target: Target, reader: Reader
    ) -> PluginCall:
        """`owners` ends with the one that selected the plugin."""
        view = PluginView(reader, plugin, namespace, self._hidden_kinds[target])
        return PluginCall(plugin, owners[-1], owners, view, target)

    def remaining(self, variant: Variant, target: Target, reader: Reader) -> dict[str | None, int]:
        """How many pods of a group can still exist, by leaf. Raises what its plugin does."""
        desired = variant.desired
        if variant.plugin.remaining_of is None:
            return {}
        owner = latest(variant.owner, desired.namespace, reader)
        source = variant.group.source and latest(variant.group.source, desired.namespace, reader)
        call = self.call(variant.plugin, [owner], desired.namespace, target, reader)
        return call.remaining(replace(variant.group, source=source), desired.gang)

    def _check_scope(self, pod: Object, target: Target, reader: Reader) -> None:
        """The checks that need no API read come first: a failed read gates the pod, which is wrong for one to skip."""
        if not _has_all(pod.labels, self.settings.pod_selector):
            raise Skip("the pod does not match --pod-label-selector")
        if reason := target.leaves_alone(pod):
            raise Skip(reason)
        skip_if_opted_out(pod)
        if self.settings.namespace_selector:
            namespace = reader.get(Get(NAMESPACE.gvk, "", pod.namespace))
            if not namespace or not _has_all(namespace.labels, self.settings.namespace_selector):
                raise Skip("its namespace does not match --namespace-label-selector")

    def _find_quota_queues(self, decision: Decision) -> None:
        for target in self._quota_systems:
            if target.queues and (name := target.queue(decision, decision.workload, _ANY_GANG)[0]):
                use = QueueUse(target.queues, decision.pod.namespace, name)
                decision.quota_queues.append((target.queue_label, use))

    def _group(
        self,
        decision: Decision,
        target: Target,
        reader: Reader,
        found: tuple[Match, list[Object]],
        new_suffix: NewSuffix,
        group_params: Group | None,
    ) -> None:
        pod, (match, owners) = decision.pod, found
        decision.match, decision.owner = match, owners[-1]
        call = self.call(match.plugin, owners, pod.namespace, target, reader)
        group = call.group(pod)
        if group_params:
            group = replace(group, params=group_params.params)
        source = group.source or owners[-1]
        if is_shared := group.per_pod and joins_shared_group(pod, source, target, reader):
            group = replace(group, per_pod=False)
            decision.notes.append(
                f"{target.name} made one group for all pods of {source}, and new ones join it while it has pods"
            )
        settings = annotated = None
        if match is not ALONE and not decision.stays_flat and has_gang_keys((*owners, pod), target):
            settings = GangAnnotations(decision, match.plugin, group, owners, target, is_shared)
            annotated = settings.annotated_group()
        if annotated:
            is_block = bool(annotated.request and annotated.request.ordinals)
            decision.group = Group(group.source, annotated.name, params=group.params, delete_when_empty=is_block)
            owner = annotated.owner
        else:
            decision.group, owner = group, pod if group.per_pod else source
        owner = pod if owner.gvk == POD.gvk and owner.uid == pod.uid else owner
        name = decision.group.name or _name_after(owner, pod, target, reader, new_suffix)
        name = fit_subdomain(name, target.max_name_length)
        if target.group_of(pod) not in (None, name):
            _check_move(decision, target, reader)
        gang = call.gang(group, self.gangs)
        decision.leaf = None if annotated else call.leaf(pod, group, gang)
        if gang.subgroups and decision.leaf is None and not annotated:
            decision.notes.append("the pod fits no leaf of its gang")
        rules = PolicyRules(decision, source, owners if match.plugin.whole_chain else [source], target, reader)
        policy = rules.policy(gang, name)
        labels, annotations = group_metadata(source, gang.inherits, pod, self.settings.node_pool_label)
        if decision.group.delete_when_empty:
            annotations = {**annotations, marks.DELETE_WHEN_EMPTY: "true"}
        desired = DesiredGroup(
            pod.namespace, name, owner, gang, policy, labels, annotations, source, is_shared=is_shared
        )
        if settings and annotated:
            desired = settings.applied(annotated, desired, reader)
        if target.groups and target.groups.semi_preemptible_field:
            decision.problems += nothing_to_reclaim(decision, desired)
        decision.desired = target.adjust(decision, desired)

    def _look_up(self, decision: Decision, target: Target, reader: Reader) -> tuple[Match, list[Object]]:
        """The plugin, and the owners up to the one that selected it, with every wrapper above that peeled off."""
        owners = list(decision.chain) or [decision.pod]
        while True:
            top = owners[-1]
            match = self.match(top, decision, reader)
            if match is None and not self.has_gang(owners[:-1], reader):
                return DEFAULT, owners
            if match and (match.plugin.gang_of or top.gvk == POD.gvk):
                return match, owners
            if _is_grouped_flat(top, target, reader):
                decision.notes.append(f"{top} already has one flat group, and it stays flat while that group has pods")
                decision.stays_flat = True
                return DEFAULT, owners
            decision.wrappers.append(owners.pop())
            inner = owners.pop() if owners else decision.pod
            owners.append(_handed_down(inner, top, self._wrapper_defaults(top, decision.pod, reader)))

    def match(self, owner: Object, decision: Decision, reader: Reader) -> Match | None:
        """The owner's plugin, or else its Karta. What is wrong with a Karta is noted in `decision`."""
        return self.hub.match(owner.gvk) or (karta_for(owner, decision, reader) if self.settings.karta else None)

    def has_gang(self, owners: list[Object], reader: Reader) -> bool:
        """Whether any of these gets more than the default group, which an unknown owner above would take from it."""
        matches = (self.match(owner, Decision(owner), reader) for owner in owners)
        return any(match and not match.plugin.default_group for match in matches)

    def _wrapper_defaults(self, wrapper: Object, pod: Object, reader: Reader) -> tuple[tuple[str, str], ...]:
        entry = defaults_for(wrapper, self.settings.defaults_config_map, reader)
        labels = {}
        if entry.priority_name and class_exists(entry.priority_name, reader):
            labels[keys.PRIORITY] = entry.priority_name
        if entry.preemptibility and entry.preemptibility.lower() in keys.ALL_PREEMPTIBILITY_VALUES:
            labels[keys.PREEMPTIBILITY] = entry.preemptibility.lower()
        return tuple((key, value) for key, value in labels.items() if key not in pod.labels)


def _by_scheduler(targets: Iterable[Target]) -> dict[str, Target]:
    found: dict[str, Target] = {}
    for target in targets:
        if (name := target.scheduler_name) and (other := found.setdefault(name, target)) is not target:
            raise ConfigurationError(f"{other.name} and {target.name} both have the scheduler name {name}; change one")
    return found


def _record_outcome(decision: Decision, error: Exception) -> None:
    """Turns each way in which a pod can fail to be grouped into the decision's outcome and reason."""
    decision.desired = None
    if isinstance(error, Skip):
        decision.outcome, decision.reason = Outcome.SKIPPED, str(error)
    elif isinstance(error, Forbidden | NotServed):
        remedy = "grant what `podmuster rbac` prints" if isinstance(error, Forbidden) else "install its CRD"
        decision.outcome, decision.reason = Outcome.WAITING, f"a read failed: {error}; {remedy}"
    else:
        decision.outcome = Outcome.WAITING if isinstance(error, NotYet) else Outcome.INVALID
        decision.reason, decision.error = str(error), error


def _skip_if_declined(decision: Decision, target: Target, reader: Reader) -> None:
    if declined := target.declines(decision, reader):
        decision.notes += [problem.message for problem in decision.problems]
        decision.declined, decision.problems = decision.desired, list(declined.problems)
        raise Skip(declined.reason)


def _has_all(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


@memoized  # the same Object for the same inputs, so that siblings share a Gang
def _handed_down(inner: Object, wrapper: Object, defaults: tuple[tuple[str, str], ...]) -> Object:
    return inner.changed(
        labels={**dict(defaults), **wrapper.labels, **inner.labels},
        annotations={**wrapper.annotations, **inner.annotations},
    )


def _name_after(owner: Object, pod: Object, target: Target, reader: Reader, new_suffix: NewSuffix) -> str:
    if not owner.uid:
        return f"pg-{(owner.name or owner.generate_name).rstrip('-.')[:200]}-{new_suffix()}"
    namespace, _, generated = owner.annotations.get(marks.OWN_GROUP, "").partition("/")
    if owner.gvk == POD.gvk and namespace == pod.namespace and generated.startswith("pg-"):
        # A pod that was copied while the webhook was down has the original's mark, but does not own that group.
        group = target.stored_group(reader, namespace, generated)
        if group is None or any(reference["uid"] == owner.uid for reference in group.owner_references):
            return sys.intern(generated)  # the pod and its group hold the same string
    return Group.usual_name(owner)


def _check_move(decision: Decision, target: Target, reader: Reader) -> None:
    """For a pod that names another group than the rules give it. Warns if its author may have chosen that one."""
    pod, current = decision.pod, target.group_of(decision.pod) or ""
    if pod.uid:
        _keep_in_place(decision, target, reader)
    if target.is_marked(pod) or not current:
        return
    group = target.stored_group(reader, pod.namespace, current) if pod.uid else None
    if not (group and group.owner_references):  # else an earlier grouper put it there
        remedy = f'to keep it, add the annotation {keys.SKIP}: "true"; to gang several workloads, use {GANG_LABEL}'
        message = f"the pod names the group {current[:253]!r}, and podmuster replaces that with its own; {remedy}"
        decision.replaces_group = Problem(IGNORED, message)
        decision.problems.append(decision.replaces_group)


def _keep_in_place(decision: Decision, target: Target, reader: Reader) -> None:
    """Skips a stored pod that the rules would move, if it must stay where it is."""
    pod, current = decision.pod, target.group_of(decision.pod) or ""
    if pod.text("spec.nodeName"):
        raise Skip(f"it is bound, so it stays in the group {current}")
    if target.joining is Joining.AT_CREATION:
        raise Skip(f"{target.name} lets a pod join a group only as it is created")
    if target.predecessor and not target.is_marked(pod):
        group = target.stored_group(reader, pod.namespace, current)
        if group and target.predecessor.keeps_pod(decision, group):
            raise Skip(f"{target.name} put it in the group {current}, where it stays")


def _is_grouped_flat(owner: Object, target: Target, reader: Reader) -> bool:
    """Whether an earlier grouper, which did not look through this owner, gave it a group that still has pods."""
    name = fit_subdomain(Group.usual_name(owner), target.max_name_length)
    if target.stored_group(reader, owner.namespace, name, confirm=True) is None:
        return False
    key = target.predecessor.group_annotation if target.predecessor else marks.GROUPED
    naming = Search(POD.gvk, owner.namespace, (("metadata", "annotations", key),), (name,))
    return any(not (member.finished or member.terminating) for member in reader.find(naming))
