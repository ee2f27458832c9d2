"""Kubeflow's training jobs: TFJob, XGBoostJob, JAXJob, MPIJob and PyTorchJob."""

from collections.abc import Iterator

from grouper.api import (
    JOB,
    MOST_SUBGROUPS,
    POD,
    Gang,
    Group,
    Kind,
    Object,
    Sample,
    Subgroup,
    Topology,
    Workload,
    keys,
    parse_integer,
    plugin,
)

MIN_AVAILABLE = "spec.runPolicy.schedulingPolicy.minAvailable"
ROLE_LABEL = "training.kubeflow.org/replica-type"
INDEX_LABEL = "training.kubeflow.org/replica-index"
ROLES = {
    "TFJob": "spec.tfReplicaSpecs",
    "XGBoostJob": "spec.xgbReplicaSpecs",
    "JAXJob": "spec.jaxReplicaSpecs",
    "MPIJob": "spec.mpiReplicaSpecs",
    "PyTorchJob": "spec.pytorchReplicaSpecs",
}
REQUIRED_ROLES = {"XGBoostJob": ("Master", "Worker"), "JAXJob": ("Worker",), "MPIJob": ("Launcher", "Worker")}
WORKER_TEMPLATE = "spec.pytorchReplicaSpecs.Worker.template"


def _kind(kind: str, plural: str, *fields: str, version: str = "v1") -> Kind:
    return Kind(
        "kubeflow.org", version, kind, plural=plural, fields=(MIN_AVAILABLE, f"{ROLES[kind]}.*.replicas", *fields)
    )


def _sum_of_replicas(job: Object) -> int:
    path = ROLES[job.kind]
    if not job.has(path):
        raise job.invalid(path, "is missing; list the job's roles there")
    roles = job.entries(path)
    for role in REQUIRED_ROLES.get(job.kind, ()):
        if role not in roles:
            raise job.invalid(f"{path}.{role}", f"is missing, and a {job.kind} needs it; add it")
    return sum(role.integer("replicas", 1, minimum=1) for role in roles.values())


def _minimum(job: Object) -> int:
    return job.integer(MIN_AVAILABLE) if job.has(MIN_AVAILABLE) else _sum_of_replicas(job)


def _total(job: Object) -> int | None:
    """Only a job that states no smaller minimum is known not to be elastic."""
    counts = [role.data.get("replicas", 1) for role in job.entries(ROLES[job.kind]).values()]
    total = sum(count for count in counts if isinstance(count, int))
    return total if total and job.integer(MIN_AVAILABLE, total) == total else None


@plugin(
    _kind("TFJob", "tfjobs", "spec.enableDynamicWorker"),
    _kind("XGBoostJob", "xgboostjobs"),
    _kind("JAXJob", "jaxjobs"),
)
def training_job(workload: Workload) -> Gang:
    job = workload.owner
    elastic = job.kind == "TFJob" and job.flag("spec.enableDynamicWorker")
    return Gang(_minimum(job), total=None if elastic else _total(job))


@plugin(
    _kind("MPIJob", "mpijobs", "spec.launcherCreationPolicy"),
    _kind("MPIJob", "mpijobs", "spec.launcherCreationPolicy", version="v2beta1"),
    through=[JOB],
    reads=[POD],
)
def mpi_job(workload: Workload) -> Gang:
    job, minimum = workload.owner, _minimum(workload.owner)
    if job.text("spec.launcherCreationPolicy") != "WaitForWorkersReady":
        return Gang(minimum, total=_total(job))
    launchers = workload.cluster.labelled(POD, _launcher_labels(job))
    if workload.group.params["is_launcher"] or any(not launcher.terminating for launcher in launchers):
        return Gang(minimum)
    return Gang(max(minimum - job.integer("spec.mpiReplicaSpecs.Launcher.replicas", 1), 0))


@mpi_job.group
def _mpi_group(workload: Workload, pod: Object) -> Group:
    # A launcher under admission is in no list yet.
    return Group(params={"is_launcher": _launcher_labels(workload.owner).items() <= pod.labels.items()})


def _launcher_labels(job: Object) -> dict[str, str]:
    return {"training.kubeflow.org/job-name": job.name, "training.kubeflow.org/job-role": "launcher"}


@plugin(_kind("PyTorchJob", "pytorchjobs", "spec.elasticPolicy", f"{WORKER_TEMPLATE}.metadata.annotations"))
def pytorch_job(workload: Workload) -> Gang:
    job, path = workload.owner, ROLES["PyTorchJob"]
    minimum = _minimum(job)
    if not job.has(path):
        raise job.invalid(path, "is missing; list the job's roles there")
    if not job.has(MIN_AVAILABLE):
        minimum = job.integer("spec.elasticPolicy.minReplicas", minimum)
    counts = {name: role.integer("replicas", 1) for name, role in job.entries(path).items()}
    masters = counts.get("Master", 0)
    subgroups = [Subgroup("master", masters)] if masters else []
    if "Worker" in counts:
        subgroups += _workers(workload, counts["Worker"], needed=max(minimum - masters, 0))
    return Gang(minimum, subgroups=subgroups, total=None if job.has("spec.elasticPolicy") else _total(job))


def _workers(workload: Workload, workers: int, needed: int) -> Iterator[Subgroup]:
    size, topology = workload.group.params["segment_size"], workload.group.params["topology"]
    if not size or not workers:
        yield Subgroup("worker", needed)
        return
    starts = range(0, workers, size)
    if len(starts) > MOST_SUBGROUPS:
        raise workload.owner.invalid(
            keys.SEGMENT_SIZE, f"gives {len(starts)} segments; raise it to get at most {MOST_SUBGROUPS}"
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
    waits = job.text("spec.launcherCreationPolicy") == "WaitForWorkersReady"
    caveat = "the minimum grows by the launcher once the workers are ready" if waits else ""
    roles = job.entries(ROLES[job.kind])
    for name, role in roles.items():
        yield Sample(role.part("template"), {ROLE_LABEL: name.lower(), INDEX_LABEL: "0"}, caveat=caveat)
    if not roles:
        yield Sample()
