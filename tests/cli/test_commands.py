import json
import re
import signal
from pathlib import Path

import psutil
import pytest

from binder.model import BIND_REQUESTS
from kubeio.resources import PODS
from podmuster import roles
from podmuster.sandbox.control_plane import free_port
from podmuster.sandbox.setup import account_token, create_all, podmuster
from podmuster.sandbox.simulation import POD_GROUPS, bind_request
from tests.support.binding import found_running, planted
from tests.support.cluster import eventually, name_of
from tests.support.commands import cli, run
from tests.support.grouping import grouped, made_by_kai
from tests.support.objects import QUEUE, job_labels, pod, pytorch, replicated_job, role, sharing_pod, workload


@pytest.fixture
def as_admin(plane):
    return lambda *arguments: cli(*arguments, "--kubeconfig", plane.admin_kubeconfig)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["grouper", "--queue-chek=off"], "--queue-check"),
        (["grouper", "--pod-label-selector=a=b,gpu"], "'gpu' is not key=value"),
        (["grouper", "--webhook-url=http://a"], "https://HOST:PORT"),
        (["grouper", "--volcano-scheduler-name=kai-scheduler"], "both have the scheduler name"),
        (["binder", "--metrics-bind-address=8080"], "HOST:PORT"),
        (["binder", "--resource-reservation-pod-resources={"], "--resource-reservation-pod-resources"),
        (["binder", "--plugins=[]"], "--plugins"),
        (["binder", '--plugins={"other": {"enabled": true}}'], "unknown 'other'"),
        (["gpus", "--kubeconfig=/no/such/file"], "no kubeconfig at"),
        (["explain"], "pod/NAME"),
    ],
)
async def test_a_bad_flag_gives_one_line(arguments, words):
    result = await cli(*arguments)
    assert (result.returncode > 0, len(result.stderr.splitlines())) == (True, 1)
    assert words in result.stderr


KAI_FLAGS = [
    "--scheduler-name",
    "kai-scheduler",
    "--qps",
    "20",
    "--burst=100",
    "--leader-elect",
    "--zap-devel=false",
    "--feature-gates=A=true",
]


@pytest.mark.parametrize(
    "command",
    [
        ["grouper", *KAI_FLAGS, "--webhook-addr", "9443", "--generic-karta-fallback=true", "--fake-gpu-nodes"],
        ["binder", *KAI_FLAGS, "--scale-adjust-namespace", "a", "--fake-gpu-nodes", "--max-concurrent-reconciles", "5"],
    ],
)
async def test_kais_flags_are_taken_and_an_unreachable_cluster_gives_one_line(plane, command):
    nowhere = plane.kubeconfig("nowhere", "token", f"https://127.0.0.1:{free_port()}")
    result = await cli(*command, "--kubeconfig", nowhere, "--metrics-bind-address=0", "--health-probe-bind-address=0")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "no answer from the API server" in result.stderr


async def test_explain_says_what_a_gang_waits_for(space, start_grouper, as_admin):
    async with start_grouper() as grouper:
        job = await space.create(workload("PyTorchJob", "fit", pytorch(2), labels={QUEUE: "typo"}))
        first, second = await space.create_all(
            [pod(job, "a", labels=role("worker")), pod(job, "b", labels=role("worker", 1))]
        )
        await space.create(
            pod(await space.create(workload("PodCliqueSet", "llm")), "c", labels={"grove.io/podgang": "llm-0"})
        )
        await grouper.rest()
    await space.patch(
        first, {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no GPUs"}]}}, "status"
    )
    await space.patch(
        await space.create(bind_request(second, "node")), {"status": {"phase": "Failed", "reason": "no node"}}, "status"
    )
    for subject in (["pod/a"], ["pytorchjobs.kubeflow.org", "fit"]):
        result = await as_admin("explain", *subject, "-n", space.namespace)
        for words in (
            "master has 0 of 1",
            "Queue typo does not exist",
            "says: no GPUs",
            "last one failed: no node",
            "on PyTorchJob/fit",
        ):
            assert words in result.stdout
    waiting, missing = [await as_admin("explain", name, "-n", space.namespace) for name in ("pod/c", "deploy/none")]
    assert (waiting.returncode, "PodGang/llm-0 does not exist yet" in waiting.stdout) == (1, True)
    assert "there is no Deployment 'none'" in missing.stderr
    await space.clear(BIND_REQUESTS)


async def test_explain_shows_the_stages_and_which_one_waits(space, start_grouper, as_admin):
    jobs = [
        replicated_job("server", 1, 2),
        replicated_job("trainer", 1, 3, dependsOn=[{"name": "server", "status": "Ready"}]),
    ]

    async def explained():
        await grouper.rest()
        (group,) = json.loads((await as_admin("explain", "jobset/run", "-n", space.namespace, "-o", "json")).stdout)[
            "groups"
        ]
        return [stage["state"] for stage in group["stages"]], group["waitingReasons"]

    async with start_grouper() as grouper:
        top = await space.create(workload("JobSet", "run", {"replicatedJobs": jobs}))
        for server in await space.create_all(pod(top, labels=job_labels("server")) for _ in range(2)):
            await space.bind(server)
        assert await explained() == (["running", "not created yet"], ["NextStage"])
        await space.create(pod(top, labels=job_labels("trainer")))
        assert await explained() == (["running", "waiting"], ["Members"])
        await space.create_all(pod(top, labels=job_labels("trainer")) for _ in range(2))
        assert await explained() == (["running", "waiting"], ["Placement"])
    drawn = (await as_admin("explain", "jobset/run", "-n", space.namespace)).stdout
    assert "after server is Ready  needs 3 pods, 0 on a node: waiting" in drawn


@pytest.mark.parametrize(("first", "second"), [("a", "b"), ("b", "a")])
async def test_explain_gives_what_is_stored_when_members_disagree(space, start_grouper, as_admin, first, second):
    async with start_grouper() as grouper:
        top = await space.create(workload("PyTorchJob", "fit", pytorch(1)))
        member = await space.create(pod(top, first, labels=role("master") | {"priorityClassName": "build"}))
        await grouped(space, member, priorityClassName="build")
        await space.create(pod(top, second, labels=role("worker") | {"priorityClassName": "inference"}))
        await grouper.rest()
    told = json.loads((await as_admin("explain", f"pod/{second}", "-n", space.namespace, "-o", "json")).stdout)
    assert [each["spec"] for each in told["podGroups"]] == [(await grouped(space, member))["spec"]]
    assert [note for note in told["groups"][0]["notes"] if "disagree" in note or "differs" in note] == [
        "its pods disagree on its priority; a value stays until no pod requests it"
    ]


async def test_gpus_shows_holders_room_and_trouble(stage, as_admin):
    await planted(stage, "healthy")
    await found_running(stage, "a", "healthy")
    await found_running(stage, "b", "lost")
    lost, healthy = json.loads((await as_admin("gpus", "-o", "json")).stdout)["gpus"]
    assert (healthy["device"], healthy["freeMiB"], healthy["holders"][0]["share"], healthy["problems"]) == (
        "GPU-old",
        60000,
        0.25,
        [],
    )
    assert "no reservation" in lost["problems"][0]
    assert f"{'█' * 10}{'░' * 30}   75% free  GPU-old" in (await as_admin("gpus")).stdout


def troubles(result):
    return {each["text"]: each for each in json.loads(result.stdout)["findings"] if each["level"] != "ok"}


async def test_doctor_passes_a_sound_installation_and_gives_a_remedy_for_each_fault(
    admin, space, start_grouper, as_admin
):
    async with start_grouper("--gpu-sharing-enabled"):
        sound = await as_admin("doctor", "-o", "json", "--gpu-sharing-enabled")
    (only,) = troubles(sound).values()  # no binder runs here
    assert (sound.returncode, only["level"], "the binder's settings are not known" in only["text"]) == (0, "warn", True)
    template = {
        "metadata": {"labels": {"app": "binder"}},
        "spec": {"containers": [{"name": "a", "image": "kai-scheduler/binder:v1"}]},
    }
    rival = await space.create(workload("Deployment", "binder", {"template": template}))
    flags = (
        "--namespace=default",
        "--gpu-sharing-enabled",
        "--gpu-fraction-runtime-class-name=none",
        "--resource-reservation-namespace=gone",
    )
    broken = await as_admin("doctor", "-o", "json", *flags)
    await space.delete(rival)
    assert broken.returncode == 1 and all(each["remedy"] for each in troubles(broken).values())
    for words in (
        "the plugin grove",
        "without a group",
        "serving certificate is missing",
        "RuntimeClass none",
        "Namespace gone",
        "KAI's binder still runs",
    ):
        assert words in " | ".join(troubles(broken))


async def test_a_takeover_is_rehearsed_with_read_rights_only(plane, admin, stage):
    space = stage.space
    reader = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader"}}
    await create_all(
        admin,
        [reader, *roles.granted("reader", None, [roles.rule("*", ["*"], roles.READ)], (space.namespace, "reader"))],
        space.namespace,
    )
    cron = await space.create(workload("CronJob", "nightly"))
    held = await space.create(workload("Job", "held", owner=cron, annotations={"kai.scheduler/batch-min-member": "3"}))
    for member in await space.create_all(pod(held) for _ in range(3)):
        await made_by_kai(space, held, member)
    small = await space.create(
        workload("Job", "small", owner=cron, annotations={"kai.scheduler/batch-min-member": "3"})
    )
    await made_by_kai(space, small, await space.create(pod(small)))
    orphan = await planted(stage, "orphaned")
    await found_running(stage, "exposed", "lost")
    await space.create(sharing_pod("new"))
    before = [await space.list(each) for each in (PODS, POD_GROUPS)]
    kubeconfig = plane.kubeconfig("reader", await account_token(admin, "reader", space.namespace))
    result = await cli("doctor", "--takeover", "--kubeconfig", kubeconfig)
    for words in (
        "pg-held-.*another shape, which is not written while it runs",
        "pg-small-.*a larger minimum, which is not written until that many pods run",
        f"{name_of(orphan)}: would be deleted as unused",
        "exposed: would be deleted",
        r"new: would go from the group \(none\)",
    ):
        assert re.search(words, result.stdout), result.stdout + result.stderr
    assert (result.returncode, [await space.list(each) for each in (PODS, POD_GROUPS)]) == (1, before)


async def test_the_sandbox_prints_its_kubeconfig_and_cleans_up_on_ctrl_c(plane):
    sandbox = plane.spawn("sandbox", podmuster("sandbox"))
    printed = await eventually(
        lambda: re.search(r"KUBECONFIG=(\S+)\s+alias kubectl=(\S+)", plane.log("sandbox").read_text()), 120
    )
    assert "team-a" in (await run(printed[2], "--kubeconfig", printed[1], "get", "queues.scheduling.run.ai")).stdout
    children = psutil.Process(sandbox.pid).children()
    sandbox.send_signal(signal.SIGINT)
    assert (sandbox.wait(60), len(children)) == (0, 5)
    plane.kill("sandbox")
    assert not any(each.is_running() for each in children)
    assert not Path(printed[1]).parent.exists()


async def test_a_folder_without_the_programs_is_named(tmp_path):
    assert "lacks etcd" in (await cli("demo", env={"KUBEBUILDER_ASSETS": str(tmp_path)})).stderr
