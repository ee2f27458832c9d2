"""KAI's side of the cluster: what its chart would install, and its scheduler or else the sandbox's placement."""

import asyncio
import sys

from kubeio.client import connect
from kubeio.credentials import Credentials
from podmuster.sandbox.crds import scheduler_crds
from podmuster.sandbox.placement import Placement
from podmuster.sandbox.setup import PRIORITIES, create_all, install_crds, manifest
from tests.node.cluster.programs import Daemon
from tests.node.machine.inside import NODE

QUEUE = "default-queue"
UNLIMITED = {name: {"quota": -1, "limit": -1, "overQuotaWeight": 1} for name in ("cpu", "gpu", "memory")}


async def install(admin):
    await install_crds(admin, scheduler_crds())
    await create_all(admin, [
        manifest("v1", "Namespace", "kai-scheduler"),
        manifest("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia"),
        manifest("scheduling.run.ai/v2", "Queue", "parent", spec={"resources": UNLIMITED}),
        manifest("scheduling.run.ai/v2", "Queue", QUEUE, spec={"resources": UNLIMITED, "parentQueue": "parent"}),
        *(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value) for name, value in PRIORITIES.items()),
    ])  # fmt: skip


def start(program):
    if program:
        ports = ("--listen-address=127.0.0.1:18080", "--plugin-server-port=18081")
        Daemon("scheduler", program, *ports).start()
    else:
        Daemon("scheduler", sys.executable, "-m", __name__).start()


async def _place():
    async with connect(Credentials.find()) as client:
        await Placement(client, [NODE]).run()


if __name__ == "__main__":
    asyncio.run(_place())
