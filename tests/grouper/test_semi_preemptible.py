"""`semi-preemptible` on the real API server, whose PodGroup CRD is changed by hand to that of KAI 0.17 or 0.18."""

import pytest

from kubeio.errors import ApiError
from kubeio.resources import CRDS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, eventually
from tests.support.grouping import grouped, made_by_kai
from tests.support.objects import MIN_MEMBER, parallel_set, pod, workload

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
