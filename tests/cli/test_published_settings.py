"""`explain`, `doctor` and `gpus` judge by the daemons' own settings, also for a user who may read only a namespace."""

import json

import pytest

from binder.settings import BinderSettings, ReservationSettings
from kubeio.resources import CONFIG_MAPS
from kubeio.tasks import running
from podmuster import roles
from podmuster.binder_config import BinderConfig
from podmuster.published import config_map_of, keep_published
from podmuster.sandbox.setup import account_token, create_all
from tests.support.cluster import eventually, name_of
from tests.support.commands import cli
from tests.support.grouping import usual_name
from tests.support.objects import pod, workload

FLAGS = "--volcano-scheduler-name=volcano", "--queue-label-key=example.com/team"


@pytest.fixture
async def as_tenant(plane, admin, space):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tenant"}}
    rights = roles.granted("tenant", space.namespace, [roles.rule("*", ["*"], roles.READ)], (space.namespace, "tenant"))
    _, reader = roles.granted("podmuster-grouper-readers", "kube-public", [], (space.namespace, "tenant"))
    reader["metadata"]["name"] = space.namespace
    await create_all(admin, [account, *rights, reader], space.namespace)
    kubeconfig = plane.kubeconfig("tenant", await account_token(admin, "tenant", space.namespace))

    async def explain(member, *flags):
        subject = f"pod/{name_of(member)}"
        result = await cli("explain", subject, "-n", space.namespace, "-o", "json", "--kubeconfig", kubeconfig, *flags)
        return json.loads(result.stdout)

    return explain


async def test_a_tenant_is_told_what_the_grouper_decided(admin, space, start_grouper, as_tenant):
    async with start_grouper(*FLAGS) as grouper:
        job = await space.create(workload("Job", "fit", labels={"example.com/team": "default", "other": "night"}))
        member = await space.create(pod(job, scheduler="volcano"))
        await grouper.rest()
        told = await as_tenant(member)
        assert (told["groups"][0]["name"], told["groups"][0]["target"], told["notes"]) == (
            usual_name(job),
            "Volcano",
            [],
        )
        assert told["groups"][0]["origins"]["queue"] == "label example.com/team on Job/fit"
        assert (await as_tenant(member, "--queue-label-key=other"))["pods"][0]["queue"] == "night"

        only_in_the_image = json.dumps([{"name": "fancy", "package": "acme", "kinds": ["Job.batch"]}])
        await admin.patch(CONFIG_MAPS, config_map_of("grouper"), {"data": {"plugins": only_in_the_image}})
        told = await as_tenant(member)
        assert "plugin fancy, which is not installed here" in told["notes"][0]
        assert told["podGroups"][0]["metadata"]["uid"], "it shows the stored group, and no guess"

    for data, cause in ((None, "is empty"), ({"flags": "[1]"}, "is not understood")):
        await admin.patch(CONFIG_MAPS, config_map_of("grouper"), {"data": data})
        told = await as_tenant(member)
        assert told["groups"][0]["name"] == usual_name(job), "the pod's own mark shows that Volcano is served"
        assert "settings are not known" in told["notes"][0] and cause in told["notes"][0]
    await admin.patch(CONFIG_MAPS, config_map_of("grouper"), {"data": None})


async def test_every_command_names_a_setting_of_a_newer_daemon_that_it_does_not_know(plane, admin, space, as_tenant):
    member = await space.create(pod(labels={"example.com/team": "night"}))
    newer = {"--queue-label-key": "example.com/team", "--from-the-future": "7"}
    data = {"version": "9.0.0", "flags": json.dumps(newer), "plugins": "[]"}
    for daemon in ("grouper", "binder"):
        await admin.patch(CONFIG_MAPS, config_map_of(daemon), {"data": data})
    try:
        told = await as_tenant(member)
        commands = ["gangs"], ["gpus"], ["doctor"], ["doctor", "--takeover"]
        results = [await cli(*each, "--kubeconfig", plane.admin_kubeconfig) for each in commands]
    finally:
        for daemon in ("grouper", "binder"):
            await admin.patch(CONFIG_MAPS, config_map_of(daemon), {"data": None})
    assert told["pods"][0]["queue"] == "night"
    for said in (told["notes"][0], *(each.stdout + each.stderr for each in results)):
        assert "--from-the-future=7; use podmuster 9.0.0" in said


async def test_gpus_and_doctor_use_the_binders_settings_and_say_when_there_are_none(plane, admin):
    def as_admin(*arguments):
        return cli(*arguments, "--kubeconfig", plane.admin_kubeconfig)

    async def has_published():
        return (await admin.get(CONFIG_MAPS, config_map_of("binder"))).get("data")

    assert "the binder's settings are not known" in (await as_admin("gpus")).stderr
    async with running(
        keep_published(admin, "binder", BinderConfig(BinderSettings(reservations=ReservationSettings("elsewhere"))))
    ):
        await eventually(has_published)
    gpus, doctor = await as_admin("gpus"), await as_admin("doctor")
    await admin.patch(CONFIG_MAPS, config_map_of("binder"), {"data": None})
    assert gpus.stderr == ""
    assert "the Namespace elsewhere does not exist" in doctor.stdout


async def test_a_grouper_that_may_not_publish_says_so_once_and_groups_on(space, proxy, start_grouper, logged):
    refusal = proxy.add("/kube-public/configmaps", status=403)
    async with start_grouper(probe=False) as grouper:
        await eventually(lambda: refusal.hits > 1)
        member = await space.create(pod())
        await grouper.rest()
        assert "pod-group-name" in (await space.read(member))["metadata"]["annotations"]
    (warning,) = (line for line in logged if line["event"] == "settings.unpublished")
    assert (warning["level"], "podmuster rbac" in warning["remedy"]) == ("warning", True)
