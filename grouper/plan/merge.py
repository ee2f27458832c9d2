"""How a stored group must change to become what its members ask for."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import msgspec

from grouper import marks
from grouper.api import Object
from grouper.model.groups import SHAPE, USER, FirstWrite, GroupResource, pinned_entries
from grouper.model.target import Target
from grouper.queues.checks import QueueChoice
from grouper.queues.choice import queue_label_of
from kubeio import resources
from kubeio.names import digest
from kubeio.resources import Json

_PLANNED_MARKS = (marks.STARTING, marks.DELETE_WHEN_EMPTY, marks.ASKED, marks.PARTS, marks.RAISED_BY)
"""Unlike a workload's annotations, these are removed from the group when the plan no longer has them."""


@dataclass
class Update:
    patch: Json = field(default_factory=dict)
    """A merge patch. Empty if nothing has to change."""
    winner: int = 0
    """Which of the desired groups gives the shape."""
    conflicts: list[str] = field(default_factory=list)
    """What the members disagree on."""
    pinned: dict[str, str] = field(default_factory=dict)
    """The entries that differ, and are not written."""
    moves_pods: bool = False
    """The group gets another queue, or a shape that was pinned until now, so each of its pods needs another look."""


def provisional(group: Json, resource: GroupResource) -> Json:
    """Mark a manifest as the webhook's, and record what it chose."""
    metadata, spec = group["metadata"], group["spec"]
    topology = _digest(_value(spec, "topology", resource))
    record = FirstWrite(
        resource.queue_of(Object(group)), topology, list(metadata["labels"]), list(metadata["annotations"])
    )
    metadata["annotations"][marks.PROVISIONAL] = msgspec.json.encode(record).decode()
    return group


def digests(desired: Json, resource: GroupResource) -> dict[str, str]:
    """A digest of the manifest's value for each entry of `managed_fields`."""
    return {entry: _digest(_value(desired["spec"], entry, resource)) for entry in resource.managed_fields}


def update(
    stored: Object,
    desired: Sequence[Json],
    target: Target,
    *,
    pinned: Mapping[str, str] = MappingProxyType({}),
    move_to: QueueChoice | None = None,
) -> Update:
    """Compare a stored group with the distinct manifests that its members ask for.

    pinned: the entries that are not written for as long as the value that we want has this digest.
    move_to: the new queue and node pool. Without it, they stay as they are.
    """
    assert target.groups
    resource, settings, result = target.groups, target.settings, Update()
    first_write = marks.read(stored.annotations, marks.PROVISIONAL, FirstWrite)
    spec = _plan_spec(stored, [group["spec"] for group in desired], resource, pinned, first_write, result)
    metadata = _plan_metadata(stored, [group["metadata"] for group in desired], target, first_write, result)
    changes_queue = move_to is not None and move_to.name != resource.queue_of(stored)
    if move_to:
        if changes_queue and resource.queue_field:
            spec[resource.queue_field] = move_to.name or None
        elif changes_queue:
            metadata.setdefault("labels", {})[marks.QUEUE] = move_to.name or None
        labels = desired[0]["metadata"]["labels"]
        for key in (queue_label_of(target), settings.node_pool_label):
            if labels.get(key) != stored.labels.get(key):
                metadata.setdefault("labels", {})[key] = labels.get(key)
    pools = {group["metadata"]["labels"].get(settings.node_pool_label) for group in desired}
    if len({resource.queue_of(Object(group)) for group in desired}) > 1 and len(pools) == 1:
        result.conflicts.append("queue")
    if (spec or metadata) and not result.pinned and marks.MANAGED not in stored.labels:
        metadata.setdefault("labels", {})[marks.MANAGED] = "true"
    is_released = SHAPE in pinned_entries(stored) and SHAPE not in result.pinned
    result.moves_pods = is_released or changes_queue
    result.patch = {part: changes for part, changes in (("metadata", metadata), ("spec", spec)) if changes}
    return result


def _plan_spec(
    stored: Object,
    desired: list[Json],
    resource: GroupResource,
    pinned: Mapping[str, str],
    first_write: FirstWrite | None,
    result: Update,
) -> Json:
    changes: Json = {}
    stored_spec = stored.part("spec").data
    for entry, fields in resource.managed_fields.items():
        # A member that says nothing of an optional field does not disagree with one that sets it.
        stating = [spec for spec in desired if resource.owns(entry, spec, stored)]
        specs = stating if stating and entry in resource.optional_fields else desired
        have, wants = _value(stored_spec, entry, resource), [_value(spec, entry, resource) for spec in specs]
        chosen = _choose(have, wants, entry, result)
        if entry == SHAPE:
            result.winner = chosen
        webhook_wrote_it = entry == "topology" and first_write is not None and first_write.topology == _digest(have)
        if wants[chosen] == have or not (specs[chosen] in stating or webhook_wrote_it):
            continue
        if pinned.get(entry) == _digest(wants[chosen]):
            result.pinned[entry] = pinned[entry]
        else:
            changes |= resources.changes(_pick(stored_spec, fields), _pick(specs[chosen], fields))
    return changes


def _plan_metadata(
    stored: Object, desired: list[Json], target: Target, first_write: FirstWrite | None, result: Update
) -> Json:
    written = first_write or FirstWrite()
    labels = _plan_entries(stored.labels, [each["labels"] for each in desired], written.labels, result)
    annotations = _plan_entries(
        stored.annotations, [each["annotations"] for each in desired], written.annotations, result
    )
    labels.pop(marks.MANAGED, None)
    labels.pop(marks.QUEUE, None)
    if not first_write:
        labels.pop(target.settings.node_pool_label, None)
        if queue_label_of(target) in stored.labels:
            labels.pop(queue_label_of(target), None)
    own = {marks.PROVISIONAL: None, marks.PINNED: json.dumps(result.pinned, sort_keys=True) if result.pinned else None}
    own |= {key: desired[result.winner]["annotations"].get(key) for key in _PLANNED_MARKS}
    annotations = {key: value for key, value in annotations.items() if key not in own}
    annotations |= {key: value for key, value in own.items() if stored.annotations.get(key) != value}
    changes: Json = {"labels": labels, "annotations": annotations}
    owners = [each["ownerReferences"] for each in desired]
    if list(stored.owner_references) not in owners:
        changes["ownerReferences"] = owners[0]
    return {part: change for part, change in changes.items() if change}


def _plan_entries(stored: Mapping[str, str], desired: list[Json], removable: list[str], result: Update) -> Json:
    changes: Json = {key: None for key in removable if key in stored and not any(key in each for each in desired)}
    for key in {key for each in desired for key in each}:
        wants = [each[key] for each in desired if key in each]
        if (value := wants[_choose(stored.get(key), wants, key if key == USER else None, result)]) != stored.get(key):
            changes[key] = value
    return changes


def _choose(have: object, wants: Sequence[object], reported_as: str | None, result: Update) -> int:
    """The index of the value to use. The group keeps a value for as long as any member asks for it."""
    if reported_as and reported_as not in result.conflicts and any(want != wants[0] for want in wants):
        result.conflicts.append(reported_as)
    return wants.index(have) if have in wants else 0


def _value(spec: Json, entry: str, resource: GroupResource) -> Any:
    return resource.comparable(_pick(spec, resource.managed_fields.get(entry, ())))


def _pick(spec: Json, fields: Sequence[str]) -> Json:
    return {name: spec[name] for name in fields if name in spec}


def _digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True))
