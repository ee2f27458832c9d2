"""From the submission of a burst of pods to the last one bound, under KAI's real scheduler.

podmuster takes turns with KAI's own grouper and binder. FOLDER is that of `make test-operators`, with those two added.
"""

import argparse
import asyncio
import json
import math
import statistics
import sys
import time
from pathlib import Path

from bench.harness import side_by_side
from bench.loads import AGENT_SECONDS, GANG_SIZE, arrivals, containers, deployment_pods, job_set_pods
from binder.admission.mutate import mutated, random_suffix
from binder.admission.settings import SharingSettings
from binder.settings import ReservationSettings
from kubeio.resources import PODS, patched
from kubeio.tasks import running
from podmuster import logs
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port
from podmuster.sandbox.simulation import GPUS_A_NODE, Kubelets, node
from tests.operators.peers import NO_SERVERS, SCHEDULERS, UNLIMITED, Host, documents
from tests.support.cluster import Space

TUNED = "--qps=500", "--burst=1000"
"""As in KAI's own scale tests."""
KAI_WORKERS = {"podgrouper": 50, "binder": 100}


async def gangs(space, name, _subject):
    return await job_set_pods(space, name, spec=containers(resources={"limits": {"nvidia.com/gpu": "1"}}))


async def shares(space, name, subject):
    """KAI's admission server is not run, so its pods come as that would have left them, at no cost to it."""
    quarter = {"metadata": {"annotations": {"gpu-fraction": "0.25"}}}
    pods = [patched(each, quarter) for each in await deployment_pods(space, name)]
    return pods if subject == "podmuster" else [mutated(each, SharingSettings(), random_suffix()) for each in pods]


LOADS = {"gangs": (gangs, 1), "shares": (shares, 4)}
"""Each with its pods a GPU."""


async def start(host, subject):
    admin, source = host.admin, host.folder / "src" / SCHEDULERS["kai"].source
    await setup.install_crds(admin, await documents(source, SCHEDULERS["kai"].crds))
    await setup.install(admin)
    for name in ("default-parent-queue", *setup.QUEUES):
        await Space(admin, "").patch(setup.manifest("scheduling.run.ai/v2", "Queue", name), {"spec": UNLIMITED})
    if subject == "podmuster":
        await setup.start_daemons(host.plane, admin)
    for program, workers in KAI_WORKERS.items() if subject == "KAI" else ():
        host.spawn(program, *TUNED, *NO_SERVERS, f"--max-concurrent-reconciles={workers}")
    host.spawn("scheduler", *TUNED, f"--listen-address=127.0.0.1:{free_port()}", f"--plugin-server-port={free_port()}")


async def seconds_to_bind(folder, load, subject, pods):
    make, pods_a_gpu = LOADS[load]
    async with control_plane() as (plane, admin):
        host, space = Host(plane, admin, folder), Space(admin, "default")
        await start(host, subject)
        nodes = math.ceil((pods + GANG_SIZE) / pods_a_gpu / GPUS_A_NODE * 1.1)
        await side_by_side(lambda n: space.create(node(f"node-{n}")), range(nodes))
        first, *rest = await side_by_side(lambda n: make(space, f"load-{n}", subject), range(1 + pods // GANG_SIZE))
        async with (
            running(Kubelets(admin, ReservationSettings.namespace, AGENT_SECONDS).run()),
            arrivals(host, PODS, lambda raw: raw["spec"].get("nodeName"), spec=["nodeName"]) as (_, bound),
        ):
            await side_by_side(space.create, first)  # so that every program has started, and has its caches
            await bound(GANG_SIZE)
            began = time.monotonic()
            await side_by_side(space.create, [each for members in rest for each in members])
            await bound(GANG_SIZE * (1 + len(rest)))
            return round(time.monotonic() - began, 1)


async def main(options):
    logs.configure(level="error")
    for load in options.load or LOADS:
        runs = {"podmuster": [], "KAI": []}
        for _ in range(options.runs):
            for subject, seconds in runs.items():
                async with asyncio.timeout(900):
                    seconds.append(await seconds_to_bind(options.folder.resolve(), load, subject, options.pods))
                print(load, subject, seconds[-1], file=sys.stderr)
        medians = {subject: statistics.median(seconds) for subject, seconds in runs.items()}
        print(json.dumps({"load": load, "median_seconds": medians, "runs": runs}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--load", choices=LOADS, action="append", help="both by default")
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    asyncio.run(main(parser.parse_args()))
