"""Manifests for each operator. Each function gives those to submit, with the workload last."""

from podmuster.sandbox.setup import manifest
from tests.support.objects import WHOLE


def job_spec(site, part, pods, completions=None, **more):
    template = site.template(part, restartPolicy="Never")
    return {"parallelism": pods, "completions": completions or pods, "template": template, **more}


def with_metadata(workload, **metadata):
    return workload | {"metadata": workload["metadata"] | metadata}


def job(site, name, pods, completions=None, metadata=None, **more):
    made = manifest("batch/v1", "Job", name, spec=job_spec(site, name, pods, completions, **more))
    return [with_metadata(made, **metadata or {"annotations": WHOLE})]


def stateful_set(site, name, pods, metadata=None):
    spec = {"replicas": pods, "podManagementPolicy": "Parallel", "selector": {"matchLabels": {"part": name}}}
    made = manifest("apps/v1", "StatefulSet", name, spec=spec | {"template": site.template(name)})
    return [with_metadata(made, **metadata or {"annotations": WHOLE})]


def replicated_job(site, name, pods, completions=None, backoff_limit=6, **more):
    return {
        "name": name,
        "template": {"spec": job_spec(site, name, pods, completions, backoffLimit=backoff_limit)},
        **more,
    }


def job_set_of(name, *jobs, **spec):
    return [manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, spec={"replicatedJobs": list(jobs), **spec})]


def job_set(site, name, pods):
    return job_set_of(name, replicated_job(site, "driver", 1), replicated_job(site, "workers", pods - 1))


def leader_worker_set(site, name, pods, **spec):
    group = {"size": pods, "leaderTemplate": site.template("leader"), "workerTemplate": site.template("worker")}
    return [
        manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, spec={"leaderWorkerTemplate": group, **spec})
    ]


def ray_cluster(site, name, pods):
    counts = dict.fromkeys(("replicas", "minReplicas", "maxReplicas"), pods - 1)
    workers = {"groupName": "workers", "rayStartParams": {}, "template": site.template("worker"), **counts}
    spec = {"headGroupSpec": {"rayStartParams": {}, "template": site.template("head")}, "workerGroupSpecs": [workers]}
    return [manifest("ray.io/v1", "RayCluster", name, spec=spec)]


def pytorch_job(site, name, pods, **spec):
    roles = {
        role: {"replicas": count, "restartPolicy": "OnFailure", "template": site.template(role.lower(), "pytorch")}
        for role, count in {"Master": 1, "Worker": pods - 1}.items()
    }
    return [manifest("kubeflow.org/v1", "PyTorchJob", name, spec={"pytorchReplicaSpecs": roles, **spec})]


def mpi_job(site, name, pods, **spec):
    roles = {
        role: {"replicas": count, "template": site.template(role.lower())}
        for role, count in {"Launcher": 1, "Worker": pods - 1}.items()
    }
    return [manifest("kubeflow.org/v2beta1", "MPIJob", name, spec={"mpiReplicaSpecs": roles, **spec})]


def train_job(site, name, pods):
    version, step = "trainer.kubeflow.org/v1alpha1", {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    node = {
        "name": "node",
        "template": {"metadata": {"labels": step}, "spec": {"template": site.template(name, "node")}},
    }
    runtime = {"mlPolicy": {"numNodes": 1, "torch": {}}, "template": {"spec": {"replicatedJobs": [node]}}}
    spec = {"runtimeRef": {"kind": "TrainingRuntime", "name": name}, "trainer": {"numNodes": pods}}
    return [manifest(version, "TrainingRuntime", name, spec=runtime), manifest(version, "TrainJob", name, spec=spec)]


def role_based_group_of(name, **role):
    roles = [{"name": "engine", "replicas": 1, **role}]
    return [manifest("workloads.x-k8s.io/v1alpha2", "RoleBasedGroup", name, spec={"roles": roles})]


def role_based_group(site, name, pods):
    return role_based_group_of(name, leaderWorkerPattern={"size": pods, "template": site.template(name)})


def storm_service(site, name, pods, replicas=1):
    role = {"name": "engine", "replicas": replicas, "podGroupSize": pods, "stateful": True}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"roles": [role | {"template": site.template(name)}]}}
    spec = {"replicas": 1, "stateful": True, "selector": {"matchLabels": {"app": name}}, "template": template}
    return [manifest("orchestration.aibrix.ai/v1alpha1", "StormService", name, spec=spec)]


# Each of these has a first pod, and creates three more only once that is ready.


def staged_job_set(site, name):
    after = [{"name": "server", "status": "Ready"}]
    return job_set_of(name, replicated_job(site, "server", 1), replicated_job(site, "workers", 3, dependsOn=after))


def staged_leader_worker_set(site, name):
    return leader_worker_set(site, name, 4, startupPolicy="LeaderReady")


def staged_role_based_group(site, name):
    after = {"rolebasedgroup.workloads.x-k8s.io/component-depends-on": '{"startAfter": ["server"]}'}
    components = [
        {"name": "server", "size": 1, "template": site.template("server")},
        {"name": "workers", "size": 3, "template": site.template("workers"), "annotations": after},
    ]
    return role_based_group_of(name, customComponentsPattern={"components": components})
