"""The lives that workloads lead. Each script ends with pods running, and its workload is deleted afterwards."""

import asyncio

from bench.soak import racks
from bench.soak.life import LIFE
from bench.soak.rules import GRACE_SECONDS
from grouper.marks import GANG_LABEL, GANG_ROLES, ROLE_LABEL
from podmuster_plugins import ray
from podmuster_plugins.jobset import ATTEMPT_LABEL, INDEX_LABEL, NAME_LABEL
from podmuster_plugins.lws import GROUP_INDEX, SIZE_ANNOTATION, WORKER_INDEX
from tests.support.cluster import name_of
from tests.support.objects import GANG_SIZE, WHOLE, parallel_set, pod, replicated_job, sized_job, workload

OUTLASTS_THE_GRACE = GRACE_SECONDS + 10
TRAINER_JOBS = 2


async def plain(life):
    """A Job with KAI's own annotation, or a Deployment with a group for each pod. Most share GPUs."""
    size, fraction = life.dice.randint(1, 4), life.dice.choice(["0.25", "0.5", "0.3", None])
    share = {"gpu-fraction": fraction, "gpu-fraction-num-devices": life.dice.choice("1112")} if fraction else {}
    if life.dice.random() < 0.5:
        life.stages = [{None: 1}]
        spec = {"replicas": size, "template": life.template(life.name, annotations=share)}
        await life.create(workload("Deployment", life.name, spec, labels=life.labels()))
    else:
        life.stages = [{None: size}]
        spec = {"template": life.template(life.name, annotations=share, restartPolicy="Never")}
        asked = {"kai.scheduler/batch-min-member": str(size)}
        await life.create(sized_job(life.name, size, spec, labels=life.labels(), annotations=asked))
    await life.go_on()
    await life.running(size)
    await asyncio.sleep(life.dice.uniform(0, 6))


class _JobSet:
    """Servers, and then trainers. Servers that must complete first do so in two waves, the last of one pod."""

    def __init__(self, life, awaited):
        self.life, self.awaited, self.attempt = life, awaited, 0
        self.servers, self.trainers, self.share = life.dice.randint(2, 3), life.dice.randint(2, 3), life.some_share()
        life.stages = [
            {"server-replica-0": self.servers},
            {f"trainer-replica-{index}": self.trainers for index in range(TRAINER_JOBS)},
        ]

    def spec(self):
        completions, after = self.servers + (self.awaited == "Complete"), [{"name": "server", "status": self.awaited}]
        jobs = [
            replicated_job("server", 1, self.servers, completions),
            replicated_job("trainer", TRAINER_JOBS, self.trainers, dependsOn=after),
        ]
        life = self.life
        for each, selector in zip(jobs, ({}, life.selector), strict=True):
            pods = life.template(life.name, annotations=self.share, restartPolicy="Never", nodeSelector=selector)
            each["template"]["metadata"] = {"labels": {LIFE: life.name}}
            each["template"]["spec"] |= {"completionMode": "Indexed", "backoffLimit": 0, "template": pods}
        return {"replicatedJobs": jobs, "failurePolicy": {"maxRestarts": 9}}

    async def submit(self, *, has_room=True):
        """Half are below a TrainJob, which alone names the queue. Half must stay in one rack."""
        life, where = self.life, {"labels": self.life.labels()}
        await life.set_room(has_room=has_room)
        if life.dice.random() < 0.5:
            where = {"owner": await life.create(workload("TrainJob", life.name, **where))}
        life.requires_a_rack = life.dice.random() < 0.5
        placement = racks.REQUIRED if life.requires_a_rack else {}
        self.stored = await life.create(workload("JobSet", life.name, self.spec(), annotations=placement, **where))

    def of(self, role):
        return {NAME_LABEL: role, ATTEMPT_LABEL: str(self.attempt)}

    async def run_servers(self):
        running = await self.life.running(self.servers, self.of("server"))
        if self.awaited == "Complete":
            await self.life.end(running)
            return await self.life.running(1, self.of("server"), besides=running)
        return running

    async def run_trainers(self):
        return await self.life.running(TRAINER_JOBS * self.trainers, self.of("trainer"))

    async def run_both(self):
        servers = await self.run_servers()
        await self.life.go_on()
        await self.life.end(servers if self.awaited == "Complete" else ())
        return await self.run_trainers()

    async def restart(self, running):
        await self.life.end([self.life.dice.choice(running)], "Failed")
        self.attempt += 1

    async def grow(self):
        self.trainers += 1
        await self.life.user.patch(self.stored, {"spec": self.spec()})


async def staged(life):
    """A JobSet that may restart in a last wave or later, and may grow. At the end, all but one of its Jobs finish."""
    job_set, dice = _JobSet(life, life.dice.choice(["Ready", "Complete"])), life.dice
    await job_set.submit()
    if job_set.awaited == "Complete" and dice.random() < 0.5:
        await job_set.restart(await job_set.run_servers())
    trainers = await job_set.run_both()
    for event in dice.sample(["restart", "growth"], dice.randint(1, 2)):
        await life.go_on()
        if event == "restart":
            await job_set.restart(trainers)
            trainers = await job_set.run_both()
        else:
            await job_set.grow()
            trainers = await job_set.run_trainers()
    await life.go_on()
    await life.end([*life.pods(job_set.of("trainer") | {INDEX_LABEL: "0"}), trainers[-1]])
    await life.running(job_set.trainers - 1, job_set.of("trainer"))


async def stage_without_room(life):
    """Trainers wait beside running servers, for longer than KAI lets a group be short."""
    job_set, life.may_be_abandoned = _JobSet(life, "Ready"), False
    await job_set.submit(has_room=False)
    await job_set.run_servers()
    await life.until("the trainers", lambda: len(life.pods(job_set.of("trainer"))) == TRAINER_JOBS * job_set.trainers)
    await life.wait(OUTLASTS_THE_GRACE)
    await life.set_room(has_room=True)
    await job_set.run_trainers()


async def growth_without_room(life):
    """A running JobSet grows, and its new pods wait for longer than KAI lets a group be short."""
    job_set, life.may_be_abandoned = _JobSet(life, "Ready"), False
    await job_set.submit()
    trainers = await job_set.run_both()
    # Growth that the grouper sees before the binds is part of the stage's start, and may be asked for whole.
    await life.until("its start to end", lambda: "stalenessGracePeriod" not in life.group_of(trainers[0])["spec"])
    await life.set_room(has_room=False)
    await job_set.grow()
    await life.wait(OUTLASTS_THE_GRACE)
    await life.set_room(has_room=True)
    await job_set.run_trainers()


async def leaders_and_workers(life):
    """A LeaderWorkerSet under `LeaderReady`, with its operator. Its size changes halfway, and later its replicas."""
    size, life.sheds_groups = life.dice.randint(3, 4), True
    life.stages = [{"leader": 1}, {"workers": size - 1}]

    def stateful_set(name, replicas, owner, labels, **spec):
        template = life.template(name, annotations={SIZE_ANNOTATION: str(size)}, labels=labels)
        return parallel_set(name, replicas, {"template": template} | spec, owner=owner, labels={LIFE: life.name})

    spec = {"replicas": 2, "startupPolicy": "LeaderReady", "leaderWorkerTemplate": {"size": size}}
    top = await life.create(workload("LeaderWorkerSet", life.name, spec, labels=life.labels()))
    leader_set = await life.user.create(stateful_set(life.name, 2, top, {WORKER_INDEX: "0"}))
    leaders = await life.running(2)
    await life.user.patch(top, {"spec": {"leaderWorkerTemplate": {"size": size + life.dice.choice([-1, 1])}}})
    await life.go_on()
    for index, leader in enumerate(leaders):
        workers = stateful_set(name_of(leader), size - 1, leader, {GROUP_INDEX: str(index)}, ordinals={"start": 1})
        await life.user.create(workers)
    await life.running(2 * size)
    await life.go_on()
    life.leave_orphans()
    for each in (top, leader_set):
        await life.user.patch(each, {"spec": {"replicas": 1}})
    await life.running(size)
    await life.until("the second group to go", lambda: not life.group_of(leaders[1]))


async def ray_jobs(life):
    """Two RayJobs, with their operator. The first is deleted, and cleans up. The second gets a submitter."""
    life.stages, life.may_be_abandoned = [{ray.HEAD: 1}, {None: 1}], False
    as_head = {ray.GROUP_LABEL: ray.HEAD}

    async def start(name, **metadata):
        top = await life.create(workload("RayJob", name, labels=life.labels()))
        cluster = await life.create(workload("RayCluster", name, owner=top, labels=life.labels(), **metadata))
        head = await life.user.create(pod(cluster, f"{name}-head", labels={LIFE: life.name} | as_head))
        await life.running(1)
        await life.go_on()
        return top, cluster, head

    async def run_alone(name, owner, labels):
        spec = {"template": life.template(name, labels=labels, restartPolicy="Never")}
        await life.user.create(sized_job(name, 1, spec, owner=owner, labels={LIFE: life.name}))
        (alone,) = await life.running(1, {"app": name})
        await life.in_a_group_of_its_own(alone)

    first = _, cluster, _ = await start(f"{life.name}-a", finalizers=["example.com/redis"])
    life.leave_orphans()
    for each in first:
        await life.user.delete(each)
    await life.until("its head to go", lambda: not life.pods())
    await run_alone(f"{life.name}-clean-up", cluster, as_head)
    await life.user.patch(cluster, {"metadata": {"finalizers": None}})
    await life.until("its clean-up pod to go", lambda: not life.pods())
    top, _, _ = await start(f"{life.name}-b")
    await run_alone(f"{life.name}-submitter", top, {})


async def annotated_set(life):
    """A Deployment or a StatefulSet that asks for all its pods. It loses one, grows, and sleeps at 0 replicas."""
    size, dice = life.dice.randint(2, 4), life.dice
    life.stages = [{None: size}]
    spec = {"replicas": size, "template": life.template(life.name, annotations=life.some_share())}
    metadata = {"labels": life.labels(), "annotations": WHOLE}
    if dice.random() < 0.5:
        top = await life.create(parallel_set(life.name, size, spec, **metadata))
    else:
        top = await life.create(
            workload("Deployment", life.name, spec | {"strategy": {"type": "Recreate"}}, **metadata)
        )
    running = await life.running(size)
    for event in dice.sample(["loss", "growth", "sleep"], 2):
        await life.go_on()
        if event == "loss":
            await life.user.delete(running[0])
            running = await life.running(size, besides=running[:1])
            continue
        if event == "sleep":
            await life.user.patch(top, {"spec": {"replicas": 0}})
            await life.until("its pods to go", lambda: not life.pods())
            await life.go_on()
        size += event == "growth"
        await life.user.patch(top, {"spec": {"replicas": size}})
        running = await life.running(size)


async def annotated_blocks(life):
    """An Indexed Job in gangs of two or three, whose last gang is created when the first has ended."""
    size = life.dice.randint(2, 3)
    life.stages = [{None: size}]
    spec = {"completions": 3 * size, "completionMode": "Indexed"}
    spec["template"] = life.template(life.name, annotations=life.some_share(), restartPolicy="Never")
    await life.create(sized_job(life.name, 2 * size, spec, labels=life.labels(), annotations={GANG_SIZE: str(size)}))
    first = (await life.running(2 * size))[:size]
    await life.go_on()
    await life.end(first)
    await life.running(2 * size, besides=first)


async def across_workloads(life):
    """A Job and a StatefulSet in one gang. One comes late, and the StatefulSet loses a pod after the Job has ended."""
    roles = {role: life.dice.randint(2, 3) for role in ("trainer", "store")}
    life.stages = [roles]

    def part(make, role, **pod_spec):
        name = f"{life.name}-{role}"
        template = life.template(name, annotations=life.some_share(), **pod_spec)
        labels = life.labels(**{GANG_LABEL: life.name, ROLE_LABEL: role})
        stated = {GANG_ROLES: ",".join(f"{role}={count}" for role, count in roles.items())}
        return make(name, roles[role], {"template": template}, labels=labels, annotations=stated)

    for each in life.dice.sample([part(sized_job, "trainer", restartPolicy="Never"), part(parallel_set, "store")], 2):
        await life.create(each)
        await life.go_on()
    await life.running(sum(roles.values()))
    await life.end(life.pods({"app": f"{life.name}-trainer"}))
    await life.go_on()
    await life.user.delete(lost := life.pods({"app": f"{life.name}-store"})[0])
    await life.running(roles["store"], besides=[lost])
