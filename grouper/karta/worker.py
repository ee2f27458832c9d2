"""Runs jq in a process of its own, as jq cannot be interrupted and a runaway expression must be."""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import msgspec

START_SECONDS = 10.0


class JqError(Exception):
    """The expression does not compile, fails on its input, or passes a limit."""


class JqOverrun(JqError):
    """The expression ran out of time or memory, which on a less busy day it might not."""


class Worker:
    """Blocks, and serves one caller at a time. The process starts at first use."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def evaluate(self, expression: str, subject: object, seconds: float) -> list[Any]:
        """All results of `expression`. With None as the subject it is only compiled."""
        try:
            process = self._process or self._start()
            assert process.stdin
            process.stdin.write(msgspec.json.Encoder().encode_lines([expression, subject]))
            process.stdin.flush()
            error, results = json.loads(self._reply(process, seconds))
        except TimeoutError:
            self.close()
            raise JqOverrun(f"was cut off after {seconds:g} s") from None
        except (OSError, EOFError):
            self.close()
            raise JqOverrun("ended its worker, probably by using too much memory") from None
        if error:
            raise JqError(error)
        return list(results)

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                try:
                    pipe.close()
                except BrokenPipeError:
                    continue

    def _start(self) -> subprocess.Popen[bytes]:
        # The environment is empty because jq can read it, and the result ends up in names that users see.
        process = self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("jq_process.py")), *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            cwd="/",
        )
        self._reply(process, START_SECONDS)
        return process

    @staticmethod
    def _reply(process: subprocess.Popen[bytes], seconds: float) -> bytes:
        assert process.stdout
        deadline, reply, poller = time.monotonic() + seconds, bytearray(), select.poll()
        poller.register(process.stdout, select.POLLIN)
        while not reply.endswith(b"\n"):
            if not poller.poll(max(deadline - time.monotonic(), 0) * 1000):
                raise TimeoutError
            if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                raise EOFError
            reply += chunk
        return bytes(reply)
