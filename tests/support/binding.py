"""The real binder, in this process and under its shipped role, with the other actors played by the test."""

import asyncio
import contextlib
import uuid
from dataclasses import replace

from binder import keys
from binder.app import Binder
from binder.containers import maps_of
from binder.keys import group_labels
from binder.model import BIND_REQUESTS, Node
from binder.outcome import COMPONENT
from binder.reservations import manifest
from binder.settings import BinderSettings
from binder.timings import BinderTimings
from kubeio.client import connect
from kubeio.errors import Conflict, NotFound
from kubeio.events import Recorder
from kubeio.resources import CONFIG_MAPS, NODES, PODS, key_of
from kubeio.tasks import running
from podmuster import roles
from podmuster.sandbox.setup import account_token
from podmuster.sandbox.simulation import bind_request, node
from tests.support.cluster import annotations_of, eventually, labels_of, name_of, result_of
from tests.support.objects import sharing_pod

QUICK = BinderSettings(base_delay=0.02, max_delay=0.2, eviction_delay=0.05)
RESERVATIONS = QUICK.reservations.namespace


def new_group():
    return str(uuid.uuid4())


def condition(pod):
    return next((each["status"] for each in pod["status"].get("conditions", ()) if each["type"] == "PodBound"), None)


class Stage:
    """A node, a namespace, and a binder that can be stopped and started."""

    def __init__(self, space, proxy):
        self.space, self.proxy, self.admin = space, proxy, space.client
        self.node = f"node-{space.namespace}"
        self.agent_answers = True
        self.settings, self.timings = QUICK, BinderTimings()
        self.binder = self._task = None

    @contextlib.asynccontextmanager
    async def set(self):
        stored = await self.space.create(node(self.node))
        self._token = await account_token(self.admin, roles.BINDER)
        try:
            yield self
        finally:
            await self.stop()
            await self.space.clear(BIND_REQUESTS, PODS, CONFIG_MAPS)
            await self.space.clear(PODS, namespace=RESERVATIONS)
            await self.admin.request("DELETE", NODES.path(name=name_of(stored)))

    def launch(self):
        self.binder, self._task = None, asyncio.create_task(self.run_a_binder())

    async def start(self, **settings):
        self.settings = replace(self.settings, **settings)
        self.launch()
        await eventually(lambda: bool(self.binder and self.binder.started))

    @property
    def has_stopped(self):
        return self._task.done()

    async def run_a_binder(self):
        async with connect(self.proxy.credentials(self._token)) as client:
            self.events = Recorder(client, COMPONENT)
            self.binder = Binder(client, self.settings, self.events, self.timings)
            async with running(self.events.run()):
                await self.binder.run()

    def crash(self):
        self._task.cancel()

    async def stop(self):
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def soon(self, check):
        async def after_the_agent():
            await self.play_agent()
            return await result_of(check)

        return await eventually(after_the_agent)

    async def rest(self):
        """Returns once the binder has seen all that is stored, and has nothing left to do."""

        async def caught_up():
            assert self.binder.at_rest  # this costs no request, so it comes first too
            cluster = self.binder.cluster
            for cache in (cluster.pods, cluster.requests):
                stored = {
                    key_of(each): each["metadata"]["resourceVersion"]
                    for each in await self.admin.list(cache.resource)
                    if cache.project(each)
                }
                assert stored == {key: cache.version(key) for key in cache.keys()}
            return self.binder.at_rest and not self.events.busy

        await self.soon(caught_up)

    async def play_agent(self):
        for reservation in await self.reservations() if self.agent_answers else ():
            metadata = reservation["metadata"]
            if metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
                # The server marks a pod and then removes it, and stops in between if its client crashes. A kubelet
                # finishes such a deletion, so this does too.
                await self.space.delete(reservation)
            elif reservation["status"]["phase"] == "Pending" and keys.DEVICE_ID not in annotations_of(reservation):
                patch = {
                    "metadata": {
                        "uid": metadata["uid"],
                        "annotations": {keys.DEVICE_ID: f"GPU-{labels_of(reservation).get(keys.GROUP)}"},
                    },
                    "status": {"phase": "Running"},
                }
                with contextlib.suppress(NotFound, Conflict):
                    await self.space.patch(reservation, patch, "status")

    async def reservations(self, group=None):
        found = await self.space.list(PODS, RESERVATIONS)
        return [each for each in found if group is None or labels_of(each).get(keys.GROUP) == group]

    async def reservation(self, group):
        async def made():
            return await self.reservations(group)

        return (await eventually(made))[0]

    async def request(self, pod, *groups, node=None, **spec):
        return await self.space.create(bind_request(pod, node or self.node, groups, **spec))

    async def submit(self, manifest, *groups, **spec):
        pod = await self.space.create(manifest)
        await self.request(pod, *groups, **spec)
        return pod

    async def run(self, manifest, *groups, **spec):
        pod = await self.submit(manifest, *groups, **spec)
        await self.ended(pod, "Succeeded")
        return await self.space.set_phase(pod, "Running")

    async def status(self, pod):
        return (await self.space.get(BIND_REQUESTS, name_of(pod)) or {}).get("status", {})

    async def ended(self, pod, phase):
        """The request's status, once it has one."""

        async def answered():
            return await self.status(pod)

        status = await self.soon(answered)
        assert status["phase"] == phase, status
        return status

    async def withdraw(self, pod):
        if request := await self.space.get(BIND_REQUESTS, name_of(pod)):
            await self.space.delete(request)

    async def maps(self, pod):
        names = maps_of(pod)
        return [await self.space.get(CONFIG_MAPS, name) for name in (names.main, names.extra)] if names else []

    async def next_devices(self):
        """Binds one more small share on the GPU group `one`, and returns the devices that its container gets."""
        member = await self.run(sharing_pod(f"probe-{new_group()}", "0.001"), "one")
        return (await self.maps(member))[0]["data"][keys.VISIBLE_DEVICES]

    async def await_devices(self, devices):
        async def are_given():
            return await self.next_devices() == devices

        await eventually(are_given)

    async def assert_rolled_back(self, pod):
        now = await self.space.read(pod)
        assert (now["spec"].get("nodeName"), group_labels(labels_of(now))) == (None, {})
        assert not any(await self.maps(pod))


async def planted(stage, group, name=None, device="GPU-old"):
    body = manifest(Node(stage.node, {}, ""), group, (), QUICK.reservations)
    body["metadata"] |= {
        "ownerReferences": [],
        "name": name or f"old-{new_group()}",
        "annotations": {keys.DEVICE_ID: device} if device else {},
    }
    return await stage.space.create(body)


async def is_evicted(stage, pod):
    return "deletionTimestamp" in (await stage.space.read(pod))["metadata"]


async def found_running(stage, name, group, **spec):
    body = sharing_pod(name, spec={"nodeName": stage.node, **spec})
    body["metadata"]["labels"] = {keys.GROUP: group}
    return await stage.space.set_phase(await stage.space.create(body), "Running")
