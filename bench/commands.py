"""The CPU that each command takes, and the time that admission does, in a small and in a large cluster."""

import argparse
import asyncio
import json
import os
import statistics
import time

import yaml

from bench import copies, news, population, sizing
from bench.harness import new_bench, side_by_side
from bench.loads import containers
from bench.restart import started
from grouper import marks
from kubeio.resources import NAMESPACES, PODS
from podmuster.grouper_config import GrouperConfig
from podmuster.sandbox import setup
from podmuster.sandbox.crds import crd
from tests.support.cluster import Space, name_of
from tests.support.commands import run
from tests.support.objects import WHOLE, pod, sized_job

RUNS, ADMISSIONS = 3, 200
OTHERS = {key: key for key in ("volcano", "coscheduling", "koordinator")}


async def cpu_seconds(*arguments):
    """The median. The command's output is thrown away."""
    spent = []
    for _ in range(RUNS):
        before = sum(os.times()[2:4])
        done = await run("sh", "-c", '"$@" >/dev/null', "sh", *setup.podmuster(*arguments))
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
        spent.append(sum(os.times()[2:4]) - before)
    return round(statistics.median(spent), 2)


async def commands(bench, pods):
    team = copies.team(0)
    waiting = {"limit": "1", "fieldSelector": "spec.nodeName="}
    (member,) = (await bench.admin.request("GET", PODS.path(team), query=waiting))["items"]
    owner = member["metadata"]["ownerReferences"][0]
    manifests = bench.plane.folder / "jobs.yaml"
    jobs = (sized_job(f"job-{n}", population.SIZE, annotations=WHOLE) for n in range(pods // population.SIZE))
    manifests.write_text(yaml.safe_dump_all(json.loads(json.dumps(list(jobs)))))
    lines = {
        "gangs -A": "gangs -A",
        "gangs -A -o json": "gangs -A -o json",
        "queues": "queues",
        "gpus": "gpus",
        "doctor": "doctor",
        "explain POD": f"explain {name_of(member)} -n {team}",
        "explain OWNER": f"explain {owner['kind']}/{owner['name']} -n {team}",
        "explain -f": f"explain -f {manifests}",
    }
    kubeconfig = f"--kubeconfig={bench.plane.admin_kubeconfig}"
    return {name: await cpu_seconds(*line.split(), kubeconfig) for name, line in lines.items()}


async def admission(bench):
    """The median milliseconds in which a pod of a new Job is created, one at a time."""
    space, found = Space(bench.admin, news.NAMESPACE), {}
    label = {"metadata": {"labels": {marks.SCHEDULER: "kai-scheduler"}}}
    for name, scheduler in {"not served": "another", "KAI": "kai-scheduler", **OTHERS, "taken on": ""}.items():
        if not scheduler:
            await bench.admin.patch(NAMESPACES, ("", space.namespace), label)
        job = await space.create(sized_job(f"admitted-{len(found)}", ADMISSIONS, annotations=WHOLE))

        async def create(manifest):
            began = time.perf_counter()
            await space.create(manifest)
            return time.perf_counter() - began

        times = await side_by_side(create, [pod(job, scheduler=scheduler, spec=containers())] * ADMISSIONS, width=1)
        found[name] = round(statistics.median(times) * 1000, 1)
    return found


async def serve_the_others(bench):
    config = GrouperConfig(target_options={key: {"scheduler_name": name} for key, name in OTHERS.items()})
    resources = [each.groups.resource for each in config.targets() if each.key() in OTHERS]
    await setup.install_crds(bench.admin, [crd(r.gvk.group, r.gvk.kind, r.plural, [r.gvk.version]) for r in resources])
    everything = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    account = {"kind": "ServiceAccount", "namespace": setup.NAMESPACE, "name": "podmuster-grouper"}
    binding = setup.manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "all", roleRef=everything)
    await setup.create_all(bench.admin, [binding | {"subjects": [account]}])
    return ["--queue-check=off", *(f"--{key}-scheduler-name={name}" for key, name in OTHERS.items())]


async def main(options):
    os.environ.update(copies.ETCD_SETTINGS)
    for scene in options.scene or population.SCENES:
        for pods in options.pods or (240, 20_040):
            async with new_bench() as bench:
                await sizing.populate(bench, population.SCENES[scene], pods, a_third_waits=True, namespaces=1)
                figures = {"cpu_seconds": await commands(bench, pods)}
                async with started(bench, "grouper", *await serve_the_others(bench)) as grouper:
                    await grouper.ready()
                    await grouper.rest()
                    figures["admission_ms"] = await admission(bench)
                print(json.dumps({"scene": scene, "pods": pods, **figures}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", choices=population.SCENES, action="append", help="all by default")
    parser.add_argument("--pods", type=int, action="append", help="all in one namespace; 240 and 20,040 by default")
    asyncio.run(main(parser.parse_args()))
