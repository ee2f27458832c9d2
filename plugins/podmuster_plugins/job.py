"""batch Job, and CronJob with a group for each run."""

from collections.abc import Iterator

from grouper.api import JOB, Gang, Group, Kind, Object, Remaining, Sample, Workload, keys, plugin, pods_remaining

CRON_JOB = Kind("batch", "v1", "CronJob", plural="cronjobs", fields=())


def _gang(run: Object) -> Gang:
    at_once = run.integer("spec.parallelism", 1)
    completions = run.integer("spec.completions", at_once)
    total = completions if completions <= at_once else None
    return Gang(run.integer_annotation(keys.MIN_MEMBER), total=total, survives_eviction=True)


@plugin(JOB, gang_by_annotation=True, annotations=[keys.MIN_MEMBER])
def job(workload: Workload) -> Gang:
    return _gang(workload.owner)


@plugin(CRON_JOB, through=[JOB], gang_by_annotation=True, annotations=[keys.MIN_MEMBER])
def cron_job(workload: Workload) -> Gang:
    return _gang(workload.group.source or workload.owner)


@cron_job.group
def _run(workload: Workload, pod: Object) -> Group:
    reference = next((each for each in pod.owner_references if each["kind"] == "Job"), None)
    if reference is None or (run := workload.cluster.get(JOB, reference["name"])) is None:
        raise pod.invalid(
            "metadata.ownerReferences", "names no Job, which a CronJob's pod needs; let the CronJob make it"
        )
    return Group(source=run)


@job.remaining
@cron_job.remaining
def _last_wave(workload: Workload, _gang: Gang) -> Remaining:
    return {None: pods_remaining(workload.group.source or workload.owner)}


@cron_job.samples
def _sample_run(workload: Workload) -> Iterator[Sample]:
    template = workload.owner.part("spec.jobTemplate")
    metadata = template.part("metadata").data | {"name": f"{workload.owner.name}-run"}
    run = template.data | {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
    yield Sample(
        template.part("spec.template"), via=[run], caveat="each run gets a group like this, named after its Job"
    )
