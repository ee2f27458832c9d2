"""Starts other projects' schedulers and operators from prebuilt programs, with the CRDs and webhooks that they ship."""

import asyncio
import base64
import contextlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from kubeio.errors import ApiError
from kubeio.resources import CRDS
from podmuster.sandbox.control_plane import free_port, until
from podmuster.sandbox.setup import PRIORITIES, create_all, install_crds, manifest
from tests.support.commands import run

QUEUE = "team"
FIXED_CERTIFICATES = Path("/tmp/k8s-webhook-server/serving-certs")  # noqa: S108 - a private tmpfs
"""controller-runtime's default, which the training operator cannot be told to change."""
HOSTS = "kueue-ca", "kueue-webhook-service.kueue-system.svc", "training-operator-ca", "training-operator.kubeflow.svc"
"""Those two replace the certificate in their Secrets unless it has these names."""
UNLIMITED = {"resources": {name: {"quota": -1, "limit": -1} for name in ("cpu", "gpu", "memory")}}
NO_SERVERS = "--metrics-bind-address=0", "--health-probe-bind-address=0"
MANAGER = {
    "kind": "Configuration",
    "leaderElection": {"leaderElect": False},
    "metrics": {"bindAddress": "0"},
    "health": {"healthProbeBindAddress": "0"},
}


@dataclass(frozen=True)
class Peer:
    """`bin/PROGRAM` and `src/SOURCE` of the folder. The source gives only manifests."""

    source: str
    programs: tuple[str, ...]
    crds: str
    start: Callable
    scheduler_name: str = ""
    flags: tuple[str, ...] = ()
    """The grouper's, to serve this scheduler."""

    def lacks(self, folder):
        paths = [*(f"bin/{each}" for each in self.programs), f"src/{self.source}"]
        missing = [each for each in paths if not (folder / each).exists()]
        return f"the folder lacks {', '.join(missing)}" if missing else ""


class Host:
    """What a peer's start needs of the cluster."""

    def __init__(self, plane, admin, folder):
        self.plane, self.admin, self.folder = plane, admin, folder
        self.kubeconfig = str(plane.admin_kubeconfig)
        self.cert, self.key = FIXED_CERTIFICATES / "tls.crt", FIXED_CERTIFICATES / "tls.key"

    async def write_certificate(self):
        FIXED_CERTIFICATES.mkdir(exist_ok=True)
        names = ",".join(["subjectAltName=IP:127.0.0.1", *(f"DNS:{each}" for each in HOSTS)])
        await run("openssl", "genrsa", "-traditional", "-out", self.key, check=True)
        request = "openssl", "req", "-x509", "-subj", "/CN=peers", "-days", 365, "-addext", names
        await run(*request, "-key", self.key, "-out", self.cert, check=True)

    async def launch(self, peer):
        source = self.folder / "src" / peer.source
        crds = [each for each in await documents(source, peer.crds) if each["kind"] == "CustomResourceDefinition"]
        await install_crds(self.admin, crds)
        await peer.start(self, source)

    def spawn(self, program, *flags, **environment):
        self.plane.spawn(
            program, [self.folder / "bin" / program, *flags], {"KUBECONFIG": self.kubeconfig} | environment
        )

    def config_flag(self, program, config):
        path = self.plane.folder / f"{program}.json"
        path.write_text(json.dumps(config))
        return f"--config={path}"

    def scheduler_config(self, program, shipped):
        mine = {"leaderElection": {"leaderElect": False}, "clientConnection": {"kubeconfig": self.kubeconfig}}
        return self.config_flag(program, shipped | mine)

    async def namespace(self, name, secret=""):
        """`secret` is where an operator that manages its own certificate looks for it."""
        await create_all(self.admin, [manifest("v1", "Namespace", name)])
        data = {f"{use}{file.suffix}": encoded(file) for use in ("ca", "tls") for file in (self.cert, self.key)}
        await create_all(self.admin, [manifest("v1", "Secret", secret, data=data)] if secret else [], name)

    async def register(self, shipped, port, rename, pod_label=""):
        """Point shipped webhook configurations at a port. `pod_label` stands for the selector that kustomize adds."""
        configurations = [each for each in shipped if each["kind"].endswith("WebhookConfiguration")]
        for configuration in configurations:
            configuration["metadata"] = {"name": rename.format(configuration["metadata"]["name"])}
            for entry in configuration["webhooks"]:
                url = f"https://127.0.0.1:{port}{entry['clientConfig']['service']['path']}"
                entry |= {"clientConfig": {"url": url, "caBundle": encoded(self.cert)}, "timeoutSeconds": 25}
                if pod_label and any("pods" in rule["resources"] for rule in entry["rules"]):
                    entry["objectSelector"] = {"matchExpressions": [{"key": pod_label, "operator": "Exists"}]}
        await create_all(self.admin, configurations)

    async def listening(self, port):
        async def connects():
            self.plane.check()
            with contextlib.suppress(OSError):
                (await asyncio.open_connection("127.0.0.1", port))[1].close()
                return True
            return False

        await until(f"a webhook listens on {port}", connects, 180)

    async def create_once_accepted(self, *manifests):
        """A webhook that listens may still be filling its caches."""
        for each in manifests:

            async def is_created(each=each):
                with contextlib.suppress(ApiError):
                    return await create_all(self.admin, [each])
                return None

            await until(f"{each['kind']} is accepted", is_created, 120)

    async def manager(self, program, config, webhooks, rename, pod_label=""):
        """Start an operator that is configured by a file and serves webhooks."""
        port = free_port()
        await self.register(webhooks, port, rename, pod_label)
        self.spawn(
            program,
            self.config_flag(program, MANAGER | config | {"webhook": {"port": port}}),
        )
        await self.listening(port)


def encoded(file):
    return base64.b64encode(file.read_bytes()).decode()


async def documents(source, pattern):
    def read():
        texts = (file.read_text() for file in sorted(source.glob(pattern)))
        return [each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader) if each and "kind" in each]

    return await asyncio.to_thread(read)


# Schedulers


async def kai(host, _):
    await create_all(host.admin, [
        manifest("scheduling.run.ai/v2", "Queue", "all", spec=UNLIMITED),
        manifest("scheduling.run.ai/v2", "Queue", QUEUE, spec=UNLIMITED | {"parentQueue": "all"}),
        *(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value) for name, value in PRIORITIES.items()),
    ])  # fmt: skip
    host.spawn("scheduler", f"--listen-address=127.0.0.1:{free_port()}", f"--plugin-server-port={free_port()}")


async def volcano(host, source):
    port, shipped = free_port(), await documents(source, "installer/volcano-development.yaml")
    paths = [entry["clientConfig"]["service"]["path"] for each in shipped for entry in each.get("webhooks", ())]
    await host.namespace("volcano-system")
    await host.register(shipped, port, "{}")
    kubeconfig = f"--kubeconfig={host.kubeconfig}"
    keys = f"--tls-cert-file={host.cert}", f"--ca-cert-file={host.cert}", f"--tls-private-key-file={host.key}"
    address = f"--port={port}", f"--webhook-url=https://127.0.0.1:{port}"
    host.spawn("volcano-webhook", kubeconfig, f"--enabled-admission={','.join(paths)}", *address, *keys)
    await host.listening(port)
    host.spawn("volcano-controller", kubeconfig, "--leader-elect=false")
    plugins = f"--scheduler-conf={source}/installer/helm/chart/volcano/config/volcano-scheduler.conf"
    host.spawn(
        "volcano-scheduler", kubeconfig, "--leader-elect=false", plugins, DEBUG_SOCKET_DIR=str(host.plane.folder)
    )
    await host.create_once_accepted(manifest("scheduling.volcano.sh/v1beta1", "Queue", QUEUE, spec={"weight": 1}))


async def coscheduling(host, source):
    (shipped,) = await documents(source, "manifests/coscheduling/scheduler-config.yaml")
    shipped["profiles"][0]["schedulerName"] = "scheduler-plugins-scheduler"
    host.spawn("coscheduling", host.scheduler_config("coscheduling", shipped), "--secure-port=0")


async def koordinator(host, source):
    await host.namespace("koordinator-system")
    quota = manifest("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", QUEUE, spec={"max": {"cpu": "1000"}})
    await create_all(host.admin, [quota], "koordinator-system")
    (shipped,) = (await documents(source, "config/manager/scheduler-config.yaml"))[0]["data"].values()
    host.spawn("koordinator", host.scheduler_config("koordinator", yaml.safe_load(shipped)), "--secure-port=0")


async def kueue(host, source):
    await host.namespace("kueue-system", secret="kueue-webhook-server-cert")
    # It starts only once it has put its CA into these. Each keeps one version, so the address is never called.
    webhook = {"clientConfig": {"url": "https://127.0.0.1:1"}, "conversionReviewVersions": ["v1"]}
    for plural in ("localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"):
        crd = await host.admin.get(CRDS, key := ("", f"{plural}.kueue.x-k8s.io"))
        stored = [each for each in crd["spec"]["versions"] if each["storage"]]
        spec = {"versions": stored, "conversion": {"strategy": "Webhook", "webhook": webhook}}
        await host.admin.patch(CRDS, key, {"spec": spec})
    program = shutil.which("kube-scheduler", path=host.plane.programs)
    host.plane.spawn("kube-scheduler", [program, host.scheduler_config("kube", KUBE_SCHEDULER), "--secure-port=0"])
    config = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "namespace": "kueue-system",
        "integrations": {"frameworks": ["pod", "deployment"]},  # so that every other kind becomes a pod group
        "featureGates": {"VisibilityOnDemand": False},
    }
    webhooks = await documents(source, "config/components/webhook/manifests.yaml")
    await host.manager("kueue", config, webhooks, "kueue-{}")
    await host.create_once_accepted(manifest("kueue.x-k8s.io/v1beta2", "ResourceFlavor", "any"))


KUBE_SCHEDULER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def serving(key, name):
    return {"scheduler_name": name, "flags": ("--scheduler-name=", f"--{key}-scheduler-name={name}")}


SCHEDULERS = {
    "kai": Peer("kai", ("scheduler",), "deployments/kai-scheduler/crds/*.yaml", kai, "kai-scheduler"),
    "volcano": Peer(
        "volcano",
        ("volcano-scheduler", "volcano-controller", "volcano-webhook"),
        "installer/volcano-development.yaml",
        volcano,
        **serving("volcano", "volcano"),
    ),
    "coscheduling": Peer(
        "coscheduling",
        ("coscheduling",),
        "config/crd/bases/*.yaml",
        coscheduling,
        **serving("coscheduling", "scheduler-plugins-scheduler"),
    ),
    "koordinator": Peer(
        "koordinator",
        ("koordinator",),
        "config/crd/bases/*.yaml",
        koordinator,
        **serving("koordinator", "koord-scheduler"),
    ),
    "kueue": Peer(
        "kueue",
        ("kueue",),
        "config/components/crd/bases/*.yaml",
        kueue,
        "default-scheduler",
        ("--scheduler-name=", "--kueue-pod-groups", "--kueue-managed-kinds=Deployment.apps"),
    ),
}

# Operators

OWN_CERTIFICATE = {"internalCertManagement": {"enable": False}}


async def jobset(host, source):
    config = OWN_CERTIFICATE | {"apiVersion": "config.jobset.x-k8s.io/v1alpha1"}
    webhooks = await documents(source, "config/components/webhook/manifests.yaml")
    await host.manager("jobset", config, webhooks, "jobset-{}", "jobset.sigs.k8s.io/jobset-name")


async def lws(host, source):
    config = OWN_CERTIFICATE | {"apiVersion": "config.lws.x-k8s.io/v1alpha1"}
    webhooks = await documents(source, "config/webhook/manifests.yaml")
    await host.manager("lws", config, webhooks, "lws-{}", "leaderworkerset.sigs.k8s.io/name")


async def kuberay(host, _):
    host.spawn("kuberay", "--metrics-addr=0", "--health-probe-bind-address=0", "--enable-leader-election=false")


async def training_operator(host, source):
    port, webhooks = free_port(), await documents(source, "manifests/base/webhook/manifests.yaml")
    await host.namespace("kubeflow", secret="training-operator-webhook-cert")
    await host.register(webhooks, port, "validator.training-operator.kubeflow.org")
    host.spawn("training-operator", *NO_SERVERS, f"--webhook-server-port={port}", "--enable-scheme=pytorchjob")
    await host.listening(port)


async def mpi_operator(host, _):
    host.spawn("mpi-operator", f"--kubeConfig={host.kubeconfig}", "--lock-namespace=default", "--kube-api-qps=100")


async def trainer(host, source):
    config = {"apiVersion": "config.trainer.kubeflow.org/v1alpha1", "certManagement": {"enable": False}}
    webhooks = await documents(source, "manifests/base/webhook/manifests.yaml")
    await host.manager("trainer", config, webhooks, "trainer-{}")


async def rbg(host, _):
    host.spawn("rbg", *NO_SERVERS, "--enable-webhooks=none")


async def aibrix(host, _):
    host.spawn("aibrix", *NO_SERVERS, "--controllers=stormservice-controller", "--disable-webhook")


OPERATORS = {
    name: Peer(name, (name,), crds, start)
    for name, crds, start in [
        ("jobset", "config/components/crd/bases/*.yaml", jobset),
        ("lws", "config/crd/bases/*.yaml", lws),
        ("kuberay", "ray-operator/config/crd/bases/*.yaml", kuberay),
        ("training-operator", "manifests/base/crds/*_pytorchjobs.yaml", training_operator),
        ("mpi-operator", "manifests/base/*_mpijobs.yaml", mpi_operator),
        ("trainer", "manifests/base/crds/trainer.*.yaml", trainer),
        ("rbg", "config/crd/bases/*.yaml", rbg),
        ("aibrix", "config/crd/orchestration/orchestration.*.yaml", aibrix),
    ]
}
