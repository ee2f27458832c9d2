"""The groups that KAI's grouper, in one release or another, has made in a form that podmuster does not.

If new pods went elsewhere, such a group would fall below its minimum, and KAI would evict the pods left in it. So a
workload that has one keeps it. These rules correct the built-in plugins only, as KAI never knew any other.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from grouper.api import POD, POD_GROUP, Gang, Group, Object, keys, memoized
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.reads import Get, Reader, Search
from grouper.model.target import Target
from grouper.model.traits import ExistingGroup
from kubeio.errors import Forbidden, NotServed
from kubeio.names import fit_subdomain

REPLICATED_JOB_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
REVISION_LABEL = "serving.knative.dev/revision"
_KEPT = "an older KAI grouped this workload in another form, which it keeps"


def existing_group(decision: Decision, group: Group, target: Target, reader: Reader) -> ExistingGroup | None:
    """The workload's group in an old form, if it has one. `group` is what the plugin gave."""
    assert decision.match
    rule = _BY_PLUGIN.get(decision.match.plugin.name) if decision.match.is_built_in else None
    return rule(_Case(decision.pod, decision.owners[-1], group, target, reader)) if rule else None


def is_shared(desired: DesiredGroup) -> bool:
    """Whether this is the one group of all a Deployment's pods."""
    owner = desired.owner
    return _is_deployment(owner) and desired.name == fit_subdomain(Group.usual_name(owner))


def is_flat(stored: Object) -> bool:
    """Whether a stored group has no subgroups."""
    return not stored.part("spec").data.get("subGroups")


@dataclass(slots=True)
class _Case:
    pod: Object
    owner: Object
    group: Group
    """The one that the plugin gave."""
    target: Target
    reader: Reader

    def stored(self, name: str, *, confirm: bool = True) -> Object | None:
        """Without `confirm`, a miss costs no request. An old group is older than our first list of groups."""
        return self.reader.get(Get(POD_GROUP.gvk, self.pod.namespace, name), confirm=confirm)

    @property
    def searches(self) -> bool:
        return self.target.settings.plugins.search_legacy_groups


def _deployment(case: _Case) -> ExistingGroup | None:
    """From 0.18, a Deployment has one group across its revisions. New pods join it while it has any."""
    if not _is_deployment(case.owner):
        return None
    name = fit_subdomain(Group.usual_name(case.owner))
    if case.target.group_of(case.pod) != name:  # if a member searched, each one's event would have all decided again
        try:
            if case.stored(name, confirm=False) is None:
                return None
        except (Forbidden, NotServed):
            return None  # no group can be written either, and the pod is decided again once one can
        members = case.reader.find(Search.annotated(POD.gvk, case.pod.namespace, keys.GROUP_NAME, name))
        if all(each.finished for each in members):
            return None
    note = f"KAI made one group for all pods of {case.owner}, and new ones join it while it has pods"
    return ExistingGroup(replace(case.group, per_pod=False), note, fixes_membership=True)


def _job(case: _Case) -> ExistingGroup | None:
    """Each pod of a Job had a group of its own."""
    pod, job = case.pod, case.owner
    name = f"pg-{pod.name}-{job.uid}"
    if case.target.is_marked(pod) and case.target.group_of(pod) != name:
        return None  # this was asked as it was marked, and no such group is made any more
    # A pod with the Job's name would find the usual group.
    if case.searches and pod.name not in ("", job.name) and case.stored(name):
        return ExistingGroup(Group(name=name), _KEPT, lambda _: Gang())
    return None


def _runai_job(case: _Case) -> ExistingGroup | None:
    """A RunaiJob had a group named after itself, or one for each pod if it ran several."""
    job = case.owner
    named_after = case.pod.name if job.integer("spec.parallelism", 1) > 1 else job.name
    if case.searches and named_after and case.stored(name := f"pg-{named_after}-{job.uid}"):
        return ExistingGroup(Group(name=name), _KEPT)
    return None


def _job_set(case: _Case) -> ExistingGroup | None:
    """A JobSet had one flat group, or one for each replicated job if those start in order."""
    pod, owner = case.pod, case.owner
    usual, *of_jobs = _job_set_groups(owner)
    if pod.uid and keys.SUBGROUP_NAME in pod.labels and case.target.group_of(pod) == usual:
        return None  # it is settled, and a read of its group would have it decided again at each change to that
    found = case.stored(usual), *(case.stored(name, confirm=False) for name in of_jobs)
    if not any(each and is_flat(each) for each in found):
        return None
    name = usual
    if owner.text("spec.startupPolicy.startupPolicyOrder") == "InOrder":
        if not (job := pod.labels.get(REPLICATED_JOB_LABEL)):
            raise pod.invalid(
                f"the label {REPLICATED_JOB_LABEL}", "is missing; let the JobSet controller create the pod"
            )
        name = f"{Group.usual_name(owner)}-{job}"
    return ExistingGroup(Group(name=name), _KEPT, lambda _: Gang(owner.integer_annotation(keys.MIN_MEMBER)))


@memoized
def _job_set_groups(owner: Object) -> list[str]:
    """The name of a JobSet's usual group, and then of those that its replicated jobs may have had."""
    usual = Group.usual_name(owner)
    return [fit_subdomain(usual), *(f"{usual}-{job.text('name')}" for job in owner.parts("spec.replicatedJobs"))]


def _ray(case: _Case) -> ExistingGroup | None:
    """A Ray cluster's group had no subgroups."""
    if case.group.per_pod or case.group.name:
        return None
    stored = case.stored(Group.usual_name(case.owner))
    if stored and is_flat(stored):
        return ExistingGroup(case.group, _KEPT, lambda gang: replace(gang, subgroups=()))
    return None


def _knative_service(case: _Case) -> ExistingGroup | None:
    """Each pod of a Revision had a group of its own."""
    revision = case.group.source
    if revision and not case.group.per_pod and _has_group_for_each_pod(case, revision):
        return ExistingGroup(replace(case.group, per_pod=True), _KEPT)
    return None


def _has_group_for_each_pod(case: _Case, revision: Object) -> bool:
    pod = case.pod
    # A pod that reads its siblings is decided again whenever one of them changes, which takes time with the square
    # of their number. So a pod that has a group answers from that.
    if pod.uid and (current := case.target.group_of(pod)):
        if current == fit_subdomain(Group.usual_name(revision)):
            return False
        if (own := case.stored(current)) and any(each["uid"] == pod.uid for each in own.owner_references):
            return True
    names: set[str] = set()
    for sibling in case.reader.find(Search.labelled(POD.gvk, pod.namespace, {REVISION_LABEL: revision.name})):
        if (name := case.target.group_of(sibling)) in names:
            return False
        names |= {name} if name else set()
    if len(names) != 1:
        return bool(names)
    stored = case.stored(names.pop())
    owner = stored.owner_references[0]["kind"] if stored and stored.owner_references else None
    if stored and owner not in ("Pod", "Revision"):
        raise stored.invalid("metadata.ownerReferences", "names neither a Pod nor a Revision; delete the group")
    return owner == "Pod"


def _is_deployment(owner: Object) -> bool:
    return (owner.gvk.group, owner.kind) == ("apps", "Deployment")


_BY_PLUGIN: dict[str, Callable[[_Case], ExistingGroup | None]] = {
    "deployment": _deployment,
    "job": _job,
    "runai_job": _runai_job,
    "job_set": _job_set,
    "ray": _ray,
    "knative_service": _knative_service,
}
