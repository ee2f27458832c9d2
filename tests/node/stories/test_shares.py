from binder.model import BIND_REQUESTS
from kubeio.quantities import parse_quantity
from kubeio.resources import EVENTS, NODES, PODS
from podmuster.sandbox.simulation import GPUS_A_NODE
from tests.node.cluster.programs import eventually
from tests.node.stories.user import deployment, job, whole_gpus
from tests.support.cluster import name_of


async def test_four_quarters_see_the_gpu_that_their_reservation_names(release, user):
    seen = await user.gpus_seen(await user.start(deployment("quarters", 4, fraction=0.25)))
    assert seen == await user.gpus_reserved() * 4
    assert len(seen) == 4
    await user.kubectl("delete", "deployment/quarters")
    await user.gpus_are_released()


async def test_a_share_may_take_the_last_cpu(admin, release, user):
    """The scheduler books no CPU for a reservation, but the kubelet counts whatever that asks for."""
    (node,) = await admin.list(NODES)
    containers = [each for pod in await admin.list(PODS) for each in pod["spec"]["containers"]]
    taken = sum(parse_quantity(each["resources"].get("requests", {}).get("cpu", 0)) for each in containers)
    left = parse_quantity(node["status"]["allocatable"]["cpu"]) - taken
    resources = {"requests": {"cpu": f"{round(left * 1000)}m"}}
    await user.completes(await user.create(job("exact-fit", fraction=0.5, resources=resources)))


async def test_a_whole_gpu_pod_gets_the_gpu_of_an_unused_reservation(release, user):
    """The scheduler counts that GPU as free. The kubelet does not, and would reject the pod."""
    await user.start(deployment("share", 1, fraction=0.5))
    await release.stop_binders()
    await user.kubectl("delete", "deployment/share", "--cascade=foreground")
    whole = await user.create(job("whole", resources=whole_gpus(GPUS_A_NODE)))

    async def is_placed():
        assert any(name_of(request).startswith("whole-") for request in await user.list(BIND_REQUESTS))

    await eventually(is_placed)
    assert len(await user.gpus_reserved()) == 1
    await release.start_binders()
    await user.completes(whole)


async def test_a_bind_that_fails_for_want_of_a_driver_says_so(release, node, user):
    node.unload_driver()
    share = await user.create(job("share", fraction=0.5))

    async def reasons():
        found = [event["message"] for event in await user.list(EVENTS) if event["reason"] == "BindingError"]
        assert found
        return found

    assert "Driver Not Loaded" in (await eventually(reasons))[0]
    await node.restore()
    await user.completes(share)
