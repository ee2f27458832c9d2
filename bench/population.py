"""Workloads that run as they would in a real cluster, with all that the daemons and the scheduler leave beside them.

Each is an exemplar for `bench.copies`: 60 pods on two nodes, so that 150,000 pods are on 5,000 nodes.
"""

import secrets
import uuid

from bench.copies import ADDRESS, EXEMPLAR, QUEUE, TEAM
from bench.harness import side_by_side
from bench.loads import containers
from binder.model import BIND_REQUESTS
from binder.settings import ReservationSettings
from grouper import marks
from kubeio.client import STRATEGIC_PATCH
from kubeio.clock import timestamp
from kubeio.resources import PODS, key_of
from kubeio.tasks import running
from podmuster.sandbox.control_plane import until
from podmuster.sandbox.setup import manifest
from podmuster.sandbox.simulation import POD_GROUPS, Kubelets, bind_request, node
from tests.support import objects
from tests.support.cluster import Space, annotations_of, name_of, uid_of
from tests.support.grouping import group_name
from tests.support.objects import job_labels, pod, replicated_job, sized_job, workload

PODS_A_NODE, NODES = 30, 2
SIZE = PODS_A_NODE * NODES
SHARES_A_GPU = 4

_TOKEN = {"name": "kube-api-access", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
_ACCOUNT = {"serviceAccountName": "default", "volumes": [_TOKEN]}
_NO_ROOM = "no nodes with enough resources were found: 5000 node(s) didn't have enough resources: GPUs"
_TURNED_DOWN = {
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": _NO_ROOM}]
}
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")


def _labels(name):
    chart = {"name": "model", "instance": name, "version": "1.4.2", "managed-by": "Helm"}
    return {f"app.kubernetes.io/{key}": value for key, value in chart.items()} | {objects.QUEUE: QUEUE}


def _of_job(job):
    name, uid = name_of(job), uid_of(job)
    older = {"job-name": name, "controller-uid": uid}
    return older | {f"batch.kubernetes.io/{key}": value for key, value in older.items()}


async def gang(space, name):
    """A JobSet of two Jobs. Like the next two, it gives each pod's owner, labels and annotations."""
    spec = {"replicatedJobs": [replicated_job("w", NODES, PODS_A_NODE)]}
    top, members = await space.create(workload("JobSet", name, spec, labels=_labels(name))), []
    for position in range(NODES):
        own = {"jobset-name": name, "jobset-uid": uid_of(top), "job-key": secrets.token_hex(20)}
        marked = job_labels("w", position) | {f"jobset.sigs.k8s.io/{key}": value for key, value in own.items()}
        metadata = {"labels": _labels(name) | marked, "annotations": marked}
        job = await space.create(sized_job(f"{name}-w-{position}", PODS_A_NODE, owner=top, **metadata))
        for number in range(PODS_A_NODE):
            indexed = marked | {"batch.kubernetes.io/job-completion-index": str(number)}
            members.append((job, _labels(name) | _of_job(job) | indexed, indexed))
    return members


async def deployment(space, name):
    """A Deployment, whose pods each have a group."""
    revision, selected = {"deployment.kubernetes.io/revision": "1"}, {"app": name, "pod-template-hash": "7d4b9c8f65"}
    labels = _labels(name) | selected
    top = await space.create(workload("Deployment", name, labels=_labels(name), annotations=revision))
    owner = await space.create(workload("ReplicaSet", f"{name}-7d4b9c8f65", None, top, labels=labels))
    return [(owner, labels, {})] * SIZE


async def jobs(space, name):
    """A Job for each pod, and so an owner as well as a group."""
    made = await side_by_side(lambda n: space.create(workload("Job", f"{name}-{n}", labels=_labels(name))), range(SIZE))
    return [(job, _labels(name) | _of_job(job), {}) for job in made]


SCENES = {scene.__name__: scene for scene in (gang, deployment, jobs)}


async def make_homes(admin, namespaces, queues):
    space, parent = Space(admin, ""), {"parentQueue": "default-parent-queue"}
    homes = [manifest("v1", "Namespace", name) for name in namespaces]
    await side_by_side(space.create, homes + [workload("Queue", name, parent) for name in queues])


async def make_exemplar(admin, scene, name, *, shares, waits=False):
    """Both daemons must be running. With `shares`, each pod has a quarter of a GPU. With `waits`, none has a node."""
    assert name.startswith(EXEMPLAR)
    space, asked = Space(admin, TEAM), {"gpu-fraction": str(1 / SHARES_A_GPU)} if shares else {}
    await side_by_side(lambda n: space.create(node(f"{name}-node-{n}")), range(NODES))
    spec = containers(resources={"requests": {"cpu": "1", "memory": "8Gi"}}) | _ACCOUNT
    manifests = [
        pod(owner, spec=spec, generateName=f"{name_of(owner)}-", labels=labels, annotations=annotations | asked)
        for owner, labels, annotations in await scene(space, name)
    ]
    pods, gpus = await side_by_side(space.create, manifests), {}
    if waits:
        await until("the exemplar is grouped", lambda: _is_settled(space, pods), 120)
        await side_by_side(lambda each: admin.patch(PODS, key_of(each), {"status": _TURNED_DOWN}, "status"), pods)
        return
    async with running(Kubelets(admin, ReservationSettings.namespace).run()):
        for number, each in enumerate(pods):
            host, place = divmod(number, PODS_A_NODE)
            gpu = gpus.setdefault((host, place // SHARES_A_GPU), str(uuid.uuid4()))
            await space.create(bind_request(each, f"{name}-node-{host}", [gpu] if shares else []))
        await until("the exemplar is bound and grouped", lambda: _is_settled(space, pods), 120)
    await side_by_side(lambda numbered: _start(admin, *numbered), enumerate(pods))


async def _is_settled(space, pods):
    are_bound = all(each.get("status", {}).get("phase") == "Succeeded" for each in await space.list(BIND_REQUESTS))
    confirmed = {
        name_of(each) for each in await space.list(POD_GROUPS) if marks.PROVISIONAL not in annotations_of(each)
    }
    return are_bound and confirmed.issuperset(map(group_name, pods))


async def _start(admin, number, stored):
    """What the kubelet and Calico write. The annotations matter, as no two pods have the same."""
    address, now, container = f"{ADDRESS}{number + 1}", timestamp(), secrets.token_hex(32)
    network = {"containerID": container, "podIP": f"{address}/32", "podIPs": f"{address}/32"}
    state = {"name": "main", "image": "none", "imageID": "none", "containerID": f"containerd://{container}"}
    status = {
        "phase": "Running",
        "conditions": [{"type": each, "status": "True", "lastTransitionTime": now} for each in _CONDITIONS],
        "containerStatuses": [state | {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": now}}}],
        "podIP": address,
        "startTime": now,
    }
    metadata = {"annotations": {f"cni.projectcalico.org/{key}": value for key, value in network.items()}}
    await admin.patch(PODS, key_of(stored), {"metadata": metadata, "status": status}, "status", STRATEGIC_PATCH)
