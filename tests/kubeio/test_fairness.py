"""One namespace's work, however much or slow, must leave room for another's."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from kubeio.events import Recorder, Subject
from kubeio.fair_queue import FairQueue
from kubeio.resources import EVENTS
from kubeio.tasks import running
from kubeio.throttle import Throttle
from kubeio.workqueue import Postponed, WorkQueue
from tests.support.cluster import eventually


def drained(items):
    """Each item's first letter is its namespace, and its second its workload."""
    queue = FairQueue()
    for item in items:
        queue.put(item, (item[0], item[1]))
    return [queue.pop() for _ in range(len(queue))]


def test_namespaces_take_turns_and_so_do_the_workloads_in_each():
    assert drained(["ax1", "ax2", "ax3", "ay1", "bx1", "bx2"]) == ["ax1", "bx1", "ay1", "bx2", "ax2", "ax3"]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.integers())))
def test_no_item_is_lost_and_each_flow_keeps_its_order(items):
    assert sorted(drained(items), key=lambda item: item[:2]) == sorted(items, key=lambda item: item[:2])


async def test_a_namespace_whose_work_hangs_leaves_a_worker_for_the_others():
    started = []

    async def handle(key):
        started.append(key)
        if key[0] == "hangs":
            await asyncio.Event().wait()

    queue = WorkQueue("test", handle, workers=4, flow_of=lambda key: (key[0], ""))
    async with running(queue.run()):
        for number in range(10):
            queue.add(("hangs", number))
        await eventually(lambda: len(started) == 4)
        for number in range(3):
            queue.add(("sound", number))
        await eventually(lambda: len(started) == 7)
    assert [namespace for namespace, _ in started] == ["hangs"] * 4 + ["sound"] * 3


async def test_a_postponed_key_holds_no_worker_and_runs_again_afterwards(logged):
    done, read = [], asyncio.get_running_loop().create_future()

    async def handle(key):
        if key != "sound" and not read.done():
            raise Postponed(read)
        done.append(key)

    queue = WorkQueue("test", handle, workers=1)
    for key in ("a", "b", "sound"):
        queue.add(key)
    async with running(queue.run()):
        await eventually(lambda: done == ["sound"])
        assert queue.busy
        read.set_result(None)
        await eventually(lambda: queue.at_rest)
    assert (done, logged) == (["sound", "a", "b"], [])


async def test_a_request_that_hangs_gives_up_its_slot_once():
    throttle, entered = Throttle(in_flight=1), []

    async def request(name):
        async with throttle.slot(hung_after=3600):
            entered.append(name)

    async with throttle.slot(hung_after=0.01), asyncio.timeout(30):
        await request("beside the hung one")
    async with throttle.slot(hung_after=3600):
        late = asyncio.create_task(request("late"))
        await asyncio.sleep(0)  # with a slot too many, it would enter now
        assert entered == ["beside the hung one"]
    await late


async def test_a_flood_of_warnings_pushes_out_only_its_own_namespaces(admin, space):
    events = Recorder(admin, "test", max_queued=3)
    events.warning(Subject("v1", "Pod", space.namespace, "a", "uid"), "Quiet", "m")
    for number in range(10):
        events.warning(Subject("v1", "Pod", "absent", "b", str(number)), "Loud", "m")
    async with running(events.run()):
        await events.flush(30)
    assert [each["reason"] for each in await space.list(EVENTS)] == ["Quiet"]
