import re

from tests.node.cluster import images
from tests.node.stories.user import job
from tests.support.commands import ROOT


async def test_the_manuals_dockerfile_adds_a_plugin_to_the_image(inputs, node, release, user, tmp_path):
    (recipe,) = re.findall(r"```dockerfile\nFROM \S+\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    (tmp_path / "Dockerfile").write_text(f"FROM {images.PODMUSTER}:{images.CURRENT_TAG}\n{recipe}")
    example = ROOT / "examples/acme-sweep"
    await node.load([await images.from_dockerfile(example, inputs.wheels, "sweep", tmp_path, tmp_path / "Dockerfile")])

    listing = job("plugins", script="podmuster plugins", image=f"{images.PODMUSTER}:sweep")
    await user.completes(await user.create(listing))
    assert "Sweep" in (await user.kubectl("logs", "job/plugins")).stdout
