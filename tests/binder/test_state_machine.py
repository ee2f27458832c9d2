"""Requests, deletions, lost replies, late watches and crashes in any order, on the real API server."""

import asyncio
import contextlib

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from binder import sync
from binder.model import BIND_REQUESTS
from binder.steps import config_maps, share
from kubeio.client import connect
from kubeio.resources import PODS
from tests.support.binding import Stage
from tests.support.cluster import Space, uid_of
from tests.support.invariants import History, State, is_dead, is_live
from tests.support.objects import pod, sharing_pod
from tests.support.proxy import WRITES, Proxy
from tests.support.search import assert_invariants_hold, assert_violation_is_found

NAMES, GROUPS = st.sampled_from("abcd"), st.sampled_from(["one", "two"])


def step(**arguments):
    """A rule that is a coroutine. The binder runs for a few of its requests after each."""

    def decorate(action):
        def act(self, **values):
            self.loop.run_until_complete(action(self, **values))
            self.loop.run_until_complete(self.let_it_run())

        act.__name__ = action.__name__
        return rule(**arguments)(act)

    return decorate


class Binding(RuleBasedStateMachine):
    def __init__(self, plane, loop, search):
        super().__init__()
        self.plane, self.loop, self.search = plane, loop, search
        self.stack = contextlib.AsyncExitStack()
        self.background = []
        self.loop.run_until_complete(self.set_up())

    async def set_up(self):
        self.admin = (await self.stack.enter_async_context(connect(self.plane.credentials()))).urgent()
        self.space = await Space.fresh(self.admin)
        self.proxy = await self.stack.enter_async_context(Proxy(self.plane).serving())
        self.stage = await self.stack.enter_async_context(Stage(self.space, self.proxy).set())
        self.history = History(self.admin)
        self.background = [asyncio.create_task(job) for job in await self.history.record()]
        await self.stage.start(eviction_delay=0, mass_loss=100)

    @initialize(fractions=st.lists(st.sampled_from(["0.6", "0.3"]), min_size=2, max_size=3), fails=st.booleans())
    def begin_with_a_shared_gpu(self, fractions, fails):
        if fails:  # single steps seldom lead to a share that has to be rolled back from its last step
            self.refuse_a_binding()
            self.schedule(name="d", fraction="0.3", groups=["two"], limit=0)
        for name, fraction in zip("abc", fractions, strict=False):
            self.schedule(name=name, fraction=fraction, groups=["one"], limit=0)

    async def let_it_run(self):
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
        member = member or await self.space.create(sharing_pod(name, fraction) if fraction else pod(name=name))
        if is_live(member) and not member["spec"].get("nodeName"):
            await self.stage.request(member, *(groups if "volumes" in member["spec"] else ()), backoffLimit=limit)

    @step(name=NAMES, fate=st.sampled_from(["Running", "Running", "Succeeded", "deleted"]))
    async def advance_a_pod(self, name, fate):
        if (member := await self.space.get(PODS, name)) and fate == "deleted":
            self.history.deleted_by_us.add(uid_of(member))
            await self.space.delete(member)
        elif member and member["spec"].get("nodeName") and is_live(member):
            await self.space.set_phase(member, fate)

    @step(group=GROUPS)
    async def lose_a_reservation(self, group):
        for reservation in await self.stage.reservations(group):
            self.history.deleted_by_us.add(uid_of(reservation))
            await self.space.delete(reservation)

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
    assert_invariants_hold(Binding, plane, examples=25)


async def no_undo(*_):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "broken", "guarantee"),
    [
        (share, "overfill", lambda *_: None, "no overcommit"),
        (sync, "surplus", lambda *_: (), "no leak"),
        (config_maps.ConfigMaps, "undo", no_undo, "rolled back"),
    ],
    ids=["shares are not added up", "reservations are never freed", "ConfigMaps are not rolled back"],
)
def test_a_binder_that_is_broken_on_purpose_is_caught(plane, monkeypatch, owner, name, broken, guarantee):
    monkeypatch.setattr(owner, name, broken)
    assert_violation_is_found(Binding, plane, guarantee)
