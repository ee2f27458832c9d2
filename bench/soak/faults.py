"""What goes wrong with the daemons, the control plane and the connections between them."""

import asyncio
import contextlib
import random
import signal
from collections import Counter

import aiohttp

from bench.soak import bad_tenant, life
from bench.soak.user import User, insist
from kubeio.resources import NODES, PODS, patched
from tests.support.cluster import eventually
from tests.support.replicas import NAMES

LEASE_SECONDS = 15  # the default. On a busy machine, a shorter one is lost again and again
FAULT_SECONDS = 12
SURVIVORS = ("grouper-0", "binder-0")  # paused but never killed, so that a leak would show
MORTALS = sorted(set(NAMES) - set(SURVIVORS))


class Faults:
    def __init__(self, replicas, proxy, uptime, seed):
        self.plane, self.admin, self.replicas = replicas.plane, replicas.admin, replicas
        self.proxy, self.uptime, self.dice = proxy, uptime, random.Random(f"faults {seed}")
        self.counts = Counter()
        self._to_come = []

    async def until(self, is_over):
        """One fault after another. Each kind has its turn before any comes again."""
        kinds = [
            self.kill,
            self.pause_a_leader,
            self.restart_the_control_plane,
            self.compact,
            self.errors,
            self.late_watches,
            self.cut_watches,
            self.register_a_node_again,
            self.limit_a_tenants_events,
        ]
        while not is_over():
            self._to_come = self._to_come or self.dice.sample(kinds, len(kinds))
            await (fault := self._to_come.pop())()
            self.counts[fault.__name__] += 1
            await asyncio.sleep(self.dice.uniform(2, 8))
            self.plane.check()

    async def hand_over(self, name):
        """A leader holds more than a standby, so a survivor must have led before its memory is first measured."""
        await self.replicas.stop(name)

        async def survivor_leads():
            return await self.replicas.leader(name.partition("-")[0]) in SURVIVORS

        await eventually(survivor_leads)
        await self.replicas.start(name)

    async def kill(self):
        name = self.dice.choice(MORTALS)
        leads = await self.replicas.leader(name.partition("-")[0]) == name
        with self.uptime.stopped() if leads else contextlib.nullcontext():
            self.replicas.kill(name)
            await asyncio.gather(self.replicas.start(name), asyncio.sleep(LEASE_SECONDS if leads else 0))

    async def pause_a_leader(self):
        command = self.dice.choice(["grouper", "binder"])
        process = self.plane.processes[await eventually(lambda: self.replicas.leader(command))]
        with self.uptime.stopped():
            process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(LEASE_SECONDS + 5)
            process.send_signal(signal.SIGCONT)

    async def restart_the_control_plane(self):
        """The controllers too: left running, they back off for minutes, and no workload would move meanwhile."""
        # Until it is ready, the server refuses what RBAC allows. A load balancer sends it nothing then.
        with self.uptime.stopped(), self._injected(".", {"status": 503}):
            self.plane.kill("kube-apiserver")
            self.plane.kill("kube-controller-manager")
            await self.plane.start_api_server(self.admin)
            self.plane.start_controllers()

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
        dice = random.Random(self.dice.random())
        ways = ({"status": 429, "retry_after": 1}, {"status": 500}, {"lose_reply": True})
        with self._injected("^(?!WATCH)", *(how | {"chance": lambda: dice.random() < 0.1} for how in ways)):
            await asyncio.sleep(FAULT_SECONDS)

    async def late_watches(self):
        late = self.dice.choice(["pods", "bindrequests", "podgroups", "jobsets", "(jobs|replicasets|statefulsets)", ""])
        with self._injected(f"^WATCH .*/{late}", {"delay": 4}):
            await asyncio.sleep(FAULT_SECONDS)

    async def cut_watches(self):
        self.proxy.cut_watches()

    async def register_a_node_again(self):
        """Its pods run on meanwhile, and the garbage collector deletes whatever the old Node owned."""
        user = User(self.admin, "")
        old = await insist(lambda: self.admin.get(NODES, ("", self.dice.choice(life.NODES))))
        await user.delete(old)
        await asyncio.sleep(2)
        await user.create(patched(old, {"metadata": {"uid": None, "resourceVersion": None}}))

    async def limit_a_tenants_events(self):
        with self._injected(f"^POST .*/{bad_tenant.NAMESPACE}/events", {"status": 429, "retry_after": 30}):
            await asyncio.sleep(FAULT_SECONDS)

    @contextlib.contextmanager
    def _injected(self, pattern, *ways):
        """`Proxy.heal` would end the bad tenant's faults too."""
        faults = [self.proxy.add(pattern, **how) for how in ways]
        try:
            yield
        finally:
            for fault in faults:
                self.proxy.faults.remove(fault)
