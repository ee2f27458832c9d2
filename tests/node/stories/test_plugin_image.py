import re

from podmuster.sandbox import setup
from podmuster.sandbox.crds import crd
from tests.node.cluster import images
from tests.node.cluster.programs import eventually, kubectl
from tests.node.stories.probe import every_pod_admitted
from tests.node.stories.user import job
from tests.support.commands import ROOT
from tests.support.grouping import grouped
from tests.support.objects import pod


async def test_the_manuals_dockerfile_adds_a_plugin_to_the_image(inputs, node, release, user, tmp_path):
    (recipe,) = re.findall(r"```dockerfile\nFROM \S+\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    (tmp_path / "Dockerfile").write_text(f"FROM {images.PODMUSTER}:{images.CURRENT_TAG}\n{recipe}")
    example = ROOT / "examples/acme-sweep"
    await node.load([await images.from_dockerfile(example, inputs.wheels, "sweep", tmp_path, tmp_path / "Dockerfile")])

    listing = job("plugins", script="podmuster plugins", image=f"{images.PODMUSTER}:sweep")
    await user.completes(await user.create(listing))
    assert "Sweep" in (await user.kubectl("logs", "job/plugins")).stdout


async def test_a_plugin_file_is_loaded_and_a_broken_one_stops_only_its_rollout(admin, release, user):
    source = (ROOT / "examples/acme-sweep/acme_sweep.py").read_text()
    await setup.install_crds(
        admin, [crd("acme.example", each, f"{each.lower()}s", ["v1"]) for each in ("Sweep", "GangProfile")]
    )
    await release.deploy({"grouper": {"plugins": {"sweep": source}}})

    async def sweeps_get_their_gang(name):
        sweep = await user.create(setup.manifest("acme.example/v1", "Sweep", name, spec={"trials": 5}))
        await grouped(user, await user.create(pod(sweep)), minMember=5)

    async def has_crashed():
        logs = await kubectl("logs", f"--namespace={setup.NAMESPACE}", "-l", "app.kubernetes.io/component=grouper")
        assert "sweep.py cannot be loaded" in logs.stdout

    await sweeps_get_their_gang("before")
    async with every_pod_admitted(user):
        await release.upgrade({"grouper": {"plugins": {"sweep": "def broken(:"}}}, "--wait=hookOnly")
        await eventually(has_crashed)
        await sweeps_get_their_gang("after")
