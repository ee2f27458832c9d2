"""Kubeflow's training jobs: TFJob, XGBoostJob, JAXJob, PaddleJob, MPIJob and PyTorchJob."""

from collections.abc import Iterator

from grouper.api import (
    JOB,
    MAX_SUBGROUPS,
    Gang,
    Group,
    Kind,
    Object,
    Remaining,
    Sample,
    StatedPolicy,
    Subgroup,
    Topology,
    Workload,
    keys,
    parse_integer,
    plugin,
)

POLICY = "spec.runPolicy.schedulingPolicy"
MIN_AVAILABLE = f"{POLICY}.minAvailable"
ELASTIC_MINIMUM = "spec.elasticPolicy.minReplicas"
ELASTIC_KINDS = ("PyTorchJob", "PaddleJob")
STATUSES = "status.replicaStatuses"
ROLE_LABEL = "training.kubeflow.org/replica-type"
INDEX_LABEL = "training.kubeflow.org/replica-index"
ROLES = {
    "TFJob": "spec.tfReplicaSpecs",
    "XGBoostJob": "spec.xgbReplicaSpecs",
    "JAXJob": "spec.jaxReplicaSpecs",
    "PaddleJob": "spec.paddleReplicaSpecs",
    "MPIJob": "spec.mpiReplicaSpecs",
    "PyTorchJob": "spec.pytorchReplicaSpecs",
}
REQUIRED_ROLES = {"XGBoostJob": "Master", "JAXJob": "Worker", "MPIJob": "Launcher"}
WORKER_TEMPLATE = "spec.pytorchReplicaSpecs.Worker.template"


def _kind(kind: str, plural: str, *fields: str, version: str = "v1") -> Kind:
    fields = POLICY, f"{ROLES[kind]}.*.replicas", *fields
    return Kind(
        "kubeflow.org",
        version,
        kind,
        plural=plural,
        fields=fields,
        progress_fields=[f"{STATUSES}.*.succeeded"],
        pod_label="training.kubeflow.org/job-name",
    )


def _replicas(job: Object) -> dict[str, int]:
    """By role in lower case, as the operators take any case. An absent count is 1, but 0 for an MPIJob's workers."""
    path = ROLES[job.kind]
    if not job.has(path):
        raise job.invalid(path, "is missing; list the job's roles there")
    roles = {name.lower(): role for name, role in job.entries(path).items()}
    if (required := REQUIRED_ROLES.get(job.kind)) and required.lower() not in roles:
        raise job.invalid(f"{path}.{required}", f"is missing, and a {job.kind} needs it; add it")
    return {
        name: role.integer("replicas", 0 if (job.kind, name) == ("MPIJob", "worker") else 1)
        for name, role in roles.items()
    }


def _minimum(job: Object) -> int:
    if job.has(MIN_AVAILABLE):
        return job.integer(MIN_AVAILABLE)
    replicas = sum(_replicas(job).values())
    return job.integer(ELASTIC_MINIMUM, replicas) if job.kind in ELASTIC_KINDS else replicas


def _stated(job: Object) -> StatedPolicy:
    policy = job.part(POLICY)
    resources = tuple((name, str(amount)) for name, amount in sorted(policy.part("minResources").data.items()))
    timeout = policy.integer("scheduleTimeoutSeconds", None)
    return StatedPolicy(policy.text("queue"), policy.text("priorityClass"), resources, timeout)


def _total(job: Object) -> int | None:
    """Only a job that states no smaller minimum is known not to be elastic."""
    is_elastic = job.has("spec.elasticPolicy") if job.kind in ELASTIC_KINDS else False
    total = sum(_replicas(job).values()) if job.has(ROLES[job.kind]) and not is_elastic else 0
    return total if total and job.integer(MIN_AVAILABLE, total) == total else None


@plugin(
    _kind("TFJob", "tfjobs", "spec.enableDynamicWorker"),
    _kind("XGBoostJob", "xgboostjobs"),
    _kind("JAXJob", "jaxjobs"),
    _kind("PaddleJob", "paddlejobs", "spec.elasticPolicy"),
)
def training_job(workload: Workload) -> Gang:
    job = workload.owner
    elastic = job.kind == "TFJob" and job.flag("spec.enableDynamicWorker")
    return Gang(_minimum(job), total=None if elastic else _total(job), stated=_stated(job))


@plugin(
    _kind("MPIJob", "mpijobs", "spec.launcherCreationPolicy"),
    _kind("MPIJob", "mpijobs", "spec.launcherCreationPolicy", version="v2beta1"),
    through=[JOB],
)
def mpi_job(workload: Workload) -> Gang:
    job = workload.owner
    if job.text("spec.launcherCreationPolicy") == "WaitForWorkersReady" and (workers := _replicas(job).get("worker")):
        return Gang(_minimum(job), upfront=workers, stated=_stated(job))
    return Gang(_minimum(job), total=_total(job), stated=_stated(job))


@plugin(_kind("PyTorchJob", "pytorchjobs", "spec.elasticPolicy", f"{WORKER_TEMPLATE}.metadata.annotations"))
def pytorch_job(workload: Workload) -> Gang:
    job = workload.owner
    minimum, counts = _minimum(job), _replicas(job)
    masters = counts.get("master", 0)
    subgroups = [Subgroup("master", masters)] if masters else []
    if "worker" in counts:
        subgroups += _workers(workload, counts["worker"], needed=max(minimum - masters, 0))
    return Gang(minimum, subgroups=subgroups, total=_total(job), stated=_stated(job))


@training_job.remaining
@mpi_job.remaining
@pytorch_job.remaining
def _not_yet_succeeded(workload: Workload, gang: Gang) -> Remaining:
    """The operators never run a replica again once it has succeeded."""
    job = workload.owner
    succeeded = {name.lower(): role.integer("succeeded", 0) for name, role in job.entries(STATUSES).items()}
    if not any(succeeded.values()):
        return {}
    left = {name: max(count - succeeded.get(name, 0), 0) for name, count in _replicas(job).items()}
    remaining: dict[str | None, int] = {None: sum(left.values())}
    for leaf in gang.leaves:
        if leaf in ("master", "worker"):
            remaining[leaf] = left[leaf]
        else:  # the status does not say in which segments the workers were, so any may have lost them all
            remaining[leaf] = max((gang.by_name[leaf].min_member or 0) - succeeded.get("worker", 0), 0)
    return remaining


def _workers(workload: Workload, workers: int, needed: int) -> Iterator[Subgroup]:
    size, topology = workload.group.params["segment_size"], workload.group.params["topology"]
    if not size or not workers:
        yield Subgroup("worker", needed)
        return
    starts = range(0, workers, size)
    if len(starts) > MAX_SUBGROUPS:
        raise workload.owner.invalid(
            keys.SEGMENT_SIZE, f"gives {len(starts)} segments; raise it to get at most {MAX_SUBGROUPS}"
        )
    yield Subgroup("worker", min_subgroups=len(starts))
    for index, start in enumerate(starts):
        minimum = min(size, workers - start) if start < needed else 0
        yield Subgroup(f"worker-{index}", minimum, parent="worker", topology=topology)


@pytorch_job.group
def _segments(workload: Workload, pod: Object) -> Group:
    template = workload.owner.part(WORKER_TEMPLATE)
    on_template = template.strings("metadata.annotations")
    holder = pod if pod.annotations.get(keys.SEGMENT_SIZE) else template if on_template.get(keys.SEGMENT_SIZE) else None
    topology = (
        Topology.segments(pod.annotations)
        .filled_from(Topology.segments(on_template))
        .filled_from(Topology(workload.owner.annotations.get(keys.TOPOLOGY, "")))
    )
    size = holder and holder.integer_annotation(keys.SEGMENT_SIZE, minimum=1)
    return Group(params={"segment_size": size, "topology": topology.if_complete() if size else None})


@pytorch_job.leaf
def _role(workload: Workload, pod: Object, gang: Gang) -> str | None:
    role = pod.labels.get(ROLE_LABEL)
    if role != "worker" or "worker" not in gang.children:
        return gang.leaf(role) if role in ("master", "worker") else None
    index = parse_integer(pod.labels.get(INDEX_LABEL))
    if index is None or index < 0:
        given = pod.labels.get(INDEX_LABEL)
        raise pod.invalid(f"the label {INDEX_LABEL}", f"is {given!r}; a worker in segments needs an index from 0 up")
    return gang.leaf(f"worker-{index // workload.group.params['segment_size']}")


@training_job.samples
@mpi_job.samples
@pytorch_job.samples
def _one_of_each_role(workload: Workload) -> Iterator[Sample]:
    job = workload.owner
    roles = job.entries(ROLES[job.kind])
    for name, role in roles.items():
        yield Sample(role.part("template"), {ROLE_LABEL: name.lower(), INDEX_LABEL: "0"})
    if not roles:
        yield Sample()
