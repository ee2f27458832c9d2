"""`podmuster explain` for groups that podmuster did not make, for pods that have ended, and what it costs."""

import json

import pytest

from podmuster.inspect.explain.related import MAX_READS
from tests.support.commands import cli
from tests.support.objects import WHOLE, parallel_set, part, pod, sized_job, workload

OPTS_OUT = {"kai.scheduler/skip-podgrouper": "true", "pod-group-name": "llm-0"}


@pytest.fixture
def explain(plane, space):
    async def said(*arguments, kubeconfig=plane.admin_kubeconfig):
        return (await cli("explain", *arguments, "-n", space.namespace, "--kubeconfig", kubeconfig, check=True)).stdout

    return said


async def test_a_group_that_its_operator_wrote_is_drawn_and_its_queue_is_checked(space, explain):
    top = await space.create(workload("PodCliqueSet", "llm"))
    clique = await space.create(workload("PodClique", "llm-0-decode", owner=top))
    leaves = [{"name": "decode", "minMember": 2}, {"name": "prefill", "minMember": 1}]
    await space.create(workload("PodGroup", "llm-0", {"minMember": 3, "queue": "typo", "subGroups": leaves}))
    labels = {"kai.scheduler/subgroup-name": "decode"}
    await space.create_all(pod(clique, name, labels=labels, annotations=OPTS_OUT) for name in "ab")
    for subject in ("podcliqueset/llm", "pod/a", "podgroups.scheduling.run.ai/llm-0"):
        drawn = await explain(subject)
        for words in ("decode  needs 2 pods, has 2", "prefill has 0 of 1", "Queue typo does not exist"):
            assert words in drawn
        assert "has no pods" not in drawn
    told = json.loads(await explain("podcliqueset/llm", "-o", "json"))
    assert [each["spec"]["subGroups"] for each in told["podGroups"]] == [leaves]
    assert [each["waitingReasons"] for each in told["groups"]] == [["Queue", "Members"]]


async def test_a_named_group_that_does_not_exist_is_the_reason(space, explain):
    await space.create(pod(name="a", annotations={"pod-group-name": "mine"}))
    assert "its PodGroup, which does not exist" in await explain("pod/a")


async def test_it_says_that_a_workload_has_finished_and_that_a_kubelet_rejected_a_pod(space, start_grouper, explain):
    async with start_grouper() as grouper:
        top = await space.create(workload("JobSet", "run", {"replicatedJobs": []}))
        rejected = await space.create(pod(await space.create(sized_job("fit", 1)), "a"))
        await space.bind(rejected)
        await grouper.rest()
    failure = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "Pod was rejected: no healthy GPU"}
    await space.patch(rejected, {"status": failure}, "status")
    await space.patch(top, {"status": {"conditions": [{"type": "Completed", "status": "True", "message": "all done"}]}})
    for subject in ("job/fit", "pod/a"):
        assert "the kubelet of node-1 rejected the pod: UnexpectedAdmissionError" in await explain(subject)
    assert "JobSet/run has finished: Completed (all done)." in await explain("jobset/run")


async def test_one_part_is_explained_with_the_whole_gang(space, start_grouper, explain):
    async with start_grouper() as grouper:
        for name, role in (("a", "trainer"), ("b", "store"), ("c", "cache")):
            await space.create(pod(await space.create(sized_job(name, 2, **part(role))), name))
        await grouper.rest()
    drawn = await explain("job/a")
    for words in ("store  needs 2 pods, has 1", "trainer has 1 of 2", "Job/c cannot join the gang run"):
        assert words in drawn


async def test_other_workloads_in_the_namespace_cost_no_request(plane, proxy, space, start_grouper, explain):
    async def requests():
        proxy.seen.clear()
        for subject in ("pod/db-0", "statefulset/db"):
            assert "needs 2 pods, has 2" in await explain(subject, kubeconfig=kubeconfig)
        return len(proxy.seen)

    kubeconfig = plane.kubeconfig("counted", plane.token, proxy.url)
    async with start_grouper() as grouper:
        db = await space.create(parallel_set("db", 2, annotations=WHOLE))
        await space.create_all(pod(db, f"db-{number}", labels={"app": "db"}) for number in range(2))
        await space.create(pod(await space.create(sized_job("first", 1))))
        await grouper.rest()
    before = await requests()
    for number in range(20):
        await space.create(pod(await space.create(sized_job(f"other-{number}", 1))))
    assert await requests() == before


async def test_a_workload_with_many_owners_below_it_is_explained_whole(space, start_grouper, explain):
    jobs = MAX_READS + 1
    spec = {"replicatedJobs": [{"name": "work", "replicas": jobs, "template": {"spec": {"parallelism": 1}}}]}
    labels, index = {"jobset.sigs.k8s.io/replicatedjob-name": "work"}, "jobset.sigs.k8s.io/job-index"
    async with start_grouper() as grouper:
        top = await space.create(workload("JobSet", "wide", spec))
        owners = await space.create_all(workload("Job", f"wide-work-{n}", owner=top) for n in range(jobs))
        await space.create_all(pod(each, labels=labels | {index: str(n)}) for n, each in enumerate(owners))
        await grouper.rest()
    assert f"the scheduler, to place {jobs} pods" in await explain("jobset/wide")
