import asyncio
import itertools
from collections import Counter

from binder.model import BIND_REQUESTS
from kubeio.resources import CONFIG_MAPS, LEASES, PODS, SECRETS
from kubeio.tasks import running
from podmuster.published import config_map_of
from podmuster.sandbox.setup import is_admitting
from podmuster.sandbox.simulation import bind_request, node
from tests.support.cluster import eventually, name_of
from tests.support.grouping import group_name, grouped, unregister
from tests.support.objects import pod
from tests.support.replicas import NAMES, Replicas
from webhook_certs.rotation import ROTATE_ANNOTATION
from webhook_certs.secret import from_data

SECRET = "podmuster", "podmuster-webhook-tls"


async def test_a_ca_rotation_a_rolling_restart_and_killed_leaders_lose_no_pod(plane, admin, space, proxy):
    made, more = [], asyncio.Event()

    async def keep_creating():
        for number in itertools.count():
            await more.wait()
            more.clear()
            made.append(await space.create(pod(name=f"pod-{number}")))  # a refusal fails the test
            replicas.drop_connections()
            await space.create(bind_request(made[-1], space.namespace))

    async def meanwhile(job):
        """Pods are created, and their requests made, for as long as `job` takes."""
        task = asyncio.ensure_future(job)
        while not task.done():
            more.set()
            await asyncio.wait([task], timeout=0.1)
        return task.result()

    async def certificates():
        return from_data((await admin.get(SECRETS, SECRET))["data"])

    async def rotated():
        now = await certificates()
        return now.phase == "steady" and now.authority != old.authority

    async def all_bound():
        requests = await space.list(BIND_REQUESTS)
        return [each.get("status") for each in requests] == [{"phase": "Succeeded"}] * len(requests)

    await space.create(node(space.namespace))
    try:
        async with Replicas(plane, admin, proxy.url, lease_seconds=6).running() as replicas, running(keep_creating()):
            await eventually(lambda: is_admitting(admin))
            log_start, old = len(plane.log("kube-apiserver").read_text()), await certificates()
            await admin.patch(SECRETS, SECRET, {"metadata": {"annotations": {ROTATE_ANNOTATION: "now"}}})
            await meanwhile(eventually(rotated))
            for name in NAMES:
                assert await meanwhile(replicas.stop(name)) == 0
                await meanwhile(replicas.start(name))
            assert "x509" not in plane.log("kube-apiserver").read_text()[log_start:]
            assert sum(bool(group_name(each)) for each in made) > len(made) * 0.9  # a dropped connection may be in use
            for command in ("grouper", "binder"):
                replicas.kill(await eventually(lambda command=command: replicas.leader(command)))
            await meanwhile(grouped(space, await space.create(pod())))
            await eventually(all_bound)
            for each in made:
                await grouped(space, each)
            await eventually(all_bound)
            assert {name_of(each) for each in await space.list(PODS) if each["spec"].get("nodeName")} >= set(
                map(name_of, made[:-1])
            )
            assert not replicas.logged("bind.failed")
            assert set(Counter(proxy.accepted("/binding")).values()) == {1}
    finally:
        await unregister(admin)
        await space.clear(BIND_REQUESTS)
        # Later tests expect a cluster in which no daemon has led.
        await admin.patch(CONFIG_MAPS, config_map_of("binder"), {"data": None})
        await space.clear(LEASES, namespace=SECRET[0])
