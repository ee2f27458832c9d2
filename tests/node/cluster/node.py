"""The node: real containerd, runc, kubelet and kube-proxy, and a device plugin with made-up GPUs."""

import json
import resource
import sys

from binder import keys
from kubeio.resources import NODES
from podmuster.sandbox.simulation import GPU_MEMORY, GPUS_A_NODE
from tests.node.cluster import control_plane, images
from tests.node.cluster.programs import KUBECONFIG, Daemon, eventually, run
from tests.node.machine.inside import ADDRESS, BRIDGE, NODE, POD_RANGE, SCRATCH
from tests.support.commands import ROOT

NVML = SCRATCH / "libnvidia-ml.so.1"
DRIVER_SWITCH = SCRATCH / "driver-is-loaded"

# Root may lack CAP_SYS_RESOURCE, so nothing below asks for a lower OOM score or a higher limit than it inherits.
CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{packages}/usr/lib/cni", conf_dir = "{networks}" }}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {{ runtime_type = "io.containerd.runc.v2" }}
nvidia = {{ runtime_type = "io.containerd.runc.v2" }}
"""
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "type": "bridge",
    "bridge": BRIDGE,
    "isGateway": True,
    "ipam": {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": control_plane.SERVICE_RANGE}]},
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": f"{control_plane.KEYS}/ca.crt"}},
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
    "oomScoreAdj": 0,
    "volumePluginDir": f"{SCRATCH}/flex-volumes",
    # An image that is collected cannot be pulled again.
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"nodefs.available": "0%"},
    # So that a change in the number of GPUs shows at once.
    "nodeStatusUpdateFrequency": "2s",
}


async def ctr(*arguments, **options):
    return await run("ctr", "--namespace=k8s.io", *arguments, **options)


def _written(name, text):
    path = SCRATCH / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


class Node:
    def __init__(self, admin):
        self._admin = admin
        self.kubelet = Daemon(
            "kubelet", "kubelet", f"--config={_written('kubelet.json', json.dumps(KUBELET))}", f"--node-ip={ADDRESS}",
            f"--kubeconfig={control_plane.FOLDER}/kubelet.conf",
            f"--node-labels=nvidia.com/gpu.count={GPUS_A_NODE},{keys.NODE_GPU_MEMORY}={GPU_MEMORY}",
        )  # fmt: skip
        self.device_plugin = Daemon(
            "device-plugin", sys.executable, "-m", "tests.node.cluster.device_plugin", GPUS_A_NODE, NVML, DRIVER_SWITCH
        )

    async def start(self, packages):
        networks = _written("networks/pods.conf", json.dumps(NETWORK)).parent
        settings = CONTAINERD.format(pause=images.PAUSE, packages=packages, networks=networks)
        Daemon("containerd", "containerd", f"--config={_written('containerd.toml', settings)}").start()
        # The conntrack settings are the whole machine's, and zero leaves them alone.
        Daemon(
            "kube-proxy", "kube-proxy", f"--kubeconfig={KUBECONFIG}", "--proxy-mode=nftables", "--oom-score-adj=0",
            f"--cluster-cidr={POD_RANGE}", "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
        ).start()  # fmt: skip
        await run("cc", "-shared", "-fPIC", "-o", NVML, ROOT / "tests/support/nvml.c")
        await eventually(lambda: ctr("version"))
        await self.restore()

    async def restore(self):
        """Starts whatever a story has stopped, and waits until the node takes GPU pods."""
        DRIVER_SWITCH.touch()
        for daemon in (self.kubelet, self.device_plugin):
            if not daemon.is_running:
                daemon.start()

        async def is_ready():
            node = await self._admin.get(NODES, ("", NODE))
            assert node, "the kubelet has not registered"
            assert ("Ready", "True") in [(each["type"], each["status"]) for each in node["status"]["conditions"]]
            assert node["status"]["allocatable"].get(keys.DEFAULT_GPU_RESOURCE) == str(GPUS_A_NODE)

        await eventually(is_ready)
        await self._admin.patch(NODES, ("", NODE), {"spec": {"unschedulable": None}})

    async def load(self, archives):
        for archive in archives:
            await ctr("images", "import", archive)

    def unload_driver(self):
        """For containers that get a GPU from now on."""
        DRIVER_SWITCH.unlink()

    async def lose_power(self):
        """containerd stays, and to a kubelet that starts it looks as after a boot: every container has exited."""
        self.kubelet.kill()
        self.device_plugin.kill()

        async def nothing_runs():
            tasks = (await ctr("tasks", "list", "--quiet")).stdout.split()
            for task in tasks:
                await ctr("tasks", "kill", "--signal=KILL", task, check=False)  # it may have ended meanwhile
            assert not tasks

        await eventually(nothing_runs)
