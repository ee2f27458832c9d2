"""Taking over from KAI's own grouper, so that no running pod is moved or evicted.

Its groups are adopted as they are. Where podmuster's rules would write something else, three things protect them:

- A workload whose group has a form that podmuster does not make keeps that form (`old_forms`).
- A pod that has a group stays in it, if it can start there (`keeps_pod`).
- While pods that KAI grouped are running, a difference that comes from our rules is not written (`pins`).
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from grouper import marks
from grouper.api import POD, Group, Object, keys
from grouper.model.decision import Decision
from grouper.model.groups import SHAPE, pinned_entries
from grouper.model.reads import Reader, Search
from grouper.model.target import Target, is_gated
from grouper.model.traits import Adoption, ExistingGroup, PinQuestion, Pins
from grouper.targets.kai import old_forms
from grouper.targets.kai.pod_groups import STALENESS, TOP_OWNER
from kubeio.resources import Json

_COMPONENTS = {"pod-grouper": "grouper", "podgrouper": "grouper", "binder": "binder"}
_IMAGE = re.compile(r"(?:^|/)kai-scheduler/([a-z-]+)(?:[:@]|$)")
_TOP_OWNER_FIELD = re.compile(r'^(kind|name): "?([^"\n]+)', re.MULTILINE)


class KaiAdoption(Adoption):
    webhook_configuration = "mutating-kai-admission"
    how_to_turn_off = "turn it off in KAI's chart (docs/schedulers.md)"

    def __init__(self, target: Target) -> None:
        assert target.groups
        self._target = target
        self._resource = target.groups

    def component_of(self, deployment: Json) -> str | None:
        # KAI's operator owns the Deployments that it makes. Any other is known by its image.
        metadata = deployment["metadata"]
        owner_groups = {each["apiVersion"].partition("/")[0] for each in metadata.get("ownerReferences", ())}
        names = [metadata["name"]] if "kai.scheduler" in owner_groups else []
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            names += _IMAGE.findall(container["image"])
        return next((_COMPONENTS[name] for name in names if name in _COMPONENTS), None)

    def leaves_alone(self, pod: Object) -> str | None:
        """Leave a pod alone only if it has no owner and names a group of its author's choice."""
        current = self._target.group_of(pod)
        if current is None or pod.owner_references or current == Group.usual_name(pod):
            return None
        # A pod that arrives at admission with our mark is a copy of another pod, and needs a group of its own. A stored
        # one that has our mark and does not own its group was orphaned by its workload, and stays where it is.
        # That is unless it is, or was about to be, part of a gang across workloads.
        is_ours_to_move = marks.OWN_GROUP in pod.annotations or marks.GANG_LABEL in pod.labels or is_gated(pod)
        if self._target.is_marked(pod) and (not pod.uid or is_ours_to_move):
            return None
        return f"it has no owner and names the group {current!r} itself"

    def members(self, reader: Reader, namespace: str, group: str) -> Sequence[Object]:
        return reader.find(Search.annotated(POD.gvk, namespace, keys.GROUP_NAME, group))

    def workload_of(self, stored: Object) -> str:
        # A YAML parser would take most of the time that a list of all groups needs.
        values = dict(_TOP_OWNER_FIELD.findall(stored.annotations.get(TOP_OWNER, "")))
        return f"{values['kind']}/{values['name']}" if len(values) == 2 else ""

    def existing_group(self, decision: Decision, group: Group, reader: Reader) -> ExistingGroup | None:
        return old_forms.existing_group(decision, group, self._target, reader)

    def is_hand_written(self, name: str, stored: Object | None) -> bool:
        if stored is None:
            return not name.startswith("pg-")
        is_named_like_a_groupers = name.startswith("pg-") and stored.owner_references
        return not (is_named_like_a_groupers or TOP_OWNER in stored.annotations or marks.MANAGED in stored.labels)

    def keeps_pod(self, decision: Decision, stored: Object) -> bool:
        """Keep a pod that can start where it is, as moving it would split it from siblings that already run."""
        if TOP_OWNER not in stored.annotations or marks.MANAGED in stored.labels:
            return False
        # KAI's scheduler never places a pod that is in no subgroup, such as a RayJob's submitter.
        can_start = keys.SUBGROUP_NAME in decision.pod.labels or old_forms.is_flat(stored)
        uids = {each.uid for each in (decision.pod, *decision.chain)}
        return can_start and any(reference["uid"] in uids for reference in stored.owner_references)

    def pins(self, question: PinQuestion) -> Pins | None:
        """Pin every entry, except those whose stored value would get the group evicted."""
        stored, counts = question.stored, question.counts
        if marks.MANAGED in stored.labels or not counts.has_unmarked:
            return None
        baseline = question.earlier.baseline if question.earlier else question.digests()
        minimums = self._resource.minimums(stored)
        is_short, is_starting = minimums.is_short(counts.bound), minimums.starting or question.is_starting
        serves = any(each.desired.serves for each in question.variants)
        released = {SHAPE: is_short, STALENESS: is_starting or (is_short and serves)}
        if any(old_forms.is_shared(each.desired) for each in question.variants):
            # Both groupers take its minimum from an annotation, so a difference is the author's doing. And it is short
            # while a rollout's new pods wait, so it then needs the grace period of a group that is starting.
            released = {SHAPE: True, STALENESS: is_starting or is_short}
        pinned = pinned_entries(stored) or baseline
        return Pins(baseline, {entry: digest for entry, digest in pinned.items() if not released.get(entry)})

    def may_name_leaf(self, stored: Object, leaf: str) -> bool:
        """A pinned shape keeps its old subgroups, and KAI ignores a pod that names any other."""
        is_pinned = marks.MANAGED not in stored.labels and SHAPE in pinned_entries(stored)
        return not is_pinned or leaf in (self._resource.minimums(stored).leaves or ())
