import asyncio
import itertools
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from kubeio import decoding
from kubeio.cache import Cache
from kubeio.client import connect
from kubeio.decoding import EventStream
from kubeio.errors import ApiError, Expired
from kubeio.resources import CONFIG_MAPS, key_of
from kubeio.tasks import running
from kubeio.timings import Timings
from tests.support.cluster import eventually, uid_of
from tests.support.objects import config_map, workload

LISTS = r"^GET .*/configmaps\?(?!limit=1$)"
"""Not the one-object list by which a cache checks for a restore."""


@pytest.fixture
def timings():
    return Timings()


@pytest.fixture
async def cache(plane, proxy, space, timings):
    """Keeps each ConfigMap's key `v`. `heard` is what its handler was told."""
    async with connect(proxy.credentials(plane.token), timings) as client:
        cache = Cache(client, CONFIG_MAPS, lambda raw: raw.get("data", {}).get("v"), namespace=space.namespace)
        cache.heard = []
        cache.on_change(lambda key, old, new: cache.heard.append((key[1], old, new)))
        watching = asyncio.create_task(cache.run())
        await eventually(lambda: bool(proxy.watches))
        yield cache
        watching.cancel()


async def test_only_changes_to_what_is_kept_are_heard(cache, space):
    made = await space.create(config_map("a", v="1"))
    await space.patch(made, {"data": {"other": "x"}})
    await space.patch(made, {"data": {"v": "2"}})
    await space.delete(made)
    await eventually(lambda: cache.heard == [("a", None, "1"), ("a", "1", "2"), ("a", "2", None)])


async def test_an_event_of_a_megabyte_gets_through(cache, space):
    made = await space.create(config_map("a", v="x" * 1_000_000))
    await eventually(lambda: len(cache.get(key_of(made)) or "") == 1_000_000)


@pytest.mark.parametrize("status", [0, 429, 500])
async def test_a_cut_or_refused_watch_resumes_without_a_list(cache, space, proxy, status):
    proxy.add("^WATCH", status=status, times=2)
    proxy.cut_watches()
    await space.create(config_map("a", v="1"))
    await eventually(lambda: cache.heard == [("a", None, "1")])
    assert len(proxy.matching(LISTS)) == 1


@pytest.mark.parametrize("timings", [Timings(watch_idle=0.05)])
async def test_a_silent_connection_is_replaced(cache, proxy):
    await eventually(lambda: len(proxy.matching("^WATCH.*allowWatchBookmarks=true")) > 3)
    assert len(proxy.matching(LISTS)) == 1


async def test_a_cache_that_is_ahead_of_a_restored_server_lists_again(cache, space, proxy, logged):
    lost = config_map("lost", v="1")
    lost["metadata"] |= {"namespace": space.namespace, "uid": "lost", "resourceVersion": str(10**9)}
    cache._apply_event("ADDED", lost)  # what the server had sent before it was restored
    proxy.add("^WATCH", status=503, times=1)
    proxy.cut_watches()
    await space.create(config_map("a", v="2"))
    await eventually(lambda: list(cache.values()) == ["2"])
    assert "cache.restored" in [line["event"] for line in logged]


async def test_a_relist_reports_what_went_and_what_was_replaced(cache, space, proxy):
    gone, replaced, _ = await space.create_all(config_map(name, v="1") for name in ("gone", "replaced", "kept"))
    await eventually(lambda: len(cache.heard) == 3)
    cache.heard.clear()
    proxy.add("^WATCH", status=410, times=1)
    proxy.add(LISTS, hold=asyncio.Event())
    proxy.cut_watches()
    await eventually(lambda: len(proxy.matching(LISTS)) == 2)
    await space.delete(gone)
    await space.delete(replaced)
    await space.create(config_map("replaced", v="1"))
    proxy.heal()
    await eventually(lambda: cache.heard == [("gone", "1", None), ("replaced", "1", None), ("replaced", None, "1")])


async def test_a_list_whose_token_expires_starts_again(plane, proxy, space):
    await space.create_all(config_map(name, v=name) for name in "abc")
    expired = proxy.add("continue=", status=410, times=1)
    async with connect(proxy.credentials(plane.token)) as client:
        cache = Cache(
            client, CONFIG_MAPS, lambda raw: raw["data"]["v"], namespace=space.namespace, query={"limit": "1"}
        )
        async with running(cache.run()):
            await cache.filled.wait()
            assert (sorted(cache.values()), expired.hits) == (["a", "b", "c"], 1)


async def test_a_late_watch_never_takes_back_what_a_reply_showed(cache, space, proxy):
    proxy.add("^WATCH", hold=asyncio.Event())
    kept, dropped = await space.create_all([config_map("kept", v="1"), config_map("dropped", v="1")])
    cache.absorb(await space.patch(kept, {"data": {"v": "2"}}))
    cache.absorb(dropped)
    await space.patch(dropped, {"data": {"v": "2"}})
    await space.delete(dropped)
    cache.forget(key_of(dropped), uid_of(dropped))
    await space.create(config_map("last", v="1"))
    proxy.heal()
    await eventually(lambda: ("last", None, "1") in cache.heard)
    assert cache.heard[:-1] == [("kept", None, "2"), ("dropped", None, "1"), ("dropped", "1", None)]


async def test_a_late_reply_does_not_bring_back_a_deleted_object(cache, space):
    made = await space.create(config_map("a", v="1"))
    await space.delete(made)
    await eventually(lambda: len(cache.heard) == 2)
    cache.absorb(made)
    assert cache.get(key_of(made)) is None


async def test_a_refused_cache_says_why_once_and_recovers(cache, proxy, logged):
    refusal = proxy.add("^WATCH", status=403)
    proxy.cut_watches()
    await eventually(lambda: refusal.hits >= 3)
    assert [line["cause"] for line in logged if line["event"] == "cache.failing"] == ["injected 403"]
    proxy.heal()
    await eventually(lambda: cache.problem is None)


def line(kind, body):
    return json.dumps({"type": kind, "object": body}).encode() + b"\n"


@given(st.lists(st.integers(0, 300), max_size=6))
def test_events_are_the_same_however_the_bytes_are_cut(cuts):
    sent = [
        ("ADDED", {"metadata": {"name": "é\n", "resourceVersion": "1"}}),
        ("BOOKMARK", {"metadata": {"resourceVersion": "2"}}),
    ]
    data, reader = b"".join(line(*each) for each in sent) + b'{"type": "ADD', EventStream()
    bounds = [0, *sorted(cuts), len(data)]
    assert [event for start, end in itertools.pairwise(bounds) for event in reader.feed(data[start:end])] == sent


@pytest.mark.parametrize(
    ("data", "relists"),
    [
        (line("ERROR", {"code": 410}), True),
        (line("ERROR", {"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}), True),
        (line("ERROR", {"code": 500}), False),
        (line("ERROR", {"code": "x"}), False),
        (line("ADDED", {}), True),
        (b"not json\n", True),
        (b'{"type":"ADDED","object":' + b'{"a":' * 5000 + b"\n", True),
        (b"x" * (decoding.MAX_EVENT_BYTES + 1), True),
    ],
    ids=range(8),
)
def test_which_errors_in_a_stream_mean_a_new_list(data, relists):
    with pytest.raises(ApiError) as raised:
        list(EventStream().feed(data))
    assert isinstance(raised.value, Expired) == relists


def is_failing(resource):
    return REGISTRY.get_sample_value("podmuster_cache_failing", {"resource": str(resource)})


async def test_a_fault_of_our_own_is_reported_and_the_cache_lists_again(cache, space, proxy, logged, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(EventStream, "feed", lambda *_: 1 / 0)
        await space.create(config_map("a", v="1"))
        await eventually(lambda: any("ZeroDivisionError" in line.get("cause", "") for line in logged))
    await space.create(config_map("b", v="2"))
    await eventually(lambda: sorted(cache.values()) == ["1", "2"] and not is_failing(CONFIG_MAPS))
    assert "cache.crashed" in [line["event"] for line in logged]
    logged.clear()


async def test_an_object_nested_too_deeply_for_python_fails_neither_the_list_nor_the_watch(plane, space, proxy):
    sound = workload("Simulation", "sound", {"size": 1})
    resource = await space.resource(sound)

    async def create_deep(name):
        body = json.dumps(workload("Simulation", name, {"deep": "DEEP", "size": 2, "text": '\\"[{'}))
        data = body.replace('"DEEP"', "[" * 9000 + "]" * 9000).encode()
        await space.client.request("POST", resource.path(space.namespace), msgspec.Raw(data))

    await create_deep("listed")
    async with connect(proxy.credentials(plane.token)) as client:
        cache = Cache(client, resource, lambda raw: raw["spec"]["size"], namespace=space.namespace)
        async with running(cache.run()):
            await cache.filled.wait()
            await create_deep("watched")
            await space.create(sound)
            await eventually(lambda: list(cache.values()) == [2, 2, 1])
    assert len(proxy.matching(r"^GET .*/simulations\?")) == 1
    await space.clear(resource)


async def test_a_sound_cache_does_not_hide_a_failing_one_and_one_that_ends_leaves_no_alert(plane, cache, space, proxy):
    proxy.add("namespaces/default/configmaps", status=403)
    async with connect(proxy.credentials(plane.token), Timings(watch_retry=3600, watch_retry_max=3600)) as client:
        refused = Cache(client, CONFIG_MAPS, dict, namespace="default")
        async with running(refused.run()):
            await refused.tried.wait()
            proxy.cut_watches()  # the sound cache reports again when its next watch opens
            await eventually(lambda: len(proxy.matching("^WATCH")) > 1)
            await space.create(config_map("a", v="1"))
            await eventually(lambda: cache.heard)
            assert is_failing(CONFIG_MAPS)
    assert not is_failing(CONFIG_MAPS)
