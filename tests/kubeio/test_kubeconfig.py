import asyncio
import json
import os
import sys

import pytest
import yaml
from yarl import URL

from kubeio.client import connect
from kubeio.credentials import Credentials
from kubeio.errors import ConfigurationError, Forbidden, Unreachable
from kubeio.proxies import proxy_for
from kubeio.resources import CONFIG_MAPS
from podmuster import cli
from podmuster.commands.sandbox import linked_kubeconfig
from tests.support.commands import run

PROXY = "http://proxy.example:3128"


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def write(path, *names, current=None, cluster=None, user=None):
    """A kubeconfig with a cluster, a user and a context for each name. The first is current."""
    config = {
        "current-context": names[0] if current is None else current,
        "clusters": [{"name": n, "cluster": {"server": f"https://{n}.example"} | (cluster or {})} for n in names],
        "users": [{"name": n, "user": user or {"token": f"of-{n}"}} for n in names],
        "contexts": [{"name": n, "context": {"cluster": n, "user": n}} for n in names],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return str(path)


def real(plane, trusted="ca.crt"):
    return {"server": plane.url, "certificate-authority": str(plane.folder / trusted)}


def test_the_first_file_to_give_a_value_wins(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    unset = write(tmp_path / "unset", "other", current="")
    first, second = write(tmp_path / "a", "dev"), write(tmp_path / "b", "prod", "dev", user={"token": "second"})
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/empty::{tmp_path}/missing:{unset}:{first}:{second}")
    access = Credentials.find().access
    assert (access.server, access.authorization) == ("https://dev.example", "Bearer of-dev")
    assert Credentials.find(context="prod").access.server == "https://prod.example"


def test_the_flag_may_name_a_file_with_a_colon(tmp_path):
    assert Credentials.find(write(tmp_path / "arn:aws:eks", "dev")).access.server == "https://dev.example"


@pytest.mark.parametrize("user", [{"tokenFile": "token"}, {"tokenFile": "token", "token": "old"}])
def test_a_token_file_is_beside_its_kubeconfig_and_may_end_in_a_newline(tmp_path, user):
    path = write(tmp_path / "folder/config", "dev", user=user)
    (tmp_path / "folder/token").write_text("secret\r\n")
    assert Credentials.find(path).access.authorization == "Bearer secret"


@pytest.mark.parametrize(
    ("cluster", "is_sent"),
    [
        ({"server": "http://dev.example"}, False),
        ({"server": "http://127.0.0.1:8001"}, True),
        ({"server": "http://127.0.0.1:8001", "proxy-url": PROXY}, False),
        ({"server": "https://dev.example", "proxy-url": PROXY}, True),
    ],
)
def test_a_token_never_crosses_a_network_in_plain_text(tmp_path, cluster, is_sent):
    assert bool(Credentials.find(write(tmp_path / "config", "dev", cluster=cluster)).access.authorization) is is_sent


def test_an_oidc_refresh_token_is_left_for_kubectl(tmp_path):
    expired = "e30.eyJleHAiOjF9.e30"
    config = {"id-token": expired, "refresh-token": "once", "idp-issuer-url": "https://127.0.0.1:1", "client-id": "a"}
    path = write(tmp_path / "config", "dev", user={"auth-provider": {"name": "oidc", "config": config}})
    assert Credentials.find(path).access.authorization == f"Bearer {expired}"


def test_a_plugin_is_beside_the_file_that_has_its_user(tmp_path, monkeypatch):
    version = "client.authentication.k8s.io/v1"
    users = write(tmp_path / "users/config", "dev", user={"exec": {"apiVersion": version, "command": "./login"}})
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "fresh"}}
    (tmp_path / "users/login").write_text(f"#!/bin/sh\necho '{json.dumps(answer)}'")
    (tmp_path / "users/login").chmod(0o700)
    (tmp_path / "clusters").write_text("clusters: [{name: dev, cluster: {server: 'https://first.example'}}]")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/clusters:{users}")
    access = Credentials.find().access
    assert (access.server, access.authorization) == ("https://first.example", "Bearer fresh")


async def test_a_process_keeps_its_context_and_takes_its_new_token(tmp_path):
    credentials = Credentials.find(write(tmp_path / "config", "dev", "prod"))
    write(tmp_path / "config", "prod", "dev", user={"token": "renewed"})
    await credentials.refresh()
    assert (credentials.access.server, credentials.access.authorization) == ("https://dev.example", "Bearer renewed")


@pytest.mark.parametrize("name", ["dev", "prod"])
async def test_a_process_does_not_follow_its_file_to_another_cluster(tmp_path, logged, name):
    credentials = Credentials.find(write(tmp_path / "config", "dev"))
    before = credentials.access
    write(tmp_path / "config", name, cluster={"server": "https://prod.example"}, user={"token": "of-prod"})
    await credentials.refresh()
    assert (credentials.access, [line["event"] for line in logged]) == (before, ["credentials.stale"])


@pytest.mark.parametrize(
    ("names", "fields", "words"),
    [
        (["a", "b"], {"current": ""}, "no current-context; give --context one of a, b"),
        (["a"], {"current": "c"}, "no context 'c'; give --context one of a"),
        (["a", "a"], {}, "two clusters have the name 'a'"),
        (["a"], {"cluster": {"server": "a.example:6443"}}, "https://HOST:PORT"),
        (["a"], {"cluster": {"insecure-skip-tls-verify": "false"}}, "Expected `bool`"),
        (["a"], {"cluster": {"proxy-url": "socks5://me:secret@b:1080"}}, "socks5://b:1080 is not supported"),
        (["a"], {"user": {"as-groups": ["g"]}}, "add `as`"),
        (["a"], {"user": {"as": "a\nb"}}, "control character"),
    ],
)
def test_a_faulty_kubeconfig_is_refused_with_its_cause(tmp_path, names, fields, words):
    with pytest.raises(ConfigurationError, match=words):
        Credentials.find(write(tmp_path / "config", *names, **fields))


async def test_impersonation_gives_the_other_users_rights(plane, tmp_path):
    other = {"as": "jo", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme.io/team": ["x", "y"]}}
    path = write(tmp_path / "config", "dev", cluster=real(plane), user={"token": plane.token, **other})
    async with connect(Credentials.find(path)) as client:
        review = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        with pytest.raises(Forbidden, match='User "jo"'):
            await client.list(CONFIG_MAPS, "default")
    groups = ["a", "b", "system:authenticated"]
    seen = {"username": "jo", "uid": "7", "groups": groups, "extra": {"acme.io/team": ["x", "y"]}}
    assert review["status"]["userInfo"] == seen


async def test_the_trusted_certificate_need_not_be_a_root(plane, tmp_path):
    path = write(tmp_path / "config", "dev", cluster=real(plane, "server.crt"), user={"token": plane.token})
    async with connect(Credentials.find(path)) as client:
        assert await client.text("/readyz") == "ok"


@pytest.mark.parametrize(
    ("server", "no_proxy", "is_direct"),
    [
        ("api.corp.example", "", False),
        ("api.corp.example", "other.example, Corp.Example", True),
        ("api.corp.example", "*.corp.example", True),
        ("corp.example", ".corp.example", False),
        ("mycorp.example", "corp.example", False),
        ("corp.example:6443", "corp.example:6443", True),
        ("corp.example:6443", "corp.example:443", False),
        ("corp.example", "a,*", True),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("11.1.2.3", "10.0.0.0/8,fd00::/8", False),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("127.0.0.1", "", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, server, no_proxy, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(URL(f"https://{server}"), None) == (None if is_direct else PROXY)
    assert proxy_for(URL(f"https://{server}"), "http://own.example") == "http://own.example"


def test_a_kubeconfigs_server_may_be_in_no_proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", "dev.example")
    path = write(tmp_path / "config", "dev", "prod")
    assert [Credentials.find(path, name).access.proxy for name in ("dev", "prod")] == [None, PROXY]


async def test_a_proxys_refusal_does_not_show_its_password(tmp_path):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 Who\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        url = f"http://me:secret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        async with connect(Credentials.find(write(tmp_path / "config", "dev", cluster={"proxy-url": url}))) as client:
            with pytest.raises(Unreachable, match=r"dev.example: the proxy answered 407 Who$"):
                await client.text("/readyz")


def test_every_command_takes_a_context():
    for name in cli.COMMANDS:
        assert "--context" in {flag for each in cli.podmuster.get_command(None, name).params for flag in each.opts}


async def test_a_command_uses_the_context_that_it_is_given(plane, tmp_path):
    path = write(tmp_path / "config", "dev", current="gone", cluster=real(plane), user={"token": plane.token})
    arguments = ["gpus", "--kubeconfig", path, "--context", "dev"]
    assert not await asyncio.to_thread(cli.podmuster.main, arguments, standalone_mode=False)


def test_the_sandbox_names_its_context_as_asked(plane, tmp_path):
    with linked_kubeconfig(tmp_path / "config", "mine") as publish:
        assert Credentials.find(str(publish(plane.admin_kubeconfig)), "mine").access.server == plane.url


async def test_a_service_account_is_read_without_the_kubernetes_package():
    program = """
import sys
from kubeio import access, credentials
credentials.in_cluster = lambda: access.Access("https://127.0.0.1")
credentials.Credentials.find()
assert "kubernetes" not in sys.modules"""
    await run(sys.executable, "-c", program, env={"KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}, check=True)
