"""A staged JobSet's pods, its changes, late watches, late writes and restarts in any order, on the real API server.

The test plays the operator, the scheduler and the API server's call to the webhook. Each violation names its invariant.
"""

import asyncio

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize

from grouper.decision.decide import Decider
from grouper.plan import group_plan
from grouper.plan.placement import Placement
from grouper.sizing import life
from kubeio.resources import PODS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import name_of
from tests.support.grouping import leaf, usual_name
from tests.support.life_model import Job, SchedulersView
from tests.support.machine import GrouperMachine, step
from tests.support.objects import job_labels, pod, replicated_job, workload
from tests.support.search import assert_invariants_hold, assert_violation_is_found

WHICH = st.integers(0, 5)


class Life(GrouperMachine):
    # The operator

    @step(
        initialize,
        awaited=st.sampled_from(["Ready", "Complete"]),
        second_wave=st.booleans(),
        rounds=st.sampled_from([3, 3, 1, 0]),
        grows=st.sampled_from([True, False]),
    )
    async def submit(self, awaited, second_wave, rounds, grows):
        self.awaited, self.attempt = awaited, 0
        self.jobs = [Job("server", 0, 2, 2 + second_wave), Job("trainer", 0, 2, 2), Job("trainer", 1, 2, 2)]
        self.top = await self.space.create(workload("JobSet", "run", self.spec()))
        for _ in range(rounds):
            await self.advance()
        if grows:
            await self.add_trainers(at_rest=True)
            await self.rest()

    def spec(self):
        server, trainer, _ = self.jobs
        after = [{"name": "server", "status": self.awaited}]
        return {
            "replicatedJobs": [
                replicated_job("server", 1, server.parallelism, server.completions),
                replicated_job("trainer", 2, trainer.parallelism, trainer.completions, dependsOn=after),
            ]
        }

    def is_released(self, job):
        server = self.jobs[0]
        is_reached = len(server.bound) == server.wanted if self.awaited == "Ready" else not server.wanted
        return job is server or is_reached or any(each.stored for each in self.jobs[1:])

    @step(most=st.sampled_from([1, 9, 9]))
    async def create_pods(self, most):
        await self.create_missing(most)

    async def create_missing(self, most=99):
        missing = [job for job in self.jobs if self.is_released(job) for _ in range(job.wanted - len(job.pods))]
        for job in missing[:most]:
            labels = job_labels(job.role, job.index, self.attempt) | {"jobset.sigs.k8s.io/jobset-name": "run"}
            if job.stored is None:
                sizes = {"parallelism": job.parallelism, "completions": job.completions, "completionMode": "Indexed"}
                job.stored = await self.space.create(workload("Job", job.leaf, sizes, self.top, labels=labels))
            name = f"{job.leaf}-{next(self.numbers)}"
            await self.space.create(await self.admitted(pod(job.stored, name, labels=labels)))
            job.pods[name] = False

    @step(which=WHICH, fate=st.sampled_from(["Succeeded", "Succeeded", "Failed"]), deleted=st.booleans())
    async def end_a_pod(self, which, fate, deleted):
        if running_pods := [(job, name) for job in self.jobs for name in job.bound]:
            job, name = running_pods[which % len(running_pods)]
            ended = await self.space.get(PODS, name)
            if fate == "Succeeded":
                await self.finish(job, [name])
            else:
                await self.space.set_phase(ended, fate)
                del job.pods[name]
            job.grew_while_running &= bool(job.bound)
            if deleted:
                await self.space.delete(ended)

    @step(at_rest=st.sampled_from([True, False]))
    async def grow(self, at_rest):
        await self.add_trainers(at_rest)

    async def add_trainers(self, at_rest):
        trainers = self.jobs[1:]
        if trainers[0].parallelism > 3 or any(job.succeeded for job in trainers):
            return
        view = await self.rest() if at_rest else None
        for job in trainers:
            job.grew_while_running |= bool(view and job.bound and not view.short)
            job.smallest_size = job.smallest_size or job.parallelism
            job.parallelism = job.completions = job.parallelism + 1
        await self.space.patch(self.top, {"spec": self.spec()})
        for job in (each for each in trainers if each.stored):
            await self.space.patch(
                job.stored, {"spec": {"parallelism": job.parallelism, "completions": job.completions}}
            )

    @step(outruns_the_write=st.sampled_from([True, False]))
    async def restart_the_job_set(self, outruns_the_write):
        await self.restart(outruns_the_write)

    @step()
    async def restart_during_a_last_wave(self):
        """Single steps seldom fall into this order, in which new pods meet a minimum that was lowered for old ones."""
        await self.restart(outruns_the_write=False)
        await self.rest()
        await self.place(9)
        server = self.jobs[0]
        await self.finish(server, server.bound[: server.completions - 1])
        await self.restart(outruns_the_write=True)

    async def restart(self, outruns_the_write):
        if outruns_the_write:
            await self.rest()
            self.proxy.add("^PATCH .*/podgroups", hold=asyncio.Event())
        await self.space.clear(PODS)
        jobs = f"/apis/batch/v1/namespaces/{self.space.namespace}/jobs"
        await self.admin.request("DELETE", jobs, {"propagationPolicy": "Background"})
        self.attempt += 1
        self.jobs = [
            Job(job.role, job.index, job.parallelism, job.completions, smallest_size=job.smallest_size)
            for job in self.jobs
        ]
        await self.create_missing(most=1)

    # The scheduler

    @step(room=st.sampled_from([1, 9, 9]))
    async def schedule(self, room):
        await self.place(room)

    async def place(self, room):
        for placed in (await self.view()).placed(room):
            await self.space.bind(placed)
            job = next(job for job in self.jobs if job.leaf == leaf(placed))
            job.pods[name_of(placed)] = True
            job.most_bound = max(job.most_bound, len(job.bound))

    async def view(self):
        # Pods first: a gate is lifted after the write, so the group that is read next is at least that new.
        pods = [each for each in await self.space.list(PODS) if each["status"]["phase"] == "Pending"]
        return SchedulersView(await self.space.get(POD_GROUPS, usual_name(self.top)), pods)

    @step()
    async def run_smoothly(self):
        await self.advance()

    async def advance(self):
        """One round in which all goes well. Without these, few runs would get as far as the second stage."""
        await self.rest()
        await self.place(9)
        if self.awaited == "Complete" and self.jobs[0].bound:
            await self.finish(self.jobs[0], self.jobs[0].bound)

    async def finish(self, job, names):
        for name in names:
            await self.space.set_phase(await self.space.get(PODS, name), "Succeeded")
            del job.pods[name]
            job.succeeded += 1
        await self.space.patch(job.stored, {"status": {"succeeded": job.succeeded}}, "status")

    # Trouble

    @step(what=st.sampled_from(["WATCH .*/pods", "WATCH .*/jobs\\b", "WATCH .*/jobsets", "(WATCH|PATCH) .*/podgroups"]))
    async def hold(self, what):
        self.proxy.add(f"^{what}", hold=asyncio.Event())

    # The invariants

    async def check_any_moment(self):
        view = await self.view()
        for stage in (self.jobs[:1], self.jobs[1:]):
            if view.has_enough_pods and any(view.pending.get(job.leaf) for job in stage):
                for job in stage if not any(each.most_bound for each in stage) else ():
                    minimum, size = view.minimums.get(job.leaf, 0), job.smallest_size or job.parallelism
                    self.require(minimum >= size, f"all or nothing: {job.leaf} could start with {minimum} of {size}")

    async def rest(self):
        self.proxy.heal()
        await self.create_missing()
        await self.grouper.rest(only=self.space.used)
        view = await self.view()
        if any(job.pods for job in self.jobs):
            self.require(not view.set_aside, f"no pod is left out: the scheduler ignores {view.set_aside}")
            self.require(view.has_enough_pods, f"only pods that can exist: {view.minimums} is more than there are")
        for job in self.jobs:
            # A gang that has lost pods is the scheduler's to evict. One that we have asked more of is not.
            asks_for_more = view.minimums.get(job.leaf, 0) > job.most_bound
            self.require(
                not (asks_for_more and view.would_evict), f"no eviction: {job.leaf} is short, beside running pods"
            )
            self.require(not (asks_for_more and job.grew_while_running), f"what fits is added: not to {job.leaf}")
            job.smallest_size = 0
        self.require(view.short or not view.never_evicts or not view.bound, "protection ends: nothing is short")
        return view


def test_the_invariants_hold(plane):
    assert_invariants_hold(Life, plane, examples=15)


@pytest.mark.parametrize(
    ("owner", "name", "broken", "invariant"),
    [
        (Placement, "gates", lambda *_: False, "all or nothing"),
        (Decider, "remaining", lambda *_, **__: {}, "only pods that can exist"),
        (group_plan, "NEVER_STALE", "", "no eviction"),
        (life._Leaf, "is_starting", True, "what fits is added"),
    ],
    ids=["no pod is gated", "ended pods are counted", "a waiting stage is not protected", "growth is asked for whole"],
)
def test_a_grouper_that_is_broken_on_purpose_is_caught(plane, monkeypatch, owner, name, broken, invariant):
    monkeypatch.setattr(owner, name, broken)
    assert_violation_is_found(Life, plane, invariant)
