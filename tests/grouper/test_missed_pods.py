"""Pods that miss the webhook, and callers that are not the API server."""

import json

import aiohttp
import pytest

from grouper.admission.hooks import LAST_CONFIGURATION
from grouper.cluster.eviction import JOB_FINALIZER
from grouper.timings import GrouperTimings
from kubeio.errors import ApiError
from kubeio.resources import ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS, MUTATING_WEBHOOKS, NAMESPACES
from podmuster.sandbox.setup import is_admitting, manifest
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import annotations_of, eventually, name_of
from tests.support.grouping import group_name, grouped, usual_name
from tests.support.objects import WHOLE, job_labels, pod, replicated_job, sized_job, workload
from tests.support.policy_engine import changed_later, policy_engine

OTHERS = "--volcano-scheduler-name=volcano", "--coscheduling-scheduler-name=coscheduler", "--kueue-pod-groups"
SKIP = {"kai.scheduler/skip-podgrouper": "true"}


async def refusal(space, new):
    try:
        await space.create(new, dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


@pytest.fixture
async def _without_policies(admin, space):
    """The API server takes a moment to notice that they are gone."""
    yield
    for resource in (ADMISSION_POLICY_BINDINGS, ADMISSION_POLICIES):
        for each in await admin.list(resource):
            if name_of(each).startswith("podmuster-gangs-"):
                await admin.request("DELETE", resource.path(name=name_of(each)))

    async def are_gone():
        return not any([await refusal(space, pod(scheduler=each)) for each in ("volcano", "coscheduler")])

    await eventually(are_gone)


@pytest.mark.usefixtures("_without_policies")
async def test_an_outage_refuses_just_the_pods_that_would_start_without_their_gang(admin, space, start_grouper):
    job, opted_out = await space.create_all(
        [sized_job("fit", 2, annotations=WHOLE), sized_job("own", 2, annotations=SKIP)]
    )
    async with start_grouper(*OTHERS, "--gang-failure-policy=Fail"):
        for scheduler in ("volcano", "coscheduler"):
            assert not await refusal(space, pod(job, scheduler=scheduler))
            assert "podmuster.io/left-alone" in annotations_of(await space.create(pod(opted_out, scheduler=scheduler)))
    for scheduler in ("volcano", "coscheduler"):
        assert "could start it without its gang" in await eventually(
            lambda each=scheduler: refusal(space, pod(job, scheduler=each))
        )
    admitted = [
        pod(job),
        pod(job, scheduler="default-scheduler"),
        pod(job, scheduler="volcano", annotations={"scheduling.k8s.io/group-name": "mine"}),
        pod(job, scheduler="coscheduler", labels={"scheduling.x-k8s.io/pod-group": "mine"}),
        pod(job, scheduler="volcano", annotations=SKIP),
        pod(job, scheduler="volcano", spec={"nodeName": "node-1"}),
    ]
    assert [await refusal(space, each) for each in admitted] == [""] * len(admitted)

    await admin.patch(
        NAMESPACES, ("", space.namespace), {"metadata": {"labels": {"podmuster.io/kueue-pod-groups": "true"}}}
    )
    assert "outside Kueue's quota" in await eventually(lambda: refusal(space, pod(job, scheduler="default-scheduler")))
    async with start_grouper(*OTHERS, "--gang-failure-policy=Ignore"):
        assert not [each for each in await admin.list(ADMISSION_POLICIES) if "-gangs-" in name_of(each)]


async def test_a_pod_whose_scheduler_a_later_webhook_sets_gets_its_gang(space, start_grouper):
    job = await space.create(sized_job("fit", 2, annotations=WHOLE))
    member = changed_later(space, pod(job, scheduler="default-scheduler"), "/spec/schedulerName", "volcano")

    async def admitted():
        made = await space.create(member, dryRun="All")
        return made["spec"]["schedulerName"] == "volcano" and made

    async with start_grouper(OTHERS[0]), policy_engine(space):
        assert annotations_of(await eventually(admitted))["scheduling.k8s.io/group-name"] == usual_name(job)


async def test_a_pod_that_missed_its_racks_affinity_is_evicted_without_costing_a_retry(space, start_grouper):
    rack = {"kai.scheduler/topology": "missed", "kai.scheduler/topology-required-placement": "rack"}
    stages = [replicated_job("serve"), replicated_job("fit", dependsOn=[{"name": "serve", "status": "Ready"}])]
    topology = await space.create(
        manifest("kai.scheduler/v1alpha1", "Topology", "missed", spec={"levels": [{"nodeLabel": "rack"}]})
    )
    top = await space.create(workload("JobSet", "run", {"replicatedJobs": stages}, annotations=rack))
    serve, fit = [
        await space.create(sized_job(each, 1, owner=top, labels=job_labels(each))) for each in ("serve", "fit")
    ]
    async with start_grouper():
        await grouped(space, first := await space.create(pod(serve, labels=job_labels("serve"))))
        await space.bind(first)
    missed = await space.create(pod(fit, labels=job_labels("fit"), finalizers=[JOB_FINALIZER]))

    async def is_gone():
        now = await space.read(missed)
        assert now is None or group_name(now) is None
        return now is None

    async with start_grouper(timings=GrouperTimings(warning_patience=0.05)):
        await eventually(is_gone)
        assert "podAffinity" in (await space.create(pod(fit, labels=job_labels("fit"))))["spec"]["affinity"]
    await space.delete(topology)


async def test_only_the_stored_path_is_served_and_one_that_can_be_guessed_is_replaced(admin, space, start_grouper):
    job = await space.create(workload("Job", "fit"))
    request = {"uid": "u", "namespace": space.namespace, "object": pod(job)}
    review = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})

    async def answer(path):
        async with aiohttp.ClientSession() as http, http.post(base + path, data=review, ssl=False) as reply:
            return reply.status, await reply.text()

    async def entry_at(path):
        stored = await admin.get(MUTATING_WEBHOOKS, ("", LAST_CONFIGURATION))
        stored["webhooks"][0]["clientConfig"]["url"] = base + path
        await admin.replace(MUTATING_WEBHOOKS, stored)

    async with start_grouper() as grouper:
        base, own = f"https://127.0.0.1:{grouper.port}", await grouper.url()
        another_replicas = f"/group-kai/{'0' * 32}"
        assert {await answer(each) for each in ("/", "/group-kai", another_replicas)} == {
            (404, "no webhook is at this path\n")
        }
        assert not await space.list(POD_GROUPS)

        async def is_replaced():
            return await grouper.url() == own

        async def is_served():
            return (await answer(another_replicas))[0] == 200

        await entry_at("/group-kai")
        await eventually(is_replaced)
        await entry_at(another_replicas)
        await eventually(is_served)
        await eventually(lambda: is_admitting(admin))


async def test_a_group_gets_only_the_annotations_that_schedulers_read(space, start_grouper):
    annotations = {"kapp.k14s.io/original": "a secret", "user": "ops", "kai.scheduler/preemption-delay": "1m"}
    async with start_grouper():
        job = await space.create(workload("Job", "fit", annotations=annotations))
        group = await grouped(space, await space.create(pod(job)))
    assert annotations_of(group).keys() & annotations.keys() == {"user", "kai.scheduler/preemption-delay"}
