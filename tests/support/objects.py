"""Builders that leave a test's one interesting value in plain sight."""

from binder.admission.mutate import mutated, random_suffix
from binder.admission.settings import SharingSettings
from grouper.preview import reference_to

QUEUE = "kai.scheduler/queue"
MIN_MEMBER, GANG_SIZE = "podmuster.io/min-member", "podmuster.io/gang-size"
WHOLE = {MIN_MEMBER: "all"}
CONTAINERS = [{"name": "main", "image": "none"}]
MAIN = "nvidia.com/container.main"
API_VERSIONS = {
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "ConfigMap": "v1",
    "PyTorchJob": "kubeflow.org/v1",
    "TFJob": "kubeflow.org/v1",
    "MPIJob": "kubeflow.org/v2beta1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
    "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
    "RayCluster": "ray.io/v1",
    "PaddleJob": "kubeflow.org/v1",
    "Revision": "serving.knative.dev/v1",
    "Service": "serving.knative.dev/v1",
    "RayJob": "ray.io/v1",
    "Topology": "kai.scheduler/v1alpha1",
    "RayService": "ray.io/v1",
    "WorkloadRunner": "run.ai/v1alpha1",
    "Workflow": "argoproj.io/v1alpha1",
    "DynamoGraphDeployment": "nvidia.com/v1beta1",
    "PodCliqueSet": "grove.io/v1alpha1",
    "PodClique": "grove.io/v1alpha1",
    "PodGang": "scheduler.grove.io/v1alpha1",
    "PodGroup": "scheduling.run.ai/v2alpha2",
    "Queue": "scheduling.run.ai/v2",
    "LocalQueue": "kueue.x-k8s.io/v1beta2",
    "Rollout": "argoproj.io/v1alpha1",
    "CloneSet": "apps.kruise.io/v1alpha1",
    "SparkApplication": "sparkoperator.k8s.io/v1beta2",
    "RoleBasedGroup": "workloads.x-k8s.io/v1alpha2",
    "RoleInstanceSet": "workloads.x-k8s.io/v1alpha2",
    "RoleInstance": "workloads.x-k8s.io/v1alpha2",
    "StormService": "orchestration.aibrix.ai/v1alpha1",
    "RoleSet": "orchestration.aibrix.ai/v1alpha1",
    "PodSet": "orchestration.aibrix.ai/v1alpha1",
    "Karta": "run.ai/v1alpha1",
    "Simulation": "example.com/v1",
}


def _metadata(name, owner, metadata):
    naming = {"name": name} if name else {"generateName": "member-"}
    return naming | ({"ownerReferences": [reference_to(owner)]} if owner else {}) | metadata


def workload(kind, name, spec=None, owner=None, **metadata):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": CONTAINERS}}
    job = {"template": {"spec": {"restartPolicy": "Never", "containers": CONTAINERS}}}
    required = {"Job": job, "CronJob": {"schedule": "@daily", "jobTemplate": {"spec": job}}}.get(kind, {})
    if API_VERSIONS[kind] == "apps/v1":
        required = {"selector": {"matchLabels": {"app": name}}, "template": template}
    identity = {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": _metadata(name, owner, metadata)}
    return identity | {"spec": required | (spec or {})}


def pod(owner=None, name=None, scheduler="kai-scheduler", spec=None, **metadata):
    spec = {"schedulerName": scheduler, "containers": CONTAINERS} | (spec or {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata(name, owner, metadata), "spec": spec}


def whole_gpu_pod(name):
    return pod(name=name, spec={"containers": [CONTAINERS[0] | {"resources": {"limits": {"nvidia.com/gpu": "1"}}}]})


def sharing_pod(name, fraction="0.25", spec=None, **annotations):
    """As admission leaves it. Underscores in the annotations stand for dashes."""
    asked = ({"gpu-fraction": fraction} if fraction else {}) | {k.replace("_", "-"): v for k, v in annotations.items()}
    return mutated(pod(name=name, spec=spec, annotations=asked), SharingSettings(runtime_class=""), random_suffix())


def pytorch(workers, **spec):
    return {"pytorchReplicaSpecs": {"Master": {"replicas": 1}, "Worker": {"replicas": workers}}, **spec}


def role(name, index=0):
    return {"training.kubeflow.org/replica-type": name, "training.kubeflow.org/replica-index": str(index)}


def replicated_job(name, replicas=1, parallelism=1, completions=None, **more):
    sizes = {"parallelism": parallelism, "completions": completions or parallelism}
    return {"name": name, "replicas": replicas, "template": {"spec": sizes}, **more}


def job_labels(name, index=0, attempt=0):
    labels = {"replicatedjob-name": name, "job-index": index, "restart-attempt": attempt}
    return {f"jobset.sigs.k8s.io/{key}": str(value) for key, value in labels.items()}


def parallel_set(name, replicas, spec=None, **metadata):
    return workload(
        "StatefulSet", name, {"replicas": replicas, "podManagementPolicy": "Parallel"} | (spec or {}), **metadata
    )


def sized_job(name, parallelism, spec=None, **metadata):
    return workload("Job", name, {"parallelism": parallelism, "completions": parallelism} | (spec or {}), **metadata)


def part(role, roles="trainer=2,store=2", **labels):
    """The metadata of one part of the gang `run`."""
    gang = {"podmuster.io/gang": "run", "podmuster.io/role": role, QUEUE: "team-a"}
    return {"labels": gang | labels, "annotations": {"podmuster.io/gang-roles": roles}}


def karta(name, kind="Simulation", replicas=".spec.size", **gang):
    root = {
        "name": "root",
        "kind": {"group": "example.com", "version": "v1", "kind": kind},
        "statusDefinition": {"statusMappings": {}},
        "specDefinition": {"podTemplateSpecPath": ".spec.template"},
        "scaleDefinition": {"replicasPath": replicas},
    }
    spec = {
        "structureDefinition": {"rootComponent": root},
        "optimizationInstructions": {"gangScheduling": gang or {"podGroup": {"name": "all"}}},
    }
    return workload("Karta", name, spec, labels={f"run.ai/karta-{part}": value for part, value in root["kind"].items()})


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
