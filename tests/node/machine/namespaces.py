"""Runs a command where a kubelet can do no harm, and where nothing outlives it.

When the first process of a PID namespace ends, the kernel kills the others, and the mounts and the network go with the
last of them. So there is nothing to undo but the cgroups, however the run ends.
"""

import ctypes
import signal
import subprocess
import sys

from tests.node.machine import cache, cgroups, inside
from tests.support.commands import ROOT

UNSHARE = ("unshare", "--cgroup", "--ipc", "--mount", "--net", "--pid", "--uts", "--kill-child", "--mount-proc")
PR_SET_PDEATHSIG = 1


def end_with_parent(number):
    """Has the kernel send this process the signal when its parent ends."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, number)


def run_isolated(command, inputs):
    """The command's exit status."""
    # Not the caller's environment: its KUBECONFIG, proxies and the like are for another world.
    environment = inputs.as_environment() | {
        "HOME": str(inside.SCRATCH),
        "LANG": "C.UTF-8",
        "TMPDIR": str(inside.SCRATCH),
        "XDG_CACHE_HOME": str(cache.FOLDER.parent.parent),
    }
    with cgroups.subtree() as folders:

        def prepare():
            end_with_parent(signal.SIGKILL)
            cgroups.join(folders)

        # catatonit is the first process, as that one must reap containerd's orphans.
        process = subprocess.Popen(
            [*UNSHARE, "catatonit", "--", sys.executable, "-m", inside.__name__, *command],
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=prepare,  # noqa: PLW1509
        )
        try:
            return process.wait()
        finally:
            process.kill()
            process.wait()
