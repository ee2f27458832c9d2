"""The three questions, answered from a Karta's instructions."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from grouper.api import (
    Fields,
    Gang,
    Group,
    Object,
    Plugin,
    Sample,
    Subgroup,
    Topology,
    Workload,
    memoized,
    subgroup_name,
)
from grouper.karta.definition import Component, Definition, label_at, needs_whole_pod
from grouper.karta.worker import JqError, JqOverrun
from grouper.model.reads import Detail, Evaluate, Get, PluginView
from kubeio.names import is_dns_subdomain

MAX_KEPT_BYTES = 16 << 10
"""Of results, for each object. Sizes and selectors need far less."""


def as_plugin(definition: Definition) -> Plugin:
    def reader(workload: Workload) -> _Reader:
        assert isinstance(workload.cluster, PluginView)
        return _Reader(definition, workload.owner, workload.cluster)

    return Plugin(
        definition.karta.name,
        (),
        gang_of=lambda workload: reader(workload).gang(workload.group),
        group_of=lambda workload, pod: reader(workload).group(pod),
        leaf_of=lambda workload, pod, _: reader(workload).leaf(pod),
        samples_of=lambda workload: reader(workload).samples(),
    )


@dataclass
class _Reader:
    definition: Definition
    owner: Object
    view: PluginView

    def group(self, pod: Object) -> Group:
        instructions = self.definition.instructions
        if instructions.has("podGroup"):
            return Group(name=f"pg-{self.owner.uid}-{instructions.text('podGroup.name', required=True)}")
        own = self._component_of(pod)
        member = self._member(own, pod)
        values = [self._one_text(member, "groupByKeyPaths", path, pod) for path in member.texts("groupByKeyPaths")]
        name = "-".join(["pg", self.owner.uid, *values])
        if not is_dns_subdomain(name):
            raise member.invalid("groupByKeyPaths", f"gives the group the invalid name {name!r}; use other keys")
        sized, instance = self.definition.named(member), None
        if sized is own and (path := own.fields.text("podSelector.componentInstanceSelector.idPath")):
            instance = self._one_text(own.fields, "podSelector.componentInstanceSelector.idPath", path, pod)
        return Group(name=name, params={"component": sized.name, "instance": instance}, delete_when_empty=bool(values))

    def gang(self, group: Group) -> Gang:
        if not self.definition.instructions.has("podGroup"):
            return Gang(self._size(self.definition.components[group.params["component"]], group.params["instance"]))
        instruction = self.definition.instructions.part("podGroup")
        leaves = [self._leaf_for(entry) for entry in instruction.parts("subGroups")]
        if leaves:
            return Gang(min_subgroups=len(leaves), subgroups=leaves, topology=_topology(instruction))
        return Gang(self._size(self.definition.root), topology=_topology(instruction))

    def leaf(self, pod: Object) -> str | None:
        for entry in self.definition.instructions.parts("podGroup.subGroups"):
            component = self.definition.named(entry)
            below = (each for each in self.definition.components.values() if component in self.definition.lineage(each))
            if any(self._is_of_type(each, pod) for each in below):
                return subgroup_name(component.name)
        return None

    def samples(self) -> Iterator[Sample]:
        """A pod for each instance of each component, as far as its selectors are plain labels."""
        caveat = "a Karta places pods by fields that their operator sets"
        for component in self.definition.components.values():
            selector = component.fields.part("podSelector")
            for instance in self._instances(component) if component.bears_pods else ():
                wanted = {
                    selector.text("componentTypeSelector.keyPath"): selector.text("componentTypeSelector.value")
                    or "set",
                    selector.text("componentInstanceSelector.idPath"): instance,
                }
                labels = {key: value for path, value in wanted.items() if (key := label_at(path))}
                yield Sample(labels=labels, caveat=caveat)
        if not any(component.bears_pods for component in self.definition.components.values()):
            yield Sample(caveat=caveat)

    def _leaf_for(self, entry: Fields) -> Subgroup:
        component = self.definition.named(entry)
        return Subgroup(subgroup_name(component.name), self._size(component), topology=_topology(entry))

    def _component_of(self, pod: Object) -> Component:
        bearing = [component for component in self.definition.components.values() if component.bears_pods]
        for component in bearing:
            if len(bearing) == 1 or self._is_of_type(component, pod):
                return component
        raise self.definition.karta.invalid("componentTypeSelector", "matches the pod in no component; label the pod")

    def _member(self, own: Component, pod: Object) -> Fields:
        members = [
            member for group in self.definition.instructions.parts("podGroups") for member in group.parts("members")
        ]
        for component in self.definition.lineage(own):
            for member in members:
                if member.text("componentName") == component.name and all(
                    self._one(member, "filters", test, pod) is True for test in member.texts("filters")
                ):
                    return member
        raise self.definition.instructions.invalid("podGroups", f"has no member for this pod of {own.name}; add one")

    def _is_of_type(self, component: Component, pod: Object) -> bool:
        selector = component.fields.part("podSelector.componentTypeSelector")
        if not (path := selector.text("keyPath")):
            return False
        if not selector.has("value"):
            return any(result is not None for result in self._run_on_pod(selector, "keyPath", path, pod))
        test = f" == {json.dumps(selector.text('value'))}"
        return any(result is True for result in self._run_on_pod(selector, "keyPath", path, pod, test))

    def _size(self, component: Component, instance: str | None = None) -> int:
        fields, instances = component.fields, self._instances(component)
        if instance is not None and instance not in instances:
            raise fields.invalid("instanceIdPath", f"does not give the pod's instance {instance!r} in {self.owner}")
        if not self.definition.is_scaled and component.bears_pods:
            return len(instances) if instance is None else 1
        below = sum(self._size(child) for child in self.definition.children(component))
        if not fields.has("scaleDefinition"):
            if instance is not None:
                raise fields.invalid("scaleDefinition", "is needed to size one instance; add it")
            return below
        counts = list(self._counts(fields, len(instances)))
        own = sum(counts) if instance is None else counts[instances.index(instance)]
        return own * below or own or below

    def _instances(self, component: Component) -> list[Any]:
        if not (path := component.fields.text("instanceIdPath")):
            return [None]
        ids = self._run(component.fields, "instanceIdPath", path, self._whole_owner())
        if not all(each and isinstance(each, str) for each in ids):
            raise component.fields.invalid("instanceIdPath", f"must give non-empty strings on {self.owner}")
        return ids

    def _counts(self, fields: Fields, instances: int) -> Iterator[int]:
        scale, streams = fields.part("scaleDefinition"), []
        for field in ("minReplicasPath", "replicasPath", "maxReplicasPath"):
            stream = self._run(scale, field, path, self._whole_owner()) if (path := scale.text(field)) else []
            if not all(each is None or type(each) is int for each in stream):
                raise scale.invalid(field, f"must give integers or null on {self.owner}")
            streams.append(stream)
        if (longest := max(map(len, streams))) != instances:
            raise fields.invalid("scaleDefinition", f"gives {longest} sizes for {instances} instances of {self.owner}")
        for index in range(instances):
            yield next((s[index] for s in streams[:2] if index < len(s) and (s[index] or 0) > 0), 0)

    def _one(self, fields: Fields, field: str, expression: str, pod: Object) -> Any:
        results = self._run_on_pod(fields, field, expression, pod)
        if len(results) != 1 or results[0] in (None, ""):
            raise fields.invalid(field, f"({expression}) must give one value on the pod, and gives {results[:3]}")
        return results[0]

    def _one_text(self, fields: Fields, field: str, expression: str, pod: Object) -> str:
        value = self._one(fields, field, expression, pod)
        return value if isinstance(value, str) else json.dumps(value)

    def _run_on_pod(self, fields: Fields, field: str, path: str, pod: Object, test: str = "") -> list[Any]:
        """Results from the whole pod are kept with the cached one, so deciding it again does not fetch it again."""
        expression = path + test
        if not needs_whole_pod(path):
            return self._run(fields, field, expression, pod)
        kept = _results(pod, self.definition)
        if expression in kept:
            return kept[expression]
        return _keep(kept, expression, self._run(fields, field, expression, self._whole(pod, Detail.WHOLE)))

    def _whole_owner(self) -> Object:
        found = self._whole(self.owner, Detail.WHOLE if self.definition.may_size_by_status else Detail.WITHOUT_STATUS)
        is_as_stored = (found.labels, found.annotations) == (self.owner.labels, self.owner.annotations)
        return found if is_as_stored else _with_metadata(found, self.owner)

    def _whole(self, subject: Object, detail: Detail) -> Object:
        found: Object | None = self.view.read(Get(subject.gvk, subject.namespace, subject.name, detail))
        # If it has gone, this decision is about to be discarded.
        return found if found and found.uid == subject.uid else subject

    def _run(self, fields: Fields, field: str, expression: str, subject: Object) -> list[Any]:
        kept = _results(subject, self.definition)
        if expression in kept:
            return kept[expression]
        try:
            return _keep(kept, expression, self.view.read(Evaluate(expression, subject, self.owner.uid)))
        except JqError as error:
            remedy = "simplify it" if isinstance(error, JqOverrun) else "correct it or the workload"
            raise fields.invalid(field, f"({expression}) {error}; {remedy}") from error


@memoized
def _results(_subject: Object, _definition: Definition) -> dict[str, list[Any]]:
    """What each expression has given on this version of an object."""
    return {}


def _keep(kept: dict[str, list[Any]], expression: str, results: list[Any]) -> list[Any]:
    if len(json.dumps([*kept.values(), results])) <= MAX_KEPT_BYTES:
        kept[expression] = results
    return results


@memoized
def _with_metadata(whole: Object, owner: Object) -> Object:
    """The whole owner, with what wrappers handed down."""
    return whole.changed(labels=dict(owner.labels), annotations=dict(owner.annotations))


def _topology(holder: Fields) -> Topology | None:
    if not holder.has("topology"):
        return None
    parts = ("topologyName", "requiredTopologyLevel", "preferredTopologyLevel")
    if topology := Topology(*(holder.text(f"topology.{part}") for part in parts)).if_complete():
        return topology
    raise holder.invalid("topology", "needs topologyName and at least one level")
