"""What podmuster must know of KAI's own grouper, to take over from it and to leave groups that it could take back."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache

from grouper import marks
from grouper.api import POD_GROUP, Object, keys
from grouper.model.decision import Decision
from grouper.model.groups import SHAPE
from grouper.model.target import Predecessor
from kubeio.resources import Gvk, Json

TOP_OWNER = "kai.scheduler/top-owner-metadata"
STALENESS = "staleness grace period"

_COMPONENTS = {"pod-grouper": "grouper", "podgrouper": "grouper", "binder": "binder"}
_IMAGE = re.compile(r"(?:^|/)kai-scheduler/([a-z-]+)(?:[:@]|$)")

_TOP_OWNER_FIELD = re.compile(r'^(kind|name): "?([^"\n]+)', re.MULTILINE)
_PLAIN = re.compile(r"[A-Za-z0-9][-\w.]*", re.ASCII)
_NOT_A_STRING = re.compile(
    r"y|n|yes|no|on|off|true|false|null|0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+"
    r"|[0-9][0-9_]*(\.[0-9_]*)?(e[-+]?[0-9]+)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}",
    re.IGNORECASE,
)


class KaiGrouper(Predecessor):
    group_annotation = keys.GROUP_NAME
    group_kind = POD_GROUP
    webhook_configuration = "mutating-kai-admission"
    how_to_turn_off = "turn it off in KAI's chart (docs/moving-from-kai.md)"

    def component_of(self, deployment: Json) -> str | None:
        """KAI's operator owns the Deployments that it makes. Any other is known by its image."""
        metadata = deployment["metadata"]
        owner_groups = {each["apiVersion"].partition("/")[0] for each in metadata.get("ownerReferences", ())}
        names = [metadata["name"]] if "kai.scheduler" in owner_groups else []
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            names += _IMAGE.findall(container["image"])
        return next((_COMPONENTS[name] for name in names if name in _COMPONENTS), None)

    def keeps_pod(self, decision: Decision, group: Object) -> bool:
        """Moving a pod would split it from siblings that already run, so it stays if it can start where it is."""
        if TOP_OWNER not in group.annotations or marks.MANAGED in group.labels:
            return False
        # KAI's scheduler never places a pod that is in no subgroup, such as a RayJob's submitter.
        can_start = keys.SUBGROUP_NAME in decision.pod.labels or not group.part("spec").data.get("subGroups")
        uids = {each.uid for each in (decision.pod, *decision.chain)}
        return can_start and any(reference["uid"] in uids for reference in group.owner_references)

    def shares_group(self, workload: Object) -> bool:
        """From 0.18, a Deployment has one group across its revisions."""
        return (workload.gvk.group, workload.kind) == ("apps", "Deployment")

    def still_held(self, held: Mapping[str, str], *, is_short: bool, is_starting: bool) -> dict[str, str]:
        """Fields are held so that nothing is evicted, so those that would get the group evicted are not."""
        released = {SHAPE: is_short, STALENESS: is_starting}
        return {entry: digest for entry, digest in held.items() if not released.get(entry)}


def top_owner_annotation(source: Object) -> dict[str, str]:
    return {TOP_OWNER: _top_owner_yaml(source.name, source.uid, source.gvk)}


@lru_cache(maxsize=16)  # a Deployment's pods each have a group, and come together
def _top_owner_yaml(name: str, uid: str, gvk: Gvk) -> str:
    values = {"name": name, "uid": uid, **gvk._asdict()}
    return "".join(f"{field}: {_yaml_scalar(value)}\n" for field, value in values.items())


def top_owner_of(group: Object) -> str:
    """`Kind/name`, or nothing. A YAML parser would take most of the time that a list of all groups needs."""
    values = dict(_TOP_OWNER_FIELD.findall(group.annotations.get(TOP_OWNER, "")))
    return f"{values['kind']}/{values['name']}" if len(values) == 2 else ""


def _yaml_scalar(text: str) -> str:
    """PyYAML leaves `y` and `1e3` unquoted, which KAI's Go parser reads as a boolean and a number."""
    return text if _PLAIN.fullmatch(text) and not _NOT_A_STRING.fullmatch(text) else json.dumps(text)
