"""The program behind `Worker`: two lines of JSON in, a line of JSON out. Its arguments are the import path."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import resource
import signal
import sys

MAX_RESULTS = 999
MAX_MEMORY = 64 << 20
MAX_REPLY_BYTES = 4 << 20
ORPHAN_SECONDS = 30


def main() -> None:
    sys.path += sys.argv[1:]
    import jq  # noqa: PLC0415

    os.nice(5)
    with contextlib.suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    compiled = functools.lru_cache(maxsize=128)(jq.compile)
    print(flush=True)
    for line in sys.stdin.buffer:
        signal.alarm(ORPHAN_SECONDS)  # ends a runaway whose parent was killed before it could
        expression, subject = json.loads(line), sys.stdin.buffer.readline().decode()
        try:
            program = compiled(expression)
            results = (
                [] if subject == "null\n" else list(itertools.islice(program.input_text(subject), MAX_RESULTS + 1))
            )
            reply = json.dumps([None, results])
            if len(results) > MAX_RESULTS or len(reply) > MAX_REPLY_BYTES:
                reply = json.dumps([f"gives more than {MAX_RESULTS} results or {MAX_REPLY_BYTES >> 20} MiB", None])
        except (ValueError, RecursionError) as error:
            reply = json.dumps([f"fails: {' '.join(str(error).split())[:200]}", None])
        signal.alarm(0)
        print(reply, flush=True)


if __name__ == "__main__":
    main()
