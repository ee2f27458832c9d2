"""The common rules: where a group's queue, priority, preemptibility and durations come from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from grouper.api import Gang, Object, Topology, canonical_duration, keys
from grouper.decision.default_queue import default_of_namespace
from grouper.decision.defaults import defaults_for
from grouper.decision.semi_preemptible import why_unsupported
from grouper.hub import PRIORITY_CLASS
from grouper.model.decision import Decision, Problem, SchedulingPolicy
from grouper.model.origins import UNSET, ValueWithOrigin, first_label, label_origin
from grouper.model.reads import Get, Reader
from grouper.model.target import Target
from kubeio.errors import Forbidden
from kubeio.interning import Interner


def class_exists(name: str, reader: Reader) -> bool:
    try:
        return bool(name) and reader.get(Get(PRIORITY_CLASS.gvk, "", name)) is not None
    except Forbidden:
        return True  # it cannot be checked, so assume that it exists; the cache has logged the refusal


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

    def policy(self, gang: Gang, group: str) -> SchedulingPolicy:
        """For the group of this name. Also notes the origin of each field in the decision."""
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

    def _queue(self, gang: Gang) -> ValueWithOrigin:
        named = self.target.queue(self.decision, self.source, gang)
        if named is not UNSET or not self.target.default_queue:
            return named
        default = default_of_namespace(self.decision, self.reader) or (self.target.default_queue, "the default")
        # A CronJob's Jobs do not get its labels, for one, and their pods would go to another queue without a word.
        unread = first_label(self.target.queue_label, reversed(self.decision.chain), self.decision)
        if unread and unread[0] != default[0]:
            why = f"the group takes its settings from {self.source}; put the label in the pod template"
            self.decision.problems.append(Problem("GangSettingIgnored", f"the {unread[1]} is ignored, as {why}"))
        return default

    def _topology(self, gang: Gang) -> tuple[Topology, str]:
        if gang.topology:
            return gang.topology, "the plugin"
        return Topology.placement(self.source.annotations), f"annotations on {self.source}"

    @staticmethod
    def _final(value: str | None) -> ValueWithOrigin | None:
        return None if value is None else (value, "the plugin")

    def _priority(self, gang: Gang) -> ValueWithOrigin:
        pod = self.decision.pod
        if stated := self.target.stated_priority(self.source, gang):
            if class_exists(stated[0], self.reader):
                return stated
            self.decision.problems.append(
                Problem("GangSettingIgnored", f"{stated[1]} names the PriorityClass {stated[0]}, which does not exist")
            )
        lacks_default = gang.default_priority in keys.DEFAULT_PRIORITIES and not self.target.has_default_priorities
        if gang.priority is not None and not (lacks_default and gang.priority == gang.default_priority):
            return gang.priority, self._chosen_by_plugin(gang.priority)
        for owner in self.owners:
            holder = owner if keys.PRIORITY in owner.labels else pod
            if keys.PRIORITY in holder.labels:
                name, origin = holder.labels[keys.PRIORITY], self._label(keys.PRIORITY, holder)
            else:
                name, origin = pod.text("spec.priorityClassName"), "spec.priorityClassName of the pod"
            if class_exists(name, self.reader):
                return name, origin
            if name:
                self._ignore(origin, f"there is no PriorityClass {name}")
        for owner in self.owners:
            name = defaults_for(owner, self.target.settings.defaults_config_map, self.reader).priority_name or ""
            if class_exists(name, self.reader):
                return name, f"the defaults ConfigMap's entry for {owner.kind}"
        return UNSET if lacks_default else (gang.default_priority, "the kind's default")

    def _chosen_by_plugin(self, priority: str) -> str:
        """A plugin does not say where it looked, but the priority label is worth naming if it has that value."""
        for holder in (self.source, *self.decision.chain):
            if holder.labels.get(keys.PRIORITY) == priority:
                return f"the plugin, as in {self._label(keys.PRIORITY, holder)}"
        return "the plugin"

    def _preemptibility(self, gang: Gang, group: str) -> ValueWithOrigin:
        stated = self._stated_preemptibilities(gang)
        value, origin = next(stated, UNSET)
        if value == keys.SEMI_PREEMPTIBLE and (why := why_unsupported(self.decision, group, self.target, self.reader)):
            self.decision.problems.append(Problem("GangSettingIgnored", f"{value}, from {origin}, is ignored: {why}"))
            return next((each for each in stated if each[0] != value), UNSET)
        return value, origin

    def _stated_preemptibilities(self, gang: Gang) -> Iterator[ValueWithOrigin]:
        """The one that counts is first."""
        if final := self._final(gang.preemptibility):
            yield final
        for holder in (*self.owners, self.decision.pod):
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
