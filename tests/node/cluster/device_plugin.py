"""Stands in for NVIDIA's device plugin and runtime: it names made-up GPUs, and mounts the stand-in NVML.

Its arguments are the number of GPUs, the library, and a file that exists while the driver is to work.
"""

import asyncio
import sys
import time
from pathlib import Path

import grpc

from binder import keys

SOCKETS = Path("/var/lib/kubelet/device-plugins")
SOCKET = SOCKETS / "gpus.sock"

messages, services = grpc.protos_and_services("tests/node/cluster/device_plugin.proto")


class Gpus(services.DevicePluginServicer):
    def __init__(self, count, library, driver_switch):
        self._ids = [f"GPU-00000000-0000-0000-0000-{index:012}" for index in range(int(count))]
        self._library = {"container_path": "/usr/lib/libnvidia-ml.so.1", "host_path": library, "read_only": True}
        self._driver_switch = Path(driver_switch)

    async def GetDevicePluginOptions(self, request, context):  # noqa: N802
        return messages.Nothing()

    async def ListAndWatch(self, request, context):  # noqa: N802
        yield messages.Devices(devices=[{"id": each, "health": "Healthy"} for each in self._ids])
        await asyncio.Event().wait()  # the kubelet takes the end of the stream for the plugin's

    async def Allocate(self, request, context):  # noqa: N802
        return messages.Grants(containers=[self._grant(claim.ids) for claim in request.containers])

    def _grant(self, ids):
        print(time.strftime("%T"), "allocated", *ids, flush=True)
        driver = {"STAND_IN_GPUS": str(len(ids)), "STAND_IN_UUID": ids[0]} if self._driver_switch.exists() else {}
        return {"env": {keys.VISIBLE_DEVICES: ",".join(ids), **driver}, "mounts": [self._library]}


async def serve(gpus):
    """A kubelet that starts removes every plugin's socket, which tells the plugin to register again."""
    SOCKETS.mkdir(parents=True, exist_ok=True)
    while True:
        server = grpc.aio.server()
        services.add_DevicePluginServicer_to_server(gpus, server)
        server.add_insecure_port(f"unix://{SOCKET}")
        await server.start()
        is_registered = False
        while SOCKET.exists():
            is_registered = is_registered or await register()
            await asyncio.sleep(0.2)
        await server.stop(grace=None)


async def register():
    plugin = messages.Plugin(version="v1beta1", socket=SOCKET.name, resource=keys.DEFAULT_GPU_RESOURCE)
    async with grpc.aio.insecure_channel(f"unix://{SOCKETS}/kubelet.sock") as channel:
        try:
            await services.RegistrationStub(channel).Register(plugin, timeout=10)
        except grpc.RpcError:
            return False
    return True


if __name__ == "__main__":
    asyncio.run(serve(Gpus(*sys.argv[1:])))
