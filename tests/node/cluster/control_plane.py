"""A control plane for a real node. Unlike the sandbox's, pods can reach it, and it can reach the kubelet."""

from kubeio.credentials import Credentials
from kubeio.errors import ApiError
from tests.node.cluster.programs import KUBECONFIG, Daemon, eventually, kubectl, run
from tests.node.machine.inside import ADDRESS, SCRATCH

FOLDER = KUBECONFIG.parent
KEYS = FOLDER / "pki"
SERVICE_RANGE = "10.96.0.0/16"
ETCD = "http://127.0.0.1:2379"


async def write_keys():
    """The administrator's credentials. kubeadm also writes the certificates, and a kubeconfig for each component."""
    # Unless it is told a version, it asks the internet for the latest.
    version = (await run("kubeadm", "version", "--output=short")).stdout.strip()
    flags = [f"--kubernetes-version={version}", f"--cert-dir={KEYS}", f"--apiserver-advertise-address={ADDRESS}"]
    await run("kubeadm", "init", "phase", "certs", "all", *flags, f"--service-cidr={SERVICE_RANGE}")
    await run("kubeadm", "init", "phase", "kubeconfig", "all", *flags, f"--kubeconfig-dir={FOLDER}")
    return Credentials.find(str(KUBECONFIG))


async def start(admin):
    Daemon(
        "etcd", "etcd", f"--data-dir={SCRATCH}/etcd", f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}"
    ).start()
    Daemon(
        "kube-apiserver", "kube-apiserver", f"--etcd-servers={ETCD}", f"--advertise-address={ADDRESS}",
        f"--service-cluster-ip-range={SERVICE_RANGE}", f"--client-ca-file={KEYS}/ca.crt",
        f"--tls-cert-file={KEYS}/apiserver.crt", f"--tls-private-key-file={KEYS}/apiserver.key",
        f"--kubelet-client-certificate={KEYS}/apiserver-kubelet-client.crt",
        f"--kubelet-client-key={KEYS}/apiserver-kubelet-client.key",
        f"--service-account-key-file={KEYS}/sa.pub", f"--service-account-signing-key-file={KEYS}/sa.key",
        "--service-account-issuer=https://node.invalid", "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
    ).start()  # fmt: skip

    async def is_ready():
        try:
            await admin.text("/readyz")
        except ApiError as error:
            raise AssertionError(f"kube-apiserver is not ready: {error}") from error

    await eventually(is_ready)
    # The API server needs this for `kubectl exec`, and the phase of kubeadm that would grant it is not run.
    grant = ("--clusterrole=system:kubelet-api-admin", "--user=kube-apiserver-kubelet-client")
    await kubectl("create", "clusterrolebinding", "kubelet-api", *grant)


def start_controllers():
    alone = ("--leader-elect=false", "--secure-port=0")
    Daemon("kube-scheduler", "kube-scheduler", f"--kubeconfig={FOLDER}/scheduler.conf", *alone).start()
    Daemon(
        "kube-controller-manager", "kube-controller-manager", f"--kubeconfig={FOLDER}/controller-manager.conf", *alone,
        "--use-service-account-credentials", f"--service-account-private-key-file={KEYS}/sa.key",
        f"--root-ca-file={KEYS}/ca.crt", f"--flex-volume-plugin-dir={SCRATCH}/flex-volumes",
    ).start()  # fmt: skip
