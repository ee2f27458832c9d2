"""One cluster for all stories. Each finds the node and the release in order, whatever the last one did to them."""

import asyncio
import subprocess

import pytest

from kubeio.client import connect
from tests.node.cluster import control_plane, images, scheduler
from tests.node.cluster.node import Node
from tests.node.cluster.programs import KUBECONFIG, eventually
from tests.node.cluster.release import Release
from tests.node.machine.cache import LOGS
from tests.node.machine.downloads import Inputs
from tests.node.machine.inside import is_inside
from tests.node.stories.user import User

OBJECTS = "nodes,pods,podgroups,bindrequests,poddisruptionbudgets,events,mutatingwebhookconfigurations"


def pytest_exception_interact(node):
    """The kubelet removes a pod's logs with the pod, so they are saved before a failed story is cleared away."""
    if is_inside() and KUBECONFIG.exists():
        folder = LOGS / node.name.replace("/", "-")
        folder.mkdir(exist_ok=True)
        with (folder / "objects.yaml").open("w") as objects:
            command = ["kubectl", f"--kubeconfig={KUBECONFIG}", "get", OBJECTS, "--all-namespaces", "--output=yaml"]
            subprocess.run(command, stdout=objects, stderr=objects, check=False)
        subprocess.run(["cp", "--recursive", "/var/log/pods", folder], check=False)


@pytest.fixture(scope="session")
def inputs():
    if not is_inside():
        pytest.exit("These stories start a kubelet, so they only run in the namespaces of `make test-node`.", 2)
    return Inputs.from_environment()


@pytest.fixture(scope="session")
async def _cluster(inputs):
    building = asyncio.create_task(images.build(inputs))
    async with connect(await control_plane.write_keys()) as client:
        admin = client.urgent()
        await control_plane.start(admin)
        await scheduler.install(admin)
        control_plane.start_controllers()  # after the CRDs, so that the garbage collector knows them from the start
        scheduler.start(inputs.scheduler)
        node = Node(admin)
        await node.start(inputs.node_packages)
        await node.load(await building)
        yield admin, node, Release(admin)


@pytest.fixture
def admin(_cluster):
    return _cluster[0]


@pytest.fixture
async def node(_cluster):
    yield _cluster[1]
    await _cluster[1].restore()


@pytest.fixture
async def release(_cluster):
    """The working tree's chart and image, installed."""
    if not _cluster[2].is_standard:
        await _cluster[2].deploy()
    return _cluster[2]


@pytest.fixture
async def old_release(_cluster, inputs):
    """The released chart and image, on a cluster that has no trace of newer ones."""
    await _cluster[2].purge()
    await _cluster[2].deploy(source=inputs.released_source, tag=images.RELEASED_TAG)
    return _cluster[2]


@pytest.fixture
async def user(admin):
    user = await User.fresh(admin)
    await eventually(lambda: user.kubectl("get", "serviceaccount/default"))  # pods are refused until it exists
    yield user
    await user.leave()
