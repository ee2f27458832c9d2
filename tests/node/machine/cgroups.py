"""A kubelet takes the whole cgroup tree for its own. So it gets a subtree, below ours so that our limits still hold."""

import contextlib
import errno
import os
import time
from pathlib import Path

from kubeio.errors import ConfigurationError

NAME = "podmuster-test-node"
MOUNTS = Path("/sys/fs/cgroup")
REMOVAL_SECONDS = 60


def own():
    """This process's cgroup in each v1 hierarchy, by the hierarchy's controllers, such as `cpu,cpuacct`."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path for _, controllers, path in lines if controllers}


def mount_point(controllers):
    return MOUNTS / controllers.removeprefix("name=")


@contextlib.contextmanager
def subtree():
    """A new cgroup in each hierarchy."""
    parents = {controllers: mount_point(controllers) / path.lstrip("/") for controllers, path in own().items()}
    folders = {controllers: parent / NAME for controllers, parent in parents.items()}
    # A run that was killed outright leaves its cgroups, empty, and it may have been started from another shell's.
    _remove([stale for controllers in folders for stale in mount_point(controllers).rglob(NAME)])
    try:
        for controllers, folder in folders.items():
            _create(folder, controllers.split(","))
        yield list(folders.values())
    finally:
        _remove(folders.values())


def join(folders):
    for folder in folders:
        (folder / "cgroup.procs").write_text("0")


def _create(folder, controllers):
    try:
        folder.mkdir()
    except OSError as error:
        raise ConfigurationError(f"it cannot make the cgroup {folder} ({error.strerror})") from error
    if "cpuset" in controllers:  # a new cpuset is empty, and takes no process
        for name in ("cpuset.cpus", "cpuset.mems"):
            (folder / name).write_text((folder.parent / name).read_text())
    if "cpu" in controllers:  # by default, the whole cluster would get no more CPU than one busy process beside it
        (folder / "cpu.shares").write_text("4096")


def _remove(folders):
    """The kernel ends a namespace's processes in the background, and a cgroup is busy until they are gone."""
    deadline = time.monotonic() + REMOVAL_SECONDS
    while left := [Path(each) for top in folders for each, _, _ in os.walk(top, topdown=False)]:
        if time.monotonic() > deadline:
            raise ConfigurationError(f"processes are still in the cgroup {left[0]}")
        for folder in left:
            if (state := folder / "freezer.state").exists():  # runc freezes for a moment, and the frozen cannot die
                state.write_text("THAWED")
            try:
                folder.rmdir()
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
        time.sleep(0.05)
