"""What a plugin gives for one pod, at one moment."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from grouper import api
from grouper.api import Gang, InvalidWorkload, NotYet, Plugin
from grouper.cluster.snapshot import Snapshot
from grouper.decision.decide import Decider
from grouper.hub import BUILT_IN, Registration, installed
from grouper.model.decision import Decision, Outcome
from grouper.model.target import Target
from grouper.plan.group_plan import first_manifest
from grouper.preview import Preview, identified, reference_to
from grouper.settings import GrouperSettings
from grouper.targets import registry
from kubeio.resources import Json

_DEFAULT_SCHEDULER = registry.configured(GrouperSettings())[0].scheduler_name


@dataclass(frozen=True)
class Grouped:
    """What became of a pod."""

    name: str
    gang: Gang
    """The full gang, with all its stages."""
    leaf: str | None
    queue: str
    priority: str
    pod_group: Json
    """As it would be written for the default scheduler, if this were its first pod."""

    @property
    def min_member(self) -> int | None:
        return self.gang.min_member


def obj(
    api_version: str,
    kind: str,
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **fields: Any,
) -> Json:
    """A manifest with a uid, in the namespace `default`. `fields` are top-level ones, such as `spec`."""
    metadata = {"name": name, "labels": dict(labels or {}), "annotations": dict(annotations or {})}
    return identified({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}, "default")


def pod(
    name: str = "pod-0",
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **spec: Any,
) -> Json:
    return obj(
        "v1", "Pod", name, labels=labels, annotations=annotations, spec={"schedulerName": _DEFAULT_SCHEDULER, **spec}
    )


def group(
    plugin: Plugin,
    *chain: Json,
    pod: Json | None = None,
    cluster: Iterable[Json] = (),
    settings: api.Settings | None = None,
) -> Grouped:
    """Group a pod that `chain` owns, nearest owner first. The references are filled in here.

    `cluster` is what else exists. Every PriorityClass does, and the built-in wrappers are looked through. The plugin
    sees only the fields that it declares. What it raises is raised here, and so is any fault in its answers.
    """
    member, *owners = linked(pod or _default_pod(), *chain)
    decider = decider_for(plugin, settings)
    reader = Snapshot(decider.hub, [*owners, *cluster])
    target = decider.targets[0]
    return _grouped(decider.decide(decider.hub.project(member), target, reader), plugin, target)


def preview(plugin: Plugin, *manifests: Json, settings: api.Settings | None = None) -> list[Grouped]:
    """One result for each of the plugin's sample pods, as `podmuster explain -f` gets them."""
    decider = decider_for(plugin, settings)
    target = decider.targets[0]
    return [_grouped(each.decision, plugin, target) for each in Preview(decider, manifests).decisions(target)]


def rbac(plugin: Plugin) -> set[str]:
    """The kinds that the grouper's role must read for this plugin, each as `Kind.group`."""
    return {kind.gvk.group_kind.rstrip(".") for kind in plugin.declared}


_default_pod = pod


def linked(*chain: Json) -> list[Json]:
    """Copies in which each object is owned by the next."""
    owned = [
        each | {"metadata": each["metadata"] | {"ownerReferences": [reference_to(owner)]}}
        for each, owner in itertools.pairwise(chain)
    ]
    return [*owned, *chain[-1:]]


@cache
def _built_in_wrappers() -> list[Registration]:
    return [each for each in installed() if each.package == BUILT_IN and each.plugin.gang_of is None]


def decider_for(plugin: Plugin, settings: api.Settings | None) -> Decider:
    claimed = {(kind.group, kind.kind) for kind in plugin.kinds}
    others = [
        each
        for each in _built_in_wrappers()
        if not any((kind.group, kind.kind) in claimed for kind in each.plugin.kinds)
    ]
    targets = registry.configured(GrouperSettings(karta=False, plugins=settings or api.Settings()))
    return Decider(targets, [Registration(plugin, "under test"), *others])


def checked(decision: Decision, plugin: Plugin) -> Decision:
    """Return the decision, or raise unless this plugin has grouped the pod."""
    if isinstance(decision.error, InvalidWorkload | NotYet):
        raise decision.error
    if decision.outcome is not Outcome.GROUPED:
        raise AssertionError(decision.reason) from decision.error
    if plugin.gang_of and decision.match and decision.match.plugin is not plugin:
        raise AssertionError(f"{decision.workload} did not select {plugin.name}; check its apiVersion and kind")
    return decision


def _grouped(decision: Decision, plugin: Plugin, target: Target) -> Grouped:
    desired = checked(decision, plugin).variant.desired
    manifest = first_manifest(decision, target)
    return Grouped(desired.name, desired.gang, decision.leaf, desired.policy.queue, desired.policy.priority, manifest)
