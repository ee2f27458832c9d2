"""Whether a group can be semi-preemptible, which protects its minimum and lets its other pods be reclaimed.

An older CRD refuses the whole group for that value, and its pods would never start. So the CRD is asked first.
"""

from __future__ import annotations

from collections.abc import Iterator

from grouper.api import keys
from grouper.hub import GROUP_CRD
from grouper.model.decision import Decision, DesiredGroup, Problem
from grouper.model.reads import Get, Reader
from grouper.model.requests import GANG_LABEL, MIN_MEMBER
from grouper.model.target import Target
from kubeio.errors import Forbidden


def why_unsupported(decision: Decision, group: str, target: Target, reader: Reader) -> str:
    """The cause and the remedy, or nothing. A target that has no such field reports that among its losses."""
    resource = target.groups
    if not (resource and (field := resource.semi_preemptible_field)):
        return ""
    namespace, name = decision.pod.namespace, resource.crd_name
    try:
        crd = reader.get(Get(GROUP_CRD.gvk, namespace, name))
    except Forbidden:
        stored = target.stored_group(reader, namespace, group, confirm=False)
        if stored and stored.text(f"spec.{field}") == keys.SEMI_PREEMPTIBLE:
            return ""  # the CRD has accepted it, and a missing right must not change how a group is preempted
        return f"the CRD {name} may not be read, to see whether it has that value; grant what `podmuster rbac` prints"
    if crd is None:  # as in a preview
        decision.notes.append(f"the CRD {name} is assumed to have the value {keys.SEMI_PREEMPTIBLE}")
        return ""
    enum = f"schema.openAPIV3Schema.properties.spec.properties.{field}.enum"
    versions = (each for each in crd.parts("spec.versions") if each.text("name") == resource.kind.version)
    if any(keys.SEMI_PREEMPTIBLE in each.texts(enum) for each in versions):
        return ""
    return f"the CRD {name} lacks that value; upgrade {target.name} and its CRDs, or use preemptible or non-preemptible"


def nothing_to_reclaim(decision: Decision, desired: DesiredGroup) -> Iterator[Problem]:
    """A pod in a group of its own is that group's minimum, so it is as good as non-preemptible."""
    assert decision.group
    assert decision.match
    is_alone = desired.owner is decision.pod and not decision.group.name
    if not is_alone or desired.policy.preemptibility != keys.SEMI_PREEMPTIBLE:
        return
    remedy = "use preemptible or non-preemptible"
    if not decision.chain:
        remedy = f"join it with other pods by the label {GANG_LABEL}, or {remedy}"
    elif decision.match.plugin.gang_by_annotation:
        remedy = f"set the annotation {MIN_MEMBER} to the number of pods to protect, or {remedy}"
    setting = f"{keys.SEMI_PREEMPTIBLE}, from {decision.origins['preemptibility']}"
    yield Problem("NoSharedGroup", f"{setting}, lets nothing be reclaimed, as the pod has a group of its own; {remedy}")
