"""`podmuster explain` names the cause that others have written down, and the next step."""

import itertools

import pytest
from rich.console import Console

from grouper import marks
from kubeio.clock import timestamp, unix_now
from kubeio.resources import NAMESPACES
from podmuster import roles
from podmuster.inspect.explain.drawing import draw
from podmuster.inspect.explain.live import Explainer
from podmuster.inspect.explain.next_steps import next_step
from podmuster.inspect.explain.subject import find_object
from podmuster.sandbox.setup import manifest
from podmuster.sandbox.simulation import node
from tests.support.cluster import name_of, uid_of
from tests.support.commands import cli
from tests.support.deciding import decider_with
from tests.support.grouping import grouped, usual_name
from tests.support.objects import WHOLE, parallel_set, part, pod, replicated_job, sized_job, workload
from tests.support.tenants import tenants_kubeconfig

RUNS = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
NUMBERS = itertools.count()


async def explained(space, subject):
    return await Explainer(space.client, decider_with(), space.namespace).explain(await space.read(subject))


async def causes(space, subject):
    return [f"{each.text} => {each.next_step}" for each in (await explained(space, subject)).causes]


async def drawn(space, subject):
    console = Console(width=400)
    with console.capture() as captured:
        console.print(draw(await explained(space, subject)))
    return captured.get()


async def event(space, about, reason, message, kind="Warning", ago=0):
    involved = {key: about[key] for key in ("apiVersion", "kind")} | {"namespace": space.namespace}
    involved |= {"name": name_of(about), "uid": uid_of(about)}
    fields = {"type": kind, "reason": reason, "message": message, "lastTimestamp": timestamp(unix_now() - ago)}
    await space.create(manifest("v1", "Event", f"e{next(NUMBERS)}", involvedObject=involved, **fields))


async def run(space, owner, count, where="node-1"):
    pods = await space.create_all(pod(owner, spec={"nodeName": where}) for _ in range(count))
    return [await space.patch(each, RUNS, "status") for each in pods]


@pytest.mark.parametrize(
    ("message", "step"),
    [
        ('pods "a" is forbidden: exceeded quota: gpus', "describe quota"),
        ('pods "a" is forbidden: no PriorityClass with name top was found', "create that PriorityClass"),
        ('admission webhook "policy.example" denied the request: no', "correct what the message names"),
        ("something that nobody has seen before", "describe job/run-fit-0"),
    ],
)
async def test_a_refusal_is_found_below_a_workload_that_has_no_pods(space, message, step):
    top = await space.create(workload("JobSet", "run", {"replicatedJobs": [replicated_job("fit")]}))
    below, stranger = await space.create_all([sized_job("run-fit-0", 1, owner=top), sized_job("other", 1)])
    await event(space, below, "FailedCreate", message)
    await event(space, stranger, "FailedCreate", "not ours")
    (cause,) = await causes(space, top)
    assert cause.startswith("Job/run-fit-0 reports FailedCreate") and message in cause and step in cause


async def test_an_event_is_no_cause_once_its_trouble_has_passed(space):
    job = await space.create(sized_job("fit", 2))
    await event(space, job, "FailedCreate", "exceeded quota", ago=60)
    await run(space, job, 1)
    assert await causes(space, job) == []
    await event(space, job, "FailedCreate", "exceeded quota")
    assert len(await causes(space, job)) == 1
    await run(space, job, 1)
    assert await causes(space, job) == []


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (sized_job("fit", 2, {"suspend": True}), "Job/fit is suspended => resume it by setting spec.suspend"),
        (workload("PyTorchJob", "fit", {"runPolicy": {"suspend": True}}), "spec.runPolicy.suspend"),
        (parallel_set("fit", 0), "is scaled to 0"),
    ],
)
async def test_a_workload_that_wants_no_pods_says_so(space, made, words):
    (cause,) = await causes(space, await space.create(made))
    assert words in cause


async def test_a_missed_deadline_for_progress_is_told_only_if_nothing_else_is(space):
    top = await space.create(workload("Deployment", "web"))
    late = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    await space.patch(top, {"status": {"conditions": [late]}}, "status")
    (cause,) = await causes(space, top)
    assert "ProgressDeadlineExceeded" in cause and "submit it again" not in cause
    await event(space, await space.create(workload("ReplicaSet", "web-1", None, top)), "FailedCreate", "exceeded quota")
    (cause,) = await causes(space, top)
    assert "exceeded quota" in cause


async def test_a_condition_of_any_kind_counts_and_an_odd_status_does_no_harm(space):
    trouble = {"type": "LicenceError", "status": "True", "reason": "Expired", "message": "renew\nit"}
    odd = await space.create(workload("Simulation", "odd") | {"status": {"conditions": ["x", {"type": 1}, trouble]}})
    (cause,) = await causes(space, odd)
    assert cause.startswith("Simulation/odd reports Expired: renew it")


async def test_a_preemption_names_who_did_it_though_the_pods_are_gone(space, start_grouper):
    async with start_grouper():
        job, similar = await space.create_all(sized_job(name, 2, annotations=WHOLE) for name in ("fit", "fit-more"))
        victim = await space.create(pod(job, "fit-ab1de"))
        group = await grouped(space, victim)
    await event(space, group, "Evict", "was preempted by higher priority workload ml/urgent", "Normal")
    await event(space, await space.create(pod(similar, "fit-more-ab1de")), "Preempted", "not ours", "Normal")
    await space.delete(victim)
    (cause,) = await causes(space, job)
    assert "preempted by higher priority workload ml/urgent => wait for room" in cause


async def test_a_queues_limit_beats_the_schedulers_other_words(space, start_grouper):
    async with start_grouper():
        job = await space.create(sized_job("fit", 1))
        group = await grouped(space, await space.create(pod(job)))
    await event(space, group, "Unschedulable", "queue resource quota insufficient", "Normal", ago=1)
    await event(space, group, "Unschedulable", "1/1 tasks in gang unschedulable: pod group is not ready")
    (cause,) = await causes(space, job)
    assert "quota insufficient => ask for less, or have the queue's limit raised" in cause


async def test_pods_on_a_dead_node_are_one_cause(space):
    dead = node(space.namespace)
    dead["status"]["conditions"] = [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]
    dead, shards = await space.create_all([dead, parallel_set("shard", 2)])
    for each in await run(space, shards, 2, space.namespace):
        await space.delete(each, grace=30)
    (cause,) = await causes(space, shards)
    await space.delete(dead)
    assert f"stuck Terminating: its node {space.namespace} is not Ready" in cause
    assert "1 more like it" in cause and "--force" in cause


@pytest.mark.parametrize(
    ("waiting", "ended", "words"),
    [
        ("ImagePullBackOff", {}, "correct the image's name"),
        ("CrashLoopBackOff", {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, "raise the container's memory"),
        ("CrashLoopBackOff", {"terminated": {"exitCode": 1, "reason": "Error"}}, "--previous"),
    ],
)
async def test_a_container_that_does_not_run_is_a_cause(space, waiting, ended, words):
    member = await space.create(pod(spec={"nodeName": "node-1"}))
    container = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 0, "lastState": ended}
    statuses = [container | {"state": {"waiting": {"reason": waiting}}}]
    await space.patch(member, {"status": {"containerStatuses": statuses}}, "status")
    (cause,) = await causes(space, member)
    assert waiting in cause and words in cause


async def test_an_init_container_that_goes_on_is_the_cause_and_a_harmless_warning_is_not(space):
    cron = await space.create(workload("CronJob", "report"))
    job = await space.create(sized_job("report-1", 1, owner=cron))
    first = [{"name": "proxy", "image": "none", "restartPolicy": "Always"}, {"name": "prepare", "image": "none"}]
    member = await space.create(pod(job, spec={"nodeName": "node-1", "initContainers": first}))
    state = {"imageID": "", "ready": False, "restartCount": 0, "state": {"running": {"startedAt": timestamp()}}}
    statuses = [state | {"name": each["name"], "image": "none"} for each in first]
    await space.patch(member, {"status": {"initContainerStatuses": statuses}}, "status")
    await event(space, member, "DNSConfigForming", "Nameserver limits were exceeded")
    await event(space, cron, "JobAlreadyActive", "Not starting job because prior execution is running", "Normal")
    of_the_pod, of_the_cron_job = await causes(space, cron)
    assert "its init container prepare has run for" in of_the_pod and "-c prepare" in of_the_pod
    assert "prior execution is running => mend or delete the Job" in of_the_cron_job


async def test_a_pod_that_is_not_ready_is_a_cause_after_its_events_have_expired(space):
    (member,) = await run(space, job := await space.create(sized_job("fit", 1)), 1)
    not_ready = {"type": "Ready", "status": "False", "message": "containers with unready status: [main]"}
    await space.patch(member, {"status": {"conditions": [not_ready]}}, "status")
    (cause,) = await causes(space, job)
    assert "runs, and is not Ready: containers with unready status: [main]" in cause


async def test_a_volume_that_cannot_be_had_is_a_cause(space):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    member = await space.create(pod(spec={"volumes": volumes}))
    (cause,) = await causes(space, member)
    assert "needs the PersistentVolumeClaim data, which does not exist" in cause
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = await space.create(manifest("v1", "PersistentVolumeClaim", "data", spec=spec))
    await event(space, claim, "WaitForFirstConsumer", "waiting for first consumer", "Normal")
    assert await causes(space, member) == []
    await event(space, claim, "FailedBinding", "no persistent volumes available", "Normal")
    (cause,) = await causes(space, member)
    assert "no persistent volumes available" in cause and "describe pvc data" in cause


async def test_it_says_that_it_may_not_read_the_volume_claims(plane, proxy, space):
    member = await space.create(pod(spec={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "a"}}]}))
    kubeconfig = await tenants_kubeconfig(plane, proxy, space, roles.rule("*", ["pods", "podgroups"], roles.READ))
    result = await cli("explain", f"pod/{name_of(member)}", "-n", space.namespace, "--kubeconfig", kubeconfig)
    said = " ".join(result.stdout.split())
    assert "volume claims, which cannot be read" in said and "needs the PersistentVolumeClaim" not in said


@pytest.mark.parametrize(
    ("said", "step"),
    [
        (
            "1 node(s) didn't have free ports, 1 node(s) had untolerated taint(s)",
            "hostPort",
        ),
        ("2 node(s) had volume node affinity conflict", "its volumes"),
        ("1 Insufficient nvidia.com/gpu, 1 node(s) had untolerated taint(s)", "wait for room"),
        ("3/3 tasks in gang unschedulable: pod group is not ready, 3 Pending; Pending: 1 Unschedulable", "no cause"),
        ("1/1 tasks in gang unschedulable: not ready. Origin reason is a: 1 Insufficient cpu", "wait for room"),
    ],
)
def test_the_next_step_follows_the_schedulers_words(said, step):
    assert step in next_step(f"no room: {said}")


async def test_a_misspelt_key_is_named_and_like_groups_of_one_are_drawn_once(space, start_grouper):
    async with start_grouper():
        top = await space.create(workload("Deployment", "web", annotations={"podmuster.io/min-members": "all"}))
        replicas = await space.create(workload("ReplicaSet", "web-1", {"replicas": 3}, top))
        for each in await space.create_all(pod(replicas) for _ in range(3)):
            await grouped(space, each)
    text = await drawn(space, top)
    assert text.count("Chain") == 1 and "2 more of its pods" in text
    assert "is no key of podmuster's; write podmuster.io/min-member" in text


async def test_a_workload_that_runs_is_said_to(space, start_grouper):
    async with start_grouper():
        job = await space.create(sized_job("fit", 1))
        await grouped(space, member := await space.create(pod(job)))
        assert "are Ready" not in await drawn(space, job)
        await space.bind(member, "node-1")
        await space.patch(member, RUNS, "status")
    assert "it runs, and all its pods are Ready" in await drawn(space, job)


async def test_a_workload_without_pods_is_previewed_under_its_namespaces_scheduler(space):
    job = await space.create(sized_job("fit", 2, annotations=WHOLE))
    assert not (await explained(space, job)).groups
    label = {"metadata": {"labels": {marks.SCHEDULER: "kai-scheduler"}}}
    await space.client.patch(NAMESPACES, ("", space.namespace), label)
    assert "needs 2 pods" in await drawn(space, job)


async def test_a_member_under_another_scheduler_is_named_and_told_how_to_be_served(space, start_grouper):
    async with start_grouper():
        job = await space.create(sized_job("fit", 2, annotations=WHOLE))
        await grouped(space, ours := await space.create(pod(job)))
        stray = await space.create(pod(job, "stray", "volcano"))
    (cause,) = await causes(space, ours)
    assert cause.startswith("Pod/stray has the scheduler volcano")
    assert "volcano.schedulerName=volcano" in (await explained(space, stray)).ungrouped[0].reason


async def test_a_bare_name_finds_a_pod_a_group_a_gang_or_a_workload(space, start_grouper):
    async with start_grouper():
        job, trainers = await space.create_all([sized_job("fit", 1), sized_job("a", 2, **part("trainer", "trainer=2"))])
        for owner in (job, trainers):
            await grouped(space, await space.create(pod(owner, f"{name_of(owner)}-0")))
    names = "fit-0", usual_name(job), "run", "fit"
    found = [await find_object(space.client, decider_with(), name, space.namespace) for name in names]
    assert [each["kind"] for each in found] == ["Pod", "PodGroup", "PodGroup", "Job"]
