"""Turns new namespaces into a machine that a kubelet can own, and then becomes the command that it was given.

The real machine's files and kernel settings become read-only, and whatever a node writes goes to memory.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.node.machine import cache, cgroups
from tests.node.machine.downloads import Inputs

NODE = "node-1"
ADDRESS = "10.244.0.1"
POD_RANGE = "10.244.0.0/24"
BRIDGE = "cni0"
SCRATCH = Path("/run/scratch")
EMPTIED = ("/run", "/dev/shm", "/var/cache", "/var/lib", "/var/log", "/var/tmp")  # noqa: S108

KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def is_inside():
    return Inputs.VARIABLE in os.environ and socket.gethostname() == NODE


def _run(*command):
    subprocess.run(command, check=True)


def _mount(*arguments):
    _run("mount", "--no-mtab", *arguments)  # or else it writes to the real /run


def _own_files():
    _mount("--bind", cache.FOLDER, cache.FOLDER)  # a mount of its own stays writable
    _mount("-o", "remount,bind,ro", "/")
    for folder in EMPTIED:
        _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    upper, work = SCRATCH / "etc", SCRATCH / "etc-work"
    upper.mkdir(parents=True)
    work.mkdir()
    _mount("-t", "overlay", "-o", f"lowerdir=/etc,upperdir={upper},workdir={work}", "overlay", "/etc")


def _own_cgroups():
    # The inherited mounts would stay in mountinfo, where runc and the kubelet look for their hierarchies.
    _run("umount", "--no-mtab", "--recursive", "/sys")
    _mount("-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    _mount("-t", "tmpfs", "tmpfs", cgroups.MOUNTS)
    for controllers in cgroups.own():
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        _mount("--mkdir", "-t", "cgroup", "-o", options, "cgroup", cgroups.mount_point(controllers))


def _own_kernel_settings():
    """A kubelet sets sysctls that no namespace covers, unless they have its values already. So it is shown those."""
    _mount("--bind", "/proc/sys/net", "/proc/sys/net")  # these belong to the network namespace, and stay writable
    _mount("--rbind", "/proc/sys", "/proc/sys")
    _mount("-o", "remount,bind,ro", "/proc/sys")
    for name, value in KUBELET_SYSCTLS.items():
        stand_in = SCRATCH / name.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        _mount("--bind", stand_in, f"/proc/sys/{name}")
    _mount("--bind", os.devnull, "/dev/kmsg")


def _own_network():
    socket.sethostname(NODE)
    for name, text in {"hosts": f"127.0.0.1 localhost\n{ADDRESS} {NODE}\n", "resolv.conf": ""}.items():
        Path("/etc", name).unlink(missing_ok=True)  # it may be a link to the real one
        Path("/etc", name).write_text(text)
    _run("ip", "link", "set", "lo", "up")
    # Without an address of its own, a bridge takes a pod's, and changes it as pods come and go.
    _run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "up", "type", "bridge")
    _run("ip", "address", "add", f"{ADDRESS}/24", "dev", BRIDGE)
    # kubeadm and Service addresses need a default route. It leads nowhere, as only pods are on the bridge.
    _run("ip", "route", "add", "default", "dev", BRIDGE)


def _find_libraries(packages):
    """Not by LD_LIBRARY_PATH, which buildah drops for its helper processes."""
    Path("/etc/ld.so.conf.d/node.conf").write_text(f"{packages}/usr/lib/x86_64-linux-gnu\n")
    _run("ldconfig", "-X")


if __name__ == "__main__":
    if os.getpid() != 2 or Inputs.VARIABLE not in os.environ:  # the first child in a new PID namespace
        sys.exit("This only runs in the namespaces that `make test-node` makes.")
    _own_files()
    _own_cgroups()
    _own_kernel_settings()
    _own_network()
    _find_libraries(Inputs.from_environment().node_packages)
    _mount("--make-rshared", "/")  # the kubelet needs it; unshare has cut the ties to the real machine's mounts
    os.execv(sys.argv[1], sys.argv[1:])
