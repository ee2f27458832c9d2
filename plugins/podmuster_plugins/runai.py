"""RunaiJob, whose group is named after its pods."""

from grouper.api import POD_GROUP, Gang, Group, Kind, NotYet, Object, Workload, plugin

GENERATED_PREFIX = 58  # how much of generateName the API server keeps


@plugin(Kind("run.ai", "v1", "RunaiJob", plural="runaijobs", fields=["spec.parallelism"]), reads=[POD_GROUP])
def runai_job(_: Workload) -> Gang:
    return Gang()


@runai_job.group
def _group(workload: Workload, pod: Object) -> Group:
    job = workload.owner
    if workload.settings.search_legacy_groups:
        named_after = pod.name if job.integer("spec.parallelism", 1) > 1 else job.name
        if named_after and workload.cluster.get(POD_GROUP, legacy := f"pg-{named_after}-{job.uid}"):
            return Group(name=legacy)
    # A generated suffix has no dash, so it does not matter that it is unknown at admission.
    stem, dash, _ = (pod.name or pod.generate_name[:GENERATED_PREFIX]).rpartition("-")
    if not dash and not pod.name:
        raise NotYet("the group is named after the pod, which has no name yet")
    return Group(name=f"pg-{stem if dash else pod.name}-{job.uid}")
