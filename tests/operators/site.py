"""What a story does to a cluster, and what it sees there. Every pod takes one GPU, so room is a number of pods."""

import asyncio
import contextlib

from kubeio.resources import NAMESPACES, NODES, PODS, patched
from podmuster.sandbox.setup import manifest
from podmuster.sandbox.simulation import node
from tests.operators.peers import QUEUE
from tests.support.cluster import eventually_passes, labels_of, name_of
from tests.support.commands import run
from tests.support.scheduler_view import is_bound, is_live

QUIET_SECONDS = 3
"""A scheduler that would start a pod too soon has done so by then."""
GPU = "nvidia.com/gpu"


class Site:
    """Room is a node with one GPU."""

    queue_label = "kai.scheduler/queue"

    def __init__(self, space, scheduler, host, podmuster):
        self.space, self.scheduler, self.host, self.podmuster = space, scheduler, host, podmuster
        self.nodes, self.submitted = [], []

    @contextlib.asynccontextmanager
    async def open(self):
        """The nodes stay, as Volcano places nothing while pods are bound to nodes that have gone."""
        try:
            yield
        finally:
            await self.space.client.request("DELETE", NAMESPACES.path(name=self.space.namespace))

    @contextlib.asynccontextmanager
    async def outage(self):
        """The grouper is killed, and started again afterwards."""
        plane = self.host.plane
        command = plane.processes["grouper"].args
        plane.kill("grouper")
        try:
            yield
        finally:
            plane.spawn("grouper", command)

    def template(self, part, container="main", **spec):
        """A pod template. `part` is how the story finds these pods."""
        containers = [{"name": container, "image": "none", "resources": {"limits": {GPU: "1"}}}]
        placed = {"schedulerName": self.scheduler, "nodeSelector": {"site": self.space.namespace}}
        return {"metadata": {"labels": {"part": part}}, "spec": placed | {"containers": containers} | spec}

    async def submit(self, *manifests):
        """Returns the last, which is the workload."""
        for each in manifests:
            made = await self.space.create(patched(each, {"metadata": {"labels": {self.queue_label: QUEUE}}}))
        self.submitted.append(made)
        return made

    async def add_room(self, pods):
        await self.add_nodes(pods)

    async def add_nodes(self, count):
        for _ in range(count):
            self.nodes.append(name := f"{self.space.namespace}-{len(self.nodes)}")
            await self.space.create(patched(node(name, 1), {"metadata": {"labels": {"site": self.space.namespace}}}))

    async def lose_node_of(self, member):
        """The node goes, and then its pod, as the pod garbage collector would have it."""
        await self.space.client.request("DELETE", NODES.path(name=member["spec"]["nodeName"]))
        await self.space.delete(member)

    async def lose_room_of(self, member):
        await self.lose_node_of(member)

    async def end(self, members, phase):
        for each in members:
            state = {"terminated": {"exitCode": int(phase == "Failed")}}
            container = {"name": each["spec"]["containers"][0]["name"], "image": "none", "state": state}
            await self.space.patch(each, {"status": {"phase": phase, "containerStatuses": [container]}}, "status")

    async def pods(self, part=None):
        return [each for each in await self.space.list(PODS) if part in (None, labels_of(each).get("part"))]

    async def running(self, part=None):
        return [each for each in await self.pods(part) if is_bound(each) and each["status"]["phase"] == "Running"]

    async def assert_now(self, running, waiting, part):
        live = [each for each in await self.pods(part) if is_live(each)]
        phases = [each["status"]["phase"] if is_bound(each) else "waiting" for each in live]
        expected = ["Running"] * running + ["waiting"] * waiting
        assert sorted(phases) == expected, f"of {list(map(name_of, live))}"

    async def comes_to(self, running, waiting=0, part=None):
        """Wait until just this many pods run and wait. Returns those that run."""
        await self.eventually(lambda: self.assert_now(running, waiting, part))
        return await self.running(part)

    async def rests_at(self, running, waiting=0, part=None):
        """As `comes_to`, and nothing changes for a while."""
        await self.comes_to(running, waiting, part)
        for _ in range(QUIET_SECONDS * 4):
            await asyncio.sleep(0.25)
            await self.assert_now(running, waiting, part)
        return await self.running(part)

    async def eventually(self, check):
        """A failure shows what `explain` makes of it."""
        try:
            await eventually_passes(check)
        except AssertionError as error:
            for each in self.submitted:
                subject = f"{each['kind']}/{name_of(each)}", "-n", self.space.namespace
                told = await run(*self.podmuster, "explain", *subject, "--kubeconfig", self.host.kubeconfig)
                error.add_note(told.stdout + told.stderr)
            raise


class QuotaSite(Site):
    """Room is Kueue's quota for one GPU. Nodes are never short."""

    queue_label = "kueue.x-k8s.io/queue-name"
    quota = 0

    @contextlib.asynccontextmanager
    async def open(self):
        async with super().open():
            await self.add_nodes(10)
            self.cluster_queue = await self.space.create(
                manifest("kueue.x-k8s.io/v1beta2", "ClusterQueue", self.space.namespace, spec=self._spec())
            )
            local = {"clusterQueue": self.space.namespace}
            await self.space.create(manifest("kueue.x-k8s.io/v1beta2", "LocalQueue", QUEUE, spec=local))
            yield

    def _spec(self):
        quotas = {GPU: self.quota, "cpu": 1000, "memory": "1Ti"}
        flavor = {"name": "any", "resources": [{"name": name, "nominalQuota": most} for name, most in quotas.items()]}
        return {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": list(quotas), "flavors": [flavor]}]}

    async def add_room(self, pods):
        self.quota += pods
        await self.space.patch(self.cluster_queue, {"spec": self._spec()})

    async def lose_room_of(self, member):
        await self.add_room(-1)
        await self.lose_node_of(member)
