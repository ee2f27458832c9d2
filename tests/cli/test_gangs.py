"""`podmuster gangs`, on the real API server."""

import json

import pytest

from podmuster import roles
from podmuster.inspect.explain.live import Explainer
from podmuster.sandbox.setup import podmuster
from tests.support.cluster import Space, eventually, name_of
from tests.support.commands import cli
from tests.support.deciding import decider_with
from tests.support.grouping import group_name, sweep
from tests.support.objects import QUEUE, WHOLE, parallel_set, part, pod, sized_job, workload
from tests.support.tenants import submit, tenants_kubeconfig

UNSCHEDULABLE = {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "no\x1b[2J\nGPUs"}]}}


@pytest.fixture
def gangs(plane, space):
    async def listed(*flags, kubeconfig=plane.admin_kubeconfig):
        scope = () if "-A" in flags else ("-n", space.namespace)
        return await cli("gangs", *scope, *flags, "--kubeconfig", kubeconfig, check=True)

    return listed


def rows(result, *fields):
    return {each["workload"]: tuple(each[field] for field in fields) for each in json.loads(result.stdout)["gangs"]}


async def test_each_gang_of_each_target_has_its_counts_and_its_reason(space, start_grouper, gangs):
    async with start_grouper("--volcano-scheduler-name=volcano") as grouper:
        await submit(space, parallel_set("runs", 2, annotations=WHOLE), 2, bound=2)
        await submit(space, parallel_set("lacks", 3, annotations=WHOLE, labels={QUEUE: "team-b"}), 2)
        await submit(space, parallel_set("volcano", 2, annotations=WHOLE), 2, scheduler="volcano")
        await submit(space, sized_job("typo", 1, labels={QUEUE: "team-c"}), 1)
        await submit(space, sized_job("elastic", 3), 3, bound=1)
        await submit(space, sized_job("a", 2, **part("trainer")), 2)
        await submit(space, sized_job("b", 2, **part("store")), 1)
        (done,) = await submit(space, sized_job("done", 1), 1, bound=1)
        (full,) = await submit(space, sized_job("full", 1), 1)
        lost, _ = await submit(space, parallel_set("short", 2, annotations=WHOLE), 2, bound=2)
        await grouper.rest()
        await space.set_phase(done, "Succeeded")
        await space.patch(full, UNSCHEDULABLE, "status")
        await space.delete(lost)
        await grouper.rest()
        listed, table = await gangs("-o", "json"), (await gangs()).stdout
    assert rows(listed, "target", "queue", "needs", "has", "bound", "state", "reasonCode") == {
        "StatefulSet/runs": ("KAI", "default-queue", 2, 2, 2, "running", ""),
        "StatefulSet/lacks": ("KAI", "team-b", 3, 2, 0, "waiting", "Members"),
        "StatefulSet/volcano": ("Volcano", "default", 2, 2, 0, "waiting", "Placement"),
        "Job/typo": ("KAI", "team-c", 1, 1, 0, "waiting", "Queue"),
        "Job/elastic": ("KAI", "default-queue", 1, 3, 1, "running", "Surplus"),
        "Job/a,Job/b": ("KAI", "team-a", 4, 3, 0, "waiting", "Members"),
        "Job/done": ("KAI", "default-queue", 1, 0, 0, "ended", ""),
        "Job/full": ("KAI", "default-queue", 1, 1, 0, "waiting", "Placement"),
        "StatefulSet/short": ("KAI", "default-queue", 2, 1, 1, "short", "BelowMinimum"),
    }
    reasons = rows(listed, "reason")
    assert "store has 1 of 2" in reasons["Job/a,Job/b"][0] and "team-c does not exist" in reasons["Job/typo"][0]
    assert rows(listed, "namespace", "name")["Job/full"] == (space.namespace, group_name(full))
    assert (len(table.splitlines()), "the scheduler says: no" in table, "\x1b" in table) == (10, True, False)
    assert set(rows(await gangs("-o", "json", "--queue=team-b"))) == {"StatefulSet/lacks"}
    assert reasons.keys() - rows(await gangs("-o", "json", "--waiting")).keys() == {"StatefulSet/runs", "Job/done"}


async def test_the_longest_wait_is_first_across_namespaces_and_a_pod_without_a_group_is_shown(admin, space, gangs):
    other = await Space.fresh(admin)
    first = await other.create(pod(name="z"))

    async def is_newer():  # timestamps are in whole seconds
        probe = await space.create(pod(name="a"), dryRun="All")
        return probe["metadata"]["creationTimestamp"] > first["metadata"]["creationTimestamp"]

    await eventually(is_newer)
    await space.create(pod(name="a"))
    listed = json.loads((await gangs("-A", "-o", "json")).stdout)["gangs"]
    await sweep(other)
    ours = [each for each in listed if each["namespace"] in (space.namespace, other.namespace)]
    assert [(each["workload"], each["reasonCode"]) for each in ours] == [("Pod/z", "NoGroup"), ("Pod/a", "NoGroup")]


async def test_a_tenant_needs_only_a_few_lists_of_their_own_namespace(plane, proxy, space, gangs):
    for number in range(20):
        await space.create(workload("PodGroup", f"by-hand-{number}", {"minMember": 2, "queue": "team-a"}))
        await space.create(pod(annotations={"pod-group-name": f"by-hand-{number}"}))
    rules = roles.rule("", ["pods"], ["list"]), roles.rule("scheduling.run.ai", ["podgroups"], ["list"])
    result = await gangs("-o", "json", kubeconfig=await tenants_kubeconfig(plane, proxy, space, *rules))
    assert {(each["needs"], each["has"], each["reasonCode"]) for each in json.loads(result.stdout)["gangs"]} == {
        (2, 1, "Members")
    }
    assert "queues were not checked" in result.stderr
    assert len(proxy.seen) < 12, proxy.seen


async def test_one_who_may_list_only_pods_is_told_what_is_not_known(plane, proxy, space, gangs):
    await space.create(pod(name="a", annotations={"pod-group-name": "mine"}))
    kubeconfig = await tenants_kubeconfig(plane, proxy, space, roles.rule("", ["pods"], ["list"]))
    result = await gangs("-o", "json", kubeconfig=kubeconfig)
    assert rows(result, "needs", "has", "reasonCode") == {"Pod/a": (None, 1, "Placement")}
    assert "KAI's groups cannot be read" in result.stderr
    refused = await cli("gangs", "-A", "--kubeconfig", kubeconfig)
    assert (refused.returncode, len(refused.stderr.splitlines()), "forbidden" in refused.stderr) == (1, 1, True)


async def test_a_watch_prints_each_change(plane, space, gangs):
    assert (await gangs()).stderr == "No gang was found.\n"
    group = await space.create(workload("PodGroup", "mine", {"minMember": 1, "queue": "team-a"}))
    member = await space.create(pod(annotations={"pod-group-name": name_of(group)}))
    plane.spawn("watch", podmuster("gangs", "-w", "-n", space.namespace, "--kubeconfig", plane.admin_kubeconfig))

    def last_state_is(state):
        return eventually(lambda: state in plane.log("watch").read_text().rstrip().rpartition("\n")[2].split())

    try:
        await last_state_is("waiting")
        await space.bind(member)
        await last_state_is("running")
        await space.delete(member)
        await space.delete(group)
        await last_state_is("deleted")
    finally:
        plane.kill("watch")
    assert plane.log("watch").read_text().count("WAITING FOR") == 1


async def test_explain_gives_first_the_reason_that_gangs_gives(space, start_grouper, gangs):
    gate = {"schedulingGates": [{"name": "example.com/hold"}]}
    async with start_grouper() as grouper:
        await submit(space, sized_job("plain", 1), 1)
        await submit(space, sized_job("typo", 1, labels={QUEUE: "team-c"}), 1)
        await submit(space, sized_job("gated", 1), 1, spec=gate)
        await submit(space, sized_job("lacks", 3, annotations=WHOLE), 2)
        await submit(space, sized_job("elastic", 3), 3, bound=1)
        await submit(space, sized_job("stray", 1, **part("nobody")), 1)
        await grouper.rest()
    expected = {"plain": "Placement", "typo": "Queue", "gated": "Gated", "lacks": "Members", "elastic": "Surplus"}
    listed = rows(await gangs("-o", "json"), "reasonCode")
    for name, code in (expected | {"stray": "Gated"}).items():
        job = await space.get(await space.resource(sized_job(name, 1)), name)
        (group,) = (await Explainer(space.client, decider_with(), space.namespace).explain(job)).as_json()["groups"]
        assert (listed[f"Job/{name}"][0], group["waitingReasons"][0]) == (code, code)
    assert "Conflict" in group["waitingReasons"]
