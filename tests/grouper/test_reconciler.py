import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from grouper.hub import PRIORITY_CLASS
from grouper.model.reads import Get
from grouper.reconcile import reconciler
from grouper.timings import GrouperTimings
from kubeio.errors import Forbidden
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, annotations_of, eventually, labels_of, name_of, uid_of
from tests.support.grouping import group_name, grouped, is_gated, is_let_in, leaf, made_by_kai, sweep, tree, usual_name
from tests.support.objects import (
    QUEUE,
    job_labels,
    karta,
    part,
    pod,
    pytorch,
    replicated_job,
    role,
    sized_job,
    workload,
)
from tests.support.proxy import WRITES

MIN_MEMBER = "kai.scheduler/batch-min-member"
SEGMENT_SIZE = "kai.scheduler/segment-size"


async def test_an_outage_is_caught_up_with_and_a_restart_writes_nothing(space, proxy, start_grouper):
    job, deployment = await space.create_all(
        [workload("PyTorchJob", "fit", pytorch(1)), workload("Deployment", "serve")]
    )
    replicas = await space.create(workload("ReplicaSet", "serve-1", owner=deployment))
    pods = await space.create_all([pod(job, labels=role("worker")), pod(replicas), pod()])
    async with start_grouper():
        names = [name_of(await grouped(space, each)) for each in pods]
        pods += await space.create_all([pod(replicas), pod()])
        await asyncio.gather(*(grouped(space, each) for each in pods))
    assert names == list(map(usual_name, [job, *pods[1:3]]))
    proxy.seen.clear()
    async with start_grouper() as grouper:
        await grouper.rest()
        assert not proxy.matching(WRITES + ".*/(pods|podgroups)")
        proxy.seen.clear()
        for each in pods:
            await space.bind(each)
            await space.set_phase(each, "Running")
        await grouper.rest()
        assert not proxy.matching("^(?!WATCH)")


async def test_a_group_follows_its_owner_and_keeps_what_others_wrote(space, start_grouper):
    async with start_grouper():
        job = await space.create(workload("PyTorchJob", "fit", pytorch(2)))
        master = await space.create(pod(job, labels=role("master")))
        theirs = {"queue": "team-b", "schedulingBackoff": 1, "topologyConstraint": {"topology": "fabric"}}
        await space.patch(await grouped(space, master), {"metadata": {"annotations": {"seen": "yes"}}, "spec": theirs})
        await space.patch(job, {"spec": pytorch(4)})
        group = await grouped(space, master, minMember=5, **theirs)
        assert (tree(group), annotations_of(group)["seen"]) == ({"master": 1, "worker": 4}, "yes")


async def test_a_deleted_group_comes_back_only_while_a_pod_needs_it(space, start_grouper):
    async with start_grouper() as grouper:
        jobs = await space.create_all(
            workload("Job", name, finalizers=["a.example/hold"]) for name in ("needed", "done", "ending")
        )
        pods = await space.create_all(map(pod, jobs))
        groups = [await grouped(space, each) for each in pods]
        await space.set_phase(pods[1], "Succeeded")
        await grouper.rest()
        await space.delete(jobs[2])
        for group in groups:
            await space.delete(group)
        await grouper.rest()
        assert list(map(name_of, await space.list(POD_GROUPS))) == [usual_name(jobs[0])]
        assert not await space.events()


async def test_a_late_pod_gang_is_awaited_and_only_a_lasting_absence_is_reported(space, start_grouper):
    async def member_of(gang):
        return await space.create(pod(cliques, labels={"grove.io/podgang": gang, "grove.io/podclique": "decode"}))

    async with start_grouper(timings=GrouperTimings(warning_patience=600)) as grouper:
        cliques = await space.create(workload("PodCliqueSet", "llm"))
        early = await member_of("llm-0")
        await grouper.rest()
        await space.create(
            workload("PodGang", "llm-0", {"podgroups": [{"name": "decode", "minReplicas": 2, "podReferences": []}]})
        )
        await grouped(space, early, minMember=2)
        assert (leaf(await space.read(early)), await space.events()) == ("decode", {})
    async with start_grouper(timings=GrouperTimings(warning_patience=0.05)):
        await member_of("never")
        assert "PodGang/never does not exist" in await space.warning(cliques, "PodGrouperWarning")


async def test_members_that_disagree_do_not_flip_their_group_even_across_a_restart(space, start_grouper):
    async with start_grouper():
        job = await space.create(workload("PyTorchJob", "fit", pytorch(4)))
        first = await space.create(
            pod(job, "z", labels=role("worker", 0) | {"priorityClassName": "build"}, annotations={SEGMENT_SIZE: "2"})
        )
        before = await grouped(space, first, priorityClassName="build")
        labels = role("worker", 3) | {"priorityClassName": "train"}
        second = await space.create(pod(job, "a", labels=labels, annotations={SEGMENT_SIZE: "4"}))
        assert "shape and priority" in await space.warning(job, "MembersDisagree")
    async with start_grouper() as grouper:
        await grouper.rest()
        assert await space.read(before) == before
        assert leaf(await space.read(second)) == "worker-1"
        await space.delete(first)
        await grouped(space, second, priorityClassName="train")
        await grouper.rest()
        assert leaf(await space.read(second)) == "worker-0"


async def test_while_the_first_pass_is_being_queued_news_is_served_and_no_group_is_planned_from_half_its_pods(
    space, start_grouper, monkeypatch
):
    async def stuck_after_the_rival(keys):
        assert (space.namespace, "rival") in keys
        yield space.namespace, "rival"
        await asyncio.Event().wait()

    async with start_grouper():
        job = await space.create(workload("PyTorchJob", "fit", pytorch(2)))
        first = await space.create(pod(job, labels=role("worker", 0) | {"priorityClassName": "build"}))
        before = await grouped(space, first, priorityClassName="build")
        await space.create(pod(job, "rival", labels=role("worker", 1) | {"priorityClassName": "train"}))
        await space.warning(job, "MembersDisagree")
    monkeypatch.setattr(reconciler, "in_turns", stuck_after_the_rival)
    async with start_grouper():
        news = await space.create(pod(await space.create(sized_job("news", 1, **part("trainer", "trainer=1")))))
        assert is_gated(news)
        await eventually(lambda: is_let_in(space, news))
        await space.patch(before, {"spec": {"minMember": 1}})
        await grouped(space, first, minMember=before["spec"]["minMember"], priorityClassName="build")


async def test_an_owner_that_the_role_cannot_read_ends_the_walk_and_is_reported(space, proxy, start_grouper):
    async with start_grouper():
        hidden = await space.create(workload("ConfigMap", "hidden") | {"spec": None})
        job = await space.create(workload("Job", "fit", owner=hidden))
        pods = [await space.create(pod(job)) for _ in range(5)]
        assert {group_name(each) for each in pods} == {usual_name(job)}
        assert "may not read ConfigMap/hidden" in await space.warning(job, "OwnerForbidden")
        assert len(proxy.matching("configmaps/hidden")) < len(pods)


async def test_a_cycle_of_owners_is_reported_and_then_left_alone(space, start_grouper):
    async with start_grouper() as grouper:
        hen = await space.create(workload("Workflow", "hen"))
        egg = await space.create(workload("Workflow", "egg", owner=hen))
        await space.patch(hen, {"metadata": pod(egg, "hen")["metadata"]})
        assert "cycle of owners" in await space.warning(await space.create(pod(egg)), "PodGrouperWarning")
        await grouper.rest()


async def test_a_driver_on_another_scheduler_still_owns_the_group(space, start_grouper):
    labels = {"spark-app-name": "etl", "spark-app-selector": "Spark_1"}
    async with start_grouper():
        driver = await space.create(pod(name="driver", scheduler="default-scheduler", labels=labels))
        group = await grouped(space, await space.create(pod(driver, labels=labels)))
    assert (name_of(group)[:8], group["metadata"]["ownerReferences"][0]["uid"]) == ("spark-1-", uid_of(driver))
    assert not annotations_of(await space.read(driver))


async def test_an_undeclared_kind_is_read_by_name_and_still_followed(space, proxy, start_grouper):
    async with start_grouper(timings=GrouperTimings(unwatched_idle=0)):
        owner = await space.create(workload("Simulation", "run"))
        member = await space.create(pod(owner))
        await grouped(space, member, priorityClassName="train")
        await space.patch(owner, {"metadata": {"labels": {"priorityClassName": "build"}}})
        await grouped(space, member, priorityClassName="build")
        assert not proxy.matching(r"simulations\?")


@pytest.mark.parametrize("is_refused", [False, True], ids=["the same answer", "another answer"])
async def test_a_watch_that_takes_over_has_pods_decided_again_only_for_news(space, proxy, start_grouper, is_refused):
    read, announced = Get(PRIORITY_CLASS.gvk, "", "absent"), []
    listener = SimpleNamespace(depends_on=read.__eq__, changed=lambda each, _: announced.append(each))
    first_list = proxy.add(r"^GET .*/priorityclasses\?", hold=asyncio.Event())
    proxy.add("^GET .*/priorityclasses/absent", status=403, times=is_refused)
    timings = GrouperTimings(unwatched_fresh=0.01, unwatched_idle=0.01)

    def is_handed_over():
        with contextlib.suppress(Forbidden):
            return store.unwatched.recall(read, asked_at=0) is None

    async with start_grouper(probe=False, timings=timings) as grouper:
        store = grouper.app.store
        with store.listening(listener):
            await store.read_live(read, urgent=True)
            first_list.hold.set()
            await eventually(lambda: store.kind_cache(read))
            await eventually(is_handed_over)
    assert (read in announced) == is_refused


async def test_an_owner_in_a_version_that_is_not_served_is_read_and_costs_no_watch(space, proxy, start_grouper):
    async with start_grouper():
        job = await space.create(workload("Job", "fit"))
        for version in range(5):
            assert group_name(await space.create(pod(job | {"apiVersion": f"batch/v0beta{version}"}))) == usual_name(
                job
            )
        assert not proxy.matching("^WATCH .*/jobs")


@pytest.mark.parametrize("resource", ["priorityclasses", "kartas"])
async def test_a_kind_that_may_not_be_read_is_a_warning_and_stops_no_grouping(
    space, proxy, start_grouper, logged, resource
):
    proxy.add(f"/{resource}", status=403)
    async with start_grouper():
        owner = await space.create(workload("Simulation", "run", labels={"priorityClassName": "build"}))
        await grouped(space, await space.create(pod(owner)), priorityClassName="build")
        await eventually(
            lambda: any(line["event"] == "cache.failing" and resource in line["resource"] for line in logged)
        )


async def test_a_crd_that_comes_later_works_with_no_restart(admin, space, start_grouper):
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/jaxjobs.kubeflow.org"
    await admin.request("DELETE", path)

    async def is_gone():
        return "jaxjobs" not in await admin.text("/apis/kubeflow.org/v1") + await admin.text(path.rpartition("/")[0])

    await eventually(is_gone)
    async with start_grouper():
        await install_crds(admin, [crd("kubeflow.org", "JAXJob", "jaxjobs", ["v1"])])
        job = await space.create(
            workload("TFJob", "fit", {"jaxReplicaSpecs": {"Worker": {"replicas": 3}}}) | {"kind": "JAXJob"}
        )
        await grouped(space, await space.create(pod(job)), minMember=3)


async def test_selectors_limit_the_scope(admin, space, start_grouper):
    chosen = await Space.fresh(admin, gangs="on")
    async with start_grouper(
        "--pod-label-selector= tier = gpu", "--namespace-label-selector=gangs=on", probe=False
    ) as grouper:
        left = [(space, await space.create(pod(labels={"tier": "gpu"}))), (chosen, await chosen.create(pod()))]
        await grouped(chosen, await chosen.create(pod(labels={"tier": "gpu"})))
        await grouper.rest()
        assert [await where.read(each) for where, each in left] == [each for _, each in left]
    await sweep(chosen)


async def test_the_defaults_config_map_is_followed_and_yields_to_explicit_labels(admin, space, start_grouper):
    flags = "--default-priorities-configmap-name=defaults", "--default-priorities-configmap-namespace=podmuster"
    types = '[{"typeName": "WorkloadRunner", "priorityName": "build", "preemptibility": "Non-Preemptible"}]'
    async with start_grouper(*flags):
        runner = await space.create(workload("WorkloadRunner", "run"))
        plain, labelled = await space.create_all([pod(runner), pod(runner, labels={"priorityClassName": "inference"})])
        await grouped(space, plain, priorityClassName="train")
        await Space(admin, "podmuster").create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "defaults"}, "data": {"types": types}}
        )
        await grouped(space, plain, priorityClassName="build", preemptibility="non-preemptible")
        await grouped(space, labelled, priorityClassName="inference", preemptibility="non-preemptible")


async def test_a_karta_is_followed_below_a_wrapper_and_a_runaway_one_stalls_nobody(space, start_grouper):
    runaway = karta("runaway", "WeatherRun", replicas="until(false; .)")
    runaway["spec"]["structureDefinition"]["rootComponent"]["kind"]["group"] = "cases.example.com"
    runaway["metadata"] |= {
        "name": "runaway",
        "labels": labels_of(runaway) | {"run.ai/karta-group": "cases.example.com"},
    }
    await space.clear(await space.resource(runaway))
    kartas = await space.create_all([karta("simulation"), runaway])
    async with start_grouper():
        stuck = await space.create(
            workload("Simulation", "stuck") | {"apiVersion": "cases.example.com/v1", "kind": "WeatherRun"}
        )
        owner = await space.create(
            workload("Simulation", "run", {"size": 3}, await space.create(workload("WorkloadRunner", "run")))
        )
        *victims, member = await asyncio.gather(*(space.create(pod(each)) for each in [stuck] * 8 + [owner]))
        assert not any(map(group_name, victims))
        await grouped(space, member, minMember=3)
        await space.patch(owner, {"spec": {"size": 5}})
        assert name_of(await grouped(space, member, minMember=5)) == f"pg-{uid_of(owner)}-all"
        assert "was cut off" in await space.warning(stuck, "PodGrouperWarning")
    for each in kartas:
        await space.delete(each)


@pytest.mark.parametrize("ended_by", ["its author", "its last running pod"])
async def test_a_running_group_of_kais_keeps_its_spec_until(space, start_grouper, ended_by):
    run = await space.create(
        workload("Job", "run", owner=await space.create(workload("CronJob", "nightly")), annotations={MIN_MEMBER: "3"})
    )
    old = await space.create_all(pod(run) for _ in range(3))
    for each in old:
        group = await made_by_kai(space, run, each)
    for _ in range(2):
        async with start_grouper() as grouper:
            new = await space.create(pod(run))
            await grouper.rest()
            assert (await space.read(group))["spec"] == group["spec"]
    async with start_grouper():
        if ended_by == "its author":
            await space.patch(run, {"metadata": {"annotations": {MIN_MEMBER: "2"}}})
        else:
            await asyncio.gather(*(space.set_phase(each, "Failed") for each in old))
        await grouped(space, new, minMember=2 if ended_by == "its author" else 3)


async def test_a_runner_that_kai_grouped_flat_stays_flat_while_that_group_has_pods(space, start_grouper):
    runner = await space.create(workload("WorkloadRunner", "run", labels={QUEUE: "default-queue"}))
    jobs = await space.create(
        workload("JobSet", "run", {"replicatedJobs": [replicated_job("fit", parallelism=2)]}, runner)
    )
    old = await space.create(pod(jobs, labels=job_labels("fit")))
    flat = await made_by_kai(space, runner, old)
    async with start_grouper() as grouper:
        new = await space.create(pod(jobs, labels=job_labels("fit")))
        await grouper.rest()
        assert (group_name(new), leaf(new), (await space.read(flat))["spec"]) == (name_of(flat), None, flat["spec"])
        for each in (old, new):
            await space.delete(each)
        await grouper.rest()
        assert group_name(await space.create(pod(jobs, labels=job_labels("fit")))) == usual_name(jobs)


async def test_a_bound_pod_never_moves(space, start_grouper):
    member = await space.create(
        pod(
            await space.create(workload("Job", "fit")),
            spec={"nodeName": "node-1"},
            annotations={"pod-group-name": "old"},
        )
    )
    async with start_grouper() as grouper:
        await grouper.rest()
        assert (await space.read(member), await space.list(POD_GROUPS)) == (member, [])
