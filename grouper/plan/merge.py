"""How a stored group must change to become what its members ask for."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from grouper import marks
from grouper.api import Object
from grouper.decision.checks import QueueChoice
from grouper.targets.base import Writer
from kubeio.names import digest
from kubeio.resources import Json

T = TypeVar("T")


class _FirstWrite(msgspec.Struct):
    """What the webhook chose, so that a correction replaces that and nothing that anyone has written since."""

    queue: str = ""
    topology: str = ""
    labels: list[str] = []
    annotations: list[str] = []


@dataclass
class Update:
    patch: Json = field(default_factory=dict)
    """A merge patch. Empty if nothing has to change."""
    winner: int = 0
    """Which of the asked groups gives the shape."""
    conflicts: list[str] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)


def provisional(group: Json, writer: Writer) -> Json:
    metadata, spec = group["metadata"], group["spec"]
    topology = _digest(_aspect(spec, "topology", writer))
    record = _FirstWrite(spec.get("queue", ""), topology, list(metadata["labels"]), list(metadata["annotations"]))
    metadata["annotations"][marks.PROVISIONAL] = msgspec.json.encode(record).decode()
    return group


def baseline(asked: Json, writer: Writer) -> dict[str, str]:
    """What we want of each aspect at the moment that we first meet a running group of KAI's."""
    return {aspect: _digest(_aspect(asked["spec"], aspect, writer)) for aspect in writer.managed_fields}


def held_fields(stored: Object) -> Mapping[str, str]:
    return _read(stored, marks.HELD, dict[str, str]) or {}


def has_provisional_queue(stored: Object) -> bool:
    """Whether the queue is still the one that the webhook chose, before later webhooks had their say."""
    first_write = _read(stored, marks.PROVISIONAL, _FirstWrite)
    return first_write is not None and first_write.queue == stored.text("spec.queue")


def update(
    stored: Object, asked: Sequence[Json], writer: Writer, hold: Mapping[str, str] | None, move_to: QueueChoice | None
) -> Update:
    """`asked` is the distinct groups that members want. The queue and the node pool change only with `move_to`.

    `hold` is the baseline of a running group of KAI's. A difference that was there from the start comes from our rules,
    not from the workload, and is left alone. One that arises later is the author's doing, and is written.
    """
    result = Update()
    first_write = _read(stored, marks.PROVISIONAL, _FirstWrite)
    spec = _plan_spec(
        stored.part("spec").data, [group["spec"] for group in asked], writer, hold or {}, first_write, result
    )
    metadata = _plan_metadata(stored, [group["metadata"] for group in asked], writer, first_write, result)
    if move_to:
        _move(stored, asked[0]["metadata"]["labels"], writer, move_to, spec, metadata)
    pools = {group["metadata"]["labels"].get(writer.settings.node_pool_label) for group in asked}
    if len({group["spec"].get("queue") for group in asked}) > 1 and len(pools) == 1:
        result.conflicts.append("queue")
    if (spec or metadata) and not result.held and marks.MANAGED not in stored.labels:
        metadata.setdefault("labels", {})[marks.MANAGED] = "true"
    result.patch = {part: changes for part, changes in (("metadata", metadata), ("spec", spec)) if changes}
    return result


def _plan_spec(
    stored: Json,
    asked: list[Json],
    writer: Writer,
    hold: Mapping[str, str],
    first_write: _FirstWrite | None,
    result: Update,
) -> Json:
    changes: Json = {}
    for aspect, fields in writer.managed_fields.items():
        have, wants = _aspect(stored, aspect, writer), [_aspect(spec, aspect, writer) for spec in asked]
        chosen = _choose(have, wants, aspect, result)
        if aspect == "shape":
            result.winner = chosen
        is_ours = first_write is not None and first_write.topology == _digest(have)
        if wants[chosen] == have or not (writer.states(aspect, asked[chosen]) or is_ours):
            continue
        if hold.get(aspect) == _digest(wants[chosen]):
            result.held[aspect] = hold[aspect]
        else:
            changes |= _merge_patch(_pick(stored, fields), _pick(asked[chosen], fields))
    return changes


def _move(stored: Object, labels: Json, writer: Writer, to: QueueChoice, spec: Json, metadata: Json) -> None:
    """Adds a change of queue to the patches `spec` and `metadata`."""
    if to.name != stored.text("spec.queue"):
        spec["queue"] = to.name or None
    for key in (writer.settings.queue_label, writer.settings.node_pool_label):
        if labels.get(key) != stored.labels.get(key):
            metadata.setdefault("labels", {})[key] = labels.get(key)


def _plan_metadata(
    stored: Object, asked: list[Json], writer: Writer, first_write: _FirstWrite | None, result: Update
) -> Json:
    written = first_write or _FirstWrite()
    labels = _plan_entries(stored.labels, [each["labels"] for each in asked], written.labels, result)
    annotations = _plan_entries(
        stored.annotations, [each["annotations"] for each in asked], written.annotations, result
    )
    labels.pop(marks.MANAGED, None)
    if not first_write:
        labels.pop(writer.settings.node_pool_label, None)
        if writer.settings.queue_label in stored.labels:
            labels.pop(writer.settings.queue_label, None)
    own = {marks.PROVISIONAL: None, marks.HELD: json.dumps(result.held, sort_keys=True) if result.held else None}
    own |= {key: asked[result.winner]["annotations"].get(key) for key in (marks.STARTING, marks.DELETE_WHEN_EMPTY)}
    annotations = {key: value for key, value in annotations.items() if key not in own}
    annotations |= {key: value for key, value in own.items() if stored.annotations.get(key) != value}
    changes: Json = {"labels": labels, "annotations": annotations}
    owners = [each["ownerReferences"] for each in asked]
    if list(stored.owner_references) not in owners:
        changes["ownerReferences"] = owners[0]
    return {part: change for part, change in changes.items() if change}


def _plan_entries(stored: Mapping[str, str], asked: list[Json], removable: list[str], result: Update) -> Json:
    changes: Json = {key: None for key in removable if key in stored and not any(key in each for each in asked)}
    for key in {key for each in asked for key in each}:
        wants = [each[key] for each in asked if key in each]
        if (value := wants[_choose(stored.get(key), wants, key if key == "user" else None, result)]) != stored.get(key):
            changes[key] = value
    return changes


def _choose(have: object, wants: Sequence[object], reported_as: str | None, result: Update) -> int:
    """The group keeps a value for as long as any member asks for it."""
    if reported_as and reported_as not in result.conflicts and any(want != wants[0] for want in wants):
        result.conflicts.append(reported_as)
    return wants.index(have) if have in wants else 0


def _aspect(spec: Json, aspect: str, writer: Writer) -> Any:
    return writer.comparable(_pick(spec, writer.managed_fields.get(aspect, ())))


def _pick(spec: Json, fields: Sequence[str]) -> Json:
    return {name: spec[name] for name in fields if name in spec}


def _digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True))


def _merge_patch(old: Json, new: Json) -> Json:
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            value = _merge_patch(old[key], value)  # noqa: PLW2901
        patch[key] = value
    return patch


def _read(stored: Object, key: str, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(stored.annotations[key], type=shape) if key in stored.annotations else None
    except ValueError:
        return None  # someone has edited it; it is then removed like any other
