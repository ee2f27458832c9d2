"""`make test-operators`: workloads' whole lives under real schedulers and operators. See CONTRIBUTING.md."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import pytest

from podmuster.sandbox.programs import control_plane_programs
from tests.operators.peers import FIXED_CERTIFICATES, SCHEDULERS

ISOLATED = "setpriv --pdeathsig KILL unshare --map-root-user --net --mount --pid --mount-proc --kill-child sh -c"
"""Most of these programs listen on every interface, so each cluster gets a network that has only loopback."""
PRIVATE = "".join(f"mount -t tmpfs tmpfs {each} && " for each in (FIXED_CERTIFICATES.parent, "/dev/shm"))  # noqa: S108
SET_UP = f'{PRIVATE}ip link set lo up && exec "$0" "$@"'
CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
HERE = Path(__file__).parent


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("folder")
@click.option("--under", multiple=True, type=click.Choice(list(SCHEDULERS)), help="Only this scheduler.")
@click.option("--podmuster", default=f"{sys.executable} -m podmuster", help="The command to test, such as a release.")
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def main(folder, under, podmuster, pytest_arguments):
    if not (folder and Path(folder).is_dir()):
        raise click.ClickException("give PEERS=FOLDER, with the programs that CONTRIBUTING.md lists")
    if lacking := [name for name in ("setpriv", "unshare", "ip", "openssl") if not shutil.which(name)]:
        raise click.ClickException(f"install {' and '.join(lacking)}")
    peers, programs = Path(folder).resolve(), asyncio.run(control_plane_programs())
    FIXED_CERTIFICATES.parent.mkdir(exist_ok=True)

    def run(name):
        """Whether its stories hold, or None if none was told."""
        if lacks := SCHEDULERS[name].lacks(peers):
            click.echo(f"{name}: skipped, as {lacks}")
            return None
        options = f"--peers={peers}", f"--under={name}", f"--podmuster={podmuster}", f"--confcutdir={HERE}"
        command = [sys.executable, "-m", "pytest", HERE, "-qrfEs", "--tb=short", "-pno:cacheprovider", *options]
        environment = os.environ | {"KUBEBUILDER_ASSETS": str(programs)}
        done = subprocess.run(
            [*ISOLATED.split(), SET_UP, *command, *pytest_arguments], env=environment, check=False, **CAPTURED
        )
        click.echo(f"\n{name}, with {shlex.split(podmuster)[0]}:\n{done.stdout}")
        return None if done.returncode == pytest.ExitCode.NO_TESTS_COLLECTED else done.returncode == 0

    names = under or list(SCHEDULERS)
    with ThreadPoolExecutor(2) as pool:
        results = dict(zip(names, pool.map(run, names), strict=True))
    words = {True: "holds", False: "FAILS", None: "not run"}
    click.echo("; ".join(f"{name} {words[result]}" for name, result in results.items()))
    sys.exit(False in results.values() or True not in results.values())


if __name__ == "__main__":
    main()
