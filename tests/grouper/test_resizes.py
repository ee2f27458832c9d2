"""An in-place resize is held to the limits of the pod's queue and its ancestors."""

import pytest

from kubeio.client import STRATEGIC_PATCH
from kubeio.errors import ApiError
from tests.support.grouping import grouped
from tests.support.objects import CONTAINERS, QUEUE, pod, workload


def with_cpus(count):
    return {"containers": [CONTAINERS[0] | {"resources": {"requests": {"cpu": str(count)}}}]}


async def test_a_pod_may_grow_only_as_far_as_its_queues_parent_allows(space, start_grouper):
    parent = await space.create(workload("Queue", "bounded", {"resources": {"cpu": {"limit": 4000}}}))
    child = await space.create(workload("Queue", "bounded-child", {"parentQueue": "bounded"}))
    await space.patch(parent, {"status": {"allocated": {"cpu": "3"}}}, "status")
    try:
        async with start_grouper() as grouper:
            member = await space.create(pod(labels={QUEUE: "bounded-child"}, spec=with_cpus(1)))
            await grouped(space, member)
            await space.bind(member)
            await grouper.rest()
            with pytest.raises(ApiError, match="the queue bounded would then have 5 cpu, and its limit is 4"):
                await space.patch(member, {"spec": with_cpus(3)}, "resize", STRATEGIC_PATCH)
            await space.patch(member, {"spec": with_cpus(2)}, "resize", STRATEGIC_PATCH)
    finally:
        for each in (child, parent):
            await space.delete(each)
