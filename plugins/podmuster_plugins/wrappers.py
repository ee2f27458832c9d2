"""Kinds that only wrap a workload."""

from collections.abc import Iterator
from typing import Any

from grouper.api import Kind, Workload, wrapper


def _kind(group: str, version: str, kind: str, plural: str) -> Kind:
    return Kind(group, version, kind, plural=plural, fields=())


workload_runner = wrapper("workload_runner", _kind("run.ai", "*", "WorkloadRunner", "workloadrunners"))

dynamo = wrapper(
    "dynamo",
    _kind("nvidia.com", "*", "DynamoGraphDeployment", "dynamographdeployments"),
    _kind("nvidia.com", "*", "DynamoComponentDeployment", "dynamocomponentdeployments"),
)

argo_workflow = wrapper(
    "argo_workflow",
    _kind("argoproj.io", "v1alpha1", "Workflow", "workflows"),
    _kind("argoproj.io", "v1alpha1", "CronWorkflow", "cronworkflows"),
)

kserve = wrapper(
    "kserve",
    _kind("serving.kserve.io", "*", "InferenceService", "inferenceservices"),
    _kind("serving.kserve.io", "*", "LLMInferenceService", "llminferenceservices"),
)

ome = wrapper("ome", _kind("ome.io", "*", "InferenceService", "inferenceservices"))

nim = wrapper(
    "nim",
    _kind("apps.nvidia.com", "*", "NIMService", "nimservices"),
    _kind("apps.nvidia.com", "*", "NIMPipeline", "nimpipelines"),
)

disaggregated_set = wrapper(
    "disaggregated_set", _kind("disaggregatedset.x-k8s.io", "*", "DisaggregatedSet", "disaggregatedsets")
)

app_wrapper = wrapper("app_wrapper", _kind("workload.codeflare.dev", "*", "AppWrapper", "appwrappers"))

ray_cron_job = wrapper("ray_cron_job", _kind("ray.io", "*", "RayCronJob", "raycronjobs"))

scheduled_spark = wrapper(
    "scheduled_spark",
    _kind("sparkoperator.k8s.io", "v1beta2", "ScheduledSparkApplication", "scheduledsparkapplications"),
)

runai_workload = wrapper(
    "runai_workload",
    _kind("run.ai", "*", "TrainingWorkload", "trainingworkloads"),
    _kind("run.ai", "*", "InteractiveWorkload", "interactiveworkloads"),
    _kind("run.ai", "*", "DistributedWorkload", "distributedworkloads"),
    _kind("run.ai", "*", "InferenceWorkload", "inferenceworkloads"),
    _kind("run.ai", "*", "DistributedInferenceWorkload", "distributedinferenceworkloads"),
)


@app_wrapper.contents
def _components(workload: Workload) -> Iterator[dict[str, Any]]:
    for component in workload.owner.parts("spec.components"):
        yield component.part("template").data


@disaggregated_set.contents
def _roles(workload: Workload) -> Iterator[dict[str, Any]]:
    """Of the first slice. The others are alike."""
    for role in workload.owner.parts("spec.roles"):
        metadata = role.part("metadata").data | {"name": f"{workload.owner.name}-{role.text('name', required=True)}"}
        yield _manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", metadata, role.part("spec").data)


@ray_cron_job.contents
def _ray_job(workload: Workload) -> Iterator[dict[str, Any]]:
    owner = workload.owner
    yield _manifest(owner.gvk.api_version, "RayJob", {"name": f"{owner.name}-run"}, owner.part("spec.jobTemplate").data)


@scheduled_spark.contents
def _application(workload: Workload) -> Iterator[dict[str, Any]]:
    owner, metadata = workload.owner, {"name": f"{workload.owner.name}-run"}
    yield _manifest(owner.gvk.api_version, "SparkApplication", metadata, owner.part("spec.template").data)


def _manifest(api_version: str, kind: str, metadata: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
