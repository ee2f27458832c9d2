from kubeio.resources import MUTATING_WEBHOOKS, PODS, VALIDATING_WEBHOOKS
from podmuster.sandbox.setup import NAMESPACE
from tests.node.cluster.programs import eventually
from tests.node.stories.user import deployment, template


async def test_shares_outlive_an_uninstall_and_new_pods_are_admitted(admin, release, user):
    pods = await user.start(deployment("serve", 2, fraction=0.5))
    before = await user.lives()

    await release.uninstall()

    async def daemons_are_gone():
        assert not await admin.list(PODS, NAMESPACE)

    await eventually(daemons_are_gone)
    assert await admin.list(MUTATING_WEBHOOKS) == await admin.list(VALIDATING_WEBHOOKS) == []
    assert await user.lives_now() == before
    assert await user.gpus_seen(pods) == await user.gpus_reserved() * 2

    # A webhook that was left behind would refuse this one, as its failure policy is Fail.
    late = template("late", fraction=0.5) | {"apiVersion": "v1", "kind": "Pod"}
    late["metadata"]["name"] = "late"
    assert await user.read(await user.create(late))
