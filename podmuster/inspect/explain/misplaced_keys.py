"""Finds the labels and annotations in manifests that would do nothing: misspelt ones, and those in the wrong place."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from enum import Flag, auto
from functools import cache
from typing import NamedTuple

from binder import keys as sharing
from grouper import marks
from grouper.api import keys
from grouper.decision.decide import Decider
from grouper.model.traits import QuotaSystem
from grouper.queues.choice import DEFAULT_QUEUE, queue_label_of
from kubeio.resources import Json

SURELY_MEANT = 0.9
"""How like a known key one without podmuster's prefix must be. Those may well be another program's."""


class Place(Flag):
    NAMESPACE = auto()
    WORKLOAD = auto()
    POD = auto()
    OTHER = auto()
    """An object that makes no pods. Charts put common labels on those too, so they are only checked for spelling."""


class Rule(NamedTuple):
    field: str
    places: Place


class Use(NamedTuple):
    """One key, where a manifest has it."""

    key: str
    value: object
    field: str
    place: Place
    where: str


_NAMES = {Place.NAMESPACE: "a Namespace", Place.WORKLOAD: "the workload", Place.POD: "the pod template"}
_WRITTEN_BY_PODMUSTER = (
    *(marks.GROUPED, marks.OWN_GROUP, marks.LEFT_ALONE, marks.STEERED, marks.UNTRACKED, marks.TOPOLOGY_DOMAIN),
    sharing.ADMITTED_MODE,
)


def _rules(decider: Decider) -> dict[str, Rule]:
    """The keys that authors write."""
    anywhere = Place.WORKLOAD | Place.POD
    labels = [marks.GANG_LABEL, marks.ROLE_LABEL, keys.PREEMPTIBILITY, keys.PRIORITY]
    labels += map(queue_label_of, decider.targets)
    annotations = [
        *(marks.MIN_MEMBER, marks.GANG_SIZE, marks.GANG_ROLES, keys.MIN_MEMBER, keys.SKIP),
        *(keys.PREEMPTION_DELAY, keys.STALENESS_GRACE_PERIOD, keys.TOPOLOGY, keys.REQUIRED_LEVEL, keys.PREFERRED_LEVEL),
        *(keys.SEGMENT_SIZE, keys.SEGMENT_REQUIRED_LEVEL, keys.SEGMENT_PREFERRED_LEVEL),
    ]
    shares = [sharing.FRACTION, sharing.MEMORY, sharing.DEVICES, sharing.CONTAINER]
    shares += [sharing.FRACTION_LIMIT, sharing.MEMORY_LIMIT]
    opt_ins = [key for each in decider.targets if isinstance(each, QuotaSystem) for key in each.namespace_labels]
    return {
        **dict.fromkeys(labels, Rule("labels", anywhere)),
        **dict.fromkeys(annotations, Rule("annotations", anywhere)),
        **dict.fromkeys(shares, Rule("annotations", Place.POD)),
        **dict.fromkeys(opt_ins, Rule("labels", Place.NAMESPACE)),
        DEFAULT_QUEUE: Rule("annotations", Place.NAMESPACE),
        marks.SCHEDULER: Rule("labels", Place.NAMESPACE | Place.POD),
    }


def uses_in(raw: Json) -> Iterator[Use]:
    """The keys of an object, and of the templates in it."""
    name = f"{raw['kind']}/{raw['metadata'].get('name') or raw['metadata'].get('generateName')}"
    nested = list(_templates(raw.get("spec"), "spec"))
    own = {"Namespace": Place.NAMESPACE, "Pod": Place.POD}.get(raw["kind"]) if raw["apiVersion"] == "v1" else None
    # A custom kind may hand its own keys down to its pods, or have a plugin and no template.
    is_custom = "." in (group := raw["apiVersion"].rpartition("/")[0]) and not group.endswith(".k8s.io")
    has_pods = any(place is Place.POD for _, place, _ in nested)
    own = own or (Place.WORKLOAD if has_pods else Place.OTHER if not is_custom else Place.WORKLOAD | Place.POD)
    for holder, place, where in ((raw, own, name), *((each, at, f"{path} of {name}") for each, at, path in nested)):
        for field in ("labels", "annotations"):
            entries = holder["metadata"].get(field)
            for key, value in entries.items() if isinstance(entries, dict) else ():
                yield Use(key, value, field, place, where)


def pod_templates(raw: Json) -> Iterator[Json]:
    return (template for template, place, _ in _templates(raw.get("spec"), "spec") if place is Place.POD)


def _templates(value: object, path: str) -> Iterator[tuple[Json, Place, str]]:
    """Each object that could be a template, with a `metadata` that is an object."""
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _templates(each, f"{path}[{index}]")
    elif isinstance(value, dict):
        metadata, spec = value.get("metadata"), value.get("spec")
        template = {"metadata": metadata if isinstance(metadata, dict) else {}, "spec": spec}
        if isinstance(spec, dict) and "containers" in spec:
            yield template, Place.POD, path
            return
        inner = [found for name, each in value.items() for found in _templates(each, f"{path}.{name}")]
        yield template, Place.WORKLOAD if any(place is Place.POD for _, place, _ in inner) else Place.OTHER, path
        yield from inner


def misplaced(uses: Sequence[Use], decider: Decider) -> Iterator[str]:
    known = _rules(decider)
    own_marks = [each.mark for each in decider.targets if isinstance(each, QuotaSystem)]  # a stored pod has these
    names = tuple(known)
    in_effect = {use.key for use in uses if (rule := known.get(use.key)) and _fits(use, rule)}
    for use in uses:
        said = f"the {use.field[:-1]} {use.key} on {use.where}"
        if rule := known.get(use.key):
            yield from filter(None, [_wrong_use(use, rule, said, is_also_right=use.key in in_effect)])
        elif use.key.startswith(sharing.CONTAINER_PREFIX) and Place.POD not in use.place | Place.NAMESPACE:
            yield f"{said} does nothing there; put it on {_NAMES[Place.POD]}"
        elif use.key.startswith((*_WRITTEN_BY_PODMUSTER, *own_marks)):
            continue
        elif use.key.lower().startswith(marks.PREFIX) and (
            use.place is not Place.OTHER or _meant(use.key, names, 0.85)
        ):
            meant = _meant(use.key, names, 0.8)
            yield f"{said} is no key of podmuster's; " + (f"write {meant}" if meant else "remove it")
        elif meant := _meant(use.key, names, SURELY_MEANT):
            yield f"{said} does nothing; write {meant}"


def _fits(use: Use, rule: Rule) -> bool:
    return use.field == rule.field and bool(use.place & rule.places)


def _wrong_use(use: Use, rule: Rule, said: str, *, is_also_right: bool) -> str | None:
    if _fits(use, rule):
        if use.key == marks.SCHEDULER and use.place is not Place.NAMESPACE and use.value != "default-scheduler":
            return f"{said} does nothing, as on a pod it only takes default-scheduler; set spec.schedulerName instead"
        return None
    # Charts often repeat a template's keys on the workload, and common ones on every object.
    if (is_also_right and use.field == rule.field) or (
        use.place is Place.OTHER and not use.key.startswith(marks.PREFIX)
    ):
        return None
    places = " or ".join(name for place, name in _NAMES.items() if place & rule.places)
    return f"{said} does nothing there; put it among the {rule.field} of {places}"


@cache
def _meant(key: str, known: tuple[str, ...], likeness: float) -> str | None:
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(key.lower()[:300], by_lower_case, 1, likeness)
    return by_lower_case[close[0]] if close else None
