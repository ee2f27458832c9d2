"""Two groupers and two binders as real processes, with a stand-in for the Service in front of the groupers."""

import asyncio
import contextlib
import itertools
import json

from kubeio.resources import LEASES
from podmuster import roles
from podmuster.sandbox.control_plane import free_port
from podmuster.sandbox.setup import NAMESPACE, account_token, podmuster, start_daemon, webhook_at

NAMES = ("grouper-0", "grouper-1", "binder-0", "binder-1")


class Replicas:
    def __init__(self, plane, admin, server=None, lease_seconds=3, grouper_flags=()):
        self.plane, self.admin, self.server = plane, admin, server
        self.endpoints = {}
        """The webhook port of each grouper that is ready."""
        self._lease_seconds, self._grouper_flags = lease_seconds, grouper_flags
        self._service_port = free_port()
        self._turns = itertools.count()
        self._connections = set()

    @contextlib.asynccontextmanager
    async def running(self):
        service = await asyncio.start_server(self._forward, "127.0.0.1", self._service_port)
        try:
            await asyncio.gather(*map(self.start, NAMES))
            yield self
        finally:
            for name in self.plane.processes.keys() & set(NAMES):
                self.plane.kill(name)
            service.close()
            self.drop_connections()

    async def start(self, name):
        command, port = name.partition("-")[0], free_port()
        flags = ["--leader-elect", f"--leader-elect-lease-seconds={self._lease_seconds}"]
        if command == "grouper":
            flags += [
                "--gpu-sharing-enabled",
                "--ca-overlap-seconds=2",
                "--drain-seconds=0.5",
                *webhook_at(port, self._service_port),
                *self._grouper_flags,
            ]
        token = await account_token(self.admin, roles.GROUPER if command == "grouper" else roles.BINDER)
        await start_daemon(
            self.plane, name, podmuster(command, *flags), self.plane.kubeconfig(name, token, self.server)
        )
        if command == "grouper":
            self.endpoints[name] = port

    def kill(self, name):
        self.endpoints.pop(name, None)
        self.plane.kill(name)

    async def stop(self, name):
        """With SIGTERM. Returns the exit status."""
        process = self.plane.processes.pop(name)
        process.terminate()
        self.endpoints.pop(name, None)
        return await asyncio.to_thread(process.wait, 30)

    def logged(self, event, names=NAMES):
        lines = (line for name in names for line in self.plane.log(name).read_text().splitlines())
        return [entry for line in lines if f'"event":"{event}"' in line and (entry := json.loads(line))]

    async def leader(self, command):
        holder = (
            (await self.admin.get(LEASES, (NAMESPACE, f"podmuster-{command}")) or {})
            .get("spec", {})
            .get("holderIdentity")
        )
        ours = (name for name in NAMES if name.startswith(command))
        return next(
            (
                name
                for name in ours
                if any(each["identity"] == holder for each in self.logged("lease.acquired", [name]))
            ),
            False,
        )

    def drop_connections(self):
        """Open connections would hide a certificate that the API server does not trust."""
        for writer in list(self._connections):
            writer.close()

    async def _forward(self, reader, writer):
        async def copy(source, sink):
            with contextlib.suppress(ConnectionError), contextlib.closing(sink):
                while data := await source.read(1 << 16):
                    sink.write(data)

        self._connections.add(writer)
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            if ports := list(self.endpoints.values()):
                from_grouper, to_grouper = await asyncio.open_connection(
                    "127.0.0.1", ports[next(self._turns) % len(ports)]
                )
                await asyncio.gather(copy(reader, to_grouper), copy(from_grouper, writer))
        self._connections.discard(writer)
