import asyncio
import gc
import sys
import time
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from kubeio import names
from kubeio.client import connect
from kubeio.errors import Unreachable
from kubeio.events import Recorder, Subject
from kubeio.interning import compact
from kubeio.leader import Election, LeaseTiming
from kubeio.resources import CONFIG_MAPS, EVENTS, LEASES
from kubeio.selectors import selects_node
from kubeio.tasks import running
from kubeio.throttle import Throttle
from kubeio.workqueue import BACKLOG_PER_TURN, WorkQueue
from tests.support.cluster import eventually

QUICK = LeaseTiming(lease=3, renew_deadline=2, retry=0.1)


async def test_equal_keys_merge_and_one_that_changes_mid_run_runs_again_afterwards():
    ran, release = [], asyncio.Event()

    async def handle(key):
        ran.append(key)
        await release.wait()

    queue = WorkQueue("test", handle, workers=4)
    for key in "aab":
        queue.add(key)
    async with running(queue.run()):
        await eventually(lambda: ran == ["a", "b"])
        for key in "aac":
            queue.add(key)
        await eventually(lambda: ran == ["a", "b", "c"])
        release.set()
        await eventually(lambda: queue.at_rest)
    assert ran == ["a", "b", "c", "a"]


async def test_news_and_a_hurried_key_overtake_a_backlog():
    ran = []

    async def handle(key):
        ran.append((key, queue.is_routine(key)))
        if key == 0:
            queue.add("news")
            queue.hurry(99)
            queue.hurry("never queued")

    queue = WorkQueue("test", handle, workers=1)
    for key in range(100):
        queue.add_to_backlog(key)
    async with running(queue.run()):
        await eventually(lambda: queue.at_rest)
    early = [key for key, _ in ran[: BACKLOG_PER_TURN + 2]]
    assert "news" in early and 99 in early
    assert len(ran) == 101 and dict(ran) == dict.fromkeys(range(99), True) | {"news": False, 99: False}


async def test_a_failing_key_backs_off_and_stops_no_other(logged):
    ran = []

    async def handle(key):
        ran.append(key)
        if key == "bad" and ran.count(key) < 4:
            raise Unreachable("down")

    queue = WorkQueue("test", handle, workers=1, base_delay=0.02)
    queue.add("bad")
    queue.add("good")
    async with running(queue.run()):
        await eventually(lambda: queue.at_rest)
    delays = [line["retry_in"] for line in logged]
    assert ran == ["bad", "good", "bad", "bad", "bad"]
    assert delays[0] < delays[1] < delays[2]


async def test_a_key_that_is_held_back_runs_only_when_its_back_off_ends_or_it_is_let_go():
    ran = []

    async def handle(key):
        ran.append(key)

    queue = WorkQueue("test", handle, workers=1, base_delay=0.01, max_delay=3600)
    async with running(queue.run()):
        queue.hold_back("long", failures=30)
        queue.hold_back("short", failures=1)
        queue.add("long")
        await eventually(lambda: ran and not queue.busy)
        assert (ran, queue.at_rest) == (["short"], False)
        queue.let_go("long")
        queue.let_go("never held")
        await eventually(lambda: queue.at_rest)
    assert ran == ["short", "long"]


async def test_a_pause_holds_back_a_request_that_was_already_waiting_and_loses_no_slot():
    throttle = Throttle(in_flight=1)

    async def request():
        async with throttle.slot(hung_after=3600):
            pass

    async with throttle.slot(hung_after=3600):
        waiting = asyncio.create_task(request())
        await asyncio.sleep(0)
        paused = time.monotonic()
        throttle.pause(0.5)
    for _ in range(10):  # turns of the loop, not time
        await asyncio.sleep(0)
    assert not waiting.done() or time.monotonic() - paused >= 0.5
    waiting.cancel()
    await asyncio.wait([waiting])
    async with asyncio.timeout(30):  # it gets the slot once the pause is over
        await request()


async def test_warnings_are_folded_and_cut_to_fit(admin, space):
    about, events = Subject("v1", "Pod", space.namespace, "x" * 253, "uid"), Recorder(admin, "test")
    assert [events.warning(about, "Odd", "é" * 2000) for _ in range(3)] == [True, False, False]
    assert sum(events.warning(about, "Odd", str(n)) for n in range(100)) == 24
    async with running(events.run()):
        await events.flush(30)
    assert {len(each["message"].encode()) for each in await space.list(EVENTS)} == {1024, 1, 2}


async def test_a_full_queue_drops_normal_events_first_and_counts_them(admin, space):
    def dropped():
        return REGISTRY.get_sample_value("podmuster_events_dropped_total", {"type": "Normal"}) or 0

    about, events, before = (
        Subject("v1", "Pod", space.namespace, "a", "uid"),
        Recorder(admin, "test", max_queued=2),
        dropped(),
    )
    events.warning(about, "First", "m")
    events.normal(about, "Second", "m")
    events.warning(about, "Third", "m")
    async with running(events.run()):
        await events.flush(30)
    assert {each["reason"] for each in await space.list(EVENTS)} == {"First", "Third"}
    assert dropped() == before + 1


async def test_a_namespace_over_its_limit_of_events_holds_up_no_other(plane, proxy, space):
    refusals = proxy.add("^POST .*/namespaces/default/events", status=429, retry_after=3600)
    async with connect(proxy.credentials(plane.token)) as client:
        events = Recorder(client, "test", writers=1)
        for number in range(20):
            events.normal(Subject("v1", "Pod", "default", f"p{number}", "uid"), "Bound", "m")
        async with running(events.run()):
            await eventually(lambda: refusals.hits == 20)
            events.normal(Subject("v1", "Pod", space.namespace, "a", "uid"), "Bound", "m")
            await eventually(lambda: space.list(EVENTS))
    assert refusals.hits == 20


def candidate(client, space, leaders, name):
    async def duty(guarded):
        leaders[name] = guarded
        try:
            await asyncio.Event().wait()
        finally:
            del leaders[name]

    return asyncio.create_task(Election(client, (space.namespace, "lease"), QUICK).run(duty))


async def test_a_leader_that_stops_hands_over_by_releasing_the_lease(admin, space):
    leaders = {}
    first = candidate(admin, space, leaders, "first")
    await eventually(lambda: list(leaders) == ["first"])
    first.cancel()
    await asyncio.wait([first])
    assert (await space.get(LEASES, "lease"))["spec"]["holderIdentity"] == ""


async def test_a_leader_that_cannot_renew_stops_first_and_can_write_no_more(plane, admin, space, proxy):
    leaders = {}
    async with connect(proxy.credentials(plane.token)) as client:
        tasks = [candidate(client, space, leaders, "first")]
        deposed = await eventually(lambda: leaders.get("first"))
        tasks.append(candidate(admin, space, leaders, "second"))
        proxy.add("/leases", status=500)
        await eventually(lambda: "second" in leaders)
        assert list(leaders) == ["second"]
        with pytest.raises(Unreachable, match="no longer holds"):
            await deposed.create(CONFIG_MAPS, {"metadata": {"namespace": space.namespace, "name": "late"}})
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


@given(st.text(max_size=300), st.text(max_size=300))
def test_fitted_names_are_valid_and_stable_and_differ_for_texts_that_both_need_fitting(one, other):
    for fit, is_valid in ((names.fit_label, names.is_dns_label), (names.fit_subdomain, names.is_dns_subdomain)):
        assert is_valid(fit(one))
        assert (fit(one) == one) == is_valid(one)
        # A valid text is left as it is, so it can equal what an invalid one is turned into.
        if one != other and is_valid(one) == is_valid(other):
            assert fit(one) != fit(other)


@pytest.mark.parametrize("text", ["a\n", "é", "A", "-a", "a" * 64, ""])
def test_what_is_no_dns_label(text):
    assert not names.is_dns_label(text)


async def test_a_lost_lease_frees_the_state_of_its_term(plane, proxy, space):
    class State:
        async def handle(self, _key):
            pass

    terms = []

    async def duty(_):
        state = State()
        state.queue = WorkQueue("test", state.handle, workers=1)
        terms.append(weakref.ref(state))
        await state.queue.run()

    gc.disable()  # a daemon's full collections are rare
    try:
        async with connect(proxy.credentials(plane.token)) as client:
            election = Election(
                client, (space.namespace, "lease"), LeaseTiming(lease=1, renew_deadline=0.5, retry=0.05)
            )
            async with running(election.run(duty)):
                await eventually(lambda: terms)
                proxy.add("leases", status=503)
                await eventually(lambda: terms[0]() is None)
    finally:
        gc.enable()


@given(st.dictionaries(st.text(max_size=6), st.integers(), max_size=6))
def test_a_compacted_dict_is_equal_keeps_its_order_and_shares_no_value(fields):
    first, second, third = (compact(dict(fields)) for _ in range(3))
    second["added"] = 1
    assert list(first.items()) == list(third.items()) == list(fields.items())


def test_dicts_with_the_same_keys_get_smaller():
    fields = dict.fromkeys(("name", "namespace", "uid", "resourceVersion", "labels", "annotations"), "")
    *_, last = (compact(dict(fields)) for _ in range(3))
    assert sys.getsizeof(last) < sys.getsizeof(fields) * 0.6


@pytest.mark.parametrize(
    ("operator", "values", "admitted"),
    [
        ("Gt", ["8"], ["10"]),
        ("Lt", ["8"], ["4"]),
        ("Gt", [], []),
        ("NotIn", ["4"], ["10", "many", None]),
        ("DoesNotExist", [], [None]),
    ],
)
def test_which_nodes_a_selector_admits(operator, values, admitted):
    selector = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpus", "operator": operator, "values": values}]}]}
    labels = {value: {"gpus": value} if value else {} for value in ("4", "10", "many", None)}
    assert [value for value in labels if selects_node(selector, "node", labels[value])] == admitted
