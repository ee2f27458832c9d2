"""The right result for each fault of KAI's, and for the edges that no recorded case has."""

import pytest

from grouper import api
from grouper.model.decision import Outcome
from grouper.targets.kai.pod_groups import top_owner_yaml
from tests.support.deciding import decide, installed, shape
from tests.support.objects import QUEUE, job_labels, pod, pytorch, replicated_job, role, workload

SEGMENT, MIN_MEMBER = "kai.scheduler/segment-size", "kai.scheduler/batch-min-member"


def torch(spec, name="worker", index=0, **annotations):
    return decide(workload("PyTorchJob", "fit", spec), member=pod(labels=role(name, index), annotations=annotations))


def lws(size, segment=None, index=0, policy="", kind="LeaderWorker", stated=None):
    template = {"size": size} | (
        {"subGroupPolicy": {"subGroupSize": segment, "subGroupPolicyType": kind}} if segment else {}
    )
    labels = {"leaderworkerset.sigs.k8s.io/group-index": "0", "leaderworkerset.sigs.k8s.io/worker-index": str(index)}
    top = workload("LeaderWorkerSet", "set", {"startupPolicy": policy, "leaderWorkerTemplate": template})
    annotations = {"leaderworkerset.sigs.k8s.io/size": stated} if stated else {}
    return decide(top, member=pod(labels=labels, annotations=annotations))


def kubeflow(kind, **spec):
    return decide(workload(kind, "fit", spec))


def grove(minimum):
    gang = workload("PodGang", "gang", {"podgroups": [{"name": "work", "minReplicas": minimum, "podReferences": []}]})
    return decide(workload("PodCliqueSet", "set"), member=pod(labels={"grove.io/podgang": "gang"}), cluster=[gang])


def knative(*above, **autoscaling):
    annotations = {f"autoscaling.knative.dev/{key}": value for key, value in autoscaling.items()}
    chain = workload("Revision", "a", annotations=annotations), workload("Service", "a"), *above
    return decide(*chain, member=pod(labels={"serving.knative.dev/revision": "a"}))


def ray(*workers, group="headgroup", **spec):
    return decide(
        workload("RayCluster", "ray", {"workerGroupSpecs": list(workers), **spec}),
        member=pod(labels={"ray.io/group": group}),
    )


def job_set(*jobs, **metadata):
    return decide(
        workload("JobSet", "set", {"replicatedJobs": list(jobs)}, **metadata), member=pod(labels=job_labels("a"))
    )


def job(minimum):
    return decide(workload("Job", "fit", annotations={MIN_MEMBER: minimum}))


SHAPES = {
    "absent replicas count as one": (
        lambda: torch({"pytorchReplicaSpecs": {"Master": {}, "Worker": {}}}),
        {"": 2, "master": 1, "worker": 1},
    ),
    "elastic segments are optional": (
        lambda: torch(pytorch(5, elasticPolicy={"minReplicas": 4}), **{SEGMENT: "2"}),
        {"": 4, "master": 1, "worker": -3, "worker-0": 2, "worker-1": 2, "worker-2": 0},
    ),
    "a CronJob's Job keeps its minimum": (
        lambda: decide(workload("Job", "run", annotations={MIN_MEMBER: "3"}), workload("CronJob", "nightly")),
        {"": 3},
    ),
    "a minimum of zero": (lambda: job("0"), {"": 0}),
    "a minimum is always decimal": (lambda: job("+010"), {"": 10}),
    "segments of one": (lambda: lws(3, 1), {"": 3, "segment-0": -1, "leader": 1, "segment-1": 1, "segment-2": 1}),
    "segments of one beside the leader": (
        lambda: lws(3, 1, kind="LeaderExcluded"),
        {"": 3, "leader": 1, "segment-0": 1, "segment-1": 1},
    ),
    "a segment of a leader alone": (lambda: lws(1, 1), {"": 1, "segment-0": -1, "leader": 1}),
    "a segment of the whole size": (lambda: lws(4, 4), {"": 4, "segment-0": -2, "leader": 1, "workers": 3}),
    "an absent size": (lambda: lws(None), {"": 1, "leader": 1}),
    "the size of the pod's revision": (lambda: lws(5, stated="2"), {"": 2, "leader": 1, "workers": 1}),
    "an old size below the new segments": (lambda: lws(8, 4, stated="2"), {"": 2, "leader": 1, "workers": 1}),
    "no workers": (lambda: torch(pytorch(0), "master"), {"": 1, "master": 1, "worker": 0}),
    "roles in lower case": (
        lambda: torch({"pytorchReplicaSpecs": {"master": {}, "worker": {"replicas": 2}}}),
        {"": 3, "master": 1, "worker": 2},
    ),
    "a launcher alone": (lambda: kubeflow("MPIJob", mpiReplicaSpecs={"Launcher": {}}), {"": 1}),
    "MPI workers default to none": (
        lambda: kubeflow("MPIJob", mpiReplicaSpecs={"Launcher": {}, "Worker": {}}),
        {"": 1},
    ),
    "no parameter servers": (lambda: kubeflow("TFJob", tfReplicaSpecs={"PS": {"replicas": 0}, "Worker": {}}), {"": 1}),
    "a PaddleJob": (
        lambda: kubeflow("PaddleJob", paddleReplicaSpecs={"Master": {}, "Worker": {"replicas": 3}}),
        {"": 4},
    ),
    "an elastic PaddleJob": (
        lambda: kubeflow("PaddleJob", paddleReplicaSpecs={"Worker": {"replicas": 3}}, elasticPolicy={"minReplicas": 2}),
        {"": 2},
    ),
    "replicas above maxReplicas": (
        lambda: ray({"groupName": "w", "replicas": 8, "minReplicas": 0, "maxReplicas": 4}),
        {"": 5, "headgroup": 1, "w": 4},
    ),
    "maxReplicas of zero": (lambda: ray({"replicas": 8, "maxReplicas": 0}), {"": 1, "headgroup": 1}),
    "an autoscaled minimum of zero": (
        lambda: ray({"groupName": "w", "replicas": 3, "minReplicas": 0}, enableInTreeAutoscaling=True),
        {"": 1, "headgroup": 1, "w": 0},
    ),
    "a JobSet's minimums of zero": (
        lambda: job_set(
            {"name": "a", "template": {"metadata": {"annotations": {MIN_MEMBER: "0"}}}}, annotations={MIN_MEMBER: "0"}
        ),
        {"": 0, "a": -1, "a-replica-0": 0},
    ),
    "a clique with a minimum of zero": (lambda: grove(0), {"": 0, "work": 0}),
    "Knative's older spelling": (lambda: knative(minScale="3"), {"": 3}),
    "Knative's newer spelling first": (lambda: knative(minScale="3", **{"min-scale": "2"}), {"": 2}),
    "one segment of all the workers": (lambda: lws(4, 3), {"": 4, "segment-0": -2, "leader": 1, "workers": 3}),
    "a short last segment": (lambda: lws(5, 3), {"": 5, "segment-0": -2, "segment-1": 2, "leader": 1, "workers": 2}),
    "the leader excluded": (
        lambda: lws(5, 2, kind="LeaderExcluded"),
        {"": 5, "leader": 1, "segment-0": 2, "segment-1": 2},
    ),
    "suspended workers": (
        lambda: ray({"replicas": 2, "suspend": True}, {"replicas": 2, "suspended": True}, {"replicas": 1}),
        {"": 2, "headgroup": 1, "worker-group-2": 1},
    ),
    "replicas below minReplicas": (
        lambda: ray({"groupName": "w", "replicas": 1, "minReplicas": 2, "numOfHosts": 2}),
        {"": 5, "headgroup": 1, "w": 4},
    ),
    "dependsOn": (
        lambda: job_set(replicated_job("a"), replicated_job("b", dependsOn=[{"name": "a"}])),
        {"": -2, "a": -1, "a-replica-0": 1, "b": -1, "b-replica-0": 1},
    ),
    "completions and zero replicas": (
        lambda: job_set(replicated_job("a", 1, 5, 2), replicated_job("b", 0), annotations={MIN_MEMBER: "9"}),
        {"": -1, "a": -1, "a-replica-0": 2},
    ),
}


@pytest.mark.parametrize(("decision", "expected"), SHAPES.values(), ids=SHAPES)
def test_shapes(decision, expected):
    assert shape(decision()) == expected


ERRORS = {
    "segment size zero": (lambda: torch(pytorch(4), **{SEGMENT: "0"}), SEGMENT),
    "negative segment size": (lambda: torch(pytorch(4), **{SEGMENT: "-2"}), SEGMENT),
    "negative replica index": (lambda: torch(pytorch(4), index=-1, **{SEGMENT: "2"}), "replica-index"),
    "too many segments": (lambda: torch(pytorch(10_001), **{SEGMENT: "1"}), "10001 segments"),
    "a worker past the last segment": (lambda: lws(4, 2, index=4), "past the last segment"),
    "segments that leave a worker over": (lambda: lws(6, 3, kind="LeaderExcluded"), "must divide"),
    "an unknown policy": (lambda: lws(2, policy="Later"), "spec.startupPolicy"),
    "endless replicas": (lambda: job_set(replicated_job("a", 2**31 - 1)), "at most 10000"),
    **{
        f"minimum {text!r}": (lambda text=text: job(text), MIN_MEMBER)
        for text in ("", " 1", "1_0", "-1", "٣", "2147483648")
    },
    "too many owners": (lambda: decide(*(workload("Workflow", f"w{n}") for n in range(17))), "past 16 owners"),
}


@pytest.mark.parametrize(("decision", "words"), ERRORS.values(), ids=ERRORS)
def test_errors_name_the_field(decision, words):
    result = decision()
    assert (result.outcome, result.desired) == (Outcome.INVALID, None)
    assert words in result.reason


def test_a_ray_group_in_camel_case_gets_one_valid_name_in_the_gang_and_on_the_pod():
    decision = ray(
        {"groupName": "gpuWorkers", "replicas": 2}, {"groupName": "gpuworkers", "replicas": 3}, group="gpuWorkers"
    )
    assert (shape(decision)[decision.leaf], shape(decision)["gpuworkers"]) == (2, 3)


@pytest.mark.parametrize(
    "status", [{}, {"activeServiceStatus": {"rayClusterName": ""}, "pendingServiceStatus": {"rayClusterName": "next"}}]
)
def test_a_ray_service_with_no_active_cluster_is_sized_from_the_next(status):
    cluster = workload("RayCluster", "next", {"workerGroupSpecs": [{"replicas": 2}]})
    assert shape(decide(cluster, workload("RayService", "serve") | {"status": status}))[""] == 3


def test_a_default_kind_takes_its_wrappers_terms():
    labels = {"priorityClassName": "build", "kai.scheduler/preemptibility": "non-preemptible"}
    runner = workload("WorkloadRunner", "run", labels=labels, annotations={"kai.scheduler/preemption-delay": "90s"})
    assert decide(workload("StatefulSet", "db"), runner).desired.policy[1:4] == ("build", "non-preemptible", "1m30s")


def test_an_lws_worker_is_placed_by_its_name_before_the_lws_webhook_has_run():
    top = workload(
        "LeaderWorkerSet", "set", {"leaderWorkerTemplate": {"size": 6, "subGroupPolicy": {"subGroupSize": 3}}}
    )
    assert (
        decide(top, member=pod(name="set-0-4", labels={"leaderworkerset.sigs.k8s.io/group-index": "0"})).leaf
        == "segment-1"
    )


LWS = workload("LeaderWorkerSet", "set", {"leaderWorkerTemplate": {"size": 4}})
LEADER = pod(name="set-0", labels={"leaderworkerset.sigs.k8s.io/worker-index": "0"})
WRAPPERS = [kind for each in installed() if each.plugin.gang_of is None for kind in each.plugin.kinds]


def owner_of_kind(group, kind):
    return {"apiVersion": f"{group}/v1alpha1", "kind": kind, "metadata": {"name": "top", "labels": {QUEUE: "team-b"}}}


@pytest.mark.parametrize("kind", [api.Kind("a.example", "*", "Unknown"), *WRAPPERS], ids=str)
def test_an_owner_above_a_known_kind_leaves_the_gang_and_hands_down_its_queue(kind):
    top = owner_of_kind(kind.group, kind.kind) | {"apiVersion": f"{kind.group}/{kind.version.replace('*', 'v1')}"}
    alone, below = decide(LWS, member=LEADER), decide(LWS, workload("Simulation", "between"), top, member=LEADER)
    assert (below.desired.name, shape(below)) == (alone.desired.name, {"": 4, "leader": 1, "workers": 3})
    assert below.desired.policy.queue == "team-b"


def test_a_queue_is_handed_down_to_a_source_that_is_not_the_top_owner():
    top = owner_of_kind("serving.kserve.io", "InferenceService")
    below_cron_job = decide(workload("Job", "run"), workload("CronJob", "nightly"), top)
    assert [each.desired.policy.queue for each in (knative(top), below_cron_job)] == ["team-b", "team-b"]
    assert knative(top).origins["queue"] == f"label {QUEUE} on InferenceService/top"


@pytest.mark.parametrize("lower", [workload("StatefulSet", "db"), workload("ReplicaSet", "web"), pod(name="driver")])
def test_an_unknown_owner_keeps_the_default_group_above_kinds_that_get_no_more(lower):
    decision = decide(lower, workload("Simulation", "top"))
    assert (decision.match.how, decision.desired.owner.kind) == ("default", "Simulation")


def test_each_run_of_a_cron_workflow_keeps_a_group_for_each_step():
    decision = decide(workload("Workflow", "run"), owner_of_kind("argoproj.io", "CronWorkflow"))
    assert (decision.desired.owner.kind, decision.desired.policy.queue) == ("Pod", "team-b")


def test_knative_can_be_told_to_give_each_pod_a_group():
    service, revision = (
        {
            "apiVersion": "serving.knative.dev/v1",
            "kind": kind,
            "metadata": {"name": "a", "labels": {"priorityClassName": "build"}},
        }
        for kind in ("Service", "Revision")
    )
    member = pod(labels={"serving.knative.dev/revision": "a"})
    decision = decide(revision, service, member=member, plugins=api.Settings(knative_gang_schedule=False))
    assert (decision.desired.owner.kind, decision.desired.policy.priority) == ("Pod", "inference")


@pytest.mark.parametrize(
    ("name", "written"),
    [("42", '"42"'), ("yes", '"yes"'), ("1e3", '"1e3"'), ("2030-01-02", '"2030-01-02"'), ("a-1", "a-1")],
)
def test_the_top_owner_is_described_in_yaml_that_reads_back(name, written):
    described = top_owner_yaml(decide(member=pod(name=name, uid="u-1")).desired.source)
    assert described == f'name: {written}\nuid: u-1\ngroup: ""\nversion: v1\nkind: Pod\n'


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        *[("150s", "2m30s"), ("2h", "2h0m0s"), ("0", "0s"), ("-0s", "0s"), ("2500ms", "2.5s"), ("0.25s", "250ms")],
        *[
            ("40us", "40µs"),
            ("1s1h", "1h0m1s"),
            (".5m", "30s"),
            ("+1.ns", "1ns"),
            ("-90s", "-1m30s"),
            ("100s", "1m40s"),
        ],
        *[(text, None) for text in ("", "5", "1d", "1 s", "1S", ".s", "1s\n", "٣s", "--1s", "2562048h", "1s" * 200)],
    ],
)
def test_durations(text, canonical):
    assert api.canonical_duration(text) == canonical


@pytest.mark.parametrize("target", ["kai", "volcano"])
def test_an_empty_label_hides_no_value_that_is_stated_elsewhere(target):
    job = workload("Job", "fit", labels={QUEUE: "", "priorityClassName": ""})
    member = pod(labels={QUEUE: "team-a"}, spec={"priorityClassName": "urgent"})
    assert decide(job, member=member, target=target).desired.policy[:2] == ("team-a", "urgent")


def test_an_empty_node_pool_adds_nothing_to_a_projects_queue():
    assert decide(member=pod(labels={"project": "ml", "kai.scheduler/node-pool": ""})).desired.policy.queue == "ml"


def test_a_leader_worker_set_with_hashed_groups_has_a_gang_for_each():
    lws = workload("LeaderWorkerSet", "llm", {"groupIdentity": "Hash", "leaderWorkerTemplate": {"size": 3}})

    def leader(key):
        labels = {"leaderworkerset.sigs.k8s.io/worker-index": "0", "leaderworkerset.sigs.k8s.io/group-index": key}
        chain = workload("ReplicaSet", "llm-1"), workload("Deployment", "llm"), lws
        return decide(*chain, member=pod(name=f"llm-{key}", labels=labels))

    assert [leader(key).desired.name.rpartition("-group-")[2] for key in ("9f2c", "a41b")] == ["9f2c", "a41b"]
    assert shape(leader("9f2c"))[""] == 3
