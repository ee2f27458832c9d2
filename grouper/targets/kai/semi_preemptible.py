"""Whether a group can be semi-preemptible, which protects its minimum and lets its other pods be reclaimed.

KAI 0.18 added that value. An older CRD refuses the whole group for it, and its pods would never start. So the CRD is
asked first.

KAI also refuses to raise a minimum of such a group, as running pods that are over quota would become protected. So
growth leaves its minimums as they are. A start must raise them, for pods that do not run yet. For that one write the
group is made non-preemptible, which is what the pods of its minimum are anyway.
"""

from __future__ import annotations

from collections.abc import Iterator

from grouper import marks
from grouper.api import Fields, Object, keys
from grouper.hub import GROUP_CRD
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.groups import GroupResource
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from kubeio.errors import Forbidden
from kubeio.resources import Json

SPEC_SCHEMA = "schema.openAPIV3Schema.properties.spec.properties"
_MINIMUMS = "minMember", "minSubGroup"


def without_rises(stored: Json, wanted: Json) -> Json:
    """The spec `wanted`. If the group is and stays semi-preemptible, no minimum is above that in the spec `stored`."""
    return _capped(stored, wanted) if _is_semi(stored) and _is_semi(wanted) else wanted


def next_step(stored: Json, wanted: Json) -> Json:
    """The spec `wanted`, or the next on the way to it. No write raises a minimum while either is semi-preemptible."""
    if not (_is_semi(stored) or _is_semi(wanted)) or _capped(stored, wanted) == wanted:
        return wanted
    return (stored if _is_semi(stored) else wanted) | {"preemptibility": "non-preemptible"}


def _is_semi(spec: Json) -> bool:
    return spec.get("preemptibility") == keys.SEMI_PREEMPTIBLE


def _capped(stored: Json, wanted: Json) -> Json:
    def lowered(before: Json, node: Json) -> Json:
        return node | {name: min(node[name], before.get(name, 0)) for name in _MINIMUMS if name in node}

    by_name = {each.get("name"): each for each in stored.get("subGroups") or ()}
    subgroups = [lowered(by_name.get(each["name"], {}), each) for each in wanted.get("subGroups") or ()]
    return lowered(stored, wanted) | ({"subGroups": subgroups} if subgroups else {})


def is_from_0_18(group_crd: Json) -> bool:
    """Whether the CRD is of KAI 0.18 or later. It states no release, but this value tells."""
    return any(map(_has_the_value, Object(group_crd).parts("spec.versions")))


def _has_the_value(version: Fields) -> bool:
    return keys.SEMI_PREEMPTIBLE in version.texts(f"{SPEC_SCHEMA}.preemptibility.enum")


def why_unsupported(resource: GroupResource, decision: Decision, group: str, reader: Reader) -> str:
    """Why the group of this name cannot be semi-preemptible, and the remedy. Empty if it can."""
    namespace, name = decision.pod.namespace, resource.crd_name
    try:
        crd = reader.get(Get(GROUP_CRD.gvk, namespace, name))
    except Forbidden:
        stored = reader.get(Get(resource.kind.gvk, namespace, group), confirm=False)
        if stored and stored.text("spec.preemptibility") == keys.SEMI_PREEMPTIBLE:
            return ""  # the CRD has accepted it, and a missing right must not change how a group is preempted
        return f"the CRD {name} may not be read, to see whether it has that value; grant what `podmuster rbac` prints"
    if crd is None:  # as in a preview
        decision.notes.append(f"the CRD {name} is assumed to have the value {keys.SEMI_PREEMPTIBLE}")
        return ""
    if any(_has_the_value(each) for each in crd.parts("spec.versions") if each.text("name") == resource.kind.version):
        return ""
    return f"the CRD {name} lacks that value; upgrade KAI and its CRDs, or use preemptible or non-preemptible"


def nothing_to_reclaim(decision: Decision, desired: DesiredGroup) -> Iterator[Problem]:
    """Warn of a semi-preemptible pod in a group of its own. It is that group's minimum, so it is never reclaimed."""
    assert decision.group
    assert decision.match
    is_alone = desired.owner is decision.pod and not decision.group.name
    if not is_alone or desired.policy.preemptibility != keys.SEMI_PREEMPTIBLE:
        return
    remedy = "use preemptible or non-preemptible"
    if not decision.chain:
        remedy = f"join it with other pods by the label {marks.GANG_LABEL}, or {remedy}"
    elif decision.match.plugin.gang_by_annotation:
        remedy = f"set the annotation {marks.MIN_MEMBER} to the number of pods to protect, or {remedy}"
    setting = f"{keys.SEMI_PREEMPTIBLE}, from {decision.origins['preemptibility']}"
    message = f"{setting}, lets nothing be reclaimed, as the pod has a group of its own; {remedy}"
    yield Problem(Reason.NO_SHARED_GROUP, message)
