"""The chart's admission policies for agents and for Topology objects, on a real API server."""

import contextlib

import pytest

from binder import keys
from hack.generate import helm_program
from kubeio.client import connect
from kubeio.errors import ApiError
from kubeio.resources import PODS, key_of
from podmuster.sandbox.setup import manifest
from tests.support.binding import RESERVATIONS, planted
from tests.support.chart import rendered
from tests.support.cluster import eventually, name_of, uid_of


@contextlib.asynccontextmanager
async def policy(space, name):
    stored = await space.create_all(each for each in await rendered(await helm_program(), {}) if name_of(each) == name)
    try:
        yield
    finally:
        for each in stored:
            await space.delete(each)


async def refusal(request):
    try:
        await request
    except ApiError as error:
        return str(error)
    return ""


async def test_an_agent_may_only_report_the_gpu_of_its_own_pod(plane, stage):
    own, other = await planted(stage, "own", device=None), await planted(stage, "other", device=None)
    bound_to = {"apiVersion": "v1", "kind": "Pod", "name": name_of(own), "uid": uid_of(own)}
    path = f"/api/v1/namespaces/{RESERVATIONS}/serviceaccounts/{own['spec']['serviceAccountName']}/token"
    token = (await stage.admin.request("POST", path, {"spec": {"boundObjectRef": bound_to}}))["status"]["token"]
    report = {"metadata": {"annotations": {keys.DEVICE_ID: "GPU-1"}}}
    async with policy(stage.space, "podmuster-agents"), connect(stage.proxy.credentials(token)) as agent:
        assert "only report" in await eventually(lambda: refusal(agent.patch(PODS, key_of(other), report)))
        for change in ({"metadata": {"labels": {keys.GROUP: "other"}}}, {"spec": {"activeDeadlineSeconds": 1}}):
            assert "only report" in await refusal(agent.patch(PODS, key_of(own), change))
        assert await refusal(agent.patch(PODS, key_of(own), report)) == ""


@pytest.mark.parametrize("second_alias", ["rack", "example.com/rack"])
async def test_a_topologys_alias_may_have_only_one_meaning(space, second_alias):
    def create(alias):
        levels = [{"nodeLabel": "example.com/rack", "alias": "rack"}, {"nodeLabel": "host", "alias": alias}]
        return space.create(manifest("kai.scheduler/v1alpha1", "Topology", "t", spec={"levels": levels}), dryRun="All")

    async with policy(space, "podmuster-topologies"):
        assert "an alias of its own" in await eventually(lambda: refusal(create(second_alias)))
        assert await refusal(create("node")) == ""
