"""What the chart renders, and what its notes say."""

import json
import re

import pytest
import yaml

from binder.settings import ReservationSettings
from grouper.admission.gang_policy import needs_policy, policy_objects
from grouper.admission.hooks import CONFIGURATION, LAST_CONFIGURATION, configurations, grouping_hooks
from grouper.admission.resizes import resize_hooks
from grouper.admission.scheduler_choice import choice_hooks
from hack import dashboard
from hack.chart import CHART
from hack.generate import generated, helm_program
from kubeio.resources import (
    CONFIG_MAPS,
    Gvk,
)
from podmuster import binder_config, grouper_config, roles
from podmuster.commands.binder import binder
from podmuster.commands.grouper import grouper
from podmuster.flags import settings_from
from podmuster.inspect.doctor.daemons import arguments_of
from podmuster.published import config_map_of
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port
from podmuster.sandbox.crds import crd
from podmuster.sharing_hooks import sharing_hooks
from tests.support.cases import CASES, pruned
from tests.support.chart import rendered
from tests.support.cluster import eventually, name_of
from tests.support.commands import ROOT, cli, run

VALUES = {
    "defaults": {},
    "everything": {
        "namespace": "gangs",
        "queueAccess": {"mode": "enforce"},
        "gpuSharing": {"enabled": True, "blockVisibleDevices": True},
        "volcano": {"schedulerName": "volcano", "topologyTiers": {"rack": "leaf"}},
        "coscheduling": {"schedulerName": "coscheduler"},
        "kueue": {"podGroups": True, "managedKinds": ["Job.batch", "JobSet.jobset.x-k8s.io"]},
        "webhook": {
            "serviceName": "hooks",
            "secretName": "keys",
            "port": 10260,
            "hostNetwork": True,
            "exemptNamespaces": ["a", "b"],
        },
        "grouper": {
            "podLabelSelector": {"a": "b"},
            "namespaceLabelSelector": {"c": "d"},
            "defaultsConfigMap": {"name": "kinds"},
        },
        "networkPolicy": {"enabled": True, "apiServerCIDRs": ["192.0.2.0/24"]},
        "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True},
    },
    "only volcano": {
        "schedulerName": "",
        "volcano": {"schedulerName": "volcano"},
        "grouper": {"queueCheck": "off", "kartaFallback": False},
        "webhook": {"certificates": "certManager", "issuerRef": {"name": "ours"}, "clientCAConfigMap": "clients"},
    },
}


@pytest.fixture(scope="module")
async def helm():
    return await helm_program()


async def test_the_generated_files_are_in_step_with_the_code(helm):
    assert [str(path.relative_to(ROOT)) for path, content in generated(helm) if path.read_text() != content] == [], (
        "run make generate"
    )


@pytest.mark.parametrize("values", VALUES.values(), ids=VALUES)
async def test_the_charts_roles_and_webhooks_are_those_that_its_arguments_need(helm, values):
    def rights(objects):
        roles_and_bindings = (each for each in objects if "Role" in each["kind"])
        return sorted(
            json.dumps(each | {"rules": sorted(each.get("rules", []), key=str)}, sort_keys=True)
            for each in json.loads(json.dumps(list(roles_and_bindings), sort_keys=True))
        )

    await run(helm, "lint", "--strict", CHART, "-f", "-", stdin=json.dumps(values), check=True)
    objects = await rendered(helm, values)
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    context = grouper.make_context("grouper", arguments_of(by_name["Deployment", roles.GROUPER])[1:])
    config = settings_from(context, grouper_config.DEFAULTS)
    decider, settings = config.decider(), config.grouping
    reservations = ReservationSettings(service_account="podmuster-reservation")
    assert rights(objects) == rights(
        roles.grouper_objects(decider, config.webhook) + roles.binder_objects(settings.namespace, reservations)
    )
    hooks = [
        *choice_hooks(decider),
        *sharing_hooks(config.binder_scheduler, config.sharing, settings.namespace, operator=None),
        *grouping_hooks(decider),
        *resize_hooks(decider),
    ]
    service = {"namespace": settings.namespace, "name": config.webhook.service_name}
    for wanted in configurations(
        [hook for hook, _ in hooks],
        settings,
        lambda hook: {"service": service | ({} if hook.is_secret else {"path": f"/{hook.name}"})},
    ).values():
        listed = by_name.get((wanted["kind"], name_of(wanted)), {}).get("webhooks") or []
        assert pruned([hook for hook in listed if "rules" in hook]) == pruned(wanted["webhooks"])
    policies = [
        each
        for hook, target in grouping_hooks(decider)
        for each in (policy_objects(target, hook, settings) if needs_policy(target) else ())
    ]
    assert sum(name.startswith("podmuster-gangs-") for _, name in by_name) == len(policies)
    assert pruned([by_name[each["kind"], name_of(each)] for each in policies]) == pruned(policies)
    assert CONFIGURATION < "kueue-mutating-webhook-configuration" < "kyverno-resource-mutating" < LAST_CONFIGURATION


@pytest.mark.parametrize(("on", "off"), [("grouper", "binder"), ("binder", "grouper")])
async def test_each_daemon_can_be_switched_on_alone(helm, on, off):
    text = json.dumps([each["metadata"] for each in await rendered(helm, {off: {"enabled": False}})])
    assert (f"podmuster-{on}" in text, off in text, CONFIGURATION in text) == (True, False, on == "grouper")


@pytest.mark.parametrize(
    ("values", "is_registered"),
    [
        ({}, False),
        ({"gpuSharing": {"enabled": True}}, True),
        ({"gpuSharing": {"blockVisibleDevices": True}}, True),
        ({"gpuSharing": {"alwaysRegister": True}}, True),
        ({"gpuSharing": {"mode": "NvFractions"}}, True),
        ({"gpuSharing": {"mode": "Disabled", "enabled": True}}, False),
        ({"grouper": {"extraArgs": ["--qps=5", "--gpu-sharing-enabled"]}}, True),
    ],
)
async def test_the_sharing_webhook_is_idle_only_where_it_can_have_no_work(helm, values, is_registered):
    hooks = {hook["name"]: hook for each in await rendered(helm, values) for hook in each.get("webhooks") or ()}
    assert ("rules" in hooks["share-gpu.podmuster.io"], "hide-gpus.podmuster.io" in hooks) == (is_registered, True)


async def test_reservations_get_an_account_of_our_own_the_pull_secrets_and_a_budget(helm):
    objects = await rendered(helm, {"image": {"pullSecrets": ["a", "b"]}, "gpuSharing": {"mode": "HamiCore"}})
    (deployment,) = (each for each in objects if (each["kind"], name_of(each)) == ("Deployment", roles.BINDER))
    settings = settings_from(binder.make_context("binder", arguments_of(deployment)[1:]), binder_config.DEFAULTS).binder
    where = settings.reservations
    assert (where.pull_secrets, where.resources, settings.mode, settings.steps.cdi) == (
        ("a", "b"),
        {},
        "HamiCore",
        None,
    )
    there = {(each["kind"], name_of(each)) for each in objects if each["metadata"].get("namespace") == where.namespace}
    assert {("ServiceAccount", where.service_account), ("PodDisruptionBudget", "podmuster-reservations")} <= there
    assert where.service_account != ReservationSettings.service_account


async def test_one_value_picks_the_scheduler(helm):
    by_hand = {"schedulerName": "", "volcano": {"schedulerName": "volcano"}, "binder": {"enabled": False}}
    assert await rendered(helm, {"scheduler": "volcano"}) == await rendered(helm, by_hand)
    assert await rendered(helm, {"scheduler": "kai"}) == await rendered(helm, {})


async def test_a_missing_scheduler_is_named_with_the_value_to_set(helm):
    async with control_plane() as (plane, admin):
        await setup.install_crds(admin, [crd("scheduling.volcano.sh", "PodGroup", "podgroups", ["v1beta1"])])
        cluster = "--kubeconfig", plane.admin_kubeconfig
        notes = await run(
            helm, "install", "podmuster", CHART, "-n", "podmuster", "--create-namespace", *cluster, check=True
        )
        doctor = await cli("doctor", *cluster)
        quiet = "--metrics-bind-address=0", "--health-probe-bind-address=0", "--leader-elect=false"
        plane.spawn("grouper", setup.podmuster("grouper", *quiet, *setup.webhook_at(free_port())[:1], *cluster))
        await eventually(lambda: "scheduler.missing" in plane.log("grouper").read_text())
        for said in (notes.stdout, doctor.stdout, plane.log("grouper").read_text()):
            assert "KAI is not installed" in said and "scheduler=volcano" in said
        await run(
            helm, "upgrade", "podmuster", CHART, "-n", "podmuster", "--set=scheduler=volcano", *cluster, check=True
        )
        plane.kill("grouper")
        await admin.patch(CONFIG_MAPS, config_map_of("grouper"), {"data": None})  # as before its first start
        said = (await cli("doctor", *cluster)).stdout
        assert "KAI is not installed" not in said and "a dry run for volcano" in said


@pytest.mark.parametrize("daemon", ["grouper", "binder"])
async def test_the_usual_values_reach_a_daemons_pods(helm, daemon):
    values = {
        "env": [{"name": "A", "value": "b"}],
        "extraVolumes": [{"name": "own", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "own", "mountPath": "/own"}],
        "podAnnotations": {"a": "b"},
        "podLabels": {"c": "d", "app.kubernetes.io/name": "not this"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": []}}},
        "topologySpreadConstraints": [{"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}],
    }
    objects = await rendered(helm, {daemon: values})
    (spec,) = (
        each["spec"] for each in objects if (each["kind"], name_of(each)) == ("Deployment", f"podmuster-{daemon}")
    )
    metadata, pods, own = spec["template"]["metadata"], spec["template"]["spec"], spec["selector"]
    assert (metadata["annotations"], metadata["labels"]) == ({"a": "b"}, {"c": "d"} | own["matchLabels"])
    assert pods["topologySpreadConstraints"] == [values["topologySpreadConstraints"][0] | {"labelSelector": own}]
    assert (pods["affinity"], pods["volumes"][-1:]) == (values["affinity"], values["extraVolumes"])
    (container,) = pods["containers"]
    assert (container["env"], container["volumeMounts"][-1:]) == (values["env"], values["extraVolumeMounts"])


async def test_a_misspelt_value_is_refused(helm):
    assert "queuCheck" in (await run(helm, "template", CHART, "--set=grouper.queuCheck=off")).stderr


async def test_the_alerts_and_the_dashboard_name_only_metrics_that_exist():
    used = set(re.findall(r"podmuster_\w+", (CHART / "templates/monitoring.yaml").read_text() + dashboard.as_json()))
    assert used and {each.removesuffix("_bucket").removesuffix("_count") for each in used} <= set(
        re.findall(r"podmuster_\w+", (ROOT / "docs/reference.md").read_text())
    )


def test_the_shipped_role_reads_every_kind_between_a_pod_and_a_registered_kind():
    decider = grouper_config.DEFAULTS.decider()
    readable = {(kind.group, kind.kind) for kind in roles.declared_kinds(decider.hub)} | {("", "Pod")}
    granted = {
        (rule["apiGroups"][0], each)
        for rule in yaml.safe_load((CHART / "generated/rules.yaml").read_text())["plugins"]
        for each in rule["resources"]
    }
    assert granted == {(kind.group, kind.plural) for kind in roles.declared_kinds(decider.hub)}
    for case in CASES:
        gvks = [Gvk.of(each["apiVersion"], each["kind"]) for each in case.documents]
        if not any(gvk.group.endswith(("example.com", "sparkoperator.k8s.io")) for gvk in gvks):
            assert {(gvk.group, gvk.kind) for gvk in gvks if gvk.kind != "PodGroup"} <= readable, case


async def test_the_chart_renders_with_the_values_of_an_earlier_release(helm):
    """`helm upgrade --reuse-values` leaves out the defaults of values that are new."""
    objects = await rendered(helm, {"volcano": {"schedulerName": "volcano", "minResources": None}})
    (deployment,) = (
        each for each in objects if (each["kind"], each["metadata"]["name"]) == ("Deployment", roles.GROUPER)
    )
    assert [each for each in arguments_of(deployment) if "volcano" in each] == ["--volcano-scheduler-name=volcano"]
