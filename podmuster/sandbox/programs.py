"""Finds etcd and the Kubernetes programs, and fetches them from conda-forge the first time."""

from __future__ import annotations

import fcntl
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from kubeio.errors import ConfigurationError
from kubeio.names import digest

PACKAGES = ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd 3.*")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
WAY_ROUND = f"set KUBEBUILDER_ASSETS to a folder with {', '.join(PROGRAMS)}, or use a Linux x86-64 container or VM"


async def control_plane_programs() -> Path:
    if given := os.environ.get("KUBEBUILDER_ASSETS"):
        folder = Path.cwd() / given
        if lacking := [name for name in PROGRAMS if not os.access(folder / name, os.X_OK)]:
            raise ConfigurationError(
                f"KUBEBUILDER_ASSETS is {given}, which lacks {', '.join(lacking)}; add them, or unset it"
            )
        return folder
    return await fetched(PACKAGES)


async def fetched(packages: Sequence[str]) -> Path:
    """The folder of these packages' programs, in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "podmuster"
    prefix = cache / digest(" ".join(packages))
    try:
        cache.mkdir(parents=True, exist_ok=True)
        lock = (cache / "lock").open("w")
    except OSError as error:
        raise ConfigurationError(f"cannot write to {cache} ({error.strerror}); set XDG_CACHE_HOME") from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            await _install(packages, prefix, cache)
            (prefix / "complete").touch()
    return prefix / "bin"


async def _install(packages: Sequence[str], prefix: Path, cache: Path) -> None:
    try:
        import rattler  # noqa: PLC0415
        from rattler.exceptions import SolverError  # noqa: PLC0415
    except ImportError as error:
        raise ConfigurationError(f"fetching needs py-rattler; install podmuster[sandbox], or {WAY_ROUND}") from error
    try:
        gateway = rattler.Gateway(cache_dir=cache / "index", show_progress=sys.stderr.isatty())
        records = await rattler.solve(
            ["conda-forge"], packages, gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        megabytes = sum(record.size or 0 for record in records) >> 20
        print(f"Fetching {', '.join(packages)} from conda-forge ({megabytes} MiB, once) into {cache}", file=sys.stderr)
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)
    except SolverError as error:
        here = f"{platform.system()} {platform.machine()}"
        raise ConfigurationError(f"conda-forge has no build of {packages[0]} for {here}; {WAY_ROUND}") from error
    except Exception as error:
        raise ConfigurationError(
            f"cannot fetch from conda-forge ({error}); check the network, or {WAY_ROUND}"
        ) from error
