"""RunaiJob, whose group is named after its pods."""

from grouper.api import Gang, Group, Kind, NotYet, Object, Workload, plugin

GENERATED_PREFIX = 58  # how much of generateName the API server keeps


@plugin(Kind("run.ai", "v1", "RunaiJob", plural="runaijobs", fields=["spec.parallelism"]))
def runai_job(_: Workload) -> Gang:
    return Gang()


@runai_job.group
def _group(workload: Workload, pod: Object) -> Group:
    job = workload.owner
    # A generated suffix has no dash, so it does not matter that it is unknown at admission.
    stem, dash, _ = (pod.name or pod.generate_name[:GENERATED_PREFIX]).rpartition("-")
    if not dash and not pod.name:
        raise NotYet("the group is named after the pod, which has no name yet")
    return Group(name=f"pg-{stem if dash else pod.name}-{job.uid}")
