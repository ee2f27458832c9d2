"""Builds the images with buildah, which needs no daemon. With no registry in reach, even the base is made here."""

import contextlib
import json
import shutil
from pathlib import Path

from tests.node.cluster.programs import run
from tests.node.machine import cache
from tests.node.machine.downloads import PYTHON
from tests.node.machine.inside import SCRATCH
from tests.support.commands import ROOT

# Under `localhost`, so that no name can ever be taken for one in a registry.
PAUSE = "localhost/pause:stand-in"
SHELL = "localhost/shell:stand-in"
BASE = f"localhost/python:{PYTHON}-slim"
PODMUSTER = "localhost/podmuster"
RELEASED_TAG, CURRENT_TAG = "released", "current"


async def build(inputs):
    """The archives of all that the node runs. Only the working tree's image is built on every run."""
    policy = Path("/etc/containers/policy.json")
    policy.parent.mkdir(exist_ok=True)
    policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
    kept = cache.entry("images", Path(__file__).read_text(), inputs._replace(wheels=None, scheduler=None))
    if kept.exists():
        await _buildah("pull", f"docker-archive:{kept}/base")
    else:
        with cache.filling(kept) as draft:
            await _stand_ins(inputs, draft)
            await from_dockerfile(inputs.released_source, inputs.released_wheels, RELEASED_TAG, draft)
    current = await from_dockerfile(ROOT, inputs.wheels, CURRENT_TAG, SCRATCH)
    return [kept / "pause", kept / "shell", kept / RELEASED_TAG, current]


async def from_dockerfile(source, wheels, tag, folder, dockerfile=None):
    """The image's archive, in `folder`. No index is in reach, so the base's pip.conf sends pip to /wheels."""
    image, offline = f"{PODMUSTER}:{tag}", ("--pull-never", "--network=host", f"--volume={wheels}:/wheels:ro")
    await _buildah("build", *offline, f"--file={dockerfile or source / 'Dockerfile'}", f"--tag={image}", source)
    await _buildah("push", image, f"docker-archive:{folder / tag}:{image}")
    return folder / tag


async def _stand_ins(inputs, folder):
    async with _image(PAUSE, folder / "pause", '--entrypoint=["/catatonit", "-P"]', "--user=65535") as root:
        shutil.copy(inputs.node_packages / "usr/bin/catatonit", root)
    path = "--env=PATH=/usr/local/bin:/usr/bin:/bin"
    async with _image(SHELL, folder / "shell", path) as root:
        await _add_debian(root, inputs.image_packages)
    async with _image(BASE, folder / "base", path) as root:
        await _add_debian(root, inputs.image_packages)
        # Like the official image, it has no bytecode, so a start costs here what it does there.
        unwanted = shutil.ignore_patterns("__pycache__", "*.a")
        for name in ("bin", "lib", "ssl"):
            shutil.copytree(inputs.python / name, root / "usr/local" / name, symlinks=True, ignore=unwanted)
        (root / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")


async def _add_debian(root, packages):
    unwanted = shutil.ignore_patterns("doc", "gconv", "man", "*pkgcache.bin")
    shutil.copytree(packages, root, symlinks=True, ignore=unwanted, dirs_exist_ok=True)
    await run("chroot", root, "/bin/busybox", "--install", "-s", "/bin")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")


@contextlib.asynccontextmanager
async def _image(name, archive, *settings):
    """An empty root folder, which becomes the image."""
    container = await _buildah("from", "scratch")
    yield Path(await _buildah("mount", container))
    await _buildah("config", *settings, container)
    await _buildah("commit", "--rm", container, name)
    await _buildah("push", name, f"docker-archive:{archive}:{name}")


async def _buildah(*arguments):
    result = await run("buildah", *arguments, env={"STORAGE_DRIVER": "overlay", "BUILDAH_ISOLATION": "chroot"})
    return result.stdout.strip()
