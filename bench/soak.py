"""A bad day: two replicas of each daemon, workloads coming and going, and every fault that we can cause."""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import shutil
import signal
import time
from collections import Counter

import aiohttp
import psutil

from kubeio.errors import ApiError
from kubeio.resources import PODS
from kubeio.tasks import running
from podmuster import logs
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane
from podmuster.sandbox.simulation import POD_GROUPS, Kubelets, Placement, node
from tests.support.cluster import Space, annotations_of, eventually, eventually_passes, name_of, uid_of
from tests.support.grouping import group_name
from tests.support.invariants import State
from tests.support.objects import CONTAINERS, workload
from tests.support.proxy import Proxy
from tests.support.replicas import NAMES, Replicas

NODES = [f"node-{n}" for n in range(4)]
MAX_WORKLOADS = 12
LEASE_SECONDS = 6
SURVIVORS = ("grouper-0", "binder-0")  # paused but never killed, so that a leak would show
MAX_GROWTH = 1.15


class Day:
    def __init__(self, plane, admin, proxy, replicas, seed):
        self.plane, self.admin, self.proxy, self.replicas = plane, admin, proxy, replicas
        self.space = Space(admin, "default")
        self.users, self.fate = random.Random(f"users {seed}"), random.Random(f"faults {seed}")
        self.counts = Counter()

    async def come_and_go(self):
        alive = []
        for number in itertools.count():
            await asyncio.sleep(self.users.uniform(0.2, 1.2))
            with contextlib.suppress(ApiError):  # the API server may be down
                if len(alive) >= MAX_WORKLOADS:
                    oldest = alive[0]
                    path = (await self.space.resource(oldest)).path("default", name_of(oldest))
                    alive.pop(0)
                    await self.admin.request("DELETE", path, {"propagationPolicy": "Background"})
                alive.append(await self.space.create(self._workload(f"work-{number}")))
                self.counts["workloads"] += 1

    def _workload(self, name):
        size, fraction = self.users.randint(1, 4), self.users.choice(["0.25", "0.5", "0.3", None])
        asked = {"gpu-fraction": fraction, "gpu-fraction-num-devices": self.users.choice("1112")} if fraction else {}
        template = {
            "metadata": {"labels": {"app": name}, "annotations": asked},
            "spec": {"schedulerName": "kai-scheduler", "containers": CONTAINERS},
        }
        if self.users.random() < 0.5:
            return workload("Deployment", name, {"replicas": size, "template": template})
        template["spec"]["restartPolicy"] = "Never"
        return workload(
            "Job",
            name,
            {"parallelism": size, "template": template},
            annotations={"kai.scheduler/batch-min-member": str(size)},
        )

    async def suffer(self, until):
        faults = [
            self.kill,
            self.pause_a_leader,
            self.restart_the_api_server,
            self.compact,
            self.errors,
            self.late_watches,
            self.cut_watches,
        ]
        while time.monotonic() < until:
            for fault in self.fate.sample(faults, len(faults)):
                if time.monotonic() < until:
                    await fault()
                    self.counts[fault.__name__] += 1
                    await asyncio.sleep(self.fate.uniform(2, 8))

    async def kill(self):
        name = self.fate.choice(sorted(set(NAMES) - set(SURVIVORS)))
        self.replicas.kill(name)
        await self.replicas.start(name)

    async def pause_a_leader(self):
        command = self.fate.choice(["grouper", "binder"])
        process = self.plane.processes[await eventually(lambda: self.replicas.leader(command))]
        process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(LEASE_SECONDS * 2)
        process.send_signal(signal.SIGCONT)

    async def restart_the_api_server(self):
        self.plane.kill("kube-apiserver")
        await self.plane.start_api_server(self.admin)

    async def compact(self):
        revision = (await self.admin.request("GET", PODS.path("default")))["metadata"]["resourceVersion"]
        async with (
            aiohttp.ClientSession() as http,
            http.post(f"{self.plane.etcd_url}/v3/kv/compaction", json={"revision": revision}) as reply,
        ):
            assert reply.ok or "compacted" in await reply.text()
        self.proxy.add("^WATCH", status=410, times=12)  # the server's own watch cache would hide it
        self.proxy.cut_watches()

    async def errors(self):
        dice = random.Random(self.fate.random())
        for how in ({"status": 429, "retry_after": 1}, {"status": 500}, {"lose_reply": True}):
            self.proxy.add("^(?!WATCH)", chance=lambda: dice.random() < 0.1, **how)
        await asyncio.sleep(12)
        self.proxy.heal()

    async def late_watches(self):
        self.proxy.add(
            f"^WATCH .*/({self.fate.choice(['pods', 'bindrequests', 'podgroups', 'jobs|replicasets', '.*'])})", delay=4
        )
        await asyncio.sleep(12)
        self.proxy.heal()

    async def cut_watches(self):
        self.proxy.cut_watches()

    def memory(self):
        return {name: psutil.Process(self.plane.processes[name].pid).memory_info().rss >> 20 for name in SURVIVORS}

    async def check(self):
        state = await State.read(self.admin)
        state.check_at_rest()
        groups = {name_of(each): each for each in await self.space.list(POD_GROUPS)}
        jobs = {uid_of(each): each for each in await self.space.list(await self.space.resource(workload("Job", "")))}
        members = [each for key, each in state.pods.items() if key[0] == "default"]
        assert members, "there are no pods to check"
        for member in members:
            assert member["spec"].get("nodeName"), f"{name_of(member)} is not bound"
            assert (found := groups.get(group_name(member))), f"{name_of(member)} has no group"
            job = jobs.get(member["metadata"]["ownerReferences"][0]["uid"])
            wanted = uid_of(job or member), job["spec"]["parallelism"] if job else 1
            assert (found["metadata"]["ownerReferences"][0]["uid"], found["spec"]["minMember"]) == wanted, (
                f"{name_of(member)} is in a wrong group"
            )
            assert "podmuster.io/provisional" not in annotations_of(found), (
                f"the group of {name_of(member)} is still provisional"
            )
        assert groups.keys() == set(map(group_name, members)), (
            f"stray groups: {groups.keys() - set(map(group_name, members))}"
        )


async def soak(seed, seconds, keep_logs):
    logs.configure(level="error")
    async with control_plane() as (plane, admin), Proxy(plane).serving() as proxy:
        await setup.install(admin)
        await setup.create_all(admin, map(node, NODES))
        plane.start_controllers()
        try:
            async with (
                Replicas(plane, admin, proxy.url, LEASE_SECONDS).running() as replicas,
                running(Kubelets(admin).run(), Placement(admin, NODES).run()),
            ):
                day, began = Day(plane, admin, proxy, replicas, seed), time.monotonic()
                async with running(day.come_and_go()):
                    await day.suffer(began + seconds / 4)
                    early = day.memory()
                    await day.suffer(began + seconds)
                proxy.heal()
                # After so many outages the garbage collector can leave pods of deleted workloads for minutes.
                plane.kill("kube-controller-manager")
                plane.start_controllers()
                await eventually_passes(day.check, 180)
                plane.check()
                late = day.memory()
                for event in ("pod.evicted", "work.crashed", "bind.crashed", "review.crashed", "cache.handler_failed"):
                    assert not replicas.logged(event), replicas.logged(event)[0]
                assert all(late[name] <= early[name] * MAX_GROWTH for name in early), (
                    f"memory grew from {early} to {late}"
                )
                counts = dict(day.counts) | {
                    event: len(replicas.logged(event)) for event in ("pod.bound", "bind.failed", "lease.acquired")
                }
                print(
                    json.dumps({"seed": seed, "result": "held", **counts, "mib_early": early, "mib_late": late}),
                    flush=True,
                )
        finally:
            for name in (*NAMES, "kube-controller-manager") if keep_logs else ():
                shutil.copy(plane.log(name), f"{keep_logs}/{seed}-{name}.log")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, action="append", help="4, 5 and 6 by default")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--logs", metavar="FOLDER", help="keep the logs there")
    options = parser.parse_args()
    for each in options.seed or (4, 5, 6):
        asyncio.run(soak(each, options.seconds, options.logs))
