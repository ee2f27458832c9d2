"""What the lane needs of a machine. Left unchecked, each lack would show minutes later as some daemon's time-out."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from kubeio.errors import ConfigurationError
from tests.node.machine import cache, cgroups, downloads, inside, namespaces
from tests.support.commands import ROOT

PACKAGE_OF = {
    "apt-get": "apt",
    "cc": "gcc",
    "git": "git",
    "ip": "iproute2",
    "ldconfig": "libc-bin",
    "mount": "mount",
    "unshare": "util-linux",
}


def check(scheduler):
    if problem := next(_problems(scheduler), None):
        raise ConfigurationError(problem)


def _problems(scheduler):
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        yield "it needs Linux on x86-64"
    if os.geteuid():
        yield "it needs root, as a kubelet does"
    if scheduler and not (scheduler.is_file() and os.access(scheduler, os.X_OK)):
        yield f"SCHEDULER is {scheduler}, which is not a program"
    for program, package in PACKAGE_OF.items():
        if not shutil.which(program):
            yield f"{program} is not on PATH; it is in Debian's package {package}"
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        yield "it needs Debian 12, as it unpacks that release's containerd, runc and buildah"
    if "memory" not in cgroups.own():
        yield "it needs cgroup v1; boot with systemd.unified_cgroup_hierarchy=0"
    if _failure("git", "-C", ROOT, "cat-file", "-e", f"{downloads.RELEASED}^{{commit}}"):
        yield f"git cannot find the released commit {downloads.RELEASED[:7]}; if the clone is shallow, use --unshallow"
    if failure := _failure(*namespaces.UNSHARE, "true"):
        yield f"root cannot make namespaces here ({failure}); a container must be privileged"
    for path in filter(None, (ROOT, cache.FOLDER, scheduler, Path(sys.executable).resolve())):
        if hidden := next((folder for folder in inside.EMPTIED if path.is_relative_to(folder)), None):
            yield f"{path} is below {hidden}, which the node replaces with an empty folder; move it"


def _failure(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode and (result.stderr.strip() or f"status {result.returncode}")
