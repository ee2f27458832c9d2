"""Bursts of pods and of BindRequests, for podmuster, for the floor, and for any peer whose command line is given."""

import argparse
import asyncio
import contextlib
import json
import statistics
import time
import uuid

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from bench.harness import new_bench, side_by_side
from binder.model import BIND_REQUESTS
from binder.settings import ReservationSettings
from kubeio.cache import Cache
from kubeio.errors import ApiError
from kubeio.resources import PODS
from kubeio.shapes import shape
from kubeio.tasks import running
from podmuster.sandbox.simulation import POD_GROUPS, Kubelets, bind_request, node
from tests.support.cluster import annotations_of, name_of
from tests.support.objects import job_labels, pod, replicated_job, sharing_pod, workload

GANG_SIZE = 50
AGENT_SECONDS = 2


def containers(env_bytes=1200, **more):
    env = [{"name": f"V{n}", "value": "x" * (env_bytes // 20)} for n in range(20)]
    return {"containers": [{"name": "main", "image": "none", "env": env, **more}]}


async def job_set_pods(space, name, jobs=1, size=GANG_SIZE, spec=None):
    top = await space.create(workload("JobSet", name, {"replicatedJobs": [replicated_job("w", jobs, size)]}))
    owners = await side_by_side(lambda n: space.create(workload("Job", f"{name}-w-{n}", owner=top)), range(jobs))
    return [
        pod(job, labels=job_labels("w", n), spec=spec or containers())
        for n, job in enumerate(owners)
        for _ in range(size)
    ]


async def deployment_pods(space, name):
    replicas = await space.create(
        workload("ReplicaSet", f"{name}-1", owner=await space.create(workload("Deployment", name)))
    )
    return [pod(replicas, spec=containers())] * GANG_SIZE


@contextlib.asynccontextmanager
async def arrivals(bench, resource, test, **parts):
    """When each object first passed `test`, and a function that waits for a number of them."""
    seen = {}
    cache = Cache(bench.admin, resource, lambda raw: test(raw) or None, namespace="default", shape=shape(**parts))
    cache.on_change(lambda key, *_: seen.setdefault(key[1], time.monotonic()))

    async def reach(count):
        while len(seen) < count:
            bench.plane.check()
            await asyncio.sleep(0.02)

    async with running(cache.run()):
        await cache.filled.wait()
        yield seen, reach


async def group(bench, manifests, groups):
    """Creates the pods, and waits until they have their marks and that many groups exist. 0 is the floor."""
    sent = {}

    async def create(manifest):
        began = time.monotonic()
        sent[name_of(await bench.space.create(manifest))] = began

    async with (
        arrivals(bench, PODS, lambda raw: not groups or "pod-group-name" in annotations_of(raw)) as (
            marked,
            all_marked,
        ),
        arrivals(bench, POD_GROUPS, bool) as (stored, all_stored),
        bench.metered(len(manifests)) as figures,
    ):
        wanted = len(marked) + len(manifests), len(stored) + groups
        await side_by_side(create, manifests)
        await asyncio.gather(all_marked(wanted[0]), all_stored(wanted[1]))
    return figures | {
        "median_pod_ms": round(statistics.median(marked[name] - began for name, began in sent.items()) * 1000)
    }


async def admission_buckets(port):
    async with aiohttp.ClientSession() as http, http.get(f"http://127.0.0.1:{port}/metrics") as reply:
        samples = [each for family in text_string_to_metric_families(await reply.text()) for each in family.samples]
    return {float(each.labels["le"]): each.value for each in samples if each.name.endswith("duration_seconds_bucket")}


async def warm_latency(bench, manifests):
    """The webhook's own time for more pods of the same workloads: upper bounds, from its histogram's buckets."""
    before = await admission_buckets(bench.port)
    await side_by_side(bench.space.create, manifests)
    counts = {bound: count - before[bound] for bound, count in (await admission_buckets(bench.port)).items()}
    bounds = {q: next(bound for bound, n in counts.items() if n >= len(manifests) * q / 100) for q in (50, 99)}
    return {f"webhook_p{q}_under_ms": bound * 1000 for q, bound in bounds.items()}


async def grouping_load(bench, load, pods, subject):
    if subject != "floor":
        await bench.start("grouper", None if subject == "podmuster" else subject)
        await group(bench, [pod()], groups=1)
    make = job_set_pods if load == "gang" else deployment_pods
    workloads = await side_by_side(lambda n: make(bench.space, f"load-{n}"), range(pods // GANG_SIZE))
    manifests = [each for members in workloads for each in members]
    figures = await group(
        bench, manifests, 0 if subject == "floor" else len(workloads if load == "gang" else manifests)
    )
    return figures | (await warm_latency(bench, manifests[:2000]) if subject == "podmuster" else {})


async def ask_again(bench, requests, failures):
    """As the scheduler does once a second."""
    failed = Cache(
        bench.admin,
        BIND_REQUESTS,
        lambda raw: raw if raw.get("status", {}).get("phase") == "Failed" else None,
        shape=shape(status=None),
    )
    async with running(failed.run()):
        while True:
            await asyncio.sleep(1)
            for each in list(failed.values()):
                failures.add(name_of(each))
                with contextlib.suppress(ApiError):
                    await bench.space.delete(each)
                    await bench.space.create(requests[name_of(each)])


async def binding_load(bench, load, pods, subject):
    per_gpu, failures = 4 if load == "fraction" else 1, set()
    whole = containers(resources={"limits": {"nvidia.com/gpu": "1"}})
    await side_by_side(lambda n: bench.space.create(node(f"node-{n}")), range(pods // per_gpu // 8 + 1))
    made = await side_by_side(
        lambda n: bench.space.create(
            sharing_pod(f"pod-{n}", spec=containers()) if per_gpu > 1 else pod(name=f"pod-{n}", spec=whole)
        ),
        range(pods + 1),
    )
    groups = [[str(uuid.uuid4())] if per_gpu > 1 else [] for _ in range(pods // per_gpu + 1)]
    requests = {
        name_of(each): bind_request(each, f"node-{n // per_gpu // 8}", groups[n // per_gpu])
        for n, each in enumerate(made)
    }
    *burst, probe = requests.values()
    agents = Kubelets(bench.admin, ReservationSettings.namespace, AGENT_SECONDS)
    async with (
        running(agents.run(), ask_again(bench, requests, failures)),
        arrivals(bench, PODS, lambda raw: raw["spec"].get("nodeName"), spec=["nodeName"]) as (_, all_bound),
    ):
        if subject != "floor":
            await bench.start("binder", None if subject == "podmuster" else subject)
            await bench.space.create(probe)
            await all_bound(1)
        async with bench.metered(pods) as figures:
            await side_by_side(bench.space.create, burst)
            await all_bound(0 if subject == "floor" else pods + 1)
    return figures | {"ever_failed": len(failures)}


LOADS = {"gang": grouping_load, "deployment": grouping_load, "whole": binding_load, "fraction": binding_load}


async def main(options):
    for load in options.load or LOADS:
        peer = options.peer_grouper if LOADS[load] is grouping_load else options.peer_binder
        subjects = {"floor": "floor", "podmuster": "podmuster"} | ({"peer": peer} if peer else {})
        runs = {name: [] for name in subjects}
        for _ in range(options.runs):  # in turn, so that a slow minute falls on all alike
            for name, subject in subjects.items():
                async with new_bench() as bench, asyncio.timeout(options.timeout):
                    runs[name].append(await LOADS[load](bench, load, options.pods, subject))
        for name, figures in runs.items():
            medians = {field: statistics.median(each[field] for each in figures) for field in figures[0]}
            print(json.dumps({"load": load, "subject": name, "pods": options.pods, **medians}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", choices=LOADS, action="append", help="all four by default")
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3, help="the median of each figure is printed")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each run")
    for daemon in ("grouper", "binder"):
        parser.add_argument(f"--peer-{daemon}", metavar="COMMAND", help="{kubeconfig} and {port} are filled in")
    asyncio.run(main(parser.parse_args()))
