"""`semi-preemptible` on the real API server, whose PodGroup CRD is changed by hand to that of KAI 0.17 or 0.18."""

import contextlib

import pytest

from kubeio.client import MERGE_PATCH
from kubeio.errors import ApiError
from kubeio.resources import CRDS, key_of
from podmuster.sandbox.setup import manifest
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, eventually
from tests.support.grouping import grouped, made_by_kai
from tests.support.objects import MIN_MEMBER, WHOLE, parallel_set, pod, workload

SEMI = "semi-preemptible"
LABELS = {"kai.scheduler/preemptibility": SEMI}
CRD = "", "podgroups.scheduling.run.ai"


@pytest.fixture
async def set_crd(admin):
    """Adds the value to the CRD or removes it, and returns once the server validates by that."""

    def enum_of(crd):
        spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        return spec["properties"]["preemptibility"]["enum"]

    async def is_accepted():
        try:
            await Space(admin, "default").create(workload("PodGroup", "probe", {"preemptibility": SEMI}), dryRun="All")
        except ApiError:
            return False
        return True

    async def change(*, has_value):
        async def has_settled():
            return await is_accepted() == has_value

        crd = await admin.get(CRDS, CRD)
        enum_of(crd)[:] = ["preemptible", "non-preemptible", *([SEMI] if has_value else [])]
        await admin.patch(CRDS, CRD, {"spec": crd["spec"]})
        await eventually(has_settled)

    before = SEMI in enum_of(await admin.get(CRDS, CRD))
    yield change
    await change(has_value=before)


async def test_it_is_written_once_the_crd_has_it_and_the_schedulers_status_stays(space, proxy, start_grouper, set_crd):
    await set_crd(has_value=False)
    async with start_grouper() as grouper:
        await grouped(space, await space.create(pod()))
        assert not proxy.matching("customresourcedefinitions")

        db = await space.create(parallel_set("db", 3, labels=LABELS, annotations={MIN_MEMBER: "2"}))
        member = await space.create(pod(db))
        group = await grouped(space, member, minMember=2, preemptibility=None)
        assert "lacks that value; upgrade KAI" in await space.warning(db, "GangSettingIgnored")

        status = {"schedulingState": {"corePods": ["db-0", "db-1"]}}
        await space.patch(group, {"status": status}, "status")
        await grouper.rest()
        await set_crd(has_value=True)
        assert (await grouped(space, member, preemptibility=SEMI))["status"] == status

        proxy.seen.clear()
        web = await space.create(workload("Deployment", "web", labels=LABELS))
        replica = await space.create(pod(await space.create(workload("ReplicaSet", "web-1", owner=web))))
        await grouped(space, replica, preemptibility=SEMI)
        assert f"set the annotation {MIN_MEMBER}" in await space.warning(web, "NoSharedGroup")
        assert not proxy.matching("customresourcedefinitions")


async def test_without_the_right_to_read_the_crd_only_a_group_that_has_it_keeps_it(
    space, proxy, start_grouper, set_crd
):
    await set_crd(has_value=True)
    old, new = [await space.create(parallel_set(name, 1, labels=LABELS)) for name in ("old", "new")]
    first = await space.create(pod(old))
    await made_by_kai(space, old, first, preemptibility=SEMI)
    await space.delete(first)  # or the value would be held for that pod's sake
    proxy.add("customresourcedefinitions", status=403)
    async with start_grouper() as grouper:
        await space.create_all([pod(old), pod(new)])
        assert "grant what `podmuster rbac` prints" in await space.warning(new, "GangSettingIgnored")
        await grouper.rest()
        assert [each["spec"].get("preemptibility") for each in await space.list(POD_GROUPS)] == [None, SEMI]


async def test_no_write_raises_a_minimum_of_such_a_group(admin, space, start_grouper, set_crd):
    """KAI's webhook refuses that. A policy stands in for it."""
    await set_crd(has_value=True)
    is_plain = f"![object, oldObject].exists(each, each.spec.?preemptibility.orValue('') == '{SEMI}')"
    rules = [
        {
            "apiGroups": [POD_GROUPS.gvk.group],
            "apiVersions": ["*"],
            "operations": ["UPDATE"],
            "resources": ["podgroups"],
        }
    ]
    rule = {"expression": f"{is_plain} || object.spec.minMember <= oldObject.spec.minMember"}
    async with policy(admin, rules, rule), start_grouper() as grouper:
        db = await space.create(parallel_set("db", 2, labels=LABELS, annotations=WHOLE))
        pods = await space.create_all([pod(db), pod(db)])
        group = await grouped(space, pods[0], minMember=2, preemptibility=SEMI)

        async def is_refused():
            try:
                path, rise = POD_GROUPS.path(*key_of(group)), {"spec": {"minMember": 9}}
                await admin.request("PATCH", path, rise, query={"dryRun": "All"}, content_type=MERGE_PATCH)
            except ApiError as error:
                return "denied" in str(error)

        await eventually(is_refused)
        await space.patch(db, {"spec": {"replicas": 3}})
        pods.append(await space.create(pod(db)))
        await grouped(space, pods[0], minMember=3, preemptibility=SEMI)

        await space.patch(db, {"spec": {"replicas": 4}})
        for each in pods:
            await space.bind(each)
        await grouper.rest()
        before = (await space.read(group))["spec"]
        await space.patch(db, {"spec": {"replicas": 5}})
        for each in await space.create_all([pod(db), pod(db)]):
            await grouper.rest()
            await space.bind(each)
        await grouper.rest()
        assert (await space.read(group))["spec"] == before


@contextlib.asynccontextmanager
async def policy(admin, rules, validation):
    version, space = "admissionregistration.k8s.io/v1", Space(admin, "default")
    spec = {"matchConstraints": {"resourceRules": rules}, "validations": [validation]}
    binding = {"policyName": "no-rise", "validationActions": ["Deny"]}
    made = [
        await space.create(manifest(version, "ValidatingAdmissionPolicy", "no-rise", spec=spec)),
        await space.create(manifest(version, "ValidatingAdmissionPolicyBinding", "no-rise", spec=binding)),
    ]
    try:
        yield
    finally:
        for each in made:
            await space.delete(each)
