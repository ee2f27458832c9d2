"""The manual's links, commands and manifests. `tests/plugins/test_kit.py` runs its Python."""

import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from hack.generate import helm_program
from kubeio.resources import patched
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane
from podmuster.sandbox.crds import scheduler_crds
from tests.support.chart import rendered
from tests.support.commands import ROOT, cli, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "bench/README.md"]
IN_READING_ORDER = [
    "docs/install.md",
    "docs/concepts.md",
    "docs/queues.md",
    "docs/troubleshooting.md",
    "docs/plugins.md",
]
NOT_RUN = "docker |pip |podmuster sandbox"
"""They need an engine, or change this environment. `test_installation.py` has the wheel and the example plugin."""


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


async def test_each_fragment_of_metadata_does_something_on_the_first_job():
    (job,) = map(yaml.safe_load, blocks("docs/concepts.md", "yaml"))
    (queue, _), (part,), (share,) = (
        list(map(yaml.safe_load, blocks(f"docs/{page}.md", "yaml"))) for page in ("queues", "gangs", "gpu-sharing")
    )
    plain = patched(job, {"metadata": {"annotations": None}})
    for manifest, words in [
        (job, "needs 3 pods"),
        (patched(job, queue), "team-a"),
        (patched(plain, part), "store  needs 2 pods"),
        (patched(job, {"spec": {"template": share}}), "needs 3 pods"),
    ]:
        assert words in (await cli("explain", "--strict", "-f", "-", stdin=yaml.dump(manifest), check=True)).stdout


async def test_the_values_for_queue_access_make_grants():
    objects = await rendered(await helm_program(), yaml.safe_load(blocks("docs/queues.md", "yaml")[1]))
    assert "system:serviceaccounts:vision" in {each["name"] for obj in objects for each in obj.get("subjects", ())}


async def test_the_commands_work_in_reading_order(tmp_path):
    """With no kubelet the daemons never start, so `doctor` finds them down, and Helm must not wait for them."""
    (tmp_path / "train.yaml").write_text(blocks("docs/concepts.md", "yaml")[0])
    for folder in ("manifests", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    lines = [
        line for page in IN_READING_ORDER for block in blocks(page, "sh") for line in re.split(r"(?<!\\)\n", block)
    ]
    lines = [
        line.replace("helm uninstall", "helm uninstall --no-hooks").replace(" --wait ", " ")
        for line in lines
        if not re.match(NOT_RUN, line)
    ]
    async with control_plane() as (plane, admin):
        await setup.install_crds(admin, scheduler_crds())
        await setup.create_all(admin, [setup.manifest("v1", "Namespace", name) for name in ("vision", "podmuster")])
        await setup.create_all(admin, [setup.manifest("v1", "Secret", "podmuster-webhook-tls")], "podmuster")
        folders = Path(sys.executable).parent, plane.programs, (await helm_program()).parent, os.environ["PATH"]
        env = {"PATH": os.pathsep.join(map(str, folders)), "KUBECONFIG": str(plane.admin_kubeconfig)}
        for line in sorted(filter(None, lines), key=lambda line: "uninstall" in line):
            done = await run("bash", "-o", "pipefail", "-c", line, env=env, cwd=tmp_path)
            assert done.returncode == (line == "podmuster doctor"), f"{line}\n{done.stdout}{done.stderr}"
            assert "Traceback" not in done.stderr
