"""Previews of wrappers that hold their workload, of kinds with their own templates, and of gangs across workloads."""

import pytest
import yaml

from kubeio.errors import ConfigurationError
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.inspect.explain.previews import from_manifests
from tests.support.deciding import decider_with
from tests.support.objects import CONTAINERS, QUEUE, WHOLE, parallel_set, part, pod, pytorch, sized_job, workload

DECIDER = decider_with()
TEMPLATE = {"spec": {"schedulerName": "kai-scheduler", "containers": CONTAINERS}}
RAY_CLUSTER = {
    "headGroupSpec": {"template": TEMPLATE},
    "workerGroupSpecs": [{"groupName": "gpu", "replicas": 2, "minReplicas": 2, "template": TEMPLATE}],
}
TRAINER = "trainer.kubeflow.org/v1alpha1"


def manifest(api_version, kind, spec, name="top"):
    metadata = {"name": name, "labels": {QUEUE: "team-a"}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def runtime(kind="ClusterTrainingRuntime", **spec):
    step = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    jobs = [{"name": "node", "template": {"metadata": step, "spec": {"template": TEMPLATE}}}]
    spec = {"mlPolicy": {"numNodes": 2}, "template": {"spec": {"replicatedJobs": jobs}}} | spec
    return manifest(TRAINER, kind, spec, "torch")


def train_job(kind=None, **trainer):
    return manifest(TRAINER, "TrainJob", {"runtimeRef": {"name": "torch", "kind": kind}, "trainer": trainer})


def role(name, size):
    return {"name": name, "spec": {"leaderWorkerTemplate": {"size": size, "workerTemplate": TEMPLATE}}}


def app_wrapper(*templates):
    components = [{"template": each} for each in templates]
    return manifest("workload.codeflare.dev/v1beta2", "AppWrapper", {"components": components})


def previewed(*manifests):
    return from_manifests(DECIDER, manifests, "team", None)


def pods_needed(group):
    spec = group["spec"]
    return sum(each.get("minMember", 0) for each in spec.get("subGroups", ())) or spec["minMember"]


SPARK = {role: {"template": TEMPLATE} for role in ("driver", "executor")}
PREVIEWS = {
    "a TrainJob's own size": ([train_job(numNodes=4), runtime()], [4]),
    "its runtime's size": ([runtime(), train_job()], [2]),
    "a runtime of the namespace": ([train_job("TrainingRuntime", numNodes=3), runtime("TrainingRuntime")], [3]),
    "AppWrapper": (
        [app_wrapper(workload("PyTorchJob", "fit", pytorch(2)), workload("ConfigMap", "a"), pod(name="b"))],
        [3, 1],
    ),
    "RayCronJob": ([manifest("ray.io/v1", "RayCronJob", {"jobTemplate": {"rayClusterSpec": RAY_CLUSTER}})], [3]),
    "DisaggregatedSet": (
        [manifest("disaggregatedset.x-k8s.io/v1", "DisaggregatedSet", {"roles": [role("a", 2), role("b", 4)]})],
        [2, 4],
    ),
    "SparkApplication": ([manifest("sparkoperator.k8s.io/v1beta2", "SparkApplication", SPARK)], [1]),
    "ScheduledSparkApplication": (
        [manifest("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication", {"template": SPARK})],
        [1],
    ),
    "Rollout": ([manifest("argoproj.io/v1alpha1", "Rollout", {"replicas": 3, "template": TEMPLATE})], [1]),
    "an annotated CloneSet": (
        [workload("CloneSet", "a", {"replicas": 3, "template": TEMPLATE}, annotations=WHOLE, labels={QUEUE: "team-a"})],
        [3],
    ),
    "Grove copies the set's queue": (
        [
            manifest(
                "grove.io/v1alpha1",
                "PodCliqueSet",
                {"template": {"cliques": [{"name": "a", "spec": {"replicas": 2, "podSpec": TEMPLATE["spec"]}}]}},
            )
        ],
        [2],
    ),
}


@pytest.mark.parametrize(("manifests", "sizes"), PREVIEWS.values(), ids=PREVIEWS)
def test_it_has_its_gangs_in_the_queue_of_the_top_object(manifests, sizes):
    explanation = previewed(*manifests)
    groups = explanation.as_json()["podGroups"]
    assert [(pods_needed(each), each["spec"]["queue"]) for each in groups] == [(size, "team-a") for size in sizes]
    assert not explanation.failed


@pytest.mark.parametrize(
    ("manifests", "words", "failed"),
    [
        ([train_job()], "takes its pods from the ClusterTrainingRuntime torch; add that", False),
        ([train_job("Runtime"), runtime()], "set it to ClusterTrainingRuntime or TrainingRuntime", True),
        ([train_job(numNodes="many"), runtime()], "spec.trainer.numNodes", True),
        ([app_wrapper({"kind": "Job"})], "apiVersion", True),
        ([app_wrapper()], "only wraps a workload", False),
        ([workload("Rollout", "a", {"workloadRef": {"name": "web"}})], "from the Deployment web; add that", False),
    ],
    ids=range(6),
)
def test_what_cannot_be_previewed_says_why(manifests, words, failed):
    explanation = previewed(*manifests)
    assert (words in explanation.ungrouped[0].reason, explanation.failed, explanation.groups) == (True, failed, [])


def test_a_runtime_alone_gets_no_gang():
    explanation = previewed(runtime())
    assert (explanation.groups, "make no pods until a workload uses them" in explanation.notes[0]) == ([], True)


def test_a_gang_across_workloads_is_previewed_from_its_parts_and_names_a_missing_role():
    trainer, store = sized_job("a", 2, **part("trainer")), parallel_set("b", 2, **part("store"))
    whole, half = previewed(trainer, store).as_json(), previewed(trainer).as_json()
    (group,) = whole["podGroups"]
    assert (pods_needed(group), len(group["metadata"]["ownerReferences"])) == (4, 2)
    assert whole["groups"][0]["waitingFor"] == []
    assert half["groups"][0]["waitingFor"] == ["a part that is not in the input: the role store has 0 of 2 pods"]


def test_a_kustomization_in_a_folder_is_passed_over_with_a_note(tmp_path):
    job, notes = sized_job("a", 2), []
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    (tmp_path / "kustomization.yaml").write_text("resources: [job.yaml]\n")
    assert read_manifests([str(tmp_path)], notes=notes) == [job]
    assert "kubectl kustomize" in notes[0]
    with pytest.raises(ConfigurationError, match="is no manifest; build it first"):
        read_manifests([str(tmp_path / "kustomization.yaml")])
