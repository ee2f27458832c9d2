"""Each daemon's memory, and the CPU and the writes of its restart, in a cluster of up to 150,000 running pods."""

import argparse
import asyncio
import contextlib
import json
import os

from bench import copies, news, population
from bench.harness import new_bench, side_by_side
from bench.restart import PATIENCE_SECONDS, restarted, settle, stop
from kubeio.errors import ApiError, ConfigurationError
from kubeio.resources import PODS, Gvk, Resource, key_of
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import until
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import uid_of

DAEMONS = ("grouper", "binder")
NAMESPACES, QUEUES = 500, 300
ONE_SHARES_IN = 5
SCENES = population.SCENES | {"waiting": population.jobs}
QUEUE_RESOURCE = Resource(Gvk("scheduling.run.ai", "v2", "Queue"), "queues", namespaced=False)
WATCH_SECONDS = 65
"""Both daemons look over everything once a minute."""
API_SERVER_FLAGS = (
    "--watch-cache=false",  # it would take over 10 GiB, and the daemons get the same pages without it
    "--etcd-compaction-interval=0",  # on a small, busy machine a list can outlast the five minutes between two
)


@contextlib.asynccontextmanager
async def api_server_stopped(bench):
    """Its watches would fall behind the copies, and etcd then stalls to serve them."""
    bench.plane.kill("kube-apiserver")
    yield
    with contextlib.suppress(ConfigurationError):  # it reads every pod first, which outlasts the sandbox's patience
        await bench.plane.start_api_server(bench.admin, *bench.api_server_flags)

    async def is_ready():
        bench.plane.check()
        await asyncio.sleep(1)
        with contextlib.suppress(ApiError):
            return await bench.admin.text("/readyz")

    await until("kube-apiserver is ready", is_ready, PATIENCE_SECONDS)


async def populate(bench, scene, pods, *, a_third_waits=False, namespaces=NAMESPACES):
    plane, admin = bench.plane, bench.admin
    terms = {"whole": {"shares": False}, "share": {"shares": True}}
    terms |= {"waits": {"shares": False, "waits": True}} if a_third_waits else {}
    teams, queues = list(map(copies.team, range(namespaces))), list(map(copies.queue, range(QUEUES)))
    await population.make_homes(admin, [copies.TEAM, news.NAMESPACE, *teams], [copies.QUEUE, *queues])
    await setup.start_daemons(plane, admin, *setup.webhook_at(bench.webhook_port))
    for kind, options in terms.items():
        await population.make_exemplar(admin, scene, f"{copies.EXEMPLAR}-{kind}", **options)
    await asyncio.gather(*(stop(plane, name) for name in DAEMONS))
    await asyncio.gather(*(settle(bench, name) for name in DAEMONS))
    async with api_server_stopped(bench), copies.etcd_of(plane) as etcd:
        exemplars = {kind: await copies.Exemplar.stored(etcd, f"{copies.EXEMPLAR}-{kind}") for kind in terms}

        async def copy(n):
            kind = "waits" if a_third_waits and n % 3 == 0 else "whole" if n % ONE_SHARES_IN else "share"
            await etcd.write(exemplars[kind].copy(n, teams[n % namespaces], queues[n % QUEUES]))

        await side_by_side(copy, range(len(terms), pods // population.SIZE), width=4)


async def count(admin, resource):
    page = await admin.request("GET", resource.path(), query={"limit": "1"})
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


async def prove_awake(bench, name, run):
    """A daemon that did nothing, or knew nothing of the copies, would write nothing too."""
    if name == "binder":
        return {"reserved_gpus": round(await run.total("podmuster_reserved_gpus"))}
    lost = (await bench.admin.list(POD_GROUPS, copies.team(4)))[-1]
    await bench.admin.delete(POD_GROUPS, key_of(lost), uid_of(lost))
    made = await until("the grouper restores a group", lambda: bench.admin.get(POD_GROUPS, key_of(lost)))
    assert made["spec"] == lost["spec"]
    return {}


async def decide_all_again(bench, run):
    """Every pod's queue check reads the parent queue."""
    before, run.slowest_news = run.cpu(), 0
    await bench.admin.patch(QUEUE_RESOURCE, ("", "default-parent-queue"), {"metadata": {"labels": {"a": "b"}}})
    spent = await run.rest() - before
    return {"all_again_cpu_seconds": round(spent, 1), "news_then_cpu_seconds": round(run.slowest_news, 2)}


async def main(options):
    os.environ.update(copies.ETCD_SETTINGS)
    for scene in options.scene or SCENES:
        async with new_bench(*API_SERVER_FLAGS) as bench:
            await populate(bench, SCENES[scene], options.pods, a_third_waits=scene == "waiting")
            stored = {resource.plural: await count(bench.admin, resource) for resource in (PODS, POD_GROUPS)}
            for name in options.daemon or DAEMONS:
                async with restarted(bench, name, WATCH_SECONDS) as (run, figures):
                    figures.update(await prove_awake(bench, name, run))
                    figures.update(await decide_all_again(bench, run) if name == "grouper" else {})
                    figures.update(run.peaks())
                    print(json.dumps({"scene": scene, **stored, "daemon": name, **figures}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=150_000, help="reservations come on top")
    parser.add_argument("--scene", choices=SCENES, action="append", help="all by default")
    parser.add_argument("--daemon", choices=DAEMONS, action="append", help="both by default")
    asyncio.run(main(parser.parse_args()))
