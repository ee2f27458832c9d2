"""Kinds that get the default group. Listing them gets them watched, and into the shipped role."""

from grouper.api import Gang, Kind, Workload, plugin


@plugin(
    Kind("apps", "v1", "StatefulSet", plural="statefulsets", fields=()),
    Kind("apps", "v1", "ReplicaSet", plural="replicasets", fields=()),
    Kind("machinelearning.seldon.io", "v1", "SeldonDeployment", plural="seldondeployments", fields=()),
    Kind("machinelearning.seldon.io", "v1alpha2", "SeldonDeployment", plural="seldondeployments", fields=()),
    Kind("kubevirt.io", "v1", "VirtualMachineInstance", plural="virtualmachineinstances", fields=()),
    Kind("workspace.devfile.io", "v1alpha2", "DevWorkspace", plural="devworkspaces", fields=()),
    Kind("kubeflow.org", "v1alpha1", "ScheduledWorkflow", plural="scheduledworkflows", fields=()),
    Kind("tekton.dev", "v1", "PipelineRun", plural="pipelineruns", fields=()),
    Kind("tekton.dev", "v1", "TaskRun", plural="taskruns", fields=()),
    through=[Kind("kubevirt.io", "v1", "VirtualMachine", plural="virtualmachines", fields=())],
    whole_chain=True,
    default_group=True,
    gang_by_annotation=True,
)
def plain(workload: Workload) -> Gang:
    return Gang(serves=workload.owner.kind in ("StatefulSet", "ReplicaSet"))
