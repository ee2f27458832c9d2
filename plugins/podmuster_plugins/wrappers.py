"""Kinds that only wrap a workload."""

from grouper.api import Kind, wrapper


def _kind(group: str, version: str, kind: str, plural: str) -> Kind:
    return Kind(group, version, kind, plural=plural, fields=())


workload_runner = wrapper("workload_runner", _kind("run.ai", "*", "WorkloadRunner", "workloadrunners"))

dynamo = wrapper(
    "dynamo",
    _kind("nvidia.com", "*", "DynamoGraphDeployment", "dynamographdeployments"),
    _kind("nvidia.com", "*", "DynamoComponentDeployment", "dynamocomponentdeployments"),
)

train_job = wrapper("train_job", _kind("trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"))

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

role_based_group = wrapper(
    "role_based_group",
    _kind("workloads.x-k8s.io", "*", "RoleBasedGroup", "rolebasedgroups"),
    _kind("workloads.x-k8s.io", "*", "RoleBasedGroupSet", "rolebasedgroupsets"),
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
