"""Keeps the independent tasks of one owner, such as a workflow's, from being charged to each other's queue.

A kind without a gang has one group with a minimum of 1. That group has one queue and one priority. So a pod that asks
for others than the group has, and does not have them from their common owner, gets another group.
"""

from __future__ import annotations

import json
from dataclasses import replace

from grouper import marks, sizing
from grouper.api import keys
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.reads import Reader
from grouper.model.target import Target
from grouper.queues.choice import desired_queue, queue_label_of, stored_queue
from kubeio.names import digest, fit_subdomain

_LABELS_BY_ENTRY = {"priority": keys.PRIORITY, "preemptibility": keys.PREEMPTIBILITY}


def on_its_own_terms(decision: Decision, desired: DesiredGroup, target: Target, reader: Reader) -> DesiredGroup:
    """`desired`, under another name if the owner's usual group has other terms than this pod asks for."""
    resource, source, current = target.groups, desired.source, target.group_of(decision.pod)
    if resource is None or (current == desired.name and decision.pod.text("spec.nodeName")):
        return desired
    # The pods of a StatefulSet or a ReplicaSet are alike, so their group follows a change of priority.
    entries = (
        () if sizing.is_counted(source) else (e for e, key in _LABELS_BY_ENTRY.items() if key not in source.labels)
    )
    fields = [name for entry in entries for name in resource.managed_fields.get(entry, ())]
    spec, queue = resource.spec(desired) if fields else {}, desired_queue(target, desired)
    own = [spec.get(name) for name in fields]
    is_own_queue = queue_label_of(target) not in source.labels
    if not (fields or is_own_queue):
        return desired
    name = fit_subdomain(f"{desired.name}-{digest(json.dumps([queue, own]))}", target.max_name_length)
    if current != name:
        stored = target.stored_group(reader, *desired.key)
        # A provisional group may have what this very pod asked for, before a later webhook changed it.
        if stored is None or marks.PROVISIONAL in stored.annotations:
            return desired
        has_other_queue = is_own_queue and stored_queue(target, stored) != queue
        if not (has_other_queue or own != [stored.part("spec").data.get(each) or None for each in fields]):
            return desired
    assert decision.group
    decision.group = replace(decision.group, delete_when_empty=True)
    decision.notes.append(f"the usual group of {source} has another queue or priority, so the pod is in one apart")
    return desired._replace(name=name, annotations={**desired.annotations, marks.DELETE_WHEN_EMPTY: "true"})
