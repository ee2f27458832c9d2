"""Gangs by annotation and across workloads, with late watches, late writes and restarts in any order.

As in test_state_machine, the test plays the controllers, the scheduler and the API server's call to the webhook.
"""

import asyncio
from dataclasses import dataclass, field

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize

from grouper.sizing import demand, parts, requested
from grouper.sizing.demand import Demand
from grouper.sizing.parts import Part
from kubeio.resources import PODS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import eventually, name_of, uid_of
from tests.support.grouping import group_name, is_gated, leaf, usual_name
from tests.support.life_model import SchedulersView
from tests.support.machine import GrouperMachine, step
from tests.support.objects import QUEUE, WHOLE, parallel_set, part, pod, sized_job, workload
from tests.support.search import assert_invariants_hold, assert_violation_is_found

SIZES = st.sampled_from([0, 0, 2, 3, 4])
ROOM = st.sampled_from([1, 9, 9])


@dataclass(eq=False)
class Owner:
    stored: dict
    wanted: int
    pods: dict = field(default_factory=dict)
    """Whether each live pod is bound, by name."""

    @property
    def bound(self):
        return [name for name, is_bound in self.pods.items() if is_bound]


class AnnotatedMachine(GrouperMachine):
    owners = ()

    @step(most=st.sampled_from([1, 9, 9]))
    async def create_pods(self, most):
        await self.create_missing(most)

    async def create_missing(self, most=99):
        for owner in [each for each in self.owners for _ in range(each.wanted - len(each.pods))][:most]:
            name = f"{name_of(owner.stored)}-{next(self.numbers)}"
            await self.space.create(await self.admitted(pod(owner.stored, name)))
            owner.pods[name] = False

    async def remove(self, owner, *names):
        for name in names:
            await self.space.delete(await self.space.get(PODS, name))
            del owner.pods[name]

    async def resize(self, owner, replicas):
        owner.wanted = replicas
        await self.space.patch(owner.stored, {"spec": {"replicas": replicas}})
        await self.remove(owner, *sorted(owner.pods, key=owner.pods.get, reverse=True)[replicas:])

    @step(which=st.integers(0, 5))
    async def lose_a_pod(self, which):
        if bound := [(owner, name) for owner in self.owners for name in owner.bound]:
            await self.remove(*bound[which % len(bound)])

    async def view(self, group):
        # Pods first: a gate is lifted after the write, so the group that is read next is at least that new.
        listed = await self.space.list(PODS)
        pods = [each for each in listed if each["status"]["phase"] == "Pending" and group_name(each) == group]
        return SchedulersView(await self.space.get(POD_GROUPS, group), pods)

    async def place(self, group, room):
        for placed in (await self.view(group)).placed(room):
            await self.space.bind(placed)
            next(each for each in self.owners if name_of(placed) in each.pods).pods[name_of(placed)] = True
            self.has_run = True

    @step(what=st.sampled_from(["pods", "(replicasets|statefulsets|jobs)", "podgroups"]))
    async def hold(self, what):
        self.proxy.add(f"^{'(WATCH|PATCH)' if what == 'podgroups' else 'WATCH'} .*/{what}", hold=asyncio.Event())

    async def settle(self):
        self.proxy.heal()
        await self.create_missing()
        await self.grouper.rest(only=self.space.used)


class Deployment(AnnotatedMachine):
    """`has_run` and `sizes` tell what has been since the last rest, as the grouper may know only an earlier moment."""

    @step(initialize, replicas=st.sampled_from([2, 3]), runs=st.sampled_from([True, True, False]), rolls=st.booleans())
    async def submit(self, replicas, runs, rolls):
        self.top = await self.space.create(workload("Deployment", "web", annotations=WHOLE))
        self.owners, self.has_run, self.sizes = [], False, set()
        await self.add_revision(replicas)
        if runs:
            await self.run_smoothly_once()
        if rolls:
            await self.add_revision(2)

    async def add_revision(self, replicas):
        manifest = workload("ReplicaSet", f"web-{len(self.owners)}", {"replicas": replicas}, self.top)
        self.owners.append(Owner(await self.space.create(manifest), replicas))
        self.sizes.add(replicas)

    @step(replicas=SIZES, at_rest=st.booleans())
    async def scale(self, replicas, at_rest):
        for old in self.owners[:-1]:
            await self.resize(old, 0)
        await self.resize(self.owners[-1], replicas)
        self.sizes.add(replicas)
        if at_rest:
            await self.rest()

    @step(replicas=st.sampled_from([3, 4]))
    async def wake_before_the_grouper_sees_it(self, replicas):
        for owner in self.owners:
            await self.resize(owner, 0)
        await self.rest()
        self.proxy.add("^WATCH .*/replicasets", hold=asyncio.Event())
        await self.resize(self.owners[-1], replicas)
        self.sizes.add(replicas)
        await self.create_missing()
        await eventually(lambda: not self.grouper.app.busy)

    @step()
    async def roll(self):
        if len(self.owners) < 3:
            await self.add_revision(2)

    @step(room=ROOM)
    async def schedule(self, room):
        for owner in self.owners:
            await self.place(usual_name(owner.stored), room)

    @step()
    async def run_smoothly(self):
        await self.run_smoothly_once()

    async def run_smoothly_once(self):
        await self.rest()
        await self.place(usual_name(self.owners[-1].stored), 9)

    async def check_any_moment(self):
        for owner in self.owners:
            view = await self.view(usual_name(owner.stored))
            self.require(not view.would_evict, f"no eviction: {name_of(owner.stored)} is short, and not spared")
            if not self.has_run and view.placed(9):
                minimum, size = view.minimums[None], min(self.sizes - {0})
                self.require(minimum >= size, f"all or nothing: it could start with {minimum} of {size}")

    async def rest(self):
        await self.settle()
        self.has_run, self.sizes = any(each.bound for each in self.owners), {each.wanted for each in self.owners}
        for owner in (each for each in self.owners if len(each.bound) < len(each.pods)):
            view = await self.view(usual_name(owner.stored))
            self.require(len(view.placed(9)) == len(owner.pods) - len(owner.bound), f"no hang: {view.minimums}")
            if self.has_run and not owner.bound:
                self.require(view.placed(1), f"a rollout goes on: the new revision asks for {view.minimums}")


class Gang(AnnotatedMachine):
    """A Job and a StatefulSet, and a stray part in another queue."""

    @step(initialize, rounds=st.sampled_from([0, 1, 1]), has_a_stray=st.sampled_from([False, False, True]))
    async def submit(self, rounds, has_a_stray):
        self.group = Part("run", (), "").group_name(self.space.namespace)
        self.store = Owner(await self.space.create(parallel_set("store", 2, **part("store"))), 2)
        self.top, self.owners, self.trainer, self.stray, self.has_run = (
            self.store.stored,
            [self.store],
            None,
            None,
            False,
        )
        await self.rest()
        for _ in range(rounds):
            await self.run_a_trainer()
        if has_a_stray:
            await self.add_stray()

    async def run_a_trainer(self):
        await self.add_trainer()
        await self.rest()
        await self.place(self.group, 9)

    @step()
    async def submit_a_trainer(self):
        await self.add_trainer()

    async def add_trainer(self):
        if self.trainer is None:
            job = await self.space.create(sized_job(f"trainer-{next(self.numbers)}", 2, **part("trainer")))
            self.owners.append(trainer := Owner(job, 2))
            self.trainer = trainer

    @step()
    async def submit_a_stray(self):
        await self.add_stray()

    async def add_stray(self):
        if self.stray is None and self.store.wanted and self.store.pods:
            await self.rest()
            job = await self.space.create(sized_job("stray", 2, **part("trainer", **{QUEUE: "team-b"})))
            self.owners.append(stray := Owner(job, 2))
            self.stray = stray
            await self.create_missing()

    @step(is_deleted=st.booleans(), takes_a_store_pod=st.booleans())
    async def end_the_trainer(self, is_deleted, takes_a_store_pod):
        await self.end_trainer(is_deleted, takes_a_store_pod)

    @step()
    async def lose_a_store_pod_after_a_trainer_has_finished(self):
        """Single steps seldom fall into this order, and only it shows a finished part that still counts."""
        await self.run_a_trainer()
        await self.end_trainer(is_deleted=False, takes_a_store_pod=True)
        await self.rest()

    async def end_trainer(self, is_deleted, takes_a_store_pod):
        if not (self.trainer and len(self.trainer.bound) == 2):
            return
        await self.rest()  # so that the grouper has seen the gang start
        ended, self.trainer = self.trainer, None
        self.owners.remove(ended)
        for name in ended.bound:
            await self.space.set_phase(await self.space.get(PODS, name), "Succeeded")
        await self.space.patch(ended.stored, {"status": {"succeeded": 2}}, "status")
        await self.remove(self.store, *self.store.bound[:takes_a_store_pod])
        if is_deleted:
            await self.admin.request(
                "DELETE",
                f"/apis/batch/v1/namespaces/{self.space.namespace}/jobs/{name_of(ended.stored)}",
                {"propagationPolicy": "Background"},
            )
        if not self.store.wanted:
            await self.rest()  # the gang has ended, and a grouper that missed that moment would rightly go on with it

    @step(replicas=st.sampled_from([0, 2, 3]))
    async def scale_the_store(self, replicas):
        if not replicas and self.trainer and not self.trainer.bound:
            await self.rest()  # only a listed part keeps a gang going, and the grouper finds a part by its pods
        if replicas or not self.stray:  # with no other part left, the stray would rightly found a gang of its own
            await self.resize(self.store, replicas)
            await self.rest()

    @step(room=ROOM)
    async def schedule(self, room):
        await self.place(self.group, room)

    async def check_any_moment(self):
        view = await self.view(self.group)
        self.require(not view.would_evict, "no eviction: the gang is short, and not spared")
        if not self.has_run and (placed := view.placed(9)):
            roles = [leaf(each) for each in placed]
            is_whole = min(view.minimums.values()) == 2 and roles.count("trainer") == 2
            self.require(is_whole, f"all or nothing: {roles} could start under {view.minimums}")
        for name in self.stray.pods if self.stray else ():
            self.require(is_gated(await self.space.get(PODS, name)), "a part in conflict waits: its gate was lifted")

    async def rest(self):
        await self.settle()
        await self.check_any_moment()
        if self.stray:
            owners = (await self.space.get(POD_GROUPS, self.group))["metadata"]["ownerReferences"]
            is_owner = uid_of(self.stray.stored) in [each["uid"] for each in owners]
            self.require(not is_owner, "a part in conflict waits: it is an owner of the group")
        members = [each for each in self.owners if each is not self.stray]
        self.has_run &= any(each.wanted for each in members)
        pending = sum(len(each.pods) - len(each.bound) for each in members)
        view = await self.view(self.group)
        if self.has_run or (self.trainer and self.store.wanted):
            self.require(len(view.placed(9)) == pending, f"no hang: {pending} pods wait under {view.minimums}")


@pytest.mark.parametrize("machine", [Deployment, Gang])
def test_the_invariants_hold(plane, machine):
    assert_invariants_hold(machine, plane, examples=8)


@pytest.mark.parametrize(
    ("machine", "owner", "name", "broken", "invariant"),
    [
        (Deployment, Demand, "minimum", lambda self, asked, *_: min(asked, self.wanted or 1), "all or nothing"),
        (Deployment, requested, "runs_elsewhere", lambda *_: False, "a rollout goes on"),
        (Gang, parts._Listing, "difference", lambda *_: "", "a part in conflict waits"),
        (Gang, demand, "demand_of", lambda *_: Demand(2), "no hang"),
    ],
    ids=["an empty workload asks for 1", "old revisions are not seen", "parts are not compared", "no part ever ends"],
)
def test_a_grouper_that_is_broken_on_purpose_is_caught(plane, monkeypatch, machine, owner, name, broken, invariant):
    monkeypatch.setattr(owner, name, broken)
    assert_violation_is_found(machine, plane, invariant)
