"""Runs commands and daemons, and keeps what each of them said in the folder of logs."""

import asyncio
import os
import shlex
import subprocess
import time

from tests.node.machine.cache import LOGS
from tests.node.machine.inside import SCRATCH
from tests.support import commands

KUBECONFIG = SCRATCH / "kubernetes/super-admin.conf"
OWN_CLUSTER = {"KUBECONFIG": str(KUBECONFIG)}
PATIENCE = 180


async def run(*command, check=True, env=None, **options):
    began = time.strftime("%T")
    result = await commands.run(*command, env=OWN_CLUSTER | (env or {}), **options)
    said = f"$ {shlex.join(result.args)}\n{result.stdout}{result.stderr}"
    with (LOGS / "commands.log").open("a") as log:
        print(f"{began} to {time.strftime('%T')}, status {result.returncode} {said}", file=log)
    assert not (check and result.returncode), said
    return result


async def kubectl(*arguments, **options):
    return await run("kubectl", *arguments, **options)


async def eventually(check):
    """The result of `check`, once its assertions hold. It asks seldom, as the cluster needs the CPU."""
    deadline = time.monotonic() + PATIENCE
    while True:
        Daemon.check_all()
        try:
            return await check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.25)


class Program:
    """One that runs in the background. Nothing has to stop it in the end, as it ends with the namespaces."""

    def __init__(self, name, *command):
        self.log = LOGS / f"{name}.log"
        self._command = list(map(str, command))
        self._process = None

    @property
    def is_running(self):
        return self._process is not None and self.status is None

    @property
    def status(self):
        return self._process.poll()

    def start(self):
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, env=os.environ | OWN_CLUSTER)

    def kill(self):
        self._process.kill()
        self._process.wait()


class Daemon(Program):
    """A program that must not end by itself. If one does, every wait fails at once and names it."""

    _started = set()

    def start(self):
        super().start()
        self._started.add(self)

    def kill(self):
        self._started.remove(self)
        super().kill()

    @classmethod
    def check_all(cls):
        for daemon in cls._started:
            if not daemon.is_running:
                raise RuntimeError(f"{daemon.log.stem} ended with status {daemon.status}; see {daemon.log}")
