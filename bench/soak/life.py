"""One workload's life: the steps that its script is made of, and what its author expects of its groups."""

import asyncio
import contextlib
import math

from kubeio.errors import NotFound
from kubeio.resources import PODS
from podmuster.sandbox.simulation import POD_GROUPS, node
from tests.support.cluster import PATIENCE, labels_of, name_of, uid_of
from tests.support.grouping import group_name
from tests.support.invariants import is_live, phase_of
from tests.support.objects import CONTAINERS

LIFE = "example.com/life"
NODES = [f"node-{n}" for n in range(8)]
POOL = NODES[-2:]
"""A JobSet's trainers select these by a label of their own, which is taken away to leave them without room."""
STEP_SECONDS = 4 * PATIENCE


class Abandoned(Exception):
    """The author deletes the workload halfway."""


class Stuck(Exception):
    pass


class Life:
    def __init__(self, name, user, queue, dice, history, uptime):
        self.name, self.user, self.queue, self.dice = name, user, queue, dice
        self.stages = []
        """For each stage in turn, how many pods each of its leaves must start with. A flat group's leaf is None."""
        self.sheds_groups = False
        """Its groups must go with their pods, though their owner stays."""
        self.requires_a_rack = False
        self.deleted_at = math.inf
        """The history's version when its deletion began."""
        self.orphans_since = math.inf
        """The history's version when it first left pods to the garbage collector."""
        self.may_be_abandoned = dice.random() < 0.2
        self._history, self._uptime = history, uptime
        self.created, self._has_room = [], False

    # Its manifests

    def labels(self, **more):
        return {LIFE: self.name, "kai.scheduler/queue": self.queue} | more

    def template(self, app, *, annotations=None, labels=None, **spec):
        metadata = {"labels": {LIFE: self.name, "app": app} | (labels or {}), "annotations": annotations or {}}
        return {"metadata": metadata, "spec": {"schedulerName": "kai-scheduler", "containers": CONTAINERS} | spec}

    def some_share(self):
        """While no webhook answers, a pod that shares a GPU is refused, and any other is stored without a group."""
        return self.dice.choice([{"gpu-fraction": "0.25"}, {}])

    @property
    def selector(self):
        return {f"example.com/{self.name}": "room"}

    # What happens to it

    async def create(self, manifest):
        self.created.append(await self.user.create(manifest))
        return self.created[-1]

    async def set_room(self, *, has_room):
        self._has_room = has_room
        for name in POOL:
            labels = self.selector if has_room else dict.fromkeys(self.selector)
            while True:
                with contextlib.suppress(NotFound):  # it is registering again, and comes back with its old labels
                    await self.user.patch(node(name), {"metadata": {"labels": labels}})
                    break
                await asyncio.sleep(0.5)

    async def end(self, pods, phase="Succeeded"):
        for each in pods:
            await self.user.set_phase(each, phase)

    async def go_on(self):
        """Between two steps: at once, so that the grouper is behind, or after a while, or not at all."""
        await asyncio.sleep(self.dice.choice([0, 0, 1, 3]))
        if self.may_be_abandoned and self.dice.random() < 0.3:
            raise Abandoned

    def leave_orphans(self):
        self.orphans_since = min(self.orphans_since, self._history.version)

    async def delete(self):
        self.leave_orphans()
        self.deleted_at = self._history.version
        for each in self.created:
            await self.user.delete(each)
        if self._has_room:
            await self.set_room(has_room=False)

    # What it waits for

    def pods(self, labels=None):
        wanted = ({LIFE: self.name} | (labels or {})).items()
        found = (each for each in self._history.now[PODS].values() if wanted <= labels_of(each).items())
        return sorted(filter(is_live, found), key=name_of)

    def group_of(self, member):
        return next(
            (each for each in self._history.now[POD_GROUPS].values() if name_of(each) == group_name(member)), {}
        )

    async def running(self, count, labels=None, besides=()):
        """Its pods with these labels, once just `count` of them run. `besides` are pods that must have gone first."""

        def found():
            pods = [each for each in self.pods(labels) if phase_of(each) == "Running"]
            return len(pods) == count and not {*map(uid_of, pods)} & {*map(uid_of, besides)} and pods

        return await self.until(f"{count} running pods{f' with {labels}' if labels else ''}", found)

    async def in_a_group_of_its_own(self, member):
        """A Ray clean-up pod is its workload's last, so it would be alone in any group. Only the owner tells."""

        def is_its_own():
            owners = self.group_of(member).get("metadata", {}).get("ownerReferences", ())
            members = [uid_of(each) for each in self.pods() if group_name(each) == group_name(member)]
            return [each["uid"] for each in owners] == members == [uid_of(member)]

        await self.until(f"{name_of(member)} to have a group of its own", is_its_own)

    async def until(self, what, probe):
        deadline = self._uptime() + STEP_SECONDS
        while not (found := probe()):
            if self._uptime() > deadline:
                pods = {name_of(each): phase_of(each) for each in self.pods()}
                groups = {group_name(each): self.group_of(each).get("spec") for each in self.pods()}
                raise Stuck(f"{self.name} waited {STEP_SECONDS} s for {what}; it has {pods} in {groups}")
            await asyncio.sleep(0.2)
        return found

    async def wait(self, seconds):
        end = self._uptime() + seconds
        while self._uptime() < end:  # noqa: ASYNC110 - the clock may stand still
            await asyncio.sleep(0.5)
