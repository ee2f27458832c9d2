"""`podmuster queues`, the GPUs in `gangs`, and the habits that kubectl's users have."""

import json

import pytest
import yaml

from podmuster import roles
from podmuster.sandbox.simulation import node
from tests.support.commands import cli
from tests.support.objects import CONTAINERS, QUEUE, WHOLE, pod, sized_job, workload
from tests.support.tenants import submit, tenants_kubeconfig


def gpus(count):
    return {"containers": [CONTAINERS[0] | {"resources": {"limits": {"nvidia.com/gpu": str(count)}}}]}


@pytest.fixture
async def team(space, start_grouper):
    """A parent queue with two children. One holds 14 GPUs and waits for 9, and the other holds 0.25 and 2 x 0.5."""
    parent, big, small = names = [f"{space.namespace}-{each}" for each in ("all", "big", "small")]
    labels, quota = {"test": space.namespace}, {"resources": {"gpu": {"quota": 16, "limit": 24}}}
    made = await space.create_all([
        node(space.namespace),
        workload("Queue", parent, quota, labels=labels),
        *(workload("Queue", each, {"parentQueue": parent}, labels=labels) for each in (big, small)),
    ])  # fmt: skip
    async with start_grouper("--gpu-sharing-enabled") as grouper:
        await submit(space, sized_job("runs", 2, annotations=WHOLE, labels={QUEUE: big}), 2, bound=2, spec=gpus(7))
        await submit(
            space, sized_job("next", 3, annotations=WHOLE, labels={QUEUE: big, "tier": "low"}), 3, spec=gpus(3)
        )
        shares = {"gpu-fraction": "0.25"}, {"gpu-memory": "40000", "gpu-fraction-num-devices": "2"}
        for number, annotations in enumerate(shares):
            member = pod(name=f"share-{number}", labels={QUEUE: small}, annotations=annotations)
            await space.bind(await space.create(member), space.namespace)
        await grouper.rest()
    yield names
    for each in made:
        await space.delete(each)


async def test_each_queue_has_its_quota_use_and_demand_and_each_gang_its_gpus(plane, space, team):
    async def printed(*arguments):
        return (await cli(*arguments, "--kubeconfig", plane.admin_kubeconfig, check=True)).stdout

    ours = "queues", "-l", f"test={space.namespace}"
    listed = json.loads(await printed(*ours, "-o", "json"))
    fields = "name", "gpusQuota", "gpusLimit", "gpusUsed", "gpusWaiting"
    assert [tuple(map(each.get, fields)) for each in listed["queues"]] == [
        (team[0], 16, 24, 15.25, 9),
        (team[1], None, None, 14, 9),
        (team[2], None, None, 1.25, 0),
    ]
    assert yaml.safe_load(await printed(*ours, "-o", "yaml")) == listed
    assert (await printed(*ours, "-o", "wide")).splitlines()[2].split() == [
        *("└", team[1], "KAI", "-", "-", "14", "9", "1", "1", "open", space.namespace)
    ]
    gangs = "gangs", "-n", space.namespace
    assert sorted(each["gpus"] for each in json.loads(await printed(*gangs, "-o", "json"))["gangs"]) == [0, 0.25, 1, 14]
    _, row = (await printed(*gangs, "-o", "wide", "-l", "tier in (low)")).splitlines()
    assert "Job/next" in row


async def test_every_command_works_for_a_tenant_or_says_what_it_cannot_see(plane, proxy, space, team):
    kubeconfig = await tenants_kubeconfig(plane, proxy, space, roles.rule("*", ["*"], roles.READ))
    config = json.loads(kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = space.namespace
    kubeconfig.write_text(json.dumps(config))
    said = {
        "queues": (0, "quotas are not shown"),
        "gangs": (0, "shares that are asked for in MiB are not counted"),
        "gangs -A": (1, "with -n"),
        "gpus": (1, "podmuster gangs -o wide"),
        "explain runs": (0, "may not read nodes"),
        "doctor": (None, "could not be checked"),
    }
    for command, (status, words) in said.items():
        result = await cli(*command.split(), "--kubeconfig", kubeconfig)
        assert words in result.stdout + result.stderr and "Traceback" not in result.stderr, command
        assert status in (None, result.returncode), command
    listed = json.loads((await cli("queues", "-o", "json", "--kubeconfig", kubeconfig)).stdout)["queues"]
    assert (listed[0]["name"], listed[0]["gpusUsed"], listed[0]["state"]) == (team[1], 14, "unknown")


async def test_a_refusal_that_stops_a_command_names_the_right_to_ask_for(plane, proxy, space, team):
    no_groups = roles.rule("", ["*"], roles.READ), roles.rule("batch", ["*"], roles.READ)
    kubeconfig = await tenants_kubeconfig(plane, proxy, space, *no_groups)
    for command, lacking in (f"explain runs -n {space.namespace}", "podgroups"), ("queues -n default", "pods"):
        result = await cli(*command.split(), "--kubeconfig", kubeconfig)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), command
        assert f'resource "{lacking}"' in result.stderr and "ask for a role" in result.stderr


async def test_a_shell_completes_commands():
    typed = {"_PODMUSTER_COMPLETE": "bash_complete", "COMP_WORDS": "podmuster qu", "COMP_CWORD": "1"}
    assert (await cli(env=typed, check=True)).stdout.strip() == "plain,queues"
