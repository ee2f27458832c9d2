"""All that the lane takes from the network. It is unpacked into the user's cache, and nothing is installed."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec

from kubeio.errors import ConfigurationError
from podmuster.sandbox import programs
from tests.node.machine import cache
from tests.support.commands import ROOT

RELEASED = "5442a59a77442fb80671e0c4f5f70c108e62d04e"
PYTHON = "3.13"  # the Dockerfile's

# The archive keeps only a package's latest revision, so these pin the upstream version.
NODE_PACKAGES = (
    "buildah=1.28.*",
    "catatonit=0.1.*",
    "containerd=1.6.*",
    "containernetworking-plugins=1.1.*",
    "nftables=1.0.*",
    "runc=1.1.*",
)
IMAGE_PACKAGES = ("base-files", "busybox-static", "libc-bin", "libc6", "libgcc-s1", "netbase")


class Inputs(NamedTuple):
    """Where a run finds things. It crosses into the namespaces in an environment variable."""

    kubernetes: Path
    helm: Path
    python: Path
    node_packages: Path
    image_packages: Path
    released_source: Path
    released_wheels: Path
    wheels: Path
    scheduler: Path | None

    VARIABLE = "PODMUSTER_NODE_INPUTS"

    def as_environment(self):
        folders = [self.node_packages / "usr/bin", self.node_packages / "usr/sbin", self.kubernetes, self.helm]
        return {
            self.VARIABLE: msgspec.json.encode(self, enc_hook=str).decode(),
            "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
        }

    @classmethod
    def from_environment(cls):
        return msgspec.json.decode(os.environ[cls.VARIABLE], type=cls, dec_hook=lambda _, text: Path(text))


async def fetch(scheduler):
    python = (await programs.fetched([f"python {PYTHON}.*", "pip"])).parent
    released = _released_source()
    return Inputs(
        kubernetes=await programs.fetched(programs.PACKAGES),  # kubernetes-server brings the kubelet and kubeadm
        helm=await programs.fetched(["kubernetes-helm 4.*"]),
        python=python,
        node_packages=_node_packages(),
        image_packages=_image_packages(),
        released_source=released,
        released_wheels=_wheels("released-wheels", released, python),
        wheels=_wheels("wheels", ROOT, python),
        scheduler=scheduler,
    )


def _released_source():
    if not (folder := cache.entry("released-source", RELEASED)).exists():
        with cache.filling(folder) as draft:
            archive = _run("git", "-C", ROOT, "archive", RELEASED)
            _run("tar", "--extract", f"--directory={draft}", input=archive)
    return folder


def _node_packages():
    """With the libraries that they need and this machine lacks, which only `install` works out."""
    if not (folder := cache.entry("node-packages", NODE_PACKAGES)).exists():
        with cache.filling(folder) as draft:
            _unpack(draft, "install", "--download-only", "--reinstall", "--no-install-recommends", *NODE_PACKAGES)
    return folder


def _image_packages():
    if not (folder := cache.entry("image-packages", IMAGE_PACKAGES)).exists():
        with cache.filling(folder) as draft:
            _unpack(draft, "download", *IMAGE_PACKAGES)
    return folder


def _unpack(folder, *apt_arguments):
    print(f"Fetching Debian packages (once) into {cache.FOLDER}", file=sys.stderr)
    # With these, apt writes nothing outside the folder, not even its locks.
    options = ["Debug::NoLocking=1", f"Dir::Cache={folder}", f"Dir::Cache::archives={folder}", "Dir::Log::Planner="]
    remedy = "; try apt-get update"
    _run("apt-get", "-qq", *(f"-o{each}" for each in options), *apt_arguments, cwd=folder, remedy=remedy)
    for package in folder.glob("*.deb"):
        _run("dpkg-deb", "--extract", package, folder)
        package.unlink()


def _wheels(name, source, python):
    """What the Dockerfile's pip will ask for, as the build has no network."""
    constraints = source / "constraints.txt"
    folder = cache.entry(name, PYTHON, constraints.read_text(), (source / "pyproject.toml").read_text())
    if not folder.exists():
        print(f"Fetching the image's Python packages (once) into {cache.FOLDER}", file=sys.stderr)
        with cache.filling(folder) as draft:
            pip = [python / "bin/python", "-m", "pip", "download", "--quiet", f"--constraint={constraints}"]
            _run(*pip, f"--dest={draft}", f"{source}[agent]", "hatchling")
    return folder


def _run(*command, remedy="", **options):
    result = subprocess.run(command, capture_output=True, check=False, **options)
    if result.returncode:
        raise ConfigurationError(f"{command[0]} failed: {result.stderr.decode().strip()[-600:]}{remedy}")
    return result.stdout
