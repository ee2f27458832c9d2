"""Who may use which queue, under the policies and grants that the chart renders."""

import asyncio
import contextlib
import json

import click.testing
import pytest
import yaml

from grouper import metrics
from grouper.settings import GrouperSettings
from grouper.timings import GrouperTimings
from hack.chart import CHART
from hack.generate import helm_program
from kubeio.client import connect
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import EVENTS, NAMESPACES
from podmuster import roles
from podmuster.commands.rbac import rbac
from podmuster.grouper_config import GrouperConfig
from podmuster.inspect.doctor import queues
from podmuster.inspect.doctor.findings import Expected
from podmuster.inspect.explain.live import Explainer
from podmuster.inspect.explain.previews import from_manifests
from podmuster.inspect.gangs.listing import GangLister
from podmuster.sandbox.crds import scheduler_crds
from podmuster.sandbox.setup import account_token, create_all, manifest
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.chart import is_of_access, rendered
from tests.support.cluster import Space, eventually, name_of
from tests.support.commands import run
from tests.support.grouping import VOLCANO_GROUPS, group_name, grouped, is_gated, sweep, usual_name
from tests.support.objects import QUEUE, WHOLE, parallel_set, pod, workload

ENFORCE = "--queue-access=enforce"
DEFAULT_QUEUE = "podmuster.io/default-queue"
GRANTS = {"default-queue": ["*"], "team-a": ["vision", "123", "vision"], "team-a.x": ["vision"], "nobody": []}
REVIEWS = "POST .*/subjectaccessreviews"
KAI_KEY, VOLCANO_KEY = "pod-group-name", "scheduling.k8s.io/group-name"


def kai_group(queue, name="hand-written"):
    return workload("PodGroup", name, {"minMember": 1, "queue": queue})


def volcano_group(**spec):
    return manifest("scheduling.volcano.sh/v1beta1", "PodGroup", "hand-written", spec=spec)


def decider(mode):
    return GrouperConfig(GrouperSettings(queue_access=mode)).decider()


async def may_create(space, group):
    try:
        await space.create(group, dryRun="All")
    except Forbidden as error:
        assert f"namespace {space.namespace} may not use queue" in str(error)  # noqa: PT017 - either outcome is valid
        return False
    return True


async def until_it_is(space, group, *, allowed):
    async def has_changed():
        return await may_create(space, group) == allowed

    await eventually(has_changed)


async def grant(space, queue):
    """As the warning says to. Returns the binding."""
    printed = click.testing.CliRunner().invoke(rbac, ["--grant", f"{queue}={space.namespace}"]).stdout
    _, binding = await space.create_all(yaml.safe_load_all(printed))
    await until_it_is(space, kai_group(queue, "probe"), allowed=True)
    return binding


async def revoke(space, binding, queue):
    await space.delete(binding)
    await until_it_is(space, kai_group(queue, "probe"), allowed=False)


@pytest.fixture(scope="module")
async def helm():
    return await helm_program()


@pytest.fixture(scope="module")
async def enforced(admin, helm):
    objects = await rendered(helm, {"queueAccess": {"mode": "enforce", "grants": GRANTS}})
    stored, anywhere = await create_all(admin, filter(is_of_access, objects)), Space(admin, "default")
    try:
        await until_it_is(anywhere, kai_group("team-b"), allowed=False)
        yield
    finally:
        for each in stored:
            await anywhere.delete(each)
        await until_it_is(anywhere, kai_group("team-b"), allowed=True)


HURRIED = GrouperTimings(refusal_review=0.05, monitor_tick=0.05)


async def doctor(space, mode, check):
    expected = Expected(space.client, decider(mode), None, None, None, {"grouper"})
    return [(each.level, each.text) async for each in check(expected)]


# With no policy. These come first, as the policies stay for the rest of the file.


async def test_a_namespaces_default_comes_after_labels_moves_no_group_and_costs_no_request(space, proxy, start_grouper):
    async def name_default(queue):
        await space.client.patch(
            NAMESPACES, ("", space.namespace), {"metadata": {"annotations": {DEFAULT_QUEUE: queue}}}
        )
        await grouper.rest()

    async with start_grouper("--volcano-scheduler-name=volcano") as grouper:
        old = await space.create(workload("Job", "old"))
        await grouped(space, await space.create(pod(old)), queue="default-queue")
        await name_default("team-a")
        proxy.seen.clear()
        await grouped(space, await space.create(pod(old)), queue="default-queue")
        await grouped(space, await space.create(pod()), queue="team-a")
        await grouped(space, await space.create(pod(labels={QUEUE: "team-b"})), queue="team-b")
        await grouped(space, await space.create(pod(labels={"project": "team-b"})), queue="team-b")
        await grouper.rest()
        assert (await space.events(), proxy.matching(f"{REVIEWS}|/namespaces(/[^/]*)?$")) == ({}, [])

        job = await space.create(workload("Job", "volcano"))
        await space.create(pod(job, scheduler="volcano"))
        assert (await space.get(VOLCANO_GROUPS, usual_name(job)))["spec"]["queue"] == "team-a"
        await name_default("Team A")
        await grouped(space, member := await space.create(pod()), queue="default-queue")
        assert DEFAULT_QUEUE in await space.warning(member, "GangSettingIgnored")


def test_a_preview_takes_the_default_from_a_namespace_in_its_input():
    namespace = manifest("v1", "Namespace", "") | {"metadata": {"name": "ml", "annotations": {DEFAULT_QUEUE: "team-a"}}}
    (group,) = from_manifests(decider("off"), [namespace, pod(name="a")], "ml", None).groups
    assert group.policy["queue"] == ("team-a", f"annotation {DEFAULT_QUEUE} on Namespace/ml")


async def test_a_role_that_may_not_create_reviews_warns_and_goes_on_grouping(space, proxy, start_grouper):
    proxy.add(REVIEWS, status=403)
    async with start_grouper(ENFORCE, "--queue-check=deny"):
        job = await space.create(workload("Job", "fit"))
        await grouped(space, await space.create(pod(job)), queue="default-queue")
        assert "forbidden to create SubjectAccessReviews" in await space.warning(job, "QueueCheckFailed")
        assert list(await space.events()) == ["QueueCheckFailed"]


async def test_a_pod_whose_namespace_cannot_be_read_is_not_charged_to_a_guessed_queue(space, proxy, start_grouper):
    proxy.add(r"/api/v1/namespaces(/[^/]*)?(\?|$)", status=403)
    async with start_grouper(probe=False, timings=GrouperTimings(warning_patience=0.01)):
        job = await space.create(workload("Job", "fit"))
        member = await space.create(pod(job))
        assert "grant what `podmuster rbac` prints" in await space.warning(job, "PodGrouperWarning")
        assert group_name(await space.read(member)) is None
        await grouped(space, await space.create(pod(labels={QUEUE: "team-a"})), queue="team-a")


async def test_warn_tells_of_a_missing_grant_and_refuses_nothing(space, proxy, start_grouper):
    async with start_grouper("--queue-access=warn", "--queue-check=deny") as grouper:
        proxy.seen.clear()
        job = await space.create(workload("Job", "fit", labels={QUEUE: "team-b"}))
        for _ in range(3):
            await grouped(space, await space.create(pod(job)), queue="team-b")
        assert "enforce would refuse" in await space.warning(job, "QueueForbidden")
        await grouper.rest()
    assert len(proxy.matching(REVIEWS)) == 1
    ours = f"namespace {space.namespace} may not use queue team-b of scheduling.run.ai"
    found = await doctor(space, "warn", queues.check_grants)
    assert any(level == "warn" and ours in text and usual_name(job) in text for level, text in found)
    assert [level for level, _ in await doctor(space, "off", queues.check_grants)] == ["ok"]


async def test_doctor_misses_the_policies_and_a_recent_scheduler(space):
    assert [level for level, _ in await doctor(space, "enforce", queues.check_policies)] == ["fail", "fail"]
    ((level, text),) = await doctor(space, "enforce", queues.check_schedulers)
    assert (level, "under KAI needs 0.18" in text) == ("warn", True)
    newer = json.loads(json.dumps(scheduler_crds()[0]).replace('"non-preemptible"', '"semi-preemptible"'))
    assert decider("off").enabled[0].queues.grants.is_met(newer)


async def test_the_chart_takes_a_bare_off_older_values_and_only_valid_names(helm):
    off, older, warn, invalid = await asyncio.gather(
        run(helm, "template", CHART, "-f", "-", stdin="queueAccess: {mode: off}", check=True),
        run(helm, "template", CHART, "-f", "-", stdin="queueAccess: null", check=True),
        rendered(helm, {"queueAccess": {"mode": "warn", "grants": {"7": ["a"], "gone": None}}}),
        run(helm, "template", CHART, "--set=queueAccess.grants.Team={a}"),
    )
    assert off.stdout == older.stdout
    assert not any(word in off.stdout for word in ("podmuster-queue", "subjectaccessreviews"))
    assert "--queue-access=off" in off.stdout
    bindings = [each for each in warn if is_of_access(each) and each["kind"].endswith("PolicyBinding")]
    assert [each["spec"]["validationActions"] for each in bindings] == [["Warn", "Audit"]] * 2
    assert [name_of(each) for each in warn if "Role" in each["kind"] and is_of_access(each)] == [
        "podmuster-queue:7"
    ] * 2
    assert "Team" in invalid.stderr


@pytest.mark.parametrize("text", ["team-a", "Team=a", "a=b:c"])
def test_a_malformed_grant_is_refused(text):
    assert "give QUEUE=NAMESPACE" in click.testing.CliRunner().invoke(rbac, ["--grant", text]).stderr


# The policies alone, with no grouper running.


@pytest.mark.usefixtures("enforced")
async def test_a_group_needs_a_cluster_wide_grant_whoever_writes_it(admin, space):
    await admin.create(NAMESPACES, manifest("v1", "Namespace", "vision"))
    vision = Space(admin, "vision")
    everyone = {"apiGroup": roles.RBAC, "kind": "Group", "name": "system:serviceaccounts"}
    reference = {"apiGroup": roles.RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    await space.create(manifest(f"{roles.RBAC}/v1", "RoleBinding", "own", roleRef=reference, subjects=[everyone]))
    for where, group, is_allowed in [
        (vision, kai_group("team-a"), True),
        (vision, volcano_group(queue="team-a"), True),
        (vision, kai_group("default-parent-queue"), False),
        (vision, volcano_group(), False),
        (space, kai_group("default-queue"), True),
        (space, kai_group("team-a"), False),
        (space, volcano_group(queue="team-a"), False),
    ]:
        assert await may_create(where, group) == is_allowed, (where.namespace, group)
    assert await doctor(space, "enforce", queues.check_policies) == [
        ("ok", "the mode is enforce, and both policies are installed")
    ]


@pytest.mark.usefixtures("enforced")
async def test_a_later_change_of_the_queue_is_checked(space):
    for group in await space.create_all([kai_group("", "empty"), kai_group("default-queue", "filled")]):
        with pytest.raises(Forbidden, match="may not use queue team-b"):
            await space.patch(group, {"spec": {"queue": "team-b"}})
        assert (await space.patch(group, {"spec": {"queue": "team-b"}}, "status"))["spec"] == group["spec"]


@pytest.mark.usefixtures("enforced")
@pytest.mark.parametrize("key", [KAI_KEY, VOLCANO_KEY])
async def test_a_pod_with_a_node_keeps_its_group(space, key):
    def naming(group):
        return {"metadata": {"annotations": {key: group}}}

    member, loner = await space.create(pod(annotations={key: "first"})), await space.create(pod())
    await space.patch(member, naming("second"))
    for each in (member, loner):
        await space.bind(each)
    for subresource in ("", "status"):
        for group in ("third", None):
            with pytest.raises(Forbidden, match=f"its annotation {key} may not change"):
                await space.patch(member, naming(group), subresource)
    await space.patch(member, {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}})
    await space.set_phase(member, "Running")
    await space.set_phase(loner, "Running")
    await space.patch(loner, naming("late"))


# The policies and the grouper.


@contextlib.asynccontextmanager
async def tenant(space, proxy):
    """A client that may read its namespace, and may not create reviews."""
    reads = [roles.rule(group, ["*"], roles.READ) for group in ("", "batch", "scheduling.run.ai")]
    role = roles.granted("tenant", space.namespace, reads, (space.namespace, "tenant"))
    await space.create_all([manifest("v1", "ServiceAccount", "tenant"), *role])
    async with connect(proxy.credentials(await account_token(space.client, "tenant", space.namespace))) as client:
        yield client


@pytest.mark.usefixtures("enforced")
async def test_a_refused_pod_is_told_why_and_gets_its_group_with_the_grant(space, proxy, start_grouper):
    missed = await space.create(pod(labels={QUEUE: "team-b"}))  # while the webhook is down
    async with start_grouper(ENFORCE, "--volcano-scheduler-name=volcano", timings=HURRIED) as grouper:
        job = await space.create(workload("Job", "label", labels={QUEUE: "team-b"}))
        project = await space.create(workload("Job", "project", labels={"project": "team-b"}))
        annotated = workload("Job", "volcano", annotations={"scheduling.volcano.sh/queue-name": "team-b"})
        annotated = await space.create(annotated)
        members = [missed, await space.create(pod(job)), await space.create(pod(project))]
        gated = await space.create(pod(annotated, scheduler="volcano"))
        for about in (job, project, annotated, *members):
            assert f"podmuster rbac --grant team-b={space.namespace}" in await space.warning(about, "QueueForbidden")
        await grouper.rest()
        proxy.seen.clear()
        members += [await space.create(pod(job)) for _ in range(3)]
        await grouper.rest()
        assert not proxy.matching("POST .*/podgroups")
        assert is_gated(await space.read(gated))
        assert not await space.list(POD_GROUPS) + await space.list(VOLCANO_GROUPS)
        assert "PodGrouperWarning" not in await space.events()
        await eventually(lambda: ("KAI", "team-b", "Queue") in metrics.GANGS_WAITING._metrics)

        async with tenant(space, proxy) as client:
            lister = GangLister(client, GrouperConfig(GrouperSettings(queue_access="enforce")), space.namespace)
            for cache in (lister.pods, *lister.optional_caches):
                await cache.fill()
            rows = [row for row in await lister.rows() if row.target.name == "KAI"]
            assert [(row.queue.name, row.wait.reason) for row in rows] == [("team-b", "Queue")] * 3
            for asker in (client, space.client):
                (group,) = (await Explainer(asker, decider("enforce"), space.namespace).explain(job)).groups
                assert "may not use queue team-b" in group.waiting[0]
                assert not any("grouper runs" in each for each in group.waiting)

        await grant(space, "team-b")
        for member in members:
            await grouped(space, member, queue="team-b")

        async def is_let_go():
            return not is_gated(await space.read(gated))

        await eventually(is_let_go)


@pytest.mark.usefixtures("enforced")
async def test_naming_a_group_or_an_owner_elsewhere_gains_nothing(admin, space, start_grouper):
    theirs = await Space.fresh(admin)
    await grant(theirs, "team-b")
    job = await theirs.create(workload("Job", "fit", labels={QUEUE: "team-b"}))
    await theirs.create(kai_group("team-b", "theirs"))
    async with start_grouper(ENFORCE, timings=HURRIED) as grouper:
        await space.create(pod(annotations={KAI_KEY: "theirs"}))
        await space.create(pod(labels={QUEUE: "team-b"}, annotations={"kai.scheduler/skip-podgrouper": "true"}))
        await space.create(pod(job, labels={QUEUE: "team-b"}))
        await grouper.rest()
    assert (await space.list(POD_GROUPS), list(map(name_of, await theirs.list(POD_GROUPS)))) == ([], ["theirs"])
    assert not await may_create(space, kai_group("team-b", "theirs"))
    await sweep(theirs)


@pytest.mark.usefixtures("enforced")
async def test_deny_asks_afresh_and_a_revocation_spares_the_groups_that_exist(space, proxy, start_grouper):
    async with start_grouper(ENFORCE, "--queue-check=deny", timings=GrouperTimings(grant_lacking=3600)) as grouper:
        owner = await space.create(parallel_set("ranks", 2, annotations=WHOLE, labels={QUEUE: "team-b"}))
        with pytest.raises(ApiError, match="may not use queue team-b"):
            await space.create(pod(owner))
        binding = await grant(space, "team-b")
        first = await space.create(pod(owner))
        group = await grouped(space, first, minMember=2)

        await revoke(space, binding, "team-b")
        await space.patch(group, {"status": {"phase": "Running"}}, "status")
        await space.patch(owner, {"spec": {"replicas": 3}})
        await grouped(space, await space.create(pod(owner)), minMember=3, queue="team-b")
        late = await space.create(workload("Job", "late", labels={QUEUE: "team-b"}))
        with pytest.raises(ApiError, match="may not use queue team-b"):  # though the last answer was yes
            await space.create(pod(late))

        await space.bind(first)
        await grouper.rest()
        await space.delete(group)

        async def is_uncharged():
            return any("charged to no queue" in event["message"] for event in await space.list(EVENTS))

        await eventually(is_uncharged)
        await grouper.rest()


@pytest.mark.usefixtures("enforced")
@pytest.mark.parametrize("review_fails", [False, True])
async def test_a_group_that_the_cache_lacks_is_looked_for(space, proxy, start_grouper, review_fails):
    async with start_grouper(ENFORCE, "--queue-check=deny"):
        proxy.add("^WATCH .*/podgroups", hold=asyncio.Event())
        if review_fails:
            proxy.add(REVIEWS, status=500)
        binding = await grant(space, "team-b")
        job = await space.create(workload("Job", "fit", labels={QUEUE: "team-b"}))
        await space.create(kai_group("team-b", usual_name(job)))
        await revoke(space, binding, "team-b")
        assert group_name(await space.create(pod(job))) == usual_name(job)
        if review_fails:
            assert "injected 500" in await space.warning(job, "QueueCheckFailed")
        assert "QueueForbidden" not in await space.events()
