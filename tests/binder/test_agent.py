"""The real nvidia-ml-py, on a stand-in for the driver's library."""

import os
import shutil
import signal

import psutil
import pytest

from binder import keys
from binder.model import Node
from binder.reservations import manifest
from kubeio.resources import PODS
from podmuster.sandbox.setup import account_token, podmuster
from tests.support.binding import QUICK, RESERVATIONS
from tests.support.cluster import annotations_of, eventually, name_of
from tests.support.commands import ROOT, cli, run

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="the stand-in library needs a C compiler")


@pytest.fixture
async def reservation(space):
    yield await space.create(manifest(Node("node", {}, "uid"), "group", (), QUICK.reservations))
    await space.clear(PODS, namespace=RESERVATIONS)


@pytest.fixture
async def env(plane, admin, reservation, tmp_path):
    await run("cc", "-shared", "-fPIC", "-o", tmp_path / "libnvidia-ml.so.1", ROOT / "tests/support/nvml.c", check=True)
    kubeconfig = plane.kubeconfig("agent", await account_token(admin, QUICK.reservations.service_account, RESERVATIONS))
    return {
        "LD_LIBRARY_PATH": str(tmp_path),
        "KUBECONFIG": str(kubeconfig),
        "POD_NAMESPACE": RESERVATIONS,
        "POD_NAME": name_of(reservation),
    }


async def test_it_names_its_gpu_once_and_idles_until_it_is_stopped(plane, space, reservation, env):
    restarted = {"RESERVED_GPU": "GPU-stand-in", "KUBECONFIG": os.devnull}  # it needs neither a driver nor the API
    for gpus, stop in (({"STAND_IN_GPUS": "1"}, signal.SIGTERM), (restarted, signal.SIGINT)):
        agent = plane.spawn("agent", podmuster("agent"), env | gpus)
        await eventually(lambda agent=agent: "sigwait" in " ".join(psutil.Process(agent.pid).cmdline()))
        assert annotations_of(await space.read(reservation))[keys.DEVICE_ID] == "GPU-stand-in"
        agent.send_signal(stop)
        assert agent.wait(30) == 0
        plane.kill("agent")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({}, "Driver Not Loaded"),
        ({"STAND_IN_GPUS": "0"}, "0 GPUs"),
        ({"STAND_IN_GPUS": "2"}, "2 GPUs"),
        ({"POD_NAME": ""}, "POD_NAME"),
    ],
)
async def test_it_says_what_is_wrong_and_exits_1(space, reservation, env, more, words):
    result = await cli("agent", env=env | more)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert words in result.stderr
    assert await space.read(reservation) == reservation
