"""One workload of each kind of gang: what can happen to it, and what it is promised."""

from typing import NamedTuple

from tests.life.controllers import Job, Owner, StatefulSet
from tests.support.cluster import name_of
from tests.support.objects import (
    GANG_SIZE,
    QUEUE,
    WHOLE,
    job_labels,
    parallel_set,
    part,
    pytorch,
    replicated_job,
    role,
    sized_job,
    workload,
)

GANG, PRIORITY, REVISION = "podmuster.io/gang", "priorityClassName", "deployment.kubernetes.io/revision"


class Together(NamedTuple):
    """Pods of which `size` must start at once. A size of 0 promises nothing, as during a rollout."""

    name: str
    pods: list
    size: int
    run: int = 0
    """It starts anew when this changes."""


class Workload:
    """Its `events` are the names of its methods that a user or its operator may cause at any time."""

    events = ("relabel", "resubmit")
    gives_way = False
    priority = None
    labels = ((QUEUE, "team-a"),)
    """Those of its top owners."""

    def __init__(self, world, parent=None):
        self.world, self.random, self.parent = world, world.random, parent
        self.owners, self.tops = [], []

    def __str__(self):
        return f"{type(self).__name__} {self.name}"

    async def submit(self):
        self.name = self.world.name_for(type(self).__name__.lower())
        await self.create()

    async def create_top(self, manifest):
        labels = dict(self.labels) | ({PRIORITY: self.priority} if self.priority and self.labels else {})
        manifest["metadata"]["labels"] = manifest["metadata"].get("labels", {}) | labels
        self.tops.append(stored := await self.world.create(manifest))
        return stored

    @property
    def pods(self):
        return [each for owner in self.owners for each in owner.pods]

    @property
    def may_wait(self):
        """The pods that are right not to run, however much room there is."""
        return self.pods if any(each.has_typo and each is self.owners[-1] for each in self.owners) else []

    async def tend(self):
        for owner in self.owners:
            await owner.tend()

    async def relabel(self):
        self.priority = None if self.priority else "high-priority"
        for top in self.tops:
            await self.world.patch(top, {"metadata": {"labels": {PRIORITY: self.priority}}})

    async def resubmit(self):
        """The old pods stay until the garbage collector comes."""
        await self.delete()
        await self.submit()

    async def delete(self):
        for each in (*self.tops, *(each.stored for each in self.owners)):
            await self.world.delete(each)
        self.owners, self.tops = [], []


class PyTorchJob(Workload):
    """A gang from a plugin. Only its workers state a queue and a priority."""

    events = ("resubmit",)
    priority, labels = "high-priority", ()

    async def create(self):
        job = await self.create_top(workload("PyTorchJob", self.name, pytorch(2), self.parent))
        workers = [role("worker", index) | {PRIORITY: self.priority, QUEUE: "team-a"} for index in range(2)]
        self.owners = [Owner(self.world, job, 1, labels) for labels in (role("master"), *workers)]
        self.random.shuffle(self.owners)

    def gangs(self):
        return [Together(self.name, self.pods, 3)]


class JobSet(Workload):
    """A gang from a plugin, in stages: a server with a last wave, and then two Jobs of trainers."""

    events = (*Workload.events, "restart", "restart_in_a_last_wave", "grow", "grow", "suspend", "finish_a_pod")
    gives_way = True

    async def create(self):
        self.awaited, self.waves = self.random.choice(["Ready", "Complete"]), self.random.choice([2, 3])
        self.attempt, self.resumptions, self.trainers, self.is_suspended = 0, 0, 2, False
        await self.create_top(workload("JobSet", self.name, self.spec(), self.parent))

    def spec(self):
        after = [{"name": "server", "status": self.awaited}]
        trainer = replicated_job("trainer", 2, self.trainers, dependsOn=after)
        return {"replicatedJobs": [replicated_job("server", 1, 2, self.waves), trainer], "suspend": self.is_suspended}

    async def tend(self):
        if not self.owners:
            await self.add_job("server", 0, 2, self.waves)
        server = self.owners[0]
        is_reached = len(server.bound) == server.remaining if self.awaited == "Ready" else not server.remaining
        if len(self.owners) == 1 and is_reached and not self.is_suspended:
            for index in range(2):
                await self.add_job("trainer", index, self.trainers, self.trainers)
        await super().tend()

    async def add_job(self, name, index, parallelism, completions):
        labels = job_labels(name, index, self.attempt) | {"jobset.sigs.k8s.io/jobset-name": self.name}
        spec = {"completions": completions, "completionMode": "Indexed"}
        manifest = sized_job(f"{self.name}-{name}-{index}", parallelism, spec, owner=self.tops[0], labels=labels)
        self.owners.append(job := Job(self.world, await self.world.create(manifest), labels))
        if self.is_suspended:
            await job.suspend(True)

    def gangs(self):
        stages = {f"server {self.attempt}": self.owners[:1], "trainers": self.owners[1:]}
        return [
            Together(
                f"{self.name} {name}",
                [each for job in jobs for each in job.pods],
                sum(job.remaining for job in jobs) if jobs else 2 * self.trainers,
                self.attempt,
            )
            for name, jobs in stages.items()
        ]

    async def restart(self):
        await self.world.remove([each for each in self.world.pods if name_of(each).startswith(f"{self.name}-")])
        for job in self.owners:
            await self.world.delete(job.stored)
        self.owners, self.attempt = [], self.attempt + 1

    async def restart_in_a_last_wave(self):
        """New pods then meet a minimum that was lowered for old ones."""
        await self.world.run_smoothly()
        server = self.owners[0]
        await server.finish(server.bound[: self.waves - server.succeeded - 1])
        await self.world.rest()
        await self.world.delay("PATCH .*/podgroups")
        await self.restart()

    async def grow(self):
        if self.trainers < 4 and not any(job.succeeded for job in self.owners[1:]):
            self.trainers += 1
            await self.world.patch(self.tops[0], {"spec": self.spec()})
            for job in self.owners[1:]:
                await job.grow()

    async def suspend(self):
        self.is_suspended = not self.is_suspended
        await self.world.patch(self.tops[0], {"spec": self.spec()})
        for job in self.owners:
            await job.suspend(self.is_suspended)

    async def finish_a_pod(self):
        if running := [job for job in self.owners if job.bound]:
            job = self.random.choice(running)
            await job.finish(job.bound[: self.random.choice([1, 9])])


class WholeJob(Workload):
    """A gang by annotation, with a last wave."""

    events = (*Workload.events, "suspend", "finish_a_pod")
    gives_way = True

    async def create(self):
        manifest = sized_job(self.name, 3, {"completions": 4}, owner=self.parent, annotations=WHOLE)
        self.owners = [Job(self.world, await self.create_top(manifest))]

    def gangs(self):
        return [Together(self.name, self.pods, self.owners[0].remaining)]

    async def suspend(self):
        await self.owners[0].suspend(not self.owners[0].is_suspended)

    async def finish_a_pod(self):
        await self.owners[0].finish(self.owners[0].bound[:1])


class Deployment(Workload):
    """A gang by annotation that rolls with a surge of one. Its first template may have a typo."""

    events = (*Workload.events, "resize", "resize", "roll", "wake_unseen")

    async def create(self):
        self.replicas = self.random.choice([2, 3])
        spec = {"replicas": self.replicas}
        await self.create_top(workload("Deployment", self.name, spec, self.parent, annotations=WHOLE))
        await self.add_revision(self.replicas, has_typo=self.random.random() < 0.3)

    async def add_revision(self, size, *, has_typo=False):
        number, top = {REVISION: str(len(self.owners) + 1)}, self.tops[0]
        name = f"{self.name}-{number[REVISION]}"
        stored = await self.world.create(workload("ReplicaSet", name, {"replicas": size}, top, annotations=number))
        self.owners.append(Owner(self.world, stored, size, has_typo=has_typo))
        await self.world.patch(top, {"metadata": {"annotations": number}})

    async def tend(self):
        *old, new = self.owners
        await new.scale(min(self.replicas, max(self.replicas + 1 - sum(each.size for each in old), new.size)))
        for each in old:
            spare = sum(other.size for other in old) + len(new.bound) - self.replicas
            await each.scale(max(each.size - max(spare, 0), 0))
        await super().tend()

    def gangs(self):
        is_rolling = any(each.size or each.pods for each in self.owners[:-1])
        return [Together(self.name, self.pods, 0 if is_rolling else self.replicas or 9)]

    async def resize(self, *sizes):
        self.replicas = self.random.choice(sizes or [0, 2, 3, 4])
        await self.world.patch(self.tops[0], {"spec": {"replicas": self.replicas}})

    async def wake_unseen(self):
        await self.resize(0)
        await self.world.run_smoothly()
        await self.world.delay("WATCH .*/replicasets")
        await self.resize(3, 4)

    async def roll(self):
        await self.add_revision(1 if self.replicas else 0)


class Shards(Workload):
    """A StatefulSet whose pods start in twos. Its first template may have a typo."""

    events = (*Workload.events, "resize", "resize", "roll")

    async def create(self):
        stored = await self.create_top(parallel_set(self.name, 4, owner=self.parent, annotations={GANG_SIZE: "2"}))
        self.owners = [StatefulSet(self.world, stored, has_typo=self.random.random() < 0.3)]

    def gangs(self):
        (shards,) = self.owners
        return [
            Together(
                f"{self.name} {first}",
                [each for ordinal, each in shards.by_ordinal.items() if first <= ordinal < first + 2],
                0 if shards.is_rolling else 1 if shards.size == first + 1 else 2,
            )
            for first in (0, 2)
        ]

    async def resize(self):
        await self.owners[0].scale(self.random.choice([0, 2, 3, 4]))

    async def roll(self):
        await self.owners[0].roll()


class Parts(Workload):
    """A gang across a Job and a StatefulSet, which are submitted one after the other."""

    events = (*Workload.events, "resubmit", "suspend", "finish_the_job", "resize", "roll", "leave", "add_a_stranger")

    def __init__(self, world, parent=None):
        super().__init__(world, parent)
        self.gang = world.name_for("gang")

    async def create(self):
        self.trainer = self.store = self.stranger = None
        self.has_left = self.is_suspended = self.has_run = False
        self.to_come = self.random.sample([self.add_trainer, self.add_store], 2)
        await self.to_come.pop()()

    def part(self, name, **labels):
        return part(name, **{GANG: self.gang}, **labels)

    async def add_trainer(self):
        stored = await self.create_top(sized_job(f"{self.name}-trainer", 2, **self.part("trainer")))
        self.owners.append(job := Job(self.world, stored))
        self.trainer = job

    async def add_store(self):
        stored = await self.create_top(parallel_set(f"{self.name}-store", 2, **self.part("store")))
        self.owners.append(store := StatefulSet(self.world, stored))
        self.store = store

    async def tend(self):
        self.has_run |= any(each.bound for each in self.inside)
        if self.to_come and self.random.random() < 0.3:
            await self.to_come.pop()()
        await super().tend()

    @property
    def inside(self):
        return [each for each in (self.trainer, None if self.has_left else self.store) if each]

    @property
    def may_wait(self):
        return self.pods if self.to_come else self.stranger.pods if self.stranger else []

    def gangs(self):
        size = 4 if self.to_come else self.trainer.remaining + (0 if self.has_left else 2)
        is_rolling = self.store and self.store.is_rolling
        pods = [each for owner in self.inside for each in owner.pods]
        outside = [Together(f"{self.name} stranger", self.stranger.pods, 9)] if self.stranger else []
        return [Together(self.name, pods, 0 if is_rolling else size), *outside]

    async def suspend(self):
        if not (self.to_come or self.stranger):
            self.is_suspended = not self.is_suspended
            await self.trainer.suspend(self.is_suspended)
            await self.store.scale(0 if self.is_suspended else 2)

    async def finish_the_job(self):
        if self.trainer and self.trainer.bound and not (self.stranger or self.is_suspended):
            await self.trainer.finish(self.trainer.bound)

    async def resize(self):
        if self.store and not self.is_suspended:
            await self.store.scale(self.random.choice([2, 3]))

    async def roll(self):
        if self.store:
            await self.store.roll()

    async def leave(self):
        if self.has_run and not (self.to_come or self.is_suspended):
            self.has_left = True
            metadata = self.part("store")
            removed = {"labels": dict.fromkeys(metadata["labels"].keys() - {QUEUE})}
            removed["annotations"] = dict.fromkeys(metadata["annotations"])
            await self.world.patch(self.store.stored, {"metadata": removed})

    async def add_a_stranger(self):
        """A part that names another queue. With no other part left, it would rightly found a gang of its own."""
        if not (self.stranger or self.to_come or self.is_suspended) and self.trainer.remaining:
            await self.world.rest()
            manifest = sized_job(f"{self.name}-stranger", 2, **self.part("trainer", **{QUEUE: "elsewhere"}))
            self.owners.append(job := Job(self.world, await self.world.create(manifest)))
            self.stranger = job

    async def delete(self):
        if self.stranger:
            await self.world.remove(self.stranger.pods)
        await super().delete()


class Sibling(Workload):
    """A StatefulSet that is no gang, under the same custom resource as the others."""

    events = ("resubmit",)

    async def create(self):
        self.owners = [StatefulSet(self.world, await self.create_top(parallel_set(self.name, 1, owner=self.parent)))]

    def gangs(self):
        return []


GANGS = (PyTorchJob, JobSet, WholeJob, Deployment, Shards, Parts, Parts, Parts, JobSet)
"""Those to which most can happen come more often."""
