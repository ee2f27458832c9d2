"""Bursts of pods and of BindRequests, for podmuster and for any peer whose command line is given.

Prints the table of bursts in bench/README.md. Each run's own figures go to stderr as it ends.
"""

import argparse
import asyncio
import contextlib
import json
import math
import statistics
import sys
import time
import uuid

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from bench import table
from bench.harness import new_bench, side_by_side
from binder.model import BIND_REQUESTS
from binder.settings import ReservationSettings
from kubeio.cache import Cache
from kubeio.decoding import shape
from kubeio.errors import ApiError
from kubeio.resources import PODS, key_of
from kubeio.tasks import running
from podmuster.sandbox.simulation import GPUS_A_NODE, POD_GROUPS, Kubelets, bind_request, node
from podmuster_plugins.jobset import SET_LABEL
from tests.support.cluster import annotations_of, name_of
from tests.support.invariants import State
from tests.support.objects import QUEUE, job_labels, pod, replicated_job, sharing_pod, sized_job, workload

GANG_SIZE = 50
PODS_A_GPU = {"whole": 1, "fraction": 4}
AGENT_SECONDS = 2
SAMPLE = 500
"""So many pods are enough for the figures that are taken after a burst."""
IN_A_QUEUE = {QUEUE: "team-a"}


def containers(env_bytes=1200, **more):
    env = [{"name": f"V{n}", "value": "x" * (env_bytes // 20)} for n in range(20)]
    return {"containers": [{"name": "main", "image": "none", "env": env, **more}]}


async def job_set_pods(space, name, jobs=1, size=GANG_SIZE, spec=None):
    replicated = {"replicatedJobs": [replicated_job("w", jobs, size)]}
    top = await space.create(workload("JobSet", name, replicated, labels=IN_A_QUEUE))
    template = {"template": {"spec": containers() | {"restartPolicy": "Never"}}}

    async def job_pods(index):
        labels = job_labels("w", index) | {SET_LABEL: name}
        job = await space.create(sized_job(f"{name}-w-{index}", size, template, owner=top, labels=labels))
        return [pod(job, labels=labels, spec=spec or containers())] * size

    return [each for members in await side_by_side(job_pods, range(jobs)) for each in members]


async def deployment_pods(space, name):
    labels = {"app": name} | IN_A_QUEUE
    template = {"metadata": {"labels": labels}, "spec": containers()}
    spec = {"replicas": GANG_SIZE, "selector": {"matchLabels": labels}, "template": template}
    top = await space.create(workload("Deployment", name, spec))
    replicas = await space.create(workload("ReplicaSet", f"{name}-1", spec, top))
    return [pod(replicas, labels=labels, spec=containers())] * GANG_SIZE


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


async def samples(bench, suffix):
    """Those of podmuster's metrics whose names end so."""
    async with aiohttp.ClientSession() as http, http.get(f"http://127.0.0.1:{bench.port}/metrics") as reply:
        families = text_string_to_metric_families(await reply.text())
    return [each for family in families for each in family.samples if each.name.endswith(suffix)]


async def admission_buckets(bench):
    return {float(each.labels["le"]): each.value for each in await samples(bench, "duration_seconds_bucket")}


async def warm_latency(bench, manifests):
    """The webhook's own time for more pods of the same workloads: upper bounds, from its histogram's buckets."""
    before = await admission_buckets(bench)
    await side_by_side(bench.space.create, manifests)
    counts = {bound: count - before[bound] for bound, count in (await admission_buckets(bench)).items()}
    bounds = {q: next(bound for bound, n in counts.items() if n >= len(manifests) * q / 100) for q in (50, 99)}
    return {f"webhook_p{q}_under_ms": bound * 1000 for q, bound in bounds.items()}


async def status_updates(bench):
    """What it costs the grouper that its pods start to run."""
    started = (await bench.admin.request("GET", PODS.path("default"), query={"limit": str(SAMPLE)}))["items"]
    async with bench.metered(len(started)) as figures:
        await side_by_side(
            lambda each: bench.admin.patch(PODS, key_of(each), {"status": {"phase": "Running"}}, "status"), started
        )
    return {"requests_a_status_update": figures["requests_a_pod"]}


async def grouping_load(bench, load, pods, subject):
    if subject != "floor":
        await bench.start("grouper", None if subject == "podmuster" else subject)
        await group(bench, [pod()], groups=1)
    make = job_set_pods if load == "gang" else deployment_pods
    workloads = await side_by_side(lambda n: make(bench.space, f"load-{n}"), range(pods // GANG_SIZE))
    manifests = [each for members in workloads for each in members]
    if subject == "floor":
        return await group(bench, manifests, 0)
    figures = await group(bench, manifests, len(workloads if load == "gang" else manifests))
    figures |= await status_updates(bench)
    return figures | (await warm_latency(bench, manifests[:SAMPLE]) if subject == "podmuster" else {})


async def ask_again(bench, requests, bound, failures):
    """As the scheduler does once a second: it deletes each failed request, and repeats it if the pod has no node."""
    failed = Cache(
        bench.admin,
        BIND_REQUESTS,
        lambda raw: raw if raw.get("status", {}).get("phase") == "Failed" else None,
        shape=shape(status=None),
    )

    async def replace(request):
        failures.add(name := name_of(request))
        with contextlib.suppress(ApiError):
            await bench.space.delete(request)
            if name not in bound:
                await bench.space.create(requests[name])

    async with running(failed.run()):
        while True:
            await asyncio.sleep(1)
            await side_by_side(replace, list(failed.values()))


async def unusable_pods(bench, requests):
    """A bind that leaves out a label, a ConfigMap or a reservation would be fast, and worth nothing."""
    state, unusable = await State.read(bench.admin), 0
    for request in requests:
        try:
            state.check_prepared(state.pods[key_of(request)], request)
        except AssertionError as error:
            print(error, file=sys.stderr)
            unusable += 1
    return unusable


async def binding_load(bench, load, pods, subject):
    per_gpu, failures = PODS_A_GPU[load], set()
    gpus = [[str(uuid.uuid4())] if per_gpu > 1 else [] for _ in range(math.ceil(pods / per_gpu))]
    await side_by_side(lambda n: bench.space.create(node(f"node-{n}")), range(math.ceil(len(gpus) / GPUS_A_NODE)))
    await bench.start("binder", None if subject == "podmuster" else subject)

    async def pending(number):
        name, gpu = f"pod-{number}", number // per_gpu
        whole = pod(name=name, spec=containers(resources={"limits": {"nvidia.com/gpu": "1"}}))
        made = await bench.space.create(sharing_pod(name, str(1 / per_gpu), containers()) if per_gpu > 1 else whole)
        return bind_request(made, f"node-{gpu // GPUS_A_NODE}", gpus[gpu])

    burst = await side_by_side(pending, range(pods))
    probe = bind_request(await bench.space.create(pod(name="probe")), "node-0")
    requests = {name_of(each): each for each in (probe, *burst)}
    agents = Kubelets(bench.admin, ReservationSettings.namespace, AGENT_SECONDS)
    async with (
        arrivals(bench, PODS, lambda raw: raw["spec"].get("nodeName"), spec=["nodeName"]) as (bound, all_bound),
        running(agents.run(), ask_again(bench, requests, bound, failures)),
    ):
        await bench.space.create(probe)
        await all_bound(1)
        async with bench.metered(pods) as figures:
            await side_by_side(bench.space.create, burst)
            await all_bound(len(requests))
    figures |= {"failed_binds": len(failures), "unusable_pods": await unusable_pods(bench, burst)}
    if subject == "podmuster":
        figures["dropped_events"] = sum(each.value for each in await samples(bench, "events_dropped_total"))
    return figures


LOADS = {"gang": grouping_load, "deployment": grouping_load, "whole": binding_load, "fraction": binding_load}


def description(load, pods):
    return {
        "gang": f"{pods // GANG_SIZE:,} JobSets of {GANG_SIZE} pods",
        "deployment": "A group for each pod",
        "whole": "Binds to whole GPUs",
        "fraction": f"Binds to quarters of {math.ceil(pods / PODS_A_GPU['fraction']):,} GPUs",
    }[load]


async def measure(load, options):
    groups = LOADS[load] is grouping_load
    subjects = {
        "floor": groups and "floor",
        "podmuster": "podmuster",
        "peer": options.peer_grouper if groups else options.peer_binder,
    }
    runs = {name: [] for name, subject in subjects.items() if subject}
    for number in range(1, options.runs + 1):  # in turn, so that a slow minute falls on all alike
        for name, figures in runs.items():
            async with new_bench() as bench, asyncio.timeout(options.timeout):
                figures.append(await LOADS[load](bench, load, options.pods, subjects[name]))
            print(json.dumps({"load": load, "subject": name, "run": number, **figures[-1]}), file=sys.stderr)
    return table.Load(load, description(load, options.pods), **runs)


async def main(options):
    loads = [await measure(load, options) for load in options.load or LOADS]
    print(*table.markdown(loads, options.pods, options.peer_name), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", choices=LOADS, action="append", help="all four by default")
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3, help="the median of each figure is printed")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each run")
    for daemon in ("grouper", "binder"):
        parser.add_argument(f"--peer-{daemon}", metavar="COMMAND", help="{kubeconfig} and {port} are filled in")
    parser.add_argument("--peer-name", default="the peer", help="what the table calls it")
    asyncio.run(main(parser.parse_args()))
