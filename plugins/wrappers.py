"""Kinds that only wrap a workload."""

from grouper.api import Kind, wrapper


def _kind(group: str, version: str, kind: str, plural: str) -> Kind:
    return Kind(group, version, kind, plural=plural, fields=())


workload_runner = wrapper("workload_runner", _kind("run.ai", "*", "WorkloadRunner", "workloadrunners"))

dynamo = wrapper(
    "dynamo",
    _kind("nvidia.com", "*", "DynamoGraphDeployment", "dynamographdeployments"),
    through=[_kind("nvidia.com", "*", "DynamoComponentDeployment", "dynamocomponentdeployments")],
)

train_job = wrapper("train_job", _kind("trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"))

argo_workflow = wrapper("argo_workflow", _kind("argoproj.io", "v1alpha1", "Workflow", "workflows"))

runai_workload = wrapper(
    "runai_workload",
    _kind("run.ai", "*", "TrainingWorkload", "trainingworkloads"),
    _kind("run.ai", "*", "InteractiveWorkload", "interactiveworkloads"),
    _kind("run.ai", "*", "DistributedWorkload", "distributedworkloads"),
    _kind("run.ai", "*", "InferenceWorkload", "inferenceworkloads"),
    _kind("run.ai", "*", "DistributedInferenceWorkload", "distributedinferenceworkloads"),
)
