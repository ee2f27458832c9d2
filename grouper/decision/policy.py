"""The common rules: where a group's queue, priority, preemptibility and durations come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from grouper.api import Gang, Object, Topology, canonical_duration, keys
from grouper.decision.defaults import defaults_for
from grouper.hub import PRIORITY_CLASS
from grouper.model.decision import Decision, SchedulingPolicy
from grouper.model.reads import Get, Reader
from grouper.settings import GrouperSettings
from kubeio.errors import Forbidden

ValueWithOrigin = tuple[str, str]
"""A value, and where it came from."""

_UNSET = "", "unset"


def class_exists(name: str, reader: Reader) -> bool:
    try:
        return bool(name) and reader.get(Get(PRIORITY_CLASS.gvk, "", name)) is not None
    except Forbidden:
        return True  # its cache has logged the cause, and the author's word is the best that there is


@dataclass(slots=True)
class PolicyRules:
    decision: Decision
    source: Object
    owners: Sequence[Object]
    """Whose values count, nearest to the pod first."""
    settings: GrouperSettings
    reader: Reader

    def policy(self, gang: Gang, queue: ValueWithOrigin) -> SchedulingPolicy:
        """Also notes the origin of each term in the decision."""
        sourced = (
            queue,
            self._priority(gang),
            self._final(gang.preemptibility) or self._preemptibility(),
            self._final(gang.preemption_delay) or self._duration(keys.PREEMPTION_DELAY, negative=False),
            self._final(gang.staleness_grace_period) or self._duration(keys.STALENESS_GRACE_PERIOD, negative=True),
            self._topology(gang),
        )
        values, origins = zip(*sourced, strict=True)
        self.decision.origins = dict(zip(SchedulingPolicy._fields, origins, strict=True))
        return SchedulingPolicy(*values)

    def _topology(self, gang: Gang) -> tuple[Topology, str]:
        if gang.topology:
            return gang.topology, "the plugin"
        return Topology.placement(self.source.annotations), f"annotations on {self.source}"

    @staticmethod
    def _final(value: str | None) -> ValueWithOrigin | None:
        return None if value is None else (value, "the plugin")

    def _priority(self, gang: Gang) -> ValueWithOrigin:
        pod = self.decision.pod
        if gang.priority is not None:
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
                self._pass_over(origin, f"there is no PriorityClass {name}")
        for owner in self.owners:
            name = defaults_for(owner, self.settings.defaults_config_map, self.reader).priority_name or ""
            if class_exists(name, self.reader):
                return name, f"the defaults ConfigMap's entry for {owner.kind}"
        return gang.default_priority, "the kind's default"

    def _chosen_by_plugin(self, priority: str) -> str:
        """A plugin does not say where it looked, but a priority label with that very value is worth naming."""
        for holder in (self.source, *self.decision.chain):
            for key, value in holder.labels.items():
                if value == priority and "priority" in key.lower():
                    return f"the plugin, as in {self._label(key, holder)}"
        return "the plugin"

    def _preemptibility(self) -> ValueWithOrigin:
        for holder in (*self.owners, self.decision.pod):
            if (value := holder.labels.get(keys.PREEMPTIBILITY)) is not None:
                origin = self._label(keys.PREEMPTIBILITY, holder)
                if value in keys.PREEMPTIBILITY_VALUES:
                    return value, origin
                self._pass_over(origin, f"{value!r} is neither preemptible nor non-preemptible")
        for owner in self.owners:
            value = (defaults_for(owner, self.settings.defaults_config_map, self.reader).preemptibility or "").lower()
            if value and value in keys.PREEMPTIBILITY_VALUES:
                return value, f"the defaults ConfigMap's entry for {owner.kind}"
        return _UNSET

    def _duration(self, key: str, *, negative: bool) -> ValueWithOrigin:
        for holder in (*self.owners, self.decision.pod):
            if (text := holder.annotations.get(key)) is not None:
                origin = f"annotation {key} on {holder}"
                if duration := canonical_duration(text, negative=negative):
                    return duration, origin
                self._pass_over(origin, f"{text[:40]!r} is not a duration such as 90s")
        return _UNSET

    def _label(self, key: str, holder: Object) -> str:
        return label_origin(key, holder, self.decision)

    def _pass_over(self, origin: str, why: str) -> None:
        if (note := f"{origin} is passed over: {why}") not in self.decision.notes:
            self.decision.notes.append(note)


def label_origin(key: str, holder: Object, decision: Decision) -> str:
    """Names the object that really has the label, which may be a wrapper that handed it down."""
    is_reached = False
    for stored in (decision.pod, *decision.chain):
        is_reached = is_reached or stored.uid == holder.uid
        if is_reached and stored.labels.get(key) == holder.labels[key]:
            return f"label {key} on {decision.named(stored)}"
    return "the defaults ConfigMap's entry for a wrapper" if is_reached else f"label {key} on {holder}"


def labelled_queue(decision: Decision, source: Object, settings: GrouperSettings) -> ValueWithOrigin | None:
    # A source that is not the top owner (a PodGang, a Revision, a CronJob's Job) gets nothing handed down to it.
    for holder in (source, decision.pod, *reversed(decision.wrappers)):
        if settings.queue_label in holder.labels:
            return holder.labels[settings.queue_label], label_origin(settings.queue_label, holder, decision)
    return None


def project_queue(decision: Decision, source: Object, settings: GrouperSettings) -> ValueWithOrigin | None:
    holder = source if "project" in source.labels else decision.pod
    if not (project := holder.labels.get("project")):
        return None
    origin = label_origin("project", holder, decision)
    if settings.node_pool_label in decision.pod.labels:
        return f"{project}-{decision.pod.labels[settings.node_pool_label]}", f"{origin} and the pod's node pool"
    return project, origin
