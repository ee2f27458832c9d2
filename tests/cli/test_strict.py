"""`explain --strict -f` fails for all that would go wrong, or silently do nothing."""

import json

import pytest

from kubeio.resources import patched
from podmuster.grouper_config import GrouperConfig
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.inspect.explain.previews import from_manifests
from podmuster.sandbox.session import EXAMPLES
from podmuster.sandbox.setup import manifest
from tests.support.commands import ROOT, cli
from tests.support.objects import CONTAINERS, QUEUE, WHOLE, sized_job, workload

DECIDER = GrouperConfig(target_options={"volcano": {"scheduler_name": "volcano"}}).decider()
LABEL, QUARTER = "podmuster.io/scheduler", {"gpu-fraction": "0.25"}
WHOLE_GPU = [CONTAINERS[0] | {"resources": {"limits": {"nvidia.com/gpu": 1}}}]
RACK = {"kai.scheduler/topology": "site", "kai.scheduler/topology-required-placement": "rack"}


def job(scheduler="kai-scheduler", on_pods=None, containers=CONTAINERS, **metadata):
    template = {"metadata": on_pods or {}, "spec": {"schedulerName": scheduler, "containers": containers}}
    return patched(sized_job("fit", 4, **metadata), {"spec": {"template": template}})


def namespace(**metadata):
    return patched(manifest("v1", "Namespace", "ml"), {"metadata": metadata})


def lws(leader, worker):
    templates = {
        f"{role}Template": {"spec": {"containers": CONTAINERS} | ({"schedulerName": name} if name else {})}
        for role, name in (("leader", leader), ("worker", worker))
    }
    return workload("LeaderWorkerSet", "serve", {"leaderWorkerTemplate": {"size": 2, **templates}})


def problems(*manifests, **options):
    return from_manifests(DECIDER, manifests, "ml", None, **options).problems


@pytest.mark.parametrize(
    ("manifests", "words"),
    [
        ([job(on_pods={"annotations": {"gpu-fraction": "1.5"}})], "would be refused: the annotation gpu-fraction"),
        ([job(on_pods={"annotations": QUARTER}, containers=WHOLE_GPU)], "not both"),
        ([job(on_pods={"annotations": QUARTER}, containers=["main"])], "correct the pod template"),
        ([job(annotations=QUARTER)], "put it among the annotations of the pod template"),
        ([job(on_pods={"labels": QUARTER})], "put it among the annotations of the pod template"),
        ([job(on_pods={"annotations": {"gpu_fraction": "0.5"}})], "write gpu-fraction"),
        ([job("volcano", {"annotations": QUARTER})], "Volcano gives no share"),
        ([job(None, {"annotations": QUARTER})], "get no share"),
        ([job(annotations={"podmuster.io/min-members": "all"})], "write podmuster.io/min-member"),
        ([job(annotations={"podmuster.io/minMember": "all"})], "write podmuster.io/min-member"),
        ([job(annotations={"podmaster.io/min-member": "all"})], "write podmuster.io/min-member"),
        ([job(annotations={"podmuster.io/teleport": "on"})], "is no key of podmuster's; remove it"),
        ([job(labels={"kai.scheduler/queu": "a"})], f"write {QUEUE}"),
        ([job(labels=WHOLE)], "put it among the annotations of the workload"),
        ([job(annotations={QUEUE: "a"})], "put it among the labels"),
        ([job(annotations={"podmuster.io/min-member": "many"})], "is ignored"),
        ([job(labels={LABEL: "kai-scheduler"})], "labels of a Namespace"),
        ([job(on_pods={"labels": {LABEL: "volcano"}})], "only takes default-scheduler"),
        ([job(), namespace(annotations=WHOLE)], "of the workload"),
        ([job(on_pods={"annotations": RACK})], "put it on the workload"),
        ([job(None, annotations=WHOLE)], "--namespace-scheduler"),
        ([job("scheduler-plugins-scheduler", annotations=WHOLE)], "coscheduling.schedulerName="),
        ([job(None), namespace(labels={LABEL: "typo"})], "a scheduler that podmuster does not serve"),
        ([job(labels={QUEUE: "a"}, on_pods={"labels": {QUEUE: "b"}})], "labels conflict"),
        ([workload("StatefulSet", "fit", {"replicas": 2}, annotations=WHOLE)], "podManagementPolicy: Parallel"),
        ([lws(None, "kai-scheduler")], "get no gang"),
        ([lws("kai-scheduler", None)], "get no gang"),
        (
            [workload("Simulation", "a", {"roles": [job(on_pods={"annotations": {"gpu-memory": "2Gi"}})]})],
            "plain digits",
        ),
        ([lws("volcano", "kai-scheduler")], "neither gets the whole gang"),
    ],
)
def test_each_mistake_is_named_with_its_remedy(manifests, words):
    assert words in "\n".join(problems(*manifests))


@pytest.mark.parametrize(
    "manifests",
    [
        [job(None)],
        [job(annotations=WHOLE | RACK, labels={QUEUE: "a", "app.kubernetes.io/name": "fit", "priority": "high"})],
        [job(annotations=QUARTER, on_pods={"annotations": QUARTER})],
        [job(None, {"annotations": QUARTER}, annotations=WHOLE), namespace(labels={LABEL: "kai-scheduler"})],
        [job(None, {"labels": {LABEL: "default-scheduler"}}, annotations=WHOLE)],
        [job(labels={QUEUE: "a"}), patched(manifest("v1", "Service", "fit"), {"metadata": {"labels": {QUEUE: "a"}}})],
        *(read_manifests([str(each)]) for each in sorted(EXAMPLES.iterdir())),
    ],
)
def test_sound_manifests_have_no_problem(manifests):
    assert problems(*manifests, scheduler="kai-scheduler" if len(manifests) > 1 else "") == []


def test_the_example_karta_gives_its_gang():
    manifests = read_manifests([str(ROOT / "examples/karta" / each) for each in ("karta.yaml", "render-farm.yaml")])
    explanation = from_manifests(DECIDER, manifests, "ml", None)
    leaves = {each.name: each.min_member for each in explanation.groups[0].desired.gang.subgroups}
    assert (leaves, explanation.problems) == ({"dispatcher": 1, "painter": 4}, [])


async def test_only_strict_makes_a_problem_fail_and_a_flag_stands_for_the_namespaces_label():
    unedited = json.dumps(job(None, annotations=WHOLE))
    flags = (), ("--strict",), *(("--strict", f"--namespace-scheduler={each}") for each in ("kai-scheduler", "volcano"))
    results = [await cli("explain", "-f", "-", *each, stdin=unedited) for each in flags]
    outcomes = [(each.returncode, "get no gang" in each.stdout) for each in results]
    assert outcomes == [(0, True), (1, True), (0, False), (0, False)]
    assert "for Volcano" in results[-1].stdout
