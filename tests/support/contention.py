"""A small full cluster on the real API server. The test plays the scheduler, the kubelets and the Job controller."""

import asyncio
import contextlib
import json

from grouper import marks
from grouper.cluster.eviction import JOB_FINALIZER
from grouper.timings import GrouperTimings
from kubeio.resources import NODES, PODS, patched
from podmuster.sandbox.simulation import POD_GROUPS, node
from tests.support.cluster import annotations_of, eventually, name_of, uid_of
from tests.support.grouping import usual_name
from tests.support.objects import CONTAINERS, WHOLE, pod, sized_job

STALL = "--stall-timeout=1s"
QUICK = GrouperTimings(monitor_tick=0.05, referee_tick=0.05, group_settling=0.05)
ONE_GPU = {"containers": [CONTAINERS[0] | {"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
NEVER = {"kai.scheduler/staleness-grace-period": "-1s"}
EVICTIONS = r"^POST .*/eviction$"


class Arena:
    def __init__(self, space):
        self.space, self.nodes = space, []
        self.groups, self.scheduler = POD_GROUPS, "kai-scheduler"

    @contextlib.asynccontextmanager
    async def set(self):
        try:
            yield self
        finally:
            await self.clear_pods(self.space)
            for name in self.nodes:
                await self.space.client.request("DELETE", NODES.path(name=name))

    @staticmethod
    async def clear_pods(space):
        for each in await space.list(PODS):
            await space.patch(each, {"metadata": {"finalizers": None}})
        await space.clear(PODS)

    async def add_node(self, gpus, spec=None, **labels):
        self.nodes.append(name := f"{self.space.namespace}-{len(self.nodes)}")
        labels = {"arena": self.space.namespace} | labels
        await self.space.create(patched(node(name, gpus), {"metadata": {"labels": labels}, "spec": spec or {}}))
        return name

    def pod(self, owner, spec=None, **metadata):
        spec = ONE_GPU | {"nodeSelector": {"arena": self.space.namespace}} | (spec or {})
        return pod(owner, scheduler=self.scheduler, spec=spec, **{"finalizers": [JOB_FINALIZER]} | metadata)

    @staticmethod
    def whole_job(name, size, **metadata):
        return sized_job(name, size, **patched({"annotations": WHOLE}, metadata))

    async def job(self, name, on=(), lacks=1, space=None, member=(), size=None, **metadata):
        """A Job that needs all its pods, with one running on each of the nodes `on`."""
        space = space or self.space
        job = await space.create(self.whole_job(name, size or len(on) + lacks, **metadata))
        for where in on:
            await self.run(await space.create(self.pod(job, **dict(member))), where, space)
        await space.create_all(self.pod(job, **dict(member)) for _ in range(lacks))  # only now does its clock start
        return job

    async def run(self, member, where, space=None):
        await (space or self.space).bind(member, where)
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await self.space.patch(member, {"status": status}, "status")

    async def two_jobs(self, **young):
        """Each holds two of the four GPUs, and needs three. `a-old` ranks first, if only by its name."""
        self.left, self.right = await self.add_node(2), await self.add_node(2)
        return await self.job("a-old", [self.left] * 2), await self.job("b-young", [self.right] * 2, **young)

    async def pods(self, owner):
        found = await self.space.list(PODS, owner["metadata"]["namespace"])
        return [each for each in found if each["metadata"].get("ownerReferences", [{}])[0].get("uid") == uid_of(owner)]

    async def evicted(self, owner):
        return [each for each in await self.pods(owner) if "deletionTimestamp" in each["metadata"]]

    async def waiting(self, owner):
        return [each for each in await self.pods(owner) if "nodeName" not in each["spec"]]

    async def await_evicted(self, owner, count):
        async def are_evicted():
            return len(found := await self.evicted(owner)) == count and found

        return await eventually(are_evicted)

    async def replace_evicted(self, owner, count, **member):
        """The kubelet ends the evicted pods, and the Job controller creates others."""
        await asyncio.gather(*map(self.space.delete, await self.await_evicted(owner, count)))
        return await self.space.create_all(self.pod(owner, **member) for _ in range(count))

    async def group(self, owner):
        return await self.space.client.get(self.groups, (owner["metadata"]["namespace"], usual_name(owner)))

    async def standing(self, owner):
        group = await self.group(owner)
        return json.loads(annotations_of(group).get(marks.CONTENTION, "{}")) if group else {}

    async def await_standing(self, owner, check):
        async def holds():
            return check(standing := await self.standing(owner)) and [standing]

        return (await eventually(holds))[0]

    async def await_why(self, owner, words):
        await self.await_standing(owner, lambda standing: words in standing.get("stall", {}).get("why", ""))

    async def await_released(self, owner):
        return await self.await_standing(owner, lambda standing: not standing.keys() & {"hold", "turn"})

    async def assert_untouched(self, owner):
        for each in await self.pods(owner):
            metadata = each["metadata"]
            assert "deletionTimestamp" not in metadata, name_of(each)
            assert metadata["finalizers"] == [JOB_FINALIZER]
            assert marks.UNTRACKED not in annotations_of(each)
