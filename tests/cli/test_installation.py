"""The wheel, the chart and the example plugin, installed as their users would."""

import asyncio
import json
import sys
import sysconfig
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest
import yaml

from binder.settings import ReservationSettings
from grouper.admission.hooks import CONFIGURATIONS
from hack.chart import CHART
from hack.generate import helm_program
from kubeio.clock import timestamp
from kubeio.resources import (
    DEPLOYMENTS,
    MUTATING_WEBHOOKS,
    NAMESPACES,
    PODS,
    SECRETS,
    VALIDATING_WEBHOOKS,
    Gvk,
    Resource,
)
from podmuster.inspect.doctor.daemons import arguments_of
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port
from podmuster.sandbox.crds import crd, scheduler_crds
from podmuster.sandbox.programs import control_plane_programs
from podmuster.sandbox.simulation import bind_request, node
from tests.support.cluster import Space, eventually
from tests.support.commands import ROOT, run
from tests.support.grouping import grouped, is_gated
from tests.support.objects import part, pod, workload
from webhook_certs.rotation import Policy, advance
from webhook_certs.secret import to_data

EXAMPLE = ROOT / "examples/acme-sweep"
JOBS = Resource(Gvk("batch", "v1", "Job"), "jobs")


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


async def test_the_chart_installs_upgrades_runs_and_uninstalls(installed_bin):
    """There is no kubelet, so the test runs each Deployment's arguments itself, as its service account."""
    helm = await helm_program()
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
