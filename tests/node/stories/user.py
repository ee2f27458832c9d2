"""A user's namespace: the workloads that go into it, and what the user can see of them."""

import asyncio

from binder import keys
from kubeio.resources import PODS
from podmuster.sandbox.setup import manifest
from tests.node.cluster import images
from tests.node.cluster.programs import eventually, kubectl
from tests.node.cluster.release import RESERVATIONS
from tests.node.cluster.scheduler import QUEUE
from tests.support.cluster import Space, annotations_of, labels_of, name_of

UNTIL_STOPPED = "trap 'exit 0' TERM; sleep 3600 & wait"


def template(app, *, fraction=None, resources=None, script=UNTIL_STOPPED, image=images.SHELL, **spec):
    container = {"name": "main", "image": image, "command": ["sh", "-c", script], "resources": resources or {}}
    return {
        "metadata": {
            "labels": {"app": app, "kai.scheduler/queue": QUEUE},
            "annotations": {keys.FRACTION: str(fraction)} if fraction else {},
        },
        "spec": {"schedulerName": "kai-scheduler", "containers": [container], **spec},
    }


def deployment(app, replicas, **pod):
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template(app, **pod)}
    return manifest("apps/v1", "Deployment", app, spec=spec)


def job(app, pods=1, *, script="true", **pod):
    """It has no retries, so that one pod that a kubelet rejects fails it."""
    made = template(app, script=script, restartPolicy="Never", **pod)
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": made}
    return manifest("batch/v1", "Job", app, spec=spec)


def whole_gpus(count):
    return {"limits": {keys.DEFAULT_GPU_RESOURCE: count}}


def is_running(pod):
    if pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"]:
        return False
    return all("running" in each["state"] for each in pod["status"]["containerStatuses"])


def _life(pod):
    """What changes if a pod is replaced, restarted or told to stop."""
    containers = [(each.get("containerID"), each["state"]) for each in pod["status"].get("containerStatuses", ())]
    return pod["metadata"]["uid"], pod["metadata"].get("deletionTimestamp"), containers


class User(Space):
    async def pods(self, app):
        return [pod for pod in await self.list(PODS) if labels_of(pod)["app"] == app]

    async def running(self, app, count):
        """Waits until that many of its pods run."""

        async def run():
            pods = await self.pods(app)
            found = list(filter(is_running, pods))
            assert len(found) == count, {name_of(pod): pod["status"] for pod in pods if not is_running(pod)}
            return found

        return await eventually(run)

    async def start(self, workload):
        """Its pods, once they all run."""
        await self.create(workload)
        spec = workload["spec"]
        return await self.running(name_of(workload), spec.get("replicas") or spec["parallelism"])

    async def completes(self, created):
        async def has_ended():
            status = (await self.read(created))["status"]
            assert status.get("failed") or status.get("completionTime"), status
            return status

        status = await eventually(has_ended)
        assert not status.get("failed"), [pod["status"].get("message") for pod in await self.pods(name_of(created))]

    async def gpus_seen(self, pods):
        """Each pod's GPUs, in one list. They are asked of the containers, so these must really be running."""
        command = ("--", "sh", "-c", f"echo ${keys.VISIBLE_DEVICES}")
        replies = await asyncio.gather(*(self.kubectl("exec", name_of(pod), *command) for pod in pods))
        return [gpu for reply in replies for gpu in reply.stdout.strip().split(",")]

    async def reservations(self):
        return await self.list(PODS, RESERVATIONS)

    async def gpus_reserved(self):
        return [annotations_of(pod).get(keys.DEVICE_ID) for pod in await self.reservations() if is_running(pod)]

    async def gpus_are_released(self):
        async def none_is_left():
            assert list(map(name_of, await self.reservations())) == []

        await eventually(none_is_left)

    async def lives(self):
        """Once the user's pods and the reservations all run: a record that changes if any of them is disturbed."""

        async def are_settled():
            pods = [*await self.list(PODS), *await self.reservations()]
            assert all(map(is_running, pods)), {name_of(pod): pod["status"] for pod in pods if not is_running(pod)}

        await eventually(are_settled)
        return await self.lives_now()

    async def lives_now(self):
        return {name_of(pod): _life(pod) for pod in [*await self.list(PODS), *await self.reservations()]}

    async def kubectl(self, *arguments, **options):
        return await kubectl(f"--namespace={self.namespace}", *arguments, **options)

    async def leave(self):
        """Frees the node. The namespace stays, as deleting one takes longer than most stories."""
        await self.kubectl("delete", "deployments,jobs,poddisruptionbudgets", "--all")
        await self._delete_pods(self.namespace)
        await self._delete_pods(RESERVATIONS)  # a story may have left no binder to do it

    async def _delete_pods(self, namespace):
        async def are_gone():
            await self.client.request("DELETE", PODS.path(namespace))
            assert not await self.list(PODS, namespace)

        await eventually(are_gone)
