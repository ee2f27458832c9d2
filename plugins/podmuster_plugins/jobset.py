"""JobSet: a subgroup for each replicated job, and a leaf for each of its Jobs."""

from collections.abc import Iterator

from grouper.api import (
    JOB,
    MAX_SUBGROUPS,
    Fields,
    Gang,
    Group,
    Kind,
    Object,
    Remaining,
    Sample,
    Subgroup,
    Topology,
    Workload,
    keys,
    memoized,
    parse_integer,
    plugin,
    pods_remaining,
    subgroup_name,
)

JOBS = "spec.replicatedJobs"
NAME_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
INDEX_LABEL = "jobset.sigs.k8s.io/job-index"
SET_LABEL = "jobset.sigs.k8s.io/jobset-name"
ATTEMPT_LABEL = "jobset.sigs.k8s.io/restart-attempt"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
BY_NODE_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"
JOB_FIELDS = (
    *("name", "replicas", "dependsOn"),
    *("template.metadata.annotations", "template.spec.parallelism", "template.spec.completions"),
)
JOB_SET = Kind(
    "jobset.x-k8s.io",
    "v1alpha2",
    "JobSet",
    plural="jobsets",
    pod_label=SET_LABEL,
    fields=["spec.startupPolicy", *(f"{JOBS}.{field}" for field in JOB_FIELDS)],
)


@plugin(JOB_SET, through=[JOB], annotations=[keys.MIN_MEMBER])
def job_set(workload: Workload) -> Gang:
    owner = workload.owner
    jobs = [job for job in owner.parts(JOBS) if job.integer("replicas", 1)]
    if not jobs:
        raise owner.invalid(JOBS, "has no job with replicas; add one")
    if (leaves := sum(job.integer("replicas", 1) for job in jobs)) > MAX_SUBGROUPS:
        raise owner.invalid(JOBS, f"has {leaves} replicas in all; lower them to at most {MAX_SUBGROUPS}")
    needed = owner.integer_annotation(keys.MIN_MEMBER)
    stages = [_stage(owner, job, before) for before, job in zip([None, *jobs], jobs, strict=False)]
    subgroups = [each for job, stage in zip(jobs, stages, strict=True) for each in _subtree(owner, job, stage)]
    all_at_once = not any(stages) and not any(each.upfront for each in subgroups)
    return Gang(
        min_subgroups=len(jobs) if needed is None else min(needed, len(jobs)),
        subgroups=subgroups,
        total=_total(jobs) if all_at_once else None,
        survives_eviction=True,
    )


def _stage(owner: Object, job: Fields, before: Fields | None) -> str | None:
    """The stage of a replicated job. Jobs that wait for the same things are created together."""
    awaited = sorted(f"{each.text('name')} is {each.text('status') or 'Ready'}" for each in job.parts("dependsOn"))
    if not awaited and before and _in_order(owner):
        awaited = [f"{before.text('name')} is Ready"]
    return f"after {' and '.join(awaited)}" if awaited else None


def _in_order(owner: Object) -> bool:
    return owner.text("spec.startupPolicy.startupPolicyOrder") == "InOrder"


def _pods_at_once(job: Fields) -> int:
    parallelism = job.integer("template.spec.parallelism", 1)
    return min(parallelism, job.integer("template.spec.completions", parallelism))


def _total(jobs: list[Fields]) -> int | None:
    if any(job.integer("template.spec.completions", 0) > _pods_at_once(job) for job in jobs):
        return None
    return sum(job.integer("replicas", 1) * _pods_at_once(job) for job in jobs)


def _subtree(owner: Object, job: Fields, stage: str | None) -> Iterator[Subgroup]:
    name, replicas, template = job.text("name", required=True), job.integer("replicas", 1), job.part("template")
    parent, annotations = subgroup_name(name), template.strings("metadata.annotations")
    stated = template.integer_annotation(keys.MIN_MEMBER)
    minimum = _pods_at_once(job) if stated is None else stated
    topology = Topology.placement(annotations).if_complete()
    # Under exclusive placement JobSet refuses a Job's other pods until its first one has a node.
    exclusive = [each for each in (owner.annotations, annotations) if EXCLUSIVE in each]
    upfront = 1 if exclusive and minimum > 1 and not any(BY_NODE_SELECTOR in each for each in exclusive) else None
    yield Subgroup(parent, min_subgroups=replicas)
    for index in range(replicas):
        leaf = _leaf_name(name, index)
        yield Subgroup(leaf, minimum, None, parent, topology, stage=stage, upfront=upfront, restarts_alone=True)


@job_set.remaining
def _unfinished(workload: Workload, gang: Gang) -> Remaining:
    # A restart replaces the Jobs one by one, so the cache may still hold finished ones of the attempt before.
    this_attempt = workload.owner.uid, workload.group.attempt
    reports = map(_report, workload.cluster.labelled(JOB, {SET_LABEL: workload.owner.name}))
    return {leaf: count for attempt, leaf, count in reports if attempt == this_attempt and leaf in gang.leaves}


@memoized  # one Job's progress has all its siblings looked at again
def _report(job: Object) -> tuple[tuple[str, int] | None, str, int | None]:
    """The JobSet and attempt that a Job belongs to, its leaf, and its remaining pods."""
    is_owned = job.owner_references and not job.terminating
    attempt = (job.owner_references[0]["uid"], _attempt(job)) if is_owned else None
    return attempt, _leaf_name(job.labels.get(NAME_LABEL, ""), job.labels.get(INDEX_LABEL, "")), pods_remaining(job)


def _attempt(holder: Object) -> int:
    return parse_integer(holder.labels.get(ATTEMPT_LABEL)) or 0


@job_set.group
def _of_attempt(_workload: Workload, pod: Object) -> Group:
    return Group(attempt=_attempt(pod))


def _leaf_name(job: str, index: int | str) -> str:
    return subgroup_name(f"{job}-replica-{index}")


@job_set.leaf
def _leaf(workload: Workload, pod: Object, gang: Gang) -> str | None:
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
