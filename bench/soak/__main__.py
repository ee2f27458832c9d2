"""Runs a bad day for each seed, and prints a line of figures and whatever did not hold."""

import argparse
import asyncio
import contextlib
import json
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

from bench.soak import bad_tenant, racks, rest
from bench.soak.faults import LEASE_SECONDS, MORTALS, SURVIVORS, Faults
from bench.soak.history import History
from bench.soak.life import NODES, STEP_SECONDS
from bench.soak.rules import AT_EVERY_MOMENT, IN_TIME, Replay
from bench.soak.tenants import QUEUES, Tenants
from bench.soak.uptime import Uptime
from grouper.report import COMPONENT
from grouper.settings import GrouperSettings
from hack.generate import helm_program
from kubeio.resources import EVENTS
from kubeio.tasks import running
from podmuster import logs
from podmuster.grouper_config import GrouperConfig
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane
from podmuster.sandbox.job_sets import JobSetOperator
from podmuster.sandbox.placement import Placement
from podmuster.sandbox.simulation import Kubelets, node
from tests.support.chart import is_of_access, rendered
from tests.support.cluster import eventually_passes
from tests.support.proxy import Proxy
from tests.support.replicas import NAMES, Replicas

MAX_GROWTH = 1.15
NEVER_LOGGED = ("pod.evicted", "work.crashed", "bind.crashed", "review.crashed", "cache.handler_failed")


async def install(admin):
    await setup.install(admin, GrouperConfig(GrouperSettings(queue_access="enforce")))
    grants = {queue: [namespace] for namespace, queue in QUEUES.items()} | {"default-queue": ["*"]}
    chart = await rendered(await helm_program(), {"queueAccess": {"mode": "enforce", "grants": grants}})
    namespaces = (setup.manifest("v1", "Namespace", name) for name in (*QUEUES, bad_tenant.NAMESPACE))
    await setup.create_all(admin, [*map(node, NODES), racks.TOPOLOGY, *namespaces, *filter(is_of_access, chart)])


class Day:
    def __init__(self, plane, admin, proxy, seed):
        self.uptime = uptime = Uptime(admin)
        self.plane, self.admin = plane, admin
        self.replicas = Replicas(plane, admin, proxy.url, LEASE_SECONDS, ["--queue-access=enforce"])
        self.faults, self.history = Faults(self.replicas, proxy, uptime, seed), History(admin, uptime)
        self.tenants = Tenants(admin, self.history, uptime, seed)
        self.bad_tenant = bad_tenant.BadTenant(admin, proxy)
        self.problems, self.figures = [], {}

    async def run(self, seconds):
        admin = self.admin
        await install(admin)
        await self.bad_tenant.install()
        self.plane.start_controllers()
        stand_ins = Kubelets(admin), Placement(admin, NODES), JobSetOperator(admin)
        async with self.replicas.running(), running(*(each.run() for each in (self.uptime, self.history, *stand_ins))):
            await asyncio.gather(*map(self.faults.hand_over, MORTALS))
            await self._live(seconds)
            await self._settle(lambda: rest.check_running(admin, self.tenants.last_lives))
            for life in self.tenants.last_lives:
                await life.delete()
            await self._settle(lambda: rest.check_empty(admin))
            self.plane.check()
            self._judge_history()
            await self._judge_reports()

    async def _live(self, seconds):
        began = time.monotonic()
        async with running(self.bad_tenant.run()) as tasks:
            work = tasks.create_task(self.tenants.work())
            await self.faults.until(lambda: time.monotonic() > began + seconds / 4)
            early = self._memory()
            await self.faults.until(lambda: time.monotonic() > began + seconds)
            self.tenants.close()
            await work
        late = self._memory()
        self.figures |= {"mib_early": early, "mib_late": late}
        if any(late[name] > early[name] * MAX_GROWTH for name in SURVIVORS):
            self.problems.append(f"memory: it grew from {early} to {late}")

    def _memory(self):
        return {name: psutil.Process(self.plane.processes[name].pid).memory_info().rss >> 20 for name in SURVIVORS}

    async def _settle(self, check):
        async def after_a_pause():
            await asyncio.sleep(1)  # each check lists everything, and would take the CPU that the daemons need
            await check()

        try:
            await eventually_passes(after_a_pause, STEP_SECONDS)
        except AssertionError as error:
            self.problems.append(f"at rest: {error}")

    def _judge_history(self):
        replay, tenants = Replay(self.history, self.tenants.lives), self.tenants
        cases = {rule: len(replay.cases[rule]) for rule in (*AT_EVERY_MOMENT, *IN_TIME)}
        untried = [name for name, count in (cases | tenants.whole_lives).items() if not count]
        self.problems += [*replay.problems, *tenants.problems, *(f"never tried: {name}" for name in untried)]
        self.figures |= {
            "uptime_seconds": round(self.uptime()),
            "workloads": len(tenants.lives),
            "whole_lives": tenants.whole_lives,
            "faults": self.faults.counts,
            "misdeeds": self.bad_tenant.rounds,
            "changes": len(self.history.changes),
            "versions_in_gaps": len({version for gap in self.history.gaps for version in gap}),
            "cases": cases,
            "longest_lapse_seconds": {rule: round(replay.longest[rule], 1) for rule in IN_TIME},
        }

    async def _judge_reports(self):
        query = {"fieldSelector": f"type=Warning,source={COMPONENT}"}
        warnings = [each for namespace in QUEUES for each in await self.admin.list(EVENTS, namespace, query)]
        self.figures["excused_warnings"] = excused = Counter()
        for each in warnings:
            if self.tenants.is_excused(each):
                excused[each["reason"]] += 1
            else:
                self.problems.append(f"warned: {each['involvedObject']['name']}: {each['reason']}: {each['message']}")
        self.figures["tied_pods"], untied = racks.judge(self.history, self.tenants.lives, warnings)
        self.problems += untied
        self.problems += self.bad_tenant.problems(
            self.history, await self.admin.list(EVENTS, bad_tenant.NAMESPACE, query)
        )
        self.problems += [f"logged: {line}" for event in NEVER_LOGGED for line in self.replicas.logged(event)[:1]]
        self.figures |= {
            each: len(self.replicas.logged(each)) for each in ("pod.bound", "bind.failed", "lease.acquired")
        }

    def keep_logs(self, prefix):
        for name in (*NAMES, "kube-controller-manager"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(self.plane.log(name), f"{prefix}-{name}.log")
        changes = sorted(self.history.changes, key=lambda each: each.version)
        lines = (json.dumps(each._asdict() | {"resource": each.resource.plural}) + "\n" for each in changes)
        Path(f"{prefix}-history.jsonl").write_text("".join(lines))


async def holds(seed, seconds, folder):
    async with control_plane() as (plane, admin), Proxy(plane).serving() as proxy:
        day = Day(plane, admin, proxy, seed)
        try:
            await day.run(seconds)
        finally:
            if folder:
                day.keep_logs(folder / str(seed))
    figures = {"seed": seed, "result": "failed" if day.problems else "held", **day.figures}
    print(json.dumps(figures), *day.problems, sep="\n", flush=True)
    return not day.problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, action="append", help="4, 5 and 6 by default")
    parser.add_argument("--seconds", type=float, default=600, help="of faults; the last lives then run to their end")
    parser.add_argument("--logs", metavar="FOLDER", type=Path, help="keep the logs and the history there")
    options = parser.parse_args()
    logs.configure(level="error")
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    results = [asyncio.run(holds(each, options.seconds, options.logs)) for each in options.seed or (4, 5, 6)]
    sys.exit(not all(results))
