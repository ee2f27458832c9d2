from podmuster.sandbox.simulation import POD_GROUPS
from tests.node.stories.user import job, whole_gpus
from tests.support.cluster import name_of

UNTIL_TOLD = "until [ -e /done ]; do sleep 0.2; done"


async def test_a_gang_starts_whole_and_completes(release, user):
    gang = job("gang", 3, resources=whole_gpus(1), script=UNTIL_TOLD)
    gang["metadata"]["annotations"] = {"podmuster.io/min-member": "all"}
    created = await user.create(gang)
    pods = await user.running("gang", 3)
    assert [group["spec"]["minMember"] for group in await user.list(POD_GROUPS)] == [3]
    for pod in pods:
        await user.kubectl("exec", name_of(pod), "--", "touch", "/done", check=False)  # its end may cut the exec short
    await user.completes(created)
