"""One label takes a namespace on."""

import pytest

from grouper.admission.hooks import CONFIGURATION
from kubeio.errors import ApiError
from kubeio.resources import MUTATING_WEBHOOKS, NAMESPACES
from podmuster.sandbox.control_plane import free_port
from tests.support.cluster import annotations_of, eventually
from tests.support.grouping import grouped
from tests.support.objects import WHOLE, pod, sized_job

LABEL, DEFAULT = "podmuster.io/scheduler", "default-scheduler"
DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "logs", "uid": "u"}
LEFT_ALONE = [
    pod(scheduler="theirs"),
    pod(scheduler=DEFAULT, labels={LABEL: DEFAULT}),
    pod(scheduler=DEFAULT, spec={"nodeName": "node-1"}),
    pod(scheduler=DEFAULT, ownerReferences=[DAEMON_SET]),
]


async def scheduler_of(space, new=None):
    """Or why the pod is refused."""
    try:
        return (await space.create(new or pod(scheduler=DEFAULT), dryRun="All"))["spec"]["schedulerName"]
    except ApiError as error:
        return str(error)


async def label(space, value, outcome):
    async def has_effect():
        return outcome in await scheduler_of(space)

    await space.client.patch(NAMESPACES, ("", space.namespace), {"metadata": {"labels": {LABEL: value}}})
    await eventually(has_effect)


async def test_pods_that_name_no_scheduler_get_the_namespaces_with_their_gang_and_their_share(space, start_grouper):
    async with start_grouper("--gpu-sharing-enabled", "--volcano-scheduler-name=volcano"):
        await label(space, "kai-scheduler", "kai-scheduler")
        job = await space.create(sized_job("fit", 3, annotations=WHOLE))
        member = await space.create(pod(job, scheduler=DEFAULT, annotations={"gpu-fraction": "0.5"}))
        await grouped(space, member, minMember=3)
        assert "runai/shared-gpu-configmap" in annotations_of(member)
        assert [await scheduler_of(space, each) for each in LEFT_ALONE] == ["theirs", DEFAULT, DEFAULT, DEFAULT]
        await label(space, "volcano", "volcano")


@pytest.mark.parametrize("off", ["", DEFAULT, None])
async def test_a_name_that_is_not_served_refuses_pods_until_it_is_taken_back(space, start_grouper, off):
    async with start_grouper():
        await label(space, "volcano", "names a scheduler that podmuster does not serve; set it to kai-scheduler")
        assert await scheduler_of(space, LEFT_ALONE[0]) == "theirs"
        await label(space, off, DEFAULT)


async def test_an_outage_refuses_only_the_pods_that_would_get_the_wrong_scheduler(admin, space, start_grouper):
    async with start_grouper():
        stored = await admin.get(MUTATING_WEBHOOKS, ("", CONFIGURATION))
        for hook in stored["webhooks"]:
            hook["clientConfig"]["url"] = f"https://127.0.0.1:{free_port()}/nobody"
        await admin.replace(MUTATING_WEBHOOKS, stored)
        await label(space, "kai-scheduler", "failed calling webhook")
        assert [await scheduler_of(space, each) for each in LEFT_ALONE] == ["theirs", DEFAULT, DEFAULT, DEFAULT]
        await label(space, None, DEFAULT)
