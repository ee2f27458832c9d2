"""Volumes and DRA claims, and the controllers that the binder waits for."""

from binder.steps import volume_rules as rules
from binder.steps.volumes import CLAIMS, PERSISTENT_VOLUMES
from kubeio.resources import Gvk, Resource
from tests.support.cluster import annotations_of, name_of, uid_of

RESOURCE_CLAIMS = Resource(Gvk("resource.k8s.io", "v1", "ResourceClaim"), "resourceclaims")
DEVICE_REQUESTS = [{"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com"}}]


def storage_class(provisioner=rules.NO_PROVISIONER, **more):
    identity = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"generateName": "class-"}}
    return identity | {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer", **more}


def on_node(node):
    return {
        "nodeSelectorTerms": [
            {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        ]
    }


def volume(class_name, size, node, name=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name} if name else {"generateName": "volume-"},
        "spec": {
            "storageClassName": class_name,
            "capacity": {"storage": size},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": "/data"},
            "nodeAffinity": {"required": on_node(node)},
            **spec,
        },
        "status": {"phase": "Available"},
    }


def claim(name, class_name, size="5Gi", **spec):
    spec = {
        "storageClassName": class_name,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
        **spec,
    }
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def mounting(*names):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]}


async def add_volume(space, *arguments):
    return await space.patch(await space.create(volume(*arguments)), {"status": {"phase": "Available"}}, "status")


async def play_volume_controllers(space):
    """Completes each claim that a volume was offered to, and provisions for each that was told its node."""
    volumes = await space.client.list(PERSISTENT_VOLUMES)
    for each in await space.list(CLAIMS):
        if rules.is_bound(each):
            continue
        chosen = next(
            (volume for volume in volumes if volume["spec"].get("claimRef", {}).get("uid") == uid_of(each)), None
        )
        if node := not chosen and annotations_of(each).get(rules.SELECTED_NODE):
            chosen = await add_volume(space, rules.class_of(each), "5Gi", node)
        if chosen:
            await space.patch(
                each,
                {"metadata": {"annotations": {rules.BIND_COMPLETED: "yes"}}, "spec": {"volumeName": name_of(chosen)}},
            )


def resource_claim(name):
    identity = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": name}}
    return identity | {"spec": {"devices": {"requests": DEVICE_REQUESTS}}}


def allocation(node, device="gpu-0"):
    result = {"request": "gpu", "driver": "gpu.example.com", "pool": "pool", "device": device}
    return {"devices": {"results": [result]}, "nodeSelector": on_node(node)}


def using(claim_name):
    return {"resourceClaims": [{"name": "card", "resourceClaimName": claim_name}]}


def allocated(node):
    return {"resourceClaimAllocations": [{"name": "card", "allocation": allocation(node)}]}


EXTENDED_POD = {"containers": [{"name": "main", "image": "none", "resources": {"limits": {"example.com/gpu": "1"}}}]}


def extended(node):
    mappings = [{"containerName": "main", "resourceName": "example.com/gpu", "requestName": "gpu"}]
    wanted = {"allocation": allocation(node), "deviceRequests": DEVICE_REQUESTS, "containerMappings": mappings}
    return {"extendedResourceClaimAllocation": wanted}
