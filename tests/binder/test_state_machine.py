"""Requests, deletions, lost replies, late watches and crashes in any order, on the real API server."""

import asyncio
import contextlib
from dataclasses import replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize

from binder import evictions, keys, reservations, state, sync
from binder.model import BIND_REQUESTS, Pod
from binder.steps import config_maps, share, vacate
from kubeio.client import connect
from kubeio.errors import Conflict, NotFound
from kubeio.resources import NODES, PODS
from podmuster.sandbox.simulation import node
from tests.support.binding import QUICK, RESERVATIONS, Stage
from tests.support.cluster import Space, eventually, uid_of
from tests.support.invariants import History, State, is_dead, is_live
from tests.support.objects import pod, sharing_pod, whole_gpu_pod
from tests.support.proxy import WRITES, Proxy
from tests.support.search import assert_invariants_hold, assert_violation_is_found, step

NAMES, GROUPS = st.sampled_from("abcd"), st.sampled_from(["one", "two"])
SEQUELS = {
    "a reboot": "reboot",
    "a hand-over": "hand_the_gpus_to_a_whole_pod",
    "a mass loss": "lose_all_reservations",
    "memory pressure": "evict_a_reservation_under_init_containers",
    "a new Node": "register_the_node_again",
    "a forged label": "forge_a_label",
}


class Binding(RuleBasedStateMachine):
    story = None
    """If set, every run begins with it."""

    def __init__(self, plane, loop, search):
        super().__init__()
        self.plane, self.loop, self.search = plane, loop, search
        self.stack = contextlib.AsyncExitStack()
        self.background = []
        self.loop.run_until_complete(self.set_up())

    async def set_up(self):
        self.admin = (await self.stack.enter_async_context(connect(self.plane.credentials()))).urgent()
        self.space = await Space.fresh(self.admin)
        self.stack.push_async_callback(self.space.remove)
        self.proxy = await self.stack.enter_async_context(Proxy(self.plane).serving())
        self.stage = await self.stack.enter_async_context(Stage(self.space, self.proxy).set())
        self.history = History(self.admin)
        self.background = [asyncio.create_task(job) for job in await self.history.record()]
        await self.stage.start(eviction_delay=0, mass_loss=100, reservations=replace(QUICK.reservations, timeout=2))

    @initialize(
        fractions=st.lists(st.sampled_from(["0.6", "0.3"]), min_size=2, max_size=3),
        story=st.sampled_from([None, "a rollback", *SEQUELS]),
    )
    def begin_with_a_shared_gpu(self, fractions, story):
        """Single steps seldom add up to one of these stories."""
        story = self.story or story
        if story == "a rollback":
            self.refuse_a_binding()
            self.schedule(name="d", fraction="0.3", groups=["two"], limit=0)
        for name, fraction in zip("abc", fractions, strict=False):
            self.schedule(name=name, fraction=fraction, groups=["one"], limit=0)
        if sequel := SEQUELS.get(story):
            self.come_to_rest()
            self.loop.run_until_complete(getattr(self, sequel)())

    async def after_each_step(self):
        """The binder runs for a few of its requests."""
        for _ in range(3):
            await self.stage.play_agent()

    @step(
        name=NAMES,
        fraction=st.sampled_from(["0.6", "0.3", None]),
        groups=st.lists(GROUPS, min_size=1, unique=True),
        limit=st.sampled_from([0, 2]),
    )
    async def schedule(self, name, fraction, groups, limit):
        request, member = await self.space.get(BIND_REQUESTS, name), await self.space.get(PODS, name)
        if (
            request
            and member
            and not is_dead(request)
            and request["metadata"]["ownerReferences"][0]["uid"] == uid_of(member)
        ):
            return
        await self.stage.withdraw({"metadata": {"name": name}})
        own = {"tolerations": [{"key": name, "operator": "Exists"}]}
        member = member or await self.space.create(
            sharing_pod(name, fraction, own) if fraction else whole_gpu_pod(name)
        )
        if is_live(member) and not member["spec"].get("nodeName"):
            await self.stage.request(member, *(groups if "volumes" in member["spec"] else ()), backoffLimit=limit)

    @step(name=NAMES, fate=st.sampled_from(["Running", "Running", "initializing", "Succeeded", "deleted"]))
    async def advance_a_pod(self, name, fate):
        if (member := await self.space.get(PODS, name)) and fate == "deleted":
            self.history.deleted_by_us.add(uid_of(member))
            await self.space.delete(member)
        elif member and member["spec"].get("nodeName") and is_live(member):
            await (self.initialize(member) if fate == "initializing" else self.space.set_phase(member, fate))

    async def initialize(self, member):
        running = {"name": "setup", "image": "none", "state": {"running": {}}}
        await self.space.patch(member, {"status": {"initContainerStatuses": [running]}}, "status")

    async def bound_pods(self):
        return [each for each in await self.space.list(PODS) if each["spec"].get("nodeName")]

    @step(group=GROUPS, is_failed=st.booleans())
    async def lose_a_reservation(self, group, is_failed):
        for reservation in await self.stage.reservations(group):
            self.history.deleted_by_us.add(uid_of(reservation))
            with contextlib.suppress(NotFound, Conflict):
                await (self.space.set_phase(reservation, "Failed") if is_failed else self.space.delete(reservation))

    async def reboot(self):
        """The guard against mass loss is at its most eager meanwhile, and must not spare a pod."""
        await self.stage.stop()
        for member in await self.bound_pods():
            await self.space.set_phase(member, "Running")
        for reservation in await self.stage.reservations():
            await self.space.set_phase(reservation, "Failed")
        await self.stage.start(mass_loss=1)
        await self.rest()
        await self.stage.stop()
        await self.stage.start(mass_loss=100)

    async def lose_all_reservations(self):
        """The pods are spared, so a whole GPU must not be bound beside them."""
        await self.stage.stop()
        for member in await self.bound_pods():
            await self.space.set_phase(member, "Running")
        for reservation in await self.stage.reservations():
            self.history.deleted_by_us.add(uid_of(reservation))
            await self.space.delete(reservation)
        whole = await self.stage.submit(whole_gpu_pod("whole"))
        await self.stage.start(mass_loss=1, reservations=replace(QUICK.reservations, timeout=0.3))
        await eventually(lambda: self.stage.status(whole))
        await self.stage.stop()
        await self.stage.start(mass_loss=100, reservations=replace(QUICK.reservations, timeout=2))

    async def evict_a_reservation_under_init_containers(self):
        for member in await self.bound_pods():
            await self.initialize(member)
        for reservation in await self.stage.reservations():
            await self.space.set_phase(reservation, "Failed")
        await self.rest()

    async def register_the_node_again(self):
        """This plays the garbage collector too."""
        old = await self.admin.get(NODES, ("", self.stage.node))
        await self.space.delete(old)
        await self.space.create(node(self.stage.node))
        for reservation in await self.stage.reservations():
            if uid_of(old) in (each["uid"] for each in reservation["metadata"].get("ownerReferences", ())):
                await self.space.delete(reservation)

    async def forge_a_label(self):
        """On a pod that has no share. It must not be evicted, nor keep others off the node."""
        forger = await self.stage.run(pod(name="forger"))
        self.history.forgers.add(uid_of(forger))
        await self.space.patch(forger, {"metadata": {"labels": {keys.GROUP: "made-up"}}})
        await self.stage.rest()
        await self.space.patch(forger, {"metadata": {"labels": None}})

    async def hand_the_gpus_to_a_whole_pod(self):
        """The binder is down as the shares end, and its deletion of their reservations is slow."""
        await self.stage.stop()
        for member in await self.space.list(PODS):
            self.history.deleted_by_us.add(uid_of(member))
            await self.space.delete(member)
            await self.stage.withdraw(member)
        await self.stage.submit(whole_gpu_pod("a"))
        self.proxy.add(f"^DELETE .*/{RESERVATIONS}/pods", times=1, delay=0.05)
        await self.stage.start()
        await self.rest()

    @step(skip=st.integers(0, 5), how=st.sampled_from([{"lose_reply": True}, {"status": 500}]))
    async def spoil_a_write(self, skip, how):
        self.proxy.add(WRITES, skip=skip, times=1, **how)

    @step()
    async def refuse_a_binding(self):
        self.proxy.add("/binding", times=1, status=403)

    @step(resource=st.sampled_from(["pods", "bindrequests"]))
    async def hold_a_watch(self, resource):
        self.proxy.add(f"^WATCH .*/{resource}", hold=asyncio.Event())

    @step()
    async def restart(self):
        await self.stage.stop()
        await self.stage.start()

    @step()
    async def come_to_rest(self):
        await self.rest()

    async def rest(self):
        for fault in self.proxy.faults:
            if fault.hold:
                fault.hold.set()

        async def is_quiet():
            for recorder in (each for each in self.background if each.done()):
                recorder.result()  # raises its error, which would otherwise show only as a long wait
            await self.stage.rest()
            stored = await State.read(self.admin)
            assert self.history.has_seen(stored, self.space.namespace) and self.stage.binder.at_rest
            assert vars(stored) == vars(await State.read(self.admin))
            return stored

        stored = await self.stage.soon(is_quiet)
        try:
            self.history.check()
            stored.check_at_rest()
        except AssertionError as violation:
            self.search.report(str(violation))

    def teardown(self):
        try:
            self.come_to_rest()
        finally:
            for task in self.background:
                task.cancel()
            self.loop.run_until_complete(self.stack.aclose())


def test_the_guarantees_hold(plane):
    assert_invariants_hold(Binding, plane, examples=20)


async def do_nothing(*_):
    pass


async def the_node(self):
    only = max(self._cluster.nodes.values(), key=lambda each: each.name.startswith("node-test-"))
    return {"apiVersion": "v1", "kind": "Node", "name": only.name, "uid": only.uid, "controller": True}


BREAKS = {
    "shares are not added up": (share, "overfill", lambda *_: None, "no overcommit", None),
    "reservations are never freed": (sync, "surplus", lambda *_: (), "no leak", "a rollback"),
    "ConfigMaps are not rolled back": (config_maps.ConfigMaps, "undo", do_nothing, "rolled back", "a rollback"),
    "unused reservations are not awaited": (vacate.Vacate, "apply", do_nothing, "vacated", "a hand-over"),
    "a reboot counts as a mass loss": (evictions, "has_vanished_reservation", lambda *_: True, "reserved", "a reboot"),
    "spared pods are no obstacle": (vacate.Vacate, "apply", do_nothing, "no GPU twice", "a mass loss"),
    "init containers are overlooked": (
        Pod,
        "is_running",
        property(lambda each: each.phase == "Running"),
        "reserved",
        "memory pressure",
    ),
    "the Node owns reservations": (reservations.Reservations, "_controller", the_node, "one reservation", "a new Node"),
    "labels are trusted": (state.ClusterState, "_is_forged", lambda *_: False, "eviction", "a forged label"),
    "later tolerations are left out": (reservations.Reservations, "update", do_nothing, "tolerant", None),
}


@pytest.mark.parametrize("fault", BREAKS)
def test_a_binder_that_is_broken_on_purpose_is_caught(plane, monkeypatch, fault):
    owner, name, broken, guarantee, story = BREAKS[fault]
    monkeypatch.setattr(owner, name, broken)
    monkeypatch.setattr(Binding, "story", story)
    assert_violation_is_found(Binding, plane, guarantee)
