"""`podmuster sandbox`"""

from __future__ import annotations

import asyncio
import contextlib
import json
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from kubeio.errors import ConfigurationError
from podmuster import flags, grouper_config
from podmuster.sandbox.session import EXAMPLES, run_until_stopped, sandbox_running
from podmuster.terminal import console

kubeconfig_out = flags.several(
    click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Also put the sandbox's kubeconfig in this new file, for as long as it runs.",
    ),
    click.option("--context", metavar="NAME", default="sandbox", help="The name of the context in that kubeconfig."),
)


@click.command()
@kubeconfig_out
@grouper_config.plugin_file_flag
def sandbox(kubeconfig: Path | None, context: str, plugin_file: tuple[str, ...]) -> None:
    """Run a local control plane with both daemons, until Ctrl-C."""
    with linked_kubeconfig(kubeconfig, context) as publish:
        run_until_stopped(_serve(publish, plugin_file))
    click.echo("\nStopped, and nothing is left behind.")


@contextlib.contextmanager
def linked_kubeconfig(path: Path | None, context: str) -> Iterator[Callable[[Path], Path]]:
    """Gives a function that copies the sandbox's kubeconfig to `path`, which must be new and is removed afterwards."""
    if path is None:
        yield lambda own: _copy(own, own.with_name("kubeconfig"), context)
        return
    try:
        path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise ConfigurationError(f"cannot create {path} ({error.strerror}); give --kubeconfig a new file") from error
    try:
        yield lambda own: _copy(own, path, context)
    finally:
        path.unlink(missing_ok=True)


def _copy(own: Path, path: Path, context: str) -> Path:
    config = json.loads(own.read_text())
    config["current-context"] = config["contexts"][0]["name"] = context
    path.write_text(json.dumps(config))
    return path.absolute()


async def _serve(publish: Callable[[Path], Path], plugin_files: tuple[str, ...]) -> None:
    async with sandbox_running(console(), plugin_files=plugin_files) as (plane, _):
        kubectl = shlex.quote(str(plane.programs / "kubectl"))
        click.echo(f"""
The sandbox is ready. In another terminal:

    export KUBECONFIG={shlex.quote(str(publish(plane.admin_kubeconfig)))}
    alias kubectl={kubectl}
    kubectl apply -f {shlex.quote(str(EXAMPLES / "job.yaml"))}
    podmuster explain job/train
    podmuster gangs
    curl 127.0.0.1:{plane.metrics_ports["grouper"]}/metrics
    tail -f {plane.log("grouper")} {plane.log("binder")}

Ctrl-C stops it and removes everything.""")
        while True:
            plane.check()
            await asyncio.sleep(1)
