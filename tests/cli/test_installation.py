"""The wheel, the chart and the example plugin, installed as their users would."""

import asyncio
import json
import re
import sys
import sysconfig
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest
import yaml

from binder.settings import ReservationSettings
from grouper.admission.gang_policy import needs_policy, policy_objects
from grouper.admission.hooks import CONFIGURATION, CONFIGURATIONS, LAST_CONFIGURATION, configurations, grouping_hooks
from grouper.admission.resizes import resize_hooks
from grouper.admission.scheduler_choice import choice_hooks
from hack import dashboard
from hack.chart import CHART
from hack.generate import generated, helm_program
from kubeio.clock import timestamp
from kubeio.resources import (
    CONFIG_MAPS,
    DEPLOYMENTS,
    MUTATING_WEBHOOKS,
    NAMESPACES,
    PODS,
    SECRETS,
    VALIDATING_WEBHOOKS,
    Gvk,
    Resource,
)
from podmuster import binder_config, grouper_config, roles
from podmuster.commands.binder import binder
from podmuster.commands.grouper import grouper
from podmuster.flags import settings_from
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.published import config_map_of
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port
from podmuster.sandbox.crds import crd, scheduler_crds
from podmuster.sandbox.programs import control_plane_programs
from podmuster.sandbox.simulation import bind_request, node
from podmuster.sharing_hooks import sharing_hooks
from tests.support.cases import CASES, pruned
from tests.support.chart import rendered
from tests.support.cluster import Space, eventually, name_of
from tests.support.commands import ROOT, cli, run
from tests.support.grouping import grouped, is_gated
from tests.support.objects import part, pod, workload
from webhook_certs.rotation import Policy, advance
from webhook_certs.secret import to_data

EXAMPLE = ROOT / "examples/acme-sweep"
JOBS = Resource(Gvk("batch", "v1", "Job"), "jobs")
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


@pytest.fixture(scope="module")
async def installed_bin(tmp_path_factory):
    """An environment outside the checkout, with the wheel and the example plugin. It borrows our libraries."""
    folder = tmp_path_factory.mktemp("installed")
    await run(sys.executable, "-m", "venv", "--without-pip", folder, check=True)
    for source in (ROOT, EXAMPLE):
        await run(
            sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder / "wheels", source, check=True
        )
    pip = sys.executable, "-m", "pip", "--python", folder / "bin/python"
    await run(*pip, "install", "--no-deps", "--no-index", *(folder / "wheels").iterdir(), check=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = await run(folder / "bin/python", "-c", "import grouper; print(grouper.__file__)", cwd=folder, check=True)
    assert Path(where.stdout.strip()).is_relative_to(folder)
    return folder / "bin"


def arguments_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["args"]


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


async def test_the_demo_works_from_the_wheel(installed_bin):
    result = await run(installed_bin / "podmuster", "demo", cwd=installed_bin, check=True)
    for words in (
        "WorkloadRunner/llm (wrapper) → DynamoGraphDeployment/llm",
        "llm-0-prefill  needs 2 pods, has 2",
        "the JobSet is Completed",
        "the scheduler, to place 4 pods",
        "0% free",
        "podmuster.io/scheduler=kai-scheduler",
        "└ team-a",
        "GangYielded",
        "Simulated:",
    ):
        assert words in result.stdout


async def test_kubectl_finds_the_command_as_a_plugin(installed_bin):
    kubectl = await control_plane_programs() / "kubectl"
    result = await run(kubectl, "podmuster", "gangs", "--help", env={"PATH": str(installed_bin)}, check=True)
    assert result.stdout.startswith("Usage: kubectl podmuster gangs")


async def test_the_wheel_lives_beside_a_users_own_folder_called_plugins(installed_bin, tmp_path):
    (wheel,) = installed_bin.parent.glob("wheels/podmuster-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        top_level = {name.partition("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
    assert top_level == {"binder", "grouper", "kubeio", "podmuster", "podmuster_plugins", "webhook_certs"}
    (tmp_path / "plugins").mkdir()
    for name in ("mine.py", "__init__.py"):
        (tmp_path / "plugins" / name).touch()
        await run(installed_bin / "python", "-c", "import plugins.mine", cwd=tmp_path, check=True)
    listed = await run(installed_bin / "python", "-m", "podmuster", "plugins", cwd=tmp_path, check=True)
    assert "JobSet" in listed.stdout


async def test_the_chart_renders_with_the_values_of_an_earlier_release(helm):
    """`helm upgrade --reuse-values` leaves out the defaults of values that are new."""
    objects = await rendered(helm, {"volcano": {"schedulerName": "volcano", "minResources": None}})
    (deployment,) = (
        each for each in objects if (each["kind"], each["metadata"]["name"]) == ("Deployment", roles.GROUPER)
    )
    assert [each for each in arguments_of(deployment) if "volcano" in each] == ["--volcano-scheduler-name=volcano"]


async def test_the_example_plugin_is_listed_tested_and_previewed(installed_bin):
    listed = json.loads((await run(installed_bin / "podmuster", "plugins", "-o", "json", check=True)).stdout)["plugins"]
    (sweep,) = (each for each in listed if each["kind"] == "Sweep")
    assert (sweep["package"], sweep["rbac"]["resources"]) == (
        "acme-sweep",
        ["sweeps.acme.example", "gangprofiles.acme.example"],
    )
    assert (
        "3 passed"
        in (
            await run(
                installed_bin / "python", "-m", "pytest", "-p", "no:cacheprovider", "test_acme_sweep.py", cwd=EXAMPLE
            )
        ).stdout
    )
    assert "needs 8 pods" in (await run(installed_bin / "podmuster", "explain", "-f", EXAMPLE / "sweep.yaml")).stdout


def authority():
    return advance(None, ["other"], datetime.now(UTC), Policy(), published=False).bundle.decode()


async def keep_a_leaf_for_loopback(admin):
    """The grouper adds its Service's name to this leaf, and keeps the address."""
    state = advance(None, ["127.0.0.1"], datetime.now(UTC), Policy(), published=False)
    await admin.create(
        SECRETS, {"metadata": {"namespace": "gangs", "name": "podmuster-webhook-tls"}, "data": to_data(state)}
    )


async def play_the_hook(plane, admin, installed_bin):
    """Runs the Job that follows an uninstall, as its service account."""
    job = await eventually(lambda: admin.get(JOBS, ("gangs", "podmuster-release")))
    template = job["spec"]["template"]
    await admin.create(PODS, template | {"metadata": {"name": "hook", "namespace": "gangs"}}, {"dryRun": "All"})
    token = await setup.account_token(admin, template["spec"]["serviceAccountName"], "gangs")
    kubeconfig = plane.kubeconfig("release", token)
    await run(installed_bin / "podmuster", *arguments_of(job), "--kubeconfig", kubeconfig, check=True)
    conditions = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
    done = {"conditions": conditions, "succeeded": 1, "startTime": timestamp(), "completionTime": timestamp()}
    await admin.patch(JOBS, ("gangs", "podmuster-release"), {"status": done}, "status")


async def test_the_chart_installs_upgrades_runs_and_uninstalls(helm, installed_bin):
    """There is no kubelet, so the test runs each Deployment's arguments itself, as its service account."""
    async with control_plane() as (plane, admin):
        where = "-n", "gangs", "--kubeconfig", plane.admin_kubeconfig

        async def helm_does(*arguments):
            await run(helm, *arguments, *where, check=True)

        async def start(name, *more):
            deployment = await admin.get(DEPLOYMENTS, ("gangs", f"podmuster-{name}"))
            template = deployment["spec"]["template"]
            await admin.create(
                PODS, template | {"metadata": {"name": name, "namespace": "gangs"}}, {"dryRun": "All"}
            )  # it is restricted
            kubeconfig = plane.kubeconfig(
                name, await setup.account_token(admin, template["spec"]["serviceAccountName"], "gangs")
            )
            return await setup.start_daemon(
                plane, name, [installed_bin / "podmuster", *arguments_of(deployment), *more], kubeconfig
            )

        space = Space(admin, "default")
        await setup.install_crds(
            admin,
            [
                *scheduler_crds(),
                *(crd("acme.example", kind, f"{kind.lower()}s", ["v1"]) for kind in ("Sweep", "GangProfile")),
            ],
        )
        await admin.create(
            NAMESPACES, {"metadata": {"name": "gangs", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        )
        await keep_a_leaf_for_loopback(admin)
        await helm_does("install", "podmuster", CHART)
        rules = yaml.safe_load((await run(installed_bin / "podmuster", "rbac", "--plugin-rules", check=True)).stdout)
        upgrade = (
            "upgrade",
            "podmuster",
            CHART,
            "--set=gpuSharing.enabled=true",
            f"--set-json=grouper.extraRules={json.dumps(rules)}",
        )
        await helm_does(*upgrade)
        webhook_port = free_port()
        port = await start("grouper", f"--webhook-bind-address=127.0.0.1:{webhook_port}")
        await start("binder")
        await helm_does(*upgrade, exemptions := "--set=webhook.exemptNamespaces={kube-system,other}")

        async def addresses():
            stored = [await admin.get(resource, ("", name)) for resource, name in CONFIGURATIONS]
            found = [hook["clientConfig"] for each in stored for hook in each["webhooks"]]
            return all(each.get("caBundle") and each["service"].get("path") for each in found) and found

        paths = [each["service"]["path"] for each in await eventually(addresses)]
        released = await run(helm, "get", "manifest", "podmuster", *where, check=True)
        offline = await run(helm, "template", "--no-hooks", *upgrade[1:], exemptions, "-n", "gangs", check=True)
        assert released.stdout.strip() == offline.stdout.strip()
        mounted = "--set=webhook.certificates=mounted,webhook.secretName=mine", f"--set=webhook.caBundle={authority()}"
        await helm_does(*upgrade, *mounted)  # it would conflict, if the chart wrote the caBundle that the grouper has
        assert [each["service"]["path"] for each in await addresses()] == paths
        for resource, name in CONFIGURATIONS:  # nothing routes a Service's address here
            stored = await admin.get(resource, ("", name))
            for config in (hook["clientConfig"] for hook in stored["webhooks"]):
                config["url"] = f"https://127.0.0.1:{webhook_port}{config.pop('service')['path']}"
            await admin.replace(resource, stored)
        await eventually(lambda: setup.is_admitting(admin))
        _, sweep = await space.create_all(read_manifests([str(EXAMPLE / "sweep.yaml")]))
        member = await space.create(pod(sweep))
        await grouped(space, member, minMember=8)
        await space.create_all([node("node"), bind_request(member, "node")])

        async def is_bound():
            return (await space.read(member))["spec"].get("nodeName") == "node"

        await eventually(is_bound)
        async with aiohttp.ClientSession() as http, http.get(f"http://127.0.0.1:{port}/metrics") as reply:
            assert (
                'podmuster_decisions_total{outcome="grouped",plugin="sweep",stage="admission"} 1.0'
                in await reply.text()
            )
        conflicting = await space.create(workload("Job", "part", **part("unlisted")))
        stuck = await space.create(pod(conflicting))
        assert is_gated(stuck)
        uninstalling = asyncio.create_task(helm_does("uninstall", "podmuster"))
        await play_the_hook(plane, admin, installed_bin)
        await uninstalling
        assert not is_gated(await space.read(stuck))
        await grouped(space, stuck, queue="team-a")
        assert [await admin.list(each) for each in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, DEPLOYMENTS)] == [
            [],
            [],
            [],
        ]
        assert await admin.get(NAMESPACES, ("", ReservationSettings.namespace))
