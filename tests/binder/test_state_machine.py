"""Requests, deletions, lost replies, late watches and crashes in any order, on the real API server."""

import asyncio
import contextlib
from dataclasses import replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize

from binder import evictions, reservations, sync
from binder.model import BIND_REQUESTS
from binder.steps import config_maps, share, vacate
from kubeio.client import connect
from kubeio.errors import Conflict, NotFound
from kubeio.resources import PODS
from tests.support.binding import QUICK, RESERVATIONS, Stage
from tests.support.cluster import Space, uid_of
from tests.support.invariants import History, State, is_dead, is_live
from tests.support.objects import sharing_pod, whole_gpu_pod
from tests.support.proxy import WRITES, Proxy
from tests.support.search import assert_invariants_hold, assert_violation_is_found, step

NAMES, GROUPS = st.sampled_from("abcd"), st.sampled_from(["one", "two"])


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
        story=st.sampled_from([None, "a rollback", "a reboot", "a hand-over"]),
    )
    def begin_with_a_shared_gpu(self, fractions, story):
        """Single steps seldom add up to one of these stories."""
        story = self.story or story
        if story == "a rollback":
            self.refuse_a_binding()
            self.schedule(name="d", fraction="0.3", groups=["two"], limit=0)
        for name, fraction in zip("abc", fractions, strict=False):
            self.schedule(name=name, fraction=fraction, groups=["one"], limit=0)
        if sequel := {"a reboot": self.reboot, "a hand-over": self.hand_the_gpus_to_a_whole_pod}.get(story):
            self.come_to_rest()
            self.loop.run_until_complete(sequel())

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

    @step(name=NAMES, fate=st.sampled_from(["Running", "Running", "Succeeded", "deleted"]))
    async def advance_a_pod(self, name, fate):
        if (member := await self.space.get(PODS, name)) and fate == "deleted":
            self.history.deleted_by_us.add(uid_of(member))
            await self.space.delete(member)
        elif member and member["spec"].get("nodeName") and is_live(member):
            await self.space.set_phase(member, fate)

    @step(group=GROUPS, is_failed=st.booleans())
    async def lose_a_reservation(self, group, is_failed):
        for reservation in await self.stage.reservations(group):
            self.history.deleted_by_us.add(uid_of(reservation))
            with contextlib.suppress(NotFound, Conflict):
                await (self.space.set_phase(reservation, "Failed") if is_failed else self.space.delete(reservation))

    async def reboot(self):
        """The guard against mass loss is at its most eager meanwhile, and must not spare a pod."""
        await self.stage.stop()
        for member in await self.space.list(PODS):
            if member["spec"].get("nodeName"):
                await self.space.set_phase(member, "Running")
        for reservation in await self.stage.reservations():
            await self.space.set_phase(reservation, "Failed")
        await self.stage.start(mass_loss=1)
        await self.rest()
        await self.stage.stop()
        await self.stage.start(mass_loss=100)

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
            state = await State.read(self.admin)
            assert self.history.has_seen(state, self.space.namespace) and self.stage.binder.at_rest
            assert vars(state) == vars(await State.read(self.admin))
            return state

        state = await self.stage.soon(is_quiet)
        try:
            self.history.check()
            state.check_at_rest()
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


BREAKS = {
    "shares are not added up": (share, "overfill", lambda *_: None, "no overcommit", None),
    "reservations are never freed": (sync, "surplus", lambda *_: (), "no leak", "a rollback"),
    "ConfigMaps are not rolled back": (config_maps.ConfigMaps, "undo", do_nothing, "rolled back", "a rollback"),
    "unused reservations are not awaited": (vacate.Vacate, "apply", do_nothing, "vacated", "a hand-over"),
    "a reboot counts as a mass loss": (evictions, "has_vanished_reservation", lambda *_: True, "reserved", "a reboot"),
    "later tolerations are left out": (reservations.Reservations, "update", do_nothing, "tolerant", None),
}


@pytest.mark.parametrize("fault", BREAKS)
def test_a_binder_that_is_broken_on_purpose_is_caught(plane, monkeypatch, fault):
    owner, name, broken, guarantee, story = BREAKS[fault]
    monkeypatch.setattr(owner, name, broken)
    monkeypatch.setattr(Binding, "story", story)
    assert_violation_is_found(Binding, plane, guarantee)
