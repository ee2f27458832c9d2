from podmuster.sandbox.simulation import GPUS_A_NODE
from tests.node.cluster.programs import eventually
from tests.node.stories.user import UNTIL_STOPPED, deployment, job, whole_gpus
from tests.support.cluster import uid_of

SHARES = 6  # enough for the binder's guard against mass loss to take notice


async def test_no_gpu_is_held_twice_after_a_reboot(release, node, user):
    """A kubelet that is back before its device plugin rejects the reservations, and restarts the pods that share."""
    await user.start(deployment("serve", SHARES, fraction=0.6))
    old = set(map(uid_of, await user.reservations()))
    assert len(old) == SHARES

    await node.lose_power()
    node.kubelet.start()

    async def reservations_are_rejected():
        left = [pod for pod in await user.reservations() if uid_of(pod) in old]
        assert all(pod["status"]["phase"] == "Failed" for pod in left)

    await eventually(reservations_are_rejected)
    await node.restore()

    async def each_share_has_its_own_reserved_gpu():
        seen = await user.gpus_seen(await user.running("serve", SHARES))
        assert sorted(seen) == sorted(filter(None, await user.gpus_reserved()))

    await eventually(each_share_has_its_own_reserved_gpu)
    whole = await user.start(job("whole", resources=whole_gpus(GPUS_A_NODE - SHARES), script=UNTIL_STOPPED))
    seen = await user.gpus_seen([*whole, *await user.running("serve", SHARES)])
    assert len(seen) == len(set(seen)) == GPUS_A_NODE
