"""A plugin that is only a Python file."""

import json

import pytest
import yaml

from hack.generate import helm_program
from kubeio.errors import ConfigurationError
from podmuster import grouper_config, plugin_files, roles
from podmuster.published import from_data
from podmuster.sandbox.setup import account_token
from tests.support.chart import rendered
from tests.support.cluster import name_of
from tests.support.commands import ROOT, cli
from tests.support.grouping import LONE, grouped
from tests.support.objects import pod, workload

SWEEP = ROOT / "examples/acme-sweep/acme_sweep.py"
SIMULATION = """
from grouper.api import Gang, Kind, plugin

@plugin(Kind('example.com', 'v1', 'Simulation', fields=("spec.size",), plural = 'simulations'))
def simulation(workload):
    return Gang(workload.owner.integer("spec.size"))  # µs
"""
MISSPELT = SIMULATION.replace("Simulation", "Simulaton")


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
async def test_the_grouper_groups_by_a_file(space, start_grouper, tmp_path, saved):
    (tmp_path / "my plugin.py").write_bytes(saved(SIMULATION))
    async with start_grouper(f"--plugin-file={tmp_path}/my plugin.py"):
        await grouped(
            space, await space.create(pod(await space.create(workload("Simulation", "a", {"size": 7})))), minMember=7
        )


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def broken(:", "SyntaxError.*line 1"),
        ("\nimport not_in_the_image", "ModuleNotFoundError at line 2"),
        ("raise SystemExit(0)", "SystemExit"),
        ("x = 1", "holds no plugin"),
        (None, "FileNotFoundError"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, source, words):
    if source:
        (tmp_path / "bad.py").write_text(source)
    with pytest.raises(ConfigurationError, match=f"bad.py.*{words}"):
        plugin_files.loaded([str(tmp_path / "bad.py")])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (SWEEP.read_text(), "may not read sweeps.acme.example; put what"),
        (MISSPELT, "declares the kind Simulaton, but simulations.example.com are of the kind Simulation"),
    ],
    ids=["no right", "misspelt"],
)
async def test_a_grouper_does_not_start_with_a_file_that_cannot_work(plane, admin, tmp_path, source, words):
    (file := tmp_path / "plugin.py").write_text(source)
    kubeconfig = plane.kubeconfig("grouper", await account_token(admin, roles.GROUPER))
    quiet = "--metrics-bind-address=0", "--health-probe-bind-address=0", "--webhook-bind-address=127.0.0.1:1"
    result = await cli("grouper", *LONE, *quiet, "--kubeconfig", kubeconfig, "--plugin-file", file)
    assert result.returncode == 1 and words in result.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (MISSPELT, "is for the kind Simulaton, and not for Simulation"),
        (SIMULATION.replace("integer", "integr"), "no attribute 'integr' (plugin.py, line 6)"),
    ],
    ids=["misspelt", "crashes"],
)
async def test_a_strict_preview_finds_a_files_mistake(tmp_path, source, words):
    (file := tmp_path / "plugin.py").write_text(source)
    manifest = json.dumps(workload("Simulation", "a", {"size": 7}))
    result = await cli("explain", "--strict", "-o", "json", "--plugin-file", file, "-f", "-", stdin=manifest)
    assert result.returncode == 1 and words in result.stdout


async def test_the_chart_mounts_each_file_and_grants_what_rbac_prints_for_it():
    sources = {"sweep": SWEEP.read_text(), "simulation": SIMULATION}
    objects = await rendered(await helm_program(), {"grouper": {"plugins": sources}})
    role, deployment = (
        next(each for each in objects if (each["kind"], name_of(each)) == (kind, roles.GROUPER))
        for kind in ("ClusterRole", "Deployment")
    )
    template = deployment["spec"]["template"]
    assert template["metadata"]["annotations"] == {
        f"plugins.podmuster.io/{name}": text for name, text in sources.items()
    }
    assert "--plugin-file=/etc/podmuster/plugins/sweep.py" in template["spec"]["containers"][0]["args"]
    printed = yaml.safe_load((await cli("rbac", "--plugin-rules", "--plugin-file", SWEEP, check=True)).stdout)
    assert printed == [roles.rule("acme.example", ["gangprofiles", "sweeps"], roles.READ)]
    wanted = ("acme.example", "sweeps"), ("acme.example", "gangprofiles"), ("example.com", "simulations")
    assert all(roles.rule(group, [plural], roles.READ) in role["rules"] for group, plural in wanted)


def test_published_settings_cannot_have_a_command_run_a_file():
    data = {"version": "0.2.0", "flags": json.dumps({"--plugin-file": [str(SWEEP)]}), "plugins": "[]"}
    assert from_data("grouper", data, grouper_config.DEFAULTS).settings.plugin_files == ()
