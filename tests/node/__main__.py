"""`make test-node`: the image and the chart under a real kubelet. CONTRIBUTING.md says what is real and what is not."""

import asyncio
import contextlib
import fcntl
import shutil
import signal
import sys
from pathlib import Path

import click

from kubeio.errors import ConfigurationError
from tests.node.machine import cache, downloads, namespaces, requirements

# Those two plugins write into the source tree, which is read-only there. The first story's time includes the build.
PYTEST_OPTIONS = ("-pno:cacheprovider", "-pno:hypothesispytest", "--timeout=900", "--tb=short", "--verbose")


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--scheduler", default="", help="KAI's scheduler program, in place of the sandbox's placement.")
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def main(scheduler, pytest_arguments):
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        scheduler = Path(scheduler).resolve() if scheduler else None
        requirements.check(scheduler)
        namespaces.end_with_parent(signal.SIGTERM)  # make cannot pass on a SIGKILL
        with only_run():
            sys.exit(run(asyncio.run(downloads.fetch(scheduler)), pytest_arguments))
    except ConfigurationError as error:
        raise click.ClickException(f"the node lane cannot run: {error}") from error


@contextlib.contextmanager
def only_run():
    """Runs share one cgroup name and one folder of logs, and each begins by removing what it finds there."""
    cache.FOLDER.mkdir(parents=True, exist_ok=True)
    with (cache.FOLDER / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigurationError("another run is under way on this machine") from None
        yield


def run(inputs, pytest_arguments):
    shutil.rmtree(cache.LOGS, ignore_errors=True)
    cache.LOGS.mkdir()
    stories = Path(__file__).with_name("stories")
    command = [sys.executable, "-m", "pytest", stories, f"--confcutdir={stories}", *PYTEST_OPTIONS, *pytest_arguments]
    status = 1
    try:
        status = namespaces.run_isolated(command, inputs)
    finally:
        if status:
            click.echo(f"\nThe logs are in {cache.LOGS} until the next run.", err=True)
        else:
            shutil.rmtree(cache.LOGS)
    return status


if __name__ == "__main__":
    main()
