"""The decision function. The webhook, the reconciler, `explain` and the test kit all call `Decider.decide`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from grouper import marks
from grouper.api import POD, Group, InvalidWorkload, NotYet, Object, keys
from grouper.decision.defaults import defaults_for
from grouper.decision.metadata import TOP_OWNER, group_metadata
from grouper.decision.plugin_call import GangCache, PluginCall, PluginFault
from grouper.decision.policy import PolicyRules, class_exists
from grouper.decision.walk import Skip, skip_if_opted_out, walk
from grouper.hub import DEFAULT, KARTA, NAMESPACE, PRIORITY_CLASS, Hub, Match, Registration
from grouper.karta.lookup import karta_for
from grouper.model.decision import Decision, DesiredGroup, Outcome, Variant
from grouper.model.reads import Get, PluginView, Reader, Search
from grouper.settings import GrouperSettings
from grouper.targets.base import Target
from grouper.targets.kueue import LOCAL_QUEUE
from grouper.targets.registry import writers
from kubeio.errors import Forbidden, NotServed
from kubeio.names import fit_subdomain

Coin = Callable[[], str]


class Decider:
    def __init__(self, settings: GrouperSettings, registrations: Iterable[Registration]) -> None:
        self.settings = settings
        self.writers = writers(settings)
        """By scheduler name."""
        core = [PRIORITY_CLASS, KARTA, LOCAL_QUEUE]
        core += [kind for writer in self.writers.values() for kind in writer.kinds]
        core += [NAMESPACE] if settings.namespace_selector else []
        self.hub = Hub(registrations, core)
        self._gangs: GangCache = GangCache(1024)

    def decide(
        self, pod: Object, target: Target, reader: Reader, *, coin: Coin = str, group_params: Group | None = None
    ) -> Decision:
        """Where `pod` belongs, and why. It raises only what `reader` raises for a read that cannot be answered now.

        coin: gives what stands in for the uid of a pod under admission, in the name of a group of its own.
        group_params: take the parameters of this Group, to place a pod whose own were outvoted.
        """
        decision = Decision(pod)
        try:
            self._check_scope(pod, target, reader)
            walk(decision, reader)
            self._group(decision, target, reader, coin, group_params)
        except Skip as skip:
            decision.outcome, decision.reason = Outcome.SKIPPED, str(skip)
        except NotYet as wait:
            decision.outcome, decision.reason = Outcome.WAITING, str(wait)
            decision.error = wait
        except (Forbidden, NotServed) as error:
            remedy = "grant what `podmuster rbac` prints" if isinstance(error, Forbidden) else "install its CRD"
            decision.outcome, decision.reason = Outcome.WAITING, f"a read failed: {error}; {remedy}"
        except (InvalidWorkload, PluginFault) as error:
            decision.outcome, decision.reason = Outcome.INVALID, str(error)
            decision.error = error
        return decision

    def remaining(self, variant: Variant, target: Target, reader: Reader) -> dict[str | None, int]:
        """How many pods of a group can still exist, by leaf. Raises what its plugin does."""
        desired = variant.desired
        if variant.plugin.remaining_of is None:
            return {}
        # Pods are not decided again when only an owner's progress changes, so their copies of it may be old.
        owner = _latest(variant.owner, desired.namespace, reader)
        source = variant.group.source and _latest(variant.group.source, desired.namespace, reader)
        view = PluginView(reader, variant.plugin, desired.namespace, kai=target.succeeds_kai)
        call = PluginCall(variant.plugin, owner, [owner], view, self.settings.plugins)
        return call.remaining(replace(variant.group, source=source), desired.gang)

    def _check_scope(self, pod: Object, target: Target, reader: Reader) -> None:
        """What the pod itself says comes first, as a read that fails would get it a gate."""
        if not _has_all(pod.labels, self.settings.pod_selector):
            raise Skip("the pod does not match --pod-label-selector")
        if reason := target.leaves_alone(pod):
            raise Skip(reason)
        skip_if_opted_out(pod)
        if self.settings.namespace_selector:
            namespace = reader.get(Get(NAMESPACE.gvk, "", pod.namespace))
            if not namespace or not _has_all(namespace.labels, self.settings.namespace_selector):
                raise Skip("its namespace does not match --namespace-label-selector")

    def _group(
        self, decision: Decision, target: Target, reader: Reader, coin: Coin, group_params: Group | None
    ) -> None:
        pod = decision.pod
        match, owners = self._look_up(decision, target, reader)
        decision.match, decision.owner = match, owners[-1]
        view = PluginView(reader, match.plugin, pod.namespace, kai=target.succeeds_kai)
        call = PluginCall(match.plugin, owners[-1], owners, view, self.settings.plugins)
        group = call.group(pod)
        if group_params:
            group = replace(group, params=group_params.params)
        decision.group = group
        source = group.source or owners[-1]
        owner = pod if group.per_pod or (source.gvk == POD.gvk and source.uid == pod.uid) else source
        name = fit_subdomain(group.name or _name_after(owner, pod, target, reader, coin), target.max_name_length)
        if pod.uid and target.group_of(pod) not in (None, name):
            _keep_in_place(decision, target, reader)
        gang = call.gang(group, self._gangs)
        decision.leaf = call.leaf(pod, group, gang)
        if gang.subgroups and decision.leaf is None:
            decision.notes.append("the pod fits no leaf of its gang")
        rules = PolicyRules(decision, source, owners if match.plugin.whole_chain else [source], self.settings, reader)
        policy = rules.policy(gang, target.queue(decision, source))
        labels, annotations = group_metadata(source, gang.inherits, pod, self.settings.node_pool_label)
        if group.delete_when_empty:
            annotations = {**annotations, marks.DELETE_WHEN_EMPTY: "true"}
        decision.desired = DesiredGroup(pod.namespace, name, owner, gang, policy, labels, annotations)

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
            owners.append(_handed_down(top, inner, self._wrapper_defaults(top, decision.pod, reader)))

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
        if entry.preemptibility and entry.preemptibility.lower() in keys.PREEMPTIBILITY_VALUES:
            labels[keys.PREEMPTIBILITY] = entry.preemptibility.lower()
        return tuple((key, value) for key, value in labels.items() if key not in pod.labels)


def _has_all(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


@lru_cache(maxsize=1024)  # the same Object for the same inputs, so that siblings share a Gang
def _handed_down(wrapper: Object, inner: Object, defaults: tuple[tuple[str, str], ...]) -> Object:
    return inner.changed(
        labels={**dict(defaults), **wrapper.labels, **inner.labels},
        annotations={**wrapper.annotations, **inner.annotations},
    )


def _latest(known: Object, namespace: str, reader: Reader) -> Object:
    found = reader.get(Get(known.gvk, namespace, known.name), uid=known.uid, confirm=False)
    return found if found and found.uid == known.uid else known


def _name_after(owner: Object, pod: Object, target: Target, reader: Reader, coin: Coin) -> str:
    if not owner.uid:
        return f"pg-{(owner.name or owner.generate_name).rstrip('-.')[:200]}-{coin()}"
    namespace, _, coined = owner.annotations.get(marks.OWN_GROUP, "").partition("/")
    if owner.gvk == POD.gvk and namespace == pod.namespace and coined.startswith("pg-"):
        # A copy made while the webhook was down carries the original's mark.
        group = target.stored_group(reader, namespace, coined)
        if group is None or any(reference["uid"] == owner.uid for reference in group.owner_references):
            return coined
    return Group.usual_name(owner)


def _keep_in_place(decision: Decision, target: Target, reader: Reader) -> None:
    """Skips a stored pod that the rules would move, if it must stay where it is."""
    pod, current = decision.pod, target.group_of(decision.pod) or ""
    if pod.text("spec.nodeName"):
        raise Skip(f"it is bound, so it stays in the group {current}")
    group = target.stored_group(reader, pod.namespace, current)
    if group and TOP_OWNER in group.annotations and marks.MANAGED not in group.labels and not target.is_marked(pod):
        uids = {each.uid for each in (pod, *decision.chain)}
        # KAI's scheduler never places a pod that is in no subgroup, such as a RayJob's submitter, so that one moves.
        can_start = keys.SUBGROUP_NAME in pod.labels or not group.part("spec").data.get("subGroups")
        if can_start and any(reference["uid"] in uids for reference in group.owner_references):
            raise Skip(f"KAI put it in the group {current}, where it stays")


def _is_grouped_flat(owner: Object, target: Target, reader: Reader) -> bool:
    """Whether KAI or an earlier release, which did not look through this owner, gave it a group that still has pods."""
    name = fit_subdomain(Group.usual_name(owner), target.max_name_length)
    if target.stored_group(reader, owner.namespace, name, confirm=True) is None:
        return False
    key = keys.GROUP_NAME if target.succeeds_kai else marks.GROUPED
    naming = Search(POD.gvk, owner.namespace, (("metadata", "annotations", key),), (name,))
    return any(not (member.finished or member.terminating) for member in reader.find(naming))
