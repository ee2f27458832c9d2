"""What a count makes of real Nodes, pods, claims and queues."""

import pytest

from kubeio.resources import PODS
from podmuster.sandbox.setup import manifest
from tests.support.cluster import eventually, name_of
from tests.support.contention import NEVER, ONE_GPU
from tests.support.objects import CONTAINERS, QUEUE, job_labels, pod, replicated_job, workload

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TAINT = {"key": "reserved", "value": "yes", "effect": "NoSchedule"}
PORT = {"containers": [ONE_GPU["containers"][0] | {"ports": [{"containerPort": 80, "hostPort": 80}]}]}
NO_GPU = {"containers": CONTAINERS}


def not_on_spare():
    term = {"matchExpressions": [{"key": "spare", "operator": "DoesNotExist"}]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


@pytest.mark.parametrize(
    ("spare", "spec", "neighbour", "fits"),
    [
        ({}, {}, None, True),
        ({"spec": {"unschedulable": True}}, {}, None, False),
        ({"spec": {"taints": [TAINT]}}, {}, None, False),
        ({"spec": {"taints": [TAINT]}}, {"tolerations": [{"key": "reserved", "operator": "Exists"}]}, None, True),
        ({"spare": "yes"}, not_on_spare(), None, False),
        ({"kai.scheduler/node-pool": "other"}, {}, None, False),
        ({}, {}, ONE_GPU, False),
        ({}, PORT, {"containers": [PORT["containers"][0] | {"resources": {}}]}, False),
    ],
    ids=["free", "cordoned", "tainted", "tolerated", "affinity", "node pool", "another scheduler's pod", "host port"],
)
async def test_whether_a_spare_node_counts(arena, space, start_referee, spare, spec, neighbour, fits):
    where = await arena.add_node(1, **spare)
    if neighbour:
        await space.create(pod(scheduler="default-scheduler", spec=neighbour | {"nodeName": where}))
    async with start_referee():
        job = await arena.job("stalled", [await arena.add_node(1)], member={"spec": spec})
        await arena.await_why(job, "it fits" if fits else "no other stalled gang")


async def test_the_limit_of_a_queues_parent_counts_what_whole_gangs_use(arena, space, start_referee):
    parent, child = f"{space.namespace}-parent", f"{space.namespace}-child"
    queues = await space.create_all([
        workload("Queue", parent, {"resources": {"gpu": {"limit": 5, "quota": 0}}}),
        workload("Queue", child, {"parentQueue": parent, "resources": {"gpu": {"limit": -1, "quota": 0}}}),
    ])  # fmt: skip
    async with start_referee():
        large, charged = await arena.add_node(8), {"labels": {QUEUE: child}}
        await arena.job("whole", [await arena.add_node(1, {"unschedulable": True})], lacks=0, **charged)
        _, young = [await arena.job(name, [large] * 2, **charged) for name in ("a-old", "b-young")]
        await arena.await_evicted(young, 2)
    for each in queues:
        await space.delete(each)


async def test_a_higher_priority_beats_age(arena, start_referee):
    async with start_referee():
        old, _ = await arena.two_jobs(labels={"priorityClassName": "high-priority"})
        await arena.await_evicted(old, 2)


async def test_gangs_of_shares_give_way(arena, space, start_referee):
    async with start_referee("--gpu-sharing-enabled", "--gpu-pod-runtime-class-name="):
        where = await arena.add_node(1)
        quarters = {"spec": NO_GPU, "annotations": {"gpu-fraction": "0.25"}}
        placed = quarters | {"labels": {"runai-gpu-group": "one"}}
        _, young = jobs = [
            await arena.job(name, [where] * 2, 0, member=placed, size=3) for name in ("a-old", "b-young")
        ]
        await space.create_all(arena.pod(job, **quarters) for job in jobs)
        await arena.await_evicted(young, 2)


async def claiming_job(arena, name, held):
    """A Job of three pods with a claim each. Those in `held` have their device."""
    space, job = arena.space, await arena.space.create(arena.whole_job(name, 3))
    request = {"name": "gpu", "exactly": {"deviceClassName": "any-gpu"}}
    for number in range(3):
        asked = manifest("resource.k8s.io/v1", "ResourceClaim", f"{name}-{number}")
        claim = await space.create(asked | {"spec": {"devices": {"requests": [request]}}})
        uses = {"resourceClaims": [{"name": "gpu", "resourceClaimName": name_of(claim)}]}
        member = await space.create(arena.pod(job, NO_GPU | uses))
        if number < len(held):
            result = {"request": "gpu", "driver": "gpu.example.com", "pool": "all", "device": held[number]}
            await space.patch(claim, {"status": {"allocation": {"devices": {"results": [result]}}}}, "status")
            await arena.run(member, arena.nodes[0])
        else:
            turned_down = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            await space.patch(member, {"status": {"conditions": [turned_down]}}, "status")
    return job


@pytest.mark.parametrize("devices", [4, 6], ids=["all are taken", "the free ones do not match a selector"])
async def test_gangs_with_claims_give_way(arena, space, start_referee, devices):
    spec = {
        "driver": "gpu.example.com",
        "nodeName": await arena.add_node(0),
        "pool": {"name": "all", "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{each}"} for each in range(devices)],
    }
    published = await space.create(manifest("resource.k8s.io/v1", "ResourceSlice", space.namespace, spec=spec))
    async with start_referee():
        old = await claiming_job(arena, "a-old", ["gpu-0", "gpu-1"])
        young = await claiming_job(arena, "b-young", ["gpu-2", "gpu-3"])
        await arena.await_evicted(young, 2)
    await arena.assert_untouched(old)
    await space.delete(published)


async def test_a_job_that_is_pinned_to_a_small_domain_moves_with_its_waiting_pods(arena, space, start_referee):
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
    labels, here = job_labels("fit"), {"arena": space.namespace}
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "rack"}
    with_its_job = {"affinity": {"podAffinity": {REQUIRED: [term]}}}
    async with start_referee():
        small, _ = await arena.add_node(1, rack="small"), await arena.add_node(2, rack="large")
        spec = {"replicatedJobs": [replicated_job("fit", 1, 2)]}
        top = await space.create(workload("JobSet", "set", spec, annotations=exclusive))
        await arena.run(await space.create(arena.pod(top, with_its_job, labels=labels)), small)
        follower = await space.create(arena.pod(top, {"nodeSelector": here | {"rack": "small"}}, labels=labels))
        (leader,) = await arena.replace_evicted(top, 1, spec=with_its_job, labels=labels)
        assert leader["spec"]["nodeSelector"] == here | {"rack": "large"}

        async def follower_is_gone():
            return await space.get(PODS, name_of(follower)) is None

        await eventually(follower_is_gone)
        await arena.await_standing(top, lambda standing: "hold" not in standing)


async def test_the_last_pods_of_a_job_that_creates_no_more_are_not_evicted(arena, space, start_referee):
    staged = [replicated_job("queue", 1, 2), replicated_job("then", dependsOn=[{"name": "queue", "status": "Ready"}])]
    async with start_referee():
        top = await space.create(workload("JobSet", "set", {"replicatedJobs": staged}))
        labels = job_labels("queue") | {"jobset.sigs.k8s.io/jobset-name": "set"}
        job = await space.create(workload("Job", "set-queue-0", {"parallelism": 2}, top, labels=labels))
        await space.patch(job, {"status": {"succeeded": 1}}, "status")
        await arena.run(await space.create(arena.pod(job, labels=labels)), await arena.add_node(1))
        await space.create(arena.pod(top, labels=job_labels("then")))
        waiter = await arena.job("waiter", [await arena.add_node(1)], annotations=NEVER)
        await arena.await_why(waiter, "would not create again")
