from tests.node.stories.drain import draining
from tests.node.stories.probe import every_pod_admitted
from tests.node.stories.user import deployment


async def test_an_upgrade_from_the_last_release_disturbs_no_share(old_release, node, user):
    pods = await user.start(deployment("serve", 2, fraction=0.6))
    before, gpus = await user.lives(), await user.gpus_seen(pods)

    async with every_pod_admitted(user):
        await old_release.deploy()
        # A bind also shows that a new binder leads, and has had its look at the old reservations.
        newcomer = await user.start(deployment("newcomer", 1, fraction=0.3))

    assert set(await user.gpus_seen(newcomer)) < set(gpus)
    assert await user.gpus_seen(pods) == gpus
    after = await user.lives_now()
    assert {name: after.get(name) for name in before} == before
    assert len(await user.reservations()) == 2

    # The old release made them without an owner, and a drain refuses such pods.
    with draining() as drain:
        await drain.succeeds()
    assert await user.reservations() == []
