"""Tests a plugin with no cluster, event loop or mock. It runs the decision function that the webhook runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from grouper import api
from grouper.api import Gang, InvalidWorkload, NotYet, Plugin
from grouper.cluster.snapshot import Snapshot
from grouper.decision.decide import Decider
from grouper.decision.result import Decision, Outcome
from grouper.hub import BUILT_IN, Registration, installed
from grouper.preview import Preview, identified, reference_to
from grouper.settings import Settings
from grouper.targets.kai import Kai
from kubeio.resources import Json

__all__ = ["Grouped", "group", "obj", "pod", "preview", "rbac"]


@dataclass(frozen=True)
class Grouped:
    """What became of a pod."""

    name: str
    gang: Gang
    leaf: str | None
    queue: str
    priority: str
    pod_group: Json
    """As it would be written for KAI."""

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
        "v1", "Pod", name, labels=labels, annotations=annotations, spec={"schedulerName": "kai-scheduler", **spec}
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
    linked = [pod or _default_pod(), *chain]
    for index, owner in enumerate(chain):
        linked[index] = linked[index] | {
            "metadata": linked[index]["metadata"] | {"ownerReferences": [reference_to(owner)]}
        }
    decider = _decider(plugin, settings)
    world = Snapshot(decider.hub, [*linked[1:], *cluster])
    writer = Kai(decider.settings)
    return _grouped(decider.decide(decider.hub.project(linked[0]), writer, world), plugin, writer)


def preview(plugin: Plugin, *manifests: Json, settings: api.Settings | None = None) -> list[Grouped]:
    """One result for each of the plugin's sample pods, as `podmuster explain -f` gets them."""
    decider = _decider(plugin, settings)
    writer = Kai(decider.settings)
    return [_grouped(each.decision, plugin, writer) for each in Preview(decider, manifests).decisions(writer)]


def rbac(plugin: Plugin) -> set[str]:
    """The kinds that the grouper's role must read for this plugin, each as `Kind.group`."""
    return {f"{kind.kind}.{kind.group}".rstrip(".") for kind in plugin.declared}


_default_pod = pod


@cache
def _built_in_wrappers() -> list[Registration]:
    return [each for each in installed() if each.package == BUILT_IN and each.plugin.gang_of is None]


def _decider(plugin: Plugin, settings: api.Settings | None) -> Decider:
    claimed = {(kind.group, kind.kind) for kind in plugin.kinds}
    others = [
        each
        for each in _built_in_wrappers()
        if not any((kind.group, kind.kind) in claimed for kind in each.plugin.kinds)
    ]
    return Decider(
        Settings(karta=False, plugins=settings or api.Settings()), [Registration(plugin, "under test"), *others]
    )


def _grouped(decision: Decision, plugin: Plugin, writer: Kai) -> Grouped:
    if isinstance(decision.error, InvalidWorkload | NotYet):
        raise decision.error
    if decision.outcome is not Outcome.GROUPED or not (blueprint := decision.blueprint):
        raise AssertionError(decision.reason) from decision.error
    if plugin.gang_of and decision.match and decision.match.plugin is not plugin:
        raise AssertionError(f"{decision.workload} did not select {plugin.name}; check its apiVersion and kind")
    terms = blueprint.terms
    return Grouped(blueprint.name, blueprint.gang, decision.leaf, terms.queue, terms.priority, writer.render(blueprint))
