"""One run of the state machine. It plays the scheduler, the kubelet, the garbage collector and the users."""

import asyncio
import contextlib
import itertools
import random

from kubeio.errors import Conflict, NotFound
from kubeio.resources import NODES, PODS
from podmuster import roles
from podmuster.sandbox.setup import account_token
from podmuster.sandbox.simulation import POD_GROUPS
from tests.life.invariants import Invariants
from tests.life.replicas import Replica
from tests.life.workloads import GANGS, JobSet, Sibling, WholeJob
from tests.support.cluster import PATIENCE, Space, name_of, uid_of
from tests.support.contention import Arena
from tests.support.grouping import group_name
from tests.support.objects import workload
from tests.support.scheduler_view import SchedulersView, is_bound, is_live

AMPLE = 99
STEPS = 30
EVENTS = {
    "change_a_workload": 14,
    "create_pods": 6,
    "schedule": 5,
    "rest": 4,
    "run_smoothly": 3,
    "lose_a_pod": 2,
    "delay": 3,
    "collect_garbage": 1,
    "restart_the_grouper": 1,
    "change_the_leader": 1,
    "add_a_sibling": 0.5,
    "compete": 1,
}
"""With their weights."""
AROUND_A_CHANGE = (
    ((), ()),
    ((), ()),
    (("run_smoothly",), ("rest",)),
    (("rest", "delay"), ("create_pods",)),
)
DELAYS = (
    "WATCH .*/pods",
    r"WATCH .*/(jobs|replicasets|statefulsets)\b",
    "WATCH .*/(jobsets|deployments|pytorchjobs)",
    "(WATCH|PATCH) .*/podgroups",
    "PATCH .*/podgroups",
)


async def run(admin, proxy, seed, kind=None):
    """Raises `Violation`. Seeds take the kinds of gang in turn."""
    space = await Space.fresh(admin)
    try:
        await World(space, proxy, seed).run(kind or GANGS[seed % len(GANGS)])
    finally:
        await space.remove(POD_GROUPS)


class World:
    def __init__(self, space, proxy, seed):
        self.space, self.proxy, self.random = space, proxy, random.Random(seed)
        self.pods, self.groups, self.workloads, self.story = [], {}, [], []
        self.invariants, self.selector = Invariants(self), {"arena": space.namespace}
        self.room, self._numbers, self._deleted, self._replicas = AMPLE, itertools.count(), set(), []

    async def run(self, kind):
        async with Arena(self.space).set() as arena:
            try:
                self._node = await arena.add_node(AMPLE)
                self._credentials = self.proxy.credentials(await account_token(self.space.client, roles.GROUPER))
                self._parent = await self.create(workload("Simulation", "top")) if self.random.random() < 0.3 else None
                await self.restart_the_grouper()
                await self.submit(kind)
                await self._play(*self.random.choices(list(EVENTS), list(EVENTS.values()), k=STEPS), "run_smoothly")
            finally:
                self.proxy.heal()
                await self._stop_replicas()

    async def _play(self, *events):
        for event in events:
            self.story.append(event)
            await getattr(self, event)()
            await self.look()

    # The API server

    async def look(self):
        # Pods first: a gate is lifted after the write, so the groups that are read next are at least that new.
        self.pods = await self.space.list(PODS)
        self.groups = {name_of(each): each for each in await self.space.list(POD_GROUPS)}
        self.invariants.check_any_moment()

    def views(self):
        names = {group_name(each) for each in self.pods} - {None}
        return {
            name: SchedulersView(self.groups.get(name), [p for p in self.pods if group_name(p) == name and is_live(p)])
            for name in sorted(names)
        }

    def name_for(self, stem):
        return f"{stem}-{next(self._numbers)}"

    async def create(self, manifest):
        return await self.space.create(manifest)

    async def patch(self, stored, changes, subresource=""):
        await self.space.patch(stored, changes, subresource)

    async def delete(self, stored):
        self._deleted.add(uid_of(stored))
        path = (await self.space.resource(stored)).path(self.space.namespace, name_of(stored))
        with contextlib.suppress(NotFound):
            await self.space.client.request("DELETE", path, {"propagationPolicy": "Background"})

    async def remove(self, pods):
        for each in pods:
            with contextlib.suppress(NotFound):
                if each["metadata"].get("finalizers"):
                    await self.patch(each, {"metadata": {"finalizers": None}})
                await self.space.delete(each)
            self.pods = [other for other in self.pods if other is not each]

    async def end(self, pod, phase):
        """Whether the pod was still there to end."""
        with contextlib.suppress(NotFound):
            pod |= await self.space.set_phase(pod, phase)
            return True
        return False

    # Users and controllers

    async def submit(self, kind):
        self.workloads.append(new := kind(self, self._parent))
        await new.submit()

    async def change_a_workload(self):
        """Single steps seldom put a change right between two rests, or behind a late write, so this may add those."""
        changed = self.random.choice(self.workloads)
        before, after = self.random.choice(AROUND_A_CHANGE)
        await self._play(*before)
        self.story.append(f"{(event := self.random.choice(changed.events))} {changed}")
        await getattr(changed, event)()
        await self.create_pods(self.random.choice([0, 1, AMPLE, AMPLE]))
        await self._play(*after)

    async def add_a_sibling(self):
        await self.submit(Sibling)

    async def create_pods(self, most=None):
        """One pass of each controller. Returns whether a pod was created."""
        await self.remove([each for each in self.pods if "deletionTimestamp" in each["metadata"]])
        for each in self.workloads:
            await each.tend()
        missing = [new for each in self.workloads for owner in each.owners for new in owner.missing()]
        for new in missing[: self.random.choice([1, AMPLE, AMPLE]) if most is None else most]:
            await self.create(await self.random.choice(self._replicas).admitted(new, self.space.namespace))
        await self.look()
        return bool(missing)

    async def lose_a_pod(self):
        if bound := list(filter(is_bound, self.pods)):
            await self.remove([self.random.choice(bound)])

    async def collect_garbage(self):
        def is_garbage(stored):
            owners = {each["uid"] for each in stored["metadata"].get("ownerReferences", ())}
            return owners and owners <= self._deleted

        await self.remove(list(filter(is_garbage, self.pods)))
        for group in filter(is_garbage, self.groups.values()):
            with contextlib.suppress(NotFound, Conflict):
                await self.space.client.delete(POD_GROUPS, (self.space.namespace, name_of(group)), uid_of(group))

    # The scheduler

    @property
    def free(self):
        return self.room - sum("nodeName" in p["spec"] and p["status"]["phase"] == "Pending" for p in self.pods)

    async def schedule(self, most=None):
        """Returns whether a pod was bound."""
        await self.look()
        room = free = min(self.free, most or self.random.choice([1, AMPLE, AMPLE]))
        views = list(self.views().values())
        for view in self.random.sample(views, len(views)):
            for placed in view.placed(max(free, 0)):
                with contextlib.suppress(NotFound, Conflict):
                    await self.space.bind(placed, self._node)
                free -= 1
        await self.look()
        return free < room

    async def compete(self):
        """Another gang starts. Then each workload loses a pod, together with its GPU."""
        await self.submit(self.random.choice([WholeJob, JobSet]))
        await self.run_smoothly()
        await self.remove([bound[0] for each in self.workloads if (bound := list(filter(is_bound, each.pods)))])
        await self._set_room(self.room - self.free)
        await self.rest()

    async def _set_room(self, gpus):
        self.room, resources = gpus, {"nvidia.com/gpu": str(gpus)}
        status = {"status": {"capacity": resources, "allocatable": resources}}
        await self.space.client.patch(NODES, ("", self._node), status, "status")

    # Trouble

    async def delay(self, pattern=None):
        self.story.append(pattern := pattern or self.random.choice(DELAYS))
        self.proxy.add(f"^{pattern}", hold=asyncio.Event())

    async def restart_the_grouper(self):
        await self._stop_replicas()
        await (await self._start_replica()).lead()

    async def change_the_leader(self):
        """At first, a standby starts. The next time it takes over, with whatever its caches hold."""
        if len(self._replicas) == 1:
            await self._start_replica()
        else:
            await self._replicas.pop(0).stop()
            await self._replicas[0].lead()

    async def _start_replica(self):
        self._replicas.append(replica := Replica(self.space.client))
        await replica.start(self._credentials)
        return replica

    async def _stop_replicas(self):
        while self._replicas:
            await self._replicas.pop().stop()

    # Quiet

    async def rest(self):
        """The controllers and the grouper do all that they have to. Returns whether a pod was created."""
        self.proxy.heal()
        created = await self.create_pods(AMPLE)
        for replica in self._replicas:
            await replica.rest(only=self.space.used)
        await self.look()
        self.invariants.check_at_rest()
        return created

    async def run_smoothly(self):
        """The scheduler does too: first in the room that there is, and then in ample room."""
        await self.collect_garbage()
        deadline = asyncio.get_running_loop().time() + PATIENCE
        while (await self._advance()) or self.invariants.is_contested() or self.room < AMPLE:
            if self.room < AMPLE and not self.invariants.is_contested():
                await self._set_room(AMPLE)
            self.invariants.require(asyncio.get_running_loop().time() < deadline, "no deadlock", "it never rests")
        self.invariants.check_that_all_run()

    async def _advance(self):
        """Whether anything happened."""
        before = self._moment()
        await self.rest()
        await self.schedule(AMPLE)
        await self.create_pods(AMPLE)
        return before != self._moment()

    def _moment(self):
        sizes = [owner.size for each in self.workloads for owner in each.owners]
        return [(uid_of(each), is_bound(each)) for each in self.pods], sizes
