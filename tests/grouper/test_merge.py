"""`merge.update`: how a stored group must change to become what its members ask for."""

import json

import pytest

from grouper.api import Object
from grouper.plan import merge
from grouper.queues.checks import QueueChoice
from grouper.settings import GrouperSettings
from grouper.targets.kai import Kai
from grouper.targets.kai.pod_groups import KaiPodGroups
from kubeio.resources import patched
from tests.support.objects import QUEUE

KAI, MANAGED = KaiPodGroups(), {"podmuster.io/managed": "true"}
OWNER = {"apiVersion": "batch/v1", "kind": "Job", "name": "fit", "uid": "1"}
RACK = {"topology": "fabric", "requiredTopologyLevel": "rack"}


def group(labels=MANAGED, annotations=(), **spec):
    metadata = {"name": "g", "labels": dict(labels), "annotations": dict(annotations), "ownerReferences": [OWNER]}
    spec = {"minMember": 2, "queue": "a", "topologyConstraint": {}} | spec
    return {"apiVersion": KAI.kind.gvk.api_version, "kind": "PodGroup", "metadata": metadata, "spec": spec}


def update(stored, *desired, **options):
    return merge.update(Object(stored), desired, Kai(GrouperSettings()), **options)


def leaves(*names):
    return [{"name": name, "minMember": 1} for name in names]


@pytest.mark.parametrize(
    ("stored", "desired"),
    [
        (group(), group()),
        (group(subGroups=leaves("a", "b")), group(subGroups=leaves("b", "a"))),
        (group(priorityClassName="", subGroups=[]), group()),
        (group(markUnschedulable=True), group()),
        (group(topologyConstraint=RACK), group()),
        (group(MANAGED | {"team": "a"}, {"note": "x"}), group()),
        (group(MANAGED | {QUEUE: "a"}), group(MANAGED | {QUEUE: "b"}, queue="b")),
        (group(labels={}), group()),
    ],
    ids=["same", "order", "empty", "unmanaged", "hand-set topology", "extra keys", "queue", "adopted and right"],
)
def test_these_differences_are_not_written(stored, desired):
    assert update(stored, desired).patch == {}


def test_an_entry_changes_as_one_and_loses_the_fields_that_it_no_longer_has():
    desired = group(minSubGroup=1, subGroups=leaves("a"))
    del desired["spec"]["minMember"]
    assert update(group(), desired).patch == {"spec": {"minMember": None, "minSubGroup": 1, "subGroups": leaves("a")}}


def test_a_stored_value_stays_while_any_member_asks_for_it():
    result = update(group(priorityClassName="low"), group(minMember=3, priorityClassName="low"), group())
    assert (result.patch, result.winner, result.conflicts) == ({}, 1, ["shape", "priority"])
    assert update(group(), group(minMember=3), group(minMember=4)).patch == {"spec": {"minMember": 3}}


def test_a_move_takes_the_queues_label_along_and_has_the_pods_looked_at():
    result = update(group(MANAGED | {QUEUE: "a"}), group(MANAGED | {QUEUE: "b"}, queue="b"), move_to=QueueChoice("b"))
    assert (result.patch, result.moves_pods) == ({"metadata": {"labels": {QUEUE: "b"}}, "spec": {"queue": "b"}}, True)


def test_a_correction_removes_what_the_webhook_wrote_and_nothing_that_came_later():
    first = merge.provisional(group(MANAGED | {"early": "1"}, topologyConstraint=RACK), KAI)
    stored = patched(first, {"metadata": {"labels": {"later": "1"}}})
    assert patched(stored, update(stored, group()).patch) == group(MANAGED | {"later": "1"})


def test_a_held_entry_is_written_only_once_the_author_changes_it():
    stored, ours = group(labels={}, minMember=1), group()
    held = merge.digests(ours, KAI)
    stored = patched(stored, update(stored, ours, pinned=held).patch)
    assert (stored["spec"]["minMember"], stored["metadata"]["labels"]) == (1, {})
    assert json.loads(stored["metadata"]["annotations"]["podmuster.io/held"]) == {"shape": held["shape"]}

    released = update(stored, group(minMember=5), pinned=held)
    assert (patched(stored, released.patch), released.moves_pods) == (group(minMember=5), True)
