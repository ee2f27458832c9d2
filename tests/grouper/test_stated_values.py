"""A value that someone stated beats a default, whichever pod came first. And groups that the installed KAI accepts."""

import pytest

from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.deciding import decide, shape
from tests.support.grouping import group_name, grouped, usual_name
from tests.support.objects import QUEUE, pod, pytorch, role, workload

STATED = {"priorityClassName": "high-priority", "kai.scheduler/preemptibility": "non-preemptible", QUEUE: "team-b"}
SPEC = {"priorityClassName": "high-priority", "preemptibility": "non-preemptible", "queue": "team-b"}


@pytest.mark.parametrize("order", [1, -1], ids=["the default comes first", "the default comes last"])
async def test_the_pod_that_states_a_value_sets_it_for_the_gang(space, start_grouper, order):
    async with start_grouper() as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch(1)))
        for labels in [role("master"), role("worker") | STATED][::order]:
            member = await space.create(pod(job, labels=labels))
            await grouper.rest()
        await grouped(space, member, **SPEC)
        assert not await space.events(job)


def test_an_owner_anywhere_in_the_chain_may_state_it():
    policy = decide(workload("Job", "run"), workload("CronJob", "nightly", labels=STATED)).desired.policy
    assert (policy.priority, policy.preemptibility, policy.queue) == tuple(SPEC.values())


async def test_tasks_of_one_owner_share_a_group_only_if_they_share_a_queue(space, start_grouper):
    async with start_grouper() as grouper:
        owner, pods = await space.create(workload("Simulation", "flow")), []
        for queue in ("team-a", "team-b", "team-a", "team-b"):
            pods.append(await space.create(pod(owner, labels={QUEUE: queue})))
            await grouper.rest()
            await grouped(space, pods[-1], queue=queue, minMember=1)
    assert (group_name(pods[0]), len(await space.list(POD_GROUPS))) == (usual_name(owner), 2)


@pytest.mark.parametrize(("least", "written"), [(0, 0), (1, 1)], ids=["KAI 0.18", "KAI 0.17"])
def test_a_minimum_of_0_is_written_only_if_the_crd_allows_it(least, written):
    spec = {"properties": {"minMember": {"minimum": least}}}
    version = {"name": "v2alpha2", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {"versions": [version]}}
    crd["metadata"] = {"name": "podgroups.scheduling.run.ai"}
    job = workload("Job", "fit", annotations={"kai.scheduler/batch-min-member": "0"})
    assert shape(decide(job, cluster=[crd])) == {"": written}
