"""A control plane of its own for each measurement, and a meter on the program under test."""

import asyncio
import contextlib
import json
import shlex
import tempfile
import time
from pathlib import Path

import psutil

from podmuster import logs, roles
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port, until
from tests.support.cluster import Space

AUDITED = [f"system:serviceaccount:{setup.NAMESPACE}:{name}" for name in ("subject", roles.GROUPER, roles.BINDER)]
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "verbs": ["watch"]},
        {"level": "None", "resources": [{"group": "coordination.k8s.io"}]},
        {"level": "Metadata", "users": AUDITED},
        {"level": "None"},
    ],
}


async def side_by_side(work, items, width=32):
    items, results = iter(enumerate(items)), {}

    async def worker():
        for position, item in items:
            results[position] = await work(item)

    await asyncio.gather(*(worker() for _ in range(width)))
    return [results[position] for position in sorted(results)]


class Bench:
    def __init__(self, plane, admin, audit_log, api_server_flags):
        self.plane, self.admin, self.space = plane, admin, Space(admin, "default")
        self.port, self.webhook_port = None, free_port()
        self.api_server_flags = api_server_flags
        self._audit_log = audit_log

    async def start(self, daemon, peer=None):
        """Starts podmuster's `daemon`, or a peer's command line, in which {kubeconfig} and {port} are filled in."""
        kubeconfig = self.plane.kubeconfig("subject", await setup.account_token(self.admin, "subject"))
        if peer:
            command = shlex.split(peer.format(kubeconfig=kubeconfig, port=free_port()))
            self.plane.spawn("subject", command, {"KUBECONFIG": str(kubeconfig)})  # never the user's own cluster
            return
        flags = setup.webhook_at(self.webhook_port) if daemon == "grouper" else []
        self.port = await setup.start_daemon(self.plane, "subject", setup.podmuster(daemon, *flags), kubeconfig)
        if daemon == "grouper":
            await until("the webhook is called", lambda: setup.is_admitting(self.admin))

    def requests(self):
        """The audit record of each request of the program so far, watches and Leases aside."""
        return [json.loads(line) for line in self._audit_log.read_text().split("\n")[:-1]]

    def usage(self):
        """Seconds of CPU, and MiB resident."""
        if "subject" not in self.plane.processes:
            return 0, 0
        process = psutil.Process(self.plane.processes["subject"].pid)
        family = [process, *process.children(recursive=True)]
        return sum(sum(each.cpu_times()[:2]) for each in family), sum(each.memory_info().rss for each in family) >> 20

    async def quiet(self):
        size = None
        while size != (size := self._audit_log.stat().st_size):  # noqa: ASYNC110
            await asyncio.sleep(2)

    @contextlib.asynccontextmanager
    async def metered(self, pods):
        """Fills in what the block cost, counting the work that trails it."""
        figures, requests, (cpu, _), began = {}, len(self.requests()), self.usage(), time.monotonic()
        yield figures
        figures["seconds"] = round(time.monotonic() - began, 2)
        await self.quiet()
        figures["requests_a_pod"] = round((len(self.requests()) - requests) / pods, 3)
        figures["cpu_ms_a_pod"], figures["mib"] = round((self.usage()[0] - cpu) * 1000 / pods, 2), self.usage()[1]


@contextlib.asynccontextmanager
async def new_bench(*api_server_flags):
    logs.configure(level="error")
    with tempfile.TemporaryDirectory() as folder:
        policy, audit_log = Path(folder, "policy.json"), Path(folder, "audit.log")
        policy.write_text(json.dumps(AUDIT_POLICY))
        audit_log.touch()
        flags = f"--audit-policy-file={policy}", f"--audit-log-path={audit_log}", "--audit-log-maxsize=4000"
        async with control_plane(*flags, *api_server_flags) as (plane, admin):
            await setup.install(admin)
            # Every program gets the same rights, as a peer's role is unknown.
            everything = roles.granted("subject", None, [roles.rule("*", ["*"], ["*"])], (setup.NAMESPACE, "subject"))
            await setup.create_all(
                admin, [setup.manifest("v1", "ServiceAccount", "subject"), *everything], setup.NAMESPACE
            )
            yield Bench(plane, admin, audit_log, (*flags, *api_server_flags))
