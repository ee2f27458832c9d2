"""What each kind's group asks for as its pods come, are bound and end. The test plays the operator."""

import pytest

from grouper.api import Gang, Kind, Subgroup, plugin, pods_remaining
from grouper.hub import whole
from grouper.model.problems import PluginFault
from grouper.testing import Life, obj, pod
from podmuster_plugins.job import cron_job, job
from podmuster_plugins.jobset import job_set
from podmuster_plugins.knative import knative_service
from podmuster_plugins.kubeflow import mpi_job, pytorch_job, training_job
from podmuster_plugins.lws import leader_worker_set
from podmuster_plugins.ray import ray
from tests.support.objects import QUEUE, job_labels, pytorch, replicated_job, role

MIN_MEMBER = "kai.scheduler/batch-min-member"
EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}


def names(stem, count):
    return [f"{stem}-{index}" for index in range(count)]


def grace_period(life):
    (group,) = life.pod_groups.values()
    return group["spec"].get("stalenessGracePeriod")


@pytest.mark.parametrize(
    ("spec", "status", "remaining"),
    [
        ({"parallelism": 3, "completions": 5}, {}, None),
        ({"parallelism": 3, "completions": 5}, {"failed": 4}, None),
        ({"parallelism": 3, "completions": 5}, {"succeeded": 1}, 3),
        ({"parallelism": 3, "completions": 5}, {"succeeded": 3}, 2),
        ({"parallelism": 9, "completions": 9}, {"succeeded": 1, "failedIndexes": "1,3-5"}, 4),
        ({"parallelism": 3, "completions": 2}, {"succeeded": 3}, 0),
        ({"parallelism": 3}, {"succeeded": 1}, 0),
        ({"parallelism": 3, "completions": 5}, {"conditions": [{"type": "Failed", "status": "True"}]}, 0),
        ({"parallelism": 3, "completions": 5}, {"conditions": [{"type": "Suspended", "status": "True"}]}, None),
    ],
)
def test_the_pods_that_a_job_can_still_have(spec, status, remaining):
    assert pods_remaining(whole(obj("batch/v1", "Job", "run", spec=spec, status=status))) == remaining


@pytest.mark.parametrize("scheduled", [False, True], ids=["Job", "CronJob"])
def test_a_jobs_last_wave_needs_only_the_pods_that_are_left(scheduled):
    run = obj("batch/v1", "Job", "run", annotations={MIN_MEMBER: "3"}, spec={"parallelism": 3, "completions": 5})
    life = Life(cron_job, obj("batch/v1", "CronJob", "nightly")) if scheduled else Life(job, run)
    via = [run] if scheduled else []
    life.create(*map(pod, names("first", 3)), via=via)
    life.bind(*names("first", 3))
    life.finish(*names("first", 3))
    life.create(*map(pod, names("last", 2)), via=via)
    assert life.minimums() == {None: 3}
    life.update(run, status={"succeeded": 3})
    life.delete(*names("first", 3))
    assert (life.minimums(), life.waiting_for()) == ({None: 2}, ["the scheduler, to place 2 pods"])


class JobSetLife(Life):
    def __init__(self, *jobs, annotations=None, **spec):
        self.top = obj(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            "run",
            annotations=annotations,
            spec={"replicatedJobs": [*jobs], **spec},
        )
        self.sizes = {each["name"]: each["template"]["spec"] for each in jobs}
        super().__init__(job_set, self.top)

    def job(self, name, index=0, attempt=0):
        labels = job_labels(name, index, attempt) | {"jobset.sigs.k8s.io/jobset-name": "run"}
        return obj("batch/v1", "Job", f"{name}-{index}-{attempt}", labels=labels, spec=self.sizes[name])

    def start(self, name, *pods, index=0, attempt=0):
        labels = job_labels(name, index, attempt)
        self.create(*(pod(each, labels=labels) for each in pods), via=[self.job(name, index, attempt)])


def after(**statuses):
    return [{"name": name, "status": status} for name, status in statuses.items()]


def test_a_stage_is_listed_whole_with_its_first_pod_and_protects_those_that_run():
    life = JobSetLife(replicated_job("server", 1, 2), replicated_job("trainer", 2, 2, dependsOn=after(server="Ready")))
    life.start("server", "s0", "s1")
    life.bind("s0", "s1")
    assert (life.minimums(), grace_period(life), life.gated) == ({"server-replica-0": 2}, None, [])
    assert life.waiting_for() == ["the operator, to create the pods that come after server is Ready"]
    life.start("trainer", "t0")
    assert life.minimums() == {"server-replica-0": 2, "trainer-replica-0": 2, "trainer-replica-1": 2}
    assert (grace_period(life), life.gated) == ("-1s", ["t0"])
    life.start("trainer", "t1")
    life.start("trainer", "t2", "t3", index=1)
    assert life.waiting_for() == ["the scheduler, to place 4 pods that come after server is Ready"]
    life.bind("t0", "t1", "t2")
    assert (grace_period(life), life.gated) == ("-1s", ["t0"])
    life.bind("t3")
    assert (grace_period(life), life.waiting_for()) == (None, [])


def test_jobs_with_the_same_dependencies_are_one_stage_and_finished_ones_stay_at_zero():
    both = after(data="Complete", model="Complete")
    life = JobSetLife(
        replicated_job("data"),
        replicated_job("model"),
        replicated_job("node", 1, 2, dependsOn=both),
        replicated_job("judge", dependsOn=both[::-1]),
        replicated_job("export", dependsOn=after(node="Complete")),
    )
    for name in ("data", "model"):
        life.start(name, name)
        life.finish(name)
        life.update(life.job(name), status={"succeeded": 1})
    life.start("node", "n0")
    assert life.minimums() == {"data-replica-0": 0, "model-replica-0": 0, "node-replica-0": 2, "judge-replica-0": 1}
    assert next(iter(life.pod_groups.values()))["spec"]["minSubGroup"] == 4


def test_in_order_has_a_stage_for_each_job():
    life = JobSetLife(*map(replicated_job, "zba"), startupPolicy={"startupPolicyOrder": "InOrder"})
    for count, name in enumerate("zba", 1):
        life.start(name, name)
        assert len(life.minimums()) == count
        life.bind(name)


def test_a_restart_is_gated_and_begins_again_at_full_size_though_old_jobs_are_still_cached():
    life = JobSetLife(replicated_job("a", 2, 2))
    life.start("a", "a0", "a1")
    life.start("a", "b0", "b1", index=1)
    life.bind("a0", "a1", "b0", "b1")
    life.finish("a0", "b0", "b1")
    life.update(life.job("a"), status={"succeeded": 1})
    life.update(life.job("a", 1), status={"succeeded": 2})
    assert life.minimums() == {"a-replica-0": 1, "a-replica-1": 0}
    life.start("a", "again", attempt=1)
    assert (life.minimums(), life.gated) == ({"a-replica-0": 2, "a-replica-1": 2}, ["again"])
    assert life.waiting_for()[-1] == "the pods of the attempt before, to be deleted"


def test_one_job_that_restarts_alone_starts_whole_beside_the_others():
    life = JobSetLife(replicated_job("a", 1, 3), replicated_job("b"))
    life.start("a", *names("a", 3))
    life.start("b", "b0")
    life.bind(*names("a", 3), "b0")
    life.finish("a-0", "a-1")
    life.update(life.job("a"), status={"succeeded": 2})
    life.delete(*names("a", 3))
    life.update(life.job("a"), status=None)
    assert life.minimums()["a-replica-0"] == 1
    life.start("a", "again")
    assert (life.minimums()["a-replica-0"], grace_period(life), life.gated) == (3, "-1s", ["again"])


def test_a_lost_pod_leaves_the_group_short_and_unprotected_as_any_gang_is():
    life = JobSetLife(replicated_job("a"), replicated_job("b"))
    for name in "ab":
        life.start(name, name)
    life.bind("a", "b")
    life.fail("a")
    life.start("a", "again")
    assert (life.minimums(), grace_period(life), life.gated) == ({"a-replica-0": 1, "b-replica-0": 1}, None, [])


@pytest.mark.parametrize(
    ("on_set", "on_job", "at_first"),
    [(EXCLUSIVE, {}, 1), ({}, EXCLUSIVE, 1), (EXCLUSIVE | {"alpha.jobset.sigs.k8s.io/node-selector": "true"}, {}, 3)],
)
def test_exclusive_placement_starts_with_each_jobs_first_pod(on_set, on_job, at_first):
    slices = replicated_job("slice", 2, 3)
    slices["template"]["metadata"] = {"annotations": on_job}
    life = JobSetLife(slices, annotations=on_set)
    life.start("slice", "a0")
    life.start("slice", "b0", index=1)
    assert life.minimums() == {"slice-replica-0": at_first, "slice-replica-1": at_first}
    life.bind("a0", "b0")
    life.start("slice", "a1")
    assert life.minimums() == {"slice-replica-0": 3, "slice-replica-1": at_first}
    assert ("a1" in life.gated, grace_period(life)) == ((True, "-1s") if at_first == 1 else (False, None))


def test_growth_beside_running_pods_raises_the_minimum_once_when_all_are_bound():
    life = JobSetLife(replicated_job("a", 1, 2))
    life.start("a", "a0", "a1")
    life.bind("a0", "a1")
    life.update(life.top, spec={"replicatedJobs": [replicated_job("a", 1, 4)]})
    life.start("a", "a2", "a3")
    life.bind("a2")
    assert (life.minimums(), grace_period(life)) == ({"a-replica-0": 2}, None)
    life.bind("a3")
    assert life.minimums() == {"a-replica-0": 4}
    life.update(life.top, spec={"replicatedJobs": [replicated_job("a", 1, 3)]})
    assert life.minimums() == {"a-replica-0": 3}


def test_growth_that_races_with_the_scheduler_protects_the_pods_that_were_being_bound():
    life = JobSetLife(replicated_job("a", 1, 2))
    life.start("a", "a0", "a1")
    life.update(life.top, spec={"replicatedJobs": [replicated_job("a", 1, 4)]})
    assert (life.minimums(), grace_period(life)) == ({"a-replica-0": 4}, None)
    life.bind("a0", "a1")
    assert grace_period(life) == "-1s"


def lws_pod(index, size, group=0):
    prefix = "leaderworkerset.sigs.k8s.io"
    labels = {f"{prefix}/group-index": str(group), f"{prefix}/worker-index": str(index)}
    return pod(f"pod-{group}-{index}", labels=labels, annotations={f"{prefix}/size": str(size)})


def lws(annotations=None, startup="LeaderCreated", **template):
    spec = {"startupPolicy": startup, "leaderWorkerTemplate": template}
    return obj("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "serve", annotations=annotations, spec=spec)


@pytest.mark.parametrize(
    ("top", "full"),
    [
        (lws(startup="LeaderReady", size=4), {"leader": 1, "workers": 3}),
        (lws({"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}, size=4), {"leader": 1, "workers": 3}),
        (
            lws(None, "LeaderReady", size=4, subGroupPolicy={"subGroupSize": 2}),
            {"leader": 1, "workers": 1, "segment-1": 2},
        ),
    ],
    ids=["LeaderReady", "exclusive", "segments"],
)
def test_a_leader_is_alone_until_its_workers_exist(top, full):
    life = Life(leader_worker_set, top)
    life.create(lws_pod(0, 4))
    life.bind("pod-0-0")
    assert (life.minimums(), grace_period(life)) == ({"leader": 1}, None)
    life.create(lws_pod(1, 4))
    assert (life.minimums(), grace_period(life)) == (full, "-1s")


def test_a_replica_keeps_its_size_until_the_rollout_replaces_it():
    life = Life(leader_worker_set, top := lws(size=2))
    life.create(lws_pod(0, 2), lws_pod(1, 2))
    life.update(top, spec={"leaderWorkerTemplate": {"size": 3}})
    assert life.minimums() == {"leader": 1, "workers": 1}
    life.fail("pod-0-0", "pod-0-1")
    life.create(lws_pod(0, 3))
    assert (life.minimums(), life.gated) == ({"leader": 1, "workers": 2}, ["pod-0-0"])


def test_an_old_leader_does_not_wait_for_workers_once_the_size_is_one():
    life = Life(leader_worker_set, lws(size=1))
    life.create(lws_pod(0, 3))
    assert life.minimums() == {"leader": 1}


def test_a_late_launcher_is_counted_once_it_exists():
    spec = {
        "launcherCreationPolicy": "WaitForWorkersReady",
        "mpiReplicaSpecs": {"Launcher": {}, "Worker": {"replicas": 2}},
    }
    life = Life(mpi_job, obj("kubeflow.org/v2beta1", "MPIJob", "mpi", spec=spec))
    life.create(pod("w0"), pod("w1"))
    life.bind("w0", "w1")
    assert (life.minimums(), life.waiting_for()) == (
        {None: 2},
        ["the operator, to create the pods that follow the first ones"],
    )
    life.create(pod("launcher"))
    assert (life.minimums(), grace_period(life), life.gated) == ({None: 3}, "-1s", [])
    life.bind("launcher")
    assert grace_period(life) is None


@pytest.mark.parametrize(
    ("kind", "spec", "annotations", "expected"),
    [
        ("TFJob", {"tfReplicaSpecs": {"Chief": {}, "Worker": {"replicas": 4}}}, {}, {None: 4}),
        ("PyTorchJob", pytorch(4), {}, {"master": 1, "worker": 3}),
        ("PyTorchJob", pytorch(4), {"kai.scheduler/segment-size": "2"}, {"master": 1, "worker-0": 1, "worker-1": 1}),
    ],
)
def test_a_replica_that_has_succeeded_is_not_waited_for(kind, spec, annotations, expected):
    top = obj("kubeflow.org/v1", kind, "fit", spec=spec)
    life = Life(pytorch_job if kind == "PyTorchJob" else training_job, top)
    life.create(pod("w", labels=role("worker"), annotations=annotations))
    life.update(top, status={"replicaStatuses": {"Worker": {"succeeded": 1}}})
    assert life.minimums() == expected


def test_a_revision_without_traffic_may_shrink_below_its_minimum_scale():
    revision = obj("serving.knative.dev/v1", "Revision", "r1", annotations={"autoscaling.knative.dev/min-scale": "3"})
    life = Life(knative_service, obj("serving.knative.dev/v1", "Service", "web"))
    life.create(*(pod(name, labels={"serving.knative.dev/revision": "r1"}) for name in names("p", 3)), via=[revision])
    life.bind(*names("p", 3))
    assert life.minimums() == {None: 3}
    life.update(revision, metadata={"labels": {"serving.knative.dev/routingState": "reserve"}})
    assert life.minimums() == {None: 1}


def ray_cluster(name, **workers):
    groups = [{"groupName": group, "replicas": count} for group, count in workers.items()]
    return obj("ray.io/v1", "RayCluster", name, spec={"workerGroupSpecs": groups})


def ray_pod(name, group, cluster):
    return pod(name, labels={"ray.io/group": group, "ray.io/cluster": cluster})


def test_a_new_worker_group_of_a_running_cluster_starts_at_zero():
    life = Life(ray, cluster := ray_cluster("ray"))
    life.create(ray_pod("head", "headgroup", "ray"))
    life.bind("head")
    life.update(cluster, spec=ray_cluster("ray", gpu=2)["spec"])
    life.create(ray_pod("w0", "gpu", "ray"), ray_pod("w1", "gpu", "ray"))
    assert (life.minimums(), grace_period(life)) == ({"headgroup": 1, "gpu": 0}, None)


def test_a_pod_of_a_ray_jobs_job_runs_alone_in_its_queue():
    life = Life(ray, obj("ray.io/v1", "RayJob", "tune", labels={QUEUE: "team-b"}))
    life.create(ray_pod("submitter", "headgroup", "tune"), via=[obj("batch/v1", "Job", "tune")])
    (group,) = life.pod_groups.values()
    assert (group["metadata"]["ownerReferences"][0]["kind"], group["spec"]["queue"]) == ("Pod", "team-b")
    assert life.minimums() == {None: 1}


def test_a_services_next_cluster_gets_a_group_of_its_own_and_keeps_it_once_active():
    service = obj("ray.io/v1", "RayService", "serve", status={"activeServiceStatus": {"rayClusterName": "old"}})
    life, old, new = Life(ray, service), ray_cluster("old", small=1), ray_cluster("new", large=2)
    life.create(ray_pod("old-head", "headgroup", "old"), via=[old])
    life.bind("old-head")
    life.create(ray_pod("new-head", "headgroup", "new"), via=[new])
    life.update(service, status={"activeServiceStatus": {"rayClusterName": "new"}})
    life.create(ray_pod("new-worker", "large", "new"), via=[new])
    life.create(ray_pod("old-worker", "small", "old"), via=[old])
    assert [(life.minimums(name), life.waiting_for(name)[0][:31]) for name in life.pod_groups] == [
        ({"headgroup": 1, "small": 1}, "the scheduler, to place 1 pod"),
        ({"headgroup": 1, "large": 2}, "more members: large has 1 of 2;"),
    ]


THING = Kind("a.example", "v1", "Thing")


@pytest.mark.parametrize("with_leaves", [False, True])
def test_a_plugin_that_declares_nothing_never_leaves_a_running_group_short(with_leaves):
    @plugin(THING)
    def sized(workload):
        size = workload.owner.integer("spec.size")
        return Gang(size, subgroups=[Subgroup("all", size)] if with_leaves else [])

    sized.leaf(lambda _workload, _pod, gang: gang.leaf("all"))
    life = Life(sized, top := obj("a.example/v1", "Thing", "one", spec={"size": 2}))
    life.create(pod("a"), pod("b"))
    life.bind("a", "b")
    life.update(top, spec={"size": 5})
    assert [*life.minimums().values(), next(iter(life.pod_groups.values()))["spec"]["minMember"]] == [2, 2]


@pytest.mark.parametrize(
    ("answer", "words"), [(3, "where the remaining pods"), ({"x": 1}, "not a leaf"), ({None: -1}, "not a count")]
)
def test_a_wrong_count_of_remaining_pods_names_the_plugin(answer, words):
    @plugin(THING)
    def culprit(_):
        return Gang(2)

    culprit.remaining(lambda *_: answer)
    with pytest.raises(PluginFault, match=f"the plugin culprit .*{words}"):
        Life(culprit, obj("a.example/v1", "Thing", "one")).create(pod())
