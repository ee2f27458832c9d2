import asyncio
from functools import partial

from binder import keys
from kubeio.tasks import running
from podmuster.sandbox.simulation import POD_GROUPS
from tests.node.cluster.programs import eventually
from tests.node.stories.drain import draining
from tests.node.stories.probe import every_pod_admitted
from tests.node.stories.user import deployment, job, whole_gpus
from tests.support.cluster import annotations_of, name_of
from tests.support.objects import WHOLE


def gang(name):
    """Seven GPUs, which is one more than the shares leave."""
    made = job(name, 7, resources=whole_gpus(1))
    made["metadata"]["annotations"] = WHOLE
    return made


async def test_an_upgrade_from_the_last_release_disturbs_no_share_and_starts_no_gang_in_part(old_release, node, user):
    pods = await user.start(deployment("serve", 2, fraction=0.6))
    before, gpus = await user.lives(), await user.gpus_seen(pods)
    fit = await user.create(gang("fit"))

    async def keep_submitting():
        while True:
            late.append(await user.create(gang(f"late-{len(late)}")))
            await asyncio.sleep(3)

    # Old replicas do not serve the new paths, so a pod may have to get its group from the reconciler.
    late = []
    async with every_pod_admitted(user, [keys.MAP_PREFIX]), running(keep_submitting()):
        await old_release.deploy()
        # A bind also shows that a new binder leads, and has had its look at the old reservations.
        newcomer = await user.start(deployment("newcomer", 1, fraction=0.3))

    assert set(await user.gpus_seen(newcomer)) < set(gpus)
    assert await user.gpus_seen(pods) == gpus
    after = await user.lives_now()
    assert {name: after.get(name) for name in before} == before

    async def have_new_owners():
        owners = [each["metadata"]["ownerReferences"] for each in await user.reservations()]
        assert [[owner["kind"] for owner in each] for each in owners] == [["Namespace"]] * 2

    await eventually(have_new_owners)

    async def waits_whole(made):
        waiting = await user.pods(name_of(made))
        assert [pod["spec"].get("nodeName") for pod in waiting] == [None] * 7
        (name,) = {annotations_of(pod).get("pod-group-name") for pod in waiting}
        assert name and (await user.get(POD_GROUPS, name))["spec"]["minMember"] == 7

    for each in (fit, *late):
        await eventually(partial(waits_whole, each))
    await user.kubectl("delete", "job", *map(name_of, late))

    await user.kubectl("scale", "deployment/serve", "--replicas=0")
    await user.completes(fit)
    with draining() as drain:
        await drain.succeeds()
    assert await user.reservations() == []
