"""What the search for stalled gangs costs the grouper: with none stalled, and with 100 and 1,000."""

import argparse
import asyncio
import json

from bench.harness import new_bench, side_by_side
from bench.restart import settle, started
from kubeio.resources import PODS
from podmuster.sandbox.simulation import node
from tests.support.objects import WHOLE, pod, sized_job

STALL_SECONDS, WATCH_SECONDS = 6, 18
SCENES = {
    "whole": {"waits_for": 0},
    "whole, turned off": {"waits_for": 0, "timeout": 0},
    "blocking nobody": {"waits_for": 2},
    "blocking each other": {"waits_for": 1},
}
"""Each gang holds a node's one GPU. `waits_for` is the GPUs that its second pod asks for."""


def asking(job, gpus, **spec):
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": str(gpus)}}}
    return pod(job, spec={"containers": [container], **spec})


async def measure(gangs, waits_for, timeout=STALL_SECONDS):
    async with new_bench() as bench:
        space = bench.space

        async def gang(number):
            await space.create(node(name := f"node-{number}", 1))
            job = await space.create(sized_job(f"job-{number}", 2, annotations=WHOLE))
            pods = [await space.create(asking(job, gpus)) for gpus in (1, waits_for)]
            for each in pods[: 1 if waits_for else 2]:
                await space.bind(each, name)

        async with started(bench, "grouper") as grouper:
            await grouper.ready()
            await side_by_side(gang, range(gangs))
        await settle(bench, "grouper")
        async with started(bench, "grouper", f"--stall-timeout={timeout}s") as grouper:
            await grouper.ready()
            await grouper.watch(STALL_SECONDS / 2)
            cpu, requests = grouper.cpu(), len(bench.requests())
            await grouper.watch(WATCH_SECONDS)
            return {
                "cpu_seconds": round(grouper.cpu() - cpu, 2),
                "requests": len(bench.requests()) - requests,
                "evicted": sum("deletionTimestamp" in each["metadata"] for each in await space.list(PODS)),
            }


async def main(options):
    for scene, terms in SCENES.items():
        for gangs in options.gangs or ((100, 1000) if terms["waits_for"] else (1000,)):
            print(json.dumps({"scene": scene, "gangs": gangs, **await measure(gangs, **terms)}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gangs", type=int, action="append")
    asyncio.run(main(parser.parse_args()))
