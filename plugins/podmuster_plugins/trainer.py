"""Kubeflow Trainer's TrainJob, a wrapper. It makes a JobSet from the template of a runtime."""

from collections.abc import Iterator
from typing import Any

from grouper.api import Fields, Kind, NotYet, Object, Workload, wrapper

GROUP = "trainer.kubeflow.org"
STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
RUNTIMES = {kind: Kind(GROUP, "v1alpha1", kind) for kind in ("ClusterTrainingRuntime", "TrainingRuntime")}
OWN_GROUP_KEYS = {
    "volcano": ("annotations", "scheduling.k8s.io/group-name"),
    "coscheduling": ("labels", "scheduling.x-k8s.io/pod-group"),
}
"""Under a runtime's `podGroupPolicy`, Trainer makes a group itself, and names it on the pods in this way."""

train_job = wrapper(
    "train_job",
    Kind(GROUP, "v1alpha1", "TrainJob", plural="trainjobs", fields=(), pod_label="jobset.sigs.k8s.io/jobset-name"),
    templates=RUNTIMES.values(),
)


@train_job.contents
def _job_set(workload: Workload) -> Iterator[dict[str, Any]]:
    job = workload.owner
    kind, name = job.text("spec.runtimeRef.kind") or "ClusterTrainingRuntime", job.text("spec.runtimeRef.name")
    if kind not in RUNTIMES:
        raise job.invalid("spec.runtimeRef.kind", f"is {kind!r}; set it to {' or '.join(RUNTIMES)}")
    if (runtime := workload.cluster.get(RUNTIMES[kind], name)) is None:
        raise NotYet(f"{job} takes its pods from the {kind} {name}; add that to the input")
    patches = [each.part("trainingRuntimeSpec.template") for each in job.parts("spec.runtimePatches")]
    metadata = _merged_metadata(runtime.part("spec.template"), *patches)
    jobs = [_replicated_job(each, job, runtime, patches) for each in runtime.parts("spec.template.spec.replicatedJobs")]
    yield {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": metadata | {"name": job.name},
        "spec": runtime.part("spec.template.spec").data | {"replicatedJobs": jobs},
    }


def _replicated_job(entry: Fields, job: Object, runtime: Object, patches: list[Fields]) -> dict[str, Any]:
    own = [each for patch in patches for each in patch.parts("spec.replicatedJobs")]
    templates = [each.part("template") for each in (entry, *own) if each.text("name") == entry.text("name")]
    pod_metadata = _merged_metadata(*(each.part("spec.template") for each in templates))
    for policy, (field, key) in OWN_GROUP_KEYS.items():
        if runtime.has(f"spec.podGroupPolicy.{policy}"):
            pod_metadata[field][key] = job.name
    count = _pod_count(entry, job, runtime)
    pod = {"metadata": pod_metadata, "spec": entry.part("template.spec.template.spec").data}
    spec = entry.part("template.spec").data | {"parallelism": count, "completions": count, "template": pod}
    return entry.data | {"template": {"metadata": _merged_metadata(*templates), "spec": spec}}


def _pod_count(entry: Fields, job: Object, runtime: Object) -> int:
    nodes, is_mpi = job.integer("spec.trainer.numNodes", None), runtime.has("spec.mlPolicy.mpi")
    if is_mpi and nodes is not None and entry.text("name") == "node":
        return max(nodes - runtime.flag("spec.mlPolicy.mpi.runLauncherAsNode"), 1)
    if entry.strings("template.metadata.labels").get(STEP_LABEL) == "trainer":
        if nodes is not None and not is_mpi:
            return nodes
        if runtime.has("spec.mlPolicy"):
            return runtime.integer("spec.mlPolicy.numNodes", 1)
    return entry.integer("template.spec.parallelism", 1)


def _merged_metadata(*holders: Fields) -> dict[str, Any]:
    """The later ones win."""
    return {
        field: {key: value for each in holders for key, value in each.strings(f"metadata.{field}").items()}
        for field in ("labels", "annotations")
    }
