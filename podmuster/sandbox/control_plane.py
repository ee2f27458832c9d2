"""Real etcd, kube-apiserver and kube-controller-manager on loopback, and whatever else is started beside them."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from kubeio.access import Access
from kubeio.client import Client, connect
from kubeio.credentials import Credentials
from kubeio.errors import ApiError, ConfigurationError
from podmuster.sandbox.programs import control_plane_programs
from webhook_certs.pki import new_authority, new_leaf

T = TypeVar("T")

START_SECONDS = 90
_handed_out: set[int] = set()


def free_port() -> int:
    """One below the range that the kernel gives to outgoing connections, which could take it before it is used."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _handed_out:
                _handed_out.add(port)
                return port


async def until(what: str, probe: Callable[[], Awaitable[T | None]], seconds: float = 30) -> T:
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := await probe()):
        if time.monotonic() > deadline:
            raise ConfigurationError(f"this did not happen within {seconds:g} s: {what}")
        await asyncio.sleep(0.05)
    return result


class ControlPlane:
    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder = folder
        self.programs = programs
        self.url = f"https://127.0.0.1:{free_port()}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.token = secrets.token_hex(16)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.metrics_ports: dict[str, int] = {}
        self.admin_kubeconfig = self.kubeconfig("admin", self.token)

    def credentials(self, token: str | None = None) -> Credentials:
        return Credentials(lambda: Access(self.url, f"Bearer {token or self.token}", str(self.folder / "ca.crt")))

    def kubeconfig(self, user: str, token: str, server: str | None = None) -> Path:
        path = self.folder / f"{user}.kubeconfig"
        cluster = {"server": server or self.url, "certificate-authority": str(self.folder / "ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
        }
        path.write_text(json.dumps(config))
        return path

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def spawn(
        self, name: str, command: Sequence[object], env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        # In a session of its own, so that Ctrl-C reaches only us and things stop in order.
        with self.log(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | dict(env or {}),
                cwd=self.folder,
                start_new_session=True,
            )
        return self.processes[name]

    def kill(self, name: str) -> None:
        process = self.processes.pop(name)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def check(self) -> None:
        """Raises if anything that was started has ended."""
        for name, process in self.processes.items():
            if process.poll() is not None:
                last = self.log(name).read_text(errors="replace").strip().rpartition("\n")[2]
                raise ConfigurationError(f"{name} ended with status {process.returncode}: {last[-400:]}")

    def start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        urls = {
            "listen-client": self.etcd_url,
            "advertise-client": self.etcd_url,
            "listen-peer": peer,
            "initial-advertise-peer": peer,
        }
        flags = [f"--{name}-urls={url}" for name, url in urls.items()]
        self.spawn(
            "etcd",
            [self.programs / "etcd", f"--data-dir={self.folder}/etcd", f"--initial-cluster=default={peer}", *flags],
        )

    async def start_api_server(self, client: Client, *more: str) -> None:
        folder = self.folder
        self.spawn("kube-apiserver", [
            self.programs / "kube-apiserver", f"--etcd-servers={self.etcd_url}",
            f"--secure-port={self.url.rpartition(':')[2]}", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-aggregator-routing",  # so that it never dials a Service's address, which nothing here routes
            f"--tls-cert-file={folder}/server.crt", f"--tls-private-key-file={folder}/server.key",
            f"--token-auth-file={folder}/tokens", "--authorization-mode=RBAC",
            f"--service-account-key-file={folder}/server.crt",
            f"--service-account-signing-key-file={folder}/server.key",
            "--service-account-issuer=https://sandbox.invalid",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition", *more,
        ])  # fmt: skip

        async def is_ready() -> bool:
            self.check()
            with contextlib.suppress(ApiError):
                return await client.text("/readyz") == "ok"
            return False

        await until("kube-apiserver is ready", is_ready, START_SECONDS)

    def start_controllers(
        self, names: str = "job,cronjob,deployment,replicaset,statefulset,garbagecollector,namespace"
    ) -> None:
        self.spawn("kube-controller-manager", [
            self.programs / "kube-controller-manager", f"--kubeconfig={self.admin_kubeconfig}", "--secure-port=0",
            "--leader-elect=false", f"--controllers={names}", "--kube-api-qps=500", "--kube-api-burst=1000",
        ])  # fmt: skip

    def write_keys(self) -> None:
        now, lifetime = datetime.now(UTC), timedelta(days=365)
        authority = new_authority(now, lifetime)
        server = new_leaf(authority, ["127.0.0.1"], now, lifetime)
        (self.folder / "ca.crt").write_bytes(authority.certificate_pem)
        (self.folder / "server.crt").write_bytes(server.certificate_pem)
        (self.folder / "server.key").write_bytes(server.key_pem)
        (self.folder / "tokens").write_text(f"{self.token},admin,admin,system:masters\n")


@contextlib.asynccontextmanager
async def control_plane(*api_server_flags: str) -> AsyncIterator[tuple[ControlPlane, Client]]:
    """A running control plane and its administrator's client. Nothing of it is left afterwards."""
    programs = await control_plane_programs()
    with tempfile.TemporaryDirectory(prefix="podmuster-", dir=_fast_folder()) as folder:
        plane = ControlPlane(Path(folder), programs)
        plane.write_keys()
        try:
            async with connect(plane.credentials()) as client:
                plane.start_etcd()
                await plane.start_api_server(client, *api_server_flags)
                yield plane, client.urgent()
        finally:
            for name in reversed(list(plane.processes)):
                plane.kill(name)


def _fast_folder() -> str | None:
    """In memory if there is room, as etcd syncs every write. A container's 64 MiB is too little."""
    with contextlib.suppress(OSError):
        space = os.statvfs("/dev/shm")  # noqa: S108
        if space.f_bavail * space.f_frsize > 1 << 30 and os.access("/dev/shm", os.W_OK):  # noqa: S108
            return "/dev/shm"  # noqa: S108
    return None
