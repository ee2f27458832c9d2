"""Runs programs as a user would."""

import asyncio
import os
import subprocess
from pathlib import Path

from podmuster.sandbox.setup import podmuster

ROOT = Path(__file__).parent.parent.parent


async def run(*command, stdin=None, env=None, cwd=None, check=False):
    environment = os.environ | {"KUBECONFIG": os.devnull} | (env or {})
    options = {"input": stdin or "", "capture_output": True, "text": True, "env": environment, "cwd": cwd}
    result = await asyncio.to_thread(subprocess.run, list(map(str, command)), check=False, **options)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


async def cli(*arguments, **options):
    return await run(*podmuster(*arguments), **options)
