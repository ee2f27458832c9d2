"""JobSet: a subgroup for each replicated job, and a leaf for each of its Jobs."""

from collections.abc import Iterator

from grouper.api import (
    JOB,
    MOST_SUBGROUPS,
    POD_GROUP,
    Fields,
    Gang,
    Group,
    Kind,
    Object,
    Sample,
    Subgroup,
    Topology,
    Workload,
    keys,
    plugin,
    subgroup_name,
)

JOBS = "spec.replicatedJobs"
NAME_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
INDEX_LABEL = "jobset.sigs.k8s.io/job-index"
JOB_FIELDS = (
    *("name", "replicas", "dependsOn.name"),
    *("template.metadata.annotations", "template.spec.parallelism", "template.spec.completions"),
)
JOB_SET = Kind(
    "jobset.x-k8s.io",
    "v1alpha2",
    "JobSet",
    plural="jobsets",
    fields=["spec.startupPolicy", *(f"{JOBS}.{field}" for field in JOB_FIELDS)],
)


@plugin(JOB_SET, through=[JOB], reads=[POD_GROUP])
def job_set(workload: Workload) -> Gang:
    owner = workload.owner
    if workload.group.params.get("legacy"):
        return Gang(owner.integer_annotation(keys.MIN_MEMBER))
    jobs = [job for job in owner.parts(JOBS) if job.integer("replicas", 1)]
    if not jobs:
        raise owner.invalid(JOBS, "has no job with replicas; add one")
    if (leaves := sum(job.integer("replicas", 1) for job in jobs)) > MOST_SUBGROUPS:
        raise owner.invalid(JOBS, f"has {leaves} replicas in all; lower them to at most {MOST_SUBGROUPS}")
    later = [bool(job.parts("dependsOn")) or (position > 0 and _in_order(owner)) for position, job in enumerate(jobs)]
    needed = owner.integer_annotation(keys.MIN_MEMBER, minimum=1) or max(later.count(False), 1)
    return Gang(
        min_subgroups=min(needed, len(jobs)),
        subgroups=[subgroup for job, waits in zip(jobs, later, strict=True) for subgroup in _subtree(job, later=waits)],
        total=None if any(later) else _total(jobs),
    )


def _in_order(owner: Object) -> bool:
    return owner.text("spec.startupPolicy.startupPolicyOrder") == "InOrder"


def _pods_at_once(job: Fields) -> int:
    parallelism = job.integer("template.spec.parallelism", 1)
    return min(parallelism, job.integer("template.spec.completions", parallelism))


def _total(jobs: list[Fields]) -> int | None:
    if any(job.integer("template.spec.completions", 0) > _pods_at_once(job) for job in jobs):
        return None
    return sum(job.integer("replicas", 1) * _pods_at_once(job) for job in jobs)


def _subtree(job: Fields, *, later: bool) -> Iterator[Subgroup]:
    name, replicas, template = job.text("name", required=True), job.integer("replicas", 1), job.part("template")
    parent = subgroup_name(name)
    minimum = template.integer_annotation(keys.MIN_MEMBER, minimum=1) or _pods_at_once(job)
    topology = Topology.placement(template.strings("metadata.annotations")).if_complete()
    yield Subgroup(parent, min_subgroups=replicas, later=later)
    for index in range(replicas):
        yield Subgroup(_leaf_name(name, index), minimum, parent=parent, topology=topology)


@job_set.group
def _flat_if_legacy(workload: Workload, pod: Object) -> Group:
    usual = Group.usual_name(workload.owner)
    if pod.uid and _is_in_its_leaf(pod, usual):
        return Group()  # it is settled, and a search would ask it again at each change to its group
    older = workload.cluster.prefixed(POD_GROUP, usual)
    if not any(
        f"{group.name}-".startswith(f"{usual}-") and not group.part("spec").data.get("subGroups") for group in older
    ):
        return Group()
    name = f"{usual}-{_label(pod, NAME_LABEL)}" if _in_order(workload.owner) else usual
    return Group(name=name, params={"legacy": True})


def _is_in_its_leaf(pod: Object, group: str) -> bool:
    leaf = _leaf_name(pod.labels.get(NAME_LABEL, ""), pod.labels.get(INDEX_LABEL, ""))
    return pod.annotations.get(keys.GROUP_NAME) == group and pod.labels.get(keys.SUBGROUP_NAME) == leaf


def _leaf_name(job: str, index: int | str) -> str:
    return subgroup_name(f"{job}-replica-{index}")


@job_set.leaf
def _leaf(workload: Workload, pod: Object, gang: Gang) -> str | None:
    if not gang.subgroups:
        return None
    name, index = _label(pod, NAME_LABEL), _label(pod, INDEX_LABEL)
    if leaf := gang.leaf(_leaf_name(name, index)):
        return leaf
    raise workload.owner.invalid(JOBS, f"has no replica {index} of {name}, which a pod's labels name; correct either")


def _label(pod: Object, key: str) -> str:
    if value := pod.labels.get(key):
        return value
    raise pod.invalid(f"the label {key}", "is missing; let the JobSet controller create the pod")


@job_set.samples
def _one_of_each_job(workload: Workload) -> list[Sample]:
    return [
        Sample(job.part("template.spec.template"), {NAME_LABEL: job.text("name"), INDEX_LABEL: "0"})
        for job in workload.owner.parts(JOBS)
        if job.integer("replicas", 1)
    ] or [Sample()]
