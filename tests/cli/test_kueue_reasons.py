"""The commands give Kueue's own reason for a wait, which is on its Workload."""

import json

from grouper.preview import reference_to
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds, manifest
from tests.support.commands import cli
from tests.support.objects import pod, pytorch, whole_gpu_pod, workload

KUEUE, SAID = "kueue.x-k8s.io", "insufficient quota for nvidia.com/gpu in flavor a100"


def request(name, count, owners=(), **conditions):
    pod_sets = [{"count": count, "template": {"spec": whole_gpu_pod("a")["spec"]}}]
    status = {"conditions": [{"type": kind, "status": value, "message": SAID} for kind, value in conditions.items()]}
    made = manifest(
        f"{KUEUE}/v1beta2", "Workload", name, spec={"queueName": "team", "podSets": pod_sets}, status=status
    )
    references = [reference_to(each) | {"controller": False} for each in owners]
    return made | {"metadata": {"name": name, "ownerReferences": references}}


async def test_gangs_queues_and_explain_say_why_kueue_has_not_admitted_a_group(plane, space):
    async def said(*arguments):
        done = await cli(*arguments, "-n", space.namespace, "--kubeconfig", plane.admin_kubeconfig, check=True)
        return done.stdout

    kinds = ("Workload", "workloads", False), ("ClusterQueue", "clusterqueues", True)
    await install_crds(space.client, [crd(KUEUE, *names, ["v1beta2"], cluster=wide) for *names, wide in kinds])
    quota = {"resourceGroups": [{"flavors": [{"resources": [{"name": "nvidia.com/gpu", "nominalQuota": 4}]}]}]}
    funds = await space.create(manifest(f"{KUEUE}/v1beta2", "ClusterQueue", space.namespace, spec=quota))
    await space.create(workload("LocalQueue", "team", {"clusterQueue": space.namespace}))
    labels = {f"{KUEUE}/queue-name": "team"}
    job = await space.create(workload("PyTorchJob", "fit", pytorch(1), labels=labels))
    marks = {
        "labels": labels | {f"{KUEUE}/pod-group-name": "fit-2"},
        "annotations": {"podmuster.io/kueue-group": "fit-2", f"{KUEUE}/pod-group-total-count": "2"},
    }
    gated = {"schedulingGates": [{"name": f"{KUEUE}/admission"}]}
    pods = await space.create_all(pod(job, None, "default-scheduler", gated, **marks) for _ in range(2))
    await space.create_all([
        request("fit-2", 2, pods, QuotaReserved="False"),
        request("runs", 3, QuotaReserved="True"),
        request("ended", 9, QuotaReserved="True", Finished="True"),
    ])  # fmt: skip
    assert f"Kueue says: {SAID}" in await said("gangs", "-o", "wide")
    assert f"Kueue has not admitted it: {SAID}" in await said("explain", "pytorchjob/fit")
    row = next(
        each for each in json.loads(await said("queues", "-o", "json"))["queues"] if each["name"] == space.namespace
    )
    await space.delete(funds)
    assert (row["gpusQuota"], row["gpusUsed"], row["gpusWaiting"]) == (4, 3, 2)
