"""A workload keeps a group that an earlier grouper gave it in another form, and only such a workload does."""

import pytest

from grouper import api
from grouper.cluster.snapshot import Snapshot
from grouper.decision.decide import Decider
from grouper.hub import Registration
from grouper.preview import identified
from tests.support.deciding import decide, decider_with, installed, shape
from tests.support.grouping import usual_name
from tests.support.objects import WHOLE, job_labels, parallel_set, pod, pytorch, replicated_job, workload


def made(manifest):
    return identified(manifest, "default")


def flat_group(name, *members, target="kai"):
    """The group, and a pod in it for each of these owners."""
    group = workload("PodGroup", name, {"minMember": 1})
    if target == "volcano":
        group["apiVersion"] = "scheduling.volcano.sh/v1beta1"
    marks = {"pod-group-name": name, "podmuster.io/group": name}
    return [group, *(pod(owner, f"{owner['metadata']['name']}-0", annotations=marks) for owner in members)]


TOP = made(workload("Simulation", "experiment"))
BETWEEN = made(workload("Simulation", "step", owner=TOP))


@pytest.mark.parametrize("target", ["kai", "volcano"])
@pytest.mark.parametrize("above", [[TOP], [BETWEEN, TOP]], ids=["siblings", "below one more unknown owner"])
class TestAnOwnerWithSeveralChildren:
    def fit(self, above, target, *members):
        job = made(workload("PyTorchJob", "fit", pytorch(7), above[0]))
        members = [job if each == "itself" else each for each in members]
        cluster = [*members, *flat_group(usual_name(TOP), *members, target=target)]
        return decide(job, *above, cluster=cluster, target=target).desired.gang.min_member

    def test_a_sibling_in_the_default_group_leaves_the_gang_alone(self, above, target):
        assert self.fit(above, target, made(workload("StatefulSet", "db", owner=above[0]))) == 8

    def test_so_do_the_owners_own_pods_and_a_sibling_of_the_same_kind(self, above, target):
        earlier = made(workload("PyTorchJob", "earlier", pytorch(7), above[0]))
        assert self.fit(above, target, above[0], earlier) == 8

    def test_a_child_whose_own_pods_are_in_the_flat_group_stays_there(self, above, target):
        assert self.fit(above, target, made(workload("StatefulSet", "db", owner=above[0])), "itself") == 1


def test_a_siblings_default_group_does_not_hide_gang_annotations():
    db = made(parallel_set("db", 1, owner=TOP))
    job = workload("Job", "fit", {"parallelism": 3}, annotations=WHOLE)
    assert decide(job, TOP, cluster=[db, *flat_group(usual_name(TOP), db)]).log_fields()["min_member"] == 3


def job_set(order):
    jobs = [replicated_job("first", parallelism=2), replicated_job("second")]
    return made(workload("JobSet", "run", {"replicatedJobs": jobs, "startupPolicy": {"startupPolicyOrder": order}}))


@pytest.mark.parametrize(
    ("order", "stored", "kept"),
    [("AnyOrder", "", ""), ("AnyOrder", "-first", ""), ("InOrder", "-first", "-second"), ("InOrder", "", "-second")],
)
def test_a_job_set_with_a_flat_group_stays_flat(order, stored, kept):
    owner = job_set(order)
    decision = decide(owner, member=pod(labels=job_labels("second")), cluster=flat_group(usual_name(owner) + stored))
    assert (decision.desired.name, shape(decision), decision.leaf) == (usual_name(owner) + kept, {"": 1}, None)


def test_a_plugin_that_replaces_a_built_in_one_is_not_corrected():
    @api.plugin(api.Kind("jobset.x-k8s.io", "*", "JobSet"), overrides=True)
    def job_set_of_acme(_):
        return api.Gang(5)

    job_set_of_acme.name, owner = "job_set", job_set("AnyOrder")
    decider = Decider(decider_with().targets, [*installed(), Registration(job_set_of_acme, "acme")])
    reader = Snapshot(decider.hub, [owner, *map(made, flat_group(usual_name(owner)))])
    assert shape(decider.decide(decider.hub.project(made(pod(owner))), decider.targets[0], reader)) == {"": 5}


@pytest.mark.parametrize(("parallelism", "named_after"), [(1, "train"), (2, "train-0-abcde")])
@pytest.mark.parametrize("searches", [True, False])
def test_a_runai_job_keeps_its_old_group_unless_the_search_is_off(parallelism, named_after, searches):
    job = made({"apiVersion": "run.ai/v1", "kind": "RunaiJob", "metadata": {"name": "train"}})
    job["spec"], uid = {"parallelism": parallelism}, job["metadata"]["uid"]
    old, settings = f"pg-{named_after}-{uid}", api.Settings(search_legacy_groups=searches)
    decision = decide(job, member=pod(name="train-0-abcde"), cluster=flat_group(old), plugins=settings)
    assert decision.desired.name == (old if searches else f"pg-train-0-{uid}")


@pytest.mark.parametrize(
    ("target", "marks", "owner"),
    [
        ("kai", [{"pod-group-name": "pg-a"}, {"pod-group-name": "pg-b"}], "Pod"),
        ("kai", [{"pod-group-name": "pg-a"}, {"pod-group-name": "pg-a"}], "Revision"),
        ("volcano", [{"podmuster.io/own-group": "default/pg-a"}], "Pod"),
        ("volcano", [{}], "Revision"),
    ],
)
def test_a_revision_whose_pods_have_a_group_each_goes_on_so(target, marks, owner):
    labels = {"serving.knative.dev/revision": "v1"}
    siblings = [pod(name=f"v1-{index}", labels=labels, annotations=each) for index, each in enumerate(marks)]
    chain = workload("Revision", "v1"), workload("Service", "web")
    assert decide(*chain, member=pod(labels=labels), cluster=siblings, target=target).desired.owner.kind == owner
