"""Runs inside a reservation pod: tells the binder which GPU the kubelet gave it, and then just holds that GPU."""

from __future__ import annotations

import os
import signal
import sys
from typing import NoReturn

from binder import keys
from kubeio.client import Client
from kubeio.errors import ConfigurationError
from kubeio.resources import PODS, Key

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}


def own_pod() -> Key:
    """The reservation pod that this process runs in."""
    namespace, name = os.environ.get("POD_NAMESPACE"), os.environ.get("POD_NAME")
    if not (namespace and name):
        raise ConfigurationError("POD_NAMESPACE and POD_NAME must be set; the agent runs inside a reservation pod")
    return namespace, name


def known_device() -> str:
    """The GPU that this pod reported before its container restarted, or an empty string.

    The kubelet passes in the pod's annotation. So a restart needs no API call, and works even if the service account
    has lost its rights.
    """
    return os.environ.get(keys.RESERVED_DEVICE, "")


async def announce(client: Client, key: Key) -> str:
    """Writes the id of the pod's GPU to its annotation, and returns it. An id that is there already is trusted."""
    pod = await client.get(PODS, key)
    if pod is None:
        raise ConfigurationError(f"the pod {'/'.join(key)}, which POD_NAMESPACE and POD_NAME name, does not exist")
    if not (device := str(pod["metadata"].get("annotations", {}).get(keys.DEVICE_ID, ""))):
        device = only_device()
        await client.patch(
            PODS, key, {"metadata": {"uid": pod["metadata"]["uid"], "annotations": {keys.DEVICE_ID: device}}}
        )
    return device


def only_device() -> str:
    """Asks the NVIDIA driver for the UUID of the one GPU that this container can see."""
    try:
        import pynvml  # noqa: PLC0415
    except ImportError as error:
        raise ConfigurationError("the agent needs nvidia-ml-py; install podmuster[agent]") from error
    try:
        pynvml.nvmlInit()
        try:
            if (count := pynvml.nvmlDeviceGetCount()) != 1:
                remedy = "check the device plugin, and the pod's RuntimeClass (--runtime-class-name)"
                raise ConfigurationError(f"{count} GPUs are visible, and a reservation needs exactly one; {remedy}")
            return str(pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetHandleByIndex(0)))
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        remedy = "check the node's NVIDIA driver, and the pod's RuntimeClass (--runtime-class-name)"
        raise ConfigurationError(f"the NVIDIA driver cannot be used ({error}); {remedy}") from error


def idle() -> NoReturn:
    """Replaces this process with a bare interpreter that waits for a signal.

    One agent sits on every shared GPU for days, so its memory matters.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # the mask outlives the exec, so no signal is lost
    sys.stdout.flush()
    wait = f"import _signal; _signal.sigwait({sorted(map(int, STOP_SIGNALS))})"
    os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", wait])
