"""What the daemons' memory and cost must not follow."""

import argparse
import asyncio
import json
import time

import psutil

from bench.harness import new_bench, side_by_side
from bench.loads import containers, deployment_pods, group, job_set_pods
from bench.restart import restarted, settle, stop
from kubeio.resources import PODS
from podmuster.sandbox.setup import podmuster
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.commands import ROOT, run
from tests.support.objects import pod


async def both_daemons(bench):
    """What a restart of each costs, on what is stored now."""
    await stop(bench.plane, "subject")
    found = {}
    for daemon in ("grouper", "binder"):
        await settle(bench, daemon)
        async with restarted(bench, daemon) as (_, figures):
            found[daemon] = figures
    return found


async def large_env(bench):
    """5,000 pods with 50 KB of env each."""
    manifests = await job_set_pods(bench.space, "large", size=5000, spec=containers(50_000))
    return await group(bench, manifests, 1) | await both_daemons(bench)


async def one_gang(bench):
    """5,000 pods in 1,000 subgroups."""
    return await group(bench, await job_set_pods(bench.space, "wide", jobs=1000, size=5), 1) | await both_daemons(bench)


async def foreign(bench):
    """5,000 pods of another scheduler."""
    await side_by_side(lambda _: bench.space.create(pod(scheduler="another", spec=containers())), range(5000))
    return await both_daemons(bench)


async def churn(bench):
    """Six waves of 1,000 pods that come and go, each with a group of its own."""
    after = []
    for wave in range(6):
        workloads = await side_by_side(lambda n, wave=wave: deployment_pods(bench.space, f"wave-{wave}-{n}"), range(20))
        await group(bench, [each for members in workloads for each in members], 1000)
        await bench.space.clear(PODS, POD_GROUPS)
        after.append(bench.usage()[1])
    return {"mib_after_each_wave": after}


async def agent(bench):
    """The reservation agent, on a stand-in for NVIDIA's library. It needs a C compiler."""
    folder = bench.plane.folder
    await run("cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", ROOT / "tests/support/nvml.c", check=True)
    await bench.space.create(pod(name="reservation", scheduler="none"))
    env = {"POD_NAMESPACE": "default", "POD_NAME": "reservation", "LD_LIBRARY_PATH": str(folder), "STAND_IN_GPUS": "1"}
    began, most = time.monotonic(), 0
    process = psutil.Process(
        bench.plane.spawn("agent", podmuster("agent", "--kubeconfig", bench.plane.admin_kubeconfig), env).pid
    )
    while "sigwait" not in " ".join(process.cmdline()):
        bench.plane.check()
        most = max(most, process.memory_info().rss)
        await asyncio.sleep(0.01)
    seconds = round(time.monotonic() - began, 2)
    await asyncio.sleep(1)
    return {"seconds_to_name_its_gpu": seconds, "mib_at_most": most >> 20, "mib_idle": process.memory_info().rss >> 20}


SCENES = {scene.__name__: scene for scene in (large_env, one_gang, foreign, churn, agent)}


async def main(names):
    for name in names or SCENES:
        async with new_bench() as bench:
            await bench.start("grouper")
            print(json.dumps({"scene": name, **await SCENES[name](bench)}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", choices=SCENES, action="append", help="all by default")
    asyncio.run(main(parser.parse_args().scene))
