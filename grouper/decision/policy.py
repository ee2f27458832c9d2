"""The common rules: where a group's queue, priority, preemptibility and durations come from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from grouper.api import Gang, Object, Topology, canonical_duration, keys
from grouper.decision.defaults import defaults_for
from grouper.hub import PRIORITY_CLASS
from grouper.model.decision import Decision, SchedulingPolicy
from grouper.model.groups import VariesByRelease
from grouper.model.origins import UNSET, ValueWithOrigin, label_origin
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from grouper.model.target import Target
from grouper.model.traits import InstallsPriorityClasses, ReadsSchedulingPolicy
from grouper.queues.choice import default_queue, empty_label, named_queue
from kubeio.errors import Forbidden
from kubeio.interning import Interner


def class_exists(name: str, reader: Reader) -> bool:
    try:
        return bool(name) and reader.get(Get(PRIORITY_CLASS.gvk, "", name)) is not None
    except Forbidden:
        return True  # it cannot be checked, so assume that it exists; the cache has logged the refusal


def _is_global_default(name: str, reader: Reader) -> bool:
    with contextlib.suppress(Forbidden):
        found = reader.get(Get(PRIORITY_CLASS.gvk, "", name)) if name else None
        return bool(found and found.data.get("globalDefault"))
    return False


_shared_names = Interner[frozenset[str]]().shared
_shared = Interner[SchedulingPolicy]().shared
"""The reconciler keeps a policy for each group, and those of a queue are mostly equal."""


@dataclass(slots=True)
class PolicyRules:
    decision: Decision
    source: Object
    owners: Sequence[Object]
    """Whose values count, nearest to the pod first."""
    target: Target
    reader: Reader
    _defaulted: list[str] = field(default_factory=list)

    def policy(self, gang: Gang, group: str) -> SchedulingPolicy:
        """The policy for the group of this name. Also notes the origin of each field in the decision."""
        sourced = (
            self._queue(gang),
            self._priority(gang),
            self._preemptibility(gang, group),
            self._final(gang.preemption_delay) or self._duration(keys.PREEMPTION_DELAY, negative=False),
            self._final(gang.staleness_grace_period) or self._duration(keys.STALENESS_GRACE_PERIOD, negative=True),
            self._topology(gang),
        )
        values, origins = zip(*sourced, strict=True)
        self.decision.origins = dict(zip(SchedulingPolicy._fields, origins, strict=True))
        return _shared(SchedulingPolicy(*values))

    def defaulted(self, policy: SchedulingPolicy) -> frozenset[str]:
        """The fields of the policy that was just made which nobody has stated."""
        unset = (
            name
            for name in ("preemptibility", "preemption_delay", "staleness_grace_period")
            if not getattr(policy, name)
        )
        return _shared_names(frozenset((*self._defaulted, *unset)))

    @property
    def _others(self) -> Iterator[Object]:
        """The rest of the owner chain, nearest first. What is stated there still beats a default."""
        counted = {each.uid for each in self.owners}
        return (each for each in self.decision.chain if each.uid not in counted)

    def _queue(self, gang: Gang) -> ValueWithOrigin:
        decision = self.decision
        if not (chosen := named_queue(decision, self.source, gang, self.target)):
            chosen = default_queue(self.target, decision.pod.namespace, self.reader, decision.problems)
            self._defaulted.append("queue")
        decision.problems += empty_label(decision, self.target, chosen)
        return chosen

    def _topology(self, gang: Gang) -> tuple[Topology, str]:
        if gang.topology:
            return gang.topology, "the plugin"
        holder = next((each for each in reversed(self.owners) if keys.TOPOLOGY in each.annotations), self.source)
        return Topology.placement(holder.annotations), f"annotations on {holder}"

    @staticmethod
    def _final(value: str | None) -> ValueWithOrigin | None:
        return None if value is None else (value, "the plugin")

    def _priority(self, gang: Gang) -> ValueWithOrigin:
        pod = self.decision.pod
        if (stated := gang.stated.priority) and isinstance(self.target, ReadsSchedulingPolicy):
            origin = f"the spec of {self.source}"
            if class_exists(stated, self.reader):
                return stated, origin
            message = f"{origin} names the PriorityClass {stated}, which does not exist"
            self.decision.problems.append(Problem(Reason.SETTING_IGNORED, message))
        has_classes = isinstance(self.target, InstallsPriorityClasses)
        lacks_default = gang.default_priority in keys.DEFAULT_PRIORITIES and not has_classes
        if gang.priority is not None and not (lacks_default and gang.priority == gang.default_priority):
            return gang.priority, self._chosen_by_plugin(gang.priority)
        for owner in self.owners:
            holder = owner if owner.labels.get(keys.PRIORITY) else pod
            if holder.labels.get(keys.PRIORITY):
                name, origin = holder.labels[keys.PRIORITY], self._label(keys.PRIORITY, holder)
            else:
                name, origin = pod.text("spec.priorityClassName"), "spec.priorityClassName of the pod"
                if _is_global_default(name, self.reader):
                    continue  # the API server gives it to every pod that names none
            if class_exists(name, self.reader):
                return name, origin
            if name:
                self._ignore(origin, f"there is no PriorityClass {name}")
        for owner in self._others:
            if class_exists(name := owner.labels.get(keys.PRIORITY, ""), self.reader):
                return name, self._label(keys.PRIORITY, owner)
        self._defaulted.append("priority")
        if _is_global_default(name := pod.text("spec.priorityClassName"), self.reader):
            return name, "spec.priorityClassName of the pod"
        for owner in self.owners:
            name = defaults_for(owner, self.target.settings.defaults_config_map, self.reader).priority_name or ""
            if class_exists(name, self.reader):
                return name, f"the defaults ConfigMap's entry for {owner.kind}"
        return UNSET if lacks_default else (gang.default_priority, "the kind's default")

    def _chosen_by_plugin(self, priority: str) -> str:
        """The origin of a priority that the plugin gave. It names the priority label, if one has that value."""
        for holder in (self.source, *self.decision.chain):
            if holder.labels.get(keys.PRIORITY) == priority:
                return f"the plugin, as in {self._label(keys.PRIORITY, holder)}"
        return "the plugin"

    def _preemptibility(self, gang: Gang, group: str) -> ValueWithOrigin:
        stated = self._stated_preemptibilities(gang)
        value, origin = next(stated, UNSET)
        resource = self.target.groups
        if isinstance(resource, VariesByRelease) and (
            why := resource.why_refused(value, self.decision, group, self.reader)
        ):
            self.decision.problems.append(Problem(Reason.SETTING_IGNORED, f"{value}, from {origin}, is ignored: {why}"))
            return next((each for each in stated if each[0] != value), UNSET)
        return value, origin

    def _stated_preemptibilities(self, gang: Gang) -> Iterator[ValueWithOrigin]:
        """Each valid preemptibility that is stated. The one that counts is first."""
        if final := self._final(gang.preemptibility):
            yield final
        for holder in (*self.owners, self.decision.pod, *self._others):
            if (value := holder.labels.get(keys.PREEMPTIBILITY)) is not None:
                origin = self._label(keys.PREEMPTIBILITY, holder)
                if value in keys.ALL_PREEMPTIBILITY_VALUES:
                    yield value, origin
                else:
                    self._ignore(origin, f"{value!r} is not preemptible, non-preemptible or semi-preemptible")
        for owner in self.owners:
            value = (
                defaults_for(owner, self.target.settings.defaults_config_map, self.reader).preemptibility or ""
            ).lower()
            if value and value in keys.ALL_PREEMPTIBILITY_VALUES:
                self._defaulted.append("preemptibility")
                yield value, f"the defaults ConfigMap's entry for {owner.kind}"

    def _duration(self, key: str, *, negative: bool) -> ValueWithOrigin:
        for holder in (*self.owners, self.decision.pod):
            if (text := holder.annotations.get(key)) is not None:
                origin = f"annotation {key} on {holder}"
                if duration := canonical_duration(text, negative=negative):
                    return duration, origin
                self._ignore(origin, f"{text[:40]!r} is not a duration such as 90s")
        return UNSET

    def _label(self, key: str, holder: Object) -> str:
        return label_origin(key, holder, self.decision)

    def _ignore(self, origin: str, why: str) -> None:
        if (note := f"{origin} is ignored: {why}") not in self.decision.notes:
            self.decision.notes.append(note)
