import asyncio
import contextlib
import json
import sys
from datetime import UTC, datetime

import pytest

from kubeio import client as client_module
from kubeio import credentials
from kubeio.client import connect
from kubeio.clock import micro_time
from kubeio.credentials import Credentials
from kubeio.discovery import Discovery
from kubeio.errors import AlreadyExists, ApiError, ConfigurationError, Conflict, NotServed, Unreachable
from kubeio.resources import CONFIG_MAPS, Gvk, Resource, key_of
from kubeio.throttle import Throttle
from kubeio.timings import Timings
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds
from tests.support.cluster import eventually, name_of, uid_of
from tests.support.objects import config_map


@pytest.fixture
async def client(plane, proxy):
    async with connect(proxy.credentials(plane.token), Timings(max_retry_after=0.001)) as client:
        yield client


async def test_a_list_is_paged_and_its_items_get_their_kind(client, space, proxy):
    await space.create_all(config_map(f"map-{n}") for n in range(5))
    listed = await client.list(CONFIG_MAPS, space.namespace, {"limit": "2"})
    assert [(name_of(each), each["kind"]) for each in listed] == [(f"map-{n}", "ConfigMap") for n in range(5)]
    assert len(proxy.matching("limit=2")) == 3


async def test_a_missing_object_is_told_from_a_missing_resource(client, space):
    assert await client.get(CONFIG_MAPS, (space.namespace, "absent")) is None
    with pytest.raises(NotServed):
        await client.get(Resource(Gvk("absent.example", "v1", "Thing"), "things"), (space.namespace, "a"))


@pytest.mark.parametrize("name", ["", "..", "a/../../secrets/b", "%2e%2e"])
async def test_a_name_cannot_lead_to_another_path(client, proxy, name):
    assert await client.get(CONFIG_MAPS, ("default", name)) is None
    assert not proxy.seen


async def test_the_two_kinds_of_409_differ_and_a_namesake_is_spared(client, space):
    old = await space.create(config_map("a"))
    with pytest.raises(AlreadyExists):
        await space.create(config_map("a"))
    await space.delete(old)
    new = await space.create(config_map("a"))
    with pytest.raises(Conflict):
        await client.patch(CONFIG_MAPS, key_of(old), {"metadata": {"uid": uid_of(old), "labels": {"a": "b"}}})
    assert await client.delete(CONFIG_MAPS, key_of(old), uid_of(old)) is None
    assert await space.read(new) == new


async def test_retry_after_is_obeyed_a_bounded_number_of_times(client, proxy):
    proxy.add("/version", status=503, retry_after=1, times=2)
    assert (await client.request("GET", "/version"))["major"] == "1"
    endless = proxy.add("/version", status=429)
    with pytest.raises(ApiError, match="429"):
        await client.request("GET", "/version")
    assert endless.hits == client_module.MAX_RETRIES + 1


async def test_an_error_body_need_not_be_json(client, proxy):
    proxy.add("/version", status=502, body="<html>Bad\ngateway</html>")
    with pytest.raises(ApiError, match="HTTP 502: <html>Bad gateway") as raised:
        await client.request("GET", "/version")
    assert raised.value.transient


async def test_a_lost_reply_is_an_error_although_the_write_happened(client, space, proxy):
    proxy.add("^POST", lose_reply=True)
    with pytest.raises(Unreachable):
        await client.create(CONFIG_MAPS, {"metadata": {"namespace": space.namespace, "name": "a"}})
    assert await space.get(CONFIG_MAPS, "a")


async def test_urgent_requests_do_not_queue_behind_background_ones(plane, proxy):
    stuck = proxy.add("/healthz", hold=asyncio.Event())
    async with connect(proxy.credentials(plane.token), throttle=Throttle(in_flight=2)) as client:
        background = asyncio.gather(*(client.text("/healthz") for _ in range(5)))
        await eventually(lambda: stuck.hits == 2)
        assert await client.urgent().request("GET", "/version")
        assert stuck.hits == 2
        proxy.heal()
        assert await background == ["ok"] * 5


async def test_a_rotated_token_is_picked_up_after_a_401(plane, tmp_path, monkeypatch):
    host, port = plane.url.removeprefix("https://").split(":")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", port)
    (tmp_path / "ca.crt").write_bytes((plane.folder / "ca.crt").read_bytes())
    (tmp_path / "token").write_text("expired")
    async with connect(Credentials(lambda: credentials.in_cluster(tmp_path))) as client:
        (tmp_path / "token").write_text(plane.token + "\n")
        assert await client.request("GET", "/api")


async def test_credentials_are_read_again_without_a_401(plane):
    reads = []
    rotating = Credentials(lambda: reads.append(1) or plane.credentials().access)
    async with connect(rotating, Timings(credentials_reread=0)) as client:
        assert await client.request("GET", "/api")
        await eventually(lambda: len(reads) == 2)


def test_an_ipv6_service_host_gets_brackets(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    (tmp_path / "token").write_text("t")
    assert credentials.in_cluster(tmp_path).server == "https://[::1]:443"


def kubeconfig_with_plugin(plane, folder, program):
    config = json.loads(plane.admin_kubeconfig.read_text())
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", program]}
    config["users"][0]["user"] = {"exec": plugin}
    (folder / "config").write_text(json.dumps(config))
    return str(folder / "config")


async def test_an_exec_plugin_gives_the_token(plane, tmp_path):
    answer = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": plane.token},
    }
    async with connect(
        Credentials.find(kubeconfig_with_plugin(plane, tmp_path, f"print({json.dumps(answer)!r})"))
    ) as client:
        assert await client.list(CONFIG_MAPS, "kube-system")


def test_a_failed_exec_plugin_is_named(plane, tmp_path):
    with pytest.raises(ConfigurationError, match=r"credential plugin.*log in first"):
        Credentials.find(kubeconfig_with_plugin(plane, tmp_path, "raise SystemExit('log in first')"))


@pytest.mark.parametrize(
    ("asked", "version", "plural", "namespaced"),
    [
        (Gvk("batch", "v1", "Job"), "v1", "jobs", True),
        (Gvk("batch", "v1beta1", "CronJob"), "v1", "cronjobs", True),
        (Gvk("", "v1", "Endpoints"), "v1", "endpoints", True),
        (Gvk("scheduling.run.ai", "*", "Queue"), "v2", "queues", False),
    ],
)
async def test_discovery_gives_plural_and_scope_and_falls_back_on_the_version(
    client, asked, version, plural, namespaced
):
    assert await Discovery(client).resolve(asked) == Resource(asked._replace(version=version), plural, namespaced)


async def test_a_missing_crd_is_remembered_only_briefly(client, admin):
    discovery, late = Discovery(client), Gvk("late.example", "v1", "Goose")
    with pytest.raises(NotServed):
        await discovery.resolve(late)
    await install_crds(admin, [crd("late.example", "Goose", "geese", ["v1"])])

    async def found():
        (result,) = await asyncio.gather(discovery.resolve(late), return_exceptions=True)
        return getattr(result, "plural", "") == "geese"

    await eventually(found)


async def test_a_broken_group_is_unknown_and_not_absent(client, proxy):
    proxy.add("/apis/batch", status=503)
    with pytest.raises(ApiError) as raised:
        await Discovery(client).resolve(Gvk("batch", "v1", "Job"))
    assert not isinstance(raised.value, NotServed)
    assert await Discovery(client).resolve(Gvk("apps", "v1", "Deployment"))


def test_a_whole_second_keeps_its_six_digits():
    assert micro_time(datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)) == "2030-01-02T03:04:05.000000Z"


@pytest.mark.parametrize(
    ("follows_outage", "readyz", "status"), [(True, 500, 503), (True, 403, 503), (True, 0, 403), (False, 500, 403)]
)
async def test_a_403_is_not_believed_from_an_api_server_that_is_starting(client, proxy, follows_outage, readyz, status):
    proxy.add("/readyz", status=readyz)
    proxy.add("configmaps/a", lose_reply=follows_outage)
    proxy.add("configmaps/b", status=403)
    with contextlib.suppress(Unreachable):
        await client.get(CONFIG_MAPS, ("default", "a"))
    with pytest.raises(ApiError) as refusal:
        await client.urgent().get(CONFIG_MAPS, ("default", "b"))
    assert (refusal.value.status, refusal.value.transient) == (status, status == 503)
